//! What is said of whole pools: their reports, their gauges, and the Events that concern no single runner.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cache::Cache;
use super::events::{Note, Reason};
use super::reports;
use super::term::{Controller, PoolState, RETRY, SETTLE, WRITES_AT_ONCE};
use crate::client::Error;
use crate::model::kind::Kind;
use crate::model::observed::{Id, Meta};
use crate::reconcile::report::{self, Counts, Inputs, Status};
use crate::reconcile::{PoolKey, PoolView, after};

/// The least time between two writes of a report in which only the healthy counts have changed.
const COUNTS_PAUSE: SignedDuration = SignedDuration::from_secs(5);

enum Change {
    Store(Box<Status>),
    Delete(Meta),
}

/// The writes that are due for one pool.
struct Writes<'a> {
    view: &'a PoolView,
    report: Option<Change>,
    notes: Vec<(Reason, String)>,
    about: Option<Id>,
}

impl PoolState {
    fn is_stalled(&self, view: &PoolView, now: Timestamp) -> bool {
        self.status.budget.paused_until().is_some() && self.status.budget.is_stalled(&view.peers(), now)
    }

    /// The Events about the pool that have not been recorded yet.
    fn notes(&mut self, view: &PoolView, now: Timestamp) -> Vec<(Reason, String)> {
        let pause = self.status.condition("CleanupPaused").filter(|_| self.is_stalled(view, now));
        let pause = pause.map(|condition| (Reason::CleanupPaused, condition.message.clone()));
        let lag = view.lagging_set().map(|set| (Reason::RolloutBlocked, report::rollout_remedy(&set.meta.id)));
        let mut notes: Vec<_> = pause.into_iter().chain(lag).collect();
        self.told.retain(|told| notes.iter().any(|(reason, _)| reason == told));
        notes.retain(|(reason, _)| !self.told.contains(reason));
        notes
    }

    fn change(&self, view: &PoolView, cache: &Cache, now: Timestamp) -> Option<Change> {
        let stored = cache.reports.get(&view.pool.key());
        let leaving = view.pool.object.as_ref().is_some_and(|object| object.meta.deleting.is_some());
        if !self.loaded || leaving || !cache.has_reports(&view.pool.namespace) {
            return None;
        }
        if view.pool.object.is_none() && reports::has_expired(&self.status, now) {
            return stored.map(|report| Change::Delete(Meta::read(Kind::RunnerReport, report)));
        }
        let only_counts = |stored: &Value| {
            let stored = Status::read(&stored["status"], "", now);
            stored
                == Status {
                    working: stored.working,
                    starting: stored.starting,
                    queued: stored.queued,
                    ..self.status.clone()
                }
        };
        let due = !reports::is_stored(stored, &view.pool, &self.status)
            && (self.counts_quiet_until <= now || !stored.is_some_and(only_counts));
        due.then(|| Change::Store(Box::new(self.status.clone())))
    }
}

impl Controller {
    pub(super) async fn publish(&mut self, pools: &BTreeMap<PoolKey, PoolView>, now: Timestamp) {
        let mut due = Vec::new();
        for (key, view) in pools {
            let Some(state) = self.pools.get_mut(key) else { continue };
            let (template, cleanup) = (self.trials.validity(view), &self.context.config.cleanup);
            state.status.summarise(&Inputs { view, template, cleanup, now });
            let cache = self.feed.cache();
            let (report, notes) = (state.change(view, &cache, now), state.notes(view, now));
            if (report.is_some() || !notes.is_empty()) && state.quiet_until <= now {
                due.push(Writes {
                    view,
                    report,
                    notes,
                    about: reports::event_target(&view.pool, cache.reports.get(key)),
                });
            }
        }
        self.set_gauges(pools, now);
        let mut tasks = Vec::new();
        for writes in due {
            tasks.push(self.write(writes));
        }
        let written: Vec<_> = futures::stream::iter(tasks).buffer_unordered(WRITES_AT_ONCE).collect().await;
        for (key, told, result) in written {
            let failure = result.err().filter(|error| !matches!(error.code(), Some(404 | 409)));
            if let Some(state) = self.pools.get_mut(&key) {
                state.told.extend(told);
                state.quiet_until = after(now, if failure.is_some() { RETRY } else { SETTLE });
                state.counts_quiet_until = after(now, COUNTS_PAUSE);
            }
            if let Some(error) = failure {
                self.complain("cannot write a RunnerReport", &error);
            }
        }
    }

    /// Also returns the reasons of the Events that were recorded.
    async fn write(&self, writes: Writes<'_>) -> (PoolKey, Vec<Reason>, Result<(), Error>) {
        let pool = &writes.view.pool;
        let mut result = match writes.report {
            Some(Change::Delete(report)) => self.context.api.delete(&report.id, &report.version).await,
            Some(Change::Store(status)) => reports::store(&self.context, &self.feed, pool, &status).await,
            None => Ok(()),
        };
        let mut told = Vec::new();
        for (reason, text) in &writes.notes {
            let Some(about) = &writes.about else { break };
            result =
                result.and(self.recorder.record(about, &Note::new(*reason, text)).await.map(|()| told.push(*reason)));
        }
        (pool.key(), told, result)
    }

    fn set_gauges(&mut self, pools: &BTreeMap<PoolKey, PoolView>, now: Timestamp) {
        let (metrics, mut gauges) = (&self.context.metrics, HashSet::new());
        for ((namespace, name), view) in pools {
            for (cause, count) in Counts::of(view).causes {
                let labels =
                    [("namespace", namespace.clone()), ("pool", name.clone()), ("cause", cause.name().to_owned())];
                metrics.blocked_runners.get_or_create(&labels).set(i64::try_from(count).unwrap_or(i64::MAX));
                gauges.insert(labels);
            }
        }
        for labels in self.gauges.difference(&gauges) {
            metrics.blocked_runners.remove(labels);
        }
        self.gauges = gauges;
        let paused =
            pools.iter().filter(|(key, view)| self.pools.get(*key).is_some_and(|state| state.is_stalled(view, now)));
        metrics.paused_pools.set(i64::try_from(paused.count()).unwrap_or(i64::MAX));
    }
}
