//! The fields of a RunnerReport.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failures::ConsecutiveFailures;
use super::history::History;
use super::readiness::Readiness;
use super::template::TemplateRecord;
use crate::reconcile::budget::Budget;

const RECENT_FAILURES: usize = 5;

/// Which pool this report is about.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// The CI system, by its name in runner-gate's config.
    pub system: String,
    /// The kind of the pool. Absent for runners that have no lasting owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The name of the pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// What runner-gate knows of the pool. It overwrites any edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// `Ready`, `TemplateValid`, `TemplateProven`, `PodsCreated`, `PodsStarting` and `CleanupPaused`.
    pub conditions: Vec<Condition>,
    /// The sum of `idle` and `busy`.
    pub working: usize,
    /// Runners that run and have no job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<usize>,
    /// Runners that have a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<usize>,
    /// Jobs that no runner has. At the pool's maximum there may be more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_jobs: Option<usize>,
    /// Runners on their way.
    pub starting: usize,
    /// Runners that a queue or scheduling gate holds back.
    pub queued: usize,
    /// Runners that cannot be created or started, or that have died.
    pub blocked: usize,
    /// Why the pool is not ready, or else the commonest cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The evidence for that cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Blocked runners by cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub causes: BTreeMap<String, usize>,
    /// The last few failures, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recent_failures: Vec<Failure>,
    #[serde(flatten)]
    pub history: History,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<Box<TemplateRecord>>,
    /// The clean-up settings in force for these causes, as in runner-gate's config.
    #[schemars(with = "Value", extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
    pub cleanup: JsonText,
    pub budget: Budget,
    /// The causes that concern the pool as a whole, each with its evidence.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pool_causes: BTreeMap<String, String>,
    /// Since when the pool has had no listener (`ListenerAbsent`), and has served no job (`JobsNotTaken`), once that has lasted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub suspected: BTreeMap<String, Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_runners: Option<Box<ConsecutiveFailures>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_listeners: Option<Box<ConsecutiveFailures>>,
    /// Where the pool's listener was last seen.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub listener_namespace: String,
    /// A fingerprint of what `TemplateValid` is about, once the cluster has been asked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub checked_template: String,
    /// The namespace and name of the install of runner-gate that writes this report.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub managed_by: String,
}

/// Any JSON value, held as text, which takes a tenth of the memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct JsonText(Box<str>);

impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        if value.is_null() { Self::default() } else { Self(value.to_string().as_str().into()) }
    }
}

impl From<JsonText> for Value {
    fn from(text: JsonText) -> Self {
        serde_json::from_str(&text.0).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    #[schemars(with = "String")]
    pub last_transition_time: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failure {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub runner: String,
    pub cause: String,
    pub message: String,
    /// The last lines of the failed container, only for a pool annotated `runner-gate.io/keep-log-text`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl Status {
    /// Reads a stored status. A part that someone has spoiled does not take the others with it.
    pub fn read(status: &Value, now: Timestamp) -> Self {
        Self::deserialize(status).unwrap_or_else(|_| Self {
            conditions: Vec::deserialize(&status["conditions"]).unwrap_or_default(),
            recent_failures: Vec::deserialize(&status["recentFailures"]).unwrap_or_default(),
            budget: Option::deserialize(&status["budget"])
                .map_or_else(|_| Budget::unknown(now), Option::unwrap_or_default),
            history: History::deserialize(status).unwrap_or_default(),
            ..Self::default()
        })
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    /// What the `Ready` condition says.
    pub fn readiness(&self) -> Option<Readiness> {
        let condition = self.condition("Ready")?;
        let ready = (condition.status != "Unknown").then_some(condition.status == "True");
        Some(Readiness { ready, reason: condition.reason.clone(), message: condition.message.clone() })
    }

    pub fn add_failure(&mut self, failure: Failure) {
        // Each replica sees a failure at its own time.
        let is_same = |known: &Failure| known.runner == failure.runner && known.cause == failure.cause;
        let is_known =
            |known: &Failure| is_same(known) && failure.time.duration_since(known.time) < SignedDuration::from_secs(5);
        if !self.recent_failures.iter().any(is_known) {
            self.recent_failures.retain(|known| !is_same(known));
            self.recent_failures.insert(0, failure);
            self.recent_failures.sort_by_key(|failure| std::cmp::Reverse(failure.time));
            self.recent_failures.truncate(RECENT_FAILURES);
        }
    }

    /// Whether the two say the same of everything that is wrong, and of the budget.
    pub(super) fn differs_only_in_routine(&self, other: &Self) -> bool {
        let verdicts = |status: &Self| -> Vec<(String, String)> {
            let conditions = status.conditions.iter().filter(|condition| condition.r#type != "TemplateProven");
            conditions.map(|condition| (condition.status.clone(), condition.reason.clone())).collect()
        };
        let failure = |status: &Self| status.template.as_ref().and_then(|template| template.failure.clone());
        let routine = Self {
            conditions: other.conditions.clone(),
            working: other.working,
            idle: other.idle,
            busy: other.busy,
            waiting_jobs: other.waiting_jobs,
            starting: other.starting,
            queued: other.queued,
            history: other.history.clone(),
            template: other.template.clone(),
            listener_namespace: other.listener_namespace.clone(),
            checked_template: other.checked_template.clone(),
            ..self.clone()
        };
        routine == *other && verdicts(self) == verdicts(other) && failure(self) == failure(other)
    }

    /// Whether all that differs is what is never worth a write by itself.
    pub(super) fn differs_only_in_hours(&self, other: &Self) -> bool {
        let history = History { hours: other.history.hours.clone(), ..self.history.clone() };
        Self { history, ..self.clone() } == *other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored() -> Value {
        serde_json::from_str::<Value>(include_str!("../../../tests/data/runner-report-v1alpha1.json")).unwrap()["status"]
            .take()
    }

    #[test]
    fn the_first_format_opens_whole() {
        assert_eq!(serde_json::to_value(Status::read(&stored(), Timestamp::UNIX_EPOCH)).unwrap(), stored());
    }

    #[test]
    fn a_spoiled_budget_pauses_and_a_spoiled_count_does_not_lose_the_budget() {
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        let whole = Status::read(&stored(), now);
        let mut status = stored();
        status["working"] = (-1).into();
        assert_eq!(Status::read(&status, now).budget, whole.budget);
        status["budget"]["lastRemoval"] = "yesterday".into();
        assert!(Status::read(&status, now).budget.paused_until().unwrap() > now);
        assert_eq!(Status::read(&Value::Null, now), Status::default());
    }
}
