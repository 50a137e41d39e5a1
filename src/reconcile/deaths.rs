//! The part of a diagnosis for a runner that started, and then died or lost its pod.

use jiff::{SignedDuration, Timestamp};

use super::diagnose::PodDiagnoser;
use crate::model::cause::Cause;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::{Container, Exit};
use crate::systems::{Duty, Exits, Ownership};

/// A runner that ends this soon after its pod's deletion began was stopped. A later exit with 0 means that its job ended.
const STOPPED_WITHIN: SignedDuration = SignedDuration::from_secs(15);
/// How long after its grace period a pod may still be Terminating.
const TERMINATION_SLACK: SignedDuration = SignedDuration::from_secs(30);
/// A node that is not ready may come back with its pods unharmed.
const NODE_PATIENCE: SignedDuration = SignedDuration::from_secs(45);
/// A controller that runs deletes a finished runner well within this time.
const LINGERING: SignedDuration = SignedDuration::from_secs(10);

impl PodDiagnoser<'_> {
    pub(super) fn death(&self, ownership: &Ownership, is_gone: bool) -> Option<Diagnosis> {
        let ended = self.runners().filter(|runner| self.has_ended_for_good(runner));
        let exits = ended.filter_map(|runner| Some((runner, runner.exit().filter(|exit| exit.ran())?)));
        let exit = exits.max_by_key(|(_, exit)| (exit.is_out_of_memory(), exit.code != 0));
        if ownership.duty == Duty::Listener {
            let (_, exit) = exit.filter(|(_, exit)| self.ended_by_itself(exit))?;
            return Some(Diagnosis::new(Cause::ListenerFailing, exit.describe(), exit.at));
        }
        let job = ownership.owner.as_ref().filter(|owner| owner.is_busy()).and_then(|owner| owner.job.as_deref());
        let mut diagnosis = match exit {
            _ if !self.runner_has_run() && job.is_none() && !self.was_running_when_evicted() => return None,
            Some((runner, exit)) if self.ended_by_itself(exit) && self.pod.reason != "Evicted" => {
                self.exit_by_itself(exit, ownership, job.is_some())?.in_container(&runner.name)
            }
            _ => self
                .lost_node()
                .or_else(|| self.lost_pod(exit.map(|(_, exit)| exit), ownership, job.is_some(), is_gone))?,
        };
        diagnosis.evidence += &self.pod.on_node();
        if let Some(job) = job {
            diagnosis.evidence = format!("{}; it had {}", diagnosis.evidence, job.description);
        }
        Some(diagnosis)
    }

    /// Whether a container ended before anyone asked for its pod's deletion.
    pub(super) fn ended_by_itself(&self, exit: &Exit) -> bool {
        let is_earlier = exit.at.zip(self.pod.meta.deleting).is_some_and(|(ended, asked)| ended < asked);
        is_earlier || (!exit.seen_with_pod_deleting && self.pod.disruption.is_none())
    }

    /// The kubelet may report the containers of a pod that it evicted as unknown, with no trace of their run.
    fn was_running_when_evicted(&self) -> bool {
        self.pod.reason == "Evicted" && self.runners().any(|runner| runner.previous.is_some())
    }

    fn exit_by_itself(&self, exit: &Exit, ownership: &Ownership, has_job: bool) -> Option<Diagnosis> {
        // A runner also exits when its controller takes its registration away, just before it deletes it.
        let was_dismissed = |deleting: Timestamp| {
            exit.at.is_none_or(|ended| {
                deleting < ended || (deleting == ended && exit.seen_with_owner_deleting && exit.code == 0)
            })
        };
        let cause = match ownership.exits {
            _ if exit.is_out_of_memory() && exit.code != 0 => Cause::RunnerOutOfMemory,
            Exits::WithItsWork => return None,
            Exits::AfterUnknownJob if exit.code == 0 => return None,
            _ if has_job => (exit.code != 0).then_some(Cause::RunnerCrashed)?,
            _ if ownership.lineage().filter_map(|owner| owner.meta.deleting).any(was_dismissed) => return None,
            _ => Cause::RunnerExitedEarly,
        };
        let mut diagnosis = Diagnosis::new(cause, exit.describe(), exit.at);
        if cause == Cause::RunnerExitedEarly && ownership.exits == Exits::AfterKnownJob {
            diagnosis.evidence += " without a job";
        }
        // A short job can be over before its runner's object shows it, and a controller that restarts may deregister a runner.
        let is_kept =
            self.pod.meta.deleting.is_none() && ownership.lineage().all(|owner| owner.meta.deleting.is_none());
        diagnosis.tentative =
            exit.code == 0 && !(is_kept && exit.at.is_none_or(|at| self.clock.has_elapsed(at, LINGERING)));
        Some(diagnosis)
    }

    fn lost_node(&self) -> Option<Diagnosis> {
        let pod = self.pod;
        if !pod.containers.iter().any(Container::is_running) {
            return None;
        }
        let unreachable = self.events_with(&["NodeNotReady"]).next_back().filter(|_| pod.not_ready);
        if let Some(event) = unreachable {
            let (evidence, tentative) = match pod.meta.deleting {
                Some(_) => ("its node is not ready, and the pod stays Terminating", false),
                None => (
                    "its node is not ready, and nothing more is heard of the pod",
                    !self.clock.has_elapsed(event.last, NODE_PATIENCE),
                ),
            };
            return Some(Diagnosis { tentative, ..Diagnosis::new(Cause::NodeLost, evidence, Some(event.last)) });
        }
        let due = pod.deletion_due.filter(|due| self.clock.has_elapsed(*due, TERMINATION_SLACK))?;
        let evidence = "its grace period is over and the kubelet has not stopped it, so the pod stays Terminating";
        Some(Diagnosis::new(Cause::NodeLost, evidence, Some(due)))
    }

    /// The pod was evicted or deleted, and the runner has stopped with it.
    fn lost_pod(&self, exit: Option<&Exit>, ownership: &Ownership, has_job: bool, is_gone: bool) -> Option<Diagnosis> {
        let pod = self.pod;
        let since = exit.and_then(|exit| exit.at).or(pod.meta.deleting);
        if pod.reason == "Evicted" {
            return Some(Diagnosis::new(Cause::RunnerEvicted, &*pod.verdict, since));
        }
        let has_stopped = exit.is_some() || is_gone || pod.has_ended();
        let began = pod.meta.deleting.or(pod.disruption.as_ref().and_then(|disruption| disruption.since));
        let has_finished_job = exit.is_some_and(|exit| {
            exit.code == 0
                && exit.at.zip(began).is_none_or(|(ended, began)| ended.duration_since(began) > STOPPED_WITHIN)
        });
        // Draining a node of idle runners is routine.
        if !has_job || !has_stopped || has_finished_job {
            return None;
        }
        if let Some(disruption) = &pod.disruption {
            let is_node = matches!(disruption.reason.as_str(), "DeletionByTaintManager" | "DeletionByPodGC");
            let cause = if is_node { Cause::NodeLost } else { Cause::RunnerEvicted };
            return Some(Diagnosis::new(cause, format!("{}: {}", disruption.reason, disruption.message), since));
        }
        // Its controller deletes the runner first, and the pod only once the job is over.
        let is_dismissed = |deleting: Timestamp| began.is_none_or(|began| deleting <= began);
        if ownership.owner.as_ref().and_then(|owner| owner.meta.deleting.or(owner.finished)).is_some_and(is_dismissed) {
            return None;
        }
        let evidence = if pod.verdict.is_empty() { "its pod was deleted" } else { &pod.verdict };
        Some(Diagnosis::new(Cause::RunnerCrashed, evidence, since))
    }
}
