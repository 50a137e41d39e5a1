//! Pod in, findings out. Paths are those of the pod; the caller maps them to the user's object.

pub mod annotations;
mod api;
mod at;
mod containers;
mod gated;
mod node;
pub mod node_fit;
pub mod references;
pub mod registry;
pub mod runner;
#[cfg(test)]
pub mod testing;
mod versions;

pub use at::{At, Sink};
pub(super) use containers::each_container;
pub use gated::{container_restart_policies, dropped_fields, gated_fields};

use crate::model::pod::Pod;

/// What kube-apiserver would refuse.
pub fn api(at: At<'_>, pod: &Pod) {
    api::check(at, pod);
}

/// What the API server accepts and a node cannot start.
pub fn node(at: At<'_>, pod: &Pod) {
    node::check(at.key("spec"), &pod.spec);
    node::labels::check(at, pod);
}
