//! The container that is the runner.

use crate::model::annotations::{CONTAINER, RUNNER};
use crate::model::pod::{Container, Pod, PodSpec};
use crate::rules::At;

/// The container that is the runner, and its position.
pub fn runner_of(pod: &Pod) -> Option<(usize, &Container)> {
    let name = pod.metadata.annotation(CONTAINER).unwrap_or(RUNNER);
    pod.spec.containers.iter().enumerate().find(|(_, container)| container.name == name)
}

/// The runner container in its pod.
pub struct Runner<'a> {
    pub spec_at: At<'a>,
    pub at: At<'a>,
    pub spec: &'a PodSpec,
    pub container: &'a Container,
}

impl Runner<'_> {
    /// The pod's other containers that mount this volume, and so may fill it.
    pub fn sharing<'s>(&'s self, volume: &'s str) -> impl Iterator<Item = &'s Container> {
        self.spec.all_containers().filter(move |other| !std::ptr::eq(*other, self.container) && other.mounts(volume))
    }
}
