//! What a system says of one of its pools as a whole: what is asked of it, and how jobs reach it.

use std::sync::Arc;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

use crate::model::diagnosis::Diagnosis;
use crate::model::observed::Owner;
use crate::model::runner_version::RunnerVersion;

/// The default is for runners that share no template, where every job brings its own pod.
#[derive(Debug, Default)]
pub struct PoolOutline {
    /// A fingerprint of all that the pool hands to its runners.
    pub revision: CompactString,
    /// The part of the pool that makes its next runners.
    pub newest_set: Option<Arc<Owner>>,
    /// That part still has an earlier revision.
    pub is_rolling_out: bool,
    /// What to do if stuck runners keep it so.
    pub rollout_remedy: Option<String>,
    pub scale: Option<Scale>,
    pub intake: Intake,
    /// Causes that are reported, and leave the pool ready.
    pub notes: Vec<Diagnosis>,
    /// The runner's version, where the template's image gives it.
    pub runner_version: Option<RunnerVersion>,
    /// Whether its CI service refuses runners of an old version.
    pub refuses_old_runners: bool,
}

/// How many runners a pool is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub wanted: usize,
    /// How many of those are spares, where each of the others stands for a job. `None` if jobs cannot be counted.
    pub spares: Option<usize>,
    pub maximum: Option<usize>,
    /// Whether the pool is known to have no job at all.
    pub is_quiet: bool,
    /// How long its controller waits on purpose before it replaces a runner.
    pub refill_delay: SignedDuration,
}

/// How jobs reach a pool.
#[derive(Debug, Default)]
pub enum Intake {
    /// Through nothing that can be seen to fail.
    #[default]
    Direct,
    Listener(Box<ListenerOutline>),
    Closed(Box<Closure>),
}

#[derive(Debug)]
pub struct ListenerOutline {
    /// Where the listener runs, if anything says so.
    pub namespace: Option<CompactString>,
    /// It cannot have been missing since before this.
    pub earliest: Timestamp,
    /// Why it has no listener yet, if it has never been registered.
    pub unregistered: Option<Diagnosis>,
    /// The controller is without a listener on purpose, until the pool's runners have ended.
    pub is_draining: bool,
    /// The listeners that can never work, by the name of their pod.
    pub stale: Vec<(CompactString, Diagnosis)>,
}

/// Why a pool takes no jobs.
#[derive(Debug)]
pub struct Closure {
    pub diagnosis: Diagnosis,
    /// It cannot have begun before this.
    pub earliest: Timestamp,
    /// How long a healthy pool may be so.
    pub patience: SignedDuration,
    /// The pool is being deleted, which rightly waits for its jobs.
    pub awaits_jobs: bool,
}

impl Intake {
    pub fn closed(diagnosis: Diagnosis, earliest: Timestamp, patience: SignedDuration) -> Self {
        Self::Closed(Box::new(Closure { diagnosis, earliest, patience, awaits_jobs: false }))
    }
}
