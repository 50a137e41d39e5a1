//! Pod, Events and time in, cause out; cause, budget and time in, action out.

mod budget;
mod cleanup;
mod containers;
mod diagnose;
mod dry_run;
mod kubelet_messages;
pub mod report;
mod survey;
#[cfg(test)]
mod tests;
mod view;

use jiff::{SignedDuration, Timestamp};

pub use self::budget::{Budget, Peer, Permit};
pub use self::cleanup::CleanupDecision;
pub use self::diagnose::container_of;
pub use self::dry_run::{DryRunResult, DryRunResults};
pub use self::survey::survey;
pub use self::view::{PoolKey, PoolView, Runner};
use crate::model::cause::Cause;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Working,
    /// On its way; the text says what it waits for.
    Starting(&'static str),
    /// Held back on purpose, by a scheduling gate or a suspended Job.
    Queued,
    /// It has run, or is being deleted.
    Done,
    Blocked(Diagnosis),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub cause: Cause,
    /// The words of whoever saw it.
    pub evidence: String,
    /// When it began, if anything says so.
    pub since: Option<Timestamp>,
    /// Why it may be about to end by itself.
    pub progress: Option<&'static str>,
}

impl Diagnosis {
    fn new(cause: Cause, evidence: impl Into<String>, since: Option<Timestamp>) -> Self {
        Self { cause, evidence: evidence.into(), since, progress: None }
    }
}

/// `time + duration`, at the end of time if need be: timestamps come from objects that anyone may write.
pub fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}
