//! The state of a runner whose pod does not exist.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::dry_run::DryRunResult;
use super::runners::RunnerDiagnoser;
use super::view::{Runner, Subject};
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{Event, Owner};
use crate::model::refusal::{self, Refusal};
use crate::store::DENIED_FOR;
use crate::systems;

/// How long a runner may be without a pod before a dry run asks why.
const PODLESS: SignedDuration = SignedDuration::from_secs(30);
const UNREGISTERED: SignedDuration = SignedDuration::from_mins(2);
/// How long a `FailedCreate` Event counts. A controller that still fails repeats it sooner.
const FAILED_CREATE: SignedDuration = SignedDuration::from_mins(20);
const OWN_WEBHOOKS: &str = ".runner-gate.io";

impl RunnerDiagnoser<'_> {
    /// `newest_pod` is when the newest of the owner's pods was made. `had_pod` also holds if that has just gone.
    pub(super) fn podless(&self, owner: &Arc<Owner>, newest_pod: Option<Timestamp>, had_pod: bool) -> Option<Runner> {
        let ownership = systems::named(owner.system)?.place_owner(owner, self.snapshot.store)?;
        if newest_pod.is_some() && !ownership.owner_has_many_pods {
            return None;
        }
        let event = self.failed_create(owner, newest_pod);
        let reported =
            event.and_then(|event| Some(Diagnosis::new(refusal_cause(event)?, &event.message, Some(event.first))));
        let mut runner = Runner::new(ownership, Subject::Podless(Arc::clone(owner)), State::Done);
        runner.denied = event.is_some_and(|event| event.denial);
        // One that is newer than this look at the cluster may have a pod that was not seen.
        let is_settled = owner.meta.created <= self.clock.now();
        let state = if owner.meta.deleting.is_some() {
            Some(State::Done)
        } else if owner.queued {
            Some(State::queued("it is queued: it is suspended until its queue admits it", owner.meta.created))
        } else if let Some(failure) = &owner.failure {
            Some(self.abandoned(&mut runner, owner, failure).into())
        } else if !runner.ownership.needs_dry_run || owner.finished.is_some() {
            reported.map(State::from)
        } else if let Some(job) = owner.job.as_ref().filter(|_| is_settled) {
            let evidence = format!("its pod is gone; it had {}", job.description);
            Some(if had_pod { State::Done } else { Diagnosis::new(Cause::RunnerCrashed, evidence, None).into() })
        } else {
            let waiting = || State::starting("its pod has not been created yet", owner.meta.created);
            Some(reported.or_else(|| self.awaited(&mut runner, owner)).map_or_else(waiting, State::from))
        };
        runner.state = self.conclude(&mut runner, state)?;
        if let State::Blocked(diagnosis) = &mut runner.state {
            name_webhook(diagnosis);
            runner.is_past = diagnosis.is_past;
        }
        Some(runner)
    }

    /// The Event that says why the owner's controller cannot create a pod, while that holds.
    fn failed_create(&self, owner: &Owner, newest_pod: Option<Timestamp>) -> Option<&Event> {
        let event =
            self.snapshot.store.events(&owner.meta.id.uid).iter().rfind(|event| event.reason == "FailedCreate")?;
        let accepted = self.state.dry_runs.result(owner).filter(|(result, _)| **result == DryRunResult::Accepted);
        let is_overtaken =
            newest_pod.is_some_and(|created| created >= event.last) || accepted.is_some_and(|(_, at)| at > event.last);
        let life = match owner.finished {
            None => FAILED_CREATE,
            Some(_) => event.denial.then_some(DENIED_FOR)?,
        };
        (!is_overtaken && !self.clock.has_elapsed(event.last, life)).then_some(event)
    }

    /// A runner that its controller has given up on.
    fn abandoned(&self, runner: &mut Runner, owner: &Arc<Owner>, failure: &str) -> Diagnosis {
        let template_owner = Arc::clone(runner.ownership.template_owner.as_ref().unwrap_or(owner));
        let result = self.state.dry_runs.result(&template_owner).map(|(result, _)| result);
        let refused = systems::named(owner.system).and_then(|system| system.refusal_in(failure));
        // Where the API server took its pods and they failed later, only a refusal speaks against a replacement.
        runner.replaceable = match result {
            Some(result) => *result == DryRunResult::Accepted,
            None => refused.is_none() && self.state.dry_runs.was_tried(&template_owner),
        };
        runner.dry_run_of = Some(template_owner);
        let cause = match refused {
            Some(message) if refusal::failed_webhook(message).is_some() => Cause::WebhookFailed,
            Some(message) => Refusal::read(message).map_or(Cause::InvalidPod, Refusal::cause),
            None => Cause::RunnerFailed,
        };
        Diagnosis::new(cause, refused.unwrap_or(failure), Some(owner.meta.created))
    }

    /// Why a runner that should get a pod has none yet, if anything says so.
    fn awaited(&self, runner: &mut Runner, owner: &Arc<Owner>) -> Option<Diagnosis> {
        let since = Some(owner.meta.created);
        let is_overdue = self.clock.has_elapsed(owner.meta.created, PODLESS);
        runner.dry_run_of = is_overdue.then(|| Arc::clone(owner));
        let tried = match self.state.dry_runs.result(owner) {
            Some((DryRunResult::Refused(cause, message), _)) if is_overdue => {
                Some(Diagnosis::new(*cause, message, since))
            }
            Some(_) if is_overdue => None,
            _ => noted(owner),
        };
        tried.or_else(|| {
            let is_late = owner.unregistered && self.clock.has_elapsed(owner.meta.created, UNREGISTERED);
            is_late.then(|| {
                Diagnosis::new(Cause::NotRegistered, "the runner has no pod and is not registered with GitHub", since)
            })
        })
    }
}

/// `None` for an outage, which is no verdict on the pod. A webhook that fails again and again is one.
fn refusal_cause(event: &Event) -> Option<Cause> {
    match refusal::failed_webhook(&event.message) {
        Some(_) => (event.count >= 3).then_some(Cause::WebhookFailed),
        None => Refusal::read(&event.message).map(Refusal::cause),
    }
}

/// What an earlier dry run found, as we left it in the runner's status.
fn noted(owner: &Owner) -> Option<Diagnosis> {
    let (reason, message) = owner.our_note()?;
    let cause =
        Cause::from_name(reason).filter(|cause| cause.class() == Class::Creation && *cause != Cause::NotRegistered)?;
    Some(Diagnosis::new(cause, message, Some(owner.meta.created)))
}

/// The template may be right, and another webhook at fault.
fn name_webhook(diagnosis: &mut Diagnosis) {
    let denying = refusal::denying_webhook(&diagnosis.evidence).filter(|name| !name.ends_with(OWN_WEBHOOKS));
    diagnosis.advice = match (refusal::failed_webhook(&diagnosis.evidence), denying) {
        _ if diagnosis.cause.class() != Class::Creation => return,
        (Some(name), _) => Some(format!("Repair the admission webhook {name}, or exempt the runners from it.")),
        (None, Some(name)) => {
            Some(format!("The admission webhook {name} refuses the pod: meet its policy, or ask for an exception."))
        }
        (None, None) => return,
    };
}
