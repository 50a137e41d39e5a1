//! What is said of a pool as a whole. No text here depends on the time, so a pool at rest causes no write.

use jiff::Timestamp;

use super::facts::demand::Demand;
use super::facts::listener::Listener;
use super::facts::runner::Runner;
use super::report::template::TemplateRecord;
use crate::model::cause::Cause;
use crate::model::diagnosis::{Diagnosis, Wait};
use crate::model::evidence::Evidence;
use crate::model::phase::Phase;
use crate::model::text;

pub const RUNNERS_FAIL: &str = "its runners fail one after the other";
pub const LISTENERS_FAIL: &str = "its listeners fail one after the other";
pub const DRAINING: &str = "it is draining for a roll-out, and takes new jobs once the old ones end";
pub const WAITS_FOR_ROOM: &str = "jobs wait for room in the cluster, the quota or the queue";
const FIELDS_NAMED: usize = 4;

/// The message of a `Ready` condition that is false. `template` is given if that is what fails.
pub fn not_ready(failure: &Diagnosis, template: Option<&TemplateRecord>) -> String {
    let change = template.and_then(began_with_change).map(|change| format!(" {change}")).unwrap_or_default();
    let evidence = text::excerpt(failure.message().trim_end_matches('.'), 560);
    format!("{evidence}.{change} What to do: {}", failure.advice())
}

/// If no runner has worked since the template was changed: when that was, and in which fields.
pub fn began_with_change(template: &TemplateRecord) -> Option<String> {
    let at = template.changed_at.filter(|_| !template.is_proven())?;
    let fields = match template.changed_fields.split_at_checked(FIELDS_NAMED) {
        _ if template.changed_fields.is_empty() => String::new(),
        Some((named, rest)) if !rest.is_empty() => format!(", in {} and {} more", named.join(", "), rest.len()),
        _ => format!(", in {}", template.changed_fields.join(", ")),
    };
    Some(format!("It began with the change of the template at {at}{}.", text::cut(&fields, 160)))
}

/// One runner's diagnosis, as its pool's.
pub fn of_runner(runner: &Runner, diagnosis: &Diagnosis) -> Diagnosis {
    Diagnosis::new(diagnosis.cause, runner.settled_message(diagnosis), diagnosis.since).advising(diagnosis.advice())
}

pub fn at_maximum(most: usize) -> String {
    format!("it is at its maximum (maxRunners: {most}), so further jobs wait")
}

pub fn being_deleted(jobs: usize) -> String {
    format!("it is being deleted: it takes no new jobs, and waits for {}", text::count(jobs, "running job"))
}

pub fn jobs_not_taken(demand: &Demand) -> Diagnosis {
    let (jobs, idle) = (text::count(demand.waiting, "job"), text::count(demand.idle, "idle runner"));
    let evidence = format!("the pool has been assigned {jobs} that no runner takes, although it has {idle}");
    Diagnosis::new(Cause::JobsNotTaken, evidence, demand.unserved_since)
}

pub fn start_stalled(runner: &Runner, wait: &Wait) -> Diagnosis {
    let stalled = Evidence::Stalled { phase: runner.phase, waiting_for: wait.reason.to_string() };
    let advice = match runner.phase {
        Phase::Scheduling => Some("Look at the autoscaler, and at the nodes that it is bringing."),
        Phase::Initializing => Some("Read the log of the container that it waits for."),
        _ => None,
    };
    let diagnosis = Diagnosis::new(Cause::StartStalled, format!("{}: {stalled}", runner.meta().id.name), None);
    Diagnosis { advice: wait.advice.or(advice).map(str::to_owned), ..diagnosis }
}

pub fn no_pod_made(runner: &Runner, is_accepted: bool) -> Diagnosis {
    let doubt = if is_accepted {
        "although a dry run of it is accepted"
    } else {
        "or the API server refuses it, as it does over a full quota"
    };
    let evidence = format!("{} has no pod: its controller does not create one, {doubt}", runner.meta().id.name);
    Diagnosis::new(Cause::ControllerStalled, evidence, None)
}

pub fn no_runner_made(wanted: usize) -> Diagnosis {
    let evidence = format!("the pool wants {}, and its controller makes no more", text::count(wanted, "runner"));
    Diagnosis::new(Cause::ControllerStalled, evidence, None)
}

/// The trouble of a listener's pod, as its pool's. `doing` says what that means, such as "cannot start".
pub fn of_listener(listener: &Listener, doing: &str, own: &Diagnosis) -> Diagnosis {
    let cause = if own.cause == Cause::ListenerFailing { String::new() } else { format!("{}: ", own.cause.name()) };
    let condition = listener.pod.blocked.as_ref().filter(|condition| condition.reason == own.cause.name());
    let message = condition.map_or_else(|| own.message(), |condition| condition.message.clone());
    let evidence = format!("the listener {} {doing}: {cause}{message}", listener.pod.meta.id.name);
    Diagnosis::new(Cause::ListenerFailing, evidence, own.since).advising(own.advice())
}

pub fn listener_waits(listener: &Listener, wait: &Wait) -> Diagnosis {
    let evidence = format!("the listener {} does not start: {}", listener.pod.meta.id.name, wait.reason);
    let advice = wait.advice.unwrap_or(Cause::StartStalled.advice());
    Diagnosis::new(Cause::ListenerFailing, evidence, None).advising(advice)
}

pub fn listener_absent(awaits_idle_runners: bool) -> Diagnosis {
    if !awaits_idle_runners {
        return Diagnosis::new(Cause::ListenerAbsent, "the scale set has no listener pod, so it gets no jobs", None);
    }
    let evidence =
        "after a change, ARC makes no listener until the scale set's runners have ended, and idle ones never do";
    Diagnosis::new(Cause::ListenerAbsent, evidence, None)
        .advising("Delete the idle EphemeralRunners. ARC's updateStrategy immediate does not wait for them.")
}

pub fn spare_listener(failing: &Diagnosis) -> Diagnosis {
    let evidence = format!("a second listener fails beside the one that works: {}", failing.message());
    let advice = "Delete the AutoscalingListener that has the failing pod's name; the scale set does not need it.";
    Diagnosis::new(Cause::ListenerFailing, evidence, None::<Timestamp>).advising(advice)
}
