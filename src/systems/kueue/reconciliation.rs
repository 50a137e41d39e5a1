//! Kueue: who owns what, and how a runner is ended.

use super::Kueue;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Condition, Owner};
use crate::store::Store;
use crate::systems::Reconciliation;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

impl Reconciliation for Kueue {
    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[(Kind::Workload, "")]
    }

    fn describe(&self, workload: &Value, owner: &mut Owner) {
        // The pods of a group each own the Workload, and none is its controller.
        owner.members =
            workload["metadata"]["ownerReferences"].items().iter().map(|member| member["uid"].owned()).collect();
        if !Condition::read(workload, "Finished").is_some_and(|condition| condition.holds) {
            owner.failure = workload["status"]["admissionChecks"]
                .items()
                .iter()
                .find(|check| has_failed(check))
                .map(|check| format!("admission check {}: {}", check["name"].text(), check["message"].message()));
        }
    }
}

/// A check that could not create its request stays `Pending`, and only its message tells.
fn has_failed(check: &Value) -> bool {
    let failed =
        ["Error creating ", "Retrying after failure"].iter().any(|words| check["message"].text().contains(words));
    check["state"] == "Rejected" || (check["state"] != "Ready" && failed)
}

/// Workloads by the uid of each Job or Pod that they queue.
pub fn workloads(store: &Store) -> HashMap<&str, &Arc<Owner>> {
    store
        .owners
        .values()
        .flat_map(|workload| workload.members.iter().map(move |uid| (uid.as_str(), workload)))
        .collect()
}
