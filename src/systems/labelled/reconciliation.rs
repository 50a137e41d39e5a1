//! Labelled Pods and Jobs: who owns what, and how a runner is ended.

use super::Labelled;
use crate::model::annotations::RUNNER_LABEL;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Condition, Owner};
use crate::store::Store;
use crate::systems::{Ownership, Pool, RemovalMethod, Role};
use crate::systems::{Reconciliation, System};
use serde_json::Value;
use std::sync::Arc;

/// Selects the pods of all Jobs. A label on a Job alone does not reach its pods, so those have to be found this way.
pub const JOB_PODS: &str = "batch.kubernetes.io/controller-uid";

impl Reconciliation for Labelled {
    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[(Kind::Job, "runner-gate.io/runner=true")]
    }

    fn describe(&self, job: &Value, owner: &mut Owner) {
        let labels = job["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        owner.selector = labels.map(|(key, value)| (key.into(), value.text().into())).collect();
        owner.queued = job["spec"]["suspend"] == true;
        owner.labels_pods = job["spec"]["template"]["metadata"]["labels"][RUNNER_LABEL] == "true";
        let ended = ["Complete", "Failed"]
            .into_iter()
            .find_map(|name| Condition::read(job, name).filter(|condition| condition.holds));
        owner.finished = ended.map(|condition| condition.since.unwrap_or(owner.meta.created));
    }

    fn place_pod(&self, pod: &observed::Pod, _role: Role, store: &Store) -> Ownership {
        let own = Ownership::ended(Pool::loose(self.name(), &pod.meta), RemovalMethod::DeletePod);
        let Some(claim) = &pod.meta.controller else {
            return Ownership { ends_finished: true, ..own };
        };
        let replaced = Ownership { replacement_group: Some(claim.uid.clone()), ..own };
        match (claim.kind, store.controller(&pod.meta, Kind::Job)) {
            (_, Some(job)) => Ownership { owner: Some(Arc::clone(job)), ..replaced },
            // A Job without the label is not watched. The read before a removal settles whether it exists.
            (Some(Kind::Job), None) if !store.complete => replaced,
            (None | Some(Kind::StatefulSet), None) => replaced,
            _ => Ownership::unverified(self.name(), &pod.meta),
        }
    }

    fn place_owner(&self, job: &Arc<Owner>, _world: &Store) -> Option<Ownership> {
        let pool = Pool::loose(self.name(), &job.meta);
        Some(Ownership { owner: Some(Arc::clone(job)), ..Ownership::reported(pool, "the Job keeps trying by itself") })
    }
}

/// Places a pod that has no label of ours, if it is the pod of a labelled Job.
pub fn place_by_job(pod: &observed::Pod, store: &Store) -> Option<Ownership> {
    let job = store.controller(&pod.meta, Kind::Job)?;
    let selected = job.selector.iter().all(|(key, value)| pod.label(key) == Some(value));
    selected.then(|| Labelled.place_pod(pod, Role::Labelled, store))
}
