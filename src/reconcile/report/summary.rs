//! From a pool's runners to its report. No text here depends on the time, so a pool at rest causes no write.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::readiness::{INVALID_TEMPLATE, Readiness};
use super::status::{Condition, Status};
use crate::config::Cleanup;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::phase::Phase;
use crate::model::text;
use crate::reconcile::facts::pool::PoolView;
use crate::reconcile::timings::RECENT_FAILURE;

const MESSAGE_BYTES: usize = 1024;
const STALLED_PAUSE: &str = "ReplacementsNotStarting";

/// A reason and a message.
type Problem = (String, String);

#[derive(Debug, Default)]
pub struct Counts {
    pub working: usize,
    /// Of those that are working.
    pub busy: usize,
    pub starting: usize,
    pub queued: usize,
    pub causes: BTreeMap<Cause, usize>,
}

impl Counts {
    /// Without `with_tentative`, a runner whose trouble may yet pass counts as starting.
    pub fn of(view: &PoolView, with_tentative: bool) -> Self {
        let mut counts = Self::default();
        for runner in view.runners.iter().filter(|runner| runner.takes_jobs() && !runner.is_gone()) {
            match runner.state {
                State::Working => {
                    counts.working += 1;
                    counts.busy += usize::from(runner.phase == Phase::Busy);
                }
                State::Starting(_) => counts.starting += 1,
                State::Queued(_) => counts.queued += 1,
                State::Done | State::Blocked(_) => {}
            }
        }
        for (runner, diagnosis) in view.blocked() {
            if with_tentative || !diagnosis.tentative {
                *counts.causes.entry(diagnosis.cause).or_default() += 1;
            } else if runner.takes_jobs() && !runner.has_run && !runner.is_leaving() {
                counts.starting += 1;
            }
        }
        counts
    }

    fn commonest(&self, among: impl Fn(Cause) -> bool) -> Option<(Cause, usize)> {
        let causes = self.causes.iter().map(|(cause, count)| (*cause, *count));
        causes.filter(|(cause, _)| among(*cause)).min_by_key(|(_, count)| std::cmp::Reverse(*count))
    }
}

/// Whether a cause keeps a pod that exists from getting to work.
fn hinders_start(cause: Cause) -> bool {
    match cause.class() {
        Class::Creation | Class::Finished | Class::Pool => false,
        Class::Died => matches!(cause, Cause::RunnerExitedEarly | Cause::SidecarExited),
        _ => !matches!(cause, Cause::DeregistrationStalled | Cause::RunnerSpent),
    }
}

impl Status {
    /// Brings the counts and the conditions other than `Ready` up to date. `errors` are those of its template.
    pub(in crate::reconcile) fn summarise(
        &mut self,
        view: &PoolView,
        errors: Option<&str>,
        cleanup: &Cleanup,
        clock: &Clock,
    ) {
        let (counts, now) = (Counts::of(view, false), clock.now());
        let example =
            |cause: Cause| view.blocked().find(|(_, diagnosis)| diagnosis.cause == cause && !diagnosis.tentative);
        let verdict = |among: fn(Cause) -> bool| {
            let (cause, count) = counts.commonest(among)?;
            let (runner, diagnosis) = example(cause)?;
            let (count, evidence) = (text::count(count, "runner"), runner.settled_message(diagnosis));
            Some((cause.name().to_owned(), format!("{count} blocked. {} For example, {evidence}", diagnosis.advice())))
        };
        let just_failed = self.recent_failures.first().filter(|failure| {
            let is_fleeting = |cause: Cause| cause.class() == Class::Failed || cause == Cause::RunnerExitedEarly;
            Cause::from_name(&failure.cause).is_some_and(is_fleeting)
                && !clock.has_elapsed(failure.time, RECENT_FAILURE)
        });
        let just_failed = just_failed.map(|it| (it.cause.clone(), format!("{}: {}", it.runner, it.message)));
        let invalid = errors.map(|errors| (INVALID_TEMPLATE.to_owned(), errors.to_owned()));
        let commonest = counts.commonest(|_| true).and_then(|(cause, _)| example(cause));
        let commonest = commonest.map(|(runner, it)| (it.cause.name().to_owned(), runner.settled_message(it)));
        let of_pool = |diagnosis: &Diagnosis| (diagnosis.cause.name().to_owned(), diagnosis.message());
        let not_ready = self.readiness().filter(|it| it.ready == Some(false)).map(|it| (it.reason, it.message));
        // A pool that is not ready has one cause, by the same name wherever it is shown.
        let blocking = match (&view.failure, &not_ready) {
            (Some(failure), _) => Some(of_pool(failure)),
            (None, Some((reason, _))) if self.cause.as_ref() == Some(reason) && invalid.is_none() => {
                self.cause.clone().zip(self.message.clone())
            }
            (None, _) => not_ready,
        };
        let remedy = view.rollout_blocked.clone().map(|remedy| ("RolloutBlocked".to_owned(), remedy));
        let headlines = [blocking, remedy, commonest, just_failed.clone(), view.causes.first().map(of_pool)];
        let headline = headlines.into_iter().flatten().next();
        (self.cause, self.message) =
            headline.map(|(cause, message)| (cause, text::excerpt(&message, MESSAGE_BYTES))).unzip();

        if view.pool.object.is_some() {
            self.set("TemplateValid", invalid.is_none(), invalid, "NoErrors", now);
        } else {
            self.put("TemplateValid", "Unknown", "NoTemplate", "these runners share no template", now);
        }
        self.set_template_proven(now);
        let created = verdict(|cause| cause.class() == Class::Creation);
        self.set("PodsCreated", created.is_none(), created, "NoFailures", now);
        let starting = verdict(hinders_start).or(just_failed);
        self.set("PodsStarting", starting.is_none(), starting, "NoFailures", now);
        let paused = self.pause(view, clock);
        self.set("CleanupPaused", paused.is_some(), paused, "NotPaused", now);

        (self.working, self.starting, self.queued, self.blocked) =
            (counts.working, counts.starting, counts.queued, counts.causes.values().sum());
        (self.idle, self.busy, self.waiting_jobs) =
            (Some(counts.working - counts.busy), Some(counts.busy), Some(view.demand.waiting));
        self.causes = counts.causes.iter().map(|(cause, count)| (cause.name().to_owned(), *count)).collect();
        self.pool_causes =
            view.causes.iter().map(of_pool).map(|(cause, it)| (cause, text::excerpt(&it, MESSAGE_BYTES))).collect();
        self.cleanup = cleanup.excerpt(counts.causes.into_keys()).into();
    }

    fn set_template_proven(&mut self, now: Timestamp) {
        let Some(template) = self.template.clone() else { return };
        let is_of_runners = |name: &str| Cause::from_name(name).is_some_and(|cause| cause.class() != Class::Pool);
        let (status, reason, message) = match (&template.failure, template.proven_by.as_str()) {
            (Some(failure), _) if is_of_runners(&failure.cause) => ("False", &*failure.cause, &*failure.evidence),
            (_, "") => ("Unknown", "NotTried", "no runner of this template has worked yet"),
            (_, "Trial") => {
                ("True", "TrialPassed", "a trial started the runner program; the way to GitHub was not tried")
            }
            _ => ("True", "RunnerWorked", ""),
        };
        self.put("TemplateProven", status, reason, message, now);
    }

    fn pause(&self, view: &PoolView, clock: &Clock) -> Option<Problem> {
        let until = whole_seconds(self.budget.paused_until()?);
        let is_stalled = self.budget.is_stalled(&view.peers(clock), clock.now());
        let message =
            format!("no replacement of the last three removed runners has started; the next attempt is at {until}");
        Some((if is_stalled { STALLED_PAUSE } else { "AwaitingReplacements" }.to_owned(), message))
    }

    /// The message of a pause that is more than the wait for replacements that are about to start.
    pub fn stalled_pause(&self) -> Option<&str> {
        let pause = self.condition("CleanupPaused").filter(|pause| pause.reason == STALLED_PAUSE)?;
        Some(&pause.message)
    }

    pub(in crate::reconcile) fn set_readiness(&mut self, readiness: &Readiness, now: Timestamp) {
        let status = readiness.ready.map_or("Unknown", |ready| if ready { "True" } else { "False" });
        self.put("Ready", status, &readiness.reason, &readiness.message, now);
    }

    /// Without a problem, the reason is `otherwise`.
    fn set(&mut self, name: &str, holds: bool, problem: Option<Problem>, otherwise: &str, now: Timestamp) {
        let (reason, message) = problem.unwrap_or_else(|| (otherwise.to_owned(), String::new()));
        self.put(name, if holds { "True" } else { "False" }, &reason, &message, now);
    }

    fn put(&mut self, name: &str, status: &str, reason: &str, message: &str, now: Timestamp) {
        let last_transition_time = self
            .condition(name)
            .filter(|old| old.status == status)
            .map_or(whole_seconds(now), |old| old.last_transition_time);
        let condition = Condition {
            r#type: name.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: text::excerpt(message, MESSAGE_BYTES),
            last_transition_time,
        };
        match self.conditions.iter_mut().find(|old| old.r#type == name) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }
}
