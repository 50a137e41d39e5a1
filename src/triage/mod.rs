//! Pod, Events and time in, cause out; cause, budget and time in, action out.

mod budget;
mod containers;
mod diagnose;
mod fate;
mod probe;
mod survey;
#[cfg(test)]
mod tests;
mod view;
mod words;

use jiff::{SignedDuration, Timestamp};

pub use self::budget::{Budget, Peer, Permit};
pub use self::diagnose::container_of;
pub use self::fate::Fate;
pub use self::probe::{Probe, Probes};
pub use self::survey::survey;
pub use self::view::{PoolKey, PoolView, Runner};
use crate::cause::Cause;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Working,
    /// On its way; the text says what it waits for.
    Starting(&'static str),
    /// Held back on purpose, by a scheduling gate or a suspended Job.
    Queued,
    /// It has run, or is being deleted.
    Done,
    Blocked(Trouble),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub cause: Cause,
    /// The words of whoever saw it.
    pub evidence: String,
    /// When it began, if anything says so.
    pub since: Option<Timestamp>,
    /// Why it may be about to end by itself.
    pub progress: Option<&'static str>,
}

impl Trouble {
    fn new(cause: Cause, evidence: impl Into<String>, since: Option<Timestamp>) -> Self {
        Self { cause, evidence: evidence.into(), since, progress: None }
    }
}

/// `time + duration`, at the end of time if need be: timestamps come from objects that anyone may write.
pub fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}
