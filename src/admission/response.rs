//! From findings to the AdmissionReview response. The mode is applied here and nowhere else.

use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};

use super::Review;
use super::mutate::Mutation;
use crate::config::Mode;
use crate::model::catalog::Rule;
use crate::model::finding::{self, Finding};
use crate::model::text;

/// Findings in one denial. With the bounds on quoted values, this keeps it under 100 KiB.
const DENIAL_FINDINGS: usize = 50;
const FINDING_BYTES: usize = 900;
/// The API server cuts warnings beyond 4,096 characters in all.
const WARNING_BYTES: usize = 3900;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Allowed,
    Warned,
    Patched,
    Denied,
    /// Allowed only because of the mode.
    WouldDeny,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Warned => "warned",
            Self::Patched => "patched",
            Self::Denied => "denied",
            Self::WouldDeny => "would_deny",
        }
    }
}

#[derive(Debug)]
pub struct Verdict {
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
    patch: Option<Value>,
    mode: Mode,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

impl Verdict {
    pub fn of_findings(findings: Vec<Finding>, mode: Mode) -> Self {
        let outcome = match (findings.iter().any(Finding::is_error), mode) {
            (true, Mode::Enforce) => Outcome::Denied,
            (true, _) => Outcome::WouldDeny,
            (false, _) if findings.is_empty() => Outcome::Allowed,
            (false, _) => Outcome::Warned,
        };
        Self { outcome, findings, patch: None, mode }
    }

    pub fn of_mutation(mutation: Option<Mutation>, mode: Mode) -> Self {
        let (patch, warning) = mutation
            .map_or((None, None), |mutation| (Some(mutation.patch).filter(|_| mode != Mode::Audit), mutation.warning));
        let outcome = if patch.is_some() { Outcome::Patched } else { Outcome::Allowed };
        Self { outcome, findings: Vec::from_iter(warning), patch, mode }
    }

    /// Whether the finding is advice that belongs in the denial, since not every installer shows warnings.
    fn is_advice(&self, finding: &Finding) -> bool {
        self.outcome == Outcome::Denied && finding.rule == Rule::FirstInstall
    }

    /// The findings that a denial shows, and the sentence on those that it leaves out.
    fn shown(&self) -> (Vec<&Finding>, Option<String>) {
        let errors = || self.findings.iter().filter(|finding| finding.is_error());
        let mut shown: Vec<&Finding> = errors().take(DENIAL_FINDINGS).collect();
        let left_out = finding::total(errors()) - shown.len();
        shown.extend(self.findings.iter().filter(|finding| self.is_advice(finding)));
        (shown, (left_out > 0).then(|| left_out_sentence(left_out)))
    }

    /// The denial as one line, for readers that keep only the message.
    pub fn message(&self) -> String {
        let (shown, left_out) = self.shown();
        shown.iter().map(|finding| harmless(&finding.to_string())).chain(left_out).collect::<Vec<_>>().join(" | ")
    }

    fn status(&self, review: &Review<'_>, name: &str) -> Value {
        let (shown, left_out) = self.shown();
        let cause =
            |field: String, message: String| json!({"reason": "FieldValueInvalid", "field": field, "message": message});
        let causes =
            shown.iter().map(|finding| cause(harmless(&finding.field.to_string()), harmless(&finding.explanation())));
        let left_out = left_out
            .zip(shown.iter().rfind(|finding| finding.is_error()))
            .map(|(sentence, last)| cause("spec".to_owned(), format!("{sentence} [{}]", last.rule.id())));
        let (group, kind) = review.kind().map_or(("", ""), |kind| (kind.group(), kind.name()));
        json!({
            "status": "Failure",
            "code": 422,
            "reason": "Invalid",
            "message": self.message(),
            "details": {"name": text::excerpt(name, 253), "group": group, "kind": kind, "causes": causes.chain(left_out).collect::<Value>()},
        })
    }

    fn warnings(&self) -> Vec<String> {
        let due = || {
            self.findings
                .iter()
                .filter(|finding| !self.is_advice(finding))
                .filter(|finding| self.mode == Mode::Warn || (self.mode == Mode::Enforce && !finding.is_error()))
        };
        let mut room = WARNING_BYTES;
        let fits = |warning: &String| room.checked_sub(warning.len()).inspect(|left| room = *left).is_some();
        let mut warnings: Vec<String> =
            due().map(|finding| text::cut(&finding.to_string(), FINDING_BYTES)).take_while(fits).collect();
        let left_out = finding::total(due()) - warnings.len();
        warnings.extend((left_out > 0).then(|| left_out_sentence(left_out)));
        warnings
    }

    /// The body of the HTTP response. `name` is the object's.
    pub fn to_json(&self, review: &Review<'_>, name: &str) -> serde_json::Result<Vec<u8>> {
        let denied = self.outcome == Outcome::Denied;
        serde_json::to_vec(&Envelope {
            api_version: if review.beta { "admission.k8s.io/v1beta1" } else { "admission.k8s.io/v1" },
            kind: "AdmissionReview",
            response: Response {
                uid: &review.uid,
                allowed: !denied,
                status: denied.then(|| self.status(review, name)),
                warnings: self.warnings(),
                patch_type: self.patch.as_ref().map(|_| "JSONPatch"),
                patch: self
                    .patch
                    .as_ref()
                    .map(|patch| base64::engine::general_purpose::STANDARD.encode(patch.to_string())),
            },
        })
    }
}

fn left_out_sentence(count: usize) -> String {
    format!("{} left out", text::count(count, "more finding"))
}

/// ARC and Tekton decide what a denial means by these phrases, so a quoted value must not bring them in.
fn harmless(text: &str) -> String {
    text::cut(text, FINDING_BYTES)
        .replace("exceeded quota", "exceeded-quota")
        .replace("violates PodSecurity", "violates-PodSecurity")
}
