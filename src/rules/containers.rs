//! Going through a pod's containers.

use super::At;
use crate::model::pod::{Container, PodSpec};

/// Visits regular and init containers alike. `at` is the pod's `spec`.
pub fn each_container<'p>(at: At<'_>, spec: &'p PodSpec, mut visit: impl FnMut(At<'_>, &'p Container)) {
    at.each("containers", &spec.containers, &mut visit);
    at.each("initContainers", &spec.init_containers, &mut visit);
}
