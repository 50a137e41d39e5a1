//! One runner, or a pod that runs a part of its job.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::logs::Connection;
use crate::model::observed::{Job, Meta, Owner, Pod};
use crate::model::phase::Phase;
use crate::systems::{Duty, Exits, Ownership, RunnerFacts};

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Runner {
    pub ownership: Ownership,
    pub subject: Subject,
    pub state: State,
    pub phase: Phase,
    /// When it entered that phase.
    pub entered: Timestamp,
    /// The job that it has, or had until it died.
    pub job: Option<Arc<Job>>,
    /// It was made from the pool's present template.
    pub is_current: bool,
    pub running: bool,
    pub has_run: bool,
    /// When its runner container started, and when it ended.
    pub ran: (Option<Timestamp>, Option<Timestamp>),
    /// What its log shows. One that was not read, or could not be, is taken to be connected.
    pub connection: Connection,
    /// Whether it works is for its log to say, and that has not been read yet.
    pub awaits_log: bool,
    /// It ended with 0, and nothing shows whether it had a job.
    pub ended_unexplained: bool,
    pub queue_entry: Option<Arc<Owner>>,
    /// The object whose template should be tried in a dry run.
    pub dry_run_of: Option<Arc<Owner>>,
    /// Its controller has given up on it, and nothing speaks against a replacement.
    pub replaceable: bool,
    /// Its owner already has our Event about this failure, from the webhook.
    pub denied: bool,
    /// Its diagnosis is that of an earlier pod, which was recorded then.
    pub repeats: bool,
    /// Why its system wants it left alone.
    pub spared: Option<&'static str>,
    /// Its pod has ended and is only kept for its logs, so it holds nothing up.
    pub is_past: bool,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Pod(Arc<Pod>),
    /// Deleted, or never stored.
    Gone(Arc<Pod>),
    Podless(Arc<Owner>),
}

impl Runner {
    pub fn new(ownership: Ownership, subject: Subject, state: State) -> Self {
        Self {
            ownership,
            subject,
            state,
            phase: Phase::Ending,
            entered: Timestamp::UNIX_EPOCH,
            job: None,
            is_current: true,
            running: false,
            has_run: false,
            ran: (None, None),
            connection: Connection::Made,
            awaits_log: false,
            ended_unexplained: false,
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
    pub fn last_pod(&self) -> Option<&Pod> {
        if let Subject::Pod(pod) | Subject::Gone(pod) = &self.subject { Some(pod) } else { None }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.subject, Subject::Gone(_))
    }

    /// Whether it takes jobs itself, unlike a job's helper.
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

    /// The runner whose job it runs: itself, unless it is a helper.
    pub fn job_holder(&self) -> &Meta {
        self.ownership.part_of.as_ref().filter(|_| !self.takes_jobs()).map_or(self.identity(), |runner| &runner.meta)
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        self.state.diagnosis()
    }

    pub fn cause(&self) -> Option<Cause> {
        self.diagnosis().map(|diagnosis| diagnosis.cause)
    }

    /// Its diagnosis, unless a healthy pool could show that too.
    pub fn firm_diagnosis(&self) -> Option<&Diagnosis> {
        self.diagnosis().filter(|diagnosis| !diagnosis.tentative)
    }

    pub fn facts(&self) -> RunnerFacts<'_> {
        RunnerFacts {
            ownership: &self.ownership,
            pod: self.last_pod(),
            pod_is_gone: self.is_gone(),
            queue_entry: self.queue_entry.as_deref(),
        }
    }

    /// When it got its job, if it has or had one. Where nothing dates that, it was no earlier than this.
    pub fn job_taken(&self) -> Option<Timestamp> {
        let began = self.ran.0.unwrap_or(self.meta().created);
        match &self.job {
            _ if !self.takes_jobs() => None,
            Some(job) if self.cause() == Some(Cause::RunnerSpent) => Some(job.since.unwrap_or(self.identity().created)),
            Some(job) => Some(job.since.unwrap_or(began)),
            // Without its owner, nothing says what its run meant.
            None if self.ownership.exits == Exits::WithItsWork && self.has_run && !self.ownership.provisional => {
                Some(began)
            }
            None => None,
        }
    }

    /// What ended its job before that was done.
    pub fn interruption(&self) -> Option<&Diagnosis> {
        let is_one_job = self.ownership.is_one_job && self.has_run;
        self.firm_diagnosis().filter(|diagnosis| match diagnosis.cause {
            Cause::RunnerCrashed | Cause::RunnerSpent => true,
            Cause::SidecarExited => is_one_job,
            cause => cause.class() == Class::Died && (is_one_job || self.job.is_some()),
        })
    }

    /// Whether a drain, preemption or its node has ended it, which says nothing about its pool.
    pub fn was_disrupted(&self) -> bool {
        self.cause() == Some(Cause::NodeLost) || self.last_pod().is_some_and(Pod::is_disrupted)
    }

    /// Whether it stands for one of the jobs that its pool has been assigned, be that running or lost.
    pub fn holds_job(&self) -> bool {
        self.job.is_some() && !self.is_gone() && self.state != State::Done
    }

    /// Whether its controller has marked it as failed for good.
    pub fn is_abandoned(&self) -> bool {
        self.ownership.owner.as_ref().is_some_and(|owner| owner.failure.is_some())
    }

    /// Whether its own deletion, or its pod's, has begun.
    pub fn is_leaving(&self) -> bool {
        self.is_gone() || self.meta().deleting.is_some() || self.identity().deleting.is_some()
    }

    /// Since when its deletion has been waiting for its controller to deregister it. That rightly waits while a job runs.
    pub fn deregistering_since(&self) -> Option<Timestamp> {
        let meta = self.identity();
        let may_have_job = self.running && (self.job.is_some() || !self.ownership.owner_is_runner);
        if meta.deregisters && !self.is_gone() && !may_have_job { meta.deleting.get() } else { None }
    }

    /// Whether it has shown that it can work: it took a job, or has kept running for `duration` and no log says otherwise.
    pub fn is_proven(&self, duration: SignedDuration, clock: &Clock) -> bool {
        let is_failing = self.cause().is_some_and(|cause| cause.class() != Class::Finished);
        match self.ran {
            _ if self.job.is_some() => !matches!(self.cause(), Some(Cause::RunnerSpent | Cause::SidecarExited)),
            _ if is_failing || !self.has_run || self.awaits_log || self.connection != Connection::Made => false,
            (Some(started), _) if self.running => clock.has_elapsed(started, duration),
            _ if self.ownership.exits == Exits::WithItsWork => self.job_taken().is_some(),
            (Some(started), Some(ended)) => ended.duration_since(started) >= duration,
            _ => false,
        }
    }

    /// Its message as the pod's condition has it, since the kubelet's wording flips between a pull and its back-off.
    pub fn settled_message(&self, diagnosis: &Diagnosis) -> String {
        let condition = self.pod().and_then(|pod| pod.blocked.as_ref());
        let settled = condition.filter(|condition| condition.reason == diagnosis.cause.name());
        format!("{}: {}", self.meta().id.name, settled.map_or_else(|| diagnosis.message(), |it| it.message.clone()))
    }
}
