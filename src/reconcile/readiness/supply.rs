//! Supply: do the jobs that reach the pool get runners?

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::answer::Answer;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, after};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::phase::Phase;
use crate::reconcile::dry_run::{DryRunCache, DryRunResult};
use crate::reconcile::facts::demand::SEVERAL;
use crate::reconcile::facts::pool::PoolView;
use crate::reconcile::facts::runner::Runner;
use crate::reconcile::report::Status;
use crate::reconcile::report::template::Verdict;
use crate::reconcile::timings::{
    NO_RUNNER_MADE, STEADY, UNSERVED, UNSERVED_DOUBT, UNSERVED_FOR_ROOM, UNSERVED_WITH_PROGRESS, WATCH_LAG,
};
use crate::reconcile::wording;

pub struct Question<'a> {
    pub view: &'a PoolView,
    pub status: &'a Status,
    pub dry_runs: &'a DryRunCache,
    pub clock: &'a Clock,
}

/// Whether waiting will not mend a runner's trouble.
pub fn is_conclusive(cause: Cause) -> bool {
    match cause.class() {
        Class::Transient | Class::Unschedulable | Class::Finished => false,
        Class::Died => matches!(cause, Cause::RunnerExitedEarly | Cause::SidecarExited | Cause::RunnerOutOfMemory),
        _ => !matches!(
            cause,
            Cause::QuotaExceeded | Cause::DeregistrationStalled | Cause::RunnerSpent | Cause::JobsNotTaken
        ),
    }
}

/// Whether a runner of the present template is ready for a job, and has outlived any that failed before it.
pub fn has_idle_runner(view: &PoolView, status: &Status, clock: &Clock) -> bool {
    let proof = status.failing_runners.as_ref().map_or(STEADY, |failures| failures.proof());
    view.current().any(|runner| runner.phase == Phase::Idle && runner.is_proven(proof, clock))
}

/// Whether a verdict has been disproved. One about runners stays when the demand goes; one about jobs goes with them.
pub fn is_overturned(verdict: &Verdict, view: &PoolView, status: &Status, clock: &Clock) -> bool {
    let demand = &view.demand;
    match Cause::from_name(&verdict.cause).map(Cause::class) {
        _ if demand.last_served.is_some_and(|served| after(served, WATCH_LAG) >= verdict.at) => true,
        Some(Class::Pool) => demand.unserved_since.is_none(),
        Some(_) => has_idle_runner(view, status, clock),
        None => true,
    }
}

impl Question<'_> {
    pub fn ask(&self) -> Answer {
        let (view, template) = (self.view, self.status.template.as_deref());
        if view.is_leaving() {
            return Answer::Pass;
        }
        let verdict = template.and_then(|template| template.failure.as_deref());
        let failure = match (self.cannot_start(verdict), self.keep_ending()) {
            (Some(one), Some(series)) if one.cause == series.cause => Some(series),
            (one, series) => one.or(series),
        };
        let failure = failure.or_else(|| self.unserved(verdict)).or_else(|| verdict?.diagnosis());
        if let Some(failure) = failure {
            let failure = Diagnosis { since: verdict.map(|verdict| verdict.since).or(failure.since), ..failure };
            return Answer::fail_with(wording::not_ready(&failure, template), failure);
        }
        match view.outline.scale.and_then(|scale| scale.maximum) {
            Some(most) if view.demand.is_at_maximum => Answer::Remark(wording::at_maximum(most)),
            _ if view.demand.waiting > 0 && self.room_patience().is_some() && view.demand.busy > 0 => {
                Answer::Remark(wording::WAITS_FOR_ROOM.to_owned())
            }
            _ => Answer::Pass,
        }
    }

    /// The runners that have yet to get to work, of any template.
    fn starting(&self) -> impl Iterator<Item = &Runner> + Clone {
        self.view.runners.iter().filter(|runner| {
            let is_dead = runner.phase == Phase::Ending && runner.diagnosis().is_none();
            let has_worked = runner.job_taken().is_some() && runner.cause() != Some(Cause::SidecarExited);
            let is_there = !runner.is_past && runner.identity().deleting.is_none() && !runner.was_disrupted();
            runner.takes_jobs() && is_there && !is_dead && !has_worked && runner.interruption().is_none()
        })
    }

    /// The present template's runners cannot start or connect, for a cause that will not pass, and none of them works.
    fn cannot_start(&self, verdict: Option<&Verdict>) -> Option<Diagnosis> {
        let (view, shares_template) = (self.view, self.view.outline.scale.is_some());
        let failing = self.starting().filter(|runner| runner.is_current).filter_map(|runner| {
            let diagnosis = runner.firm_diagnosis().filter(|diagnosis| is_conclusive(diagnosis.cause))?;
            // A job that was taken since shows that the others are not all like it.
            let began = diagnosis.since.unwrap_or(runner.meta().created).max(runner.meta().created);
            let is_superseded = view.demand.last_served.is_some_and(|served| served > after(began, WATCH_LAG));
            let is_there = !runner.is_gone() || diagnosis.cause.class() == Class::Creation;
            (is_there && (!is_superseded || diagnosis.cause == Cause::SidecarExited))
                .then_some((runner, diagnosis, began))
        });
        let failing: Vec<(&Runner, &Diagnosis, Timestamp)> = failing.collect();
        let (runner, diagnosis, count) = commonest(failing.iter().map(|(runner, it, _)| (*runner, *it)), verdict)?;
        let began = failing.iter().map(|(.., began)| *began).min()?;
        let may_work = |other: &Runner| match other.state {
            State::Working if other.phase >= Phase::Idle => true,
            // One that set out before the first failure may yet do better, on another node.
            State::Working | State::Starting(_) => {
                other.meta().created <= began && diagnosis.cause.class() != Class::Permanent
            }
            _ => false,
        };
        let holds = if shares_template {
            !view.current().any(may_work)
        } else {
            count >= SEVERAL || diagnosis.cause.class() == Class::Pool
        };
        holds.then(|| wording::of_runner(runner, diagnosis))
    }

    /// Its runners keep ending with proof that they had no job, and none is there to take one.
    fn keep_ending(&self) -> Option<Diagnosis> {
        let failures = self.status.failing_runners.as_ref().filter(|failures| failures.is_repeated())?;
        if has_idle_runner(self.view, self.status, self.clock) {
            None
        } else {
            failures.diagnosis(wording::RUNNERS_FAIL)
        }
    }

    /// The pool has been short of runners that work for longer than a healthy one is, whatever the cause.
    fn unserved(&self, verdict: Option<&Verdict>) -> Option<Diagnosis> {
        let (demand, clock) = (&self.view.demand, self.clock);
        let since = demand.unserved_since?;
        let refill_delay = self.view.outline.scale.unwrap_or_default().refill_delay;
        let has_lasted = match (self.room_patience(), demand.unsupplied_since) {
            (Some(patience), _) => patience < SignedDuration::MAX && clock.has_elapsed(since, patience),
            (None, Some(unsupplied)) if !refill_delay.is_zero() => {
                clock.has_elapsed(unsupplied, NO_RUNNER_MADE + refill_delay)
            }
            (None, Some(unsupplied)) if clock.has_elapsed(unsupplied, NO_RUNNER_MADE) => true,
            _ => {
                clock.has_elapsed(since, UNSERVED)
                    && (clock.has_elapsed(since, UNSERVED_WITH_PROGRESS) || !self.is_advancing())
            }
        };
        // A verdict that stands is kept up to date, but not replaced with a guess while runners come and go.
        let explanation = match verdict {
            Some(_) => self.cause_of_wait(verdict).filter(|_| has_lasted),
            None => has_lasted.then(|| self.cause_of_wait(None).or_else(|| self.place_of_wait())).flatten(),
        };
        explanation.map(|diagnosis| Diagnosis { since: Some(since), ..diagnosis })
    }

    /// Whether a runner is on its way: it has just taken a step, or its node, a pull or an init container is under way.
    fn is_advancing(&self) -> bool {
        self.starting().any(|runner| match &runner.state {
            State::Starting(wait) if wait.is_advancing => true,
            State::Starting(_) | State::Working => {
                runner.phase < Phase::Idle
                    && runner.pod().is_some()
                    && !self.clock.has_elapsed(runner.entered, UNSERVED_DOUBT)
            }
            _ => false,
        })
    }

    /// How long jobs may wait, if all that the runners lack is room that others take up. A full quota is a limit that
    /// someone chose, as the maximum is.
    fn room_patience(&self) -> Option<SignedDuration> {
        let has_busy = self.view.current().any(|runner| runner.phase == Phase::Busy);
        let patience = |runner: &Runner| match runner.cause() {
            Some(Cause::QuotaExceeded) if has_busy => Some(SignedDuration::MAX),
            Some(Cause::Unschedulable) if has_busy => Some(UNSERVED_FOR_ROOM),
            None if runner.phase == Phase::Queued && runner.queue_entry.is_some() => Some(UNSERVED_FOR_ROOM),
            // With no dry run, a pod that is missing may be one that a quota refuses.
            None if has_busy && runner.phase == Phase::Creating && !self.is_accepted(runner) => Some(UNSERVED_FOR_ROOM),
            _ => None,
        };
        // A newcomer has not found out yet that there is no room.
        let is_new = |runner: &Runner| {
            runner.phase < Phase::Preparing && !self.clock.has_elapsed(runner.entered, UNSERVED_DOUBT)
        };
        let judged = self.starting().map(|runner| (runner, patience(runner)));
        judged.filter(|(runner, patience)| patience.is_some() || !is_new(runner)).map(|(_, patience)| patience).min()?
    }

    fn is_accepted(&self, runner: &Runner) -> bool {
        let result = runner.ownership.owner.as_ref().and_then(|owner| self.dry_runs.result(owner));
        result.is_some_and(|(result, _)| *result == DryRunResult::Accepted)
    }

    fn cause_of_wait(&self, verdict: Option<&Verdict>) -> Option<Diagnosis> {
        let demand = &self.view.demand;
        let is_idle = |runner: &Runner| {
            runner.phase == Phase::Idle
                && !runner.awaits_log
                && runner.cause().is_none_or(|it| it == Cause::JobsNotTaken)
        };
        if demand.waiting > 0 && self.starting().any(is_idle) {
            return Some(wording::jobs_not_taken(demand));
        }
        let diagnosed = self.starting().filter_map(|runner| Some((runner, runner.firm_diagnosis()?)));
        commonest(diagnosed, verdict).map(|(runner, diagnosis, _)| wording::of_runner(runner, diagnosis))
    }

    /// With no cause to name: how far the runners get. One that has just started gets its moment to take a job.
    fn place_of_wait(&self) -> Option<Diagnosis> {
        let failures = self.status.failing_runners.as_ref().and_then(|it| it.diagnosis(wording::RUNNERS_FAIL));
        let unexplained = self.view.runners.iter().rfind(|runner| runner.ended_unexplained);
        let ended = unexplained.and_then(|runner| Some(wording::of_runner(runner, runner.diagnosis()?)));
        let waiting = self.starting().find_map(|runner| match (runner.diagnosis(), runner.state.wait()) {
            (Some(diagnosis), _) => Some(wording::of_runner(runner, diagnosis)),
            (None, Some(_)) if runner.phase == Phase::Creating => {
                Some(wording::no_pod_made(runner, self.is_accepted(runner)))
            }
            (None, Some(wait)) => Some(wording::start_stalled(runner, wait)),
            (None, None) => None,
        });
        let wanted = self.view.outline.scale.unwrap_or_default().wanted;
        let has_newcomer = self.starting().any(|runner| runner.state == State::Working);
        let stuck = (!has_newcomer).then(|| waiting.unwrap_or_else(|| wording::no_runner_made(wanted)));
        failures.or(ended).or(stuck)
    }
}

/// The commonest cause, with the oldest runner that has it and how many do. The cause of a verdict that stands comes
/// first, so that one outage keeps one name.
fn commonest<'a>(
    diagnosed: impl Iterator<Item = (&'a Runner, &'a Diagnosis)>,
    verdict: Option<&Verdict>,
) -> Option<(&'a Runner, &'a Diagnosis, usize)> {
    let mut by_cause: BTreeMap<Cause, (&Runner, &Diagnosis, usize)> = BTreeMap::new();
    for (runner, diagnosis) in diagnosed {
        by_cause.entry(diagnosis.cause).or_insert((runner, diagnosis, 0)).2 += 1;
    }
    let stands = |cause: Cause| verdict.is_some_and(|verdict| verdict.cause == cause.name());
    by_cause.into_values().rev().max_by_key(|(_, diagnosis, count)| (stands(diagnosis.cause), *count))
}
