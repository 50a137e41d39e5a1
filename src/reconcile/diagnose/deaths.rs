//! The part of a diagnosis for a runner that started, and then died or lost its pod.

use super::pod::PodDiagnoser;
use crate::model::cause::Cause;
use crate::model::clock::after;
use crate::model::diagnosis::Diagnosis;
use crate::model::evidence::{Evidence, Sequel};
use crate::model::observed::{Container, Exit};
use crate::reconcile::timings::{
    BRIEF_RUN, CONTROLLER_TURN, NODE_SILENCE, STOPPED_WITHIN, TERMINATION_SLACK, WATCH_LAG, WINDING_DOWN,
};
use crate::systems::{Exits, Ownership};

impl<'a> PodDiagnoser<'a> {
    /// The exit that tells most about how the runner ended. One with 0 tells nothing while others still run.
    pub(super) fn runner_exit(&self) -> Option<(&'a Container, &'a Exit)> {
        let ended = self.runners().filter(|runner| self.has_ended_for_good(runner));
        let exits = ended.filter_map(|runner| Some((runner, runner.exit().filter(|exit| exit.ran())?)));
        let telling = exits.filter(|(_, exit)| exit.code != 0 || !self.runners().any(Container::is_running));
        telling.max_by_key(|(_, exit)| (exit.was_stopped, exit.is_out_of_memory(), exit.code != 0))
    }

    pub(super) fn death(&self, ownership: &Ownership, has_job: bool, is_gone: bool) -> Option<Diagnosis> {
        if !self.runner_has_run() && !has_job && !self.was_running_when_evicted() {
            return None;
        }
        let exit = self.runner_exit();
        let own_end = exit.filter(|(_, exit)| !exit.was_stopped);
        let diagnosis = match own_end {
            Some((runner, exit)) => match self.exit_by_itself(exit, ownership, has_job) {
                Some(diagnosis) => diagnosis.in_container(&runner.name),
                None => self.essential_failure(ownership, is_gone)?,
            },
            None => {
                self.lost_node().or_else(|| self.lost_pod(exit.map(|(_, exit)| exit), ownership, has_job, is_gone))?
            }
        };
        Some(Diagnosis { node: (!self.pod.node.is_empty()).then(|| self.pod.node.clone()), ..diagnosis })
    }

    /// The kubelet may report the containers of a pod that it evicted as unknown, with no trace of their run.
    fn was_running_when_evicted(&self) -> bool {
        self.pod.reason == "Evicted" && self.runners().any(|runner| runner.previous.is_some())
    }

    fn exit_by_itself(&self, exit: &Exit, ownership: &Ownership, has_job: bool) -> Option<Diagnosis> {
        let was_brief = exit.started.zip(exit.at).is_some_and(|(started, ended)| ended <= after(started, BRIEF_RUN));
        // A runner also exits, with 0, when its controller takes its registration away just before it deletes it.
        let was_dismissed = (exit.code == 0 && exit.seen_with_owner_deleting)
            || ownership
                .lineage()
                .filter_map(|owner| owner.meta.deleting.get())
                .any(|deleting| exit.at.is_none_or(|ended| after(deleting, WATCH_LAG) < ended));
        let (cause, sequel) = match ownership.exits {
            _ if exit.is_out_of_memory() && exit.code != 0 => (Cause::RunnerOutOfMemory, Sequel::None),
            Exits::WithItsWork => return None,
            _ if has_job => (exit.code != 0).then_some((Cause::RunnerCrashed, Sequel::None))?,
            _ if was_dismissed => return None,
            Exits::AfterUnknownJob => (exit.code != 0 || (was_brief && !self.lingers_after(exit)))
                .then_some((Cause::RunnerExitedEarly, Sequel::None))?,
            Exits::AfterKnownJob => (Cause::RunnerExitedEarly, Sequel::WithoutJob),
        };
        // A short job can be over before its runner's object shows it, and a controller that restarts may deregister a runner.
        let is_kept = ownership.exits == Exits::AfterKnownJob
            && self.pod.meta.deleting.is_none()
            && ownership.lineage().all(|owner| owner.meta.deleting.is_none());
        let tentative = exit.code == 0 && !(is_kept && self.lingers_after(exit));
        Some(Diagnosis { tentative, ..Diagnosis::new(cause, Evidence::exited(exit, sequel), exit.at) })
    }

    /// Whether the pod's controller has had its turn to deal with this exit.
    pub(super) fn lingers_after(&self, exit: &Exit) -> bool {
        exit.at.is_none_or(|at| self.clock.has_elapsed(at, CONTROLLER_TURN))
    }

    /// A container that the job cannot do without has failed, and others keep the pod alive.
    fn essential_failure(&self, ownership: &Ownership, is_gone: bool) -> Option<Diagnosis> {
        let essential = self.regular().filter(|it| ownership.essential_containers.contains(&it.name.as_str()));
        let mut failed = essential.filter_map(|it| Some((it, it.exit().filter(|exit| exit.code != 0 && exit.ran())?)));
        let (container, exit) = failed.next().filter(|_| !is_gone && self.pod.meta.deleting.is_none())?;
        let alive = self.regular().find(|other| other.is_running())?;
        let evidence = Evidence::exited(exit, Sequel::KeptAliveBy(alive.name.clone()));
        let advice = "Read that container's log, then delete the pod and run the job again.";
        let diagnosis = Diagnosis::new(Cause::SidecarExited, evidence, exit.at).in_container(&container.name);
        let tentative = exit.at.is_some_and(|at| !self.clock.has_elapsed(at, WINDING_DOWN));
        Some(Diagnosis { tentative, ..diagnosis.advising(advice) })
    }

    pub(super) fn lost_node(&self) -> Option<Diagnosis> {
        let pod = self.pod;
        if !pod.containers.iter().any(Container::is_running) {
            return None;
        }
        let reported = self.events_with(&["NodeNotReady"]).next_back().filter(|_| pod.not_ready);
        if let Some(since) = pod.node_silent.get().or(reported.map(|event| event.last)) {
            let (evidence, tentative) = if pod.meta.deleting.is_some() {
                ("its node is not ready, and the pod stays Terminating", false)
            } else {
                (
                    "its node is not ready, and nothing more is heard of the pod",
                    !self.clock.has_elapsed(since, NODE_SILENCE),
                )
            };
            return Some(Diagnosis { tentative, ..Diagnosis::new(Cause::NodeLost, evidence, Some(since)) });
        }
        let due = pod.deletion_due.get().filter(|due| self.clock.has_elapsed(*due, TERMINATION_SLACK))?;
        let evidence = "its grace period is over and the kubelet has not stopped it, so the pod stays Terminating";
        Some(Diagnosis::new(Cause::NodeLost, evidence, Some(due)))
    }

    /// The pod was evicted or deleted, and the runner has stopped with it.
    fn lost_pod(&self, exit: Option<&Exit>, ownership: &Ownership, has_job: bool, is_gone: bool) -> Option<Diagnosis> {
        let pod = self.pod;
        let since = exit.and_then(|exit| exit.at).or(pod.meta.deleting.get());
        if pod.reason == "Evicted" {
            let advice = "The node ran short of what the evidence names. Raise the pod's requests or limits for it.";
            return Some(Diagnosis::new(Cause::RunnerEvicted, &*pod.verdict, since).advising(advice));
        }
        let has_stopped = exit.is_some() || is_gone || pod.has_ended();
        let began = pod.meta.deleting.get().or(pod.disruption.as_ref().and_then(|disruption| disruption.since));
        let has_finished_job = exit.is_some_and(|exit| {
            exit.code == 0 && exit.latest.zip(began).is_none_or(|(ended, began)| ended > after(began, STOPPED_WITHIN))
        });
        // Draining a node of idle runners is routine.
        if !(has_job || ownership.is_one_job) || !has_stopped || has_finished_job {
            return None;
        }
        if pod.is_disrupted() {
            return Some(self.disruption(ownership, since));
        }
        // A job's own pod is deleted when the job ends. So is a runner's, but only after the runner.
        let is_dismissed = |dismissed| began.is_none_or(|began| dismissed < began || pod.left_after_owner);
        let owner = ownership.owner.as_ref();
        if ownership.is_one_job
            || owner.and_then(|owner| owner.meta.deleting.get().or(owner.finished.get())).is_some_and(is_dismissed)
        {
            return None;
        }
        let evidence = if pod.verdict.is_empty() { "its pod was deleted" } else { &pod.verdict };
        Some(Diagnosis::new(Cause::RunnerCrashed, evidence, since))
    }

    fn disruption(&self, ownership: &Ownership, since: Option<jiff::Timestamp>) -> Diagnosis {
        let Some(disruption) = &self.pod.disruption else {
            return Diagnosis::new(Cause::RunnerEvicted, &*self.pod.verdict, since);
        };
        let evidence = format!("{}: {}", disruption.reason, disruption.message);
        let evicted = Diagnosis::new(Cause::RunnerEvicted, evidence, since);
        let can_be_protected = ownership.owner_is_runner || ownership.duty == crate::systems::Duty::JobHelper;
        match disruption.reason.as_str() {
            "DeletionByTaintManager" | "DeletionByPodGC" => Diagnosis { cause: Cause::NodeLost, ..evicted },
            "PreemptionByScheduler" => evicted.advising("Run the job again, and give runners a higher PriorityClass."),
            "EvictionByEvictionAPI" if can_be_protected => evicted.advising(
                "Run the job again. To keep drains and consolidation off busy runners, set the chart's \
                 protectJobs.enabled and annotate the pool runner-gate.io/protect-jobs=true.",
            ),
            "TerminationByKubelet" => evicted
                .advising("Run the job again. If spot nodes end long jobs often, give those a pool on other nodes."),
            _ => evicted,
        }
    }
}
