//! Kueue: what a Workload says about the runners that it queues.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::Kueue;
use super::workload::{Standing, Workload};
use crate::model::cause::Cause;
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Owner, Pod};
use crate::systems::{Reconciliation, RunnerFacts, Watched};

/// The key of a label, or of an annotation.
const GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";
/// How long Kueue gets to act on a rejected check, and the creator of a pod group to replace a member.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// How long a queue may be stopped, as for maintenance, before its work counts as blocked.
const INACTIVE_QUEUE: SignedDuration = SignedDuration::from_mins(10);

impl Reconciliation for Kueue {
    fn watched(&self) -> &[Watched] {
        const { &[Watched::all(Kind::Workload)] }
    }

    fn describe(&self, workload: &Value, owner: &mut Owner) {
        // The pods of a group each own the Workload, and none is its controller.
        let members = workload["metadata"]["ownerReferences"].items();
        owner.members = members.iter().map(|member| member["uid"].text().into()).collect();
        if let Some(details) = Workload::read(workload) {
            owner.details = Some(Arc::new(details));
        }
    }

    fn describe_pod(&self, object: &Value, pod: &mut Pod) {
        let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
        pod.queue_managed = labels.get("kueue.x-k8s.io/managed").is_some();
        let is_in_group = labels.get(GROUP_NAME).or(annotations.get(GROUP_NAME)).is_some();
        if pod.queue_managed && is_in_group && pod.meta.controller.is_none() {
            pod.undeletable = Some("Kueue would keep it, and its pod group's quota, until someone made a replacement");
        }
    }

    fn diagnose_runner(&self, runner: &RunnerFacts<'_>, state: Option<State>, clock: &Clock) -> Option<State> {
        let entry = runner.queue_entry;
        let Some((entry, workload)) = entry.zip(entry.and_then(Owner::details::<Workload>)) else { return state };
        // Kueue stops a pod that it queues by itself by deleting it, and then nothing else is left to say why.
        let member = runner.pod.filter(|pod| entry.members.contains(&pod.meta.id.uid) && pod.phase != "Succeeded");
        let since = workload.since.unwrap_or(entry.meta.created);
        match (state?, workload.standing) {
            (State::Queued(_), _) => Some(queued(workload, entry, clock)),
            (State::Done, Standing::Deactivated) if member.is_some_and(|pod| pod.meta.deleting.is_some()) => {
                let advice = Some("Correct what the evidence names, then create the pod again.".to_owned());
                Some(
                    Diagnosis {
                        advice,
                        ..Diagnosis::new(Cause::WorkloadDeactivated, &workload.message, workload.since)
                    }
                    .into(),
                )
            }
            (_, Standing::Incomplete)
                if !runner.pod_is_gone && member.is_some_and(Pod::has_ended) && clock.has_elapsed(since, PATIENCE) =>
            {
                let evidence = format!(
                    "pod group {} keeps its quota while it waits for a replacement of this pod: {}",
                    entry.meta.id.name, workload.message
                );
                Some(Diagnosis::new(Cause::PodGroupIncomplete, evidence, Some(since)).into())
            }
            (state, _) => Some(state),
        }
    }
}

/// The state of a runner that is gated or suspended.
fn queued(workload: &Workload, entry: &Owner, clock: &Clock) -> State {
    let since = workload.since.unwrap_or(entry.meta.created);
    let blocked = |cause| Diagnosis::new(cause, &workload.message, workload.since);
    match workload.standing {
        Standing::Inadmissible => blocked(Cause::NotAdmissible).into(),
        Standing::Deactivated => blocked(Cause::WorkloadDeactivated).into(),
        Standing::CheckFailing => blocked(Cause::ProvisioningFailed).into(),
        Standing::CheckRejected => {
            Diagnosis { tentative: !clock.has_elapsed(since, PATIENCE), ..blocked(Cause::ProvisioningFailed) }.into()
        }
        Standing::QueueInactive if clock.has_elapsed(since, INACTIVE_QUEUE) => {
            let advice = "Read the queue's Active condition: it is stopped, or lacks a flavor or an admission check.";
            Diagnosis { advice: Some(advice.to_owned()), ..blocked(Cause::NotAdmissible) }.into()
        }
        Standing::Waiting | Standing::QueueInactive | Standing::Incomplete => {
            State::queued(format!("it is queued: {}", workload.message), since)
        }
    }
}
