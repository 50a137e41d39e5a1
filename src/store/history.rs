//! What the order of a pod's states tells, and no single state does.

use jiff::Timestamp;

use crate::model::observed::{Container, ContainerState, Pod};

/// Whether the init containers and the Events of a pod's start are of no more use.
pub(super) fn is_all_up(pod: &Pod) -> bool {
    let is_up = |container: &Container| container.has_run() && container.waiting().is_none();
    pod.blocked.is_none() && !pod.not_ready && pod.containers.iter().all(is_up)
}

/// Adds what only the order of a pod's states can tell.
pub(super) fn carry_history(pod: &mut Pod, known: Option<&Pod>, owner_is_deleting: bool, now: Timestamp) {
    // When the kubelet has stopped a pod it deletes it once more, which moves its deletionTimestamp.
    pod.meta.deleting = known.and_then(|known| known.meta.deleting).or(pod.meta.deleting);
    let was_gated = known.is_some_and(|known| known.gated)
        || pod.unscheduled.as_ref().is_some_and(|condition| condition.reason == "SchedulingGated");
    pod.released = known.and_then(|known| known.released).or((was_gated && !pod.gated).then_some(now));
    for container in &mut pod.containers {
        let ContainerState::Exited(exit) = &mut container.state else { continue };
        let earlier = known.and_then(|known| known.containers.iter().find(|it| it.name == container.name)?.exit());
        match earlier {
            // The kubelet may forget how a container ended once it has removed it.
            Some(earlier) if earlier.at == exit.at || !exit.ran() => exit.as_mut().clone_from(earlier),
            _ => exit.seen_with_owner_deleting = owner_is_deleting,
        }
    }
}
