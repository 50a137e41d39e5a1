//! Why one pod does not start, from its containers, its conditions and its Events.

use jiff::Timestamp;

use super::kubelet_messages;
use crate::config::{Cleanup, RestartPolicy};
use crate::model::annotations::RUNNER;
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State, Wait, container_prefix};
use crate::model::evidence::{Evidence, Sequel};
use crate::model::observed::{Condition, Container, ContainerKind, Event, Pod, claim_key};
use crate::reconcile::timings::{INIT_STALLED, PATIENCE, STEP_FAILURE_LIFE};
use crate::store::Store;

pub(super) const PULL_REASONS: [&str; 3] = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"];

/// When each autoscaler last promised a node to any pod of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodePromises {
    pub(super) karpenter: Option<Timestamp>,
    pub(super) cluster_autoscaler: Option<Timestamp>,
}

pub struct PodDiagnoser<'a> {
    pub pod: &'a Pod,
    /// Oldest first.
    pub events: &'a [Event],
    /// The Events of its claims, each with the claim's name.
    pub claim_events: Vec<(&'a str, &'a Event)>,
    /// The container that the pod's controller treats as the runner.
    pub runner_container: Option<&'a str>,
    pub promises: NodePromises,
    pub cleanup: &'a Cleanup,
    pub clock: &'a Clock,
}

impl<'a> PodDiagnoser<'a> {
    pub fn new(
        store: &'a Store,
        pod: &'a Pod,
        runner_container: Option<&'a str>,
        cleanup: &'a Cleanup,
        clock: &'a Clock,
    ) -> Self {
        let claim_events = pod.claims.iter().flat_map(|claim| {
            store.events(&claim_key(&pod.meta.id.namespace, claim)).iter().map(|event| (claim.as_str(), event))
        });
        let (events, promises) = (store.events(&pod.meta.id.uid), NodePromises::default());
        Self { pod, events, claim_events: claim_events.collect(), runner_container, promises, cleanup, clock }
    }

    pub(super) fn regular(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
        self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Regular)
    }

    pub(super) fn named_runners(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
        let names = [self.runner_container, Some(self.pod.named_runner.as_deref().unwrap_or(RUNNER))];
        self.regular().filter(move |container| names.contains(&Some(&container.name)))
    }

    /// The runner container, or where none is named, every regular one.
    pub fn runners(&self) -> impl Iterator<Item = &'a Container> + Clone + use<'a> {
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
                    Some(Diagnosis::certain(
                        Cause::RejectedByNode,
                        evidence,
                        self.events.last().map(|event| event.first),
                    ))
                })
            }
            _ if let Some(gates) = &pod.gates => {
                let advice =
                    Some("Look at the controller that owns the scheduling gate, or take the gate off the pod.");
                let wait =
                    Wait::new(format!("it is queued: the scheduling gate {gates} holds it back"), pod.meta.created);
                return State::Queued(Wait { advice, ..wait });
            }
            _ if !pod.has_node && pod.containers.iter().all(Container::is_untouched) => return self.unscheduled(),
            _ => self.finished().or_else(|| self.worst_container()).or_else(|| self.before_containers()),
        };
        match diagnosis.or_else(|| self.stalled_init()) {
            Some(diagnosis) => {
                let diagnosis = self.dated(diagnosis);
                Diagnosis { progress: diagnosis.progress.or_else(|| self.progress(&diagnosis)), ..diagnosis }.into()
            }
            None if self.runner_is_running() => State::Working,
            None if self.runners().all(|runner| self.has_ended_for_good(runner)) && self.runner_has_run() => {
                State::Done
            }
            None => self.starting(),
        }
    }

    /// When it began to wait for a node and its containers.
    pub(super) fn began(&self) -> Timestamp {
        self.pod.released.get().unwrap_or(self.pod.meta.created)
    }

    fn starting(&self) -> State {
        let running = self.pod.containers.iter().rfind(|container| container.is_running());
        let since = running.and_then(Container::running_since).or(self.pod.scheduled.get()).unwrap_or(self.began());
        match running.map(|container| (container.kind, &container.name)) {
            Some((ContainerKind::Init, name)) => State::advancing(format!("it waits for init container {name}"), since),
            _ if self.is_pulling() => State::advancing("an image is being pulled", since),
            Some((ContainerKind::Sidecar, name)) => State::starting(format!("it waits for sidecar {name}"), since),
            Some((ContainerKind::Regular, _)) => State::starting("it waits for its other containers to start", since),
            None => State::starting("its images are being pulled, or its containers created", since),
        }
    }

    /// Adds what our own condition remembers, since Events expire. No diagnosis is older than the pod's release from its gates.
    pub(super) fn dated(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        let is_same = |condition: &&Condition| {
            let named = self.pod.marked_container().map(|container| &container.name);
            condition.reason == diagnosis.cause.name() && named == diagnosis.container.as_ref()
        };
        let remembered = self.pod.blocked.as_deref().filter(is_same).and_then(|condition| condition.since);
        let earliest = |own: Option<Timestamp>| Some(own.into_iter().chain(remembered).min()?.max(self.began()));
        (diagnosis.since, diagnosis.certain_since) = (earliest(diagnosis.since), earliest(diagnosis.certain_since));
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

    pub(super) fn events_of(
        &self,
        container: &'a Container,
        reasons: &'a [&'a str],
    ) -> impl DoubleEndedIterator<Item = &'a Event> + Clone + use<'a> {
        self.events_with(reasons).filter(|event| event.container.is_empty() || event.container == container.name)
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
        let evidence = Evidence::exited(exit, Sequel::KeptAliveBy(sidecar.name.clone()));
        let finished = Diagnosis::new(Cause::RunnerFinished, evidence, exit.at).in_container(&runner.name);
        Some(Diagnosis { certain_since: if exit.was_seen { exit.at } else { None }, ..finished })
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
        if self.events.iter().any(|event| ends_it(event) && !latest.is_after(event)) {
            return None;
        }
        let since = current.filter(|event| cause(event) == cause(latest)).map(|event| event.first).min();
        let mut diagnosis = Diagnosis::certain(cause(latest), &*latest.message, since);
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
    pub fn marked_container(&self) -> Option<&Container> {
        let message = &self.blocked.as_ref()?.message;
        self.containers.iter().find(|container| message.starts_with(&container_prefix(&container.name)))
    }
}
