//! The state of a runner whose pod does not exist.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{Event, Owner};
use crate::model::refusal::{self, Refusal};
use crate::reconcile::dry_run::{DryRunCache, DryRunResult};
use crate::reconcile::facts::runner::{Runner, Subject};
use crate::reconcile::timings::{FAILED_CREATE, PODLESS, UNREGISTERED};
use crate::store::{DENIED_FOR, PoolSnapshot};
use crate::systems;

const OWN_WEBHOOKS: &str = ".runner-gate.io";

pub(super) struct PodlessDiagnoser<'a> {
    pub snapshot: &'a PoolSnapshot<'a>,
    pub dry_runs: &'a DryRunCache,
    pub clock: &'a Clock,
}

impl PodlessDiagnoser<'_> {
    /// `newest_pod` is when the newest of the owner's pods was made. `had_pod` also holds if that has just gone.
    /// The state is `None` if only the owner's system can say anything of it.
    pub fn diagnose(
        &self,
        owner: &Arc<Owner>,
        newest_pod: Option<Timestamp>,
        had_pod: bool,
    ) -> Option<(Runner, Option<State>)> {
        let ownership = systems::named(owner.system)?.place_owner(owner, self.snapshot.store)?;
        if newest_pod.is_some() && !ownership.owner_has_many_pods {
            return None;
        }
        let event = self.failed_create(owner, newest_pod);
        let reported =
            event.and_then(|event| Some(Diagnosis::new(refusal_cause(event)?, &*event.message, Some(event.first))));
        let mut runner = Runner::new(ownership, Subject::Podless(Arc::clone(owner)), State::Done);
        runner.job = owner.job.clone().filter(|_| owner.is_busy() && !had_pod);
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
            let crashed = Diagnosis::new(Cause::RunnerCrashed, "its pod is gone", owner.pod_left.get());
            Some(if had_pod { State::Done } else { Diagnosis { job: Some(Arc::clone(job)), ..crashed }.into() })
        } else {
            let waiting = || State::starting("its pod has not been created yet", podless_since(owner));
            Some(reported.or_else(|| self.awaited(&mut runner, owner)).map_or_else(waiting, State::from))
        };
        Some((runner, state))
    }

    /// The template may be right, and another webhook at fault.
    pub fn advise(&self, runner: &mut Runner) {
        let pool = self.snapshot.pool.object.as_ref();
        let has_valid_template = runner
            .ownership
            .owner
            .as_ref()
            .zip(pool)
            .is_some_and(|(owner, pool)| pool.errors.is_none() && owner.template == pool.template);
        let State::Blocked(diagnosis) = &mut runner.state else { return };
        let message = diagnosis.evidence.said();
        let denying = refusal::denying_webhook(message).filter(|name| !name.ends_with(OWN_WEBHOOKS));
        diagnosis.advice = Some(match (refusal::failed_webhook(message), denying) {
            _ if diagnosis.cause.class() != Class::Creation => return,
            (Some(name), _) => format!("Repair the admission webhook {name}, or exempt the runners from it."),
            (None, Some(name)) => {
                format!("The admission webhook {name} refuses the pod: meet its policy, or ask for an exception.")
            }
            _ if has_valid_template && Refusal::read(message) == Some(Refusal::Invalid) => {
                "The template does not have this fault, so a mutating webhook has changed the pod before validation. \
                 Look at the webhooks for pods: kubectl get mutatingwebhookconfigurations"
                    .to_owned()
            }
            _ => return,
        });
    }

    /// The Event that says why the owner's controller cannot create a pod, while that holds.
    fn failed_create(&self, owner: &Owner, newest_pod: Option<Timestamp>) -> Option<&Event> {
        let event =
            self.snapshot.store.events(&owner.meta.id.uid).iter().rfind(|event| event.reason == "FailedCreate")?;
        let accepted = self.dry_runs.result(owner).filter(|(result, _)| **result == DryRunResult::Accepted);
        let is_overtaken =
            newest_pod.is_some_and(|created| created >= event.last) || accepted.is_some_and(|(_, at)| at > event.last);
        let life = match owner.finished.get() {
            None => FAILED_CREATE,
            Some(_) => event.denial.then_some(DENIED_FOR)?,
        };
        (!is_overtaken && !self.clock.has_elapsed(event.last, life)).then_some(event)
    }

    /// A runner that its controller has given up on.
    fn abandoned(&self, runner: &mut Runner, owner: &Arc<Owner>, failure: &str) -> Diagnosis {
        let template_owner = Arc::clone(runner.ownership.template_owner.as_ref().unwrap_or(owner));
        let result = self.dry_runs.result(&template_owner).map(|(result, _)| result);
        let refused = systems::named(owner.system).and_then(|system| system.refusal_in(failure));
        // Where the API server took its pods and they failed later, only a refusal speaks against a replacement.
        runner.replaceable = match result {
            Some(result) => *result == DryRunResult::Accepted,
            None => refused.is_none() && self.dry_runs.was_tried(&template_owner),
        };
        runner.dry_run_of = Some(template_owner);
        let cause = match refused {
            Some(message) if refusal::failed_webhook(message).is_some() => Cause::WebhookFailed,
            Some(message) => Refusal::read(message).map_or(Cause::InvalidPod, Refusal::cause),
            None => Cause::RunnerFailed,
        };
        Diagnosis::certain(cause, refused.unwrap_or(failure), Some(owner.meta.created))
    }

    /// Why a runner that should get a pod has none yet, if anything says so.
    fn awaited(&self, runner: &mut Runner, owner: &Arc<Owner>) -> Option<Diagnosis> {
        let since = Some(podless_since(owner));
        let is_overdue = self.clock.has_elapsed(podless_since(owner), PODLESS);
        runner.dry_run_of = is_overdue.then(|| Arc::clone(owner));
        let tried = match self.dry_runs.result(owner) {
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

fn podless_since(owner: &Owner) -> Timestamp {
    owner.pod_left.get().unwrap_or(owner.meta.created)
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
