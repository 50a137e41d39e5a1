//! Objects and reviews for the admission tests, and what to read from the answers.

use base64::Engine;
use serde_json::{Value, json};

use super::{items, merged, text};

pub const IMAGE: &str = "registry.invalid/runner:1";

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A pod template with one valid container, `runner`, into which these YAML fields are merged.
pub fn template(container: &str) -> Value {
    let runner = merged(json!({"name": "runner", "image": IMAGE}), &yaml(&format!("{{{container}}}")));
    json!({"spec": {"containers": [runner]}})
}

/// [`template`], with these YAML fields in its `spec`.
pub fn template_with(container: &str, spec: &str) -> Value {
    merged(template(container), &yaml(&format!("spec: {{{spec}}}")))
}

fn arc(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "actions.github.com/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn github() -> Value {
    json!({"githubConfigUrl": "https://github.invalid/acme", "githubConfigSecret": "github"})
}

pub fn scale_set(name: &str, template: &Value) -> Value {
    arc("AutoscalingRunnerSet", name, &merged(github(), &json!({"template": template})))
}

pub fn ephemeral_runner(name: &str, template: &Value) -> Value {
    arc("EphemeralRunner", name, &merged(merged(github(), &json!({"runnerScaleSetId": 1})), template))
}

pub fn ephemeral_runner_set(name: &str, template: &Value) -> Value {
    let spec = json!({"patchID": 0, "ephemeralRunnerSpec": ephemeral_runner(name, template)["spec"]});
    arc("EphemeralRunnerSet", name, &spec)
}

pub fn pod(name: &str, labels: &Value, template: &Value) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}}), template)
}

/// The pod of a scale set's runner.
pub fn runner_pod(name: &str, template: &Value) -> Value {
    pod(name, &json!({"actions-ephemeral-runner": "True"}), template)
}

pub fn runner_job(name: &str, template: &Value) -> Value {
    let metadata = json!({"name": name, "labels": {"runner-gate.io/runner": "true"}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}})
}

/// `object` with `owner` as its controller.
pub fn owned(object: Value, owner: &Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"].as_str().unwrap_or("1"), "controller": true,
    });
    merged(object, &json!({"metadata": {"ownerReferences": [reference]}}))
}

/// The least that a review of a new object needs.
pub fn creating(object: &Value) -> Value {
    let (group, version) = text(&object["apiVersion"]).rsplit_once('/').unwrap_or(("", "v1"));
    let kind = json!({"group": group, "version": version, "kind": object["kind"]});
    let request = json!({"uid": "test", "kind": kind, "operation": "CREATE", "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub fn updating(old: &Value, new: &Value) -> Value {
    let mut review = creating(new);
    review["request"]["operation"] = "UPDATE".into();
    review["request"]["oldObject"] = old.clone();
    review
}

fn rule_in(message: &str) -> &str {
    message.strip_suffix(']').and_then(|message| message.rsplit_once(" [")).map_or("no rule", |(_, rule)| rule)
}

/// Each cause of a `Status` as `rule field`, sorted.
pub fn errors(status: &Value) -> Vec<String> {
    let place = |cause: &Value| format!("{} {}", rule_in(text(&cause["message"])), text(&cause["field"]));
    let mut places: Vec<String> = items(&status["details"]["causes"]).iter().map(place).collect();
    places.sort();
    places
}

/// Each of our warnings as `rule field`, sorted. The API server's own are left out.
pub fn warnings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let ours = texts.into_iter().filter(|warning| rule_in(warning).contains('/'));
    let place = |warning: &str| format!("{} {}", rule_in(warning), warning.split(": ").next().unwrap_or_default());
    let mut places: Vec<String> = ours.map(place).collect();
    places.sort();
    places
}

/// Asserts that a webhook's `response` has just these errors and warnings, each given as `rule field` and sorted.
#[track_caller]
pub fn assert_response(response: &Value, expected_errors: &[&str], expected_warnings: &[&str]) {
    assert_eq!(errors(&response["status"]), expected_errors, "{response}");
    assert_eq!(warnings(items(&response["warnings"]).iter().map(text)), expected_warnings, "{response}");
    assert_eq!(items(&response["warnings"]).len(), expected_warnings.len(), "{response}");
    assert_eq!(response["allowed"], expected_errors.is_empty(), "{response}");
}

/// The same for what an API server passes on.
#[track_caller]
pub fn assert_reply(reply: &super::Reply, expected_errors: &[&str], expected_warnings: &[&str]) {
    assert_eq!(errors(&reply.json), expected_errors, "{}", reply.text);
    assert_eq!(warnings(reply.warnings.iter().map(String::as_str)), expected_warnings, "{:?}", reply.warnings);
    if expected_errors.is_empty() {
        assert!(reply.is_success(), "{}", reply.text);
    } else {
        assert_eq!((reply.code, text(&reply.json["reason"])), (422, "Invalid"), "{}", reply.text);
    }
}

/// `object` after the patch in `response`, if there is one.
#[track_caller]
pub fn patched(object: &Value, response: &Value) -> Value {
    let mut object = object.clone();
    if let Some(patch) = response.get("patch") {
        assert_eq!(response["patchType"], "JSONPatch");
        let patch = base64::engine::general_purpose::STANDARD.decode(text(patch)).unwrap();
        json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    }
    object
}
