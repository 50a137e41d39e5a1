//! Trials of a template: when one is due, what its pod shows, and what its outcome means.

use jiff::Timestamp;

use super::diagnose::pod::PodDiagnoser;
use super::facts::phases;
use super::facts::pool::PoolView;
use super::readiness::supply;
use super::report::template::TemplateRecord;
use super::timings::{TRIAL_DELAY, TRIAL_RETRY};
use crate::config::Config;
use crate::model::annotations::RUNNER;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::Pod;
use crate::model::phase::Phase;
use crate::model::runner_version::RunnerVersion;
use crate::store::Store;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrialRequest {
    /// The revision that is to be tried.
    pub template: String,
    /// How many trials of it have ended before.
    pub attempt: u32,
}

#[derive(Debug)]
pub struct TrialOutcome {
    pub template: String,
    pub at: Timestamp,
    pub result: TrialResult,
}

#[derive(Debug)]
pub enum TrialResult {
    Passed { version: Option<RunnerVersion> },
    Failed(Box<Diagnosis>),
    Inconclusive,
}

#[derive(Debug)]
pub struct PodInspection {
    pub phase: Phase,
    pub diagnosis: Option<Diagnosis>,
    /// Whether waiting will not mend what the diagnosis says.
    pub is_certain: bool,
}

/// What the watcher would say of a pod in `store` that no CI system claims.
pub fn inspect_pod(store: &Store, pod: &Pod, config: &Config, now: Timestamp) -> PodInspection {
    let clock = Clock::at(now);
    let diagnoser = PodDiagnoser::new(store, pod, Some(RUNNER), &config.cleanup, &clock);
    let phase = match (diagnoser.runner_is_running(), diagnoser.runner_has_run() || pod.has_ended()) {
        (true, _) => Phase::Connecting,
        (false, true) => Phase::Ending,
        (false, false) => phases::before_running(pod).0,
    };
    let diagnosis = if let State::Blocked(diagnosis) = diagnoser.diagnose() { Some(*diagnosis) } else { None };
    let is_certain = diagnosis.as_ref().is_some_and(|it| !it.tentative && supply::is_conclusive(it.cause));
    PodInspection { phase, diagnosis, is_certain }
}

/// The trial that is due, if no runner is there to try the template.
pub(super) fn due(view: &PoolView, template: &TemplateRecord, clock: &Clock) -> Option<TrialRequest> {
    let is_wanted = view.traits().is_some_and(|traits| traits.wants_trials) && !view.is_leaving();
    let is_open = if template.failure.is_some() { can_be_overturned(template) } else { !template.is_proven() };
    if !is_wanted || !is_open || view.current().any(|runner| !runner.is_leaving()) {
        return None;
    }
    let is_due = match template.last_trial.max(template.failure.as_ref().map(|failure| failure.at)) {
        Some(last) => clock.has_elapsed(last, TRIAL_RETRY),
        None => clock.has_elapsed(template.changed_at.unwrap_or(view.pool.object.as_ref()?.meta.created), TRIAL_DELAY),
    };
    is_due.then(|| TrialRequest { template: template.revision.clone(), attempt: template.trials })
}

/// A trial ends before it would connect, so it cannot disprove what real runners showed after that.
fn can_be_overturned(template: &TemplateRecord) -> bool {
    template.failure.as_ref().is_none_or(|failure| {
        let is_beyond_trial = |cause: Cause| {
            matches!(cause.class(), Class::Died | Class::Pool)
                || matches!(cause, Cause::RunnerNotConnected | Cause::NotRegistered)
        };
        template.last_trial.is_some_and(|last| last >= failure.at)
            || !Cause::from_name(&failure.cause).is_some_and(is_beyond_trial)
    })
}

pub(super) fn record(template: &mut TemplateRecord, outcome: TrialOutcome) {
    match outcome.result {
        TrialResult::Passed { version } => {
            if can_be_overturned(template) {
                template.failure = None;
            }
            if !template.is_proven() {
                "Trial".clone_into(&mut template.proven_by);
            }
            if let Some(version) = version {
                template.runner_version = version.to_string();
            }
        }
        // A real runner may have got there first.
        TrialResult::Failed(diagnosis) if !template.is_proven() || template.failure.is_some() => {
            let evidence = format!("a trial of its template failed: {}", diagnosis.message());
            template.fail(&Diagnosis::new(diagnosis.cause, evidence, None).advising(diagnosis.advice()), outcome.at);
        }
        TrialResult::Failed(_) | TrialResult::Inconclusive => {}
    }
    (template.trials, template.last_trial) = (template.trials.saturating_add(1), Some(whole_seconds(outcome.at)));
}
