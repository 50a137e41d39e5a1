//! ARC's `gha-runner-scale-set` chart: which values are its own, what it renders from them, and what it refuses or drops.
//!
//! `src/cli/check/helm_comparison.rs` holds all of this to `helm template` with the released charts.

mod faults;
mod layers;
mod pod;
mod render;
mod version;

use serde_json::{Value, json};

pub use self::faults::faults;
pub use self::layers::{completed, has_open_names, lacking};
pub use self::render::{Rendered, render};
pub use self::version::Version;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;

pub const NAME: &str = "gha-runner-scale-set";
pub const REPOSITORY: &str = "actions-runner-controller";

/// Top-level keys that no other chart is likely to have.
const OWN_KEYS: [&str; 11] = [
    "githubConfigUrl",
    "githubConfigSecret",
    "githubServerTLS",
    "containerMode",
    "controllerServiceAccount",
    "listenerTemplate",
    "maxRunners",
    "minRunners",
    "runnerGroup",
    "runnerScaleSetName",
    "scaleSetLabels",
];

/// What Helm knows beside the values.
#[derive(Clone, Copy, Debug)]
pub struct Install<'a> {
    pub version: Version,
    /// The release's name, if it is known.
    pub name: Option<&'a str>,
    pub namespace: &'a str,
    pub kube_minor: Option<u32>,
}

/// Whether a chart's name, path or URL is that of this chart.
pub fn is_named_by(reference: &str) -> bool {
    reference.trim_end_matches('/').rsplit('/').next() == Some(NAME)
}

pub fn is_own_key(key: &str) -> bool {
    OWN_KEYS.iter().any(|own| own.eq_ignore_ascii_case(key))
}

/// Whether a file that could not be parsed, or is of an unknown form, may define a scale set.
pub fn is_mentioned_in(text: &str) -> bool {
    let is_key = |key: &&str| text.match_indices(key).any(|(at, _)| text[at + key.len()..].starts_with([':', '"']));
    OWN_KEYS.iter().any(is_key) || text.match_indices(NAME).any(|(at, _)| !text[at + NAME.len()..].starts_with('-'))
}

/// The same, where a passing mention of the chart is not enough.
pub fn is_configured_in(text: &str) -> bool {
    let names_chart = |line: &str| {
        line.contains("chart")
            && is_named_by(line.rsplit([' ', '=']).next().unwrap_or_default().trim_matches(['"', '\'', ',']))
    };
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    (text.contains("githubConfigUrl") || text.contains(NAME))
        && lines.any(|line| line.contains("githubConfigUrl") || names_chart(line))
}

/// Whether a container's name is the one by which a hook template extends the job's container.
pub fn is_job_container(name: &str) -> bool {
    name == "$job"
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

/// What GitHub knows a scale set by. It ignores case in all three.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Registration {
    pub url: String,
    pub group: String,
    pub name: String,
}

impl Registration {
    /// That of a scale set, and the field that gives its name.
    pub fn of(kind: Kind, object: &Value) -> Option<(Self, FieldPath)> {
        let text = |field: &FieldPath| Some(field.find(object)?.text().to_lowercase()).filter(|text| !text.is_empty());
        let url = text(&FieldPath::parse("spec.githubConfigUrl")).filter(|_| kind == Rendered::KIND)?;
        let group = text(&FieldPath::parse("spec.runnerGroup")).unwrap_or_else(|| "default".to_owned());
        let mut fields = ["spec.runnerScaleSetName", "metadata.name"].into_iter().map(FieldPath::parse);
        let (name, field) = fields.find_map(|field| Some((text(&field)?, field)))?;
        Some((Self { url: url.trim_end_matches('/').to_owned(), group, name }, field))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Plain,
    Dind,
    Kubernetes,
    KubernetesNoVolume,
}

impl Mode {
    const NAMED: [(&str, Self); 3] =
        [("dind", Self::Dind), ("kubernetes", Self::Kubernetes), ("kubernetes-novolume", Self::KubernetesNoVolume)];

    /// The chart takes a type that it does not know for none.
    fn of(values: &Value, version: Version) -> Self {
        let written = values["containerMode"]["type"].text();
        match Self::NAMED.iter().find(|(name, _)| *name == written) {
            Some((_, Self::KubernetesNoVolume)) if !version.is_at_least(13, 0) => Self::Plain,
            Some((_, mode)) => *mode,
            None => Self::Plain,
        }
    }
}

/// Whether a template's `if` takes the value for true.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn has_named(list: &Value, name: &str) -> bool {
    list.items().iter().any(|item| item["name"] == name)
}

/// The name of the scale set, before the chart makes an object's name of it.
fn scale_set_name<'a>(values: &'a Value, install: &Install<'a>) -> Option<&'a str> {
    values["runnerScaleSetName"].as_str().filter(|name| !name.is_empty()).or(install.name)
}
