//! Tekton: who owns what, and how a runner is ended.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{RUN_LABEL, Tekton};
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Condition, Owner, Pod};
use crate::systems::{Objects, Ownership, Pool, Reconciliation, RemovalMethod, Role, RunnerFacts, System, Watched};

/// Tekton usually deletes or stops a finished run's pod at once.
const LINGERING: SignedDuration = SignedDuration::from_secs(30);

const CANCEL: RemovalMethod = RemovalMethod::PatchOwner {
    verb: "cancel the TaskRun",
    patch: |why| json!({"spec": {"status": "TaskRunCancelled", "statusMessage": why}}),
};

/// The details of a TaskRun.
struct TaskRun {
    /// The current attempt's pod, then those of earlier attempts. The first is empty until Tekton has written the status.
    pod_names: Vec<String>,
    cancelled: bool,
}

impl Reconciliation for Tekton {
    fn watched(&self) -> &'static [Watched] {
        const { &[Watched::all(Kind::TaskRun)] }
    }

    fn describe(&self, run: &Value, owner: &mut Owner) {
        let attempts = std::iter::once(&run["status"]).chain(run["status"]["retriesStatus"].items());
        owner.details = Some(Arc::new(TaskRun {
            pod_names: attempts.map(|attempt| attempt["podName"].owned()).collect(),
            cancelled: run["spec"]["status"] == "TaskRunCancelled",
        }));
        owner.finished = Condition::read(run, "Succeeded")
            .map(|ended| run["status"]["completionTime"].time().or(ended.since).unwrap_or(owner.meta.created));
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        let name = pod.meta.id.name.as_str();
        let placement = objects.controller(&pod.meta, Kind::TaskRun).and_then(|run| {
            let (current, earlier) = run.details::<TaskRun>()?.pod_names.split_first()?;
            let is_earlier = earlier.iter().any(|earlier| earlier == name);
            let is_current = current == name
                || (current.is_empty() && !is_earlier && pod.label(RUN_LABEL) == Some(&run.meta.id.name));
            let removal = match (is_current, run.finished) {
                (false, _) if !is_earlier => return None,
                (_, Some(_)) => RemovalMethod::DeletePod,
                (true, None) => CANCEL,
                (false, None) => RemovalMethod::None("it belongs to an earlier attempt of a run that goes on"),
            };
            Some(Ownership { removal, ..self.place_owner(run, objects)? })
        });
        placement.unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    fn place_owner(&self, run: &Arc<Owner>, _objects: &dyn Objects) -> Option<Ownership> {
        let pool = Pool::loose(self.name(), &run.meta);
        Some(Ownership { owner: Some(Arc::clone(run)), ..Ownership::reported(pool, "Tekton fails such a run itself") })
    }

    fn diagnose_runner(&self, runner: &RunnerFacts<'_>, state: Option<State>, clock: &Clock) -> Option<State> {
        let run = runner.ownership.owner.as_ref().filter(|run| run.meta.deleting.is_none());
        let is_pending = |pod: &Pod| pod.phase == "Pending" && pod.meta.deleting.is_none() && !runner.pod_is_gone;
        let Some(since) = run.and_then(|run| run.finished).filter(|_| runner.pod.is_some_and(is_pending)) else {
            return state;
        };
        if !clock.has_elapsed(since, LINGERING) {
            return state;
        }
        let earlier = state.as_ref().and_then(State::diagnosis).map(|earlier| format!("; {}", earlier.message()));
        let evidence = format!("the TaskRun has finished{}", earlier.unwrap_or_default());
        Some(Diagnosis::new(Cause::PodLeftBehind, evidence, Some(since)).into())
    }

    fn spares(&self, runner: &RunnerFacts<'_>, diagnosis: &Diagnosis) -> Option<&'static str> {
        let run = runner.ownership.owner.as_ref()?.details::<TaskRun>()?;
        match runner.ownership.removal {
            RemovalMethod::PatchOwner { .. }
                if !matches!(diagnosis.cause.class(), Class::Permanent | Class::Likely) =>
            {
                Some("the run's own time-out and retries deal with this")
            }
            RemovalMethod::PatchOwner { .. } if run.cancelled => Some("the run is already being cancelled"),
            _ => None,
        }
    }
}
