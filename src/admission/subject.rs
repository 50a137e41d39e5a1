//! One object, and all that the rules find in it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::evidence::Evidence;
use super::mutate;
use crate::catalog::Rule;
use crate::config::Config;
use crate::facts::Json;
use crate::field::{FieldPath, Step};
use crate::finding::{Finding, Severity};
use crate::kind::Kind;
use crate::pod::{self, Metadata, Pod};
use crate::rules::{self, At, Sink, annotations, runner};
use crate::systems::{self, Object, Role, Template};

#[derive(Debug, Default)]
pub struct Subject {
    pub name: String,
    pub namespace: String,
    pub deleting: bool,
    /// A controller made it from something that a person wrote.
    pub intermediate: bool,
    body: Body,
    /// Findings about the object itself.
    own: Vec<Finding>,
}

#[derive(Debug)]
enum Body {
    Pod(Arc<Pod>),
    Templates(Vec<Template>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Templates(Vec::new())
    }
}

impl Subject {
    /// `None` if no system that is on checks such an object.
    pub fn read(kind: Kind, mut json: Value, config: &Config) -> Option<Self> {
        pod::drop_nulls(&mut json);
        if kind == Kind::Pod {
            return Some(pod::parse::<Pod>(&json).map_or_else(|finding| Self::unreadable(*finding), Self::pod));
        }
        let system = systems::admitting(config, kind)?;
        if let Some(finding) = misshapen(kind, &json) {
            return Some(Self::unreadable(finding));
        }
        let metadata: Metadata = match json.get("metadata").map(pod::parse).transpose() {
            Ok(metadata) => metadata.unwrap_or_default(),
            Err(finding) => {
                return Some(Self::unreadable(Finding {
                    field: FieldPath::parse("metadata").join(&finding.field.0),
                    ..*finding
                }));
            }
        };
        let sink = Sink::default();
        let root = systems::template_root(kind);
        if !root.is_empty() {
            annotations::on_pool(sink.root(), &metadata, root);
        }
        let named = Self { own: sink.into_findings(), ..Self::named(&metadata) };
        let object = Object { kind, metadata, json };
        let intermediate = object.is_intermediate();
        let templates = system.templates(object);
        // A Job is only a runner by its label. A Tekton run with no pod template is still one of ours, with nothing to check.
        (kind != Kind::Job || !templates.is_empty()).then_some(Self {
            intermediate,
            body: Body::Templates(templates),
            ..named
        })
    }

    pub fn pod(pod: impl Into<Arc<Pod>>) -> Self {
        let pod = pod.into();
        let named = Self::named(&pod.metadata);
        Self { body: Body::Pod(pod), ..named }
    }

    /// An object of which nothing can be said but `finding`.
    pub fn unreadable(finding: Finding) -> Self {
        Self { own: vec![finding], ..Self::default() }
    }

    fn named(metadata: &Metadata) -> Self {
        let name = if metadata.name.is_empty() { &metadata.generate_name } else { &metadata.name };
        Self {
            name: name.to_string(),
            namespace: metadata.namespace.to_string(),
            deleting: metadata.deletion_timestamp.is_some(),
            ..Self::default()
        }
    }

    pub fn as_pod(&self) -> Option<&Pod> {
        if let Body::Pod(pod) = &self.body { Some(pod) } else { None }
    }

    /// Whether both hold the same templates, but for what a controller changes by writing them back.
    pub(super) fn has_templates_of(&self, other: &Self) -> bool {
        let (Body::Templates(ours), Body::Templates(theirs)) = (&self.body, &other.body) else { return false };
        let same = |(a, b): (&Template, &Template)| {
            a.findings == b.findings && systems::fingerprint(&[&a.pod]) == systems::fingerprint(&[&b.pod])
        };
        ours.len() == theirs.len() && self.own == other.own && ours.iter().zip(theirs).all(same)
    }

    /// The template that can be tried on a cluster.
    fn triable(&self) -> Option<&Template> {
        let Body::Templates(templates) = &self.body else { return None };
        templates.iter().find(|template| template.triable)
    }

    /// The pod to create in a dry run: the template's, as it would be after our own defaulting.
    pub fn trial(&self, config: &Config) -> Option<Value> {
        let template = self.triable()?;
        let parsed: Pod = pod::parse(&template.pod).ok()?;
        let mut pod = template.pod.clone();
        let marks = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "dry-run-", "annotations": {annotations::DRY_RUN: "true"}}});
        json_patch::merge(&mut pod, &marks);
        if let Some(policy) = mutate::new_policy(&parsed, config).filter(|_| template.role.has_own_policy()) {
            json_patch::merge(&mut pod, &json!({"spec": {"restartPolicy": policy.name()}}));
        }
        Some(pod)
    }

    /// All findings, with paths in the object and after the config's overrides and the template's opt-outs.
    pub fn findings(&self, evidence: &Evidence, config: &Config) -> Vec<Finding> {
        let mut findings = self.own.clone();
        match &self.body {
            Body::Pod(pod) => {
                let role = systems::recognise(config, |key| pod.metadata.label(key)).map(|(_, label)| label.role);
                let sink = Sink::default();
                rules::api(sink.root(), pod);
                as_created(sink.root(), pod, role);
                as_written(sink.root(), pod, role, config);
                findings.extend(opt_out(sink.into_findings(), &pod.metadata));
            }
            Body::Templates(templates) => {
                // One sink for all, so that its bound holds however many templates there are.
                let sink = Sink::default();
                for template in templates {
                    let evidence = Some(evidence).filter(|_| template.triable);
                    sink.extend(template_findings(template, evidence, config));
                }
                findings.extend(sink.into_findings());
            }
        }
        findings.retain_mut(|finding| match config.rules.get(&finding.rule) {
            Some(level) => level.inspect(|severity| finding.severity = *severity).is_some(),
            None => true,
        });
        findings.sort_by_key(|finding| finding.severity == Severity::Warning);
        findings
    }
}

/// A finding if something on the way to the template is not a map.
fn misshapen(kind: Kind, json: &Value) -> Option<Finding> {
    ["", "spec", systems::template_root(kind)].into_iter().map(FieldPath::parse).find_map(|path| {
        let found = path.find(json).filter(|found| !found.is_object())?;
        Some(Finding::wrong_type(path, "a map", found))
    })
}

/// The rules that judge the pod as the cluster would store it, after other webhooks have had their turn.
fn as_created(at: At<'_>, pod: &Pod, role: Option<Role>) {
    rules::node(at, pod);
    if role == Some(Role::ScaleSetRunner) {
        runner::arc_container(at.key("spec"), &pod.spec);
    }
    if role.is_some_and(Role::has_own_policy) {
        runner::command(
            at.key("spec"),
            &pod.spec,
            pod.metadata.annotation(annotations::CONTAINER).unwrap_or(runner::RUNNER),
        );
    }
}

/// The rules that judge what the user wrote.
fn as_written(at: At<'_>, pod: &Pod, role: Option<Role>, config: &Config) {
    if role.is_some() {
        annotations::on_pod(at, pod);
    }
    if role.is_some_and(Role::has_own_policy) && !mutate::must_restart(&pod.metadata) {
        runner::restart_policy(
            at.key("spec"),
            &pod.spec,
            annotations::restart_policy(&pod.metadata, config.restart_policy),
        );
    }
}

fn opt_out(mut findings: Vec<Finding>, metadata: &Metadata) -> Vec<Finding> {
    if !findings.is_empty() {
        let ignored = annotations::ignored(metadata);
        findings.retain(|finding| !ignored.contains(&finding.rule));
    }
    findings
}

fn collect(rules: impl FnOnce(At<'_>)) -> Vec<Finding> {
    let sink = Sink::default();
    rules(sink.root());
    sink.into_findings()
}

fn template_findings(template: &Template, evidence: Option<&Evidence>, config: &Config) -> Vec<Finding> {
    let (role, no_evidence) = (Some(template.role), Evidence::default());
    let evidence = evidence.unwrap_or(&no_evidence);
    if template.findings.iter().any(|finding| finding.rule == Rule::Malformed) {
        return template.findings.clone();
    }
    let (pod, mut findings) = match pod::parse::<Pod>(&template.pod) {
        Err(finding) => (Pod::default(), vec![*finding]),
        Ok(pod) => {
            let mut findings = evidence.weigh(collect(|at| rules::api(at, &pod)), &template.pod);
            findings.extend(match evidence.created().and_then(|json| Some((json, pod::parse::<Pod>(json).ok()?))) {
                Some((json, created)) => {
                    let found = collect(|at| as_created(at, &created, role));
                    found.into_iter().filter_map(|finding| written_by_user(finding, json, &template.pod)).collect()
                }
                None => collect(|at| as_created(at, &pod, role)),
            });
            findings.extend(collect(|at| {
                as_written(at, &pod, role, config);
                if template.role == Role::ScaleSetRunner {
                    runner::reserved_env(at.key("spec"), &pod.spec);
                }
            }));
            (pod, findings)
        }
    };
    if template.role == Role::Managed {
        // Its controller adds env entries and containers that are not known here. The Pod itself is still checked.
        findings.retain(|finding| !matches!(finding.rule, Rule::SubPathVariable | Rule::UnknownContainer));
    }
    if template.has_variables {
        findings.retain(|finding| !has_variable(&finding.field, &template.pod));
    }
    // One field of a flattened spec can end up in several containers.
    let mut seen = HashSet::new();
    findings.retain_mut(|finding| {
        finding.field = template.origins.of(&finding.field);
        seen.insert((finding.rule, finding.field.clone(), finding.message.clone()))
    });
    findings.extend(template.findings.iter().cloned());
    opt_out(findings, &pod.metadata)
}

/// Moves a finding from the pod that came back to the pod that was sent. Other webhooks may have added list entries,
/// so entries are matched by name, and findings in added ones are dropped: the user cannot fix those.
fn written_by_user(mut finding: Finding, created: &Value, sent: &Value) -> Option<Finding> {
    let (mut created, mut sent) = (created, sent);
    for step in &mut finding.field.0 {
        (created, sent) = match step {
            Step::Key(key) => (&created[&*key], &sent[&*key]),
            Step::Index(index) => {
                let item = &created[*index];
                let same = |other: &Value| ["name", "mountPath"].iter().all(|key| other[key] == item[key]);
                if !same(&sent[*index]) {
                    *index = sent.items().iter().position(same)?;
                }
                (item, &sent[*index])
            }
        };
    }
    Some(finding)
}

/// Whether the field, or a key on the way to it, holds a `$(variable)`.
fn has_variable(field: &FieldPath, pod: &Value) -> bool {
    fn holds(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains("$("),
            Value::Array(items) => items.iter().any(holds),
            Value::Object(fields) => fields.iter().any(|(key, value)| key.contains("$(") || holds(value)),
            _ => false,
        }
    }
    field.0.iter().any(|step| matches!(step, Step::Key(key) if key.contains("$(")))
        || field.find(pod).is_some_and(holds)
}
