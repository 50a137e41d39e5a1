//! What the chart's templates start from, and how they read it.

use serde_json::{Value, json};

use super::version::Version;
use crate::model::json::Json;

/// What Helm knows beside the values.
#[derive(Clone, Copy, Debug)]
pub struct Install<'a> {
    pub version: Version,
    /// The release's name, if it is known.
    pub name: Option<&'a str>,
    pub namespace: &'a str,
    pub kube_minor: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Dind,
    Kubernetes,
    KubernetesNoVolume,
}

impl Mode {
    pub const NAMED: [(&str, Self); 3] =
        [("dind", Self::Dind), ("kubernetes", Self::Kubernetes), ("kubernetes-novolume", Self::KubernetesNoVolume)];

    /// The chart takes a type that it does not know for none.
    pub fn of(values: &Value, version: Version) -> Self {
        let written = values["containerMode"]["type"].text();
        match Self::NAMED.iter().find(|(name, _)| *name == written) {
            Some((_, Self::KubernetesNoVolume)) if !version.is_at_least(13, 0) => Self::Plain,
            Some((_, mode)) => *mode,
            None => Self::Plain,
        }
    }
}

/// Whether a template's `if` takes the value for true.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

pub fn has_named(list: &Value, name: &str) -> bool {
    list.items().iter().any(|item| item["name"] == name)
}

/// The name of the scale set, before the chart makes an object's name of it.
pub fn scale_set_name<'a>(values: &'a Value, install: &Install<'a>) -> Option<&'a str> {
    values["runnerScaleSetName"].as_str().filter(|name| !name.is_empty()).or(install.name)
}

/// The least values of a pool that uses a ConfigMap's key as its hook template.
pub fn with_hook_template(config_map: &str, key: &str) -> Value {
    let runner = json!({
        "name": crate::model::annotations::RUNNER,
        "image": "runner",
        "env": [{"name": "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", "value": format!("/hook/{key}")}],
        "volumeMounts": [{"name": "hook", "mountPath": "/hook"}],
    });
    json!({
        "containerMode": {"type": "kubernetes-novolume"},
        "template": {"spec": {"containers": [runner], "volumes": [{"name": "hook", "configMap": {"name": config_map}}]}},
    })
}
