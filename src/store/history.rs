//! What the order of an object's states tells, and no single state does.
//!
//! This is also where times are put on one clock. A change that is seen as it happens gets the time of that sight. One
//! that came before our first sight keeps its node's stamp, clamped between the pod's creation and now.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::clock::after;
use crate::model::observed::{Container, ContainerKind, ContainerState, Exit, Owner, Pod, TemplateChange};

/// The kubelet may show that it has stopped a container this long before it says why.
const REASON_LAG: SignedDuration = SignedDuration::from_secs(30);

/// Whether the init containers and the Events of a pod's start are of no more use.
pub(super) fn is_all_up(pod: &Pod) -> bool {
    let is_up = |container: &Container| container.has_run() && container.waiting().is_none();
    pod.blocked.is_none() && !pod.not_ready && pod.containers.iter().all(is_up)
}

pub(super) fn carry_pod_history(pod: &mut Pod, known: Option<&Pod>, owner_is_deleting: bool, now: Timestamp) {
    let created = pod.meta.created;
    let clamp = |stamp: Timestamp| stamp.min(now).max(created);
    // The time of something that holds now, given its time in the last state that was seen.
    let date = |stamp: Timestamp, before: fn(&Pod) -> Option<Timestamp>| match known {
        Some(known) => before(known).unwrap_or(now),
        None => clamp(stamp),
    };

    match known.and_then(|known| Some((known.meta.deleting.get()?, known.left_after_owner))) {
        // When the kubelet has stopped a pod it deletes it once more, which moves its deletionTimestamp.
        Some((deleting, after_owner)) => {
            (pod.meta.deleting, pod.left_after_owner) = (Some(deleting).into(), after_owner);
        }
        None => pod.left_after_owner = owner_is_deleting,
    }
    let was_gated = known.is_some_and(|known| known.gates.is_some())
        || pod.unscheduled.as_ref().is_some_and(|condition| condition.reason == "SchedulingGated");
    pod.released =
        known.and_then(|known| known.released.get()).or((was_gated && pod.gates.is_none()).then_some(now)).into();
    pod.scheduled =
        pod.has_node.then(|| date(pod.scheduled.get().unwrap_or(created), |known| known.scheduled.get())).into();
    pod.node_silent = pod.node_silent.get().map(|stamp| date(stamp, |known| known.node_silent.get())).into();
    if let Some(unscheduled) = &mut pod.unscheduled {
        unscheduled.since = unscheduled.since.map(|stamp| date(stamp, |known| known.unscheduled.as_ref()?.since));
    }
    if let Some(disruption) = &mut pod.disruption {
        disruption.since = disruption.since.map(|stamp| date(stamp, |known| known.disruption.as_ref()?.since));
    }
    if let Some(blocked) = &mut pod.blocked {
        blocked.since = blocked.since.map(|since| since.max(created));
    }

    let is_kubelets_doing = !pod.reason.is_empty() && known.is_some_and(|known| known.reason.is_empty());
    for container in &mut pod.containers {
        let earlier = known.and_then(|known| known.containers.iter().find(|it| it.name == container.name));
        let same_run = earlier.filter(|earlier| earlier.restarts == container.restarts);
        match &mut container.state {
            ContainerState::Waiting(_) => {}
            ContainerState::Running(since) if earlier.is_none() => *since = Some(clamp(since.unwrap_or(now))),
            ContainerState::Running(since) => *since = same_run.and_then(Container::running_since).or(Some(now)),
            ContainerState::Exited(exit) => {
                // The kubelet may forget how a container ended once it has removed it.
                if let Some(seen) = same_run.and_then(Container::exit) {
                    exit.as_mut().clone_from(seen);
                } else {
                    let started = same_run.and_then(Container::running_since);
                    date_exit(exit, started, if earlier.is_some() { Some(now) } else { None }, &clamp);
                    exit.seen_with_owner_deleting = owner_is_deleting;
                }
                exit.was_stopped |= is_kubelets_doing && exit.at.is_some_and(|at| now < after(at, REASON_LAG));
            }
        }
    }

    let started = |container: &Container| container.running_since().or_else(|| container.exit()?.started);
    let first_start = pod.containers.iter().filter_map(started).min();
    pod.first_start = known.and_then(|known| known.first_start.get()).or(first_start).into();
    pod.slowest_init = slowest_init(pod).or_else(|| known?.slowest_init.clone());
}

fn date_exit(
    exit: &mut Exit,
    started: Option<Timestamp>,
    seen: Option<Timestamp>,
    clamp: &impl Fn(Timestamp) -> Timestamp,
) {
    let ran_for = exit.started.zip(exit.at).map(|(started, ended)| ended.duration_since(started).abs());
    (exit.at, exit.was_seen) = (seen.or(exit.at.map(clamp)), seen.is_some());
    let by_run_time = started.zip(ran_for).map(|(started, ran_for)| after(started, ran_for));
    exit.latest = exit.at.map(|at| at.min(by_run_time.unwrap_or(at)));
    exit.started = started.or(exit.at.zip(ran_for).map(|(ended, ran_for)| clamp(after(ended, -ran_for))));
}

fn slowest_init(pod: &Pod) -> Option<compact_str::CompactString> {
    let init = pod.containers.iter().filter(|container| container.kind == ContainerKind::Init);
    let timed = init.filter_map(|container| {
        let exit = container.exit()?;
        Some((exit.at?.duration_since(exit.started?), &container.name))
    });
    timed.max().map(|(_, name)| name.clone())
}

pub(super) fn carry_owner_history(owner: &mut Owner, known: &Owner, now: Timestamp) {
    owner.pod_left = known.pod_left;
    owner.registered = known.registered.get().or((known.unregistered && !owner.unregistered).then_some(now)).into();
    if let Some(job) = owner.job.as_mut().filter(|job| job.since.is_none()) {
        let same_job = known.job.as_ref().filter(|known| (&known.id, known.run) == (&job.id, job.run));
        Arc::make_mut(job).since = same_job.map_or(Some(now), |known| known.since);
    }
    if let Some((pool, before)) = owner.pool.as_mut().zip(known.pool.as_ref()) {
        pool.template_change = if owner.template == known.template {
            before.template_change.clone()
        } else {
            let (new, old) = (&pool.template_fields, &before.template_fields);
            let differing = new.iter().filter(|it| !old.contains(it)).chain(old.iter().filter(|it| !new.contains(it)));
            let mut fields: Vec<Arc<str>> = differing.map(|(path, _)| Arc::clone(path)).collect();
            fields.sort();
            fields.dedup();
            Some(TemplateChange { at: now, fields })
        };
    }
}
