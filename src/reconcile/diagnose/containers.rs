//! The part of a diagnosis that reads each container's state and Events.

use super::kubelet_messages;
use super::pod::{PULL_REASONS, PodDiagnoser};
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::{Diagnosis, container_prefix};
use crate::model::evidence::{Evidence, Sequel};
use crate::model::observed::{Container, ContainerKind, ContainerState, Event, Exit};
use crate::reconcile::timings::STEADY;

impl<'a> PodDiagnoser<'a> {
    /// The diagnosis that is least likely to pass.
    pub(super) fn worst_container(&self) -> Option<Diagnosis> {
        let containers = self.pod.containers.iter();
        let diagnoses =
            containers.filter_map(|container| Some(self.container(container)?.in_container(&container.name)));
        diagnoses.min_by_key(|diagnosis| {
            (self.pod.has_ended() && diagnosis.cause.class() != Class::Failed, diagnosis.cause.class())
        })
    }

    fn container(&self, container: &'a Container) -> Option<Diagnosis> {
        let Some(waiting) = container.waiting() else { return self.exited_or_looping(container) };
        let (reason, message) = (waiting.reason.as_str(), &*waiting.message);
        let first = |reasons: &'a [&'a str], same: &dyn Fn(&str) -> bool| {
            self.events_of(container, reasons).filter(|event| same(&event.message)).map(|event| event.first).min()
        };
        let (cause, since) = match reason {
            "" | "ContainerCreating" | "PodInitializing" => return None,
            "CrashLoopBackOff" | "RunContainerError" => return self.exited_or_looping(container),
            reason if PULL_REASONS.contains(&reason) => return Some(self.pull(container, message, &waiting.image)),
            "InvalidImageName" => (Cause::InvalidImageName, first(&["InspectFailed"], &|_| true)),
            "ErrImageNeverPull" => (Cause::ImageNeverPull, first(&["ErrImageNeverPull"], &|_| true)),
            "ImageInspectError" => (kubelet_messages::inspect(message), first(&["InspectFailed"], &|_| true)),
            "SignatureValidationFailed" => (Cause::ImagePullDenied, None),
            _ => {
                let cause = kubelet_messages::create(message);
                (
                    cause,
                    first(&["Failed"], &|text| {
                        !text.contains("Pull")
                            && !text.contains("pull image")
                            && kubelet_messages::create(text) == cause
                    }),
                )
            }
        };
        Some(Diagnosis::certain(cause, if message.is_empty() { reason } else { message }, since))
    }

    fn pull(&self, container: &'a Container, message: &str, image: &str) -> Diagnosis {
        let failures =
            self.events_of(container, &["Failed"]).filter(|event| event.message.starts_with("Failed to pull image"));
        let failures: Vec<(Cause, &Event)> =
            failures.filter_map(|event| Some((kubelet_messages::pull(&event.message, image)?, event))).collect();
        // Older kubelets name the cause only while the state is ErrImagePull, and in the Event.
        let remembered = || {
            let condition = self.pod.blocked.as_ref()?;
            let evidence = condition.message.strip_prefix(&container_prefix(&container.name))?;
            Some((kubelet_messages::pull(evidence, image).filter(|cause| cause.name() == condition.reason)?, evidence))
        };
        let (cause, evidence) = kubelet_messages::pull(message, image)
            .map(|cause| (cause, message))
            .or_else(|| failures.last().map(|(cause, event)| (*cause, &*event.message)))
            .or_else(remembered)
            .unwrap_or((Cause::ImagePullFailed, message));
        let since = failures.iter().filter(|(other, _)| *other == cause).map(|(_, event)| event.first).min();
        let mut diagnosis = Diagnosis::certain(cause, evidence, since);
        // The kubelet's own limit on pulls holds back a part of any large burst.
        diagnosis.tentative = evidence.contains("pull QPS exceeded") && !self.has_outlasted_patience(&diagnosis);
        // A registry that does not know the caller may say "not found" as well as "denied".
        match self.missing_pull_secrets() {
            Some(names) if matches!(cause, Cause::ImagePullDenied | Cause::ImageNotFound) => {
                Diagnosis::certain(cause, format!("the pull Secret {names} does not exist; {evidence}"), since)
                    .advising(format!(
                        "Create the Secret {names} in the runner's namespace, or correct imagePullSecrets."
                    ))
            }
            _ => diagnosis,
        }
    }

    fn missing_pull_secrets(&self) -> Option<&'a str> {
        let event = self.events_with(&["FailedToRetrieveImagePullSecret"]).next_back()?;
        Some(event.message.split_once('(')?.1.split_once(')')?.0)
    }

    fn exited_or_looping(&self, container: &'a Container) -> Option<Diagnosis> {
        let exit = container.exit().or(container.previous.as_deref());
        if self.has_ended_for_good(container) {
            let exit = exit?;
            let cause = if exit.is_start_error() {
                Some(Cause::StartError)
            } else if exit.code == 0 || !exit.ran() {
                None
            } else if container.kind == ContainerKind::Init {
                Some(Cause::InitFailed)
            } else {
                self.named_runners().any(Container::is_running).then_some(Cause::SidecarExited)
            };
            return Some(Diagnosis {
                certain_since: if exit.was_seen { exit.at } else { None },
                ..Diagnosis::new(cause?, Evidence::exited(exit, Sequel::None), exit.at)
            });
        }
        let looping = match &container.state {
            ContainerState::Running(since) => {
                container.restarts >= 2 && since.is_some_and(|since| !self.clock.has_elapsed(since, STEADY))
            }
            ContainerState::Exited(_) => container.restarts >= 1,
            ContainerState::Waiting(_) => true,
        };
        let is_runner = self.runners().any(|runner| runner.name == container.name);
        let cause = match container.kind {
            _ if !looping => return None,
            // Sidecars are stopped when the pod's work is done.
            ContainerKind::Sidecar if self.regular().all(|container| self.has_ended_for_good(container)) => {
                return None;
            }
            ContainerKind::Sidecar if self.runner_is_running() => Cause::SidecarExited,
            ContainerKind::Init | ContainerKind::Sidecar => Cause::InitCrashLoop,
            ContainerKind::Regular if exit.is_some_and(Exit::is_start_error) => Cause::StartError,
            ContainerKind::Regular => is_runner.then_some(Cause::RunnerRestartLoop)?,
        };
        let evidence = exit.map_or_else(
            || "it keeps failing".into(),
            |exit| Evidence::exited(exit, Sequel::AfterRestarts(container.restarts)),
        );
        let since = self
            .events_of(container, &["BackOff"])
            .filter(|event| event.message.contains("restarting"))
            .map(|event| event.first)
            .min();
        Some(Diagnosis {
            progress: container.is_running().then_some("the container is running again"),
            ..Diagnosis::certain(cause, evidence, since)
        })
    }
}
