//! Everyone around the watcher: ARC, the kubelet, a person who asks, and a proxy that stands between it and the API server.

mod env;
pub mod kubelet;
mod reader;
mod scale_set;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::env::TestEnv;
pub use self::reader::{Reader, assert_has, names};
pub use self::scale_set::{FINALIZERS, ScaleSet, takes_job};
pub use crate::support::{Call, Fault, Proxy};
use crate::support::{items, merged, text};

pub const IMAGE: &str = "registry.invalid/runner:1";
/// Its tag gives the runner's version, so no log is read for that.
pub const STOCK_IMAGE: &str = "registry.invalid/actions/actions-runner:2.336.0";
pub const STARTING: &str = "runner-gate.io/Starting";

/// A time as Kubernetes writes it.
pub fn seconds_ago(seconds: i64) -> String {
    (Timestamp::now() - SignedDuration::from_secs(seconds)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A valid pod template, with `changes` merged in.
pub fn template(changes: &Value) -> Value {
    let runner = json!({"name": "runner", "image": IMAGE, "command": ["/run.sh"]});
    merged(json!({"spec": {"restartPolicy": "Never", "containers": [runner]}}), changes)
}

/// Template changes that give the runner container these fields.
pub fn runner_with(fields: &Value) -> Value {
    json!({"spec": {"containers": [merged(template(&json!({}))["spec"]["containers"][0].take(), fields)]}})
}

/// Template changes that add a regular container named `docker`.
pub fn with_sidecar() -> Value {
    let runner = template(&json!({}))["spec"]["containers"][0].take();
    json!({"spec": {"containers": [runner, {"name": "docker", "image": "registry.invalid/dind:1"}]}})
}

/// Template changes for which the API server refuses the pod.
pub fn mount_without_volume() -> Value {
    runner_with(&json!({"volumeMounts": [{"name": "wrok", "mountPath": "/work"}]}))
}

pub fn pod(name: &str, labels: &Value, changes: &Value) -> Value {
    merged(template(&json!({"kind": "Pod", "metadata": {"name": name, "labels": labels}})), changes)
}

pub fn labelled_pod(name: &str, changes: &Value) -> Value {
    pod(name, &json!({"runner-gate.io/runner": "true"}), changes)
}

/// A Job that has the label itself, and does not give it to its pods.
pub fn labelled_job(name: &str, spec: &Value) -> Value {
    json!({
        "kind": "Job", "metadata": {"name": name, "labels": {"runner-gate.io/runner": "true"}},
        "spec": merged(json!({"template": template(&json!({}))}), spec),
    })
}

/// The pod that the Job controller makes for a stored Job.
pub fn job_pod(job: &Value, name: &str) -> Value {
    owned_by(job, merged(job["spec"]["template"].clone(), &json!({"kind": "Pod", "metadata": {"name": name}})))
}

/// `object` with the stored object `owner` as its controller.
pub fn owned_by(owner: &Value, object: Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
    });
    merged(object, &json!({"metadata": {"ownerReferences": [reference]}}))
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The condition of this type; `null` if there is none.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}
