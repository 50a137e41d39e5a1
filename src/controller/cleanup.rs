//! Chooses the runners to remove, within the budget, and carries the removals out in a safe order.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::announce::StatusWriter;
use super::events::Reason;
use super::term::Controller;
use super::{removal, reports};
use crate::client::Error;
use crate::config::CleanupMode;
use crate::model::cause::{Cause, Class};
use crate::reconcile::{CleanupDecision, Permit, PoolKey, PoolView, Runner, after};

/// Attempts in one pass, so that new failures are not kept waiting for their Events.
const PER_PASS: usize = 4;
/// How long a runner is left alone after an attempt. Reading its Events is costly for the API server.
const HOLD: SignedDuration = SignedDuration::from_secs(15);
/// The same after a conflict, which only means that the object was read too early.
const CONFLICT_HOLD: SignedDuration = SignedDuration::from_secs(1);

/// The pod of a cancelled run comes up again, as one that was left behind.
fn hold_key(runner: &Runner) -> Option<(String, Cause)> {
    Some((runner.meta().id.uid.clone(), runner.diagnosis()?.cause))
}

impl Controller {
    pub(super) async fn clean_up(&mut self, pools: &BTreeMap<PoolKey, PoolView>) {
        let (config, now) = (std::sync::Arc::clone(&self.context.config), Timestamp::now());
        let mut due: Vec<(Timestamp, &PoolView, &Runner)> = Vec::new();
        for view in pools.values() {
            // Signs of progress are left to `confirm`, since the cache has only some of the Events.
            due.extend(view.runners.iter().filter_map(|runner| match runner.fate(&config.cleanup, now) {
                CleanupDecision::Due { at, .. } if at <= now && self.is_recorded(runner) => Some((at, view, runner)),
                _ => None,
            }));
        }
        let held_until = |term: &Self, runner: &Runner| term.holds.get(&hold_key(runner)?).copied();
        // Those not yet tried go first, so that runners which are held again and again starve no others.
        due.sort_by_key(|(at, _, runner)| (held_until(self, runner), *at));
        let mut attempts = 0;
        for (_, view, runner) in due {
            if attempts == PER_PASS {
                return self.feed.changed.notify_one();
            }
            if held_until(self, runner).is_some_and(|until| until > now)
                || (config.cleanup.mode == CleanupMode::Act && !self.is_permitted(view, runner))
            {
                continue;
            }
            attempts += 1;
            let hold = match self.remove(view, runner).await {
                Ok(true) => Timestamp::MAX,
                Ok(false) => after(now, HOLD),
                Err(error) if matches!(error.code(), Some(404 | 409)) => after(now, CONFLICT_HOLD),
                Err(error) => {
                    self.complain("cannot remove a runner", &error);
                    after(now, HOLD)
                }
            };
            self.holds.extend(hold_key(runner).map(|key| (key, hold)));
        }
    }

    /// Whether its cause is on record, which comes before any removal.
    fn is_recorded(&self, runner: &Runner) -> bool {
        runner.diagnosis().is_some_and(|diagnosis| {
            match runner.pod().filter(|_| diagnosis.cause.class() != Class::Creation) {
                Some(pod) => pod.blocked.as_ref().is_some_and(|condition| condition.reason == diagnosis.cause.name()),
                None => self.memos.get(&runner.meta().id.uid).is_some_and(|memo| memo.told.is_some()),
            }
        })
    }

    fn is_permitted(&self, view: &PoolView, runner: &Runner) -> bool {
        let (limits, now) = (&self.context.config.cleanup, Timestamp::now());
        let total: usize = self.pools.values().map(|pool| pool.status.budget.removals_in_last_minute(now)).sum();
        let own = self
            .pools
            .get(&view.pool.key())
            .map(|pool| pool.status.budget.permit(runner.replaced_in().is_some(), limits.pool_per_minute, now));
        let cache = self.feed.cache();
        own == Some(Permit::Granted)
            && total < limits.total_per_minute
            && cache.is_current(&view.pool)
            && cache.has_reports(&view.pool.namespace)
    }

    /// Says whether the runner is dealt with.
    async fn remove(&mut self, view: &PoolView, cached: &Runner) -> Result<bool, Error> {
        let (context, key) = (&self.context, view.pool.key());
        let Some(diagnosis) = cached.diagnosis() else { return Ok(false) };
        if removal::confirm(context, cached, &self.trials.probes).await?.is_none() {
            return Ok(false);
        }
        let mut reason = Reason::WouldCleanUp;
        if let Some(status) = self
            .pools
            .get_mut(&key)
            .map(|pool| &mut pool.status)
            .filter(|_| context.config.cleanup.mode == CleanupMode::Act)
        {
            // The budget is stored first. A leader that dies now has spent a removal for nothing, which is the safe way round.
            let unspent = status.budget.clone();
            status.budget.charge(cached.replaced_in(), &view.peers(), Timestamp::now());
            let stored = reports::store(context, &self.feed, &view.pool, status).await;
            let confirmed = match stored {
                Ok(()) => removal::confirm(context, cached, &self.trials.probes).await,
                Err(error) => Err(error),
            };
            let Ok(Some(fresh)) = confirmed else {
                status.budget = unspent;
                return confirmed.map(|_| false);
            };
            if let Err(error) = removal::end(context, &fresh).await {
                // After a time-out or a 5xx the runner may be gone all the same, so only a clear refusal is refunded.
                if error.code().is_some_and(|code| code < 500) {
                    status.budget = unspent;
                }
                return Err(error);
            }
            context.metrics.removals.get_or_create(&[("cause", diagnosis.cause.name())]).inc();
            reason = Reason::CleanedUp;
        }
        let (removed, name) = (reason == Reason::CleanedUp, &cached.meta().id.name);
        tracing::info!(
            namespace = key.0,
            pool = key.1,
            runner = name,
            cause = diagnosis.cause.name(),
            "{}",
            if removed { "removed" } else { "would remove" }
        );
        let text = format!(
            "{} {}. {}",
            if removed { "runner-gate had to" } else { "with cleanup.mode act, runner-gate would" },
            cached.place.removal.verb(),
            diagnosis.evidence
        );
        let pool = reports::event_target(&view.pool, self.feed.cache().reports.get(&key));
        let told = StatusWriter { context, recorder: &self.recorder }
            .broadcast(cached, pool.as_ref(), reason, diagnosis.cause.name(), &text)
            .await;
        if let Err(error) = told {
            self.complain("cannot record an Event", &error);
        }
        Ok(true)
    }
}
