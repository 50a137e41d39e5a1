//! The part of a diagnosis for a pod that has no node.

use jiff::Timestamp;

use super::kubelet_messages;
use super::pod::{NodePromises, PodDiagnoser};
use crate::model::cause::Cause;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::evidence::Evidence;
use crate::model::observed::Event;
use crate::reconcile::timings::{NODE_ON_ITS_WAY, PATIENCE, SCALE_UP};
use crate::store::PoolSnapshot;

const NODE_COMING: &str = "a node is on its way";
const BY_KARPENTER: &str = "Nominated";
const BY_CLUSTER_AUTOSCALER: &str = "TriggeredScaleUp";

/// Karpenter uses the scheduler's reason, with words of its own.
fn is_karpenters_refusal(event: &Event) -> bool {
    event.reason == "FailedScheduling" && event.message.starts_with("Failed to schedule pod")
}

/// Whether an autoscaler says that it will add no node.
fn is_refusal(event: &Event) -> bool {
    event.reason == "NotTriggerScaleUp" || is_karpenters_refusal(event)
}

impl NodePromises {
    pub fn note(&mut self, snapshot: &PoolSnapshot<'_>) {
        for event in snapshot.pods.iter().flat_map(|pod| snapshot.store.events(&pod.meta.id.uid)) {
            match event.reason.as_str() {
                BY_KARPENTER => self.karpenter = self.karpenter.max(Some(event.last)),
                BY_CLUSTER_AUTOSCALER => self.cluster_autoscaler = self.cluster_autoscaler.max(Some(event.last)),
                _ => {}
            }
        }
    }
}

impl PodDiagnoser<'_> {
    pub(super) fn unscheduled(&self) -> State {
        let Some(mut diagnosis) = self.unprovisioned_claim().or_else(|| self.scheduler_verdict()) else {
            return State::starting("it waits for the scheduler", self.began());
        };
        diagnosis = self.dated(diagnosis);
        if !matches!(diagnosis.cause, Cause::Unschedulable | Cause::SchedulerAbsent) {
            return diagnosis.into();
        }
        let is_promised = self.is_promised_node();
        if is_promised && !self.clock.has_elapsed(self.began(), NODE_ON_ITS_WAY) {
            return State::advancing(NODE_COMING, self.began());
        }
        let refusal = self.events.iter().rfind(|event| is_refusal(event));
        diagnosis.progress = is_promised.then_some(NODE_COMING);
        diagnosis.evidence = Evidence::NoNode {
            scheduler: diagnosis.evidence.said().to_owned(),
            autoscaler: refusal.map(|refusal| refusal.message.to_string()),
            is_node_overdue: is_promised,
        };
        // An autoscaler needs some seconds to answer.
        diagnosis.tentative = refusal.is_none() && !self.has_outlasted_patience(&diagnosis);
        diagnosis.into()
    }

    /// Autoscalers tell only some of the pods for which a node is coming, so their word to one holds for its pool.
    /// Only the autoscaler that made a promise can take it back.
    fn is_promised_node(&self) -> bool {
        let own = |reason: &str| self.events.iter().rfind(|event| event.reason == reason);
        let holds = |promise: &Event| !self.clock.has_elapsed(promise.last, SCALE_UP);
        let is_recent = |time: Option<Timestamp>| time.is_some_and(|at| !self.clock.has_elapsed(at, NODE_ON_ITS_WAY));
        let by_karpenter = match (own(BY_KARPENTER), self.events.iter().rfind(|event| is_karpenters_refusal(event))) {
            (Some(promise), refusal) => holds(promise) && refusal.is_none_or(|refusal| !refusal.is_after(promise)),
            (None, refusal) => refusal.is_none() && is_recent(self.promises.karpenter),
        };
        // The cluster autoscaler also declines while a node that it has asked for is still coming.
        let by_cluster_autoscaler = match own(BY_CLUSTER_AUTOSCALER) {
            Some(promise) => holds(promise),
            None => own("NotTriggerScaleUp").is_none() && is_recent(self.promises.cluster_autoscaler),
        };
        self.pod.node_coming || by_karpenter || by_cluster_autoscaler
    }

    fn scheduler_verdict(&self) -> Option<Diagnosis> {
        let pod = self.pod;
        let Some(condition) = pod.unscheduled.as_ref().filter(|condition| condition.reason != "SchedulingGated") else {
            let evidence = "no scheduler has looked at the pod";
            let is_ignored = self.clock.has_elapsed(self.began(), PATIENCE);
            return is_ignored.then(|| Diagnosis::certain(Cause::SchedulerAbsent, evidence, Some(self.began())));
        };
        let cause = kubelet_messages::scheduling(&condition.message);
        let attempts = self.events_with(&["FailedScheduling"]).filter(|event| !is_refusal(event));
        let alike = attempts.clone().filter(|event| kubelet_messages::scheduling(&event.message) == cause);
        let reported = alike.map(|event| event.first).min();
        // The condition turned false when the pod was first gated or found no node, which may have had another cause.
        let turned = if !pod.queue_managed && attempts.count() == 0 { condition.since } else { None };
        Some(Diagnosis { since: reported.or(turned), ..Diagnosis::certain(cause, &condition.message, reported) })
    }

    /// A claim's failure counts while the scheduler waits for that claim, or says nothing because it is binding it.
    fn unprovisioned_claim(&self) -> Option<Diagnosis> {
        let is_about_volumes =
            self.pod.unscheduled.as_ref().is_none_or(|condition| condition.message.to_lowercase().contains("volume"));
        let failures = self.claim_events.iter().filter(|(_, event)| {
            is_about_volumes && matches!(event.reason.as_str(), "ProvisioningFailed" | "FailedBinding")
        });
        let (claim, event) = failures.max_by_key(|(_, event)| event.last)?;
        let evidence = format!("claim {claim}: {}", event.message);
        let mut diagnosis = Diagnosis::certain(Cause::VolumeNotProvisioned, evidence, Some(event.first));
        // A provisioner's first try may fail and its second work.
        diagnosis.tentative = event.count < 3 && !self.has_outlasted_patience(&diagnosis);
        Some(diagnosis)
    }
}
