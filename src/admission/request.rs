//! One decision: an object, and for an update the object that it replaces.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

use super::review::{Object, Operation, Review, parse_object};
use super::{AdmittedObject, Evidence, Size, install, update};
use crate::config::Config;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::lookup::Lookup;
use crate::model::pod::Pod;
use crate::rules::annotations;

#[derive(Debug)]
pub struct ValidationRequest {
    pub kind: Kind,
    pub new: AdmittedObject,
    pub old: Option<AdmittedObject>,
    /// The time of the review, for the rules that judge by age.
    pub(super) now: Option<Timestamp>,
}

impl ValidationRequest {
    /// An object that is being created. `None` if it passes unseen.
    pub fn of_object(kind: Kind, object: Value, config: &Config) -> Option<Self> {
        Self::in_scope(kind, AdmittedObject::read(kind, object, config)?, config)
    }

    /// An object that the cluster holds, whoever made it. `None` if no system that is on checks such an object.
    pub fn of_stored(kind: Kind, object: Value, config: &Config) -> Option<Self> {
        Some(Self { kind, new: AdmittedObject::read(kind, object, config)?, old: None, now: None })
    }

    /// `None` if the review passes unseen.
    pub fn of_review(review: &Review<'_>, config: &Config) -> Option<Self> {
        let kind = review.in_scope(config)?;
        let (new, size) = match &review.object {
            Some(Object::Pod(pod)) => (AdmittedObject::pod(Arc::clone(pod)), Size::default()),
            object => {
                let text = if let Some(Object::Text(raw)) = object { raw.get() } else { "null" };
                let size = Size::of(text.as_bytes());
                (read(kind, text, size, config)?, size)
            }
        };
        let mut validation = Self::in_scope(kind, new, config)?;
        if review.is_dry_run()
            && validation.new.as_pod().is_some_and(|pod| pod.metadata.annotation(annotations::DRY_RUN).is_some())
        {
            return None;
        }
        if let Some(namespace) = review.namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
            validation.new.namespace.clone_from(namespace);
        }
        if review.operation == Operation::Update {
            // Both are held at once, so the old object gets the room that the new one has left.
            let old = review.old_object.map(RawValue::get);
            validation.old = old.and_then(|old| read(kind, old, size + Size::of(old.as_bytes()), config));
        } else {
            validation.new.install = validation.new.as_install();
        }
        Some(validation)
    }

    /// The same request, made at this time.
    pub fn at(self, now: Timestamp) -> Self {
        Self { now: Some(now), ..self }
    }

    fn in_scope(kind: Kind, new: AdmittedObject, config: &Config) -> Option<Self> {
        let covered = new.namespace.is_empty() || config.covers(&new.namespace);
        (covered && !new.intermediate && !new.deleting).then_some(Self { kind, new, old: None, now: None })
    }

    /// The pod to try on the cluster: that of a new or changed template.
    pub fn trial(&self, namespace: &str, config: &Config) -> Option<Value> {
        if self.keeps_templates() { None } else { self.new.trial(namespace, config) }
    }

    /// What the rules ask about other objects. Controllers update pools all the time, so only a change asks anything.
    pub fn lookups(&self) -> Vec<Lookup> {
        let keeps_templates = self.keeps_templates();
        if keeps_templates && self.old.as_ref().is_some_and(|old| self.new.has_settings_of(old)) {
            return Vec::new();
        }
        let mut lookups = self.new.settings_lookups();
        if !keeps_templates {
            let mut of_templates = self.new.template_lookups();
            of_templates.retain(|lookup| !lookups.contains(lookup));
            lookups.append(&mut of_templates);
        }
        lookups
    }

    fn keeps_templates(&self) -> bool {
        self.old.as_ref().is_some_and(|old| self.new.has_templates_of(old))
    }

    /// The findings by the built-in rules alone.
    pub fn findings(&self, config: &Config) -> Vec<Finding> {
        self.findings_with(&Evidence::default(), &Evidence::default(), config)
    }

    /// The findings, given what the cluster said of the new template and of the old one.
    pub fn findings_with(&self, new: &Evidence, old: &Evidence, config: &Config) -> Vec<Finding> {
        let mut findings = self.new.findings(new, config);
        findings.extend(self.new.findings_over_time(self.old.as_ref(), self.now, config));
        if let Some(before) = self.old.as_ref().filter(|_| findings.iter().any(Finding::is_error)) {
            // A controller that writes `4000m` back as `4` changes the wording of a fault, and adds none.
            let known = if self.new.has_templates_of(before) {
                findings.clone()
            } else {
                [before.findings(old, config), before.findings_over_time(None, self.now, config)].concat()
            };
            update::tolerate(&mut findings, &known, old);
            // Refusing a controller's own update would wedge it. The Pod is still checked.
            if self.new.is_controller_update_of(before, config) {
                findings = findings.into_iter().map(Finding::into_warning).collect();
            }
        }
        if let Some(install) = &self.new.install {
            findings = install::decide(findings, install, config);
        }
        findings
    }

    /// For a webhook behind a real API server, which validates a Pod before it calls us.
    pub fn defer_to_api_server(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|finding| self.kind == Kind::Pod && finding.rule.is_api()) {
            finding.severity = Severity::Warning;
        }
    }
}

fn read(kind: Kind, text: &str, size: Size, config: &Config) -> Option<AdmittedObject> {
    if kind != Kind::Pod {
        crate::systems::admitting_kind(config, kind).next()?;
    }
    if !text.starts_with('{') {
        let found = if text.starts_with('[') {
            Value::Array(Vec::new())
        } else {
            serde_json::from_str(text).unwrap_or_default()
        };
        return Some(AdmittedObject::unreadable(Finding::wrong_type(FieldPath::parse("object"), "a map", &found)));
    }
    let too_large = || {
        AdmittedObject::unreadable(Finding::new(
            Rule::TooLarge,
            FieldPath::default(),
            "the object is too large or too deep to check",
            "make it smaller",
        ))
    };
    if size.is_too_large(kind, config) {
        return Some(too_large());
    }
    // Pods come from the API server in a form that parses directly.
    if let Some(pod) = (kind == Kind::Pod).then(|| serde_json::from_str::<Pod>(text).ok()).flatten() {
        return Some(AdmittedObject::pod(pod));
    }
    parse_object(text).map_or_else(|| Some(too_large()), |json| AdmittedObject::read(kind, json, config))
}
