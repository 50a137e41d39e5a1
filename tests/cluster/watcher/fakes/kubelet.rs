//! The scheduler's and the kubelet's part: pod statuses and Events, worded as in `tests/data/stuck-pods`.

use serde_json::{Value, json};

use super::{name_of, seconds_ago};
use crate::support::{Api, items, merged, text};

/// The container is being created, and nothing has gone wrong.
pub fn creating(api: &Api, pod: &str) {
    report(api, &bind(api, pod), "Pending", |_| waiting("ContainerCreating", ""));
}

pub fn start(api: &Api, pod: &str) {
    report(api, &bind(api, pod), "Running", |_| running());
}

/// Cause `ImageNotFound`.
pub fn image_missing(api: &Api, pod: &str) {
    fail_pull(api, pod, "not found");
}

/// Cause `RegistryThrottled`.
pub fn throttled(api: &Api, pod: &str) {
    fail_pull(api, pod, "unexpected status code [manifests 1]: 429 Too Many Requests");
}

/// The registry gives this answer for the first container's image.
pub fn fail_pull(api: &Api, pod: &str, answer: &str) {
    let pod = bind(api, pod);
    let container = &pod["spec"]["containers"][0];
    let state = pull_error(api, &pod, container, answer);
    report(api, &pod, "Pending", |name| {
        if container["name"] == name { state.clone() } else { waiting("ContainerCreating", "") }
    });
}

/// The first container runs, and the second one's image does not exist.
pub fn sidecar_image_missing(api: &Api, pod: &str) {
    let pod = bind(api, pod);
    let sidecar = &pod["spec"]["containers"][1];
    let state = pull_error(api, &pod, sidecar, "not found");
    report(api, &pod, "Pending", |name| if sidecar["name"] == name { state.clone() } else { running() });
}

/// Another pull begins. The container's state goes on showing the last failure until it ends.
pub fn pull_again(api: &Api, pod: &str) {
    let pod = api.get("Pod", pod).unwrap();
    let container = &pod["spec"]["containers"][0];
    let message = format!("Pulling image {}", container["image"]);
    // Event times have whole seconds, and a back-off lasts longer than one.
    event(api, &pod, &json!({"type": "Normal", "reason": "Pulling", "message": message}), Some(container), -1);
}

/// The first container takes a step, such as `Pulled`, which its state does not show yet.
pub fn step(api: &Api, pod: &str, reason: &str) {
    let pod = api.get("Pod", pod).unwrap();
    let fields = json!({"type": "Normal", "reason": reason, "message": reason});
    event(api, &pod, &fields, Some(&pod["spec"]["containers"][0]), 0);
}

/// Cause `SubPathFailed`.
pub fn sub_path_failed(api: &Api, pod: &str) {
    let pod = bind(api, pod);
    let container = &pod["spec"]["containers"][0];
    let message =
        format!("failed to create subPath directory for volumeMount \"work\" of container {}", container["name"]);
    event(api, &pod, &json!({"reason": "Failed", "message": format!("Error: {message}")}), Some(container), 0);
    report(api, &pod, "Pending", |_| waiting("CreateContainerConfigError", &message));
}

/// Cause `SecretMissing`, which only an Event shows.
pub fn secret_not_mounted(api: &Api, pod: &str) {
    let pod = bind(api, pod);
    write_status(api, &pod, &status(&pod, "Pending", false, |_| waiting("ContainerCreating", "")));
    warn(api, &pod, "FailedMount", r#"MountVolume.SetUp failed for volume "keys" : secret "absent" not found"#);
}

/// Cause `RunnerFinished`: `runner` has exited, and the other containers run on.
pub fn runner_exited(api: &Api, pod: &str) {
    let now = seconds_ago(0);
    let exit = json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}});
    report(api, &bind(api, pod), "Running", |name| if name == "runner" { exit.clone() } else { running() });
}

/// Cause `StartError`.
pub fn command_not_found(api: &Api, pod: &str) {
    let message = r#"failed to create containerd task: exec: "/run.sh": stat /run.sh: no such file or directory"#;
    let exit = json!({"exitCode": 128, "reason": "StartError", "message": message, "finishedAt": seconds_ago(0)});
    report(api, &bind(api, pod), "Failed", |_| json!({"terminated": exit}));
}

/// Every container has ended in this way.
pub fn end(api: &Api, pod: &str, code: u8, reason: &str) {
    let exit = json!({"exitCode": code, "reason": reason, "startedAt": seconds_ago(1), "finishedAt": seconds_ago(0)});
    report(api, &bind(api, pod), "Failed", |_| json!({"terminated": exit}));
}

/// Cause `RunnerEvicted`: a drain has ended the pod, which is still there.
pub fn evicted(api: &Api, pod: &str) {
    let condition = json!({
        "type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI",
        "message": "Eviction API: evicting", "lastTransitionTime": seconds_ago(0),
    });
    write_status(api, &bind(api, pod), &json!({"conditions": [condition]}));
    end(api, pod, 137, "Error");
}

/// Cause `Unschedulable`.
pub fn no_node(api: &Api, pod: &str) {
    let pod = api.get("Pod", pod).unwrap();
    let message = "0/3 nodes are available: 3 Insufficient cpu.";
    let condition = json!({
        "type": "PodScheduled", "status": "False", "reason": "Unschedulable",
        "message": message, "lastTransitionTime": seconds_ago(0),
    });
    write_status(api, &pod, &json!({"conditions": [condition]}));
    warn(api, &pod, "FailedScheduling", message);
}

/// A Warning about a stored object as a whole.
pub fn warn(api: &Api, about: &Value, reason: &str, message: &str) {
    event(api, about, &json!({"reason": reason, "message": message}), None, 0);
}

pub fn inform(api: &Api, about: &Value, reason: &str, message: &str) {
    event(api, about, &json!({"type": "Normal", "reason": reason, "message": message}), None, 0);
}

fn event(api: &Api, about: &Value, fields: &Value, container: Option<&Value>, age: i64) {
    let time = seconds_ago(age);
    let event = json!({
        "kind": "Event", "metadata": {"generateName": format!("{}.e", name_of(about))},
        "involvedObject": {
            "apiVersion": about["apiVersion"], "kind": about["kind"], "namespace": api.namespace,
            "name": name_of(about), "uid": about["metadata"]["uid"],
            "fieldPath": container.map(|container| format!("spec.containers{{{}}}", text(&container["name"]))),
        },
        "type": "Warning", "count": 1, "firstTimestamp": time, "lastTimestamp": time,
    });
    api.create(&merged(event, fields));
}

/// Records the Events of a failed pull, and returns the container's state.
fn pull_error(api: &Api, pod: &Value, container: &Value, answer: &str) -> Value {
    let image = text(&container["image"]);
    let error =
        format!("failed to pull and unpack image {image:?}: failed to resolve reference {image:?}: {image}: {answer}");
    let pulling = json!({"type": "Normal", "reason": "Pulling", "message": format!("Pulling image {image:?}")});
    event(api, pod, &pulling, Some(container), 0);
    let failed = json!({"reason": "Failed", "message": format!("Failed to pull image {image:?}: {error}")});
    event(api, pod, &failed, Some(container), 0);
    waiting("ErrImagePull", &error)
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

fn running() -> Value {
    json!({"running": {"startedAt": seconds_ago(0)}})
}

fn bind(api: &Api, name: &str) -> Value {
    let pod = api.get("Pod", name).unwrap_or_else(|| panic!("pod {name} is gone"));
    if pod["spec"]["nodeName"].is_null() {
        let binding =
            json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": "node"}});
        api.client.post(&format!("{}/{name}/binding", api.path("Pod")), &binding).ok();
    }
    pod
}

fn status(pod: &Value, phase: &str, has_sandbox: bool, state: impl Fn(&str) -> Value) -> Value {
    let container = |container: &Value| {
        let state = state(text(&container["name"]));
        json!({
            "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "ready": state["running"].is_object(), "state": state,
        })
    };
    let containers: Vec<Value> = items(&pod["spec"]["containers"]).iter().map(container).collect();
    let ready = containers.iter().all(|container| container["ready"] == true);
    let conditions = [("PodReadyToStartContainers", has_sandbox), ("Initialized", true), ("Ready", ready)]
        .map(|(name, holds)| json!({"type": name, "status": if holds { "True" } else { "False" }}));
    json!({"phase": phase, "conditions": conditions, "containerStatuses": containers})
}

fn report(api: &Api, pod: &Value, phase: &str, state: impl Fn(&str) -> Value) {
    write_status(api, pod, &status(pod, phase, true, state));
}

/// Merges conditions by type, so that those of others survive.
fn write_status(api: &Api, pod: &Value, status: &Value) {
    let path = format!("{}/{}/status", api.path("Pod"), name_of(pod));
    api.client
        .send("PATCH", &path, "application/strategic-merge-patch+json", json!({"status": status}).to_string())
        .ok();
}
