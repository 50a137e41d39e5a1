//! What a dry run says of a template whose runners have no pod.

use std::collections::HashMap;

use jiff::Timestamp;

use super::PoolKey;
use crate::admission::{Answer, Evidence};
use crate::config::Mode;
use crate::model::catalog::Rule;
use crate::model::cause::Cause;
use crate::model::finding::{self, Finding};
use crate::model::refusal;

/// The last verdict and its time, by pool and template fingerprint.
pub type DryRunResults = HashMap<(PoolKey, String), (DryRunResult, Timestamp)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DryRunResult {
    Accepted,
    Refused(Cause, String),
}

impl DryRunResult {
    /// `None` if there is no telling, as when the API server did not answer.
    pub fn conclude(evidence: &Evidence, mut findings: Vec<Finding>, mode: Mode) -> Option<Self> {
        if let Some(Answer::Refused { refusal, message, .. }) = evidence.answers.first() {
            return Some(Self::Refused(refusal.cause(), refusal::without_pod_name(message).to_owned()));
        }
        // Our own validation skips the dry run, but would not skip the real pod.
        findings.retain(|finding| {
            mode == Mode::Enforce || finding.rule.is_api() || matches!(finding.rule, Rule::Collision | Rule::ArcSetting)
        });
        let refused = finding::summary(&findings).map(|summary| Self::Refused(Cause::InvalidPod, summary));
        refused.or(evidence.created().map(|_| Self::Accepted))
    }
}
