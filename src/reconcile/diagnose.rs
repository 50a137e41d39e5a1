//! The state of one pod, from its containers, its conditions and its Events.

use jiff::{SignedDuration, Timestamp};

use super::{Diagnosis, State, kubelet_messages};
use crate::config::RestartPolicy;
use crate::model::annotations::RUNNER;
use crate::model::cause::{Cause, Class};
use crate::model::observed::{self, Container, ContainerKind, Event, Pod};

/// How long a pod may go unnoticed by a scheduler.
const SCHEDULER_PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// How long an autoscaler's word counts. They do not say when they give up.
const SCALE_UP: SignedDuration = SignedDuration::from_mins(30);

pub struct PodDiagnoser<'a> {
    pub pod: &'a Pod,
    /// Oldest first.
    pub events: &'a [Event],
    /// The container that the pod's controller treats as the runner.
    pub runner_container: Option<&'a str>,
    pub now: Timestamp,
}

impl<'a> PodDiagnoser<'a> {
    pub(super) fn regular(&self) -> impl Iterator<Item = &'a Container> + Clone {
        self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Regular)
    }

    fn named_runners(&self) -> impl Iterator<Item = &'a Container> + Clone {
        let names = [self.runner_container, Some(self.pod.named_runner.as_deref().unwrap_or(RUNNER))];
        self.regular().filter(move |container| names.contains(&Some(&container.name)))
    }

    /// The runner container, or where none is named, every regular one.
    pub(super) fn runners(&self) -> impl Iterator<Item = &'a Container> + Clone {
        let named = self.named_runners().next().is_some();
        self.named_runners().chain(self.regular().filter(move |_| !named))
    }

    pub fn runner_is_running(&self) -> bool {
        self.runners().any(Container::is_running)
    }

    pub fn runner_has_run(&self) -> bool {
        self.pod.phase == "Succeeded" || self.runners().any(Container::has_run)
    }

    pub fn diagnose(&self) -> State {
        let pod = self.pod;
        let diagnosis = match pod.phase.as_str() {
            "Succeeded" => return State::Done,
            "Failed" if self.runner_has_run() => return State::Done,
            "Failed" => {
                self.worst_container().filter(|diagnosis| diagnosis.cause.class() == Class::Failed).or_else(|| {
                    let evidence =
                        if pod.verdict.is_empty() { "the pod failed before its runner ran" } else { &pod.verdict };
                    Some(Diagnosis::new(Cause::RejectedByNode, evidence, self.events.last().map(|event| event.last)))
                })
            }
            _ if pod.gated => return State::Queued,
            _ if !pod.has_node && pod.containers.iter().all(is_untouched) => self.unscheduled(),
            _ => self.finished().or_else(|| self.worst_container()).or_else(|| self.before_containers()),
        };
        match diagnosis {
            Some(diagnosis) => State::Blocked(self.dated(diagnosis)),
            None if self.runner_is_running() => State::Working,
            None if self.runners().all(|runner| self.has_ended_for_good(runner)) && self.runner_has_run() => {
                State::Done
            }
            None if !pod.has_node => State::Starting("it waits for the scheduler"),
            None if pod.containers.iter().any(Container::is_running) => {
                State::Starting("an init container or sidecar is running")
            }
            None => State::Starting("its images are being pulled, or its containers created"),
        }
    }

    /// Adds what our own condition remembers, since Events expire. No diagnosis is older than the pod's release from its gates.
    fn dated(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        let same = |condition: &&observed::Condition| {
            condition.reason == diagnosis.cause.name()
                && container_of(&condition.message) == container_of(&diagnosis.evidence)
        };
        let remembered = self.pod.blocked.as_deref().filter(same).and_then(|condition| condition.since);
        diagnosis.since = diagnosis
            .since
            .into_iter()
            .chain(remembered)
            .min()
            .map(|since| since.max(self.pod.released.unwrap_or(since)));
        diagnosis
    }

    pub(super) fn events_with(&self, reasons: &'a [&'a str]) -> impl DoubleEndedIterator<Item = &'a Event> + Clone {
        self.events.iter().filter(move |event| reasons.contains(&event.reason.as_str()))
    }

    fn unscheduled(&self) -> Option<Diagnosis> {
        let pod = self.pod;
        let Some(condition) = pod.unscheduled.as_ref().filter(|condition| condition.reason != "SchedulingGated") else {
            let since = pod.released.unwrap_or(pod.meta.created);
            let ignored = Diagnosis::new(Cause::SchedulerAbsent, "no scheduler has looked at the pod", Some(since));
            return (self.now.duration_since(since) >= SCHEDULER_PATIENCE).then(|| self.unless_scaling_up(ignored));
        };
        let cause = kubelet_messages::scheduling(&condition.message);
        let attempts = self.events_with(&["FailedScheduling"]);
        let reported = attempts
            .clone()
            .filter(|event| kubelet_messages::scheduling(&event.message) == cause)
            .map(|event| event.first)
            .min();
        // The condition turned false when the pod was first gated or found no node, which may have had another cause.
        let turned = condition.since.filter(|_| !pod.queue_managed && attempts.count() == 0);
        Some(self.unless_scaling_up(Diagnosis::new(cause, &condition.message, reported.or(turned))))
    }

    fn unless_scaling_up(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        let promised = self
            .events_with(&["TriggeredScaleUp", "Nominated"])
            .any(|event| self.now.duration_since(event.last) < SCALE_UP);
        diagnosis.progress = (diagnosis.cause.class() == Class::Unschedulable && (promised || self.pod.node_coming))
            .then_some("a node is on its way");
        diagnosis
    }

    pub(super) fn has_ended_for_good(&self, container: &Container) -> bool {
        container.exit().is_some_and(|exit| match (container.kind, self.pod.restart_policy) {
            (ContainerKind::Sidecar, _) | (ContainerKind::Regular, RestartPolicy::Always) => false,
            (_, RestartPolicy::Never) => true,
            _ => exit.code == 0,
        })
    }

    fn finished(&self) -> Option<Diagnosis> {
        let runner = self.named_runners().next()?;
        let exit = runner
            .exit()
            .filter(|exit| exit.ran() && self.named_runners().all(|runner| self.has_ended_for_good(runner)))?;
        let sidecar = self.regular().find(|container| !self.has_ended_for_good(container))?;
        let evidence =
            format!("container {}: exited with {}, while {} keeps the pod alive", runner.name, exit.code, sidecar.name);
        Some(Diagnosis::new(Cause::RunnerFinished, evidence, exit.at))
    }

    /// Diagnosis with volumes or the sandbox. The pod's status says only `ContainerCreating`, so Events are all there is.
    fn before_containers(&self) -> Option<Diagnosis> {
        const STEPS: &[&str] = &[
            "FailedMount",
            "FailedAttachVolume",
            "FailedMapVolume",
            "FailedCreatePodSandBox",
            "NetworkNotReady",
            "FailedPrepareDynamicResources",
        ];
        if self.pod.sandbox_ready || !self.pod.containers.iter().all(is_untouched) {
            return None;
        }
        let cause = |event: &Event| match event.reason.as_str() {
            "FailedCreatePodSandBox" | "NetworkNotReady" => kubelet_messages::sandbox(&event.message),
            "FailedPrepareDynamicResources" => Cause::Unrecognised,
            _ => kubelet_messages::mount(&event.message),
        };
        // The kubelet's periodic summary of unmounted volumes hides the Event that says why.
        let is_summary = |event: &Event| {
            event.message.starts_with("Unable to attach or mount volumes") && cause(event) == Cause::VolumeUnavailable
        };
        let Some(latest) =
            self.events_with(STEPS).rfind(|event| !is_summary(event)).or_else(|| self.events_with(STEPS).next_back())
        else {
            return self.refused_by_kubelet();
        };
        if self.events_with(&["Pulling", "Pulled", "Created", "Started"]).any(|event| event.last >= latest.last) {
            return None;
        }
        let since =
            self.events_with(STEPS).filter(|event| cause(event) == cause(latest)).map(|event| event.first).min();
        Some(Diagnosis::new(cause(latest), &latest.message, since))
    }

    /// The kubelet's own refusals, such as a missing AppArmor profile, leave a Pending pod with only a reason.
    fn refused_by_kubelet(&self) -> Option<Diagnosis> {
        (!self.pod.verdict.is_empty())
            .then(|| Diagnosis::new(kubelet_messages::create(&self.pod.verdict), &self.pod.verdict, None))
    }
}

/// Whether the kubelet has not got as far as this container.
fn is_untouched(container: &Container) -> bool {
    container.restarts == 0
        && matches!(&container.state, observed::State::Waiting { reason, .. } if matches!(reason.as_str(), "" | "ContainerCreating" | "PodInitializing"))
}

/// The container that a piece of evidence is about, if any.
pub fn container_of(evidence: &str) -> Option<&str> {
    Some(evidence.strip_prefix("container ")?.split_once(": ")?.0)
}
