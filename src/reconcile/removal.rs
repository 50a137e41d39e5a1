//! Whether and when a blocked runner may be removed. Every safeguard that concerns one runner is here.

use jiff::Timestamp;

use super::facts::runner::Runner;
use super::timings::BACK_OFF;
use crate::config::{Cleanup, CleanupMode};
use crate::model::cause::{Cause, Class};
use crate::model::clock::after;
use crate::systems::RemovalMethod;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CleanupDecision {
    /// It is not removed, for this reason.
    Kept(&'static str),
    /// Its grace ends at this time. `held` is a sign of progress, which defers the removal while it lasts.
    Due { at: Timestamp, held: Option<&'static str> },
}

impl CleanupDecision {
    pub fn is_now(self, now: Timestamp) -> bool {
        matches!(self, Self::Due { at, held: None } if at <= now)
    }
}

impl Runner {
    pub fn cleanup_decision(&self, cleanup: &Cleanup, now: Timestamp) -> CleanupDecision {
        self.decide_if(self.replaceable, cleanup, now)
    }

    /// Whether all that keeps it is that its replacement's pod is not known to be accepted.
    pub fn awaits_acceptance(&self, cleanup: &Cleanup, now: Timestamp) -> bool {
        self.is_abandoned() && matches!(self.decide_if(true, cleanup, now), CleanupDecision::Due { .. })
    }

    fn decide_if(&self, replaceable: bool, cleanup: &Cleanup, now: Timestamp) -> CleanupDecision {
        let Some(diagnosis) = self.diagnosis() else { return CleanupDecision::Kept("it is not blocked") };
        let (ownership, class) = (&self.ownership, diagnosis.cause.class());
        let metas = || ownership.lineage().map(|owner| &owner.meta).chain([self.meta()]);
        // Only where the CI service refuses to deregister a runner that has a job can a running one be removed.
        let frees_slot = diagnosis.cause.wastes_slot() && ownership.owner_is_runner;
        let why = match ownership.removal {
            _ if matches!(class, Class::Died | Class::Stalled | Class::Pool) && !frees_slot => {
                "this cause is only reported"
            }
            _ if self.job.is_some() && diagnosis.cause != Cause::RunnerSpent => "it has a job",
            _ if self.running && !frees_slot => "its runner container is running",
            _ if self.is_gone() || metas().any(|meta| meta.deleting.is_some()) => "it is gone or being deleted",
            _ if class == Class::Failed && !self.holds_place_with_dead_pod(diagnosis.cause) => {
                "a failed pod is left to whoever created it"
            }
            RemovalMethod::None(why) => why,
            _ if class == Class::Creation && !self.is_abandoned() => "it may still get its pod",
            _ if class == Class::Creation && !replaceable => "its replacement's pod is not known to be accepted",
            _ if diagnosis.cause == Cause::RunnerFinished && !ownership.ends_finished => {
                "its controller deals with a finished runner"
            }
            RemovalMethod::DeletePod if let Some(why) = self.pod().and_then(|pod| pod.undeletable) => why,
            _ if let Some(why) = self.spared => why,
            _ if metas().any(|meta| meta.cleanup_off) => "an annotation switches clean-up off",
            _ if cleanup.mode == CleanupMode::Off => "clean-up is off",
            _ => match cleanup.grace(diagnosis.cause) {
                // With no certain record of its beginning, it begins now. The pod's condition will remember that.
                Some(grace) => {
                    let is_retried = ownership.owner.as_ref().is_some_and(|owner| owner.pod_failures > 0);
                    let grace = if class == Class::Failed && is_retried { grace.max(BACK_OFF) } else { grace };
                    return CleanupDecision::Due {
                        at: after(diagnosis.certain_since.unwrap_or(now), grace),
                        held: diagnosis.progress,
                    };
                }
                None => "the grace for this cause is `never`",
            },
        };
        CleanupDecision::Kept(why)
    }

    /// Whether its pod failed before the runner ran, and it keeps its place in the pool all the same.
    /// A controller that deals with such a pod deletes it at once, so one that outlasts its grace is left for good.
    fn holds_place_with_dead_pod(&self, cause: Cause) -> bool {
        self.ownership.owner_is_runner
            && !self.repeats
            && matches!(cause, Cause::InitFailed | Cause::RejectedByNode)
            && self.pod().is_some_and(|pod| pod.phase == "Failed")
    }

    /// Its replacement group, if removing it makes a controller register another runner whose start shows whether that helped.
    pub fn replaced_in(&self) -> Option<&str> {
        let is_finished = self.diagnosis().is_none_or(|diagnosis| diagnosis.cause.class() == Class::Finished);
        if is_finished { None } else { self.ownership.replacement_group.as_deref() }
    }
}
