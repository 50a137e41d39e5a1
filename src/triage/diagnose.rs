//! The state of one pod, from its containers, its conditions and its Events.

use jiff::{SignedDuration, Timestamp};

use super::{State, Trouble, words};
use crate::cause::{Cause, Class};
use crate::config::RestartPolicy;
use crate::facts::{self, Container, ContainerKind, Event, Exit, Pod};
use crate::rules::runner::RUNNER;

/// How long a pod may go unnoticed by a scheduler.
const SCHEDULER_PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// A container that has restarted is out of its loop once it has run this long.
const STEADY: SignedDuration = SignedDuration::from_secs(30);
/// How long an autoscaler's word counts. They do not say when they give up.
const SCALE_UP: SignedDuration = SignedDuration::from_mins(30);

const PULL_REASONS: [&str; 3] = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"];

pub struct Patient<'a> {
    pub pod: &'a Pod,
    /// Oldest first.
    pub events: &'a [Event],
    /// The container that the pod's controller treats as the runner.
    pub runner_container: Option<&'a str>,
    pub now: Timestamp,
}

impl<'a> Patient<'a> {
    fn regular(&self) -> impl Iterator<Item = &'a Container> + Clone {
        self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Regular)
    }

    fn named_runners(&self) -> impl Iterator<Item = &'a Container> + Clone {
        let names = [self.runner_container, Some(self.pod.named_runner.as_deref().unwrap_or(RUNNER))];
        self.regular().filter(move |container| names.contains(&Some(&container.name)))
    }

    /// The runner container, or where none is named, every regular one.
    fn runners(&self) -> impl Iterator<Item = &'a Container> + Clone {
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
        let trouble = match pod.phase.as_str() {
            "Succeeded" => return State::Done,
            "Failed" if self.runner_has_run() => return State::Done,
            "Failed" => self.worst_container().filter(|trouble| trouble.cause.class() == Class::Failed).or_else(|| {
                let evidence =
                    if pod.verdict.is_empty() { "the pod failed before its runner ran" } else { &pod.verdict };
                Some(Trouble::new(Cause::RejectedByNode, evidence, self.events.last().map(|event| event.last)))
            }),
            _ if pod.gated => return State::Queued,
            _ if !pod.has_node && pod.containers.iter().all(is_untouched) => self.unscheduled(),
            _ => self.finished().or_else(|| self.worst_container()).or_else(|| self.before_containers()),
        };
        match trouble {
            Some(trouble) => State::Blocked(self.dated(trouble)),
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

    /// Adds what our own condition remembers, since Events expire. No trouble is older than the pod's release from its gates.
    fn dated(&self, mut trouble: Trouble) -> Trouble {
        let same = |condition: &&facts::Condition| {
            condition.reason == trouble.cause.name()
                && container_of(&condition.message) == container_of(&trouble.evidence)
        };
        let remembered = self.pod.blocked.as_deref().filter(same).and_then(|condition| condition.since);
        trouble.since = trouble
            .since
            .into_iter()
            .chain(remembered)
            .min()
            .map(|since| since.max(self.pod.released.unwrap_or(since)));
        trouble
    }

    fn events_with(&self, reasons: &'a [&'a str]) -> impl DoubleEndedIterator<Item = &'a Event> + Clone {
        self.events.iter().filter(move |event| reasons.contains(&event.reason.as_str()))
    }

    fn unscheduled(&self) -> Option<Trouble> {
        let pod = self.pod;
        let mut trouble = match pod.unscheduled.as_ref().filter(|condition| condition.reason != "SchedulingGated") {
            Some(condition) => {
                let cause = if condition.reason == "SchedulerError" {
                    Cause::Unschedulable
                } else {
                    words::scheduling(&condition.message)
                };
                let reported = self
                    .events_with(&["FailedScheduling"])
                    .filter(|event| words::scheduling(&event.message) == cause)
                    .map(|event| event.first)
                    .min();
                // The condition turned false when the pod was first gated or found no node, which may have had another cause.
                let turned = condition
                    .since
                    .filter(|_| !pod.queue_managed && self.events_with(&["FailedScheduling"]).next().is_none());
                Trouble::new(cause, &condition.message, reported.or(turned))
            }
            None => {
                let since = pod.released.unwrap_or(pod.meta.created);
                (self.now.duration_since(since) >= SCHEDULER_PATIENCE)
                    .then(|| Trouble::new(Cause::SchedulerAbsent, "no scheduler has looked at the pod", Some(since)))?
            }
        };
        let promised = self
            .events_with(&["TriggeredScaleUp", "Nominated"])
            .any(|event| self.now.duration_since(event.last) < SCALE_UP);
        trouble.progress = (trouble.cause.class() == Class::Unschedulable && (promised || pod.node_coming))
            .then_some("a node is on its way");
        Some(trouble)
    }

    fn has_ended_for_good(&self, container: &Container) -> bool {
        container.exit().is_some_and(|exit| match (container.kind, self.pod.restart_policy) {
            (ContainerKind::Sidecar, _) | (ContainerKind::Regular, RestartPolicy::Always) => false,
            (_, RestartPolicy::Never) => true,
            _ => exit.code == 0,
        })
    }

    fn finished(&self) -> Option<Trouble> {
        let runner = self.named_runners().next()?;
        let exit = runner
            .exit()
            .filter(|exit| exit.ran() && self.named_runners().all(|runner| self.has_ended_for_good(runner)))?;
        let sidecar = self.regular().find(|container| !self.has_ended_for_good(container))?;
        let evidence =
            format!("container {}: exited with {}, while {} keeps the pod alive", runner.name, exit.code, sidecar.name);
        Some(Trouble::new(Cause::RunnerFinished, evidence, exit.at))
    }

    /// The trouble that is least likely to pass.
    fn worst_container(&self) -> Option<Trouble> {
        let troubles = self.pod.containers.iter().filter_map(|container| {
            let trouble = self.container(container)?;
            Some(Trouble { evidence: format!("container {}: {}", container.name, trouble.evidence), ..trouble })
        });
        let mut worst = troubles.min_by_key(|trouble| {
            (self.pod.has_ended() && trouble.cause.class() != Class::Failed, trouble.cause.class())
        })?;
        worst.progress = worst.progress.or(self
            .pod
            .containers
            .iter()
            .any(|container| self.is_pulling(container))
            .then_some("an image is being pulled"));
        Some(worst)
    }

    fn events_of(
        &self,
        container: &'a Container,
        reasons: &'a [&'a str],
    ) -> impl DoubleEndedIterator<Item = &'a Event> + Clone {
        self.events_with(reasons).filter(|event| event.container.is_empty() || event.container == container.name)
    }

    fn container(&self, container: &'a Container) -> Option<Trouble> {
        let facts::State::Waiting { reason, message } = &container.state else {
            return self.exited_or_looping(container);
        };
        let first = |reasons: &'a [&'a str], same: &dyn Fn(&str) -> bool| {
            self.events_of(container, reasons).filter(|event| same(&event.message)).map(|event| event.first).min()
        };
        let (cause, since) = match reason.as_str() {
            "" | "ContainerCreating" | "PodInitializing" => return None,
            "CrashLoopBackOff" | "RunContainerError" => return self.exited_or_looping(container),
            reason if PULL_REASONS.contains(&reason) => return Some(self.pull(container, message)),
            "InvalidImageName" => (Cause::InvalidImageName, first(&["InspectFailed"], &|_| true)),
            "ErrImageNeverPull" => (Cause::ImageNeverPull, first(&["ErrImageNeverPull"], &|_| true)),
            "SignatureValidationFailed" => (Cause::ImagePullDenied, None),
            _ => {
                let cause = words::create(message);
                (
                    cause,
                    first(&["Failed"], &|text| {
                        !text.contains("Pull") && !text.contains("pull image") && words::create(text) == cause
                    }),
                )
            }
        };
        Some(Trouble::new(cause, if message.is_empty() { reason } else { message }, since))
    }

    fn pull(&self, container: &'a Container, message: &str) -> Trouble {
        let failures =
            self.events_of(container, &["Failed"]).filter(|event| event.message.starts_with("Failed to pull image"));
        let failures: Vec<(Cause, &Event)> =
            failures.filter_map(|event| Some((words::pull(&event.message, &container.image)?, event))).collect();
        // Older kubelets name the cause only while the state is ErrImagePull, and in the Event.
        let remembered = || {
            let condition = self.pod.blocked.as_ref()?;
            let evidence = condition.message.strip_prefix(&format!("container {}: ", container.name))?;
            Some((words::pull(evidence, &container.image).filter(|cause| cause.name() == condition.reason)?, evidence))
        };
        let (cause, evidence) = words::pull(message, &container.image)
            .map(|cause| (cause, message))
            .or_else(|| failures.last().map(|(cause, event)| (*cause, event.message.as_str())))
            .or_else(remembered)
            .unwrap_or((Cause::ImagePullFailed, message));
        Trouble::new(
            cause,
            evidence,
            failures.iter().filter(|(other, _)| *other == cause).map(|(_, event)| event.first).min(),
        )
    }

    /// Whether a pull has begun and not ended. The container's state does not show it: it stays at the last error.
    fn is_pulling(&self, container: &'a Container) -> bool {
        let awaits_image = matches!(&container.state, facts::State::Waiting { reason, .. } if PULL_REASONS.contains(&reason.as_str()) || reason == "ContainerCreating");
        let Some(pulling) = self.events_of(container, &["Pulling"]).next_back().filter(|_| awaits_image) else {
            return false;
        };
        // The kubelet drops Events beyond a burst, so a pull's failure may be missing. The back-off after it also shows its end.
        let ends = self.events_of(container, &["Failed", "BackOff", "Pulled"]);
        match ends.clone().map(|event| event.last).max().map(|end| pulling.last.cmp(&end)) {
            // Times are in whole seconds. More pulls than failures means that one is still open.
            Some(std::cmp::Ordering::Equal) => {
                let failed = ends.filter(|event| event.message.starts_with("Failed to pull image"));
                pulling.count > failed.fold(0_i64, |sum, event| sum.saturating_add(event.count))
            }
            order => order.is_none_or(std::cmp::Ordering::is_gt),
        }
    }

    fn exited_or_looping(&self, container: &'a Container) -> Option<Trouble> {
        let exit = container.exit().or(container.previous.as_deref());
        let describe = |exit: &Exit| {
            if exit.message.is_empty() {
                format!("exited with {} ({})", exit.code, exit.reason)
            } else {
                exit.message.clone()
            }
        };
        if self.has_ended_for_good(container) {
            let exit = exit?;
            let cause = if exit.is_start_error() {
                Some(Cause::StartError)
            } else {
                (container.kind == ContainerKind::Init && exit.code != 0 && exit.ran()).then_some(Cause::InitFailed)
            };
            return Some(Trouble::new(cause?, describe(exit), exit.at));
        }
        let looping = match &container.state {
            facts::State::Running(since) => {
                container.restarts >= 2 && since.is_some_and(|since| self.now.duration_since(since) < STEADY)
            }
            facts::State::Exited(_) => container.restarts >= 1,
            facts::State::Waiting { .. } => true,
        };
        let is_runner = self.runners().any(|runner| runner.name == container.name);
        let cause = match container.kind {
            _ if !looping => return None,
            // Sidecars are stopped when the pod's work is done.
            ContainerKind::Sidecar if self.regular().all(|container| self.has_ended_for_good(container)) => {
                return None;
            }
            ContainerKind::Init | ContainerKind::Sidecar => Cause::InitCrashLoop,
            ContainerKind::Regular if exit.is_some_and(Exit::is_start_error) => Cause::StartError,
            ContainerKind::Regular => is_runner.then_some(Cause::RunnerRestartLoop)?,
        };
        let evidence = format!(
            "{}, after {}",
            exit.map_or("keeps failing".to_owned(), describe),
            crate::text::count(usize::try_from(container.restarts).unwrap_or(0), "restart")
        );
        let since = self
            .events_of(container, &["BackOff"])
            .filter(|event| event.message.contains("restarting"))
            .map(|event| event.first)
            .min();
        Some(Trouble {
            progress: container.is_running().then_some("the container is running again"),
            ..Trouble::new(cause, evidence, since)
        })
    }

    /// Trouble with volumes or the sandbox. The pod's status says only `ContainerCreating`, so Events are all there is.
    fn before_containers(&self) -> Option<Trouble> {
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
            "FailedCreatePodSandBox" | "NetworkNotReady" => words::sandbox(&event.message),
            "FailedPrepareDynamicResources" => Cause::Unrecognised,
            _ => words::mount(&event.message),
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
        Some(Trouble::new(cause(latest), &latest.message, since))
    }

    /// The kubelet's own refusals, such as a missing AppArmor profile, leave a Pending pod with only a reason.
    fn refused_by_kubelet(&self) -> Option<Trouble> {
        (!self.pod.verdict.is_empty()).then(|| Trouble::new(words::create(&self.pod.verdict), &self.pod.verdict, None))
    }
}

/// Whether the kubelet has not got as far as this container.
fn is_untouched(container: &Container) -> bool {
    container.restarts == 0
        && matches!(&container.state, facts::State::Waiting { reason, .. } if matches!(reason.as_str(), "" | "ContainerCreating" | "PodInitializing"))
}

/// The container that a piece of evidence is about, if any.
pub fn container_of(evidence: &str) -> Option<&str> {
    Some(evidence.strip_prefix("container ")?.split_once(": ")?.0)
}
