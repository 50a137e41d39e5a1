//! Values to the AutoscalingRunnerSet that the chart makes of them.

use serde_json::{Value, json};

use super::rendered::{Chart, Rendered};
use super::values::{Install, Mode, is_set, scale_set_name};
use crate::model::json::Json;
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
    chart.out.object = object;
    chart.out
}

/// The entries of `map` that have one of these keys and are set.
fn only(map: &Value, keys: &[&str]) -> Value {
    keys.iter().filter(|key| is_set(&map[**key])).map(|key| (*key, map[*key].clone())).collect()
}

impl Chart<'_> {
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
        // The chart always sets the version too. Where that is not known, this label tells the rules that it is not missing.
        metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
        if self.install.version.is_exact {
            metadata["labels"]["app.kubernetes.io/version"] = self.install.version.to_string().into();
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
