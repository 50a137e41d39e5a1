//! The plan for one pool: what to write, what to remove, and when to look again.

use std::collections::HashSet;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::budget::Permit;
use super::dry_run::validity_key;
use super::readiness::{self, Readiness};
use super::report::{ReportChange, StoredReport};
use super::state::{PoolState, Standing};
use super::{CleanupDecision, DryRun, Notice, PoolView, Runner, diagnose_runners};
use crate::config::{CleanupMode, Config};
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, after};
use crate::model::diagnosis::Diagnosis;
use crate::model::kind::Kind;
use crate::model::observed::{EventReason, Id, Uid};
use crate::model::text;
use crate::store::PoolSnapshot;
use crate::systems::{Duty, Exits};

/// How long a death waits for its log, and for the other watches to show whether the runner had a job.
const DEATH_SETTLE: SignedDuration = SignedDuration::from_secs(2);
/// How long a controller gets to deal with a failed pod once that shows. The kubelet may report a failure late.
const CONTROLLER_TURN: SignedDuration = SignedDuration::from_secs(10);
/// A failure from before this, of a pod that holds nothing up, is no news.
const NEWS_LIFE: SignedDuration = SignedDuration::from_mins(10);
/// Runners that start this close together are one batch, of which some may show their job too late.
const BATCH: SignedDuration = SignedDuration::from_secs(10);
/// Where no object shows whether a runner had a job, the end of the log of a run this short does.
const BRIEF_RUN: SignedDuration = SignedDuration::from_mins(1);
/// Of each kind of action. Carrying one out leads to a new plan, which has the next.
const MOST_ACTIONS: usize = 32;

pub struct Inputs<'a> {
    pub snapshot: &'a PoolSnapshot<'a>,
    pub report: Option<&'a StoredReport>,
    pub visibility: Visibility<'a>,
    pub config: &'a Config,
    pub role: Role<'a>,
}

/// How far the snapshot can be trusted.
#[derive(Clone, Copy)]
pub struct Visibility<'a> {
    /// The resources that the pool cannot be judged without, and that cannot be read.
    pub unread: Option<&'a str>,
    /// Whether the pods of a namespace are seen. The empty name asks about all namespaces.
    pub sees: &'a dyn Fn(&str) -> bool,
    /// Whether RunnerReports are known, and can be written.
    pub has_reports: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    /// It acts, for the install of this name.
    Leader(&'a str),
    /// It only keeps the failures that it sees, in case it has to take over.
    Standby,
    /// It answers a person, once.
    Reader,
}

#[derive(Debug)]
pub enum Action {
    ReadLog {
        pod: Id,
        container: CompactString,
    },
    /// The status to store is the pool state's.
    Report(ReportChange),
    /// `pool` is the pool's object, or else its report.
    Record {
        notice: Box<Notice>,
        pool: Option<Id>,
    },
    PatchStatus {
        object: Id,
        patch: Value,
    },
    DryRun(DryRun),
    Remove(Box<Runner>),
}

pub struct Plan {
    pub view: PoolView,
    pub actions: Vec<Action>,
    /// Whether the pool is this replica's to speak for.
    pub is_ours: bool,
    /// A death is yet to be judged, so the pods that have gone are still needed.
    pub is_settling: bool,
    /// When the plan may differ although no object has changed.
    pub look_again: Option<Timestamp>,
}

/// Brings `state` up to date, and says what is to be done.
pub fn plan(inputs: &Inputs<'_>, state: &mut PoolState, now: Timestamp) -> Plan {
    let clock = Clock::at(now);
    let standing = match inputs.role {
        Role::Leader(install) => state.standing(inputs.report, install, &clock),
        Role::Standby | Role::Reader => Standing::Yielded,
    };
    state.adopt(inputs.snapshot, inputs.report, now);
    let is_ours = standing != Standing::Yielded;
    let is_blind = inputs.visibility.unread.is_some() && !matches!(inputs.role, Role::Reader);
    let runners = if is_blind { Vec::new() } else { diagnose_runners(inputs.snapshot, state, inputs.config, &clock) };
    let mut planner = Planner {
        inputs,
        view: PoolView::new(inputs.snapshot, runners),
        state,
        clock: &clock,
        actions: Vec::new(),
        is_settling: false,
    };
    match inputs.role {
        Role::Reader => planner.judge(),
        Role::Leader(install) if is_ours => planner.lead(install, is_blind),
        _ if is_blind => {}
        _ => {
            planner.note_failures();
            planner.state.outbox.close();
            planner.state.outbox.expire_on_standby(&clock);
        }
    }
    let Planner { view, mut actions, is_settling, .. } = planner;
    actions.retain(|action| standing == Standing::Ours || (is_ours && matches!(action, Action::Report(_))));
    Plan { view, actions, is_ours, is_settling, look_again: clock.next_change() }
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    view: PoolView,
    state: &'a mut PoolState,
    clock: &'a Clock,
    actions: Vec<Action>,
    is_settling: bool,
}

impl Planner<'_> {
    fn lead(&mut self, install: &str, is_blind: bool) {
        install.clone_into(&mut self.state.status.managed_by);
        if let Some(unread) = self.inputs.visibility.unread.filter(|_| is_blind) {
            // What was wrong is not known to be right again.
            if self.state.status.readiness().is_none_or(|before| before.ready != Some(false)) {
                self.state.status.set_readiness(&unseen(unread), self.clock.now());
            }
        } else {
            self.note_failures();
            self.state.outbox.list_failures(&mut self.state.status);
            self.observe_budget();
            self.judge();
            self.note_pool();
            self.mark_and_remove();
            self.state.outbox.close();
            self.state.outbox.expire(self.clock);
            let due = self.state.dry_runs.due(&self.view, self.inputs.config.cluster.dry_run, self.clock);
            self.actions.extend(due.into_iter().map(Action::DryRun));
        }
        self.write_report_and_events();
    }

    /// Enters each failure in the outbox, and each failed pod in its streak.
    fn note_failures(&mut self) {
        let (state, clock, now) = (&mut *self.state, self.clock, self.clock.now());
        let present: HashSet<&str> =
            self.view.runners.iter().flat_map(|it| [&*it.meta().id.uid, &it.identity().id.uid]).collect();
        state.last_words.retain(|uid, _| present.contains(&**uid));
        state.deaths_seen.retain(|uid, _| present.contains(&**uid));
        state.counted.retain(|uid| present.contains(&**uid));
        state.outbox.announced.retain(|uid, _| present.contains(&**uid));
        state.lost_jobs.retain(|uid, _| present.contains(&**uid));
        let with_job = self.view.runners.iter().filter(|runner| runner.job().is_some() && !runner.repeats);
        state.last_good =
            with_job.filter_map(Runner::last_pod).map(|pod| pod.meta.created).fold(state.last_good, Timestamp::max);

        for runner in &self.view.runners {
            let uid = &runner.meta().id.uid;
            let Some(diagnosis) = runner.diagnosis().filter(|_| !runner.repeats) else {
                state.deaths_seen.remove(uid);
                continue;
            };
            if runner.is_past && clock.has_elapsed(diagnosis.since.unwrap_or(runner.meta().created), NEWS_LIFE) {
                continue;
            }
            if diagnosis.cause.class() == Class::Failed {
                state.deaths_seen.entry(Uid::clone(uid)).or_insert(now);
            }
            if matches!(diagnosis.cause.class(), Class::Died | Class::Pool) && !runner.running {
                let seen = *state.deaths_seen.entry(Uid::clone(uid)).or_insert(now);
                if self.inputs.config.log_tail && !state.last_words.contains_key(uid) {
                    self.actions.extend(read_log(runner, diagnosis));
                }
                if runner.job().is_some() && runner.last_pod().is_some() {
                    state.lost_jobs.insert(Uid::clone(&runner.identity().id.uid), (Uid::clone(uid), diagnosis.clone()));
                }
                if !clock.has_elapsed(seen, DEATH_SETTLE) {
                    self.is_settling |= runner.is_gone();
                    continue;
                }
            }
            if is_failed_attempt(runner, diagnosis) && state.counted.insert(Uid::clone(uid)) {
                let batch = if diagnosis.tentative { BATCH } else { SignedDuration::ZERO };
                match runner.ownership.duty {
                    Duty::Listener => {
                        state.status.failing_listeners.get_or_insert_default().add(runner, diagnosis, now);
                    }
                    _ if runner.meta().created < after(state.last_good, batch) => {}
                    _ => state.status.failing_runners.get_or_insert_default().add(runner, diagnosis, now),
                }
            }
            let repeats = state.status.failing_runners.as_ref().is_some_and(|streak| streak.is_repeated());
            let is_firm = !diagnosis.tentative || (diagnosis.cause == Cause::RunnerExitedEarly && repeats);
            // One end of a listener is no news. The pool's condition tells of several.
            if is_firm && diagnosis.cause != Cause::ListenerFailing {
                state.outbox.add_failure(runner, diagnosis, now);
            }
        }
    }

    fn observe_budget(&mut self) {
        let budget = &mut self.state.status.budget;
        let peers = if budget.awaits_replacements() { self.view.peers(self.clock) } else { Vec::new() };
        budget.observe(&self.view.template, &peers, self.clock.now());
        budget.note_deadlines(self.clock);
    }

    /// Brings the status up to date with the verdict on the pool.
    fn judge(&mut self) {
        let (state, clock) = (&mut *self.state, self.clock);
        for (streak, duty) in
            [(&mut state.status.failing_runners, Duty::Runner), (&mut state.status.failing_listeners, Duty::Listener)]
        {
            let peers = self.view.runners.iter().filter(|runner| runner.ownership.duty == duty);
            streak.take_if(|streak| streak.is_over(peers, clock));
        }
        // The cluster has the last word on a template. Until it is had, the built-in rules decide.
        let errors = self.view.pool.object.as_ref().map(|pool| {
            let checked = state.dry_runs.validity.as_ref().filter(|known| known.key == validity_key(pool));
            state.status.checked_template =
                checked.filter(|known| !known.unanswered).map(|known| known.key.clone()).unwrap_or_default();
            checked.map_or_else(|| pool.errors.as_deref().map(str::to_owned), |known| known.errors.clone())
        });
        let before = state.status.readiness();
        let mut verdict =
            readiness::assess(&mut self.view, errors.as_ref().and_then(Option::as_deref), self.inputs, state, clock);
        if let Some(unread) = self.inputs.visibility.unread.filter(|_| verdict.ready != Some(false)) {
            verdict = unseen(unread);
        }
        state.status.set_readiness(&verdict, clock.now());
        state.status.summarise(&self.view, errors.as_ref().map(Option::as_deref), &self.inputs.config.cleanup, clock);
        state.has_history = true;

        let was_failing = before.filter(|before| before.ready == Some(false));
        let (reason, topic, text) = match (was_failing, verdict.ready) {
            (None, Some(false)) => (EventReason::PoolNotReady, verdict.reason, verdict.message),
            (Some(before), Some(false)) if before.reason != verdict.reason => {
                (EventReason::PoolNotReady, verdict.reason, verdict.message)
            }
            (Some(before), Some(true)) => {
                (EventReason::PoolReady, before.reason, "the pool can run jobs again".to_owned())
            }
            _ => return,
        };
        state.outbox.add(Notice::about_pool(reason, &topic, format!("{topic}: {text}"), clock.now()));
    }

    fn note_pool(&mut self) {
        let pause = self.state.status.stalled_pause().map(|message| (EventReason::CleanupPaused, message.to_owned()));
        let lag = self.view.rollout_blocked.clone().map(|remedy| (EventReason::RolloutBlocked, remedy));
        for (reason, text) in pause.into_iter().chain(lag) {
            let notice = Notice::about_pool(reason, &text::digest(&text), text, self.clock.now());
            self.state.outbox.add_once(reason.name().to_owned(), |_| notice);
        }
    }

    fn mark_and_remove(&mut self) {
        let (cleanup, now) = (&self.inputs.config.cleanup, self.clock.now());
        // A mark tells the next leader that the Events are written, so it comes after them.
        let unrecorded = self.state.outbox.waiting_subjects();
        let (mut marks, mut due) = (Vec::new(), Vec::new());
        for runner in self.view.runners.iter().rev() {
            let wanted = self.state.outbox.marks(runner, now);
            let is_recorded = !unrecorded.contains(&runner.meta().id.uid);
            let is_marked = !wanted
                .iter()
                .any(|mark| matches!(mark, Action::PatchStatus { object, .. } if object.kind == Kind::Pod));
            if (is_recorded || runner.diagnosis().is_none()) && marks.len() < MOST_ACTIONS {
                marks.extend(wanted);
            }
            let CleanupDecision::Due { at, held: None } = runner.cleanup_decision(cleanup, now) else { continue };
            let seen_dead = self.state.deaths_seen.get(&runner.meta().id.uid);
            let at = seen_dead.map_or(at, |seen| at.max(after(*seen, CONTROLLER_TURN)));
            if !self.clock.has_reached(at) || runner.firm_diagnosis().is_none() {
                continue;
            }
            if cleanup.mode != CleanupMode::Act {
                self.state.outbox.add_spared_removal(runner, now);
            } else if is_recorded && is_marked && self.inputs.visibility.has_reports {
                let permit =
                    self.state.status.budget.permit(runner.replaced_in().is_some(), cleanup.pool_per_minute, now);
                due.extend((permit == Permit::Granted).then_some((at, runner)));
            }
        }
        due.reverse();
        due.sort_by_key(|(at, _)| *at);
        self.actions.extend(marks);
        self.actions
            .extend(due.into_iter().take(MOST_ACTIONS).map(|(_, runner)| Action::Remove(Box::new(runner.clone()))));
    }

    fn write_report_and_events(&mut self) {
        let (inputs, pool) = (self.inputs, &self.view.pool);
        let change =
            inputs.visibility.has_reports.then(|| ReportChange::between(inputs.report, pool, self.state, self.clock));
        let change = change.flatten();
        // Runners without a pool get their report first, since it takes their pool's Events.
        let target = pool.object.as_ref().map(|object| &object.meta.id).or(inputs.report.map(|report| &report.meta.id));
        if target.is_some() || change.is_none() {
            let record = |notice: &Notice| Action::Record { notice: Box::new(notice.clone()), pool: target.cloned() };
            self.actions.extend(self.state.outbox.next(MOST_ACTIONS).into_iter().map(record));
        }
        self.actions.extend(change.map(Action::Report));
    }
}

fn unseen(resources: &str) -> Readiness {
    Readiness::unseen(&format!("{resources} cannot be read, so nothing is known of its runners"))
}

/// Only the log of a listener, or of a runner that had no job, is ever read.
fn read_log(runner: &Runner, diagnosis: &Diagnosis) -> Option<Action> {
    let (started, ended) = runner.ran;
    let was_brief = started.zip(ended).is_some_and(|(started, ended)| ended.duration_since(started) <= BRIEF_RUN);
    let had_no_job =
        diagnosis.cause == Cause::RunnerExitedEarly && (runner.ownership.exits == Exits::AfterKnownJob || was_brief);
    let pod = runner.pod().filter(|_| had_no_job || diagnosis.cause == Cause::ListenerFailing)?;
    Some(Action::ReadLog { pod: pod.meta.id.clone(), container: runner.ownership.runner_container?.into() })
}

/// Whether its pod ended before it got to work, and its controller answers that with another pod.
fn is_failed_attempt(runner: &Runner, diagnosis: &Diagnosis) -> bool {
    let ended_idle = match diagnosis.cause {
        Cause::ListenerFailing | Cause::RunnerExitedEarly | Cause::RunnerOutOfMemory => runner.job().is_none(),
        cause => cause.class() == Class::Failed && cause != Cause::RunnerRestartLoop,
    };
    ended_idle && (runner.ownership.duty == Duty::Listener || runner.ownership.exits != Exits::WithItsWork)
}
