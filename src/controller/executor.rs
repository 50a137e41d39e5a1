//! Carries out the actions of plans, and tells each pool's state what came of them.
//!
//! A removal goes in this order: confirm, store the budget, confirm again, delete with preconditions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;

use super::actions::{ActionKey, ActionQueue, Priority};
use super::cache::{Cache, Freshness};
use super::pools::Pools;
use super::reports::{ReportWrite, Stored};
use super::sources::Trimmed;
use super::{Context, dry_run, notices, removal};
use crate::client::{Error, Target};
use crate::model::clock::after;
use crate::model::kind::Kind;
use crate::reconcile::report::{Budget, ReportChange};
use crate::reconcile::{Action, DryRun, DryRunOutcome, LogRead, LogRequest, Notice, PoolState, Runner};
use crate::systems::PoolKey;

const AT_ONCE: usize = 8;
const LOGS_AT_ONCE: usize = 4;
const DRY_RUNS_AT_ONCE: usize = 2;
/// Routine work leaves room, so that the first Event of a failure waits for nothing.
const ROUTINE_REPORTS_AT_ONCE: usize = 2;
/// After a write, so that it is not repeated before the cache shows it. After a conflict too.
const SETTLE: SignedDuration = SignedDuration::from_secs(1);
/// The least time between two writes of a report in which only the healthy counts have changed.
const ROUTINE_PAUSE: SignedDuration = SignedDuration::from_secs(5);
/// The same across all pools, on average. On a busy cluster those counts never stop changing.
const COUNTS_INTERVAL: SignedDuration = SignedDuration::from_millis(200);
/// How long a runner is left alone after an attempt to remove it. Reading its Events is costly for the API server.
const REMOVAL_HOLD: SignedDuration = SignedDuration::from_secs(15);

pub struct Ended {
    pool: PoolKey,
    priority: Priority,
    key: ActionKey,
    outcome: Outcome,
}

enum Outcome {
    LogRead(LogRequest, LogRead),
    ReportStored(Result<Stored, Error>),
    Recorded(Box<Notice>, Result<(), Error>),
    Written(Result<(), Error>),
    Tried(DryRun, Result<Option<DryRunOutcome>, Error>),
    Confirmed(Result<Option<Box<Runner>>, Error>),
    /// The result says whether the runner was removed. `may_be_gone` holds if an error leaves that open.
    Removed {
        runner: Box<Runner>,
        unspent: Budget,
        stored: Option<Stored>,
        result: Result<bool, Error>,
        may_be_gone: bool,
    },
}

pub struct Executor {
    context: Arc<Context>,
    pub queue: ActionQueue,
    tasks: JoinSet<Ended>,
    running: HashMap<Priority, usize>,
    /// The pools whose report is being written, or is reserved for a removal.
    writing: HashSet<PoolKey>,
    no_removal_before: Timestamp,
    no_counts_before: Timestamp,
    complaints: HashMap<&'static str, Instant>,
}

impl Executor {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            queue: ActionQueue::default(),
            tasks: JoinSet::new(),
            running: HashMap::new(),
            writing: HashSet::new(),
            no_removal_before: Timestamp::MIN,
            no_counts_before: Timestamp::MIN,
            complaints: HashMap::new(),
        }
    }

    pub fn is_writing(&self, pool: &PoolKey) -> bool {
        self.writing.contains(pool)
    }

    /// Waits for an action to end.
    pub async fn next_ended(&mut self) -> Ended {
        loop {
            match self.tasks.join_next().await {
                Some(Ok(ended)) => return ended,
                Some(Err(error)) => tracing::error!(%error, "an action ended without a result"),
                None => std::future::pending().await,
            }
        }
    }

    /// Starts as many of the most urgent actions as there is room for.
    pub fn start_actions(&mut self, cache: &Cache, pools: &Pools, now: Timestamp) {
        loop {
            let count = |priority| self.running.get(&priority).copied().unwrap_or_default();
            let has_room = |priority| match priority {
                Priority::Log => count(priority) < LOGS_AT_ONCE,
                _ if self.tasks.len() >= AT_ONCE + count(Priority::Log) => false,
                Priority::Removal => count(priority) == 0 && self.no_removal_before <= now,
                // Every pool has its report, with the built-in rules' verdict, before the cluster is asked about any.
                Priority::RoutineDryRun | Priority::RoutineLog
                    if count(Priority::RoutineReport) == ROUTINE_REPORTS_AT_ONCE =>
                {
                    false
                }
                Priority::Diagnosis | Priority::RoutineDryRun | Priority::RoutineLog => {
                    count(priority) < DRY_RUNS_AT_ONCE
                }
                Priority::Counts => count(priority) == 0 && self.no_counts_before <= now,
                Priority::RoutineReport => count(priority) < ROUTINE_REPORTS_AT_ONCE,
                _ => true,
            };
            let Some((pool, priority, key, action)) = self.queue.pop(has_room) else { return };
            if priority == Priority::Counts {
                self.no_counts_before = after(self.no_counts_before.max(after(now, -SETTLE)), COUNTS_INTERVAL);
            }
            if !self.start(&pool, priority, &key, action, (cache, pools), now) {
                self.queue.hold(&pool, key, now);
            }
        }
    }

    /// Says whether it has started. If not, a later plan brings it up again.
    fn start(
        &mut self,
        pool: &PoolKey,
        priority: Priority,
        key: &ActionKey,
        action: Action,
        known: (&Cache, &Pools),
        now: Timestamp,
    ) -> bool {
        let (cache, pools) = known;
        let context = Arc::clone(&self.context);
        let (Some(entry), Some(config)) = (pools.get(pool), context.coverage.config_for(&pool.namespace)) else {
            return false;
        };
        if matches!(action, Action::Report(_) | Action::Remove(_)) && !self.writing.insert(pool.clone()) {
            return false;
        }
        let task = (pool.clone(), priority, key.clone());
        match action {
            Action::ReadLog(request) => self.spawn(task, async move {
                let log = context.api.log_tail(&request.pod, &request.container).await.ok();
                let read = request.digest(log.as_deref());
                Outcome::LogRead(request, read)
            }),
            Action::Report(ReportChange::Delete) => {
                let report = cache.report(pool).map(|report| report.meta.clone());
                self.spawn(task, async move {
                    let Some(report) = report else { return Outcome::Written(Ok(())) };
                    Outcome::Written(context.api.delete(&report.id, &report.version).await)
                });
            }
            Action::Report(_) => {
                let write = ReportWrite::new(&entry.pool, cache.report(pool), entry.state.status.clone());
                self.spawn(task, async move { Outcome::ReportStored(write.store(&context.api).await) });
            }
            Action::Record { notice, pool: target } => {
                let pool = pool.clone();
                self.spawn(task, async move {
                    let result = notices::record(&context, &notice, &pool, target.as_ref()).await;
                    Outcome::Recorded(notice, result)
                });
            }
            // A listener may be seen in a namespace in which nothing may be written.
            Action::PatchStatus { object, .. } if context.coverage.config_for(&object.namespace).is_none() => {
                return false;
            }
            Action::PatchStatus { object, patch } => self.spawn(task, async move {
                let (api, status) = (&context.api, Target::of(&object).status());
                let result = if object.kind == Kind::Pod {
                    api.merge_lists(status, &patch).await
                } else {
                    api.merge(status, &patch).await
                };
                Outcome::Written(result.map(drop))
            }),
            Action::DryRun(dry_run) => self.spawn(task, async move {
                let outcome = dry_run::try_template(&context, &config, &dry_run.owner.meta.id).await;
                Outcome::Tried(dry_run, outcome)
            }),
            Action::Remove(runner) => {
                let total: usize =
                    pools.values().map(|entry| entry.state.status.budget.removals_in_last_minute(now)).sum();
                if total >= config.cleanup.total_per_minute {
                    self.no_removal_before = after(now, SETTLE);
                    self.writing.remove(pool);
                    // It ends at once, which has its pool planned again.
                    self.spawn(task, async { Outcome::Written(Ok(())) });
                    return true;
                }
                let state = entry.state.for_confirmation(&runner);
                self.spawn(task, async move {
                    Outcome::Confirmed(
                        removal::confirm(&context, &runner, state).await.map(|fresh| fresh.map(|_| runner)),
                    )
                });
            }
        }
        true
    }

    fn spawn(&mut self, task: (PoolKey, Priority, ActionKey), work: impl Future<Output = Outcome> + Send + 'static) {
        let (pool, priority, key) = task;
        *self.running.entry(priority).or_default() += 1;
        self.tasks.spawn(async move { Ended { outcome: work.await, pool, priority, key } });
    }

    /// Takes in what came of an action, and returns the pool, which is to be planned again.
    pub fn finish(&mut self, ended: Ended, cache: &mut Cache, pools: &mut Pools, now: Timestamp) -> PoolKey {
        let Ended { pool, priority, key, outcome } = ended;
        self.running.entry(priority).and_modify(|count| *count -= 1);
        if matches!(priority, Priority::Report | Priority::RoutineReport | Priority::Counts | Priority::Removal) {
            self.writing.remove(&pool);
        }
        let Some(entry) = pools.get_mut(&pool) else { return pool };
        let state = &mut entry.state;
        let mut keep = |stored: Stored, state: &mut PoolState| {
            let (sent, mut report) = *stored;
            state.report_stored(sent, &mut report);
            cache.put(Trimmed::Report(Box::new(report)), now);
        };
        let (what, result) = match outcome {
            Outcome::LogRead(request, read) => {
                state.log_read(&request, read, now);
                ("", Ok(SETTLE))
            }
            Outcome::ReportStored(result) => {
                let result = result.map(|stored| keep(stored, state));
                if result.is_ok() {
                    self.queue.hold(&pool, ActionKey::RoutineReport, after(now, ROUTINE_PAUSE));
                }
                let pause = if key == ActionKey::RoutineReport { ROUTINE_PAUSE } else { SETTLE };
                ("cannot write a RunnerReport", result.map(|()| pause))
            }
            Outcome::Recorded(notice, result) => {
                state.notice_ended(&notice, result.as_ref().err().is_none_or(Error::is_final));
                ("cannot record an Event", result.map(|()| SETTLE))
            }
            Outcome::Written(result) => ("cannot record a runner's state", result.map(|()| SETTLE)),
            Outcome::Tried(dry_run, result) => {
                let pause = result.map(|outcome| outcome.map(|outcome| state.dry_run_ended(&dry_run, outcome, now)));
                ("cannot read a template", pause.map(|_| SETTLE))
            }
            Outcome::Confirmed(Ok(Some(runner))) => {
                if self.commit_removal((pool.clone(), priority, key.clone()), runner, cache, pools, now) {
                    return pool;
                }
                ("", Ok(SETTLE))
            }
            Outcome::Confirmed(result) => {
                self.no_removal_before = after(now, SETTLE);
                ("cannot remove a runner", result.map(|_| REMOVAL_HOLD))
            }
            Outcome::Removed { runner, unspent, stored, result, may_be_gone } => {
                if let Some(stored) = stored {
                    keep(stored, state);
                }
                if matches!(result, Ok(true)) {
                    state.removed(&runner, now);
                    self.count_removal(&runner, &pool);
                } else if !may_be_gone {
                    state.status.budget = unspent;
                }
                ("cannot remove a runner", result.map(|_| REMOVAL_HOLD))
            }
        };
        match result {
            Ok(pause) => self.queue.hold(&pool, key, after(now, pause)),
            // An object that has changed or gone is no failure: the next plan sees its new state.
            Err(error) if matches!(error.code(), Some(404 | 409)) => self.queue.hold(&pool, key, after(now, SETTLE)),
            Err(error) => {
                self.complain(what, &error);
                self.queue.hold_after_failure(&pool, key, now);
            }
        }
        pool
    }

    /// The budget is stored first. A leader that dies then has spent a removal for nothing, which is the safe way round.
    fn commit_removal(
        &mut self,
        task: (PoolKey, Priority, ActionKey),
        runner: Box<Runner>,
        cache: &Cache,
        pools: &mut Pools,
        now: Timestamp,
    ) -> bool {
        let (context, pool) = (Arc::clone(&self.context), &task.0);
        let (Some(entry), Some(snapshot)) = (pools.get_mut(pool), cache.snapshot(pool)) else { return false };
        let is_sound = cache.freshness(&snapshot.pool, now) == Freshness::Current
            && cache.has_reports(&pool.namespace)
            && runner.ownership.pool.key == *pool;
        let charged = is_sound.then(|| entry.state.charge(&runner, &snapshot, context.coverage.configured(), now));
        let Some(unspent) = charged.flatten() else { return false };
        let write = ReportWrite::new(&snapshot.pool, cache.report(pool), entry.state.status.clone());
        let state = entry.state.for_confirmation(&runner);
        self.writing.insert(pool.clone());
        self.spawn(task, async move {
            let (mut stored, mut may_be_gone) = (None, false);
            let remove = async {
                stored = Some(write.store(&context.api).await?);
                let Some(fresh) = removal::confirm(&context, &runner, state).await? else { return Ok(false) };
                let ended = removal::end(&context, &fresh).await;
                // After a time-out or a 5xx the runner may be gone all the same, so only a clear refusal is refunded.
                may_be_gone = ended.as_ref().is_err_and(|error| error.code().is_none_or(|code| code >= 500));
                ended.map(|()| true)
            };
            let result = remove.await;
            Outcome::Removed { runner, unspent, stored, result, may_be_gone }
        });
        true
    }

    fn count_removal(&self, runner: &Runner, pool: &PoolKey) {
        let cause = runner.diagnosis().map_or("", |diagnosis| diagnosis.cause.name());
        self.context.metrics.removals.get_or_create(&[("cause", cause)]).inc();
        tracing::info!(
            namespace = &*pool.namespace,
            pool = &*pool.name,
            runner = &*runner.meta().id.name,
            cause,
            "removed"
        );
    }

    /// Logs each kind of failure at most once a minute.
    fn complain(&mut self, what: &'static str, error: &Error) {
        if self.complaints.get(what).is_none_or(|last| last.elapsed() >= Duration::from_mins(1)) {
            self.complaints.insert(what, Instant::now());
            tracing::warn!(%error, "{what}");
        }
    }
}
