//! The rules applied to one object, by the webhook's own [`ValidationRequest`], with what the other inputs, the cluster
//! and the registries know.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::pass::Pass;
use super::report::Identity;
use crate::admission::{Known, ValidationRequest};
use crate::config::Config;
use crate::manifest::files::File;
use crate::manifest::providers::Site;
use crate::manifest::{Located, Node};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Origins, Step};
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod;
use crate::rules::{annotations, registry};
use crate::systems::{self, Role};

/// An object to apply the rules to.
pub struct Subject<'a> {
    pub kind: Kind,
    pub json: &'a Value,
    pub site: Site<'a>,
    pub file: &'a File,
    pub identity: &'a Identity,
    /// The kinds and names of the objects that are created with it.
    pub creates: &'a [(&'static str, String)],
}

impl Pass<'_> {
    fn request(&self, subject: &Subject<'_>) -> Option<ValidationRequest> {
        let (config, namespace) = (&self.settings.config, subject.site.namespace);
        if !namespace.is_empty() && !config.covers(namespace) {
            return None;
        }
        Some(ValidationRequest::of_object(subject.kind, subject.json.clone(), config)?.at(self.settings.now))
    }

    /// The findings, with paths in the object. `None` if the webhook would let it pass unseen.
    pub fn findings(&mut self, subject: &Subject<'_>) -> Option<Vec<Finding>> {
        let request = self.request(subject)?;
        Some(self.findings_of(&request, subject))
    }

    /// The same without a cluster or a registry.
    pub fn built_in_findings(&self, subject: &Subject<'_>) -> Option<Vec<Finding>> {
        let request = self.request(subject)?;
        Some(self.known(subject).0.findings(&request, subject.site.namespace, &self.settings.config))
    }

    pub fn findings_of(&mut self, request: &ValidationRequest, subject: &Subject<'_>) -> Vec<Finding> {
        let ((known, expected), config) = (self.known(subject), &self.settings.config);
        let mut findings = match self.outside.inspect(request, subject.site.namespace, &known) {
            Some(inspection) => {
                inspection.gaps.iter().for_each(|gap| self.report.gap(subject.file, subject.identity, gap));
                inspection.findings
            }
            None => known.findings(request, subject.site.namespace, config),
        };
        findings.retain(|finding| {
            let name = finding.field.find(subject.json).and_then(Value::as_str);
            !matches!(finding.rule, Rule::MissingSecret | Rule::MissingConfigMap)
                || !name.is_some_and(|name| expected.contains(name))
        });
        findings.extend(self.registry_findings(subject));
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
        let (mut known, mut expected, mut names) = (self.contents.node_pools.clone(), HashSet::new(), BTreeSet::new());
        strings(&subject.json["spec"], &mut names);
        for name in names {
            for provided in self.contents.providers.named(name, subject.site) {
                match provided.to_value(&self.contents.inventory.files) {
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

    fn registry_findings(&mut self, subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !self.outside.asks_registries() {
            return findings;
        }
        for (pod, origins, role) in pods(subject, &self.settings.config) {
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
                match self.outside.image(&image) {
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
        findings.retain_mut(|finding| self.settings.configure(finding, &ignored));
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
