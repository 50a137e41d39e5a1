//! One term as leader. Each pass surveys the whole cache and does what is due, so no step depends on having seen a change.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};

use super::announce::{LastReported, StatusUpdates, StatusWriter};
use super::events::{Reason, Recorder};
use super::feed::Informers;
use super::trials::DryRunCache;
use super::{Context, reports};
use crate::client::Error;
use crate::model::cause::Cause;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::model::text;
use crate::reconcile::report::{self, Failure, Status};
use crate::reconcile::{self, PoolKey, PoolView, after};
use crate::systems::{self, Pool};

pub(super) const WRITES_AT_ONCE: usize = 8;
/// Runners told of in one pass. The newest go first, so that a backlog delays no fresh failure.
const NEWS_PER_PASS: usize = 48;
/// After a write that worked, and after one that failed.
pub(super) const SETTLE: SignedDuration = SignedDuration::from_secs(1);
pub(super) const RETRY: SignedDuration = SignedDuration::from_secs(10);

pub struct PoolState {
    /// Of the pool's object. A pool that is made anew starts afresh.
    uid: String,
    pub status: Status,
    /// The stored report has been read.
    pub loaded: bool,
    pub quiet_until: Timestamp,
    pub counts_quiet_until: Timestamp,
    /// The Events about the pool as a whole that still hold.
    pub told: Vec<Reason>,
}

pub struct Controller {
    pub(super) context: Context,
    pub(super) feed: Arc<Informers>,
    pub(super) recorder: Recorder,
    pub(super) trials: DryRunCache,
    pub(super) pools: HashMap<PoolKey, PoolState>,
    /// By the uid of a runner's pod, or else of its owner.
    pub(super) memos: HashMap<String, LastReported>,
    /// Until when a runner's removal for one cause is not tried again.
    pub(super) holds: HashMap<(String, Cause), Timestamp>,
    complaints: HashMap<&'static str, Instant>,
    pub(super) gauges: HashSet<[(&'static str, String); 3]>,
}

/// Runs until it is dropped.
pub async fn lead(context: Context) {
    let (feed, _watches) = Informers::start(&context).await;
    tracing::info!("watching");
    let recorder = Recorder::new(context.clone());
    let mut term = Controller {
        context,
        feed,
        recorder,
        trials: DryRunCache::default(),
        pools: HashMap::new(),
        memos: HashMap::new(),
        holds: HashMap::new(),
        complaints: HashMap::new(),
        gauges: HashSet::new(),
    };
    loop {
        let surveying = term.pass().await;
        // Surveying takes at most a fifth of the time, however many runners there are.
        tokio::time::sleep((surveying * 4).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
        let _ = tokio::time::timeout(Duration::from_millis(900), term.feed.changed.notified()).await;
    }
}

impl Controller {
    /// Returns how long the survey took.
    async fn pass(&mut self) -> Duration {
        let (started, now) = (Instant::now(), Timestamp::now());
        self.trials.collect(&self.context, now);
        let pools = self.survey(now);
        let surveying = started.elapsed();
        self.trials.start(&self.context, &pools, &self.feed, now);
        self.announce(&pools, now).await;
        self.publish(&pools, now).await;
        self.clean_up(&pools).await;
        self.recorder.flush().await;
        surveying
    }

    /// The pools that are up to date, with this term's state brought in line.
    fn survey(&mut self, now: Timestamp) -> BTreeMap<PoolKey, PoolView> {
        let feed = Arc::clone(&self.feed);
        let mut cache = feed.cache();
        let mut pools = reconcile::survey(&cache.store, &self.context.config, &self.trials.probes, now);
        cache.store.departed.clear();
        // A report without an owner outlives its runners, and must stop counting them.
        for (key, report) in cache.reports.iter().filter(|(_, report)| report["spec"]["kind"].is_null()) {
            let system =
                systems::enabled(&self.context.config).find(|system| system.name() == report["spec"]["system"].text());
            if let Some(pool) = system
                .map(|system| Pool::loose(system.name(), &Meta::read(Kind::RunnerReport, report)))
                .filter(|pool| pool.key() == *key)
            {
                pools.entry(key.clone()).or_insert_with(|| PoolView::new(pool));
            }
        }
        let live: HashSet<&str> = pools
            .values()
            .flat_map(|view| &view.runners)
            .filter(|runner| !matches!(runner.state, reconcile::State::Working))
            .map(|runner| runner.meta().id.uid.as_str())
            .collect();
        self.memos.retain(|uid, memo| live.contains(uid.as_str()) || memo.quiet_until > now);
        let stuck: HashSet<&str> =
            pools.values().flat_map(PoolView::diagnoses).map(|(runner, _)| runner.meta().id.uid.as_str()).collect();
        self.holds.retain(|(uid, _), _| stuck.contains(uid.as_str()));
        self.pools.retain(|key, state| pools.contains_key(key) || state.status.budget.removals_in_last_minute(now) > 0);
        pools.retain(|_, view| cache.is_current(&view.pool));
        for (key, view) in &pools {
            let uid = view.pool.object.as_ref().map_or("", |object| &object.meta.id.uid);
            let fresh = || PoolState {
                uid: uid.to_owned(),
                status: Status::default(),
                loaded: false,
                quiet_until: now,
                counts_quiet_until: now,
                told: Vec::new(),
            };
            let state = self.pools.entry(key.clone()).or_insert_with(fresh);
            if state.uid != uid {
                *state = fresh();
            }
            if !state.loaded && cache.has_reports(&key.0) {
                state.loaded = true;
                if let Some(report) = cache.reports.get(key).filter(|report| reports::belongs_to(report, &view.pool)) {
                    state.status = Status::read(&report["status"], view.template(), now);
                }
            }
            state.status.budget.observe(view.template(), &view.peers(), now);
        }
        pools
    }

    async fn announce(&mut self, pools: &BTreeMap<PoolKey, PoolView>, now: Timestamp) {
        let no_memo = LastReported::default();
        let mut due: Vec<_> = pools
            .values()
            .flat_map(|view| &view.runners)
            .filter_map(|runner| {
                let memo = self.memos.get(&runner.meta().id.uid).unwrap_or(&no_memo);
                Some((runner, StatusUpdates::of(runner, memo, now).filter(|_| memo.quiet_until <= now)?, memo.clone()))
            })
            .collect();
        // A pod that is gone is seen only this once.
        due.sort_by_key(|(runner, ..)| {
            std::cmp::Reverse((runner.is_gone(), runner.diagnosis().map(|diagnosis| diagnosis.since.unwrap_or(now))))
        });
        if due.len() > NEWS_PER_PASS {
            due.truncate(NEWS_PER_PASS.max(due.iter().filter(|(runner, ..)| runner.is_gone()).count()));
            self.feed.changed.notify_one();
        }
        for (runner, diagnosis) in due.iter().filter_map(|(runner, news, _)| Some((runner, news.blocked?))) {
            let (pool, message) = (&runner.place.pool, text::excerpt(&diagnosis.evidence, 512));
            let Some(state) = self.pools.get_mut(&pool.key()) else { continue };
            state.status.add_failure(Failure {
                time: report::whole_seconds(now),
                runner: runner.meta().id.name.clone(),
                cause: diagnosis.cause.name().to_owned(),
                message,
            });
        }
        // Runners without a pool get their report first, since it takes their pool's Events.
        let unreported = |pool: &Pool| pool.object.is_none() && !self.feed.cache().reports.contains_key(&pool.key());
        if due.iter().any(|(runner, news, _)| news.blocked.is_some() && unreported(&runner.place.pool)) {
            self.publish(pools, now).await;
        }
        let announcer = StatusWriter { context: &self.context, recorder: &self.recorder };
        let mut tasks = Vec::new();
        for (runner, news, mut memo) in due {
            let pool =
                reports::event_target(&runner.place.pool, self.feed.cache().reports.get(&runner.place.pool.key()));
            let announcer = &announcer;
            tasks.push(async move {
                let result = announcer.tell(runner, &news, pool.as_ref(), &mut memo).await;
                memo.quiet_until = after(Timestamp::now(), if result.is_ok() { SETTLE } else { RETRY });
                (runner.meta().id.uid.clone(), memo, result)
            });
        }
        let told: Vec<_> = futures::stream::iter(tasks).buffer_unordered(WRITES_AT_ONCE).collect().await;
        for (uid, memo, result) in told {
            self.memos.insert(uid, memo);
            result.unwrap_or_else(|error| self.complain("cannot record a runner's state", &error));
        }
    }

    /// Logs each kind of failure at most once a minute.
    pub(super) fn complain(&mut self, what: &'static str, error: &Error) {
        if self.complaints.get(what).is_none_or(|last| last.elapsed() >= Duration::from_mins(1)) {
            self.complaints.insert(what, Instant::now());
            tracing::warn!(%error, "{what}");
        }
    }
}

/// Only the leader exports these.
impl Drop for Controller {
    fn drop(&mut self) {
        let metrics = &self.context.metrics;
        metrics.blocked_runners.clear();
        metrics.paused_pools.set(0);
        metrics.watches_failing.set(0);
    }
}
