//! From a pool's runners to its report. Nothing here depends on the time alone, so a pool at rest causes no write.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Condition, Status, whole_seconds};
use crate::config::Cleanup;
use crate::model::cause::{Cause, Class};
use crate::model::observed::Id;
use crate::model::text;
use crate::reconcile::{PoolView, State};

const MESSAGE_BYTES: usize = 1024;
/// How long a failed pod counts once its controller has deleted it. Its successor usually fails within this time.
const RECENT_FAILURE_WINDOW: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug, Default)]
pub struct Counts {
    pub working: usize,
    pub starting: usize,
    pub queued: usize,
    pub causes: BTreeMap<Cause, usize>,
}

impl Counts {
    pub fn of(view: &PoolView) -> Self {
        let mut counts = Self::default();
        for runner in &view.runners {
            match &runner.state {
                State::Blocked(diagnosis) if !runner.is_gone() || diagnosis.cause.class() == Class::Creation => {
                    *counts.causes.entry(diagnosis.cause).or_default() += 1;
                }
                _ if runner.place.helper => {}
                State::Working => counts.working += 1,
                State::Starting(_) => counts.starting += 1,
                State::Queued => counts.queued += 1,
                State::Done | State::Blocked(_) => {}
            }
        }
        counts
    }

    fn commonest(&self, among: impl Fn(Class) -> bool) -> Option<(Cause, usize)> {
        self.causes
            .iter()
            .filter(|(cause, _)| among(cause.class()))
            .map(|(cause, count)| (*cause, *count))
            .min_by_key(|(_, count)| std::cmp::Reverse(*count))
    }
}

pub struct Inputs<'a> {
    pub view: &'a PoolView,
    /// The template's errors, if any; `None` until it has been checked.
    pub template: Option<Result<(), &'a str>>,
    pub cleanup: &'a Cleanup,
    pub now: Timestamp,
}

/// What to do when stuck runners keep `set` on an old template.
pub fn rollout_remedy(set: &Id) -> String {
    format!(
        "the template has changed, but stuck runners keep EphemeralRunnerSet {name} on the old one, and ARC refills from that. \
         Run: kubectl -n {} delete ephemeralrunnerset {name}. ARC lets running jobs finish, then creates it anew",
        set.namespace,
        name = set.name,
    )
}

impl Status {
    /// Brings everything up to date but the budget and the recent failures.
    pub fn summarise(&mut self, inputs: &Inputs<'_>) {
        let Inputs { view, now, .. } = *inputs;
        let counts = Counts::of(view);
        // The kubelet's wording flips between a pull and its back-off, so the pod's condition is quoted where it has one.
        let evidence = |cause: Cause| {
            let (runner, diagnosis) = view.diagnoses().find(|(_, diagnosis)| diagnosis.cause == cause)?;
            let settled =
                runner.pod().and_then(|pod| pod.blocked.as_ref()).filter(|condition| condition.reason == cause.name());
            Some(format!(
                "{}: {}",
                runner.meta().id.name,
                settled.map_or(&diagnosis.evidence, |condition| &condition.message)
            ))
        };
        let verdict = |among: fn(Class) -> bool| {
            let (cause, count) = counts.commonest(among)?;
            Some((
                cause.name().to_owned(),
                format!(
                    "{} blocked. {} For example, {}",
                    text::count(count, "runner"),
                    cause.advice(),
                    evidence(cause)?
                ),
            ))
        };
        let just_failed = self.recent_failures.first().filter(|failure| {
            now.duration_since(failure.time) < RECENT_FAILURE_WINDOW
                && Cause::from_name(&failure.cause).is_some_and(|cause| cause.class() == Class::Failed)
        });
        let just_failed =
            just_failed.map(|failure| (failure.cause.clone(), format!("{}: {}", failure.runner, failure.message)));
        let remedy = view.lagging_set().map(|set| ("RolloutBlocked".to_owned(), rollout_remedy(&set.meta.id)));
        let created = verdict(|class| class == Class::Creation);
        let starting = verdict(|class| !matches!(class, Class::Creation | Class::Finished)).or(just_failed.clone());
        let invalid =
            inputs.template.and_then(Result::err).map(|errors| ("InvalidTemplate".to_owned(), errors.to_owned()));
        let commonest =
            counts.commonest(|_| true).and_then(|(cause, _)| Some((cause.name().to_owned(), evidence(cause)?)));
        let headline = remedy.or(commonest).or(just_failed).or(invalid.clone());
        (self.cause, self.message) =
            headline.map(|(cause, message)| (cause, text::excerpt(&message, MESSAGE_BYTES))).unzip();

        match (inputs.template, &view.pool.object) {
            (Some(_), _) => self.set("TemplateValid", invalid.is_none(), invalid, "NoErrors", now),
            (None, None) => self.put("TemplateValid", "Unknown", "NoTemplate", "these runners share no template", now),
            (None, Some(_)) if self.condition("TemplateValid").is_none() => {
                self.put("TemplateValid", "Unknown", "NotChecked", "", now);
            }
            (None, Some(_)) => {}
        }
        self.set("PodsCreated", created.is_none(), created, "NoFailures", now);
        self.set("PodsStarting", starting.is_none(), starting, "NoFailures", now);
        let paused = self.budget.paused_until().map(|until| {
            let reason = if self.budget.is_stalled(&view.peers(), now) {
                "ReplacementsNotStarting"
            } else {
                "AwaitingReplacements"
            };
            (
                reason.to_owned(),
                format!(
                    "no replacement of the last three removed runners has started; the next attempt is at {}",
                    whole_seconds(until)
                ),
            )
        });
        self.set("CleanupPaused", paused.is_some(), paused, "NotPaused", now);

        (self.working, self.starting, self.queued, self.blocked) =
            (counts.working, counts.starting, counts.queued, counts.causes.values().sum());
        self.causes = counts.causes.iter().map(|(cause, count)| (cause.name().to_owned(), *count)).collect();
        self.cleanup = inputs.cleanup.excerpt(counts.causes.into_keys());
    }

    /// `problem` is a reason and a message. Without one, the reason is `otherwise`.
    fn set(&mut self, name: &str, holds: bool, problem: Option<(String, String)>, otherwise: &str, now: Timestamp) {
        let (reason, message) = problem.unwrap_or_else(|| (otherwise.to_owned(), String::new()));
        self.put(name, if holds { "True" } else { "False" }, &reason, &message, now);
    }

    fn put(&mut self, name: &str, status: &str, reason: &str, message: &str, now: Timestamp) {
        let last_transition_time = self
            .condition(name)
            .filter(|old| old.status == status)
            .map_or(whole_seconds(now), |old| old.last_transition_time);
        let condition = Condition {
            r#type: name.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: text::excerpt(message, MESSAGE_BYTES),
            last_transition_time,
        };
        match self.conditions.iter_mut().find(|old| old.r#type == name) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }
}
