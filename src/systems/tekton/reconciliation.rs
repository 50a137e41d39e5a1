//! Tekton: who owns what, and how a runner is ended.

use super::{RUN_LABEL, Tekton};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Condition, Owner};
use crate::store::Store;
use crate::systems::{Ownership, Pool, RemovalMethod, Role};
use crate::systems::{Reconciliation, System};
use serde_json::Value;
use std::sync::Arc;

impl Reconciliation for Tekton {
    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[(Kind::TaskRun, "")]
    }

    fn describe(&self, run: &Value, owner: &mut Owner) {
        let attempts = std::iter::once(&run["status"]).chain(run["status"]["retriesStatus"].items());
        owner.pod_names = attempts.map(|attempt| attempt["podName"].owned()).collect();
        owner.cancelled = run["spec"]["status"] == "TaskRunCancelled";
        owner.finished = Condition::read(run, "Succeeded")
            .map(|ended| run["status"]["completionTime"].time().or(ended.since).unwrap_or(owner.meta.created));
    }

    fn place_pod(&self, pod: &observed::Pod, _role: Role, store: &Store) -> Ownership {
        let name = &pod.meta.id.name;
        let placement = store.controller(&pod.meta, Kind::TaskRun).and_then(|run| {
            // The first name is the current attempt's. It is empty until Tekton has written the status.
            let (current, earlier) = run.pod_names.split_first()?;
            let is_current = current == name
                || (current.is_empty() && !earlier.contains(name) && pod.label(RUN_LABEL) == Some(&run.meta.id.name));
            let removal = match (is_current, run.finished) {
                (false, _) if !earlier.contains(name) => return None,
                (_, Some(_)) => RemovalMethod::DeletePod,
                (true, None) => RemovalMethod::CancelRun,
                (false, None) => RemovalMethod::None("it belongs to an earlier attempt of a run that goes on"),
            };
            Some(Ownership { removal, ..self.place_owner(run, store)? })
        });
        placement.unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    fn place_owner(&self, run: &Arc<Owner>, _world: &Store) -> Option<Ownership> {
        let pool = Pool::loose(self.name(), &run.meta);
        Some(Ownership { owner: Some(Arc::clone(run)), ..Ownership::reported(pool, "Tekton fails such a run itself") })
    }
}
