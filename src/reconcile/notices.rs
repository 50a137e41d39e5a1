//! What is to be said of a runner or a pool: Events, which are kept until they are written, and the marks on its objects.

use std::collections::{BTreeMap, HashMap, HashSet};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::report::{Failure, Status};
use super::{Action, Runner};
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, after, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{EventReason, Id, NOTE_MARK, Pod, STARTING, Uid};
use crate::model::text;

const MESSAGE_BYTES: usize = 1024;
/// Leaves room in an Event for the cause, the runner and the advice.
const EVIDENCE_BYTES: usize = 760;
const MOST_WAITING: usize = 4096;
const EVENT_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// How long a replica that does not lead keeps a failure, in case the leader dies before it has written it.
const STANDBY_LIFE: SignedDuration = SignedDuration::from_mins(5);

/// One piece of news, which becomes an Event on each of its objects and on its pool.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The same on every replica, so that a second attempt to record it is known for what it is.
    pub id: String,
    pub reason: EventReason,
    /// The cause, or else the reason. Repeats of a topic on the pool merge.
    pub topic: CompactString,
    /// The name of the runner, unless it is about the pool.
    pub runner: Option<CompactString>,
    pub text: String,
    /// The runner's owner, its pod, its queue's entry and what it is a part of.
    pub objects: Vec<Id>,
    /// For a runner's failure: its cause and evidence.
    pub failure: Option<(Cause, String)>,
    /// We have tried to write it before, so an Event of its name may be our own.
    pub attempted: bool,
    subject: Option<Uid>,
    made: Timestamp,
    /// The report's recent failures have it.
    listed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// By id.
    waiting: BTreeMap<String, Notice>,
    /// The ids of the news that still holds, and has been entered before.
    told: HashSet<String>,
    /// The same, as the present plan finds it.
    holding: HashSet<String>,
    /// By the uid of a pod: the cause that its Events give. It may recover before it is marked with that.
    pub announced: HashMap<Uid, Cause>,
}

impl Notice {
    pub(super) fn about_pool(reason: EventReason, topic: &str, text: String, now: Timestamp) -> Self {
        let (id, topic) = (format!("{} {topic}", reason.name()), topic.into());
        let (runner, objects, failure, subject) = (None, Vec::new(), None, None);
        Self { id, reason, topic, runner, text, objects, failure, attempted: false, subject, made: now, listed: true }
    }

    fn about_runner(
        runner: &Runner,
        id: String,
        reason: EventReason,
        topic: &str,
        text: String,
        now: Timestamp,
    ) -> Self {
        let is_told = runner.denied && reason == EventReason::FailedCreate;
        let owner = runner.ownership.owner.as_ref().filter(|_| !is_told).map(|owner| &owner.meta.id);
        // An Event outlasts its object, so a pod that has gone gets one too where no owner can.
        let has_lived = runner.last_pod().filter(|pod| owner.is_none() && !pod.phase.is_empty());
        let pod = runner.pod().or(has_lived).map(|pod| &pod.meta.id);
        let [entry, whole] =
            [&runner.queue_entry, &runner.ownership.part_of].map(|it| it.as_ref().map(|it| &it.meta.id));
        Self {
            id,
            runner: Some(runner.meta().id.name.clone()),
            objects: [owner, pod, entry, whole].into_iter().flatten().cloned().collect(),
            subject: Some(Uid::clone(&runner.meta().id.uid)),
            ..Self::about_pool(reason, topic, text, now)
        }
    }
}

fn failure_reason(runner: &Runner, diagnosis: &Diagnosis) -> EventReason {
    match (diagnosis.cause, diagnosis.cause.class()) {
        (Cause::DeregistrationStalled, _) => EventReason::DeregistrationStalled,
        (Cause::SidecarExited, _) => EventReason::StartBlocked,
        (Cause::RunnerCrashed, _) => EventReason::JobInterrupted,
        (_, Class::Died) if runner.job().is_some() => EventReason::JobInterrupted,
        (_, Class::Creation) => EventReason::FailedCreate,
        _ => EventReason::StartBlocked,
    }
}

/// The cause that our condition on the pod gives, or for a runner without one, our note on its owner.
fn cause_on_record(runner: &Runner) -> Option<&str> {
    match runner.last_pod() {
        Some(pod) => pod.blocked.as_ref().map(|condition| condition.reason.as_str()),
        None => Some(runner.ownership.owner.as_ref()?.our_note()?.0),
    }
}

impl Outbox {
    /// Enters a notice, unless it has been entered before and has held ever since.
    pub fn add_once(&mut self, id: String, notice: impl FnOnce(String) -> Notice) {
        if !self.told.contains(&id) && !self.holding.contains(&id) {
            self.add(notice(id.clone()));
        }
        self.holding.insert(id);
    }

    pub fn add(&mut self, notice: Notice) {
        if self.waiting.len() < MOST_WAITING {
            self.waiting.entry(notice.id.clone()).or_insert(notice);
        }
    }

    pub fn add_failure(&mut self, runner: &Runner, diagnosis: &Diagnosis, now: Timestamp) {
        let reason = failure_reason(runner, diagnosis);
        // A job is interrupted once, however many signs of it there are.
        let id = match reason {
            EventReason::JobInterrupted | EventReason::DeregistrationStalled => {
                format!("{} {}", runner.identity().id.uid, reason.name())
            }
            _ => format!("{} {}", runner.meta().id.uid, diagnosis.cause.name()),
        };
        if cause_on_record(runner) == Some(diagnosis.cause.name()) {
            self.waiting.remove(&id);
            return;
        }
        self.add_once(id, |id| {
            let message = diagnosis.message();
            let evidence = text::excerpt(message.trim_end_matches('.'), EVIDENCE_BYTES);
            let text = format!("{evidence}. What to do: {}", diagnosis.advice());
            Notice {
                failure: Some((diagnosis.cause, text::excerpt(&message, 640))),
                listed: false,
                ..Notice::about_runner(runner, id, reason, diagnosis.cause.name(), text, now)
            }
        });
    }

    pub fn add_removal(&mut self, runner: &Runner, now: Timestamp) {
        // The pod of a cancelled run may come up again, as one that was left behind.
        let id = format!("{} removed {}", runner.meta().id.uid, runner.ownership.verb());
        self.add(removal(runner, id, EventReason::CleanedUp, "runner-gate had to", now));
    }

    pub fn add_spared_removal(&mut self, runner: &Runner, now: Timestamp) {
        let id = format!("{} spared", runner.meta().id.uid);
        let lead_in = "with cleanup.mode act, runner-gate would";
        self.add_once(id, |id| removal(runner, id, EventReason::WouldCleanUp, lead_in, now));
    }

    /// Ends one plan's entries. What was not entered again no longer holds, and is news if it comes back.
    pub fn close(&mut self) {
        self.told = std::mem::take(&mut self.holding);
    }

    pub fn forget_what_was_told(&mut self) {
        self.told.clear();
    }

    /// Drops what could not be written for as long as an Event would have lasted.
    pub fn expire(&mut self, clock: &Clock) {
        self.waiting.retain(|_, notice| !clock.has_elapsed(notice.made, EVENT_LIFE));
    }

    /// Drops what a leader has long since written.
    pub fn expire_on_standby(&mut self, clock: &Clock) {
        let is_ours_to_keep = |notice: &Notice| notice.failure.is_some() && !notice.objects.is_empty();
        self.waiting.retain(|_, notice| is_ours_to_keep(notice) && !clock.has_elapsed(notice.made, STANDBY_LIFE));
    }

    /// Adds the failures that are new to the report.
    pub fn list_failures(&mut self, status: &mut Status) {
        for notice in self.waiting.values_mut().filter(|notice| !notice.listed) {
            notice.listed = true;
            if let Some(((cause, message), runner)) = notice.failure.as_ref().zip(notice.runner.as_ref()) {
                let (time, cause) = (whole_seconds(notice.made), cause.name().to_owned());
                status.add_failure(Failure { time, runner: runner.to_string(), cause, message: message.clone() });
            }
        }
    }

    /// The first few to write. The newest go first, so that a backlog delays no fresh failure.
    pub fn next(&self, most: usize) -> Vec<&Notice> {
        let mut notices: Vec<&Notice> = self.waiting.values().collect();
        notices.sort_by_key(|notice| (notice.attempted, notice.runner.is_some(), std::cmp::Reverse(notice.made)));
        notices.truncate(most);
        notices
    }

    pub fn settle(&mut self, notice: &Notice, is_recorded: bool) {
        if is_recorded {
            self.waiting.remove(&notice.id);
            let cause = notice.failure.as_ref().map(|(cause, _)| *cause).filter(|cause| cause.class() < Class::Failed);
            self.announced.extend(notice.subject.clone().zip(cause));
        } else if let Some(waiting) = self.waiting.get_mut(&notice.id) {
            waiting.attempted = true;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The pods and owners whose Events have not been written yet.
    pub fn waiting_subjects(&self) -> HashSet<Uid> {
        self.waiting.values().filter_map(|notice| notice.subject.clone()).collect()
    }

    /// The writes that bring the pod's condition and the owner's status in line, and the Event of a recovery.
    pub fn marks(&mut self, runner: &Runner, now: Timestamp) -> Vec<Action> {
        let pod = runner.pod().filter(|pod| pod.meta.deleting.is_none());
        let owner = runner.ownership.owner.as_ref().filter(|owner| owner.takes_note() && owner.meta.deleting.is_none());
        let marked = pod.and_then(|pod| pod.blocked.as_ref()).map(|condition| condition.reason.as_str());
        if marked.is_some() {
            self.announced.remove(&runner.meta().id.uid);
        }
        let noted = owner.and_then(|owner| owner.our_note()).map(|(reason, _)| reason);
        let (sets_condition, sets_note) = match runner.diagnosis() {
            _ if runner.is_gone() || runner.is_past => (false, false),
            Some(diagnosis) if diagnosis.tentative => (false, false),
            Some(diagnosis) => {
                let (name, class) = (Some(diagnosis.cause.name()), diagnosis.cause.class());
                // The controller is about to delete a dead pod, and rewrites the status when it does.
                let is_fleeting = (class == Class::Died && !runner.running) || class == Class::Pool;
                let fits_condition = class != Class::Creation && !is_fleeting && !runner.repeats;
                let fits_note = match class {
                    _ if runner.repeats => runner.job().is_some(),
                    Class::Died => diagnosis.cause == Cause::SidecarExited,
                    class => class != Class::Finished,
                };
                (fits_condition && marked != name, fits_note && noted != name)
            }
            None if runner.is_leaving() => (false, false),
            None => {
                // Between two attempts a pod looks as if it were starting, so only a running container counts as recovery.
                let advanced = runner.has_run || pod.is_some_and(has_advanced);
                let of_creation =
                    noted.and_then(Cause::from_name).is_some_and(|cause| cause.class() == Class::Creation);
                let is_waiting = matches!(runner.state, State::Starting(_) | State::Queued(_));
                let sets = (marked.is_some() && advanced, noted.is_some() && (advanced || (of_creation && is_waiting)));
                let is_shown = sets.0 || (sets.1 && of_creation && pod.is_some());
                let announced = runner.has_run.then(|| self.announced.remove(&runner.meta().id.uid)).flatten();
                if let Some(former) = marked.or(noted).filter(|_| is_shown).or(announced.map(Cause::name)) {
                    let since = pod.and_then(|pod| pod.blocked.as_ref()?.since).unwrap_or_default();
                    self.add_once(format!("{} recovered {since}", runner.meta().id.uid), |id| {
                        let topic = Cause::from_name(former).map_or("Recovered", Cause::name);
                        let text = "the runner is no longer blocked".to_owned();
                        Notice::about_runner(runner, id, EventReason::Recovered, topic, text, now)
                    });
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
}

fn removal(runner: &Runner, id: String, reason: EventReason, lead_in: &str, now: Timestamp) -> Notice {
    let (topic, evidence) = runner.diagnosis().map_or(("", String::new()), |it| (it.cause.name(), it.message()));
    let text = format!("{lead_in} {}. {evidence}", runner.ownership.verb());
    Notice::about_runner(runner, id, reason, topic, text, now)
}

fn set_condition(pod: &Pod, diagnosis: Option<&Diagnosis>, now: Timestamp) -> Action {
    let (status, reason, message) =
        diagnosis.map_or(("True", "Recovered", String::new()), |it| ("False", it.cause.name(), it.message()));
    // Rounded up, so that a grace that runs from here is never short.
    let since = diagnosis.and_then(|diagnosis| diagnosis.since).unwrap_or(after(now, SignedDuration::from_millis(999)));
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
