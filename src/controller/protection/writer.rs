//! The leader's duty: brings the pods' marks and the namespaces' budgets in line with the jobs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::budget;
use super::jobs::{Step, job_predates_pod};
use crate::client::{Error, Target};
use crate::controller::context::Context;
use crate::model::clock::{Clock, after};
use crate::model::observed::Pod;
use crate::systems::PoolKey;

/// Pods that are written together. Between two such rounds, newer decisions take the place of older ones.
const AT_ONCE: usize = 8;
/// Changes within this time are taken together, since each round looks at every protected pod.
const GATHERING: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RETRY: SignedDuration = SignedDuration::from_secs(10);
/// While protection is off, the right to take a mark back has probably gone as well.
const RETRY_WHILE_OFF: SignedDuration = SignedDuration::from_hours(1);
/// How often a budget is looked at, in case it was deleted.
const BUDGET_CHECK: SignedDuration = SignedDuration::from_mins(1);

/// A namespace that has a budget, or may have one.
#[derive(Default)]
struct Budget {
    owner: Option<Value>,
    is_wanted: bool,
    next_check: Timestamp,
}

type PodStep = (PoolKey, Arc<Pod>, Step);

struct Writer {
    context: Arc<Context>,
    budgets: HashMap<CompactString, Budget>,
    /// The pools in which a write has failed, and when they are tried again.
    failing: HashMap<PoolKey, Timestamp>,
    last_complaint: Timestamp,
}

pub async fn run(context: Arc<Context>) {
    let mut writer =
        Writer { context, budgets: HashMap::new(), failing: HashMap::new(), last_complaint: Timestamp::UNIX_EPOCH };
    loop {
        let now = writer.context.api.now();
        let (pods, budget, next_change) = writer.due(&Clock::at(now));
        let is_idle = pods.is_empty() && budget.is_none();
        writer.write_pods(&pods).await;
        if let Some((namespace, budget)) = budget {
            writer.write_budget(namespace, budget).await;
        }
        if is_idle {
            let until_due = next_change.map(|at| at.duration_since(now).unsigned_abs());
            let pause = until_due.unwrap_or(Duration::MAX).min(LONGEST_PAUSE);
            let _ = timeout(pause, writer.context.protection.changed.notified()).await;
            sleep(GATHERING).await;
        }
    }
}

impl Writer {
    /// The pods and the budget whose turn it is, and when something else will be due by itself.
    fn due(&mut self, clock: &Clock) -> (Vec<PodStep>, Option<(CompactString, Budget)>, Option<Timestamp>) {
        let max_duration = self.context.coverage.configured().protect_jobs.max_duration;
        let mut pools = self.context.protection.pools();
        pools.retain(|_, jobs| !jobs.is_empty());
        self.failing.retain(|_, until| !clock.has_reached(*until));
        let mut pods = Vec::new();
        for (key, jobs) in pools.iter().filter(|(key, _)| !self.failing.contains_key(key)) {
            pods.extend(jobs.steps(max_duration, clock).take(AT_ONCE).map(|(pod, step)| (key.clone(), pod, step)));
        }
        // A drain can wait for a release, but it will not wait for a protection.
        pods.sort_by_key(|(_, _, step)| !matches!(step, Step::Protect(_)));
        pods.truncate(AT_ONCE);

        let asking = pools.iter().filter(|(_, jobs)| jobs.asks_for_protection);
        let wanted: HashSet<&CompactString> = asking.map(|(key, _)| &key.namespace).collect();
        for namespace in wanted.iter().copied().chain(pods.iter().map(|(key, ..)| &key.namespace)) {
            self.budgets.entry(namespace.clone()).or_default();
        }
        let is_due = |namespace: &CompactString, budget: &mut Budget| {
            let is_wanted = wanted.contains(namespace);
            std::mem::replace(&mut budget.is_wanted, is_wanted) != is_wanted || clock.has_reached(budget.next_check)
        };
        let budget = self.budgets.extract_if(is_due).next();
        (pods, budget, clock.next_change())
    }

    async fn write_pods(&mut self, due: &[PodStep]) {
        let results = join_all(due.iter().map(|(key, pod, step)| write_pod(&self.context, key, pod, step))).await;
        for ((key, pod, _), result) in due.iter().zip(results) {
            match result {
                // A pod that has changed comes again with its new version.
                Err(error) if !matches!(error.code(), Some(404 | 409)) => {
                    let retry = self.complain("cannot change the protection of a pod", &key.namespace, &error);
                    self.failing.insert(key.clone(), retry);
                }
                _ => _ = self.context.protection.pools().get_mut(key).map(|jobs| jobs.settle(pod)),
            }
        }
    }

    async fn write_budget(&mut self, namespace: CompactString, mut known: Budget) {
        let (api, name) = (&self.context.api, budget::name(&self.context.install));
        let result = if known.is_wanted {
            budget::ensure(api, &namespace, &name, &mut known.owner).await
        } else {
            budget::remove(api, &namespace, &name).await
        };
        known.next_check = match result {
            Ok(()) if known.is_wanted => after(api.now(), BUDGET_CHECK),
            Ok(()) => return,
            // The right has gone with the role, and so has the budget.
            Err(error) if !known.is_wanted && error.code() == Some(403) => return,
            Err(error) => self.complain("cannot keep the PodDisruptionBudget of busy runners", &namespace, &error),
        };
        self.budgets.insert(namespace, known);
    }

    /// Logs at most one failure a minute. Returns when to try again.
    fn complain(&mut self, what: &str, namespace: &str, error: &Error) -> Timestamp {
        let now = self.context.api.now();
        if now.duration_since(self.last_complaint).abs() >= SignedDuration::from_mins(1) {
            self.last_complaint = now;
            tracing::warn!(%error, namespace, "{what}");
        }
        after(now, if self.context.coverage.configured().protect_jobs.enabled { RETRY } else { RETRY_WHILE_OFF })
    }
}

async fn write_pod(context: &Context, pool: &PoolKey, pod: &Pod, step: &Step) -> Result<(), Error> {
    let (id, marks) = (&pod.meta.id, &pod.protection);
    let mut patch = match step {
        Step::Protect(job) => {
            let runner = context.api.get_same(&job.runner).await?;
            if runner.is_none_or(|runner| job_predates_pod(&runner, job.pod_created)) {
                context.protection.pools().entry(pool.clone()).and_modify(|jobs| jobs.job_was_lost(&job.runner.uid));
                return Ok(());
            }
            marks.protecting(&context.install, job.since)
        }
        Step::Expire => marks.expiring(),
        Step::Release => marks.releasing(),
    };
    json_patch::merge(&mut patch, &json!({"metadata": {"uid": id.uid, "resourceVersion": pod.meta.version}}));
    context.api.merge(Target::of(id), &patch).await?;
    if matches!(step, Step::Expire) {
        let (namespace, pool, pod) = (&*id.namespace, &*pool.name, &*id.name);
        tracing::info!(namespace, pool, pod, "a job that still runs is no longer protected");
    }
    Ok(())
}
