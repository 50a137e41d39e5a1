//! What the steps send: the usual review, and objects of any size.

use serde_json::{Value, json};

use crate::support::merged;
use crate::support::objects::{IMAGE, scale_set};

/// A runner Pod with an init container and a privileged sidecar, in the form that the API server sends.
pub const REVIEW: &str = include_str!("../review.json");

/// That Pod's labels and `spec`, as a template.
pub fn usual_template() -> Value {
    let pod = &serde_json::from_str::<Value>(REVIEW).unwrap()["request"]["object"];
    json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]})
}

pub fn list(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

/// A template whose `runner` container and whose `spec` have these fields.
pub fn template(container: &Value, spec: &Value) -> Value {
    let runner = merged(json!({"name": "runner", "image": IMAGE}), container);
    json!({"spec": merged(json!({"containers": [runner]}), spec)})
}

pub fn pool(template: &Value) -> Value {
    scale_set("pool", template)
}

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "pool"}, "spec": spec})
}

pub fn legacy(kind: &str, spec: &Value) -> Value {
    object("actions.summerwind.dev/v1alpha1", kind, spec)
}

/// A PipelineRun with this pod template for each of `count` tasks.
pub fn pipeline_run(count: usize, template: &Value) -> Value {
    object("tekton.dev/v1", "PipelineRun", &json!({"taskRunSpecs": list(count, |_| json!({"podTemplate": template}))}))
}
