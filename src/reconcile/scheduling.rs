//! The part of a diagnosis for a pod that has no node.

use jiff::SignedDuration;

use super::diagnose::PodDiagnoser;
use super::kubelet_messages;
use crate::model::cause::Cause;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::Event;

/// How long a pod may go unnoticed by a scheduler.
const SCHEDULER_PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// How long a pod waits for a node that is on its way before it counts as blocked.
const NODE_PATIENCE: SignedDuration = SignedDuration::from_mins(10);
/// How long an autoscaler's word holds back a removal. They do not say when they give up.
const SCALE_UP: SignedDuration = SignedDuration::from_mins(30);
const NODE_COMING: &str = "a node is on its way";
const PROMISES: &[&str] = &["TriggeredScaleUp", "Nominated"];

/// Whether an autoscaler says that it will add no node. Karpenter uses the scheduler's reason, with words of its own.
fn is_refusal(event: &Event) -> bool {
    event.reason == "NotTriggerScaleUp"
        || (event.reason == "FailedScheduling" && event.message.starts_with("Failed to schedule pod"))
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
        let promise = self.events_with(PROMISES).next_back();
        let refusal = self.events.iter().rfind(|event| is_refusal(event));
        // The cluster autoscaler also declines while a node that it has asked for is still coming.
        let is_withdrawn = |promise: &Event| {
            refusal.is_some_and(|refusal| refusal.last > promise.last && refusal.reason == "FailedScheduling")
        };
        let is_promised =
            promise.is_some_and(|promise| !is_withdrawn(promise) && !self.clock.has_elapsed(promise.last, SCALE_UP));
        if is_promised || self.pod.node_coming {
            let since =
                self.events_with(PROMISES).map(|event| event.first).min().or(diagnosis.since).unwrap_or(self.began());
            if !self.clock.has_elapsed(since, NODE_PATIENCE) {
                return State::starting(NODE_COMING, since);
            }
            diagnosis.progress = Some(NODE_COMING);
            diagnosis.evidence += " A node has been on its way for over 10 minutes.";
        }
        if let Some(refusal) = refusal {
            diagnosis.evidence =
                format!("The autoscaler says: {} The scheduler says: {}", refusal.message, diagnosis.evidence);
        }
        // An autoscaler needs some seconds to answer.
        diagnosis.tentative = refusal.is_none() && !self.has_outlasted_patience(&diagnosis);
        diagnosis.into()
    }

    fn scheduler_verdict(&self) -> Option<Diagnosis> {
        let pod = self.pod;
        let Some(condition) = pod.unscheduled.as_ref().filter(|condition| condition.reason != "SchedulingGated") else {
            let evidence = "no scheduler has looked at the pod";
            let is_ignored = self.clock.has_elapsed(self.began(), SCHEDULER_PATIENCE);
            return is_ignored.then(|| Diagnosis::new(Cause::SchedulerAbsent, evidence, Some(self.began())));
        };
        let cause = kubelet_messages::scheduling(&condition.message);
        let attempts = self.events_with(&["FailedScheduling"]).filter(|event| !is_refusal(event));
        let reported = attempts
            .clone()
            .filter(|event| kubelet_messages::scheduling(&event.message) == cause)
            .map(|event| event.first)
            .min();
        // The condition turned false when the pod was first gated or found no node, which may have had another cause.
        let turned = if !pod.queue_managed && attempts.count() == 0 { condition.since } else { None };
        Some(Diagnosis::new(cause, &condition.message, reported.or(turned)))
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
        let mut diagnosis = Diagnosis::new(Cause::VolumeNotProvisioned, evidence, Some(event.first));
        // A provisioner's first try may fail and its second work.
        diagnosis.tentative = event.count < 3 && !self.has_outlasted_patience(&diagnosis);
        Some(diagnosis)
    }
}
