//! What is kept of each of ARC's objects.

use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use jiff::Timestamp;
use serde_json::Value;

use super::admission::config_url;
use super::{POOL_LABELS, release};
use crate::model::annotations::RUNNER;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Job, Owner};
use crate::model::runner_version::RunnerVersion;
use crate::systems::fingerprint;

const REGISTRATION_FINALIZER: &str = "ephemeralrunner.actions.github.com/runner-registration-finalizer";

/// The details of an AutoscalingRunnerSet.
pub(super) struct ScaleSet {
    pub registered: bool,
    /// Empty before ARC 0.14.
    pub phase: CompactString,
    pub min_runners: usize,
    pub max_runners: Option<usize>,
    pub chart_version: CompactString,
    /// The tag of the runner's image, if that is GitHub's own.
    pub stock_image_tag: Option<CompactString>,
    pub is_on_github_com: bool,
    pub service_account: CompactString,
    /// Its runners call the API server with that account's token, as they do in kubernetes mode.
    pub uses_token: bool,
    /// The protected objects of its release whose kinds are not watched.
    pub unwatched_objects: Box<[(Kind, CompactString)]>,
    /// See [`runner_settings`].
    pub runner_settings: CompactString,
}

/// The details of an EphemeralRunnerSet.
pub(super) struct RunnerSet {
    pub replicas: usize,
    pub patch_id: u64,
    pub outdated: bool,
    /// See [`runner_settings`].
    pub runner_settings: CompactString,
}

/// The details of an EphemeralRunner whose version GitHub has refused.
pub(super) struct OutdatedRunner;

/// The details of an `AutoscalingListener`, which has the name of its pod.
pub(super) struct Listener {
    pub pool_namespace: CompactString,
    pub pool_name: CompactString,
    /// The EphemeralRunnerSet that it scales.
    pub runner_set: CompactString,
}

/// The details of a ServiceAccount or RoleBinding that belongs to a scale set.
pub(super) struct ReleaseObject {
    /// The value of the label that names its scale set.
    pub label: CompactString,
    /// For the binding that lets the controller manage the scale set: where that controller runs.
    pub controller_namespace: Option<CompactString>,
    /// The chart made it, and ARC's finalizer holds it for as long as the scale set exists.
    pub protected: bool,
}

impl ScaleSet {
    pub fn runner_version(&self) -> Option<RunnerVersion> {
        RunnerVersion::parse(self.stock_image_tag.as_deref()?)
    }
}

pub(super) fn describe(object: &Value, owner: &mut Owner) {
    let (spec, status) = (&object["spec"], &object["status"]);
    let outdated = status["phase"] == "Outdated";
    let template = match owner.meta.id.kind {
        Kind::AutoscalingRunnerSet => {
            let settings = spec.as_object().into_iter().flatten().filter(|(key, _)| *key != "template");
            owner.settings = fingerprint(&settings.map(|(_, value)| value).collect::<Vec<_>>()).into();
            owner.details = Some(Arc::new(describe_scale_set(object)));
            &spec["template"]
        }
        Kind::EphemeralRunnerSet => {
            owner.details = Some(Arc::new(RunnerSet {
                replicas: count(&spec["replicas"]).unwrap_or_default(),
                patch_id: spec["patchID"].as_u64().unwrap_or_default(),
                outdated,
                runner_settings: runner_settings(&spec["ephemeralRunnerSpec"]),
            }));
            &spec["ephemeralRunnerSpec"]
        }
        Kind::EphemeralRunner => {
            describe_runner(object, owner);
            if outdated {
                owner.details = Some(Arc::new(OutdatedRunner));
            }
            spec
        }
        Kind::AutoscalingListener => {
            owner.details = Some(Arc::new(Listener {
                pool_namespace: spec["autoscalingRunnerSetNamespace"].text().into(),
                pool_name: spec["autoscalingRunnerSetName"].text().into(),
                runner_set: spec["ephemeralRunnerSetName"].message().into(),
            }));
            return;
        }
        _ => {
            owner.details = Some(Arc::new(describe_release_object(object)));
            return;
        }
    };
    owner.template = fingerprint(&[&template["metadata"], &template["spec"]]).into();
    owner.meta.cleanup_off |= observed::stops_cleanup(&template["metadata"]);
}

fn count(value: &Value) -> Option<usize> {
    value.as_u64().and_then(|count| usize::try_from(count).ok())
}

fn describe_scale_set(object: &Value) -> ScaleSet {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let containers = spec["template"]["spec"]["containers"].items();
    let mut env = containers.iter().flat_map(|container| container["env"].items());
    let image = containers.iter().find(|container| container["name"] == RUNNER).map_or("", |it| it["image"].text());
    let protected = release::protected_objects(|key| metadata["annotations"][key].as_str());
    let unwatched = protected.into_iter().filter(|(kind, _)| !matches!(kind, Kind::ServiceAccount | Kind::RoleBinding));
    ScaleSet {
        unwatched_objects: unwatched.map(|(kind, name)| (kind, name.into())).collect(),
        registered: metadata["annotations"].get("runner-scale-set-id").is_some(),
        phase: object["status"]["phase"].message().into(),
        min_runners: count(&spec["minRunners"]).unwrap_or_default(),
        max_runners: count(&spec["maxRunners"]),
        chart_version: metadata["labels"]["app.kubernetes.io/version"].text().into(),
        stock_image_tag: image.split_once("/actions/actions-runner:").map(|(_, tag)| tag.into()),
        is_on_github_com: config_url::is_hosted(spec["githubConfigUrl"].text()),
        service_account: spec["template"]["spec"]["serviceAccountName"].text().into(),
        uses_token: env.any(|entry| entry["name"] == "ACTIONS_RUNNER_CONTAINER_HOOKS"),
        runner_settings: runner_settings(spec),
    }
}

/// A fingerprint of what a scale set hands to its runners besides the template. A change to it starts a roll-out too.
fn runner_settings(spec: &Value) -> CompactString {
    fingerprint(&["githubConfigUrl", "githubConfigSecret", "githubServerTLS", "proxy"].map(|key| &spec[key])).into()
}

fn describe_runner(object: &Value, owner: &mut Owner) {
    let status = &object["status"];
    let is_set = |key: &str| !status[key].is_null() && status[key] != 0 && status[key] != "";
    owner.meta.deregisters = observed::has_finalizer(object, REGISTRATION_FINALIZER);
    owner.job = (is_set("jobId") || is_set("jobRequestId")).then(|| Arc::new(read_job(object)));
    owner.unregistered = !is_set("runnerId");
    owner.pod_failures = status["failures"].as_object().map_or(0, |pods| u32::try_from(pods.len()).unwrap_or(u32::MAX));
    let (reason, message) = (status["reason"].message(), status["message"].message());
    match status["phase"].text() {
        "Failed" => owner.failure = Some(format!("{reason}: {message}").into()),
        "Succeeded" | "Outdated" => owner.finished = Some(owner.meta.created).into(),
        _ => {}
    }
    owner.read_note(&reason, &message);
}

fn read_job(runner: &Value) -> Job {
    let status = &runner["status"];
    let id = Job::field(&status["jobId"]);
    // The reference is OWNER/REPOSITORY/.github/workflows/FILE@REF.
    let file = status["jobWorkflowRef"].text().split('@').next().and_then(|path| path.rsplit('/').next());
    let url = runner["spec"]["githubConfigUrl"].text().parse::<http::Uri>().ok();
    Job {
        id: if id.is_empty() { status["jobRequestId"].to_compact_string() } else { id },
        name: Job::field(&status["jobDisplayName"]),
        repository: Job::field(&status["jobRepositoryName"]),
        workflow: Job::field(&file.into()),
        run: status["workflowRunId"].as_u64().filter(|run| *run > 0),
        origin: url.as_ref().and_then(origin).unwrap_or_default().into(),
        since: job_written_at(runner),
    }
}

/// The listener writes the job's fields once, and nothing else, so the API server's record of that write dates the job.
fn job_written_at(runner: &Value) -> Option<Timestamp> {
    let is_listeners = |write: &&Value| {
        let fields = &write["fieldsV1"]["f:status"];
        (fields["f:jobId"].is_object() || fields["f:jobRequestId"].is_object()) && fields["f:runnerId"].is_null()
    };
    runner["metadata"]["managedFields"].items().iter().find(is_listeners)?["time"].time()
}

/// The scheme, host and port of a URL, without any user or password.
fn origin(url: &http::Uri) -> Option<String> {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{}{port}", url.scheme_str()?, url.host()?))
}

fn describe_release_object(object: &Value) -> ReleaseObject {
    let labels = &object["metadata"]["labels"];
    let manager = (labels["app.kubernetes.io/component"] == "manager-role-binding")
        .then(|| object["subjects"][0]["namespace"].text().trim().into());
    ReleaseObject {
        label: labels[POOL_LABELS[1]].text().into(),
        controller_namespace: manager.or_else(|| labels["auto-scaling-listener-namespace"].as_str().map(Into::into)),
        protected: observed::has_finalizer(object, "actions.github.com/cleanup-protection"),
    }
}
