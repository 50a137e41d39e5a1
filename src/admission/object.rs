//! One object under review: its name, and the pod or the templates that it holds.

use std::sync::Arc;

use serde_json::{Value, json};

use super::evidence::Evidence;
use super::{mutate, validate};
use crate::config::Config;
use crate::model::field::FieldPath;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::pod::{self, Metadata, Pod};
use crate::rules::{Sink, annotations};
use crate::systems::{self, Object, Template};

#[derive(Debug, Default)]
pub struct AdmittedObject {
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

impl AdmittedObject {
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
        let root = systems::template_root(kind);
        let own = Sink::collect(|at| {
            if !root.is_empty() {
                annotations::on_pool(at, &metadata, root);
            }
        });
        let named = Self { own, ..Self::named(&metadata) };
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
            name: name.as_str().to_owned(),
            namespace: metadata.namespace.as_str().to_owned(),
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
            Body::Pod(pod) => findings.extend(validate::pod(pod, config)),
            Body::Templates(templates) => {
                // One sink for all, so that its bound holds however many templates there are.
                let sink = Sink::default();
                for template in templates {
                    let evidence = Some(evidence).filter(|_| template.triable);
                    sink.extend(validate::template(template, evidence, config));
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
