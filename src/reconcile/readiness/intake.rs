//! Intake: can jobs reach the pool?

use jiff::{SignedDuration, Timestamp};

use super::answer::Answer;
use super::sight;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::Diagnosis;
use crate::reconcile::facts::listener::{Listener, ListenerState};
use crate::reconcile::facts::pool::{PoolView, Role, Visibility};
use crate::reconcile::report::Status;
use crate::reconcile::timings::{NO_INTAKE, STEADY};
use crate::reconcile::wording;
use crate::systems::{Intake, ListenerOutline};

pub struct Question<'a> {
    pub view: &'a PoolView,
    pub status: &'a Status,
    pub visibility: &'a Visibility<'a>,
    pub role: Role<'a>,
    /// Since when the answer has been other than a pass.
    pub since: Option<Timestamp>,
    /// Whether anything is known of the time before this plan.
    pub has_history: bool,
    pub clock: &'a Clock,
}

/// Something that a healthy pool shows too, for less than `patience`.
struct Trouble {
    diagnosis: Diagnosis,
    patience: SignedDuration,
    /// It cannot have begun before this.
    earliest: Timestamp,
    /// When it began, if an object shows that.
    shown_since: Option<Timestamp>,
}

/// Whether jobs can come in, so that the number of runners which the pool was last asked for is up to date.
pub fn is_open(view: &PoolView) -> bool {
    match &view.outline.intake {
        Intake::Direct => true,
        Intake::Listener(outline) => !outline.is_draining || working(view, outline).is_some(),
        Intake::Closed(_) => false,
    }
}

/// A listener that runs, and that is the pool's present one.
fn working<'a>(view: &'a PoolView, outline: &ListenerOutline) -> Option<&'a Listener> {
    let running = view.listeners.iter().filter(|listener| listener.running_since().is_some());
    running.into_iter().find(|listener| stale(outline, listener).is_none())
}

fn stale<'a>(outline: &'a ListenerOutline, listener: &Listener) -> Option<&'a Diagnosis> {
    outline.stale.iter().find(|(name, _)| *name == listener.pod.meta.id.name).map(|(_, diagnosis)| diagnosis)
}

/// Whether listeners that failed have given way to one that stays up.
pub fn has_steady_successor(view: &PoolView, status: &Status, clock: &Clock) -> bool {
    view.listeners.iter().any(|listener| {
        status.failing_listeners.as_ref().is_some_and(|failures| failures.includes(&listener.pod.meta.id.name))
            && listener.running_since().is_some_and(|since| clock.has_elapsed(since, STEADY))
    })
}

/// A listener that fails beside one that works, as one from before an upgrade does.
pub fn spare_listener(view: &PoolView, status: &Status) -> Option<Diagnosis> {
    let Intake::Listener(outline) = &view.outline.intake else { return None };
    let name = &working(view, outline)?.pod.meta.id.name;
    let failures =
        status.failing_listeners.as_ref().filter(|failures| failures.is_repeated() && !failures.includes(name));
    let ended = view.listeners.iter().find_map(|other| match &other.state {
        ListenerState::Ended(own) if other.pod.meta.id.name != *name => {
            Some(wording::of_listener(other, "has ended", own))
        }
        _ => None,
    });
    let failing = failures.and_then(|failures| failures.diagnosis(wording::LISTENERS_FAIL)).or(ended);
    outline.stale.first().map(|(_, diagnosis)| diagnosis.clone()).or(failing.as_ref().map(wording::spare_listener))
}

impl Question<'_> {
    /// Also returns since when the answer has been other than a pass.
    pub fn ask(&self) -> (Answer, Option<Timestamp>) {
        let busy = self.view.demand.busy;
        let trouble = match &self.view.outline.intake {
            Intake::Direct => Ok(Answer::Pass),
            Intake::Closed(closure) if closure.awaits_jobs && busy > 0 => {
                Ok(Answer::Remark(wording::being_deleted(busy)))
            }
            Intake::Closed(closure) => Err(Box::new(Trouble {
                diagnosis: closure.diagnosis.clone(),
                patience: closure.patience,
                earliest: closure.earliest,
                shown_since: None,
            })),
            Intake::Listener(outline) => self.ask_listener(outline),
        };
        let trouble = match trouble {
            Ok(answer) => return (answer, None),
            Err(trouble) => trouble,
        };
        // With no record of the pool, it may have been so ever since it could be.
        let unrecorded = if self.has_history { whole_seconds(self.clock.now()) } else { trouble.earliest };
        let since = self.since.into_iter().chain(trouble.shown_since).min().unwrap_or(unrecorded).max(trouble.earliest);
        let answer = if trouble.patience.is_zero() || self.clock.has_elapsed(since, trouble.patience) {
            Answer::fail(Diagnosis { since: Some(since), ..trouble.diagnosis })
        } else {
            Answer::Pending(trouble.diagnosis.message())
        };
        (answer, Some(since))
    }

    fn ask_listener(&self, outline: &ListenerOutline) -> Result<Answer, Box<Trouble>> {
        let view = self.view;
        let trouble = |diagnosis: Diagnosis, patience, shown_since| {
            Err(Box::new(Trouble { diagnosis, patience, earliest: outline.earliest, shown_since }))
        };
        let working = working(view, outline);
        // Once the pool is not ready for it, one failure stands until a listener stays up, however slowly others come.
        let has_failed = self.status.readiness().is_some_and(|it| it.reason == Cause::ListenerFailing.name());
        let failures = self.status.failing_listeners.as_ref().filter(|failures| {
            (failures.is_repeated() || has_failed)
                && working.is_none_or(|listener| failures.includes(&listener.pod.meta.id.name))
        });
        if let Some(failing) = failures.and_then(|failures| failures.diagnosis(wording::LISTENERS_FAIL)) {
            let since = failing.since;
            let exact = outline.stale.first().filter(|_| working.is_none()).map(|(_, diagnosis)| diagnosis.clone());
            return trouble(exact.unwrap_or(failing), SignedDuration::ZERO, since);
        }
        if working.is_some() {
            return Ok(Answer::Pass);
        }
        let present = view.listeners.iter().filter(|listener| !listener.is_gone);
        let listener = present.max_by_key(|listener| (stale(outline, listener).is_none(), listener.pod.meta.created));
        if let Some(unregistered) = outline.unregistered.as_ref().filter(|_| listener.is_none()) {
            return trouble(unregistered.clone(), NO_INTAKE, None);
        }
        let remembered = Some(self.status.listener_namespace.as_str()).filter(|namespace| !namespace.is_empty());
        let namespace = outline.namespace.as_deref().or(remembered);
        if listener.is_none() && !(self.visibility.sees)(namespace.unwrap_or_default()) {
            return Ok(sight::unseen_listener(namespace, self.status.readiness().as_ref(), self.role));
        }
        if outline.is_draining
            && view.demand.busy > 0
            && listener.is_none_or(|it| matches!(it.state, ListenerState::Leaving))
        {
            return Ok(Answer::Remark(wording::DRAINING.to_owned()));
        }
        let Some(listener) = listener else {
            let absent = wording::listener_absent(outline.is_draining && view.demand.idle > 0);
            return trouble(outline.stale.first().map_or(absent, |(_, stale)| stale.clone()), NO_INTAKE, None);
        };
        let (created, at_once) = (Some(listener.pod.meta.created), SignedDuration::ZERO);
        let (diagnosis, patience, since) = match &listener.state {
            ListenerState::Ended(own) => (wording::of_listener(listener, "has ended", own), at_once, own.since),
            ListenerState::Lost(own) => (wording::of_listener(listener, "is lost", own), NO_INTAKE, own.since),
            ListenerState::Blocked(own) => {
                let is_certain = matches!(own.cause.class(), Class::Permanent | Class::Likely | Class::Failed);
                let patience = if is_certain && !own.tentative { at_once } else { NO_INTAKE };
                (wording::of_listener(listener, "cannot start", own), patience, created)
            }
            ListenerState::Starting(wait) => (wording::listener_waits(listener, wait), NO_INTAKE, created),
            ListenerState::Leaving | ListenerState::Running(_) => {
                (wording::listener_absent(false), NO_INTAKE, listener.pod.meta.deleting.get())
            }
        };
        trouble(stale(outline, listener).cloned().unwrap_or(diagnosis), patience, since)
    }
}
