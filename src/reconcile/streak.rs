//! Pods of one pool that fail one after the other, each of which is gone before the next comes.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::{PROVEN_AFTER, Runner};
use crate::model::cause::Cause;
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::Diagnosis;
use crate::model::text;

/// From this many on, the failure is the pool's.
const REPEATED: u32 = 3;
/// Longer than ARC's longest back-off, which is 80 s.
const QUIET: SignedDuration = SignedDuration::from_mins(3);
const LONGEST_LIFETIME: i64 = 300;
/// Pods that ran this long may all have been hit by one blip, so only the failure of a successor adds to the count.
const LONG_LIVED: i64 = 60;

/// Pods that failed in a row. This is stored in the RunnerReport, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Streak {
    /// How many pods have failed.
    count: u32,
    /// The cause of the last failure.
    cause: String,
    /// The evidence for it.
    message: String,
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

impl Streak {
    pub(super) fn add(&mut self, runner: &Runner, diagnosis: &Diagnosis, now: Timestamp) {
        let (meta, at) = (runner.meta(), whole_seconds(diagnosis.since.unwrap_or(now).min(now)));
        let lifetime =
            runner.ran.0.map_or(0, |started| at.duration_since(started).as_secs().clamp(0, LONGEST_LIFETIME));
        if self.count == 0 {
            self.since = at;
        }
        let is_counted = self.count > 0
            && at <= self.last
            && meta.created == self.last_created
            && self.runners.contains(&meta.id.name.to_string());
        if is_counted || (self.count > 0 && lifetime >= LONG_LIVED && meta.created < self.last) {
            return;
        }
        let own_failures = runner.ownership.owner.as_ref().map_or(0, |owner| owner.pod_failures);
        self.count = self.count.saturating_add(1).max(own_failures);
        let message = text::excerpt(&format!("{}: {}", meta.id.name, diagnosis.message()), 800);
        // The log is not always to be had, and the last pod that left one probably failed as this one did.
        let keeps_last_words = self.cause == diagnosis.cause.name() && self.message.len() > message.len() + 16;
        if !keeps_last_words {
            self.message = message;
        }
        diagnosis.cause.name().clone_into(&mut self.cause);
        self.runners.retain(|name| *name != meta.id.name);
        self.runners.insert(0, meta.id.name.to_string());
        self.runners.truncate(2);
        (self.last, self.last_created) =
            (self.last.max(at).min(whole_seconds(now)), self.last_created.max(meta.created));
        self.lifetime_seconds = self.lifetime_seconds.max(lifetime);
    }

    /// Whether failures have stopped, or one of `peers` that is as new as the last failed pod has outlived them all.
    pub(super) fn is_over<'a>(&self, mut peers: impl Iterator<Item = &'a Runner>, clock: &Clock) -> bool {
        let margin = SignedDuration::from_secs(2 * self.lifetime_seconds.clamp(0, LONGEST_LIFETIME));
        let is_new = |peer: &Runner| peer.meta().created >= self.last_created;
        self.last > clock.now()
            || clock.has_elapsed(self.last, QUIET + margin)
            || peers.any(|peer| is_new(peer) && peer.is_proven(PROVEN_AFTER + margin, clock))
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.count >= REPEATED
    }

    pub(super) fn is_of_one_runner(&self) -> bool {
        self.runners.len() < 2
    }

    /// `what` names the pods, in the plural.
    pub(super) fn diagnosis(&self, what: &str) -> Option<Diagnosis> {
        let evidence = format!("{what} fail one after the other. The last was {}", self.message);
        Some(Diagnosis::new(Cause::from_name(&self.cause)?, evidence, Some(self.since)))
    }
}
