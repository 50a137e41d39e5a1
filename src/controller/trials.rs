//! Runs the trials that plans ask for, a few at a time.
//!
//! A pod's name follows from the request, so a new leader finds its predecessor's pod and carries on with it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Context;
use crate::client::{Error, Query, Target};
use crate::config::Config;
use crate::model::annotations::TRIAL_BY;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Id, Observed, Owner};
use crate::model::text;
use crate::reconcile::{TrialOutcome, TrialRequest, TrialResult};
use crate::systems::{self, PoolKey};
use crate::trial::{Goal, SCALE_SET, Trial, TrialPod, Verdict};

/// A node that is already booting draws no Event, and no job waits for a trial.
const NODE_PATIENCE: Duration = Duration::from_mins(2);
/// How long a pod outlasts its outcome. If the leader changes before that is stored, the next one reads it from the pod.
const OUTCOME_WRITE: Duration = Duration::from_secs(10);
/// For this long into a term, the turns are kept for the trials that the last leader began.
const HANDOVER: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(5);
const CREATION_ATTEMPTS: usize = 6;
/// When pods that no plan asks for are first looked for, and how often after that.
const FIRST_SWEEP: Duration = Duration::from_secs(20);
const SWEEP_INTERVAL: Duration = Duration::from_mins(5);
/// The value of a pod's label.
const BY: &str = "watcher";

/// The trials of one term as leader. Dropping it stops them, and leaves their pods to the next leader.
pub struct Trials {
    shared: Arc<Shared>,
    /// The name of each pool's pod. Dropping a guard withdraws the request.
    asked: HashMap<PoolKey, (String, DropGuard)>,
    tasks: JoinSet<()>,
    outcomes: mpsc::UnboundedReceiver<(PoolKey, TrialOutcome)>,
}

struct Shared {
    context: Arc<Context>,
    turns: Semaphore,
    handover_ends: Instant,
    /// The names of the pods that tasks answer for.
    pods: Mutex<HashSet<String>>,
    outcomes: mpsc::UnboundedSender<(PoolKey, TrialOutcome)>,
}

/// One request.
struct Task {
    key: PoolKey,
    pool: Arc<Owner>,
    revision: String,
    /// That of its pod.
    name: String,
    withdrawn: CancellationToken,
}

impl Trials {
    pub fn new(context: &Arc<Context>, leads: bool) -> Self {
        let settings = &context.coverage.configured().trials;
        let (sender, outcomes) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            context: Arc::clone(context),
            turns: Semaphore::new(settings.at_once),
            handover_ends: Instant::now() + HANDOVER,
            pods: Mutex::default(),
            outcomes: sender,
        });
        let mut tasks = JoinSet::new();
        if settings.enabled && leads {
            tasks.spawn(Arc::clone(&shared).sweep_forever());
        }
        Self { shared, asked: HashMap::new(), tasks, outcomes }
    }

    /// Takes what a pool's latest plan asks for, with the pool's object. Any other trial of the pool ends.
    pub fn ask(&mut self, key: &PoolKey, wanted: Option<(&Arc<Owner>, TrialRequest)>) {
        let Some((pool, request)) = wanted.filter(|(pool, _)| pool.meta.id.kind == SCALE_SET) else {
            self.asked.remove(key);
            return;
        };
        let identity = format!("{} {} {}", pool.meta.id.uid, request.template, request.attempt);
        let name = format!("{}{}", self.shared.name_prefix(), &text::digest(&identity)[..12]);
        if self.asked.get(key).is_some_and(|(asked, _)| *asked == name) {
            return;
        }
        while self.tasks.try_join_next().is_some() {}
        let withdrawn = CancellationToken::new();
        self.asked.insert(key.clone(), (name.clone(), withdrawn.clone().drop_guard()));
        let task = Task { key: key.clone(), pool: Arc::clone(pool), revision: request.template, name, withdrawn };
        self.tasks.spawn(Arc::clone(&self.shared).run(task));
    }

    pub async fn next_outcome(&mut self) -> Option<(PoolKey, TrialOutcome)> {
        self.outcomes.recv().await
    }
}

impl Shared {
    async fn run(self: Arc<Self>, task: Task) {
        let (pool, name) = (&task.pool.meta.id, &task.name);
        self.pods().insert(name.clone());
        let pod = Target::named(Kind::Pod, &pool.namespace, name);
        if Instant::now() < self.handover_ends && !matches!(self.context.api.get(pod).await, Ok(Some(_))) {
            sleep_until(self.handover_ends).await;
        }
        let turn = task.withdrawn.run_until_cancelled(self.turns.acquire()).await;
        if turn.is_some()
            && let Some(verdict) = self.verdict(&task).await
        {
            let result = conclude(pool, verdict);
            let outcome = TrialOutcome { template: task.revision, at: self.context.api.now(), result };
            let _ = self.outcomes.send((task.key, outcome));
            sleep(OUTCOME_WRITE).await;
        }
        self.remove(&pool.namespace, name).await;
        self.pods().remove(name);
    }

    /// `None` if the request was withdrawn, or is about to be because the template has changed.
    async fn verdict(&self, task: &Task) -> Option<Verdict> {
        let (pool, name, withdrawn) = (&task.pool.meta.id, &task.name, &task.withdrawn);
        let api = &self.context.api;
        let config = self.context.coverage.config_for(&pool.namespace)?;
        let object = loop {
            match api.get_same(pool).await {
                Ok(object) => break object.filter(|object| has_template(&config, object, &task.pool.template))?,
                Err(_) => withdrawn.run_until_cancelled(sleep(RETRY)).await?,
            }
        };
        let mut pod = match TrialPod::new(&object, name, BY, Goal::StartRunner, config.trials.timeout.unsigned_abs()) {
            Ok(pod) => pod,
            Err(problem) => return Some(Trial::invalid(&problem)),
        };
        // The pod goes with its pool. ARC only looks at what it is the controller of.
        pod.json["metadata"]["ownerReferences"] = json!([{"apiVersion": pool.kind.api_version(), "kind": pool.kind.name(), "name": pool.name, "uid": pool.uid}]);
        let trial = Trial { api, config, namespace: &pool.namespace, pod, node_patience: NODE_PATIENCE };
        // The creation is not cancelled halfway, or the pod could come after its removal.
        let mut created = create_or_adopt(&trial).await;
        for _ in 1..CREATION_ATTEMPTS {
            if created.is_ok() {
                break;
            }
            // The ServiceAccount of a new release may be a moment behind its scale set.
            withdrawn.run_until_cancelled(sleep(RETRY)).await?;
            created = create_or_adopt(&trial).await;
        }
        match created {
            Err(Error::Fenced) => None,
            Err(error) => Some(trial.refused(&error)),
            Ok(()) => withdrawn.run_until_cancelled(trial.follow(|_| ())).await,
        }
    }

    /// A pod that cannot be removed now is left to the next sweep.
    async fn remove(&self, namespace: &str, name: &str) {
        if let Err(error) = self.context.api.delete_trial_pod(namespace, name).await {
            tracing::warn!(%error, namespace, pod = name, "cannot remove the pod of a trial");
        }
    }

    /// Removes the pods of earlier leaders, and those whose removal failed.
    async fn sweep_forever(self: Arc<Self>) {
        let config = self.context.coverage.configured();
        let everywhere = (config.namespaces.is_empty() || config.namespace_selector.is_some()).then_some("");
        let namespaces: Vec<&str> = config.namespaces.iter().map(String::as_str).chain(everywhere).collect();
        sleep(FIRST_SWEEP).await;
        loop {
            for namespace in &namespaces {
                if let Err(error) = self.sweep(namespace).await {
                    tracing::debug!(%error, namespace, "cannot look for the pods of earlier trials");
                }
            }
            sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn sweep(&self, namespace: &str) -> Result<(), Error> {
        let mut found = Vec::new();
        let note = |mut pod: Value| found.push(pod["metadata"].take());
        self.context.api.list(&Query::new(Kind::Pod, namespace, &format!("{TRIAL_BY}={BY}"), ""), note).await?;
        for metadata in found.iter().filter(|metadata| metadata["deletionTimestamp"].is_null()) {
            let name = metadata["name"].text();
            if name.starts_with(&self.name_prefix()) && !self.pods().contains(name) {
                self.remove(metadata["namespace"].text(), name).await;
            }
        }
        Ok(())
    }

    /// It tells this install's pods from another's.
    fn name_prefix(&self) -> String {
        format!("runner-gate-trial-{}", &text::digest(&self.context.install)[..4])
    }

    fn pods(&self) -> std::sync::MutexGuard<'_, HashSet<String>> {
        self.pods.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn has_template(config: &Config, object: &Value, template: &str) -> bool {
    matches!(systems::observe(config, SCALE_SET, object), Some(Observed::Owner(pool)) if pool.template == template)
}

/// A pod of this name is a predecessor's, unless it is being deleted.
async fn create_or_adopt(trial: &Trial<'_>) -> Result<(), Error> {
    let is_usable =
        |pod: Value| pod["metadata"]["deletionTimestamp"].is_null() && pod["metadata"]["labels"][TRIAL_BY] == BY;
    // A full quota would answer before the name is looked at.
    if trial.get().await?.is_some_and(is_usable) { Ok(()) } else { trial.create().await }
}

fn conclude(pool: &Id, verdict: Verdict) -> TrialResult {
    let (namespace, pool) = (pool.namespace.as_str(), pool.name.as_str());
    match verdict {
        Verdict::Started(version) => {
            tracing::info!(namespace, pool, %version, "a trial passed");
            TrialResult::Passed { version: Some(version) }
        }
        Verdict::Failed(diagnosis) => {
            tracing::info!(namespace, pool, cause = diagnosis.cause.name(), "a trial failed");
            TrialResult::Failed(diagnosis)
        }
        Verdict::Unknown(why, _) => {
            tracing::warn!(namespace, pool, why = text::excerpt(&why, 500), "a trial was inconclusive");
            TrialResult::Inconclusive
        }
        Verdict::Ran(_) => TrialResult::Inconclusive,
    }
}
