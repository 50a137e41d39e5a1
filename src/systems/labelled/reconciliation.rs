//! Labelled Pods and Jobs: who owns what, and how a runner is ended.

use std::sync::Arc;

use serde_json::Value;

use super::Labelled;
use crate::model::annotations::RUNNER_LABEL;
use crate::model::kind::Kind;
use crate::model::observed::{Condition, Owner, Pod};
use crate::systems::{Objects, Ownership, Pool, Reconciliation, RemovalMethod, Role, System, Watched};

/// On a Job's pods, this label holds the Job's uid.
const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// The details of a Job that has our label itself, and does not give it to its pods.
struct UnmarkedPods;

impl Reconciliation for Labelled {
    fn watched(&self) -> &'static [Watched] {
        const { &[Watched::labelled(Kind::Job, "runner-gate.io/runner=true")] }
    }

    fn link_labels(&self) -> &'static [&'static str] {
        &[JOB_UID_LABEL]
    }

    fn describe(&self, job: &Value, owner: &mut Owner) {
        owner.queued = job["spec"]["suspend"] == true;
        let is_marked = |metadata: &Value| metadata["labels"][RUNNER_LABEL] == "true";
        if is_marked(&job["metadata"]) && !is_marked(&job["spec"]["template"]["metadata"]) {
            owner.details = Some(Arc::new(UnmarkedPods));
        }
        let ended = ["Complete", "Failed"]
            .into_iter()
            .find_map(|name| Condition::read(job, name).filter(|condition| condition.holds));
        owner.finished = ended.map(|condition| condition.since.unwrap_or(owner.meta.created));
    }

    fn unmarked_pods(&self, job: &Owner) -> Option<&'static str> {
        job.details::<UnmarkedPods>().map(|_| JOB_UID_LABEL)
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        let own = Ownership::ended(Pool::loose(self.name(), &pod.meta), RemovalMethod::DeletePod);
        let Some(claim) = &pod.meta.controller else {
            return Ownership { ends_finished: true, ..own };
        };
        let replaced = Ownership { replacement_group: Some(Arc::clone(&claim.uid)), ..own };
        match (claim.kind, objects.controller(&pod.meta, Kind::Job)) {
            (_, Some(job)) => Ownership { owner: Some(Arc::clone(job)), owner_has_many_pods: true, ..replaced },
            // A Job without the label is not watched. The read before a removal settles whether it exists.
            (Some(Kind::Job), None) if !objects.is_complete() => replaced,
            (None | Some(Kind::StatefulSet), None) => replaced,
            _ => Ownership::unverified(self.name(), &pod.meta),
        }
    }

    fn place_owner(&self, job: &Arc<Owner>, _objects: &dyn Objects) -> Option<Ownership> {
        let reported = Ownership::reported(Pool::loose(self.name(), &job.meta), "the Job keeps trying by itself");
        Some(Ownership { owner: Some(Arc::clone(job)), owner_has_many_pods: true, ..reported })
    }
}
