//! The part of a diagnosis that reads each container's state and Events.

use jiff::SignedDuration;

use super::diagnose::PodDiagnoser;
use super::{Diagnosis, kubelet_messages};
use crate::model::cause::{Cause, Class};
use crate::model::observed::{self, Container, ContainerKind, Event, Exit};

/// A container that has restarted is out of its loop once it has run this long.
const STEADY: SignedDuration = SignedDuration::from_secs(30);
const PULL_REASONS: [&str; 3] = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"];

impl<'a> PodDiagnoser<'a> {
    /// The diagnosis that is least likely to pass.
    pub(super) fn worst_container(&self) -> Option<Diagnosis> {
        let diagnoses = self.pod.containers.iter().filter_map(|container| {
            let diagnosis = self.container(container)?;
            Some(Diagnosis { evidence: format!("container {}: {}", container.name, diagnosis.evidence), ..diagnosis })
        });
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
    ) -> impl DoubleEndedIterator<Item = &'a Event> + Clone {
        self.events_with(reasons).filter(|event| event.container.is_empty() || event.container == container.name)
    }

    fn container(&self, container: &'a Container) -> Option<Diagnosis> {
        let observed::State::Waiting { reason, message } = &container.state else {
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

    fn pull(&self, container: &'a Container, message: &str) -> Diagnosis {
        let failures =
            self.events_of(container, &["Failed"]).filter(|event| event.message.starts_with("Failed to pull image"));
        let failures: Vec<(Cause, &Event)> = failures
            .filter_map(|event| Some((kubelet_messages::pull(&event.message, &container.image)?, event)))
            .collect();
        // Older kubelets name the cause only while the state is ErrImagePull, and in the Event.
        let remembered = || {
            let condition = self.pod.blocked.as_ref()?;
            let evidence = condition.message.strip_prefix(&format!("container {}: ", container.name))?;
            Some((
                kubelet_messages::pull(evidence, &container.image).filter(|cause| cause.name() == condition.reason)?,
                evidence,
            ))
        };
        let (cause, evidence) = kubelet_messages::pull(message, &container.image)
            .map(|cause| (cause, message))
            .or_else(|| failures.last().map(|(cause, event)| (*cause, event.message.as_str())))
            .or_else(remembered)
            .unwrap_or((Cause::ImagePullFailed, message));
        Diagnosis::new(
            cause,
            evidence,
            failures.iter().filter(|(other, _)| *other == cause).map(|(_, event)| event.first).min(),
        )
    }

    /// Whether a pull has begun and not ended. The container's state does not show it: it stays at the last error.
    fn is_pulling(&self, container: &'a Container) -> bool {
        let awaits_image = matches!(&container.state, observed::State::Waiting { reason, .. } if PULL_REASONS.contains(&reason.as_str()) || reason == "ContainerCreating");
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
            return Some(Diagnosis::new(cause?, describe(exit), exit.at));
        }
        let looping = match &container.state {
            observed::State::Running(since) => {
                container.restarts >= 2 && since.is_some_and(|since| self.now.duration_since(since) < STEADY)
            }
            observed::State::Exited(_) => container.restarts >= 1,
            observed::State::Waiting { .. } => true,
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
            crate::model::text::count(usize::try_from(container.restarts).unwrap_or(0), "restart")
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
