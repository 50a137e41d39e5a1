//! One object to its findings, by the webhook's own [`ValidationRequest`].

use std::collections::HashSet;

use jiff::SignedDuration;
use serde_json::Value;

use super::report::{FileReport, Identity, Report};
use super::select::{Selection, select};
use crate::admission::{Review, ValidationRequest};
use crate::client::{Api, Target};
use crate::config::{Config, Mode};
use crate::lookup::Inspector;
use crate::manifest::{Fault, Node, Object, Span, fields};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::{pod, text};
use crate::rules::annotations;
use crate::systems;

/// No request waits for `check`, so it gives the cluster more time than the webhook does.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

pub struct Validator {
    config: Config,
    /// For objects that name none. Empty if it is not known.
    namespace: String,
    inspector: Option<Inspector>,
}

impl Validator {
    pub fn new(config: Config, namespace: Option<String>) -> Self {
        Self { config, namespace: namespace.unwrap_or_default(), inspector: None }
    }

    /// Gives the cluster the last word from now on, if it answers at all.
    pub async fn consult(&mut self, api: Api, report: &mut Report) {
        api.default_namespace().clone_into(&mut self.namespace);
        let answer = api.get(Target::named(Kind::ConfigMap, &self.namespace, "kube-root-ca.crt")).await;
        if let Some(error) = answer.err().filter(|error| error.code() != Some(403)) {
            let fix = "check the context and its credentials; only the built-in rules were applied";
            return report.fail(None, &format!("--cluster: {error}"), fix);
        }
        let checks = &mut self.config.cluster;
        (checks.dry_run, checks.look_up_secrets, checks.timeout) = (true, true, checks.timeout.max(PATIENCE));
        self.inspector = Some(Inspector::new(api, std::sync::Arc::default()));
    }

    pub async fn validate(&self, object: &Object, is_alone: bool, file: &mut FileReport<'_>) {
        let json = object.root.to_value();
        if object.kind == "AdmissionReview" || object.group() == "admission.k8s.io" {
            return self.judge_review(&object.root, &json, file).await;
        }
        let kind = match select(object, &json, is_alone, &self.config) {
            Selection::Checked(kind) => kind,
            Selection::Skipped => return file.skip(),
            Selection::NearMiss(why) => {
                file.note(&why);
                return file.skip();
            }
        };
        let namespace = object.metadata("namespace").unwrap_or(&self.namespace);
        let name = object.metadata("name").or(object.metadata("generateName")).unwrap_or_default();
        if let Some(key) = [("name", name), ("namespace", namespace)].iter().find(|(_, value)| is_template(value)) {
            return file.refuse(&Fault::Template.at(object.root.locate(&FieldPath::parse("metadata").key(key.0))));
        }
        let is_covered = namespace.is_empty() || self.config.covers(namespace);
        let Some(validation) = ValidationRequest::of_object(kind, json.clone(), &self.config).filter(|_| is_covered)
        else {
            return file.skip();
        };
        let mut findings = locate(self.findings(&validation, namespace, file).await, &object.root);
        let unrendered = |(finding, _): &&(Finding, Span)| {
            finding.is_error() && finding.field.find(&json).and_then(Value::as_str).is_some_and(is_template)
        };
        if let Some((_, span)) = findings.iter().find(unrendered) {
            return file.refuse(&Fault::Template.at(span.clone()));
        }
        let malformed = findings.iter().filter(|(finding, _)| finding.rule == Rule::Malformed);
        let malformed: HashSet<FieldPath> = malformed.map(|(finding, _)| finding.field.clone()).collect();
        let ignored = ignored(kind, &json);
        findings.extend(fields::check(object).into_iter().filter_map(|(mut finding, span)| {
            finding.severity = self.config.rules.get(&finding.rule).copied().unwrap_or(Some(finding.severity))?;
            (!ignored.contains(&finding.rule) && !malformed.contains(&finding.field)).then_some((finding, span))
        }));
        file.add(&Identity::new(kind, namespace, name), self.in_mode(findings));
    }

    /// A review is past the point where fields are dropped, and past the selection by label.
    async fn judge_review(&self, root: &Node, json: &Value, file: &mut FileReport<'_>) {
        let body = json.to_string();
        let review = match Review::parse(body.as_bytes()) {
            Ok(review) => review,
            Err(error) => {
                let cause = error.to_string();
                // The position would be one in `body`, not in the file.
                let cause = cause.split(" at line ").next().unwrap_or_default().trim_start_matches("the body is ");
                return file.refuse(&Fault::Review(cause.to_owned()).at(root.locate(&FieldPath::parse("request"))));
            }
        };
        if review.kind().is_none() {
            let written = |key: &str| text::quote(json["request"]["kind"][key].as_str().unwrap_or_default());
            file.note(&format!(
                "skipped a review of {} in the group {}, which is no kind that is checked",
                written("kind"),
                written("group")
            ));
        }
        let Some(validation) = ValidationRequest::of_review(&review, &self.config) else { return file.skip() };
        let namespace = if validation.new.namespace.is_empty() { &self.namespace } else { &validation.new.namespace };
        let request = root.get("request").unwrap_or(root);
        let findings =
            locate(self.findings(&validation, namespace, file).await, request.get("object").unwrap_or(request));
        file.add(&Identity::new(validation.kind, namespace, &validation.new.name), self.in_mode(findings));
    }

    async fn findings(
        &self,
        validation: &ValidationRequest,
        namespace: &str,
        file: &mut FileReport<'_>,
    ) -> Vec<Finding> {
        let Some(inspector) = &self.inspector else { return validation.findings(&self.config) };
        let inspection = inspector.inspect(validation, namespace, &self.config).await;
        for gap in &inspection.gaps {
            file.gap(&format!("{}: {gap}", Identity::new(validation.kind, namespace, &validation.new.name)));
        }
        inspection.findings
    }

    /// A webhook that does not enforce refuses nothing.
    fn in_mode(&self, mut findings: Vec<(Finding, Span)>) -> Vec<(Finding, Span)> {
        for (finding, _) in findings.iter_mut().filter(|_| self.config.mode != Mode::Enforce) {
            finding.severity = Severity::Warning;
        }
        findings
    }
}

fn locate(findings: Vec<Finding>, root: &Node) -> Vec<(Finding, Span)> {
    findings
        .into_iter()
        .map(|finding| (root.locate(&finding.field), finding))
        .map(|(span, finding)| (finding, span))
        .collect()
}

fn is_template(value: &str) -> bool {
    value.split_once("{{").is_some_and(|(before, after)| !before.ends_with('$') && after.contains("}}"))
}

/// The rules that the object's pod template opts out of.
fn ignored(kind: Kind, json: &Value) -> Vec<Rule> {
    let mut metadata = FieldPath::parse(systems::template_root(kind)).key("metadata").find(json).cloned();
    metadata.iter_mut().for_each(pod::drop_nulls);
    metadata.and_then(|metadata| pod::parse(&metadata).ok()).as_ref().map(annotations::ignored).unwrap_or_default()
}
