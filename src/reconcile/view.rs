//! A pool and its runners, as diagnosed.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::budget::Peer;
use crate::model::cause::Class;
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{Job, Meta, Owner, Pod};
use crate::store::PoolSnapshot;
use crate::systems::{self, Duty, Exits, Ownership, Pool, RunnerFacts};

/// A runner that is going to crash usually does so within this time.
pub(super) const PROVEN_AFTER: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug)]
pub struct PoolView {
    pub pool: Pool,
    /// The fingerprint of the template that replacements are made from.
    pub template: String,
    /// Oldest first, with listeners and other helpers.
    pub runners: Vec<Runner>,
    /// The causes that concern the pool as a whole.
    pub causes: Vec<Diagnosis>,
    /// What to do, if stuck runners keep the pool on an old template.
    pub rollout_blocked: Option<String>,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Runner {
    pub ownership: Ownership,
    pub(super) subject: Subject,
    pub state: State,
    pub(super) running: bool,
    pub(super) has_run: bool,
    /// When its runner container started, and when it ended.
    pub(super) ran: (Option<Timestamp>, Option<Timestamp>),
    pub(super) queue_entry: Option<Arc<Owner>>,
    /// The object whose template should be tried in a dry run.
    pub(super) dry_run_of: Option<Arc<Owner>>,
    /// Its controller has given up on it, and nothing speaks against a replacement.
    pub(super) replaceable: bool,
    /// Its owner already has our Event about this failure, from the webhook.
    pub(super) denied: bool,
    /// Its diagnosis is that of an earlier pod, which was recorded then.
    pub(super) repeats: bool,
    /// Why its system wants it left alone.
    pub(super) spared: Option<&'static str>,
    /// Its pod has ended and is only kept for its logs, so it holds nothing up.
    pub is_past: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Subject {
    Pod(Arc<Pod>),
    /// Deleted, or never stored.
    Gone(Arc<Pod>),
    Podless(Arc<Owner>),
}

impl Runner {
    pub(super) fn new(ownership: Ownership, subject: Subject, state: State) -> Self {
        Self {
            ownership,
            subject,
            state,
            running: false,
            has_run: false,
            ran: (None, None),
            queue_entry: None,
            dry_run_of: None,
            replaceable: false,
            denied: false,
            repeats: false,
            spared: None,
            is_past: false,
        }
    }

    /// Its pod, if that exists.
    pub fn pod(&self) -> Option<&Pod> {
        if let Subject::Pod(pod) = &self.subject { Some(pod) } else { None }
    }

    /// Its pod, also if that has gone.
    pub(super) fn last_pod(&self) -> Option<&Pod> {
        if let Subject::Pod(pod) | Subject::Gone(pod) = &self.subject { Some(pod) } else { None }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.subject, Subject::Gone(_))
    }

    /// Whether it takes jobs itself, unlike a listener or another helper.
    pub fn takes_jobs(&self) -> bool {
        self.ownership.duty == Duty::Runner
    }

    /// Its pod, or else its owner.
    pub fn meta(&self) -> &Meta {
        match &self.subject {
            Subject::Pod(pod) | Subject::Gone(pod) => &pod.meta,
            Subject::Podless(owner) => &owner.meta,
        }
    }

    /// What stays the same across its pods.
    pub fn identity(&self) -> &Meta {
        match &self.ownership.owner {
            Some(owner) if self.ownership.owner_is_runner => &owner.meta,
            _ => self.meta(),
        }
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        self.state.diagnosis()
    }

    /// Its diagnosis, unless a healthy pool could show that too.
    pub(super) fn firm_diagnosis(&self) -> Option<&Diagnosis> {
        self.diagnosis().filter(|diagnosis| !diagnosis.tentative)
    }

    pub(super) fn facts(&self) -> RunnerFacts<'_> {
        RunnerFacts {
            ownership: &self.ownership,
            pod: self.last_pod(),
            pod_is_gone: self.is_gone(),
            queue_entry: self.queue_entry.as_deref(),
        }
    }

    /// The job that it has, or had until it died.
    pub(super) fn job(&self) -> Option<&Job> {
        self.ownership.owner.as_ref().filter(|owner| owner.is_busy())?.job.as_deref()
    }

    /// Whether its controller has marked it as failed for good.
    pub(super) fn is_abandoned(&self) -> bool {
        self.ownership.owner.as_ref().is_some_and(|owner| owner.failure.is_some())
    }

    /// Whether its own deletion, or its pod's, has begun.
    pub fn is_leaving(&self) -> bool {
        self.is_gone() || self.meta().deleting.is_some() || self.identity().deleting.is_some()
    }

    /// Since when its deletion has been waiting for its controller to deregister it. That rightly waits while a job runs.
    pub fn deregistering_since(&self) -> Option<Timestamp> {
        let meta = self.identity();
        let may_have_job = self.running && (self.job().is_some() || !self.ownership.owner_is_runner);
        if meta.deregisters && !self.is_gone() && !may_have_job { meta.deleting } else { None }
    }

    /// Whether it has shown that it can work: it took a job, did its work, or has kept running for `duration`.
    pub(super) fn is_proven(&self, duration: SignedDuration, clock: &Clock) -> bool {
        let is_failing = self.diagnosis().is_some_and(|diagnosis| diagnosis.cause.class() != Class::Finished);
        if self.job().is_some() && !self.repeats {
            return true;
        }
        match self.ran {
            _ if is_failing || !self.has_run => false,
            (Some(started), _) if self.running => clock.has_elapsed(started, duration),
            // Without its owner, nothing says what its exit meant.
            _ if self.ownership.exits == Exits::WithItsWork && self.takes_jobs() => !self.ownership.provisional,
            (Some(started), Some(ended)) => ended.duration_since(started) >= duration,
            _ => false,
        }
    }

    /// Its message as the pod's condition has it, since the kubelet's wording flips between a pull and its back-off.
    pub(super) fn settled_message(&self, diagnosis: &Diagnosis) -> String {
        let condition = self.pod().and_then(|pod| pod.blocked.as_ref());
        let settled = condition.filter(|condition| condition.reason == diagnosis.cause.name());
        format!("{}: {}", self.meta().id.name, settled.map_or_else(|| diagnosis.message(), |it| it.message.clone()))
    }
}

impl PoolView {
    pub(super) fn new(snapshot: &PoolSnapshot<'_>, runners: Vec<Runner>) -> Self {
        // A part of the pool that holds a template and is no runner makes runners. The newest makes the replacements.
        let system = systems::named(snapshot.pool.system);
        let makes_runners = |owner: &&&Arc<Owner>| {
            !owner.template.is_empty() && system.is_some_and(|system| system.parent(owner, snapshot.store).is_some())
        };
        let sets = snapshot.owners.iter().filter(makes_runners);
        let newest = sets.max_by_key(|set| (set.meta.deleting.is_none(), set.meta.created, &set.meta.id.name));
        let template = newest.copied().or(snapshot.pool.object.as_ref()).map(|owner| owner.template.to_string());
        let (pool, template) = (snapshot.pool.clone(), template.unwrap_or_default());
        Self { pool, template, runners, causes: Vec::new(), rollout_blocked: None }
    }

    /// The runners that are blocked now. A denied pod is, although it never existed.
    pub fn blocked(&self) -> impl Iterator<Item = (&Runner, &Diagnosis)> {
        let diagnosed = self.runners.iter().filter_map(|runner| Some((runner, runner.diagnosis()?)));
        diagnosed.filter(|(runner, diagnosis)| {
            let is_over = runner.is_past || (runner.is_gone() && diagnosis.cause.class() != Class::Creation);
            !is_over && runner.ownership.duty != Duty::Listener
        })
    }

    /// The runners that could be the replacement of a removed one.
    pub(super) fn peers(&self, clock: &Clock) -> Vec<Peer<'_>> {
        let peers = self.runners.iter().filter_map(|runner| {
            let meta = runner.identity();
            Some(Peer {
                replacement_group: runner.ownership.replacement_group.as_deref()?,
                uid: &meta.id.uid,
                created: meta.created,
                started: runner.is_proven(PROVEN_AFTER, clock),
                blocked: runner.diagnosis().is_some_and(|diagnosis| diagnosis.cause.class() != Class::Finished),
            })
        });
        peers.collect()
    }
}
