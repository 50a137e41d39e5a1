//! What is known of a pool's present template. It all goes when the template changes.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::cause::Cause;
use crate::model::clock::whole_seconds;
use crate::model::diagnosis::Diagnosis;
use crate::model::text;

/// What is known of the pool's present template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TemplateRecord {
    /// A fingerprint of the template, and of all else that the pool hands to its runners.
    pub revision: String,
    /// When it took the place of an earlier one, if that was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub changed_at: Option<Timestamp>,
    /// The fields in which it differs from that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_fields: Vec<String>,
    /// `Runner` or `Trial`, once one has worked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub proven_by: String,
    /// Whether the log of one of its runners has been asked for.
    pub log_read: bool,
    /// The version of the runner program, from its image's tag or its log.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub runner_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Verdict>>,
    /// How many trials have ended, and when the last did.
    pub trials: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_trial: Option<Timestamp>,
}

/// Why the pool does not serve its jobs. It stays until a runner works, although the runners that showed it may go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    pub cause: String,
    pub evidence: String,
    pub advice: String,
    /// When the trouble began.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When the verdict was reached.
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl TemplateRecord {
    /// Enters a failure. One that follows another is the same outage, and keeps its times.
    pub fn fail(&mut self, diagnosis: &Diagnosis, now: Timestamp) {
        let began = (whole_seconds(diagnosis.since.unwrap_or(now).min(now)), whole_seconds(now));
        let (since, at) = self.failure.as_ref().map_or(began, |earlier| (earlier.since, earlier.at));
        let (cause, advice) = (diagnosis.cause.name().to_owned(), diagnosis.advice().to_owned());
        let evidence = text::excerpt(&diagnosis.message(), 800);
        self.failure = Some(Box::new(Verdict { cause, evidence, advice, since, at }));
    }

    pub fn is_proven(&self) -> bool {
        !self.proven_by.is_empty()
    }
}

impl Verdict {
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        Some(Diagnosis::new(Cause::from_name(&self.cause)?, &self.evidence, Some(self.since)).advising(&self.advice))
    }
}
