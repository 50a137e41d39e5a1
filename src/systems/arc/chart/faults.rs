//! Values on which `helm install` fails, and values that the chart accepts and then leaves out.

use serde_json::Value;

use super::values::{Install, Mode, has_named, is_set, scale_set_name};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::text::{self, quote};

/// Values that older charts do not read, each with the first release that does.
const ADDED: [(&str, u32, u32); 8] = [
    ("annotations", 11, 0),
    ("labels", 11, 0),
    ("listenerMetrics", 11, 0),
    ("namespaceOverride", 11, 0),
    ("resourceMeta", 11, 0),
    ("keyVault", 12, 0),
    ("containerMode.kubernetesModeAdditionalRoleRules", 13, 1),
    ("scaleSetLabels", 14, 0),
];

const SECRET_KEYS: [&str; 4] =
    ["github_token", "github_app_id", "github_app_installation_id", "github_app_private_key"];

/// The findings, with paths in the values. Unknown keys and wrong types are not among them.
pub fn faults(values: &Value, install: &Install<'_>) -> Vec<Finding> {
    let mut faults = Faults { values, install, found: Vec::new() };
    faults.names();
    faults.counts();
    faults.credentials();
    faults.mode();
    faults.structure();
    faults.other_versions();
    faults.found
}

struct Faults<'a> {
    values: &'a Value,
    install: &'a Install<'a>,
    found: Vec<Finding>,
}

impl Faults<'_> {
    fn report(&mut self, rule: Rule, field: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.found.push(Finding::new(rule, FieldPath::parse(field), message, fix));
    }

    /// Gives the last finding its one right answer.
    fn offer(&mut self, replacement: &str) {
        if let Some(last) = self.found.last_mut() {
            last.replacement = Some(replacement.to_owned());
        }
    }

    fn names(&mut self) {
        let name = scale_set_name(self.values, self.install).unwrap_or_default();
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
        let takes_underscores = self.install.version.is_at_least(13, 0);
        if name.len() > 45 {
            let message = format!("the scale set's name has {} characters, and the chart refuses over 45", name.len());
            self.report(Rule::ChartRefuses, "runnerScaleSetName", message, "set a shorter runnerScaleSetName");
        } else if let Some(at) = name.find(|c| !(is_allowed(c) || (c == '_' && takes_underscores))) {
            let message = format!(
                "the name {} holds {}, and the chart names objects after it",
                quote(name),
                text::describe_char(name, at)
            );
            self.report(Rule::ChartRefuses, "runnerScaleSetName", message, "use lowercase letters, digits and '-'");
        }
        let labels = self.values["scaleSetLabels"].items().iter().enumerate();
        for (index, label) in labels.filter(|_| self.install.version.is_at_least(14, 0)) {
            if !is_set(label) || label.text().len() > 255 {
                let field = format!("scaleSetLabels[{index}]");
                self.report(Rule::ChartRefuses, &field, "the chart refuses this label", "use 1 to 255 characters");
            }
        }
    }

    fn counts(&mut self) {
        let values = self.values;
        for key in ["minRunners", "maxRunners"] {
            match &values[key] {
                Value::Number(count) if count.as_f64().is_some_and(|count| count <= -1.0) => {
                    self.report(
                        Rule::ChartRefuses,
                        key,
                        format!("the chart refuses a negative {key}"),
                        "use 0 or more",
                    );
                }
                Value::Null | Value::Number(_) => {}
                Value::String(count) if count.is_empty() => {}
                other => {
                    let message = format!("the chart drops {key} unless it is a number");
                    self.report(Rule::ChartDrops, key, message, "write digits only, without quotes");
                    if other.text().parse::<u32>().is_ok_and(|count| count.to_string() == other.text()) {
                        self.offer(other.text());
                    }
                }
            }
        }
        if let (Some(least), Some(most)) = (values["minRunners"].as_f64(), values["maxRunners"].as_f64())
            && least > most
        {
            let message = format!("the chart refuses a minRunners of {least}, which is over maxRunners ({most})");
            self.report(Rule::ChartRefuses, "minRunners", message, "lower it, or raise maxRunners");
        }
    }

    /// No message repeats a value.
    fn credentials(&mut self) {
        let secret = &self.values["githubConfigSecret"];
        let Some(entries) = secret.as_object().filter(|entries| entries.values().any(is_set)) else { return };
        let missing =
            |keys: &[&'static str]| keys.iter().copied().filter(|key| !is_set(&secret[*key])).collect::<Vec<_>>();
        let needed =
            if is_set(&secret["github_app_id"]) { missing(&SECRET_KEYS[2..]) } else { missing(&SECRET_KEYS[..1]) };
        if !needed.is_empty() {
            let slip = entries.keys().find_map(|key| {
                let meant =
                    text::nearest(key, missing(&SECRET_KEYS)).filter(|_| !SECRET_KEYS.contains(&key.as_str()))?;
                Some((FieldPath::parse("githubConfigSecret").key(key).to_string(), text::did_you_mean(meant)))
            });
            let fix = "set github_token, or github_app_id, github_app_installation_id and github_app_private_key";
            let (field, fix) = slip.unwrap_or(("githubConfigSecret".to_owned(), fix.to_owned()));
            let message = format!("the chart refuses credentials without {}", needed.join(" and "));
            self.report(Rule::ChartRefuses, &field, message, fix);
        }
        for key in &SECRET_KEYS[1..3] {
            if let Some(id) = secret[*key].as_u64().filter(|id| *id >= 1_000_000) {
                let message = "Helm writes a number of seven digits or more with an exponent, which ARC cannot read";
                self.report(Rule::ChartDrops, &format!("githubConfigSecret.{key}"), message, "put it in quotes");
                self.offer(&id.to_string());
            }
        }
    }

    fn mode(&mut self) {
        let (values, mode) = (self.values, Mode::of(self.values, self.install.version));
        let (written, pod) = (values["containerMode"]["type"].text(), &values["template"]["spec"]);
        let synonym = [("docker", "dind"), ("k8s", "kubernetes")].into_iter().find(|(other, _)| *other == written);
        let meant = text::nearest(written, Mode::NAMED.map(|(name, _)| name)).or(synonym.map(|(_, own)| own));
        match meant.filter(|_| mode == Mode::Plain) {
            Some(meant) if meant == written => {
                let message = format!("chart {} does not know the mode {}", self.install.version, quote(written));
                self.report(Rule::ChartDrops, "containerMode.type", message, "use chart 0.13.0 or newer");
            }
            Some(meant) => {
                let message = format!("the chart does not know the mode {}, and sets up none", quote(written));
                self.report(Rule::ChartDrops, "containerMode.type", message, text::did_you_mean(meant));
                self.offer(meant);
            }
            None => {}
        }
        let own_dind = pod["containers"].items().iter().position(|container| container["name"] == "dind");
        if let Some(index) = own_dind.filter(|_| mode == Mode::Dind) {
            let message = "in dind mode the chart drops this container, and adds its own \"dind\"";
            let fix = "to change the sidecar, remove containerMode and write the whole pod in template.spec";
            self.report(Rule::ChartDrops, &format!("template.spec.containers[{index}]"), message, fix);
        }
        let containers = pod["containers"].items();
        if mode != Mode::Plain && !containers.is_empty() && !has_named(&pod["containers"], RUNNER) {
            let message = "no container is named \"runner\", so the chart adds one without an image";
            let fix = "name the runner's container \"runner\"";
            self.report(Rule::RunnerContainer, "template.spec.containers", message, fix);
        }
        let claim = &values["containerMode"]["kubernetesModeWorkVolumeClaim"];
        if mode == Mode::Kubernetes && claim.is_null() && !has_named(&pod["volumes"], "work") {
            let message = "kubernetes mode needs a claim for the work volume, and the chart has no default";
            let fix = "set kubernetesModeWorkVolumeClaim with accessModes and resources.requests.storage";
            self.report(Rule::Volume, "containerMode.kubernetesModeWorkVolumeClaim", message, fix);
        }
    }

    /// Values that a template reaches into without looking first.
    fn structure(&mut self) {
        let values = self.values;
        for field in ["template", "template.spec"] {
            if FieldPath::parse(field).find(values).is_some_and(Value::is_null) {
                let message = "an empty key removes the chart's default, and the chart fails without it";
                self.report(Rule::ChartRefuses, field, message, "remove the key, or fill it in");
            }
        }
        let tls = &values["githubServerTLS"];
        let is_used = is_set(&tls["runnerMountPath"]) || is_set(&tls["certificateFrom"]);
        if is_used && tls["certificateFrom"]["configMapKeyRef"].is_null() {
            let (field, fix) = ("githubServerTLS.certificateFrom.configMapKeyRef", "set its name and key");
            self.report(Rule::ChartRefuses, field, "the chart fails without certificateFrom.configMapKeyRef", fix);
        }
        let vault = &values["keyVault"];
        if is_set(&vault["type"]) && self.install.version.is_at_least(12, 0) {
            if vault["type"] != "azure_key_vault" {
                self.report(
                    Rule::ChartRefuses,
                    "keyVault.type",
                    "the chart knows no such vault",
                    "use azure_key_vault",
                );
            } else if vault["azureKeyVault"].is_null() {
                let fix = "set its url, tenantId, clientId and certificatePath";
                self.report(Rule::ChartRefuses, "keyVault.azureKeyVault", "the chart fails without azureKeyVault", fix);
            }
        }
    }

    fn other_versions(&mut self) {
        let (values, version) = (self.values, self.install.version);
        let is_written = |field: &str| FieldPath::parse(field).find(values).is_some_and(is_set);
        for (field, minor, patch) in ADDED {
            if is_written(field) && !version.is_at_least(minor, patch) {
                let message = format!("chart {version} does not read {field}");
                self.report(Rule::ChartDrops, field, message, format!("use chart 0.{minor}.{patch} or newer"));
            }
        }
        let removed = "containerMode.kubernetesModeServiceAccount";
        if is_written(&format!("{removed}.annotations")) && version.is_exact && version.is_at_least(11, 0) {
            let message = format!("chart {version} no longer reads {removed}");
            self.report(Rule::ChartDrops, removed, message, "move it to resourceMeta.kubernetesModeServiceAccount");
        }
    }
}
