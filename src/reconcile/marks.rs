//! The marks on a runner's own objects: a condition on its pod, and a note in its owner's status.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::action::Action;
use super::facts::listener::{Listener, ListenerState};
use super::facts::runner::Runner;
use super::notices::Outbox;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{after, whole_seconds};
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::{NOTE_MARK, Pod, STARTING};
use crate::model::text;

const MESSAGE_BYTES: usize = 1024;

/// The writes that bring the pod's condition and the owner's status in line. A recovery also goes into the outbox.
pub fn of_runner(runner: &Runner, outbox: &mut Outbox, now: Timestamp) -> Vec<Action> {
    let pod = runner.pod().filter(|pod| pod.meta.deleting.is_none());
    let owner = runner.ownership.owner.as_ref().filter(|owner| owner.takes_note && owner.meta.deleting.is_none());
    let marked = pod.and_then(|pod| pod.blocked.as_ref()).map(|condition| condition.reason.as_str());
    if marked.is_some() {
        outbox.announced.remove(&runner.meta().id.uid);
    }
    let noted = owner.and_then(|owner| owner.our_note()).map(|(reason, _)| reason);
    let (sets_condition, sets_note) = match runner.diagnosis() {
        _ if runner.is_gone() || runner.is_past || runner.repeats => (false, false),
        Some(diagnosis) if diagnosis.tentative || diagnosis.cause == Cause::JobsNotTaken => (false, false),
        Some(diagnosis) => {
            let (name, class) = (Some(diagnosis.cause.name()), diagnosis.cause.class());
            // The controller is about to delete a dead pod, and rewrites the status when it does.
            let is_fleeting = (class == Class::Died && !runner.running) || class == Class::Pool;
            let fits_note = match class {
                Class::Died => diagnosis.cause == Cause::SidecarExited,
                class => class != Class::Finished,
            };
            (class != Class::Creation && !is_fleeting && marked != name, fits_note && noted != name)
        }
        None if runner.is_leaving() => (false, false),
        None => {
            // Between two attempts a pod looks as if it were starting, so only a running container counts as recovery.
            let advanced = runner.has_run || pod.is_some_and(has_advanced);
            let of_creation = noted.and_then(Cause::from_name).is_some_and(|cause| cause.class() == Class::Creation);
            let is_waiting = runner.state.wait().is_some();
            let sets = (marked.is_some() && advanced, noted.is_some() && (advanced || (of_creation && is_waiting)));
            let is_shown = sets.0 || (sets.1 && of_creation && pod.is_some());
            let announced = runner.has_run.then(|| outbox.announced.remove(&runner.meta().id.uid)).flatten();
            if let Some(former) = marked.or(noted).filter(|_| is_shown).or(announced.map(Cause::name)) {
                outbox.add_recovery(runner, former, now);
            }
            sets
        }
    };
    let diagnosis = runner.diagnosis();
    let condition = pod.filter(|_| sets_condition).map(|pod| set_condition(pod, diagnosis, now));
    let note = owner.filter(|_| sets_note).map(|owner| {
        let message = diagnosis.map(|diagnosis| text::excerpt(&diagnosis.message(), MESSAGE_BYTES) + NOTE_MARK);
        let status = json!({"reason": diagnosis.map(|diagnosis| diagnosis.cause.name()), "message": message});
        // The version is a precondition, so that words which the controller has just written are never replaced.
        let patch = json!({"metadata": {"resourceVersion": owner.meta.version}, "status": status});
        Action::PatchStatus { object: owner.meta.id.clone(), patch }
    });
    condition.into_iter().chain(note).collect()
}

pub fn of_listener(listener: &Listener, now: Timestamp) -> Option<Action> {
    let pod = &listener.pod;
    let marked = pod.blocked.as_ref().map(|condition| condition.reason.as_str());
    match &listener.state {
        _ if listener.is_gone || pod.meta.deleting.is_some() => None,
        ListenerState::Blocked(own) if !own.tentative && marked != Some(own.cause.name()) => {
            Some(set_condition(pod, Some(own), now))
        }
        ListenerState::Running(_) if marked.is_some() => Some(set_condition(pod, None, now)),
        _ => None,
    }
}

fn set_condition(pod: &Pod, diagnosis: Option<&Diagnosis>, now: Timestamp) -> Action {
    let (status, reason, message) =
        diagnosis.map_or(("True", "Recovered", String::new()), |it| ("False", it.cause.name(), it.message()));
    // Rounded up, so that a grace that runs from here is never short.
    let since =
        after(diagnosis.and_then(|it| it.certain_since).unwrap_or(now), SignedDuration::from_nanos(999_999_999));
    let condition = json!({
        "type": STARTING, "status": status, "reason": reason,
        "message": text::excerpt(&message, MESSAGE_BYTES), "lastTransitionTime": whole_seconds(since),
    });
    let patch = json!({"metadata": {"uid": pod.meta.id.uid}, "status": {"conditions": [condition]}});
    Action::PatchStatus { object: pod.meta.id.clone(), patch }
}

/// Whether the container that was blocked, or with none named any container, is now running or has succeeded.
fn has_advanced(pod: &Pod) -> bool {
    let named = pod.marked_container();
    pod.containers.iter().filter(|container| named.is_none_or(|named| container.name == named.name)).any(|container| {
        (container.is_running() && container.restarts == 0) || container.exit().is_some_and(|exit| exit.code == 0)
    })
}
