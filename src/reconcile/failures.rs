//! Follows each failure from its first sight until it is told and counted, once.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::facts::listener::ListenerState;
use super::facts::logs::LogCache;
use super::facts::pool::PoolView;
use super::facts::runner::Runner;
use super::notices::Outbox;
use super::report::Status;
use super::timings::{DEATH_SETTLE, NEWS_LIFE};
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::Uid;
use crate::systems::Exits;

#[derive(Debug, Default)]
pub struct FailureTracker {
    /// When each death was first seen, by the uid of the pod or else its owner.
    deaths_seen: HashMap<Uid, Timestamp>,
    /// The failed pods that are counted among the pool's consecutive failures.
    counted: HashSet<Uid>,
}

/// Where failures go.
pub struct Records<'a> {
    pub status: &'a mut Status,
    pub outbox: &'a mut Outbox,
    pub logs: &'a LogCache,
}

impl FailureTracker {
    pub fn seen_dead(&self, runner: &Runner) -> Option<Timestamp> {
        self.deaths_seen.get(&runner.meta().id.uid).copied()
    }

    pub fn retain(&mut self, is_present: impl Fn(&Uid) -> bool) {
        self.deaths_seen.retain(|uid, _| is_present(uid));
        self.counted.retain(is_present);
    }

    /// Says whether a death is yet to be judged whose pod has gone.
    pub fn follow(&mut self, view: &PoolView, records: &mut Records<'_>, clock: &Clock) -> bool {
        let (now, mut is_settling) = (clock.now(), false);
        let mut is_settled = |seen: &mut HashMap<Uid, Timestamp>, uid: &Uid, is_gone: bool| {
            let is_settled = clock.has_elapsed(*seen.entry(Uid::clone(uid)).or_insert(now), DEATH_SETTLE);
            is_settling |= is_gone && !is_settled;
            is_settled
        };
        for listener in &view.listeners {
            let (ListenerState::Ended(own) | ListenerState::Blocked(own)) = &listener.state else { continue };
            let meta = &listener.pod.meta;
            let has_failed = match listener.state {
                ListenerState::Ended(_) => is_settled(&mut self.deaths_seen, &meta.id.uid, listener.is_gone),
                _ => own.cause.class() == Class::Failed,
            };
            if has_failed && self.counted.insert(Uid::clone(&meta.id.uid)) {
                let failing = Diagnosis { cause: Cause::ListenerFailing, ..Diagnosis::clone(own) };
                records.status.failing_listeners.get_or_insert_default().add(meta, &failing, now);
            }
            // One end of a listener is no news. The pool's condition tells of several.
            if own.cause != Cause::ListenerFailing && !own.tentative {
                records.outbox.add_listener_failure(&listener.pod, own, now);
            }
        }
        for runner in &view.runners {
            let (meta, uid) = (runner.meta(), &runner.meta().id.uid);
            let Some(diagnosis) = runner.diagnosis().filter(|it| !runner.repeats && it.cause != Cause::JobsNotTaken)
            else {
                self.deaths_seen.remove(uid);
                continue;
            };
            if runner.is_past && clock.has_elapsed(diagnosis.since.unwrap_or(meta.created), NEWS_LIFE) {
                continue;
            }
            let keeps_text = view.traits().is_some_and(|traits| traits.keeps_log_text);
            let may_change = match diagnosis.cause.class() {
                Class::Died | Class::Pool => !runner.running || keeps_text,
                _ => keeps_text,
            };
            let waits = may_change || diagnosis.cause.class() == Class::Failed;
            if waits && !is_settled(&mut self.deaths_seen, uid, runner.is_gone()) && may_change {
                continue;
            }
            let is_attempt = is_failed_attempt(runner, diagnosis);
            if is_attempt && self.counted.insert(Uid::clone(uid)) {
                records.status.failing_runners.get_or_insert_default().add(meta, diagnosis, now);
            }
            let repeats = records.status.failing_runners.as_ref().is_some_and(|failures| failures.is_repeated());
            if !diagnosis.tentative || (is_attempt && repeats) {
                let last_lines = records.logs.get(uid).map(|entry| entry.read.last_lines.as_slice());
                records.outbox.add_failure(runner, diagnosis, last_lines.unwrap_or_default(), now);
            }
        }
        is_settling
    }
}

/// Whether a pod of the present template ended by itself before it got to work, so that its controller tries another.
fn is_failed_attempt(runner: &Runner, diagnosis: &Diagnosis) -> bool {
    let ended_idle = match diagnosis.cause {
        Cause::RunnerExitedEarly | Cause::RunnerOutOfMemory => runner.job.is_none() && !runner.ended_unexplained,
        cause => cause.class() == Class::Failed && cause != Cause::RunnerRestartLoop,
    };
    ended_idle && runner.is_current && !runner.was_disrupted() && runner.ownership.exits != Exits::WithItsWork
}
