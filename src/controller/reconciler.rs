//! The controller's loop: takes in changes, plans the pools that they concern, and hands the plans to the executor.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::cache::{Cache, Change, Freshness, Health};
use super::executor::Executor;
use super::informers::{Informers, Update};
use super::lease::Term;
use super::pools::{PoolEntry, Pools};
use super::trials::Trials;
use super::work_queue::WorkQueue;
use super::{Context, gauges, sources};
use crate::client::Api;
use crate::model::clock::after;
use crate::model::text;
use crate::reconcile::{self, Inputs, PoolState, Role, Visibility};
use crate::systems::PoolKey;

const UPDATES_AT_ONCE: usize = 256;
/// How long the loop plans before it takes in changes and starts actions again.
const PLANNING_SLICE: Duration = Duration::from_millis(20);
/// A pool rests this many times as long as its plan took, so that the largest takes a twentieth of a core at most.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(500);
/// When to look again at a pool whose watches are behind.
const BEHIND_RETRY: SignedDuration = SignedDuration::from_secs(5);
/// Every pool is planned this often, whether or not it has changed.
const RESYNC: Duration = Duration::from_mins(10);

/// Pods come after their owners, so that each finds its pool at once. Only Events about a known object are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    ReadingOwners,
    ReadingPods,
    ReadingEvents,
    Running,
}

pub struct Controller {
    context: Arc<Context>,
    cache: Cache,
    informers: Informers,
    pools: Pools,
    queue: WorkQueue,
    executor: Executor,
    trials: Trials,
    phase: Phase,
    leads: bool,
    /// When the last leader was last heard of, and since when this replica has been watching. Nothing saw what lay between.
    last_led: Option<Timestamp>,
    watching_since: Option<Timestamp>,
    /// When the pools are next to be told that Events cannot be read.
    events_outage: Option<Timestamp>,
    /// A watch has failed or caught up, or the covered namespaces have changed.
    everything_changed: bool,
}

impl Controller {
    /// Runs until it is dropped. `terms` changes each time that this replica begins or ceases to lead.
    pub async fn run(context: Arc<Context>, api: Api, mut terms: watch::Receiver<Option<Term>>) {
        let config = Arc::clone(context.coverage.configured());
        context.metrics.pools.lock().drops_pool_label = !config.pool_label;
        let (sender, mut updates) = mpsc::channel(UPDATES_AT_ONCE);
        let mut controller = Self {
            cache: Cache::new(Arc::clone(&config)),
            informers: Informers::new(api, Arc::clone(&config), sender),
            pools: HashMap::new(),
            queue: WorkQueue::default(),
            executor: Executor::new(Arc::clone(&context)),
            trials: Trials::new(&context, false),
            phase: Phase::ReadingOwners,
            leads: false,
            last_led: None,
            watching_since: None,
            events_outage: None,
            everything_changed: false,
            context: Arc::clone(&context),
        };
        let mut batch = controller.informers.start(sources::owners(&config));
        let (mut coverage_changes, mut flushing) = (context.coverage.changes(), JoinSet::new());
        flushing.spawn(flush_series(Arc::clone(&context)));
        let mut resync = interval(RESYNC);
        resync.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            controller.take_in(&mut batch);
            let pause = controller.work();
            tokio::select! {
                _ = updates.recv_many(&mut batch, UPDATES_AT_ONCE) => {}
                ended = controller.executor.next_ended() => {
                    let now = context.api.now();
                    let pool = controller.executor.finish(ended, &mut controller.cache, &mut controller.pools, now);
                    controller.enqueue(pool, now);
                }
                Some((key, outcome)) = controller.trials.next_outcome() => {
                    if let Some(entry) = controller.pools.get_mut(&key) {
                        entry.state.record_trial(outcome);
                    }
                    controller.enqueue(key, context.api.now());
                }
                Ok(()) = terms.changed() => controller.change_term(*terms.borrow_and_update()),
                Ok(()) = coverage_changes.changed() => {
                    controller.cache.touch_unmarked();
                    controller.everything_changed = true;
                }
                _ = resync.tick() => {
                    controller.cache.store.refile();
                    controller.everything_changed = true;
                }
                () = sleep(pause) => {}
            }
        }
    }

    fn take_in(&mut self, batch: &mut Vec<Update>) {
        let now = self.context.api.now();
        let concerns_health =
            batch.iter().any(|(_, change)| matches!(change, Change::Health(_) | Change::Added(_) | Change::Removed));
        // A pool whose watches were behind looks again by itself. This only spares it the wait.
        self.everything_changed |= batch.iter().any(|(id, change)| self.cache.is_recovery(*id, change));
        for (id, change) in batch.drain(..) {
            self.cache.apply(id, change, now);
        }
        for (key, owners) in self.cache.take_unmarked() {
            let is_covered = self.context.coverage.config_for(&key.0).is_some();
            self.informers.follow_unmarked(key, if is_covered { owners } else { BTreeSet::new() });
        }
        if concerns_health {
            self.context
                .metrics
                .watches_failing
                .set(i64::try_from(self.cache.count(Health::Failing)).unwrap_or(i64::MAX));
            self.advance(now);
        }
    }

    /// Goes to the next phase once every watch of this one has been tried.
    fn advance(&mut self, now: Timestamp) {
        while self.phase != Phase::Running && self.cache.count(Health::Starting) == 0 {
            let (phase, sources) = match self.phase {
                Phase::ReadingOwners => (Phase::ReadingPods, sources::pods(self.context.coverage.configured())),
                Phase::ReadingPods => (Phase::ReadingEvents, sources::events().into()),
                Phase::ReadingEvents | Phase::Running => (Phase::Running, Vec::new()),
            };
            self.phase = phase;
            self.watching_since = (phase == Phase::Running).then_some(now);
            for (id, change) in self.informers.start(sources) {
                self.cache.apply(id, change, now);
            }
            self.announce_role();
        }
    }

    fn announce_role(&self) {
        if self.phase == Phase::Running {
            tracing::info!("{}", if self.leads { "watching" } else { "standing by" });
        }
    }

    /// Another replica may have led in between, so nothing that is under way goes on, and every report is read anew.
    fn change_term(&mut self, term: Option<Term>) {
        (self.leads, self.everything_changed) = (term.is_some(), true);
        self.last_led = term.and_then(|term| term.last_renewal);
        self.executor = Executor::new(Arc::clone(&self.context));
        self.trials = Trials::new(&self.context, self.leads);
        for (key, entry) in &mut self.pools {
            entry.state.stand_down();
            gauges::forget(&self.context.metrics, key);
        }
        self.announce_role();
    }

    fn enqueue(&mut self, key: PoolKey, now: Timestamp) {
        let at = self.pools.get(&key).map_or(now, |entry| entry.rests_until.max(now));
        self.queue.add(key, at);
    }

    /// Plans the pools that are due and starts their actions. Returns how long there is nothing more to do.
    fn work(&mut self) -> Duration {
        if self.phase != Phase::Running {
            return RESYNC;
        }
        let (started, now) = (Instant::now(), self.context.api.now());
        for key in self.cache.take_changed() {
            self.enqueue(key, now);
        }
        self.everything_changed |= self.events_outage.is_some_and(|at| at <= now);
        self.events_outage = self.cache.next_outage_of_events(now);
        if std::mem::take(&mut self.everything_changed) {
            let mut keys = self.cache.pool_keys();
            keys.extend(self.pools.keys().cloned());
            for key in keys {
                self.enqueue(key, now);
            }
        }
        while started.elapsed() < PLANNING_SLICE
            && let Some(key) = self.queue.pop_due(now)
        {
            self.reconcile(key);
        }
        let now = self.context.api.now();
        self.executor.start_actions(&self.cache, &self.pools, now);
        // The clock may be set, and a removal may wait for its turn, so no pause is long.
        let until_due =
            self.queue.next_time().map_or(Duration::MAX, |at| at.duration_since(now).try_into().unwrap_or_default());
        until_due.min(Duration::from_secs(1))
    }

    fn reconcile(&mut self, key: PoolKey) {
        let (started, now, cache) = (Instant::now(), self.context.api.now(), &self.cache);
        // Runners with no pool may all have gone before their failure was written.
        let unwritten = self.pools.get(&key).filter(|entry| entry.pool.object.is_none() && entry.state.has_notices());
        let snapshot = cache.snapshot(&key).or_else(|| Some(cache.store.empty_snapshot(unwritten?.pool.clone())));
        self.context.protection.observe(&key, snapshot.as_ref());
        let Some((snapshot, config)) = snapshot.zip(self.context.coverage.config_for(&key.namespace)) else {
            return self.forget(&key);
        };
        let unread = match cache.freshness(&snapshot.pool, now) {
            Freshness::Current => None,
            Freshness::Unread(resources) => Some(resources),
            Freshness::Behind => {
                self.executor.queue.replace(&key, Vec::new(), now);
                return self.queue.add(key, after(now, BEHIND_RETRY));
            }
        };
        let sees = |namespace: &str| cache.sees(namespace);
        let inputs = Inputs {
            snapshot: &snapshot,
            report: cache.report(&key),
            visibility: Visibility {
                unread: unread.as_deref(),
                has_events: cache.has_events(&key.namespace, now),
                gap: self.last_led.zip(self.watching_since),
                sees: &sees,
                has_reports: cache.has_reports(&key.namespace),
            },
            config: &config,
            namespace_labels: self.context.coverage.labels_hash(&key.namespace),
            role: if self.leads { Role::Leader(&self.context.install) } else { Role::Standby },
        };
        let entry = self.pools.entry(key.clone()).or_insert_with(|| {
            let (pool, state) = (snapshot.pool.clone(), PoolState::default());
            Box::new(PoolEntry { pool, state, is_contested: false, rests_until: now })
        });
        entry.pool.clone_from(&snapshot.pool);
        entry.state.is_writing = self.executor.is_writing(&key);
        let plan = reconcile::plan(&inputs, &mut entry.state, now);

        if let Some(other) = entry.state.rival().filter(|_| self.leads && !entry.is_contested) {
            let outcome = if plan.is_ours { "this one keeps it" } else { "this one leaves it alone" };
            let (namespace, pool) = (&*key.namespace, &*key.name);
            tracing::warn!(
                namespace,
                pool,
                other = text::excerpt(other, 128),
                "another install of runner-gate covers this pool too; {outcome}"
            );
        }
        entry.is_contested = self.leads && entry.state.rival().is_some();
        if self.leads {
            gauges::export(&self.context.metrics, &plan, &entry.state, now);
            self.trials.ask(&key, snapshot.pool.object.as_ref().zip(plan.trial));
        }
        let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        entry.rests_until = after(now, rest.try_into().unwrap_or_default());
        let free_at = self.executor.queue.replace(&key, plan.actions, now);
        if let Some(at) = plan.look_again.into_iter().chain(free_at).min() {
            self.queue.add(key.clone(), at.max(entry.rests_until));
        }
        // A pod that has gone is let go only once it has been judged with every watch up to date.
        if unread.is_none() && !plan.is_settling && self.cache.store.expire(&key, now) {
            self.enqueue(key, now);
        }
    }

    fn forget(&mut self, key: &PoolKey) {
        self.pools.remove(key);
        gauges::forget(&self.context.metrics, key);
        self.executor.queue.forget(key);
        self.trials.ask(key, None);
        self.cache.store.expire(key, Timestamp::MAX);
    }
}

async fn flush_series(context: Arc<Context>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        context.recorder.flush().await;
    }
}
