//! When a TaskRun may be cancelled. A cancelled task skips its retries and fails its pipeline, even under
//! `onError: continue`, so only a run that would end the same way at its time-out is cancelled.

use jiff::SignedDuration;
use serde_json::json;

use super::runs::{PipelineRun, TaskRun};
use crate::model::cause::Class;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::kind::Kind;
use crate::model::observed::Owner;
use crate::systems::{RemovalMethod, Surroundings};

/// Tekton starts a pipeline's next tasks well within this time of the end of one.
const BETWEEN_TASKS: SignedDuration = SignedDuration::from_secs(30);

pub const CANCEL: RemovalMethod = RemovalMethod::PatchOwner {
    verb: "cancel the TaskRun",
    patch: |why| json!({"spec": {"status": "TaskRunCancelled", "statusMessage": why}}),
};

/// Why a run must not be cancelled.
pub fn objection(run: &Owner, diagnosis: &Diagnosis, around: &Surroundings<'_>) -> Option<&'static str> {
    if let Some(why) = own_objection(run.details()?, diagnosis) {
        return Some(why);
    }
    if run.meta.controller.as_ref()?.kind != Some(Kind::PipelineRun) {
        return Some("the controller that made the run decides what its failure means");
    }
    let Some(pipeline) = around.objects.controller(&run.meta, Kind::PipelineRun) else {
        return Some("its PipelineRun cannot be read");
    };
    if pipeline.finished.is_some() {
        return None;
    }
    if pipeline.meta.controller.as_ref().is_some_and(|claim| claim.kind == Some(Kind::PipelineRun)) {
        return Some("its pipeline is a task of another pipeline, which may go on if it fails");
    }
    // Nothing that a task makes can mend a permanent cause.
    let may_be_provided = diagnosis.cause.class() == Class::Likely && may_go_on(pipeline.details()?, run, around);
    may_be_provided.then_some("another task of its pipeline may still provide what it lacks")
}

fn own_objection(run: &TaskRun, diagnosis: &Diagnosis) -> Option<&'static str> {
    if !matches!(diagnosis.cause.class(), Class::Permanent | Class::Likely) {
        Some("the run's own time-out and retries deal with this")
    } else if run.cancelled {
        Some("the run is already being cancelled")
    } else if run.has_retry_left {
        Some("the run has a retry left, which cancelling would skip")
    } else if run.is_optional {
        Some("its task has onError: continue, and cancelling it would fail the pipeline")
    } else {
        None
    }
}

/// Whether any other task of the pipeline is at work, or may be about to start.
fn may_go_on(pipeline: &PipelineRun, run: &Owner, around: &Surroundings<'_>) -> bool {
    let id = &run.meta.id;
    if pipeline.has_other_children || !pipeline.task_runs.contains(&id.name) {
        return true;
    }
    let is_recent = |time| !around.clock.has_elapsed(time, BETWEEN_TASKS);
    let is_stuck = |sibling: &Owner| {
        let diagnosis = (around.state_of)(sibling).and_then(State::diagnosis);
        sibling.details().zip(diagnosis).is_some_and(|(run, diagnosis)| own_objection(run, diagnosis).is_none())
    };
    pipeline.task_runs.iter().filter(|name| **name != id.name).any(|name| {
        pipeline.last_progress.is_some_and(is_recent)
            || match around.objects.named(Kind::TaskRun, &id.namespace, name) {
                Some(sibling) => sibling.finished.get().map_or_else(|| !is_stuck(sibling), is_recent),
                // The last read before a removal leaves the siblings out. Had one ended since, the pipeline would show it.
                None => !around.objects.is_complete(),
            }
    })
}
