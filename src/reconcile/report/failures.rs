//! Pods of one pool that fail one after the other, each of which is gone before the next comes.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::cause::Cause;
use crate::model::clock::{Clock, after, whole_seconds};
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::Meta;
use crate::model::text;
use crate::reconcile::timings::{BACK_OFF, STEADY, WATCH_LAG};

/// From this many on, the failure is the pool's.
const REPEATED: u32 = 3;
const LONGEST_LIFETIME: i64 = 300;

/// Pods that failed in a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ConsecutiveFailures {
    /// How many pods have failed.
    count: u32,
    /// The cause of the last failure.
    cause: String,
    /// The evidence for it.
    message: String,
    /// What to do, if its log showed a known failure.
    #[serde(skip_serializing_if = "String::is_empty")]
    advice: String,
    /// The last two runners that failed.
    runners: Vec<String>,
    /// When the first pod failed.
    #[schemars(with = "String")]
    since: Timestamp,
    /// When the last pod failed.
    #[schemars(with = "String")]
    last: Timestamp,
    /// When the last pod was created.
    #[schemars(with = "String")]
    last_created: Timestamp,
    /// The longest that one of them ran.
    lifetime_seconds: i64,
}

impl ConsecutiveFailures {
    pub fn add(&mut self, pod: &Meta, diagnosis: &Diagnosis, now: Timestamp) {
        let at = whole_seconds(diagnosis.since.unwrap_or(now).min(now));
        let is_counted = at <= self.last && pod.created == self.last_created && self.includes(&pod.id.name);
        // One blip may hit all the pods that exist, so only the failure of a successor adds to the count.
        let is_successor = after(pod.created, WATCH_LAG) >= self.last;
        match self.count {
            0 => self.since = at,
            _ if is_counted || !is_successor => return,
            _ => {}
        }
        self.count = self.count.saturating_add(1);
        // The log is not always to be had, and the last pod that left one probably failed as this one did.
        if diagnosis.known_failure.is_some() || self.advice.is_empty() || self.cause != diagnosis.cause.name() {
            self.message = text::excerpt(&format!("{}: {}", pod.id.name, diagnosis.message()), 800);
            diagnosis.known_failure.map_or("", |failure| failure.advice).clone_into(&mut self.advice);
        }
        diagnosis.cause.name().clone_into(&mut self.cause);
        self.runners.retain(|name| *name != pod.id.name);
        self.runners.insert(0, pod.id.name.to_string());
        self.runners.truncate(2);
        (self.last, self.last_created) = (self.last.max(at), self.last_created.max(pod.created));
        let started = diagnosis.evidence.exit().and_then(|exit| exit.started).unwrap_or(at);
        self.lifetime_seconds = self.lifetime_seconds.max(at.duration_since(started).as_secs().min(LONGEST_LIFETIME));
    }

    pub fn includes(&self, name: &str) -> bool {
        self.runners.iter().any(|runner| runner == name)
    }

    /// How long a pod must keep running to show that it does not fail as these did.
    pub fn proof(&self) -> SignedDuration {
        STEADY + SignedDuration::from_secs(2 * self.lifetime_seconds.clamp(0, LONGEST_LIFETIME))
    }

    /// Whether the failures have stopped, or a job has been taken since the last.
    pub fn is_over(&self, last_served: Option<Timestamp>, clock: &Clock) -> bool {
        self.last > clock.now()
            || last_served.is_some_and(|served| whole_seconds(served) > self.last)
            || clock.has_elapsed(self.last, BACK_OFF + self.proof())
    }

    /// Whether there are enough of them, and one was made after the first had failed.
    pub fn is_repeated(&self) -> bool {
        self.count >= REPEATED && self.last_created >= self.since
    }

    pub fn diagnosis(&self, lead_in: &str) -> Option<Diagnosis> {
        let evidence = format!("{lead_in}. The last was {}", self.message);
        let advice = (!self.advice.is_empty()).then(|| self.advice.clone());
        Some(Diagnosis { advice, ..Diagnosis::new(Cause::from_name(&self.cause)?, evidence, Some(self.since)) })
    }
}
