//! Kueue: what a Workload says about the runners that it queues.

use std::sync::Arc;

use serde_json::Value;

use super::Kueue;
use crate::model::cause::Cause;
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Condition, Owner, Pod};
use crate::systems::{Reconciliation, RunnerFacts, Watched};

/// The details of a Workload.
struct Workload {
    failed_check: Option<String>,
}

impl Reconciliation for Kueue {
    fn watched(&self) -> &'static [Watched] {
        const { &[Watched::all(Kind::Workload)] }
    }

    fn describe(&self, workload: &Value, owner: &mut Owner) {
        // The pods of a group each own the Workload, and none is its controller.
        let members = workload["metadata"]["ownerReferences"].items();
        owner.members = members.iter().map(|member| member["uid"].text().into()).collect();
        let is_finished = Condition::read(workload, "Finished").is_some_and(|condition| condition.holds);
        let checks = workload["status"]["admissionChecks"].items();
        let failed_check = checks
            .iter()
            .find(|check| !is_finished && has_failed(check))
            .map(|check| format!("admission check {}: {}", check["name"].text(), check["message"].message()));
        owner.details = Some(Arc::new(Workload { failed_check }));
    }

    fn describe_pod(&self, object: &Value, pod: &mut Pod) {
        pod.queue_managed = object["metadata"]["labels"].get("kueue.x-k8s.io/managed").is_some();
    }

    fn diagnose_runner(&self, runner: &RunnerFacts<'_>, state: Option<State>, _clock: &Clock) -> Option<State> {
        let workload = runner.queue_entry.and_then(Owner::details::<Workload>);
        match (state, workload.and_then(|workload| workload.failed_check.as_ref())) {
            (Some(State::Queued(_)), Some(check)) => {
                Some(Diagnosis::new(Cause::ProvisioningFailed, check, None).into())
            }
            (state, _) => state,
        }
    }
}

/// A check that could not create its request stays `Pending`, and only its message tells.
fn has_failed(check: &Value) -> bool {
    let failed =
        ["Error creating ", "Retrying after failure"].iter().any(|words| check["message"].text().contains(words));
    check["state"] == "Rejected" || (check["state"] != "Ready" && failed)
}
