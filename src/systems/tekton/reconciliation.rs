//! Tekton: who owns what, and what state a run is in.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cancel::{self, CANCEL};
use super::runs::{NoPod, PipelineRun, TaskRun};
use super::{RUN_LABEL, Tekton};
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State, Wait};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{Condition, Container, ContainerKind, Exit, Owner, Pod};
use crate::systems::{
    Objects, Ownership, Pool, Reconciliation, RemovalMethod, Role, RunnerFacts, Surroundings, System, Watched,
};

/// Tekton usually deletes or stops a finished run's pod at once.
const LINGERING: SignedDuration = SignedDuration::from_secs(30);
/// How long a run that failed for want of a pod counts as blocked. The next run usually fails alike within this time.
const RECENTLY_REFUSED: SignedDuration = SignedDuration::from_mins(2);
/// A controller that runs gives a new run its status well within this time.
const CONTROLLER_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

impl Reconciliation for Tekton {
    fn watched(&self) -> &[Watched] {
        const { &[Watched::all(Kind::TaskRun), Watched::all(Kind::PipelineRun).optional()] }
    }

    fn describe(&self, run: &Value, owner: &mut Owner) {
        owner.finished = Condition::read(run, "Succeeded")
            .map(|ended| run["status"]["completionTime"].time().or(ended.since).unwrap_or(owner.meta.created))
            .into();
        if owner.meta.id.kind == Kind::TaskRun {
            owner.details = Some(Arc::new(TaskRun::read(run)));
        } else if owner.finished.is_none() {
            owner.details = Some(Arc::new(PipelineRun::read(run)));
        }
    }

    /// Every step's container starts at once. Its entrypoint waits for the pod's annotation, and then for the step before.
    fn describe_pod(&self, object: &Value, pod: &mut Pod) {
        if pod.label(RUN_LABEL).is_none() {
            return;
        }
        let is_signalled = !object["metadata"]["annotations"]["tekton.dev/ready"].text().is_empty();
        let has_begun = is_signalled || steps(pod).any(has_ended);
        let next_is_stuck = steps(pod).find(|step| step.exit().is_none()).is_some_and(|step| !step.is_running());
        pod.awaits_signal = steps(pod).next().is_some() && (!has_begun || (next_is_stuck && pod.phase == "Pending"));
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        let name = &pod.meta.id.name;
        let placement = objects.controller(&pod.meta, Kind::TaskRun).and_then(|owner| {
            let run = owner.details::<TaskRun>()?;
            let is_earlier = run.earlier_pods.contains(name);
            let is_current = run.pod_name == *name
                || (run.pod_name.is_empty() && !is_earlier && pod.label(RUN_LABEL) == Some(&owner.meta.id.name));
            let removal = match (is_current, owner.finished.get()) {
                (false, _) if !is_earlier => return None,
                (_, Some(_)) => RemovalMethod::DeletePod,
                (true, None) => CANCEL,
                (false, None) => RemovalMethod::None("it belongs to an earlier attempt of a run that goes on"),
            };
            Some(Ownership { removal, ..self.place_owner(owner, objects)? })
        });
        placement.unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    /// A PipelineRun is placed too. It has a state of its own only while it waits to make a TaskRun.
    fn place_owner(&self, run: &Arc<Owner>, objects: &dyn Objects) -> Option<Ownership> {
        let why = if run.finished.is_some() { "the run has ended" } else { "Tekton keeps trying by itself" };
        Some(Ownership {
            owner: Some(Arc::clone(run)),
            is_one_job: true,
            part_of: objects.controller(&run.meta, Kind::PipelineRun).cloned(),
            owner_has_many_pods: run.details::<TaskRun>().is_some_and(|run| !run.earlier_pods.is_empty()),
            ..Ownership::reported(Pool::loose(self.name(), &run.meta), why)
        })
    }

    fn diagnose_runner(&self, runner: &RunnerFacts<'_>, state: Option<State>, clock: &Clock) -> Option<State> {
        let owner = runner.ownership.owner.as_deref();
        let Some(pod) = runner.pod else {
            return state.or_else(|| without_pod(owner?, clock));
        };
        let diagnosis = state.as_ref().and_then(State::diagnosis);
        // Tekton stops a sidecar by swapping in an image that lacks its command, so what becomes of it then is no failure.
        let has_died = diagnosis.is_some_and(|it| it.cause.class() == Class::Died && it.cause != Cause::SidecarExited);
        if !has_died && steps(pod).next().is_some() && steps(pod).all(has_ended) {
            return Some(State::Done);
        }
        let Some((owner, finished)) = owner.and_then(|owner| Some((owner, owner.finished.get()?))) else {
            return state;
        };
        let is_left = pod.meta.deleting.is_none() && owner.meta.deleting.is_none() && !runner.pod_is_gone;
        if pod.phase == "Pending" && is_left {
            if !clock.has_elapsed(finished, LINGERING) {
                return state;
            }
            let earlier = diagnosis.map(|earlier| format!("; {}", earlier.message())).unwrap_or_default();
            let evidence = format!("the TaskRun has finished{earlier}");
            return Some(Diagnosis::new(Cause::PodLeftBehind, evidence, Some(finished)).into());
        }
        let has_passed =
            owner.details::<TaskRun>().is_some_and(|run| run.succeeded && run.pod_name == pod.meta.id.name);
        Some(match state {
            Some(State::Blocked(diagnosis)) if !has_passed => Diagnosis { is_past: true, ..*diagnosis }.into(),
            _ => State::Done,
        })
    }

    fn spares(
        &self,
        runner: &RunnerFacts<'_>,
        diagnosis: &Diagnosis,
        around: &Surroundings<'_>,
    ) -> Option<&'static str> {
        match runner.ownership.removal {
            RemovalMethod::PatchOwner { .. } => cancel::objection(runner.ownership.owner.as_ref()?, diagnosis, around),
            RemovalMethod::DeletePod if diagnosis.is_past => Some("the run has ended, and its pod holds its logs"),
            _ => None,
        }
    }
}

/// In the order in which they run.
fn steps(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.containers.iter().filter(|it| it.kind == ContainerKind::Regular && it.name.starts_with("step-"))
}

fn has_ended(step: &Container) -> bool {
    step.exit().is_some_and(Exit::ran)
}

fn awaiting_tekton(reason: String, since: Timestamp) -> State {
    let advice =
        "Look at the run's ResolutionRequests and the log of Tekton's controller, or annotate the run to wake it.";
    State::Starting(Wait { advice: Some(advice), ..Wait::new(reason, since) })
}

fn without_pod(owner: &Owner, clock: &Clock) -> Option<State> {
    let created = owner.meta.created;
    if let Some(pipeline) = owner.details::<PipelineRun>() {
        let reason = format!("the PipelineRun has no TaskRun yet ({})", pipeline.unstarted.as_ref()?);
        return Some(awaiting_tekton(reason, created));
    }
    let run = owner.details::<TaskRun>()?;
    Some(match run.no_pod.as_deref()? {
        NoPod::Held => State::queued("it is queued: its spec holds it back", created),
        NoPod::Unseen if clock.has_elapsed(created, CONTROLLER_PATIENCE) => {
            let evidence = "Tekton has not given the TaskRun a status";
            Diagnosis::new(Cause::ControllerStalled, evidence, Some(created)).into()
        }
        NoPod::Unseen => State::starting("Tekton has not looked at it yet", created),
        NoPod::Preparing { reason } => {
            awaiting_tekton(format!("Tekton has not created its pod yet ({reason})"), created)
        }
        NoPod::Refused { cause, message, since } => {
            // The condition's time moves whenever the quota's figures in its message do.
            let waits_since = if run.earlier_pods.is_empty() { Some(created) } else { *since };
            Diagnosis {
                is_past: owner.finished.get().is_some_and(|finished| clock.has_elapsed(finished, RECENTLY_REFUSED)),
                advice: (*cause == Cause::RunnerFailed)
                    .then(|| "Correct what the evidence names, then start the run again.".to_owned()),
                ..Diagnosis::new(*cause, message, owner.finished.get().or(waits_since))
            }
            .into()
        }
    })
}
