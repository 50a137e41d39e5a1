//! The rules applied to one object, by the webhook's own [`ValidationRequest`], with what the other inputs, the cluster
//! and the registries know.

use std::collections::{BTreeSet, HashSet};

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::pass::Pass;
use super::report::{Failure, Identity};
use crate::admission::{Known, ValidationRequest};
use crate::client::{Api, Target};
use crate::config::{Config, Mode};
use crate::lookup::{Inspector, Registries};
use crate::manifest::files::File;
use crate::manifest::{Located, Node};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Origins, Step};
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::pod;
use crate::rules::{annotations, registry};
use crate::systems::{self, Role};

/// No request waits for `check`, so it gives the cluster more time than the webhook does.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

/// What stays the same from one pass to the next.
pub struct Validator {
    pub config: Config,
    /// For values that name none.
    pub chart_version: Option<String>,
    /// For objects that name none. Empty if it is not known.
    namespace: String,
    cluster: Option<Inspector>,
    registries: Option<Registries>,
}

/// An object to apply the rules to.
pub struct Subject<'a> {
    pub kind: Kind,
    pub json: &'a Value,
    pub namespace: &'a str,
    pub file: &'a File,
    pub identity: &'a Identity,
    /// The kinds and names of the objects that are created with it.
    pub creates: &'a [(&'static str, String)],
}

impl Validator {
    pub fn new(
        config: Config,
        namespace: Option<String>,
        chart_version: Option<String>,
        asks_registries: bool,
    ) -> Self {
        let registries = asks_registries.then(Registries::default);
        Self { config, chart_version, namespace: namespace.unwrap_or_default(), cluster: None, registries }
    }

    /// Gives the cluster the last word from now on, if it answers at all.
    pub async fn consult(&mut self, api: Api) -> Result<(), Failure> {
        api.default_namespace().clone_into(&mut self.namespace);
        let answer = api.get(Target::named(Kind::ConfigMap, &self.namespace, "kube-root-ca.crt")).await;
        if let Some(error) = answer.err().filter(|error| error.code() != Some(403)) {
            let fix = "check the context and its credentials; only the built-in rules were applied";
            return Err(Failure::new(None, &format!("--cluster: {error}"), fix));
        }
        let checks = &mut self.config.cluster;
        (checks.dry_run, checks.look_up_secrets, checks.timeout) = (true, true, checks.timeout.max(PATIENCE));
        self.cluster = Some(Inspector::new(api, std::sync::Arc::default()));
        Ok(())
    }

    pub fn namespace(&self, written: Option<&str>) -> String {
        written.filter(|name| !name.is_empty()).unwrap_or(&self.namespace).to_owned()
    }

    /// The severity that the config gives a finding of `check`'s own, unless its rule is off or `ignored`.
    fn severity(&self, finding: &Finding, ignored: &[Rule]) -> Option<Severity> {
        let configured = self.config.rules.get(&finding.rule).copied().unwrap_or(Some(finding.severity));
        configured.filter(|_| !ignored.contains(&finding.rule))
    }

    pub fn by_config(&self, mut own: Vec<Located>, ignored: &[Rule]) -> Vec<Located> {
        own.retain_mut(|own| {
            self.severity(&own.finding, ignored).map(|severity| own.finding.severity = severity).is_some()
        });
        own
    }

    /// A webhook that does not enforce refuses nothing.
    pub fn in_mode(&self, mut findings: Vec<Located>) -> Vec<Located> {
        for located in findings.iter_mut().filter(|_| self.config.mode != Mode::Enforce) {
            located.finding.severity = Severity::Warning;
        }
        findings
    }

    fn request(&self, subject: &Subject<'_>) -> Option<ValidationRequest> {
        let is_covered = subject.namespace.is_empty() || self.config.covers(subject.namespace);
        ValidationRequest::of_object(subject.kind, subject.json.clone(), &self.config).filter(|_| is_covered)
    }
}

impl Pass<'_> {
    /// The findings, with paths in the object. `None` if the webhook would let it pass unseen.
    pub async fn findings(&mut self, subject: &Subject<'_>) -> Option<Vec<Finding>> {
        let request = self.validator.request(subject)?;
        Some(self.findings_of(&request, subject).await)
    }

    /// The same without a cluster or a registry.
    pub fn built_in_findings(&self, subject: &Subject<'_>) -> Option<Vec<Finding>> {
        let request = self.validator.request(subject)?;
        Some(self.known(subject).0.findings(&request, subject.namespace, &self.validator.config))
    }

    pub async fn findings_of(&mut self, request: &ValidationRequest, subject: &Subject<'_>) -> Vec<Finding> {
        let ((known, expected), config) = (self.known(subject), &self.validator.config);
        let mut findings = if let Some(inspector) = &self.validator.cluster {
            let inspection = inspector.with_known(known).inspect(request, subject.namespace, config).await;
            for gap in &inspection.gaps {
                self.report.gap(subject.file, &format!("{}: {gap}", subject.identity));
            }
            inspection.findings
        } else {
            known.findings(request, subject.namespace, config)
        };
        findings.retain(|finding| {
            let name = finding.field.find(subject.json).and_then(Value::as_str);
            !matches!(finding.rule, Rule::MissingSecret | Rule::MissingConfigMap)
                || !name.is_some_and(|name| expected.contains(name))
        });
        findings.extend(self.registry_findings(subject).await);
        findings
    }

    /// The objects among the inputs that the subject names, and the names of those whose keys are not known.
    fn known<'a>(&self, subject: &Subject<'a>) -> (Known, HashSet<&'a str>) {
        fn strings<'v>(value: &'v Value, found: &mut BTreeSet<&'v str>) {
            match value {
                Value::String(text) => _ = found.insert(text),
                Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
                Value::Object(fields) => fields.values().for_each(|value| strings(value, found)),
                _ => {}
            }
        }
        let (mut known, mut expected, mut names) = (Known::default(), HashSet::new(), BTreeSet::new());
        strings(&subject.json["spec"], &mut names);
        for name in names {
            for provided in self.inventory.named(name, subject.namespace, &subject.file.path) {
                match self.inventory.to_value(provided) {
                    Some(object) => known.insert(&provided.kind, "", name, &object),
                    None => _ = expected.insert(name),
                }
            }
        }
        // The chart refuses credentials that lack a key, so any that it writes will do.
        let created = json!({"data": {"github_token": "eA=="}});
        subject.creates.iter().for_each(|(kind, name)| known.insert(kind, "", name, &created));
        (known, expected)
    }

    async fn registry_findings(&mut self, subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        let Some(registries) = &mut self.validator.registries else { return findings };
        for (pod, origins, role) in pods(subject, &self.validator.config) {
            for mut image in registry::image_uses(&pod) {
                // An image that the object does not name is its controller's own, or a stand-in.
                if origins
                    .of(&image.container.key("image"))
                    .find(subject.json)
                    .is_none_or(|written| *written != *image.image)
                {
                    continue;
                }
                image.needs_command &= role != Some(Role::Managed);
                match registries.ask(&image).await {
                    Ok(answer) => findings.extend(
                        image
                            .judge(&answer)
                            .into_iter()
                            .map(|finding| Finding { field: origins.of(&finding.field), ..finding }),
                    ),
                    Err(why) => self.report.note(subject.file, &format!("{} is not checked: {why}", image.image)),
                }
            }
        }
        let ignored = ignored(subject.kind, subject.json);
        findings.retain_mut(|finding| {
            self.validator.severity(finding, &ignored).map(|severity| finding.severity = severity).is_some()
        });
        findings
    }
}

/// The pods that the subject would become.
pub fn pods(subject: &Subject<'_>, config: &Config) -> Vec<(Value, Origins, Option<Role>)> {
    let mut json = subject.json.clone();
    pod::drop_nulls(&mut json);
    if subject.kind == Kind::Pod {
        return vec![(json, Origins::default(), None)];
    }
    let Some(system) = systems::admitting(config, subject.kind, &json).filter(|_| json["spec"].is_object()) else {
        return Vec::new();
    };
    let metadata = pod::parse(&json["metadata"]).unwrap_or_default();
    let templates = system.templates(&mut systems::Object { kind: subject.kind, metadata, json });
    templates.into_iter().map(|template| (template.pod, template.origins, Some(template.role))).collect()
}

/// The findings of the rules and of `check`'s `own`. Where both found a wrong type, the latter knows the edit.
pub fn joined(mut of_rules: Vec<Located>, own: Vec<Located>) -> Vec<Located> {
    let malformed = own.iter().filter(|own| own.finding.rule == Rule::Malformed);
    let malformed: HashSet<&FieldPath> = malformed.map(|own| &own.finding.field).collect();
    of_rules.retain(|found| found.finding.rule != Rule::Malformed || !malformed.contains(&found.finding.field));
    of_rules.into_iter().chain(own).collect()
}

/// The rules that the object's pod template opts out of.
pub fn ignored(kind: Kind, json: &Value) -> Vec<Rule> {
    let mut metadata = FieldPath::parse(systems::template_root(kind)).key("metadata").find(json).cloned();
    metadata.iter_mut().for_each(pod::drop_nulls);
    metadata.and_then(|metadata| pod::parse(&metadata).ok()).as_ref().map(annotations::ignored).unwrap_or_default()
}

/// `root` without the `open` fields.
pub fn without(root: &Node, open: &[(FieldPath, bool)]) -> Node {
    open.iter().rev().fold(root.clone(), |root, (field, _)| root.with(&field.0, None, &root.span))
}

/// Whether the value at `field`, or a key on the way to it, is yet to be filled in.
pub fn is_open(field: &FieldPath, root: &Value, is_placeholder: fn(&str) -> bool) -> bool {
    // Kubernetes itself expands `$(NAME)` in this field, and a rule judges that.
    let is_expanded = field.0.last() == Some(&Step::Key("subPathExpr".to_owned()));
    let holds = |value: &Value| {
        value.as_str().is_some_and(|text| is_placeholder(text) && !(is_expanded && text.contains("$(")))
    };
    field.0.iter().any(|step| matches!(step, Step::Key(key) if is_placeholder(key)))
        || field
            .find(root)
            .is_some_and(|value| holds(value) || value.as_array().is_some_and(|items| items.iter().any(holds)))
}

/// Whether a finding is about one written value, and holds whatever else the pod turns out to have.
pub fn stands_alone(finding: &Finding, root: &Value) -> bool {
    let is_scalar = finding.field.find(root).is_some_and(|value| !value.is_object() && !value.is_array());
    let is_in_pod = finding.field.0.contains(&Step::Key("template".to_owned()));
    let is_relation = matches!(
        finding.rule,
        Rule::VolumeMount | Rule::VolumeDevice | Rule::NamedUser | Rule::SubPathVariable | Rule::UnknownContainer
    ) || finding.rule.id().starts_with("runner/");
    finding.rule == Rule::ChartDrops || (is_scalar && !(is_in_pod && is_relation))
}
