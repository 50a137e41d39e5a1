//! What is asked of a pool, and since when that has not been met.

use jiff::Timestamp;

use super::runner::Runner;
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::State;
use crate::model::phase::Phase;
use crate::reconcile::timings::WATCH_LAG;
use crate::systems::Scale;

/// Where every job brings its own pod, it takes this many to say anything about the others.
pub const SEVERAL: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// Jobs that no runner has. At the maximum this is a lower bound.
    pub waiting: usize,
    pub busy: usize,
    pub idle: usize,
    /// Every runner that the pool may have is busy, or on its way to a job.
    pub is_at_maximum: bool,
    /// Since when jobs have waited and none was taken, or runners have been wanted and none has worked.
    pub unserved_since: Option<Timestamp>,
    /// Since when, in that time, the controller has had no runner on its way.
    pub unsupplied_since: Option<Timestamp>,
    /// When a job was last taken.
    pub last_served: Option<Timestamp>,
}

/// How much is known of the time before a pool's first plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindsight {
    /// A watcher has seen it, or will see what follows.
    Watched,
    /// There is this one look, and it has to do.
    OneLook,
}

/// What only the order of a pool's states tells about its demand.
#[derive(Clone, Debug, Default)]
pub struct DemandMemory {
    has_observed: bool,
    wanted: usize,
    /// Since when the pool has had no job, and has wanted as many runners as it does now.
    pub quiet_since: Option<Timestamp>,
    /// When the CI service was last seen to count no job that had lost its runner.
    pub none_lost_at: Option<Timestamp>,
    /// When the demand fell, until that has been accounted for.
    fell_at: Option<Timestamp>,
    last_unexplained_end: Option<Timestamp>,
    pub latest: Demand,
}

/// What [`DemandMemory::observe`] goes by.
pub struct Observed<'a> {
    /// `None` where every job brings its own pod.
    pub scale: Option<Scale>,
    /// Oldest first.
    pub runners: &'a [Runner],
    /// When the part that makes runners was made.
    pub set_created: Timestamp,
    /// Whether jobs can reach the pool. If not, what it was last asked for is out of date.
    pub is_open: bool,
    /// Jobs whose runners have died and gone, and that the CI service may still count.
    pub lost_jobs: usize,
    pub hindsight: Hindsight,
}

impl DemandMemory {
    pub fn note_scale(&mut self, scale: Option<Scale>, now: Timestamp) {
        let scale = scale.unwrap_or_default();
        let quiet_since = self.quiet_since.filter(|_| scale.wanted == self.wanted).unwrap_or(whole_seconds(now));
        self.quiet_since = scale.is_quiet.then_some(quiet_since);
        self.fell_at = self.fell_at.or((scale.wanted < self.wanted).then_some(now));
        self.wanted = scale.wanted;
    }

    pub fn observe(&mut self, observed: &Observed<'_>, clock: &Clock) -> Demand {
        let all = || observed.runners.iter().filter(|runner| runner.takes_jobs());
        let in_phase = |phase| all().filter(|runner| runner.phase == phase).count();
        let mut demand = Demand {
            busy: in_phase(Phase::Busy),
            idle: in_phase(Phase::Idle),
            last_served: all().filter_map(Runner::job_taken).max().max(self.latest.last_served),
            ..Demand::default()
        };
        let since = match observed.scale {
            Some(scale) => self.observe_scale(scale, observed, &mut demand, clock),
            None => observe_own_pods(observed.runners, &mut demand),
        };
        demand.unserved_since = since.map(|since| since.max(demand.last_served.unwrap_or(since)));
        (self.latest, self.has_observed) = (demand, true);
        demand
    }

    /// Returns since when the pool has been short of runners that work.
    fn observe_scale(
        &mut self,
        scale: Scale,
        observed: &Observed<'_>,
        demand: &mut Demand,
        clock: &Clock,
    ) -> Option<Timestamp> {
        let now = clock.now();
        // The demand may fall before the job that has ended is seen to. That ends no other job's wait.
        let is_settling =
            self.latest.unserved_since.is_some() && self.fell_at.is_some_and(|at| !clock.has_elapsed(at, WATCH_LAG));
        let has_fallen = self.fell_at.take_if(|_| !is_settling).is_some();
        let all = || observed.runners.iter().filter(|runner| runner.takes_jobs());
        let holding = all().filter(|runner| runner.holds_job()).count();
        let assigned = scale.spares.map_or(0, |spares| scale.wanted.saturating_sub(spares));
        let unheld = assigned.saturating_sub(holding);
        demand.is_at_maximum = demand.busy > 0
            && demand.idle == 0
            && scale.maximum.is_some_and(|most| holding >= most || (assigned > 0 && scale.wanted >= most));
        if !observed.is_open {
            return None;
        }
        demand.waiting = unheld.saturating_sub(observed.lost_jobs);
        if observed.lost_jobs > 0 && unheld == 0 && scale.maximum.is_none_or(|most| scale.wanted < most) {
            self.none_lost_at = Some(now);
        }

        // A job can be over before any object shows it. Then its runner just ends, and the demand falls or was never seen.
        let unexplained = all().filter(|runner| runner.ended_unexplained).filter_map(|runner| runner.ran.1).max();
        self.last_unexplained_end = self.last_unexplained_end.max(unexplained);
        let known_job_ended = all().any(|runner| runner.job.is_some() && !runner.holds_job());
        if (has_fallen && !known_job_ended) || (demand.waiting == 0 && !scale.is_quiet && !is_settling) {
            demand.last_served = demand.last_served.max(self.last_unexplained_end);
        }

        let lacks_spares = scale.wanted > holding + observed.lost_jobs && demand.busy + demand.idle == 0;
        if demand.waiting == 0 && !lacks_spares {
            return self.latest.unserved_since.filter(|_| is_settling && holding > 0);
        }
        let present = || all().filter(|runner| !runner.is_leaving() && runner.state != State::Done);
        let is_unsupplied = present().all(|runner| {
            let is_podless = runner.phase == Phase::Creating && runner.diagnosis().is_none();
            is_podless || runner.job.is_some()
        });
        // Each job that comes, and each that ends while others wait, makes the controller create a runner.
        let last_created = all().map(|runner| runner.meta().created).fold(observed.set_created, Timestamp::max);
        let is_settled = present().count() == scale.wanted && present().all(|runner| runner.pod().is_some());
        // One that has only just started may have done so long ago, on a node whose clock is ahead.
        let has_newcomer = present().any(|runner| runner.phase == Phase::Connecting && runner.state == State::Working);
        let can_look_back =
            !self.has_observed && !has_newcomer && (is_settled || observed.hindsight == Hindsight::OneLook);
        let first_seen = if can_look_back { last_created } else { whole_seconds(now) };
        let unsupplied_since = self.latest.unsupplied_since.unwrap_or(first_seen).max(last_created);
        demand.unsupplied_since = is_unsupplied.then_some(unsupplied_since);
        Some(self.latest.unserved_since.unwrap_or(first_seen))
    }
}

/// Where every job brings its own pod. Returns since when several have waited; a queue holds work back on purpose.
fn observe_own_pods(runners: &[Runner], demand: &mut Demand) -> Option<Timestamp> {
    let waiting = runners.iter().filter(|it| it.takes_jobs() && it.phase < Phase::Connecting && !it.is_past);
    demand.waiting = waiting.clone().count();
    let mut since: Vec<Timestamp> = waiting.filter(|runner| runner.phase != Phase::Queued).map(released_at).collect();
    since.sort_unstable();
    since.get(SEVERAL - 1).copied()
}

fn released_at(runner: &Runner) -> Timestamp {
    runner.pod().and_then(|pod| pod.released.get()).unwrap_or(runner.meta().created)
}
