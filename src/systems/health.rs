//! What a system is told, and what it answers, when it is asked about a pool as a whole.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Ownership;
use crate::model::cause::Cause;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{Owner, Pod};

pub struct PoolFacts<'a> {
    pub object: &'a Owner,
    /// Its other objects that are not pods: sets, runner objects, and what its release brought.
    pub owners: &'a [&'a Arc<Owner>],
    /// Its runners and helpers, oldest first, without those whose pod has gone.
    pub runners: &'a [PoolRunner<'a>],
    /// Whether the pods of a namespace are seen. The empty name asks about all namespaces.
    pub sees: &'a dyn Fn(&str) -> bool,
    /// Where its listener was last seen.
    pub listener_namespace: Option<&'a str>,
}

pub struct PoolRunner<'a> {
    pub ownership: &'a Ownership,
    pub pod: Option<&'a Pod>,
    pub state: &'a State,
}

#[derive(Debug, Default)]
pub struct PoolHealth {
    /// The most fundamental first.
    pub suspicions: Vec<Suspicion>,
    /// Which of its pods run in a namespace that is not seen, such as "its listener runs in namespace arc".
    pub unseen: Option<String>,
    /// Something worth knowing that is no fault, such as that the pool is at its maximum.
    pub remark: Option<String>,
    /// What to do, if stuck runners keep the pool on an old template.
    pub rollout_blocked: Option<String>,
}

/// Something that becomes a cause once it has lasted.
#[derive(Debug)]
pub struct Suspicion {
    /// If its `since` is unknown, it counts from when it was first seen.
    pub diagnosis: Diagnosis,
    /// It cannot have begun before this.
    pub earliest: Timestamp,
    pub patience: SignedDuration,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The pool is not ready once the patience has run out.
    NotReady,
    /// The same, and until then a pool that has not been ready before is not called ready.
    NotYetReady,
    /// It is reported, and the pool stays ready.
    None,
}

impl Suspicion {
    /// One that needs no patience.
    pub fn certain(diagnosis: Diagnosis, effect: Effect) -> Self {
        Self { diagnosis, earliest: Timestamp::UNIX_EPOCH, patience: SignedDuration::ZERO, effect }
    }
}

/// What the end of a dead container's log says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LastWords {
    /// The lines that say why it ended, with no credentials. Empty if the runner had a job.
    pub text: String,
    pub had_job: bool,
    /// A more exact cause than the exit alone gives.
    pub cause: Option<Cause>,
}
