//! Asks the four questions about a pool, and brings its status up to date with the answers.

use super::facts::pool::{PoolView, Role, Visibility};
use super::readiness::{self, Answer, intake, sight, supply, template};
use super::state::PoolState;
use super::timings::{ROLLOUT, STEADY};
use crate::config::Config;
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::phase::Phase;

pub struct Judge<'a> {
    pub visibility: &'a Visibility<'a>,
    pub config: &'a Config,
    pub role: Role<'a>,
    pub clock: &'a Clock,
}

impl Judge<'_> {
    pub fn judge(&self, view: &mut PoolView, state: &mut PoolState) {
        let clock = self.clock;
        // A person sees less than the watcher, so only that withdraws what its report says.
        if self.role != Role::Reader || state.is_one_look {
            self.withdraw_what_is_over(view, state);
        }
        if let Some(listener) = view.listeners.last() {
            state.status.listener_namespace = listener.pod.meta.id.namespace.to_string();
        }
        let pool = view.pool.object.clone();
        let (errors, checked) = pool.as_ref().map_or((None, ""), |pool| template::errors(pool, &state.dry_runs));
        let (errors, status) = (errors.map(str::to_owned), &mut state.status);
        checked.clone_into(&mut status.checked_template);

        let (since, has_history) = (state.intake_since, state.has_history);
        let (visibility, role) = (self.visibility, self.role);
        let (intake, intake_since) =
            intake::Question { view, status, visibility, role, since, has_history, clock }.ask();
        let answers = [
            sight::ask(visibility),
            template::ask(errors.as_deref().filter(|_| !view.is_leaving())),
            intake,
            supply::Question { view, status, dry_runs: &state.dry_runs, clock }.ask(),
        ];
        let before = status.readiness();
        let was_ready = before.as_ref().is_some_and(|before| before.ready == Some(true));
        let (verdict, failure) = readiness::conclude(&answers, was_ready);
        if role == Role::Reader || readiness::settle(&verdict, before.as_ref(), &mut state.differs_since, clock) {
            status.set_readiness(&verdict, clock.now());
            view.failure = failure.cloned();
            let unserved = answers.last().and_then(Answer::diagnosis).filter(|_| role != Role::Reader);
            if let Some((template, failure)) = status.template.as_mut().zip(unserved) {
                template.fail(failure, clock.now());
            }
        }

        let is_of_pool = |cause: Cause| cause.class() == Class::Pool || cause == Cause::RunnerExitedEarly;
        view.causes.extend(answers.iter().filter_map(Answer::diagnosis).filter(|it| is_of_pool(it.cause)).cloned());
        view.causes.extend(view.outline.notes.iter().cloned());
        view.causes.extend(intake::spare_listener(view, status));
        (state.intake_since, state.has_history) = (intake_since, true);
        view.rollout_blocked = self.blocked_rollout(view, state);
        state.store_waits(clock);
        state.status.summarise(view, errors.as_deref(), &self.config.cleanup, clock);
    }

    /// Drops the failures that a runner or a listener has since disproved, and notes a template that has worked.
    fn withdraw_what_is_over(&self, view: &PoolView, state: &mut PoolState) {
        let (status, clock, last_served) = (&mut state.status, self.clock, view.demand.last_served);
        let failure = status.template.as_ref().and_then(|template| template.failure.as_deref());
        let is_overturned = failure.is_some_and(|verdict| supply::is_overturned(verdict, view, status, clock));
        let has_runner = supply::has_idle_runner(view, status, clock);
        let has_listener = intake::has_steady_successor(view, status, clock);
        status.failing_runners.take_if(|failures| has_runner || failures.is_over(last_served, clock));
        status.failing_listeners.take_if(|failures| has_listener || failures.is_over(last_served, clock));
        if let Some(template) = &mut status.template {
            template.failure.take_if(|_| is_overturned);
            if template.proven_by != "Runner" && view.current().any(|runner| runner.is_proven(STEADY, clock)) {
                "Runner".clone_into(&mut template.proven_by);
            }
        }
    }

    /// What to do, once the controller has had ample time to replace a set that stuck runners keep on an old template.
    fn blocked_rollout(&self, view: &PoolView, state: &mut PoolState) -> Option<String> {
        let is_stuck = view.blocked().any(|(runner, diagnosis)| {
            !diagnosis.tentative && runner.takes_jobs() && runner.phase < Phase::Connecting && !runner.is_leaving()
        });
        let remedy = view.outline.rollout_remedy.as_ref().filter(|_| is_stuck && view.demand.busy == 0);
        let changed = state.status.template.as_ref().and_then(|template| template.changed_at);
        let set_created = view.outline.newest_set.as_ref().map(|set| set.meta.created);
        let first_seen = if self.role == Role::Reader { changed.or(set_created) } else { Some(self.clock.now()) };
        // Stuck runners come and go as they are removed, so only the end of the roll-out or a running job ends the wait.
        let is_held = view.outline.rollout_remedy.is_some() && view.demand.busy == 0;
        state.rollout_since = if is_held { state.rollout_since.or(first_seen) } else { None };
        remedy.filter(|_| state.rollout_since.is_some_and(|since| self.clock.has_elapsed(since, ROLLOUT))).cloned()
    }
}
