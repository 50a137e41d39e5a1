//! Turns what becomes of a pool and its runners into its history, and into observations for metrics and the log.

use std::collections::HashMap;

use jiff::Timestamp;

use super::facts::pool::PoolView;
use super::facts::runner::Runner;
use super::report::history::{Episode, History, JobRecord};
use super::report::readiness::{NOT_SEEN, Readiness};
use super::timings::{AFTER_EPISODE, DEATH_SETTLE, NEWS_LIFE, SHORTEST_EPISODE, SHORTEST_GAP, SLOW_START};
use crate::model::cause::Cause;
use crate::model::clock::{Clock, after, whole_seconds};
use crate::model::observed::Uid;
use crate::model::phase::{Phase, PhaseSeconds};
use crate::model::text;

const MESSAGE_BYTES: usize = 200;

/// Something that happens once to a runner.
#[derive(Debug)]
pub enum Observation {
    Started(PhaseSeconds),
    Interrupted(Cause),
    /// `outcome` is a cause, `JobEnded` or `NoJob`.
    Ended {
        record: Box<JobRecord>,
        outcome: &'static str,
    },
}

#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
struct Noted {
    start: bool,
    job: bool,
    interruption: bool,
    end: bool,
}

/// What has been entered of each pod.
#[derive(Debug, Default)]
pub struct Ledger {
    noted: HashMap<Uid, Noted>,
    has_begun: bool,
}

impl Ledger {
    pub fn record_runners(&mut self, view: &PoolView, history: &mut History, clock: &Clock) -> Vec<Observation> {
        let (now, mut observations) = (clock.now(), Vec::new());
        let earlier = std::mem::take(&mut self.noted);
        // What was over before the first plan has been counted by an earlier process, or by none.
        let is_news = std::mem::replace(&mut self.has_begun, true);
        for runner in view.runners.iter().filter(|runner| runner.phase >= Phase::Idle) {
            let uid = &runner.meta().id.uid;
            let mut noted = earlier.get(uid).copied().unwrap_or_default();
            let is_first = |flag: &mut bool, holds: bool| holds && !std::mem::replace(flag, true);
            // A pod that was made anew has the job's fields still, also once it is deleted and no longer called spent.
            if runner.cause() == Some(Cause::RunnerSpent) {
                (noted.start, noted.job) = (true, true);
            }
            let has_started = runner.takes_jobs() && runner.ran.0.is_some();
            let has_job = has_started && runner.job_taken().is_some();
            if is_first(&mut noted.start, has_job || (has_started && runner.phase == Phase::Idle)) && is_news {
                let phases = runner.phase_seconds(now);
                history.hour(now).add_start(&phases);
                observations.push(Observation::Started(phases));
            }
            if is_first(&mut noted.job, has_job) && is_news {
                let (hour, record) = (history.hour(now), JobRecord::of(runner, now));
                hour.jobs = hour.jobs.saturating_add(1);
                if has_waited(&record, history) {
                    history.put_job(record);
                }
            }
            // The other watches get a moment to show how it ended.
            let since = runner.diagnosis().and_then(|diagnosis| diagnosis.since);
            let is_settled = since.is_none_or(|since| clock.has_elapsed(since, DEATH_SETTLE));
            if let Some(cause) = runner.interruption().map(|diagnosis| diagnosis.cause)
                && is_first(&mut noted.interruption, is_settled)
                && !(runner.is_past && since.is_some_and(|since| now > after(since, NEWS_LIFE)))
            {
                let record = JobRecord::of(runner, now);
                if history.job(&record.runner).is_none_or(|known| known.cause.is_empty()) {
                    history.hour(now).add_interruption(cause.name());
                    history.put_job(record);
                    observations.push(Observation::Interrupted(cause));
                }
            }
            let has_ended =
                runner.last_pod().is_some_and(|pod| !pod.phase.is_empty() && (runner.is_gone() || pod.has_ended()));
            // A runner with a job may turn out to have lost it for as long as its pod stays.
            let may_change = runner.ownership.owner_is_runner && !runner.is_gone();
            if is_first(&mut noted.end, runner.takes_jobs() && has_ended && is_settled && !may_change) && is_news {
                let record = JobRecord::of(runner, now);
                if history.job(&record.runner).is_some_and(|known| known.cause.is_empty()) {
                    history.put_job(record.clone());
                }
                let outcome = if has_job { "JobEnded" } else { "NoJob" };
                let outcome = runner.firm_diagnosis().map_or(outcome, |diagnosis| diagnosis.cause.name());
                observations.push(Observation::Ended { record: Box::new(record), outcome });
            }
            self.noted.insert(Uid::clone(uid), noted);
        }
        // One that is on its way again keeps what was noted of it.
        let returned = view.runners.iter().filter(|runner| runner.phase < Phase::Idle && runner.has_run);
        self.noted.extend(
            returned
                .filter_map(|it| earlier.get_key_value(&it.meta().id.uid))
                .map(|(uid, noted)| (Uid::clone(uid), *noted)),
        );
        observations
    }
}

/// Whether a job has waited for its runner, or was taken at the end of a time in which jobs did.
fn has_waited(record: &JobRecord, history: &History) -> bool {
    let taken = record.started_at;
    let held_it_up = |episode: &Episode| {
        let has_lasted = episode.kind == Episode::NOT_READY || after(episode.from, SHORTEST_EPISODE) <= taken;
        episode.kind != Episode::NOT_WATCHED && has_lasted && episode.overlaps(after(taken, -AFTER_EPISODE), taken)
    };
    i64::from(record.phases.start()) > SLOW_START.as_secs()
        || history.episodes.iter().any(|episode| held_it_up(episode))
}

impl JobRecord {
    pub fn of(runner: &Runner, now: Timestamp) -> Self {
        let (job, interruption) = (runner.job.as_deref(), runner.interruption());
        let run = runner.ownership.owner.as_ref().filter(|_| runner.ownership.is_one_job);
        let own_name = run.map(|run| run.meta.id.name.clone());
        let taken = runner.job_taken().or(job.and_then(|job| job.since)).unwrap_or(runner.meta().created);
        let ended = interruption.and_then(|diagnosis| diagnosis.since).or(runner.ran.1).unwrap_or(now);
        let is_own_start = runner.takes_jobs() && runner.cause() != Some(Cause::RunnerSpent);
        Self {
            runner: runner.job_holder().id.name.clone(),
            job: job.map(|job| job.name.clone()).or(own_name).unwrap_or_default(),
            repository: job.map(|job| job.repository.clone()).unwrap_or_default(),
            run_id: job.and_then(|job| job.run),
            started_at: whole_seconds(taken),
            ended_at: (runner.phase == Phase::Ending || interruption.is_some()).then(|| whole_seconds(ended)),
            cause: interruption.map_or("", |diagnosis| diagnosis.cause.name()).into(),
            message: interruption.map(|it| text::excerpt(&it.summary(), MESSAGE_BYTES)).unwrap_or_default().into(),
            phases: if is_own_start { runner.phase_seconds(now) } else { PhaseSeconds::default() },
            slowest_container: runner.last_pod().and_then(|pod| pod.slowest_init.clone()).unwrap_or_default(),
        }
    }
}

/// Follows the times in which the pool is not ready, at its maximum, or out of sight.
pub fn record_episodes(history: &mut History, view: &PoolView, readiness: &Readiness, is_blind: bool, now: Timestamp) {
    let began = view.failure.as_ref().and_then(|failure| failure.since).unwrap_or(now);
    history.follow(Episode::NOT_READY, readiness.is_failing().then_some((&readiness.reason, began)), now);
    history.follow(Episode::AT_MAXIMUM, view.demand.is_at_maximum.then_some(("", now)), now);
    history.follow(Episode::NOT_WATCHED, is_blind.then_some((NOT_SEEN, now)), now);
    history.expire(now);
}

/// Enters the time in which nothing watched, for a pool whose report is older than that.
pub fn record_gap(history: &mut History, (from, to): (Timestamp, Timestamp), report_created: Timestamp) {
    let (from, to) = (whole_seconds(from), whole_seconds(to));
    let is_known = history.episodes.iter().any(|episode| episode.kind == Episode::NOT_WATCHED && episode.from >= from);
    if report_created <= from && after(from, SHORTEST_GAP) <= to && !is_known {
        history.add_episode(Episode { kind: Episode::NOT_WATCHED.into(), cause: "".into(), from, to: Some(to) });
    }
}
