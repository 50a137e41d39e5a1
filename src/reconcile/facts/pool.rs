//! A pool with its runners and listeners, and how far what is seen of it can be trusted.

use jiff::Timestamp;

use super::demand::Demand;
use super::listener::Listener;
use super::runner::Runner;
use crate::model::cause::Class;
use crate::model::clock::Clock;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::PoolTraits;
use crate::reconcile::budget::Peer;
use crate::reconcile::timings::{STEADY, UNSERVED};
use crate::systems::{Pool, PoolOutline};

#[derive(Debug)]
pub struct PoolView {
    pub pool: Pool,
    pub outline: PoolOutline,
    /// Oldest first, with the helpers of their jobs.
    pub runners: Vec<Runner>,
    pub listeners: Vec<Listener>,
    pub demand: Demand,
    /// The causes that concern the pool as a whole.
    pub causes: Vec<Diagnosis>,
    /// Why it is not ready, unless that is its template's validity.
    pub failure: Option<Diagnosis>,
    /// What to do, if stuck runners keep the pool on an old template.
    pub rollout_blocked: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Visibility<'a> {
    /// The resources that the pool cannot be judged without, and that cannot be read.
    pub unread: Option<&'a str>,
    /// Whether Events can be read. Without them its runners are known, but not all that may be wrong with them.
    pub has_events: bool,
    /// Whether the pods of a namespace are seen. The empty name asks about all namespaces.
    pub sees: &'a dyn Fn(&str) -> bool,
    /// Whether RunnerReports are known, and can be written.
    pub has_reports: bool,
    /// From when until when nothing watched the cluster, before the present leader began to.
    pub gap: Option<(Timestamp, Timestamp)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<'a> {
    /// It acts, for the install of this name.
    Leader(&'a str),
    /// It only keeps what it sees, in case it has to take over.
    Standby,
    /// It answers a person, once.
    Reader,
}

impl PoolView {
    pub fn new(pool: Pool, outline: PoolOutline) -> Self {
        let (runners, listeners, causes) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            pool,
            outline,
            runners,
            listeners,
            demand: Demand::default(),
            causes,
            failure: None,
            rollout_blocked: None,
        }
    }

    /// The fingerprint of the template that replacements are made from.
    pub fn replacement_template(&self) -> &str {
        self.outline.newest_set.as_ref().or(self.pool.object.as_ref()).map_or("", |owner| &owner.template)
    }

    pub fn traits(&self) -> Option<&PoolTraits> {
        self.pool.object.as_ref()?.pool.as_deref()
    }

    pub fn is_leaving(&self) -> bool {
        self.pool.object.as_ref().is_some_and(|object| object.meta.deleting.is_some())
    }

    /// The runners that take jobs, and that were made from the present template.
    pub fn current(&self) -> impl DoubleEndedIterator<Item = &Runner> + Clone {
        self.runners.iter().filter(|runner| runner.takes_jobs() && runner.is_current)
    }

    /// The runners that are blocked now. A denied pod is, although it never existed.
    pub fn blocked(&self) -> impl Iterator<Item = (&Runner, &Diagnosis)> {
        let diagnosed = self.runners.iter().filter_map(|runner| Some((runner, runner.diagnosis()?)));
        diagnosed.filter(|(runner, diagnosis)| {
            !runner.is_past && (!runner.is_gone() || diagnosis.cause.class() == Class::Creation)
        })
    }

    /// The runners that could be the replacement of a removed one.
    pub fn peers(&self, clock: &Clock) -> Vec<Peer<'_>> {
        let peers = self.runners.iter().filter_map(|runner| {
            let meta = runner.identity();
            // While jobs wait, one more idle runner shows nothing.
            let leaves_jobs = runner.job.is_none() && self.has_left_jobs(clock);
            Some(Peer {
                replacement_group: runner.ownership.replacement_group.as_deref()?,
                uid: &meta.id.uid,
                created: meta.created,
                started: runner.is_proven(STEADY, clock) && !leaves_jobs,
                blocked: runner.cause().is_some_and(|cause| cause.class() != Class::Finished),
            })
        });
        peers.collect()
    }

    fn has_left_jobs(&self, clock: &Clock) -> bool {
        self.demand.waiting > 0 && self.demand.unserved_since.is_some_and(|since| clock.has_elapsed(since, UNSERVED))
    }
}
