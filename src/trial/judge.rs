//! What one look at a trial's pod proves.

use std::time::Duration;

use super::diagnosis;
use super::pod::Goal;
use crate::model::annotations::RUNNER;
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::{Container, ContainerKind, Pod};
use crate::model::runner_version::RunnerVersion;

/// How long a container beside the runner must last after the runner has done its part. One that cannot start ends at once.
const SIDECAR_WATCH: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The runner program started, and printed this version.
    Started(RunnerVersion),
    /// The command that took the runner's place ended with this code.
    Ran(i64),
    Failed(Box<Diagnosis>),
    /// Why there is no telling, and what held the pod up, if anything did.
    Unknown(String, Option<Box<Diagnosis>>),
}

impl Verdict {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self::Unknown(why.into(), None)
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        match self {
            Self::Failed(diagnosis) | Self::Unknown(_, Some(diagnosis)) => Some(diagnosis),
            _ => None,
        }
    }
}

pub struct Look<'a> {
    pub pod: &'a Pod,
    pub goal: &'a Goal,
    /// What the watcher would say is wrong with the pod.
    pub diagnosis: Option<&'a Diagnosis>,
    /// Waiting would not change that.
    pub is_certain: bool,
    /// The runner container's log, if it has been read.
    pub log: Option<&'a str>,
    /// Since the runner container was first seen to have run.
    pub running_for: Duration,
    /// An autoscaler has had the time to bring a node without a word.
    pub has_waited_for_node: bool,
}

impl Look<'_> {
    /// `None` while it is worth waiting.
    pub fn verdict(&self) -> Option<Verdict> {
        let (pod, result) = (self.pod, self.runners_result());
        let is_interrupted = pod.meta.deleting.is_some()
            || pod.disruption.is_some()
            || pod.reason == "DeadlineExceeded"
            || pod.reason.starts_with("OutOf");
        let is_success = matches!(result, Some(Verdict::Started(_) | Verdict::Ran(0)));
        if is_interrupted && !(is_success && self.sidecars().next().is_none()) {
            return Some(Verdict::unknown("the pod was ended from outside, or its node had no room"));
        }
        if let Some((sidecar, exit)) = self.sidecars().find_map(|it| Some((it, it.exit().filter(|it| it.code != 0)?))) {
            return Some(Verdict::Failed(diagnosis::sidecar_ended(sidecar, exit).into()));
        }
        let has_settled = |sidecar: &Container| sidecar.has_run() && self.running_for >= SIDECAR_WATCH;
        if result.is_some() && (!is_success || self.sidecars().all(has_settled)) {
            return result;
        }
        let diagnosis = self.obstacle()?;
        let gets_no_node =
            diagnosis.cause.class() == Class::Unschedulable && self.has_waited_for_node && self.lasts(diagnosis);
        (self.is_certain || gets_no_node).then(|| Verdict::Failed(diagnosis.clone().into()))
    }

    /// Whether a trouble that might pass has been there for a while, and shows no sign of passing.
    fn lasts(&self, diagnosis: &Diagnosis) -> bool {
        !diagnosis.tentative && diagnosis.progress.is_none() && !self.waits_for_room()
    }

    /// The verdict when the time is up.
    pub fn last_verdict(&self) -> Verdict {
        let Some(diagnosis) = self.obstacle().cloned().map(Box::new) else {
            return Verdict::unknown(match self.goal {
                _ if !self.runner().is_some_and(Container::has_run) => {
                    "the pod was still starting when the time was up"
                }
                Goal::Run(_) => "the command was still running when the time was up",
                Goal::StartRunner if self.log.is_none() => "the runner container's log could not be read",
                Goal::StartRunner => {
                    "the container runs, and the runner had not printed its version when the time was up"
                }
            });
        };
        if self.waits_for_room() {
            Verdict::Unknown("the nodes that could take the pod were full".to_owned(), Some(diagnosis))
        } else if self.lasts(&diagnosis) {
            Verdict::Failed(diagnosis)
        } else {
            Verdict::Unknown("the pod was still held up when the time was up".to_owned(), Some(diagnosis))
        }
    }

    pub fn runner(&self) -> Option<&Container> {
        self.pod.containers.iter().find(|container| container.name == RUNNER)
    }

    /// The regular containers beside the runner. Native sidecars have started before it, and are stopped after it.
    fn sidecars(&self) -> impl Iterator<Item = &Container> {
        self.pod.containers.iter().filter(|it| it.kind == ContainerKind::Regular && it.name != RUNNER)
    }

    /// The diagnosis, unless it is about the end of a runner, which a trial's runner is meant to reach at once.
    pub fn obstacle(&self) -> Option<&Diagnosis> {
        let is_waiting = self.sidecars().chain(self.runner()).any(|container| !container.has_run());
        self.diagnosis.filter(|it| is_waiting && !matches!(it.cause, Cause::RunnerFinished | Cause::RunnerExitedEarly))
    }

    /// `run.sh` exits with 0 after a fatal error, so only the line with the version shows that the runner started.
    fn runners_result(&self) -> Option<Verdict> {
        let runner = self.runner()?;
        let exit = runner.exit().filter(|exit| exit.ran());
        if matches!(self.goal, Goal::Run(_)) {
            return exit.map(|exit| Verdict::Ran(exit.code));
        }
        let log = self.log?;
        match log.lines().rev().find_map(|line| RunnerVersion::parse(line.trim())) {
            Some(version) => Some(Verdict::Started(version)),
            None => exit.map(|exit| Verdict::Failed(diagnosis::runner_ended(runner, exit, log).into())),
        }
    }

    /// Whether the scheduler says that some node would take the pod if other pods left it. A full cluster is not the template's fault.
    fn waits_for_room(&self) -> bool {
        let Some(condition) = self.pod.unscheduled.as_ref() else { return false };
        let may_not_preempt = condition.message.contains("not eligible") && condition.message.contains("Insufficient");
        may_not_preempt || condition.message.contains("No preemption victims")
    }
}
