//! Which phase a runner is in, and how long it spent in each.

use jiff::Timestamp;

use super::runner::Runner;
use crate::model::cause::Cause;
use crate::model::clock::{Clock, after};
use crate::model::diagnosis::State;
use crate::model::logs::Connection;
use crate::model::observed::Pod;
use crate::model::phase::{Phase, PhaseSeconds};
use crate::reconcile::timings::{FIRST_POD, STEADY};
use crate::systems::Exits;

/// The phase of a pod whose runner container has not started, and since when.
pub fn before_running(pod: &Pod) -> (Phase, Timestamp) {
    match (pod.first_start.get(), pod.scheduled.get()) {
        _ if pod.gates.is_some() => (Phase::Queued, pod.meta.created),
        (Some(since), _) => (Phase::Initializing, since),
        (None, Some(since)) => (Phase::Preparing, since),
        (None, None) => (Phase::Scheduling, pod.released.get().unwrap_or(pod.meta.created)),
    }
}

impl Runner {
    /// Its phase, and when it entered that. Only a log shows the connection, so a runner counts as idle once it has kept running.
    pub fn find_phase(&self, clock: &Clock) -> (Phase, Timestamp) {
        let (meta, (started, ended)) = (self.meta(), self.ran);
        let ending =
            (Phase::Ending, ended.or(meta.deleting.get()).or(self.identity().deleting.get()).unwrap_or(meta.created));
        if self.is_gone() || matches!(self.cause(), Some(Cause::RunnerSpent | Cause::NodeLost)) {
            return ending;
        }
        let Some(pod) = self.pod() else {
            let owner = self.ownership.owner.as_deref();
            return match owner {
                _ if self.state == State::Done || self.job.is_some() || self.is_abandoned() => ending,
                Some(owner) if owner.finished.is_some() || owner.meta.deleting.is_some() => ending,
                Some(owner) if owner.queued || matches!(self.state, State::Queued(_)) => (Phase::Queued, meta.created),
                Some(owner) if owner.unregistered => (Phase::Registering, meta.created),
                _ => (
                    Phase::Creating,
                    owner.and_then(|it| it.pod_left.get().or(it.registered.get())).unwrap_or(meta.created),
                ),
            };
        };
        let started = started.unwrap_or(meta.created);
        match self.job_taken() {
            _ if pod.has_ended() || (self.has_run && !self.running && ended.is_some()) => ending,
            // A job's fields can come before the pod's status shows that it runs.
            Some(since) if self.running || self.job.is_some() => (Phase::Busy, since),
            _ if self.is_leaving() => ending,
            _ if !self.running => before_running(pod),
            _ if self.ownership.exits == Exits::WithItsWork => (Phase::Busy, started),
            _ if self.connection == Connection::Failing || !clock.has_elapsed(started, STEADY) => {
                (Phase::Connecting, started)
            }
            _ => (Phase::Idle, after(started, STEADY)),
        }
    }

    /// The time in each phase from when it was asked for until `now`.
    pub fn phase_seconds(&self, now: Timestamp) -> PhaseSeconds {
        let mut seconds = PhaseSeconds::default();
        let mut entries = self.phase_entries().into_iter().filter_map(|(phase, at)| Some((phase, at?)));
        let Some((mut phase, mut since)) = entries.next() else { return seconds };
        let end = if self.phase == Phase::Ending { self.ran.1.unwrap_or(now) } else { now };
        for (next, at) in entries.chain([(Phase::Ending, end)]) {
            let at = at.min(end).max(since);
            seconds.add(phase, u32::try_from(at.as_second() - since.as_second()).unwrap_or(u32::MAX));
            (phase, since) = (next, at);
        }
        seconds
    }

    /// When it entered each phase that it is known to have been in.
    fn phase_entries(&self) -> [(Phase, Option<Timestamp>); 9] {
        let (pod, started) = (self.last_pod(), self.ran.0);
        let created = pod.map(|pod| pod.meta.created);
        // An owner's age belongs to the start of its first pod only.
        let owner = self.ownership.owner.as_deref().filter(|owner| {
            let is_long_before = created.is_some_and(|created| created > after(owner.meta.created, FIRST_POD));
            let may_have_had_pod = self.ownership.owner_has_many_pods || is_long_before;
            owner.pod_left.get().is_none_or(|left| self.is_gone() && created.is_some_and(|created| created < left))
                && (self.queue_entry.is_some() || !may_have_had_pod)
        });
        let asked = owner.map(|owner| owner.meta.created);
        let registered = owner.and_then(|owner| owner.registered.get());
        let was_gated = pod.is_some_and(|pod| pod.gates.is_some() || pod.released.is_some());
        let is_queued = self.queue_entry.is_some() && !was_gated;
        let taken = self.job_taken().filter(|_| started.is_some());
        // A runner that got no job at once is not seen to connect.
        let idle = started.filter(|started| taken.is_none_or(|taken| taken > after(*started, STEADY)));
        [
            (Phase::Registering, registered.and(asked)),
            (if is_queued { Phase::Queued } else { Phase::Creating }, registered.or(asked)),
            (Phase::Queued, if was_gated { created } else { None }),
            (Phase::Scheduling, if was_gated { pod.and_then(|pod| pod.released.get()) } else { created }),
            (Phase::Preparing, pod.and_then(|pod| pod.scheduled.get())),
            (Phase::Initializing, pod.and_then(|pod| pod.first_start.get())),
            (Phase::Connecting, started),
            (Phase::Idle, if self.phase == Phase::Connecting { None } else { idle }),
            (Phase::Busy, taken),
        ]
    }
}
