//! Values to the AutoscalingRunnerSet that the chart makes of them, and each of its fields back to a value.

use serde_json::{Value, json};

use super::{Install, Mode, is_set, scale_set_name};
use crate::model::field::{FieldPath, Step};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod;

/// The entries of `resourceMeta` that become fields of the spec, from 0.14 on.
const RESOURCE_METADATA: [(&str, &str); 8] = [
    ("autoscalingListener", "autoscalingListener"),
    ("listenerServiceAccount", "listenerServiceAccountMetadata"),
    ("listenerRole", "listenerRoleMetadata"),
    ("listenerRoleBinding", "listenerRoleBindingMetadata"),
    ("listenerConfigSecret", "listenerConfigSecretMetadata"),
    ("ephemeralRunnerSet", "ephemeralRunnerSetMetadata"),
    ("ephemeralRunner", "ephemeralRunnerMetadata"),
    ("ephemeralRunnerConfigSecret", "ephemeralRunnerConfigSecretMetadata"),
];

#[derive(Debug, Default)]
pub struct Rendered {
    pub object: Value,
    /// The kinds and names of the objects that the chart creates for the scale set to use.
    pub creates: Vec<(&'static str, String)>,
    origins: Vec<Origin>,
}

#[derive(Debug)]
struct Origin {
    in_object: FieldPath,
    in_values: FieldPath,
    /// The value is copied whole. Otherwise it only causes the chart to write something of its own.
    is_copy: bool,
}

impl Rendered {
    pub const KIND: Kind = Kind::AutoscalingRunnerSet;

    /// The value behind a field of the object, and whether the field is a copy of it.
    pub fn origin(&self, field: &FieldPath) -> (FieldPath, bool) {
        let origins = self.origins.iter().filter(|origin| field.0.starts_with(&origin.in_object.0));
        match origins.max_by_key(|origin| origin.in_object.0.len()) {
            Some(origin) if origin.is_copy => (origin.in_values.join(&field.0[origin.in_object.0.len()..]), true),
            Some(origin) => (origin.in_values.clone(), false),
            None => (FieldPath::default(), false),
        }
    }

    /// The value that makes the chart add an entry of the very name that is written at `field`.
    pub fn adds_namesake(&self, field: &FieldPath) -> Option<FieldPath> {
        let name = field.find(&self.object).filter(|_| field.0.last() == Some(&Step::Key("name".to_owned())))?;
        let lists: &[&str] = match field.0.iter().rev().nth(2)? {
            Step::Key(list) if list == "volumes" => &["volumes"],
            Step::Key(list) if list == "containers" || list == "initContainers" => &["containers", "initContainers"],
            _ => return None,
        };
        let pod = FieldPath::parse("spec.template.spec");
        lists.iter().find_map(|list| {
            let items = pod.key(list).find(&self.object)?.items().iter().enumerate();
            let namesakes = items.filter(|(_, item)| item["name"] == *name);
            let mut origins = namesakes.map(|(index, _)| self.origin(&pod.key(list).index(index)));
            origins.find(|(_, is_copy)| !is_copy).map(|(cause, _)| cause)
        })
    }

    pub(super) fn trace(&mut self, in_object: &str, in_values: &str, is_copy: bool) {
        let (in_object, in_values) = (FieldPath::parse(in_object), FieldPath::parse(in_values));
        self.origins.push(Origin { in_object, in_values, is_copy });
    }
}

/// Values of the wrong type are copied or left out, never a cause of failure: `faults` and the rules report them.
pub fn render(values: &Value, install: &Install<'_>) -> Rendered {
    let name = scale_set_name(values, install).unwrap_or("release");
    let name = if install.version.is_at_least(13, 0) { name.replace('_', "-") } else { name.to_owned() };
    let mut chart = Chart { values, install, mode: Mode::of(values, install.version), name, out: Rendered::default() };
    chart.out.trace("spec", "", true);
    let (metadata, mut spec) = (chart.metadata(), chart.settings());
    spec["template"] = json!({});
    if is_set(&values["template"]["metadata"]) {
        spec["template"]["metadata"] = only(&values["template"]["metadata"], &["labels", "annotations"]);
    }
    spec["template"]["spec"] = chart.pod();
    let mut object = json!({"apiVersion": Rendered::KIND.api_version(), "kind": Rendered::KIND.name()});
    (object["metadata"], object["spec"]) = (metadata, spec);
    pod::drop_nulls(&mut object);
    Rendered { object, ..chart.out }
}

/// The entries of `map` that have one of these keys and are set.
fn only(map: &Value, keys: &[&str]) -> Value {
    keys.iter().filter(|key| is_set(&map[**key])).map(|key| (*key, map[*key].clone())).collect()
}

/// One rendering, while it is under way.
pub(super) struct Chart<'a> {
    pub values: &'a Value,
    pub install: &'a Install<'a>,
    pub mode: Mode,
    name: String,
    pub out: Rendered,
}

impl Chart<'_> {
    pub(super) fn since(&self, minor: u32) -> bool {
        self.install.version.is_at_least(minor, 0)
    }

    pub(super) fn create(&mut self, kind: &'static str, suffix: &str) -> Value {
        let name = format!("{}-gha-rs-{suffix}", self.name);
        self.out.creates.push((kind, name.clone()));
        name.into()
    }

    fn metadata(&mut self) -> Value {
        self.out.trace("metadata.name", "runnerScaleSetName", false);
        self.out.trace("metadata.namespace", "namespaceOverride", false);
        self.out.trace("metadata.annotations", "annotations", true);
        let mut metadata = json!({"name": self.name, "namespace": self.install.namespace});
        if self.since(11) {
            if is_set(&self.values["namespaceOverride"]) {
                metadata["namespace"] = self.values["namespaceOverride"].clone();
            }
            let annotations = self.values["annotations"].as_object().into_iter().flatten();
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            metadata["annotations"] = annotations.map(|(key, value)| (key.clone(), text(value))).collect();
        }
        if self.install.version.is_exact {
            metadata["labels"] = json!({"app.kubernetes.io/version": self.install.version.to_string()});
        }
        metadata
    }

    /// All of the spec but the runner's template.
    fn settings(&mut self) -> Value {
        let values = self.values;
        let mut spec = only(values, &["runnerGroup", "runnerScaleSetName", "listenerTemplate"]);
        let url = values["githubConfigUrl"].text();
        spec["githubConfigUrl"] = url.strip_suffix('/').unwrap_or(url).into();
        spec["githubConfigSecret"] = if let Some(name) = values["githubConfigSecret"].as_str() {
            name.into()
        } else {
            self.create("Secret", "github-secret")
        };
        for key in ["minRunners", "maxRunners"] {
            #[allow(clippy::cast_possible_truncation, reason = "the chart cuts the fraction off too")]
            let count = values[key].as_f64().map(|count| count as i64);
            spec[key] = count.into();
        }
        let certificate = &values["githubServerTLS"]["certificateFrom"];
        if is_set(certificate) {
            let key = only(&certificate["configMapKeyRef"], &["name", "key"]);
            spec["githubServerTLS"] = json!({"certificateFrom": {"configMapKeyRef": key}});
        }
        for scheme in ["http", "https"].into_iter().filter(|scheme| is_set(&values["proxy"][*scheme])) {
            spec["proxy"][scheme] = only(&values["proxy"][scheme], &["url", "credentialSecretRef"]);
        }
        if !values["proxy"]["noProxy"].items().is_empty() {
            spec["proxy"]["noProxy"] = values["proxy"]["noProxy"].clone();
        }
        if self.since(11) && is_set(&values["listenerMetrics"]) {
            spec["listenerMetrics"] = values["listenerMetrics"].clone();
        }
        if self.since(12) && is_set(&values["keyVault"]["type"]) {
            self.out.trace("spec.vaultConfig", "keyVault", true);
            let keys = ["url", "tenantId", "clientId", "certificatePath", "secretKey"];
            spec["vaultConfig"] = only(&values["keyVault"], &["type", "proxy"]);
            spec["vaultConfig"]["azureKeyVault"] = only(&values["keyVault"]["azureKeyVault"], &keys);
        }
        if self.since(14) {
            if !values["scaleSetLabels"].items().is_empty() {
                self.out.trace("spec.runnerScaleSetLabels", "scaleSetLabels", true);
                spec["runnerScaleSetLabels"] = values["scaleSetLabels"].clone();
            }
            for (key, field) in RESOURCE_METADATA {
                let metadata = only(&values["resourceMeta"][key], &["labels", "annotations"]);
                if is_set(&metadata) {
                    self.out.trace(&format!("spec.{field}"), &format!("resourceMeta.{key}"), true);
                    spec[field] = metadata;
                }
            }
        }
        spec
    }
}
