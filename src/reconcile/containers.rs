//! The part of a diagnosis that reads each container's state and Events.

use jiff::SignedDuration;

use super::diagnose::PodDiagnoser;
use super::kubelet_messages;
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::{Diagnosis, container_prefix};
use crate::model::observed::{Container, ContainerKind, ContainerState, Event, Exit};
use crate::model::text;

/// A container that has restarted is out of its loop once it has run this long.
const STEADY: SignedDuration = SignedDuration::from_secs(30);
const PULL_REASONS: [&str; 3] = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"];

impl<'a> PodDiagnoser<'a> {
    /// The diagnosis that is least likely to pass.
    pub(super) fn worst_container(&self) -> Option<Diagnosis> {
        let containers = self.pod.containers.iter();
        let diagnoses =
            containers.filter_map(|container| Some(self.container(container)?.in_container(&container.name)));
        let mut worst = diagnoses.min_by_key(|diagnosis| {
            (self.pod.has_ended() && diagnosis.cause.class() != Class::Failed, diagnosis.cause.class())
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
    ) -> impl DoubleEndedIterator<Item = &'a Event> + Clone + use<'a> {
        self.events_with(reasons).filter(|event| event.container.is_empty() || event.container == container.name)
    }

    fn container(&self, container: &'a Container) -> Option<Diagnosis> {
        let Some(waiting) = container.waiting() else { return self.exited_or_looping(container) };
        let (reason, message) = (waiting.reason.as_str(), waiting.message.as_str());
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
        Some(Diagnosis::new(cause, if message.is_empty() { reason } else { message }, since))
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
            .or_else(|| failures.last().map(|(cause, event)| (*cause, event.message.as_str())))
            .or_else(remembered)
            .unwrap_or((Cause::ImagePullFailed, message));
        let since = failures.iter().filter(|(other, _)| *other == cause).map(|(_, event)| event.first).min();
        let mut diagnosis = Diagnosis::new(cause, evidence, since);
        // A registry that does not know the caller may say "not found" as well as "denied".
        if matches!(cause, Cause::ImagePullDenied | Cause::ImageNotFound)
            && let Some(names) = self.missing_pull_secrets()
        {
            diagnosis.evidence = format!("the pull Secret {names} does not exist; {evidence}");
            diagnosis.advice =
                Some(format!("Create the Secret {names} in the runner's namespace, or correct imagePullSecrets."));
        }
        diagnosis
    }

    fn missing_pull_secrets(&self) -> Option<&'a str> {
        let event = self.events_with(&["FailedToRetrieveImagePullSecret"]).next_back()?;
        Some(event.message.split_once('(')?.1.split_once(')')?.0)
    }

    /// Whether a pull has begun and not ended. The container's state does not show it: it stays at the last error.
    fn is_pulling(&self, container: &'a Container) -> bool {
        let awaits_image = container.waiting().is_some_and(|waiting| {
            PULL_REASONS.contains(&waiting.reason.as_str()) || waiting.reason == "ContainerCreating"
        });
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
            return Some(Diagnosis::new(cause?, exit.describe(), exit.at));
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
        let evidence = format!(
            "{}, after {}",
            exit.map_or("keeps failing".to_owned(), Exit::describe),
            text::count(usize::try_from(container.restarts).unwrap_or(0), "restart")
        );
        let since = self
            .events_of(container, &["BackOff"])
            .filter(|event| event.message.contains("restarting"))
            .map(|event| event.first)
            .min();
        Some(Diagnosis {
            progress: container.is_running().then_some("the container is running again"),
            ..Diagnosis::new(cause, evidence, since)
        })
    }
}
