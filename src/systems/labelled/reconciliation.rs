//! Labelled Pods and Jobs: who owns what, and how a runner is ended.

use std::sync::Arc;

use serde_json::Value;

use super::Labelled;
use crate::model::annotations::RUNNER_LABEL;
use crate::model::kind::Kind;
use crate::model::observed::{Owner, Pod};
use crate::systems::jobs::{describe_job, place_job};
use crate::systems::{Objects, Ownership, Pool, Reconciliation, RemovalMethod, Role, System, Watched};

/// On a Job's pods, this label holds the Job's uid.
const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// The details of a Job that has our label itself, and does not give it to its pods.
struct UnmarkedPods;

impl Reconciliation for Labelled {
    fn watched(&self) -> &[Watched] {
        const { &[Watched::labelled(Kind::Job, "runner-gate.io/runner=true")] }
    }

    fn link_labels(&self) -> &'static [&'static str] {
        &[JOB_UID_LABEL]
    }

    fn describe(&self, job: &Value, owner: &mut Owner) {
        describe_job(job, owner);
        let is_marked = |metadata: &Value| metadata["labels"][RUNNER_LABEL] == "true";
        if is_marked(&job["metadata"]) && !is_marked(&job["spec"]["template"]["metadata"]) {
            owner.details = Some(Arc::new(UnmarkedPods));
        }
    }

    fn unmarked_pods(&self, job: &Owner) -> Option<&'static str> {
        job.details::<UnmarkedPods>().map(|_| JOB_UID_LABEL)
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        // Any other controller keeps agents running, and nothing shows whether they have a job.
        let is_one_job = pod.meta.controller.as_ref().is_none_or(|claim| claim.kind == Some(Kind::Job));
        let pool = Pool::loose(self.name(), &pod.meta);
        let own = Ownership { is_one_job, ..Ownership::ended(pool, RemovalMethod::DeletePod) };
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
        Some(place_job(self.name(), job))
    }
}
