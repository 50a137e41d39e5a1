//! The calls of a trial: creating its pod, following it to a verdict, and removing it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::diagnosis::{self, Diagnoser};
use super::judge::{Look, Verdict};
use super::pod::{Goal, TrialPod};
use super::steps::{Step, steps};
use crate::client::{Api, Error, Query, Target};
use crate::config::Config;
use crate::model::annotations::RUNNER;
use crate::model::diagnosis::Diagnosis;
use crate::model::kind::Kind;
use crate::model::observed::{Container, Pod};
use crate::model::phase::Phase;
use crate::model::refusal::{self, Refusal};

/// One pod for some minutes is not worth a watch of it, its claims and their Events.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long the log of a container that has ended may stay unreadable.
const LOG_PATIENCE: Duration = Duration::from_secs(20);
const REMOVAL_ATTEMPTS: usize = 3;

/// News while the pod starts.
pub enum Progress<'a> {
    /// A step, and the time that it took.
    Step(&'a Step, Duration),
    /// Something holds the pod up, and may yet pass.
    HeldUp(&'a Diagnosis),
    /// The verdict came this long after the last step, in this phase.
    Ended(Phase, Duration),
}

pub struct Trial<'a> {
    pub api: &'a Api,
    pub config: Arc<Config>,
    pub namespace: &'a str,
    pub pod: TrialPod,
    /// How long a pod that fits no node waits for an autoscaler that has said nothing.
    pub node_patience: Duration,
}

/// What is remembered from one look to the next.
struct Following {
    diagnoser: Diagnoser,
    began: Instant,
    steps_told: usize,
    last_step: Instant,
    held_up: Option<Diagnosis>,
    first_ran: Option<Instant>,
    first_ended: Option<Instant>,
}

impl Trial<'_> {
    pub async fn create(&self) -> Result<(), Error> {
        self.api.create(Target::all(Kind::Pod, self.namespace), &self.pod.json).await.map(drop)
    }

    /// What it means for the template that its pod was not created. Some refusals depend on who asks, or when.
    pub fn refused(&self, error: &Error) -> Verdict {
        let not_created = || Verdict::unknown(format!("the pod was not created: {error}"));
        let Error::Status { code: 400 | 403 | 422, message, .. } = error else { return not_created() };
        let is_exempt = self.config.cluster.pod_security_exempt.contains(&"scaleSets");
        match Refusal::read(message) {
            None | Some(Refusal::QuotaFull | Refusal::Other) => not_created(),
            Some(Refusal::PodSecurity) if is_exempt => not_created(),
            Some(refusal) => {
                Verdict::Failed(diagnosis::refused(refusal.cause(), refusal::without_pod_name(message)).into())
            }
        }
    }

    /// The verdict on a template that makes no runner's pod at all.
    pub fn invalid(problem: &str) -> Verdict {
        Verdict::Failed(diagnosis::refused(Refusal::Invalid.cause(), problem).into())
    }

    /// Follows the pod until there is a verdict, or its time is up.
    pub async fn follow(&self, mut tell: impl FnMut(Progress<'_>)) -> Verdict {
        let began = Instant::now();
        let mut following = Following {
            diagnoser: Diagnoser::new(Arc::clone(&self.config)),
            began,
            steps_told: 0,
            last_step: began,
            held_up: None,
            first_ran: None,
            first_ended: None,
        };
        loop {
            let left = self.pod.timeout.saturating_sub(began.elapsed());
            match self.look(&mut following, left.is_zero(), &mut tell).await {
                Ok(Some(verdict)) => return verdict,
                Err(error) if left.is_zero() || matches!(error.code(), Some(401 | 403)) => {
                    return Verdict::unknown(format!("the pod could not be read: {error}"));
                }
                Ok(None) | Err(_) => sleep(POLL_INTERVAL.min(left)).await,
            }
        }
    }

    async fn look(
        &self,
        following: &mut Following,
        is_last: bool,
        tell: &mut impl FnMut(Progress<'_>),
    ) -> Result<Option<Verdict>, Error> {
        let Some(json) = self.get().await? else {
            return Ok(Some(Verdict::unknown("the pod was deleted from outside")));
        };
        let pod = diagnosis::read_pod(&json);
        let runner = pod.containers.iter().find(|container| container.name == RUNNER);
        let (has_run, has_ended) = (runner.is_some_and(Container::has_run), runner.and_then(Container::exit).is_some());
        let events = self.events(&pod).await;
        // The log is read after the status, so that of a container that has ended is whole.
        let needs_log = has_run && self.pod.goal == Goal::StartRunner;
        if needs_log && !self.config.log_tail {
            return Ok(Some(Verdict::unknown(
                "the runner container ran, and diagnostics.logTail forbids reading its log",
            )));
        }
        let log = if needs_log { self.api.log_tail(&pod.meta.id, RUNNER).await.ok() } else { None };

        for step in steps(&json, &events).iter().skip(following.steps_told) {
            tell(Progress::Step(step, following.last_step.elapsed()));
            (following.steps_told, following.last_step) = (following.steps_told + 1, Instant::now());
        }
        let since = |first: &mut Option<Instant>, holds: bool| {
            if holds { first.get_or_insert_with(Instant::now).elapsed() } else { Duration::ZERO }
        };
        let inspection = following.diagnoser.diagnose(&pod, &events, self.api.now());
        let look = Look {
            pod: &pod,
            goal: &self.pod.goal,
            diagnosis: inspection.diagnosis.as_ref(),
            is_certain: inspection.is_certain,
            log: log.as_deref(),
            running_for: since(&mut following.first_ran, has_run),
            has_waited_for_node: following.began.elapsed() >= self.node_patience,
        };
        let is_log_lost = since(&mut following.first_ended, needs_log && has_ended && log.is_none()) > LOG_PATIENCE;
        let verdict = look.verdict().or_else(|| (is_last || is_log_lost).then(|| look.last_verdict()));
        let is_news = |new: &&Diagnosis| following.held_up.as_ref().is_none_or(|told| told.cause != new.cause);
        if let Some(obstacle) = look.obstacle().filter(is_news).filter(|_| verdict.is_none()) {
            tell(Progress::HeldUp(obstacle));
            following.held_up = Some(obstacle.clone());
        }
        if verdict.is_some() && inspection.phase != Phase::Ending {
            tell(Progress::Ended(inspection.phase, following.last_step.elapsed()));
        }
        Ok(verdict)
    }

    pub async fn get(&self) -> Result<Option<Value>, Error> {
        self.api.get(Target::named(Kind::Pod, self.namespace, self.pod.name())).await
    }

    /// Those of the pod and of the claims that it waits for. Without them, fewer causes are known.
    async fn events(&self, pod: &Pod) -> Vec<Value> {
        let of_claim = |name| format!("involvedObject.kind=PersistentVolumeClaim,involvedObject.name={name}");
        let mut events = Vec::new();
        for fields in pod.claims.iter().map(of_claim).chain([format!("involvedObject.uid={}", pod.meta.id.uid)]) {
            let query = Query::new(Kind::Event, self.namespace, "", &fields);
            if let Err(error) = self.api.list(&query, |event| events.push(event)).await {
                tracing::debug!(%error, "cannot list the Events of a trial");
            }
        }
        events
    }

    /// The end of a container's log, if it has one.
    pub async fn log(&self, container: &str) -> Option<String> {
        let pod = diagnosis::read_pod(&self.get().await.ok()??);
        self.api.log_tail(&pod.meta.id, container).await.ok().filter(|log| !log.trim().is_empty())
    }

    pub async fn remove(&self) -> Result<(), Error> {
        for _ in 1..REMOVAL_ATTEMPTS {
            if self.api.delete_trial_pod(self.namespace, self.pod.name()).await.is_ok() {
                return Ok(());
            }
            sleep(POLL_INTERVAL).await;
        }
        self.api.delete_trial_pod(self.namespace, self.pod.name()).await
    }
}
