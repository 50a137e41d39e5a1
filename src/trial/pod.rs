//! The pod of a trial: what ARC would make of the template, with no registration and nothing that marks it as a runner.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::config::Config;
use crate::model::annotations::{RUNNER, TRIAL_BY};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod::{self, Pod};
use crate::systems::{self, System};

/// The only kind that can be tried. Any other's command would be real work.
pub const SCALE_SET: Kind = Kind::AutoscalingRunnerSet;

/// With this set, the runner prints its version and ends, before it reads any config or calls anything.
const PRINT_VERSION: &str = "ACTIONS_RUNNER_INPUT_VERSION";
const REGISTRATION: &str = "ACTIONS_RUNNER_INPUT_JITCONFIG";
/// The starts of the labels and annotations that ARC and runner-gate read.
const RUNNER_MARKS: [&str; 2] = ["actions.github.com/", "runner-gate.io/"];
/// The same for those of the scale set's own labels by which an installer would take the pod for a part of its release.
const RELEASE_MARKS: [&str; 4] = ["app.kubernetes.io/", "helm.sh/", "argocd.argoproj.io/", "applyset.kubernetes.io/"];
/// The ends of the names of the ServiceAccounts that the chart creates.
const CHART_ACCOUNTS: [&str; 2] = ["-gha-rs-no-permission", "-gha-rs-kube-mode"];
/// How long the kubelet lets the pod outlive the trial's own time-out.
const DEADLINE_MARGIN: Duration = Duration::from_secs(30);
/// The stock image's `run.sh` waits like this, so a command that takes its place must too.
const WAIT_FOR_DOCKER: &str = "i=0; while [ $i -lt \"$RUNNER_WAIT_FOR_DOCKER_IN_SECONDS\" ] && \
                               ! docker ps >/dev/null 2>&1; do i=$((i+1)); sleep 1; done\n";

/// What the runner's container is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Run the template's own command, as far as the runner's version.
    StartRunner,
    /// Run this shell command in its place.
    Run(String),
}

#[derive(Debug)]
pub struct TrialPod {
    pub json: Value,
    pub goal: Goal,
    pub timeout: Duration,
    /// The scale set's proxy needs a password, which only ARC can put into the pod.
    pub lacks_proxy: bool,
}

impl TrialPod {
    /// `by` is the value of its label. The error says why the template makes no runner's pod.
    pub fn new(scale_set: &Value, name: &str, by: &str, goal: Goal, timeout: Duration) -> Result<Self, String> {
        let mut scale_set = scale_set.clone();
        pod::drop_nulls(&mut scale_set);
        let (settings, template) = (&scale_set["spec"], &scale_set["spec"]["template"]);
        let parsed: Pod = pod::parse(template).map_err(|finding| finding.to_string())?;
        let position = parsed.spec.containers.iter().position(|container| container.name == RUNNER);
        let position = position.ok_or("no container is named \"runner\", and ARC waits for that name forever")?;

        let mut spec = template["spec"].clone();
        let deadline = i64::try_from((timeout + DEADLINE_MARGIN).as_secs()).unwrap_or(i64::MAX);
        spec["activeDeadlineSeconds"] = parsed.spec.active_deadline_seconds.unwrap_or(deadline).min(deadline).into();
        spec["restartPolicy"] = "Never".into();
        let runner = &mut spec["containers"][position];
        let (proxy, lacks_proxy) = proxy_env(&settings["proxy"]);
        let own = runner["env"].items().iter().filter(|variable| variable["name"] != REGISTRATION).cloned();
        let mut env: Vec<Value> = own.chain(proxy).collect();
        env.push(json!({"name": "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE", "value": "1"}));
        match &goal {
            Goal::StartRunner => env.push(json!({"name": PRINT_VERSION, "value": "true"})),
            Goal::Run(command) => {
                (runner["command"], runner["args"]) = (shell(command, &parsed, position), json!([]));
            }
        }
        runner["env"] = env.into();

        let mut labels = inherited(&scale_set, "labels");
        for label in systems::enabled(&Config::default()).flat_map(System::pod_labels) {
            labels.remove(label.key);
        }
        labels.insert(TRIAL_BY.to_owned(), by.into());
        let metadata = json!({"name": name, "labels": labels, "annotations": inherited(&scale_set, "annotations")});
        let json = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        Ok(Self { json, goal, timeout, lacks_proxy })
    }

    pub fn name(&self) -> &str {
        self.json["metadata"]["name"].text()
    }

    /// Takes the chart's own ServiceAccount out, if the pod has that one, and returns its name.
    pub fn drop_chart_account(&mut self) -> Option<String> {
        let name = self.json["spec"]["serviceAccountName"].owned();
        if !CHART_ACCOUNTS.iter().any(|end| name.ends_with(end)) {
            return None;
        }
        // The namespace's default account takes its place, and may have rights that the runner would not.
        let without =
            json!({"serviceAccountName": null, "serviceAccount": null, "automountServiceAccountToken": false});
        json_patch::merge(&mut self.json["spec"], &without);
        Some(name)
    }
}

/// The pod's `labels` or `annotations`, from all the places that ARC takes them from. The template's win.
fn inherited(scale_set: &Value, field: &str) -> Map<String, Value> {
    let entries = |metadata: &Value| metadata[field].as_object().cloned().unwrap_or_default();
    let is_marked = |key: &str, marks: &[&str]| marks.iter().any(|mark| key.starts_with(mark));
    let spec = &scale_set["spec"];
    let mut all = if field == "labels" { entries(&scale_set["metadata"]) } else { Map::new() };
    all.retain(|key, _| !is_marked(key, &RELEASE_MARKS));
    for metadata in
        [&spec["ephemeralRunnerSetMetadata"], &spec["ephemeralRunnerMetadata"], &spec["template"]["metadata"]]
    {
        all.extend(entries(metadata));
    }
    all.retain(|key, _| !is_marked(key, &RUNNER_MARKS));
    all
}

/// The env entries that ARC adds for `proxy`, and whether one is left out for want of its credentials.
fn proxy_env(proxy: &Value) -> (Vec<Value>, bool) {
    let (mut env, mut is_partial) = (Vec::new(), false);
    for (name, server) in [("http_proxy", &proxy["http"]), ("https_proxy", &proxy["https"])] {
        if !server["credentialSecretRef"].text().is_empty() {
            is_partial = true;
        } else if server.is_object() {
            env.push(json!({"name": name, "value": server["url"].text()}));
        }
    }
    let hosts: Vec<&str> = proxy["noProxy"].items().iter().map(Json::text).collect();
    if !hosts.is_empty() {
        env.push(json!({"name": "no_proxy", "value": hosts.join(",")}));
    }
    (env, is_partial)
}

/// The container's `command` for a line of shell. The kubelet reads `$$` as `$`, and leaves the rest alone.
fn shell(line: &str, pod: &Pod, runner: usize) -> Value {
    let spec = &pod.spec;
    let os = spec.os.as_ref().map(|os| &os.name).or(spec.node_selector.get("kubernetes.io/os"));
    if os.is_some_and(|os| os == "windows") {
        return json!(["powershell", "-Command", line.replace('$', "$$")]);
    }
    // A native sidecar is ready before the runner starts. A regular one is not.
    let waits =
        spec.containers.len() > 1 && spec.containers[runner].variable("RUNNER_WAIT_FOR_DOCKER_IN_SECONDS").is_some();
    json!(["sh", "-c", format!("{}{line}", if waits { WAIT_FOR_DOCKER } else { "" }).replace('$', "$$")])
}

/// Whether a trial's pod has outlived its deadline. The kubelet ends such a pod, but only one that has a node, and deletes none.
pub fn has_expired(pod: &Value, now: Timestamp) -> bool {
    let deadline = pod["spec"]["activeDeadlineSeconds"].as_i64().map(SignedDuration::from_secs);
    let created = pod["metadata"]["creationTimestamp"].time();
    created.zip(deadline).is_some_and(|(created, deadline)| now.duration_since(created) > deadline)
}
