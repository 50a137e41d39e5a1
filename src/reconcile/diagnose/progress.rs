//! Whether a pod that looks stuck has taken a step forward. Its status can lag the kubelet's Events by seconds, and goes
//! on showing the last error for as long as a pull runs.

use jiff::Timestamp;

use super::pod::{PULL_REASONS, PodDiagnoser};
use crate::model::cause::Class;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::{Container, ContainerKind, Event};
use crate::reconcile::timings::NEXT_STEP;

const STEPS: &[&str] = &["Pulling", "Pulled", "Created", "Started"];
const FAILURES: &[&str] = &["Failed", "BackOff", "InspectFailed", "ErrImageNeverPull"];

impl<'a> PodDiagnoser<'a> {
    /// Why the pod may be about to get past this diagnosis.
    pub(super) fn progress(&self, diagnosis: &Diagnosis) -> Option<&'static str> {
        let mut init = self.pod.containers.iter().filter(|container| container.kind == ContainerKind::Init);
        if init.clone().any(Container::is_running) {
            return Some("an init container is running");
        }
        // Nothing that another container does can mend a permanent cause.
        let bears_on_it = |container: &Container| {
            diagnosis.cause.class() != Class::Permanent || diagnosis.container.as_ref() == Some(&container.name)
        };
        let has_just_ended = |container: &Container| {
            let ended = container.exit().filter(|exit| exit.code == 0).and_then(|exit| exit.at);
            ended.is_some_and(|at| diagnosis.since.is_some_and(|since| since < at) && self.is_recent(at))
        };
        if init.any(|container| bears_on_it(container) && has_just_ended(container)) {
            return Some("an init container has just ended");
        }
        self.pod.containers.iter().find_map(|container| match self.open_step(container)? {
            step if step.reason == "Pulling" && awaits_image(container) => Some("an image is being pulled"),
            step => {
                (bears_on_it(container) && self.is_recent(step.last)).then_some("the kubelet has got a step further")
            }
        })
    }

    pub(super) fn is_pulling(&self) -> bool {
        let mut waiting = self.pod.containers.iter().filter(|container| awaits_image(container));
        waiting.any(|container| self.open_step(container).is_some_and(|step| step.reason == "Pulling"))
    }

    /// When the pod last changed for the better.
    pub(super) fn last_progress(&self) -> Option<Timestamp> {
        let steps = self.events_with(STEPS).map(|event| event.first);
        let changes = self.pod.containers.iter().filter(|container| container.restarts == 0);
        steps.chain(changes.filter_map(|it| it.running_since().or_else(|| it.exit()?.at))).max()
    }

    fn is_recent(&self, time: Timestamp) -> bool {
        !self.clock.has_elapsed(time, NEXT_STEP)
    }

    /// The container's last step, if that went past its trouble and no failure has followed.
    fn open_step(&self, container: &'a Container) -> Option<&'a Event> {
        let failures = self.events_of(container, FAILURES);
        let is_forward = |step: &&Event| match container.waiting() {
            // The kubelet announces the image again before each try at a later step.
            Some(_) => awaits_image(container) || matches!(step.reason.as_str(), "Created" | "Started"),
            None => failures.clone().next().is_some(),
        };
        let steps = self.events_of(container, STEPS).filter(is_forward);
        steps.rev().find(|step| !failures.clone().any(|failure| failure.is_after(step)))
    }
}

fn awaits_image(container: &Container) -> bool {
    container.waiting().is_some_and(|waiting| {
        let reason = waiting.reason.as_str();
        PULL_REASONS.contains(&reason)
            || matches!(
                reason,
                "" | "ContainerCreating" | "PodInitializing" | "ErrImageNeverPull" | "ImageInspectError"
            )
    })
}
