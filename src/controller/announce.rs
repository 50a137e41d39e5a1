//! Says why a runner is blocked, and that it no longer is: Events, the pod's condition and the runner's status.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Context;
use super::events::{Note, Reason, Recorder};
use crate::client::{Error, Target};
use crate::model::cause::{Cause, Class};
use crate::model::observed::{Id, NOTE_MARK, Owner, Pod, STARTING};
use crate::model::text;
use crate::reconcile::report::whole_seconds;
use crate::reconcile::{Diagnosis, Runner, State};

/// ARC retries a deregistration every 30 s, so this is many failures.
const DEREGISTRATION: SignedDuration = SignedDuration::from_mins(5);
const MESSAGE_BYTES: usize = 1024;
/// Leaves room in an Event for the cause, the runner and the advice.
const EVIDENCE_BYTES: usize = 760;

/// What has been said of one runner in this term. The pod's condition and the runner's status say the same across terms.
#[derive(Clone, Debug, Default)]
pub struct LastReported {
    /// The cause, and the pool that was told.
    pub told: Option<(Cause, String)>,
    told_stalled: bool,
    /// Set by a write, so that it is not repeated before the cache shows it, nor at once if it failed.
    pub quiet_until: Timestamp,
}

/// What remains to be said of a runner.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent tasks, not states")]
pub struct StatusUpdates<'a> {
    pub blocked: Option<&'a Diagnosis>,
    recovered: bool,
    stalled: bool,
    condition: bool,
    note: bool,
}

impl<'a> StatusUpdates<'a> {
    pub fn of(runner: &'a Runner, memo: &LastReported, now: Timestamp) -> Option<Self> {
        let (diagnosis, pod) = (runner.diagnosis(), runner.pod());
        let cause = diagnosis.map(|diagnosis| diagnosis.cause.name());
        let marked = pod.and_then(|pod| pod.blocked.as_ref()).map(|condition| condition.reason.as_str());
        let owner = runner
            .place
            .owner
            .as_ref()
            .filter(|owner| owner.takes_note() && owner.meta.deleting.is_none() && !runner.is_gone());
        let noted = owner.and_then(|owner| owner.our_note());
        let mut news = Self {
            stalled: !memo.told_stalled
                && runner.deregistering_since().is_some_and(|since| now.duration_since(since) >= DEREGISTRATION),
            ..Self::default()
        };
        if let Some(diagnosis) = diagnosis {
            let known = match &memo.told {
                Some((told, pool)) => *told == diagnosis.cause && *pool == runner.place.pool.name,
                None if pod.is_some() => marked == cause,
                None => noted == cause,
            };
            news.blocked = (!known).then_some(diagnosis);
            news.condition = pod.is_some_and(|pod| pod.meta.deleting.is_none())
                && marked != cause
                && diagnosis.cause.class() != Class::Creation;
            news.note = owner.is_some() && noted != cause && diagnosis.cause.class() != Class::Finished;
        } else if runner.identity().deleting.is_none() && runner.meta().deleting.is_none() && !runner.is_gone() {
            // Between two attempts a pod looks as if it were starting, so only a running container counts as recovery.
            let advanced = runner.has_run || pod.is_some_and(has_advanced);
            let of_creation = noted.and_then(Cause::from_name).is_some_and(|cause| cause.class() == Class::Creation);
            news.condition = marked.is_some() && advanced;
            news.note = noted.is_some()
                && (advanced || (of_creation && matches!(runner.state, State::Starting(_) | State::Queued)));
            news.recovered = news.condition || (news.note && of_creation && pod.is_some());
        }
        (news.blocked.is_some() || news.recovered || news.stalled || news.condition || news.note).then_some(news)
    }
}

/// Whether the container that was blocked, or with none named any container, is now running or has succeeded.
fn has_advanced(pod: &Pod) -> bool {
    let name = pod.blocked.as_ref().and_then(|condition| crate::reconcile::container_of(&condition.message));
    let concerned = pod.containers.iter().filter(|container| name.is_none_or(|name| container.name == name));
    concerned.into_iter().any(|container| {
        (container.is_running() && container.restarts == 0) || container.exit().is_some_and(|exit| exit.code == 0)
    })
}

pub struct StatusWriter<'a> {
    pub context: &'a Context,
    pub recorder: &'a Recorder,
}

impl StatusWriter<'_> {
    /// `pool` is the pool's object, or else its report.
    pub async fn tell(
        &self,
        runner: &Runner,
        news: &StatusUpdates<'_>,
        pool: Option<&Id>,
        memo: &mut LastReported,
    ) -> Result<(), Error> {
        let now = Timestamp::now();
        let mut result = Ok(());
        if let Some(diagnosis) = news.blocked {
            let reason =
                if diagnosis.cause.class() == Class::Creation { Reason::FailedCreate } else { Reason::StartBlocked };
            let text = format!(
                "{}. What to do: {}",
                text::excerpt(diagnosis.evidence.trim_end_matches('.'), EVIDENCE_BYTES),
                diagnosis.cause.advice()
            );
            result = self.broadcast(runner, pool, reason, diagnosis.cause.name(), &text).await;
            if result.is_ok() {
                memo.told = Some((diagnosis.cause, runner.place.pool.name.clone()));
                tracing::info!(
                    namespace = runner.place.pool.namespace,
                    pool = runner.place.pool.name,
                    runner = runner.meta().id.name,
                    cause = diagnosis.cause.name(),
                    "blocked"
                );
                if reason == Reason::FailedCreate {
                    self.context.metrics.creation_failures.get_or_create(&[("cause", diagnosis.cause.name())]).inc();
                }
            }
        }
        if news.recovered {
            memo.told = None;
            let former = runner.pod().and_then(|pod| pod.blocked.as_ref()).map(|condition| condition.reason.as_str());
            let former =
                former.or(runner.place.owner.as_ref().and_then(|owner| owner.our_note())).and_then(Cause::from_name);
            result = result.and(
                self.broadcast(
                    runner,
                    pool,
                    Reason::Recovered,
                    former.map_or("Recovered", Cause::name),
                    "the runner is no longer blocked",
                )
                .await,
            );
        }
        if news.stalled {
            let text = "the runner was deleted over 5 minutes ago, and ARC has not deregistered it. Read the ARC controller's log, and check its GitHub credentials.";
            let told = self.broadcast(runner, pool, Reason::DeregistrationStalled, "DeregistrationStalled", text).await;
            memo.told_stalled = told.is_ok();
            result = result.and(told);
        }
        if let Some(pod) = runner.pod().filter(|_| news.condition) {
            result = result.and(self.mark(pod, runner.diagnosis(), now).await);
        }
        if let Some(owner) = runner.place.owner.as_ref().filter(|_| news.note) {
            result = result.and(self.note(owner, runner.diagnosis()).await);
        }
        result
    }

    /// One Event each on the pod, its owner, its Workload and its pool. Repeats of a `topic` on one object merge.
    pub async fn broadcast(
        &self,
        runner: &Runner,
        pool: Option<&Id>,
        reason: Reason,
        topic: &str,
        text: &str,
    ) -> Result<(), Error> {
        let pod = runner.pod().map(|pod| &pod.meta.id);
        let owner = runner.place.owner.as_ref().filter(|_| !(runner.denied && reason == Reason::FailedCreate));
        let others = owner.into_iter().chain(&runner.workload).map(|owner| &owner.meta.id).chain(pool);
        let name = &runner.meta().id.name;
        let records = pod.into_iter().chain(others).map(|about| async move {
            let text =
                if about.name == *name { format!("{topic}: {text}") } else { format!("{topic}: {name}: {text}") };
            self.recorder.record(about, &Note { topic, ..Note::new(reason, &text) }).await
        });
        futures::future::join_all(records).await.into_iter().collect()
    }

    async fn mark(&self, pod: &Pod, diagnosis: Option<&Diagnosis>, now: Timestamp) -> Result<(), Error> {
        let (status, reason, message) = diagnosis
            .map_or(("True", "Recovered", ""), |diagnosis| ("False", diagnosis.cause.name(), &diagnosis.evidence));
        // Rounded up, so that a grace that runs from here is never short.
        let since = diagnosis
            .and_then(|diagnosis| diagnosis.since)
            .unwrap_or(whole_seconds(crate::reconcile::after(now, SignedDuration::from_millis(999))));
        let condition = json!({"type": STARTING, "status": status, "reason": reason, "message": text::excerpt(message, MESSAGE_BYTES), "lastTransitionTime": whole_seconds(since)});
        let patch = json!({"metadata": {"uid": pod.meta.id.uid}, "status": {"conditions": [condition]}});
        unless_overtaken(self.context.api.merge_lists(Target::of(&pod.meta.id).status(), &patch).await)
    }

    /// The version is a precondition, so that words which ARC has just written are never replaced.
    async fn note(&self, owner: &Owner, diagnosis: Option<&Diagnosis>) -> Result<(), Error> {
        let message = diagnosis.map(|diagnosis| text::excerpt(&diagnosis.evidence, MESSAGE_BYTES) + NOTE_MARK);
        let patch = json!({"metadata": {"resourceVersion": owner.meta.version}, "status": {"reason": diagnosis.map(|diagnosis| diagnosis.cause.name()), "message": message}});
        unless_overtaken(self.context.api.merge(Target::of(&owner.meta.id).status(), &patch).await)
    }
}

/// An object that has changed or gone is no failure: the next pass sees its new state.
fn unless_overtaken<T>(result: Result<T, Error>) -> Result<(), Error> {
    match result {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
        _ => Ok(()),
    }
}
