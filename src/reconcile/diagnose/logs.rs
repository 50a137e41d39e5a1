//! Which logs are worth reading: that of a template's first runner, and any that would settle a doubt.

use jiff::{SignedDuration, Timestamp};

use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, after};
use crate::model::diagnosis::State;
use crate::model::logs::Connection;
use crate::model::observed::Pod;
use crate::reconcile::facts::listener::ListenerState;
use crate::reconcile::facts::logs::{LogCache, LogRequest};
use crate::reconcile::facts::pool::PoolView;
use crate::reconcile::facts::runner::Runner;
use crate::reconcile::timings::{
    CONTROLLER_TURN, LOG_INTERVAL, NOT_CONNECTED, STEADY, UNSERVED, UNSERVED_DOUBT, VERSION_PRINTED,
};
use crate::systems::{Duty, Exits, Intake};

/// What earlier reads mean for the next.
#[derive(Clone, Copy)]
pub struct LogNeeds {
    /// No log of the template has been asked for, and nothing else gives the runner's version.
    pub lacks_version: bool,
    /// When the log of a runner that had ended last showed a completed job.
    pub last_completed: Option<Timestamp>,
}

/// This many running runners of a pool have their logs read in each interval, however many there are.
const READS_PER_INTERVAL: usize = 4;

/// The logs of containers that have ended, and at most one of a runner that runs. Reading it leads to a plan with the next.
pub fn wanted(view: &PoolView, logs: &LogCache, needs: LogNeeds, clock: &Clock) -> Vec<LogRequest> {
    let keeps_text = view.traits().is_some_and(|traits| traits.keeps_log_text);
    let request = |pod: &Pod, container: &str, duty, has_ended, is_current| LogRequest {
        pod: pod.meta.id.clone(),
        container: container.into(),
        system: view.pool.system,
        duty,
        has_ended,
        is_routine: view.demand.unserved_since.is_none() && view.failure.is_none(),
        is_current,
        keeps_text: keeps_text && has_ended && duty == Duty::Runner,
    };
    let is_unread = |pod: &&Pod| logs.get(&pod.meta.id.uid).is_none_or(|entry| !entry.has_ended);
    let listeners = view.listeners.iter().filter(|it| !it.is_gone && matches!(it.state, ListenerState::Ended(_)));
    let of_listeners = listeners.map(|listener| &*listener.pod).filter(is_unread).filter_map(|pod| {
        let container = pod.containers.iter().rfind(|container| container.exit().is_some())?;
        Some(request(pod, &container.name, Duty::Listener, true, false))
    });
    let of_ended = view.runners.iter().filter_map(|runner| {
        // Where no object ever shows a job, every short one would cost a read. One now and then speaks for the others.
        let is_sampled = runner.ownership.exits == Exits::AfterUnknownJob
            && runner.ended_unexplained
            && needs.last_completed.is_some_and(|last| clock.now() < after(last, UNSERVED));
        let pod = runner.pod().filter(|pod| is_unread(pod) && !is_sampled)?;
        Some(request(pod, ended_container(runner, keeps_text, clock)?, runner.ownership.duty, true, runner.is_current))
    });
    let of_running = next_running(view, logs, needs.lacks_version, clock).and_then(|runner| {
        Some(request(runner.pod()?, runner.ownership.runner_container?, Duty::Runner, false, runner.is_current))
    });
    of_listeners.chain(of_ended).chain(of_running).collect()
}

fn ended_container<'a>(runner: &'a Runner, keeps_text: bool, clock: &Clock) -> Option<&'a str> {
    let Some(diagnosis) = runner.diagnosis().filter(|it| it.cause != Cause::DeregistrationStalled) else {
        // The runner's script exits with 0 whatever became of its job. If that was not finished, the CI service keeps the
        // registration, and so the pod stays.
        let is_held =
            runner.job.is_some() && runner.takes_jobs() && !runner.running && runner.meta().deleting.is_none();
        let lingers = is_held && runner.ran.1.is_some_and(|ended| clock.has_elapsed(ended, CONTROLLER_TURN));
        return runner.ownership.runner_container.filter(|_| lingers);
    };
    let is_worth_it = match diagnosis.cause {
        _ if runner.repeats => false,
        Cause::RunnerExitedEarly => true,
        cause => keeps_text && (cause == Cause::InitCrashLoop || matches!(cause.class(), Class::Failed | Class::Died)),
    };
    diagnosis.container.as_deref().filter(|_| is_worth_it)
}

fn next_running<'a>(view: &'a PoolView, logs: &LogCache, lacks_version: bool, clock: &Clock) -> Option<&'a Runner> {
    let has_run_for = |runner: &Runner, duration| runner.ran.0.is_some_and(|since| clock.has_elapsed(since, duration));
    let running = || {
        let runners = view.runners.iter().rev().filter(|runner| runner.ownership.exits != Exits::WithItsWork);
        runners.filter(|runner| runner.running && !runner.is_leaving() && runner.cause() != Some(Cause::NodeLost))
    };
    let last_read = |runner: &Runner| logs.get(&runner.meta().id.uid).map(|entry| entry.at);
    // Only its log can clear a runner that looks spent.
    if let Some(spent) = running().find(|it| it.cause() == Some(Cause::RunnerSpent) && it.awaits_log) {
        return Some(spent);
    }
    // Without a listener, nothing writes a job that was just taken into its runner's status.
    let is_draining = matches!(&view.outline.intake, Intake::Listener(listener) if listener.is_draining)
        && view.listeners.iter().all(|listener| listener.running_since().is_none());
    let is_in_doubt = view.demand.unserved_since.is_some_and(|since| clock.has_elapsed(since, UNSERVED_DOUBT))
        || is_draining
        || running().any(|runner| runner.job.is_none() && runner.connection == Connection::Failing);
    let doubted = |runner: &&Runner| {
        runner.job.is_none()
            && (is_in_doubt || runner.awaits_log || runner.connection != Connection::Made)
            && has_run_for(runner, STEADY)
    };
    let doubted: Vec<&Runner> = running().filter(doubted).collect();
    let rounds = i32::try_from(doubted.len().div_ceil(READS_PER_INTERVAL)).unwrap_or(i32::MAX);
    let is_due = |runner: &&Runner| {
        let interval: SignedDuration =
            if runner.connection == Connection::Failing { LOG_INTERVAL } else { NOT_CONNECTED };
        last_read(runner).is_none_or(|at| clock.has_elapsed(at, interval.saturating_mul(rounds)))
    };
    let due = doubted.into_iter().filter(is_due).min_by_key(|runner| last_read(runner));
    let shows_version = |runner: &&Runner| {
        let wait = if runner.job.is_some() { VERSION_PRINTED } else { STEADY };
        lacks_version && runner.is_current && runner.state == State::Working && has_run_for(runner, wait)
    };
    due.or_else(|| running().filter(|runner| last_read(runner).is_none()).find(shows_version))
}
