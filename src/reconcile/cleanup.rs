//! Whether and when a blocked runner may be removed. Every safeguard that concerns one runner is here.

use jiff::Timestamp;

use super::{Runner, after};
use crate::config::{Cleanup, CleanupMode};
use crate::model::cause::{Cause, Class};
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
    pub fn fate(&self, cleanup: &Cleanup, now: Timestamp) -> CleanupDecision {
        self.fate_if(self.replaceable, cleanup, now)
    }

    /// Whether all that keeps it is that its replacement's pod is not known to be accepted.
    pub fn awaits_acceptance(&self, cleanup: &Cleanup, now: Timestamp) -> bool {
        self.is_abandoned() && matches!(self.fate_if(true, cleanup, now), CleanupDecision::Due { .. })
    }

    fn fate_if(&self, replaceable: bool, cleanup: &Cleanup, now: Timestamp) -> CleanupDecision {
        let Some(diagnosis) = self.diagnosis() else { return CleanupDecision::Kept("it is not blocked") };
        let (place, class) = (&self.place, diagnosis.cause.class());
        let metas = || place.lineage().map(|owner| &owner.meta).chain([self.meta()]);
        let why = match place.removal {
            _ if self.is_busy() => "it has a job",
            _ if self.running => "its runner container is running",
            _ if self.is_gone() || metas().any(|meta| meta.deleting.is_some()) => "it is gone or being deleted",
            _ if class == Class::Failed => "a failed pod is left to whoever created it",
            RemovalMethod::None(why) => why,
            _ if class == Class::Creation && !self.is_abandoned() => "it may still get its pod",
            _ if class == Class::Creation && !replaceable => "its replacement's pod is not known to be accepted",
            _ if diagnosis.cause == Cause::RunnerFinished && !place.ends_finished => {
                "its controller deals with a finished runner"
            }
            RemovalMethod::CancelRun if !matches!(class, Class::Permanent | Class::Likely) => {
                "the run's own time-out and retries deal with this"
            }
            RemovalMethod::CancelRun if place.owner.as_ref().is_some_and(|run| run.cancelled) => {
                "the run is already being cancelled"
            }
            _ if metas().any(|meta| meta.cleanup_off) => "an annotation switches clean-up off",
            _ if cleanup.mode == CleanupMode::Off => "clean-up is off",
            _ => match cleanup.grace(diagnosis.cause) {
                // With no record of its beginning, it begins now. The pod's condition will remember that.
                Some(grace) => {
                    return CleanupDecision::Due {
                        at: after(diagnosis.since.unwrap_or(now), grace),
                        held: diagnosis.progress,
                    };
                }
                None => "the grace for this cause is `never`",
            },
        };
        CleanupDecision::Kept(why)
    }

    /// Its replacement group, if removing it makes a controller register another runner whose start shows whether that helped.
    pub fn replaced_in(&self) -> Option<&str> {
        self.place
            .replacement_group
            .as_deref()
            .filter(|_| self.diagnosis().is_some_and(|diagnosis| diagnosis.cause.class() != Class::Finished))
    }
}
