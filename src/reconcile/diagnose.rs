//! Why one pod does not start, from its containers, its conditions and its Events.

use jiff::{SignedDuration, Timestamp};

use super::kubelet_messages;
use crate::config::{Cleanup, RestartPolicy};
use crate::model::annotations::RUNNER;
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State, container_prefix};
use crate::model::observed::{Condition, Container, ContainerKind, Event, Pod};

/// How long something may last that a healthy pool shows too, now and then.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// The kubelet repeats a failing step every 2 minutes, and lets an Event through at least every 5.
const STEP_FAILURE_LIFE: SignedDuration = SignedDuration::from_mins(15);
const INIT_STALLED: SignedDuration = SignedDuration::from_mins(30);

pub struct PodDiagnoser<'a> {
    pub pod: &'a Pod,
    /// Oldest first.
    pub events: &'a [Event],
    /// The Events of its claims, each with the claim's name.
    pub claim_events: Vec<(&'a str, &'a Event)>,
    /// The container that the pod's controller treats as the runner.
    pub runner_container: Option<&'a str>,
    pub cleanup: &'a Cleanup,
    pub clock: &'a Clock,
}

impl<'a> PodDiagnoser<'a> {
    pub(super) fn regular(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
        self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Regular)
    }

    pub(super) fn named_runners(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
        let names = [self.runner_container, Some(self.pod.named_runner.as_deref().unwrap_or(RUNNER))];
        self.regular().filter(move |container| names.contains(&Some(&container.name)))
    }

    /// The runner container, or where none is named, every regular one.
    pub(super) fn runners(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
        let named = self.named_runners().next().is_some();
        self.named_runners().chain(self.regular().filter(move |_| !named))
    }

    pub fn runner_is_running(&self) -> bool {
        !self.pod.awaits_signal && self.runners().any(Container::is_running)
    }

    pub fn runner_has_run(&self) -> bool {
        self.pod.phase == "Succeeded" || (!self.pod.awaits_signal && self.runners().any(Container::has_run))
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
            _ if pod.gated => return State::queued("it is queued: a scheduling gate holds it back", pod.meta.created),
            _ if !pod.has_node && pod.containers.iter().all(Container::is_untouched) => return self.unscheduled(),
            _ => self.finished().or_else(|| self.worst_container()).or_else(|| self.before_containers()),
        };
        match diagnosis.or_else(|| self.stalled_init()) {
            Some(diagnosis) => self.dated(diagnosis).into(),
            None if self.runner_is_running() => State::Working,
            None if self.runners().all(|runner| self.has_ended_for_good(runner)) && self.runner_has_run() => {
                State::Done
            }
            None => self.starting(),
        }
    }

    /// When it began to wait for a node and its containers.
    pub(super) fn began(&self) -> Timestamp {
        self.pod.released.unwrap_or(self.pod.meta.created)
    }

    fn starting(&self) -> State {
        let running = self.pod.containers.iter().rfind(|container| container.is_running());
        let Some(container) = running else {
            return State::starting("its images are being pulled, or its containers created", self.began());
        };
        let since = container.running_since().unwrap_or(self.began());
        match container.kind {
            ContainerKind::Init => State::starting(format!("it waits for init container {}", container.name), since),
            ContainerKind::Sidecar => State::starting("an init container or sidecar is running", since),
            ContainerKind::Regular => State::starting("it waits for its other containers to start", since),
        }
    }

    /// Adds what our own condition remembers, since Events expire. No diagnosis is older than the pod's release from its gates.
    pub(super) fn dated(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        let is_same = |condition: &&Condition| {
            let named = self.pod.marked_container().map(|container| &container.name);
            condition.reason == diagnosis.cause.name() && named == diagnosis.container.as_ref()
        };
        let remembered = self.pod.blocked.as_deref().filter(is_same).and_then(|condition| condition.since);
        let since = diagnosis.since.into_iter().chain(remembered).min();
        diagnosis.since = since.map(|since| since.max(self.pod.released.unwrap_or(since)));
        diagnosis
    }

    /// Whether something that healthy pods show for a moment has lasted longer than that. A shorter grace shortens the wait.
    pub(super) fn has_outlasted_patience(&self, diagnosis: &Diagnosis) -> bool {
        let patience = self.cleanup.grace(diagnosis.cause).map_or(PATIENCE, |grace| grace.min(PATIENCE));
        self.clock.has_elapsed(diagnosis.since.unwrap_or(self.began()), patience)
    }

    pub(super) fn events_with(
        &self,
        reasons: &'a [&'a str],
    ) -> impl DoubleEndedIterator<Item = &'a Event> + Clone + use<'a> {
        self.events.iter().filter(move |event| reasons.contains(&event.reason.as_str()))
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
        let evidence = format!("exited with {}, while {} keeps the pod alive", exit.code, sidecar.name);
        Some(Diagnosis::new(Cause::RunnerFinished, evidence, exit.at).in_container(&runner.name))
    }

    fn stalled_init(&self) -> Option<Diagnosis> {
        let init = self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Init);
        let (container, since) =
            init.into_iter().find_map(|container| Some((container, container.running_since()?)))?;
        self.clock.has_elapsed(since, INIT_STALLED).then(|| {
            let evidence = "it has run for over 30 minutes, and the runner cannot start before it ends";
            Diagnosis::new(Cause::InitStalled, evidence, Some(since)).in_container(&container.name)
        })
    }

    /// Trouble with volumes or the sandbox. The pod's status says only `ContainerCreating`, so Events are all there is.
    fn before_containers(&self) -> Option<Diagnosis> {
        const STEPS: &[&str] = &[
            "FailedMount",
            "FailedAttachVolume",
            "FailedMapVolume",
            "FailedCreatePodSandBox",
            "NetworkNotReady",
            "FailedPrepareDynamicResources",
        ];
        const LATER_STEPS: &[&str] = &["VolumePermissionChangeInProgress", "Pulling", "Pulled", "Created", "Started"];
        if self.pod.sandbox_ready || !self.pod.containers.iter().all(Container::is_untouched) {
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
        let current = self.events_with(STEPS).filter(|event| !self.clock.has_elapsed(event.last, STEP_FAILURE_LIFE));
        let Some(latest) = current.clone().rfind(|event| !is_summary(event)).or_else(|| current.clone().next_back())
        else {
            return self.refused_by_kubelet();
        };
        let ends_it = |event: &Event| {
            LATER_STEPS.contains(&event.reason.as_str())
                || (event.reason == "SuccessfulAttachVolume" && latest.reason == "FailedAttachVolume")
        };
        if self.events.iter().any(|event| event.last >= latest.last && ends_it(event)) {
            return None;
        }
        let since = current.filter(|event| cause(event) == cause(latest)).map(|event| event.first).min();
        let mut diagnosis = Diagnosis::new(cause(latest), &latest.message, since);
        // On a busy node the first try at a volume or the network often fails.
        diagnosis.tentative = diagnosis.cause.class() == Class::Transient && !self.has_outlasted_patience(&diagnosis);
        Some(diagnosis)
    }

    /// The kubelet's own refusals, such as a missing AppArmor profile, leave a Pending pod with only a reason.
    fn refused_by_kubelet(&self) -> Option<Diagnosis> {
        let verdict = &*self.pod.verdict;
        (!verdict.is_empty()).then(|| Diagnosis::new(kubelet_messages::create(verdict), verdict, None))
    }
}

impl Pod {
    /// The container that our condition is about, if any.
    pub(super) fn marked_container(&self) -> Option<&Container> {
        let message = &self.blocked.as_ref()?.message;
        self.containers.iter().find(|container| message.starts_with(&container_prefix(&container.name)))
    }
}
