//! What is to be said of a runner or a pool: Events, which are kept until they are written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;

use super::facts::runner::Runner;
use super::report::{Failure, Status};
use super::timings::{EVENT_LIFE, STANDBY_LIFE};
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::{EventReason, Id, Job, Pod, Uid};
use crate::model::text;

/// Leaves room in an Event for the cause, the runner and the advice.
const EVIDENCE_BYTES: usize = 760;
const MOST_WAITING: usize = 4096;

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
    /// For a runner's failure: its cause, and how many bytes of `text` are the evidence.
    pub failure: Option<(Cause, usize)>,
    /// For the line in our own log: the job that was interrupted.
    pub job: Option<Arc<Job>>,
    /// For the report alone, and only where the pool asks for them.
    last_lines: Vec<String>,
    /// We have tried to write it before, so an Event of its name may be our own.
    pub attempted: bool,
    subject: Option<Uid>,
    made: Timestamp,
    /// The report's recent failures have it.
    listed: bool,
}

#[derive(Debug, Default)]
pub struct Outbox {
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
        Self {
            id,
            reason,
            topic,
            runner: None,
            text,
            objects: Vec::new(),
            failure: None,
            job: None,
            last_lines: Vec::new(),
            attempted: false,
            subject: None,
            made: now,
            listed: true,
        }
    }

    fn telling_of(self, diagnosis: &Diagnosis) -> Self {
        let evidence = text::excerpt(diagnosis.message().trim_end_matches('.'), EVIDENCE_BYTES);
        let mut text = format!("{evidence}. What to do: {}", diagnosis.advice());
        text.shrink_to_fit();
        Self {
            failure: Some((diagnosis.cause, evidence.len())),
            job: diagnosis.job.clone(),
            text,
            listed: false,
            ..self
        }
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
    match diagnosis.cause {
        Cause::DeregistrationStalled => EventReason::DeregistrationStalled,
        _ if runner.interruption().is_some() => EventReason::JobInterrupted,
        cause if cause.class() == Class::Creation => EventReason::FailedCreate,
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

    pub fn add_failure(&mut self, runner: &Runner, diagnosis: &Diagnosis, last_lines: &[String], now: Timestamp) {
        let reason = failure_reason(runner, diagnosis);
        // A job is interrupted once, however many signs of it there are.
        let id = match reason {
            EventReason::JobInterrupted | EventReason::DeregistrationStalled => {
                format!("{} {}", runner.job_holder().id.uid, reason.name())
            }
            _ => format!("{} {}", runner.meta().id.uid, diagnosis.cause.name()),
        };
        if cause_on_record(runner) == Some(diagnosis.cause.name()) {
            self.waiting.remove(&id);
            return;
        }
        self.add_once(id, |id| {
            let notice = Notice::about_runner(runner, id, reason, diagnosis.cause.name(), String::new(), now);
            Notice { last_lines: last_lines.to_vec(), ..notice.telling_of(diagnosis) }
        });
    }

    pub fn add_listener_failure(&mut self, pod: &Pod, diagnosis: &Diagnosis, now: Timestamp) {
        let (cause, about) = (diagnosis.cause.name(), &pod.meta.id);
        if pod.blocked.as_ref().is_some_and(|condition| condition.reason == cause) {
            return;
        }
        self.add_once(format!("{} {cause}", about.uid), |id| Notice {
            id,
            runner: Some(about.name.clone()),
            objects: vec![about.clone()],
            subject: Some(Uid::clone(&about.uid)),
            ..Notice::about_pool(EventReason::StartBlocked, cause, String::new(), now).telling_of(diagnosis)
        });
    }

    /// `former` is the cause that it had.
    pub fn add_recovery(&mut self, runner: &Runner, former: &str, now: Timestamp) {
        let since = runner.pod().and_then(|pod| pod.blocked.as_ref()?.since).unwrap_or_default();
        self.add_once(format!("{} recovered {since}", runner.meta().id.uid), |id| {
            let topic = Cause::from_name(former).map_or("Recovered", Cause::name);
            let text = "the runner is no longer blocked".to_owned();
            Notice::about_runner(runner, id, EventReason::Recovered, topic, text, now)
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
            if let Some(((cause, length), runner)) = notice.failure.zip(notice.runner.as_ref()) {
                status.add_failure(Failure {
                    time: whole_seconds(notice.made),
                    runner: runner.to_string(),
                    cause: cause.name().to_owned(),
                    message: text::cut(&notice.text[..length], 640),
                    log: std::mem::take(&mut notice.last_lines),
                });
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
}

fn removal(runner: &Runner, id: String, reason: EventReason, lead_in: &str, now: Timestamp) -> Notice {
    let (topic, evidence) = runner.diagnosis().map_or(("", String::new()), |it| (it.cause.name(), it.message()));
    let text = format!("{lead_in} {}. {evidence}", runner.ownership.verb());
    Notice::about_runner(runner, id, reason, topic, text, now)
}
