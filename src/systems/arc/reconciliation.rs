//! ARC scale sets: what their objects say, who owns what, and how a runner is ended.

use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value;

use super::{POOL_LABELS, ScaleSets, WORKFLOW_LABEL, last_words, pool_health, release};
use crate::model::annotations::RUNNER;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Job, Owner, Pod, Uid};
use crate::model::text;
use crate::systems::{
    Duty, Exits, LastWords, Objects, Ownership, Pool, PoolFacts, PoolHealth, Reconciliation, RemovalMethod, Role,
    System, Watched, fingerprint,
};

const REGISTRATION_FINALIZER: &str = "ephemeralrunner.actions.github.com/runner-registration-finalizer";

/// The details of an AutoscalingRunnerSet.
pub(super) struct ScaleSet {
    pub registered: bool,
    pub outdated: bool,
    pub max_runners: Option<u64>,
    pub chart_version: CompactString,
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
    pub replicas: u64,
    pub patch_id: u64,
    pub outdated: bool,
    /// See [`runner_settings`].
    pub runner_settings: CompactString,
}

/// The details of an EphemeralRunner.
pub(super) struct Runner {
    pub patch_id: u64,
    pub outdated: bool,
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

impl Reconciliation for ScaleSets {
    fn watched(&self) -> &'static [Watched] {
        const {
            &[
                Watched::all(Kind::AutoscalingRunnerSet),
                Watched::all(Kind::EphemeralRunnerSet),
                Watched::all(Kind::EphemeralRunner).sharing_name_with_pod(),
                Watched::labelled(Kind::ServiceAccount, POOL_LABELS[1]).optional(),
                Watched::labelled(Kind::RoleBinding, POOL_LABELS[1]).optional(),
            ]
        }
    }

    fn link_labels(&self) -> &'static [&'static str] {
        &POOL_LABELS
    }

    fn describe(&self, object: &Value, owner: &mut Owner) {
        let (spec, status) = (&object["spec"], &object["status"]);
        let outdated = status["phase"] == "Outdated";
        let template = match owner.meta.id.kind {
            Kind::AutoscalingRunnerSet => {
                let settings = spec.as_object().into_iter().flatten().filter(|(key, _)| *key != "template");
                owner.settings = fingerprint(&settings.map(|(_, value)| value).collect::<Vec<_>>()).into();
                owner.details = Some(Arc::new(describe_scale_set(object, outdated)));
                &spec["template"]
            }
            Kind::EphemeralRunnerSet => {
                let number = |key: &str| spec[key].as_u64().unwrap_or_default();
                owner.details = Some(Arc::new(RunnerSet {
                    replicas: number("replicas"),
                    patch_id: number("patchID"),
                    outdated,
                    runner_settings: runner_settings(&spec["ephemeralRunnerSpec"]),
                }));
                &spec["ephemeralRunnerSpec"]
            }
            Kind::EphemeralRunner => {
                describe_runner(object, owner);
                let patch_id = object["metadata"]["annotations"]["actions.github.com/patch-id"].text().parse();
                owner.details = Some(Arc::new(Runner { patch_id: patch_id.unwrap_or_default(), outdated }));
                spec
            }
            _ => {
                owner.details = Some(Arc::new(describe_release_object(object)));
                return;
            }
        };
        owner.template = fingerprint(&[&template["metadata"], &template["spec"]]).into();
        owner.meta.cleanup_off |= observed::stops_cleanup(&template["metadata"]);
    }

    fn pods_elsewhere(&self, namespace: &str) -> Option<String> {
        let listener = self.pod_labels().iter().find(|label| label.role == Role::Helper && label.value.is_some())?;
        Some(format!("{},{}={namespace}", listener.selector(), POOL_LABELS[0]))
    }

    fn place_pod(&self, pod: &Pod, role: Role, objects: &dyn Objects) -> Ownership {
        if role == Role::Helper {
            return self.place_helper(pod, objects);
        }
        // A runner and its pod share one name, so no other pod can speak for it.
        let runner = objects
            .controller(&pod.meta, Kind::EphemeralRunner)
            .filter(|runner| runner.meta.id.name == pod.meta.id.name);
        runner.and_then(|runner| self.place_owner(runner, objects)).unwrap_or_else(|| {
            // A pod can outlive its runner. Its labels still say whose it was, which is enough to report it there.
            let unverified = Ownership::unverified(self.name(), &pod.meta);
            let pool = labelled_pool(pod, objects).filter(|pool| pool.key.namespace == pod.meta.id.namespace);
            Ownership { pool: pool.unwrap_or(unverified.pool), runner_container: Some(RUNNER), ..unverified }
        })
    }

    fn place_owner(&self, runner: &Arc<Owner>, objects: &dyn Objects) -> Option<Ownership> {
        if runner.meta.id.kind != Kind::EphemeralRunner {
            return None;
        }
        let set = objects.controller(&runner.meta, Kind::EphemeralRunnerSet);
        let top = set.map(|set| self.parent(set, objects).unwrap_or(set));
        // With a link missing, the pool's budget and its opt-out cannot be known.
        let last = top.unwrap_or(runner);
        let placed = if last.meta.id.kind != Kind::AutoscalingRunnerSet && last.meta.controller.is_some() {
            Ownership::unverified(self.name(), &runner.meta)
        } else {
            let pool = top.map_or_else(|| Pool::loose(self.name(), &runner.meta), Pool::of);
            Ownership::ended(pool, RemovalMethod::DeleteOwner)
        };
        Some(Ownership {
            owner: Some(Arc::clone(runner)),
            template_owner: set.cloned(),
            replacement_group: set.map(|_| Uid::default()),
            runner_container: Some(RUNNER),
            exits: Exits::AfterKnownJob,
            needs_dry_run: true,
            owner_is_runner: true,
            ..placed
        })
    }

    fn is_pool(&self, owner: &Owner) -> bool {
        match owner.meta.id.kind {
            Kind::EphemeralRunnerSet => owner.meta.controller.is_none(),
            kind => kind == Kind::AutoscalingRunnerSet,
        }
    }

    fn has_plain_name(&self, kind: Kind) -> bool {
        kind == Kind::AutoscalingRunnerSet
    }

    fn parent<'a>(&self, owner: &Owner, objects: &'a dyn Objects) -> Option<&'a Arc<Owner>> {
        match owner.details::<ReleaseObject>() {
            Some(object) => {
                objects.named(Kind::AutoscalingRunnerSet, &owner.meta.id.namespace, &object_name(&object.label))
            }
            None => objects.controller(&owner.meta, Kind::AutoscalingRunnerSet),
        }
    }

    fn refusal_in<'a>(&self, failure: &'a str) -> Option<&'a str> {
        failure.strip_prefix("InvalidPod: ")
    }

    fn diagnose_pool(&self, pool: &PoolFacts<'_>) -> PoolHealth {
        pool_health::diagnose(pool)
    }

    fn read_log(&self, log: &str) -> LastWords {
        last_words::read(log)
    }
}

impl ScaleSets {
    fn place_helper(&self, pod: &Pod, objects: &dyn Objects) -> Ownership {
        let (duty, pool) = match pod.label(WORKFLOW_LABEL) {
            Some(runner) => {
                let runner = objects.named(Kind::EphemeralRunner, &pod.meta.id.namespace, runner);
                let placed = runner.and_then(|runner| self.place_owner(runner, objects));
                (Duty::JobHelper, placed.filter(|placed| !placed.provisional).map(|placed| placed.pool))
            }
            None => (Duty::Listener, labelled_pool(pod, objects)),
        };
        let provisional = pool.is_none();
        let pool = pool.unwrap_or_else(|| Pool::loose(self.name(), &pod.meta));
        Ownership {
            provisional,
            duty,
            runner_container: (duty == Duty::Listener).then_some("listener"),
            ..Ownership::reported(pool, "listener and workflow pods are only reported")
        }
    }
}

fn labelled_pool(pod: &Pod, objects: &dyn Objects) -> Option<Pool> {
    let [namespace, name] = POOL_LABELS.map(|key| pod.label(key));
    objects.named(Kind::AutoscalingRunnerSet, namespace?, &object_name(name?)).map(Pool::of)
}

/// The chart labels its objects with the name that GitHub shows, in which an underscore may stand.
fn object_name(label: &str) -> CompactString {
    label.replace('_', "-").into()
}

fn describe_scale_set(object: &Value, outdated: bool) -> ScaleSet {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let pod = &spec["template"]["spec"];
    let mut env = pod["containers"].items().iter().flat_map(|container| container["env"].items());
    let protected = release::protected_objects(|key| metadata["annotations"][key].as_str());
    let unwatched = protected.into_iter().filter(|(kind, _)| !matches!(kind, Kind::ServiceAccount | Kind::RoleBinding));
    ScaleSet {
        unwatched_objects: unwatched.map(|(kind, name)| (kind, name.into())).collect(),
        registered: metadata["annotations"].get("runner-scale-set-id").is_some(),
        outdated,
        max_runners: spec["maxRunners"].as_u64(),
        chart_version: metadata["labels"]["app.kubernetes.io/version"].text().into(),
        service_account: pod["serviceAccountName"].text().into(),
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
    owner.job = (is_set("jobId") || is_set("jobRequestId")).then(|| Box::new(describe_job(object)));
    owner.unregistered = !is_set("runnerId");
    owner.pod_failures = status["failures"].as_object().map_or(0, |pods| u32::try_from(pods.len()).unwrap_or(u32::MAX));
    let (reason, message) = (status["reason"].message(), status["message"].message());
    match status["phase"].text() {
        "Failed" => owner.failure = Some(format!("{reason}: {message}").into()),
        "Succeeded" | "Outdated" => owner.finished = Some(owner.meta.created),
        _ => {}
    }
    owner.note = Some((reason.into(), message.into()));
}

fn describe_job(runner: &Value) -> Job {
    let status = &runner["status"];
    let field = |key: &str| Some(text::excerpt(status[key].text(), 120)).filter(|text| !text.is_empty());
    let (repository, run) = (field("jobRepositoryName"), status["workflowRunId"].as_u64().filter(|run| *run > 0));
    let id = field("jobId").unwrap_or_else(|| status["jobRequestId"].to_string());
    let mut parts = vec![field("jobDisplayName").map_or(format!("job {id}"), |name| format!("job \"{name}\" ({id})"))];
    parts.extend(repository.as_ref().map(|repository| format!("repository {repository}")));
    // The reference is OWNER/REPOSITORY/.github/workflows/FILE@REF.
    let file = status["jobWorkflowRef"].text().split('@').next().and_then(|path| path.rsplit('/').next());
    parts.extend(file.filter(|file| !file.is_empty()).map(|file| format!("workflow {}", text::excerpt(file, 120))));
    let url = runner["spec"]["githubConfigUrl"].text().parse::<http::Uri>().ok();
    parts.extend(run.map(|run| match (url.as_ref().and_then(origin), repository) {
        (Some(origin), Some(repository)) => format!("run {origin}/{repository}/actions/runs/{run}"),
        _ => format!("run {run}"),
    }));
    Job { description: parts.join(", ").into() }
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
