//! One object under review: its name, and the pod or the templates that it holds.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::evidence::{Answer, Evidence};
use super::{mutate, validate};
use crate::config::Config;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::lookup::{Lookup, Lookups};
use crate::model::pod::{self, Metadata, Pod, Syntax};
use crate::model::refusal::Refusal;
use crate::rules::{Sink, annotations};
use crate::systems::{self, Admission, Install, Object, Template};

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
    /// Set when a review shows that a chart's first install is creating it.
    pub(super) install: Option<Install>,
}

#[derive(Debug, Default)]
enum Body {
    #[default]
    Unreadable,
    Pod(Arc<Pod>),
    Templates(Box<TemplateOwner>),
}

#[derive(Debug)]
struct TemplateOwner {
    system: &'static dyn Admission,
    /// What is left of the object once its templates are taken out.
    settings: Object,
    templates: Vec<Template>,
}

impl AdmittedObject {
    /// `None` if no system that is on checks such an object.
    pub fn read(kind: Kind, mut json: Value, config: &Config) -> Option<Self> {
        pod::drop_nulls(&mut json);
        if kind == Kind::Pod {
            return Some(pod::parse::<Pod>(&json).map_or_else(|finding| Self::unreadable(*finding), Self::pod));
        }
        systems::admitting_kind(config, kind).next()?;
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
        let system = systems::admitting(config, kind, &json)?;
        let root = systems::template_root(kind);
        let own = Sink::collect(|at| {
            if !root.is_empty() {
                annotations::on_pool(at, &metadata, root);
            }
        });
        let named = Self { own, ..Self::named(&metadata) };
        let mut settings = Object { kind, metadata, json };
        let intermediate = settings.is_intermediate();
        let templates = system.templates(&mut settings);
        Some(Self {
            intermediate,
            body: Body::Templates(Box::new(TemplateOwner { system, settings, templates })),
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

    fn owner(&self) -> Option<&TemplateOwner> {
        if let Body::Templates(owner) = &self.body { Some(owner) } else { None }
    }

    /// Whether both hold the same templates, but for what a controller changes by writing them back.
    pub(super) fn has_templates_of(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.owner(), other.owner()) else { return false };
        let (ours, theirs) = (&ours.templates, &theirs.templates);
        let same = |(a, b): (&Template, &Template)| {
            a.findings == b.findings && systems::fingerprint(&[&a.pod]) == systems::fingerprint(&[&b.pod])
        };
        ours.len() == theirs.len() && self.own == other.own && ours.iter().zip(theirs).all(same)
    }

    /// Whether both have the same labels, and the same `spec` apart from their templates.
    pub(super) fn has_settings_of(&self, other: &Self) -> bool {
        let fingerprint = |owner: &TemplateOwner| {
            systems::fingerprint(&[&owner.settings.json["spec"], &owner.settings.json["metadata"]["labels"]])
        };
        self.owner().map(fingerprint) == other.owner().map(fingerprint)
    }

    /// Whether a controller is at work in the update from `old` to this.
    pub(super) fn is_controller_update_of(&self, old: &Self, config: &Config) -> bool {
        let (Some(new), Some(old)) = (self.owner(), old.owner()) else { return false };
        systems::enabled(config).any(|system| system.is_controller_update(&old.settings, &new.settings))
    }

    /// The chart's install that this object would be part of, if it is being created.
    pub(super) fn as_install(&self) -> Option<Install> {
        self.owner().and_then(|owner| owner.system.install(&owner.settings, &self.namespace))
    }

    /// The pod to create in a dry run: the template's, as its controller would send it and after our own defaulting.
    pub fn trial(&self, namespace: &str, config: &Config) -> Option<Value> {
        let owner = self.owner()?;
        let template = owner.templates.iter().find(|template| template.triable)?;
        let parsed: Pod = pod::parse(&template.pod).ok()?;
        // A label that is not valid has a finding at the field that it comes from.
        let mut labels = owner.system.added_labels(&owner.settings, namespace);
        labels.retain(|key, value| Syntax::QualifiedName.accepts(key) && Syntax::LabelValue.accepts(value));
        let mut added = owner.system.added_annotations(&owner.settings);
        added.retain(|key, _| Syntax::QualifiedName.accepts(key));
        let metadata = json!({"generateName": "dry-run-", "labels": labels, "annotations": added});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        json_patch::merge(&mut pod, &template.pod);
        json_patch::merge(&mut pod, &json!({"metadata": {"annotations": {annotations::DRY_RUN: "true"}}}));
        if let Some(policy) = mutate::new_policy(&parsed, config).filter(|_| template.role.has_own_policy()) {
            json_patch::merge(&mut pod, &json!({"spec": {"restartPolicy": policy.name()}}));
        }
        pod["spec"].as_object_mut()?.retain(|key, _| !template.untried.contains(&key.as_str()));
        Some(pod)
    }

    /// Sets aside the refusals that hold for us, and by the config not for the pod's real sender.
    pub fn apply_exemptions(&self, answers: &mut [Answer], config: &Config) {
        let is_exempt =
            self.owner().is_some_and(|owner| config.cluster.pod_security_exempt.contains(&owner.system.name()));
        for answer in answers {
            if is_exempt && matches!(answer, Answer::Refused { refusal: Refusal::PodSecurity, .. }) {
                *answer = Answer::Exempt;
            }
        }
    }

    /// What the rules ask about the objects that its pods name.
    pub fn template_lookups(&self) -> Vec<Lookup> {
        let templates = self.owner().into_iter().flat_map(|owner| &owner.templates);
        Lookups::asked_by(|lookups| templates.for_each(|template| validate::ask(template, lookups)))
    }

    /// What its system asks about the rest of it.
    pub(super) fn settings_lookups(&self) -> Vec<Lookup> {
        Lookups::asked_by(|lookups| {
            if let Some(owner) = self.owner() {
                owner.system.check_references(&owner.settings, lookups);
            }
        })
    }

    /// All findings, with paths in the object and after the config's overrides and the template's opt-outs.
    pub fn findings(&self, evidence: &Evidence, config: &Config) -> Vec<Finding> {
        let mut findings = self.own.clone();
        match &self.body {
            Body::Unreadable => {}
            Body::Pod(pod) => findings.extend(validate::pod(pod, evidence, config)),
            Body::Templates(owner) => findings.extend(owner.findings(evidence, config)),
        }
        as_configured(findings, config)
    }

    /// The findings that depend on the date, or on the `old` object that this one replaces.
    pub(super) fn findings_over_time(
        &self,
        old: Option<&Self>,
        now: Option<Timestamp>,
        config: &Config,
    ) -> Vec<Finding> {
        let Some(TemplateOwner { system, settings, templates }) = self.owner() else { return Vec::new() };
        let Some(template) = templates.first() else { return Vec::new() };
        let of_change = old.and_then(Self::owner).and_then(|old| system.check_change(&old.settings, settings));
        let findings: Vec<Finding> = system.check_age(settings, template, now).into_iter().chain(of_change).collect();
        if findings.is_empty() {
            return findings;
        }
        let metadata = pod::parse(&template.pod["metadata"]).unwrap_or_default();
        as_configured(validate::opt_out(findings, &metadata), config)
    }
}

impl TemplateOwner {
    fn findings(&self, evidence: &Evidence, config: &Config) -> Vec<Finding> {
        let mut of_settings = self.system.check_references(&self.settings, &Lookups::new(&evidence.found));
        // One sink for all, so that its bound holds however many templates there are.
        let sink = Sink::default();
        for template in &self.templates {
            // The first template's opt-outs hold for the settings too.
            sink.extend(validate::template(template, std::mem::take(&mut of_settings), evidence, config));
        }
        let mut findings = sink.into_findings();
        for finding in findings.iter_mut().filter(|finding| finding.rule == Rule::PodSecurity && finding.is_error()) {
            let (fix, system) = (&finding.fix, self.system.name());
            finding.fix = format!(
                "{fix}; if the controller's user is exempt, add {system} to runner-gate's cluster.podSecurityExempt"
            );
        }
        findings
    }
}

/// The findings after the config's overrides, errors first.
fn as_configured(mut findings: Vec<Finding>, config: &Config) -> Vec<Finding> {
    findings.retain_mut(|finding| match config.rules.get(&finding.rule) {
        Some(None) => false,
        // A finding that is below its rule's severity is uncertain, and stays a warning.
        Some(Some(level)) if finding.severity == finding.rule.severity() => {
            finding.severity = *level;
            true
        }
        _ => true,
    });
    findings.sort_by_key(|finding| finding.severity == Severity::Warning);
    findings
}

/// A finding if something on the way to the template is not a map.
fn misshapen(kind: Kind, json: &Value) -> Option<Finding> {
    ["", "spec", systems::template_root(kind)].into_iter().map(FieldPath::parse).find_map(|path| {
        let found = path.find(json).filter(|found| !found.is_object())?;
        Some(Finding::wrong_type(path, "a map", found))
    })
}
