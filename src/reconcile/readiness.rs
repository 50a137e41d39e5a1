//! Whether a pool can run jobs.

use jiff::{SignedDuration, Timestamp};

use super::dry_run::DryRunResult;
use super::plan::{Inputs, Role};
use super::state::PoolState;
use super::view::{PROVEN_AFTER, PoolView, Runner};
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::text;
use crate::systems::{self, Duty, Effect, Exits, PoolFacts, PoolHealth, PoolRunner, Suspicion};

/// How long a verdict must hold before the condition follows it.
const SETTLE: SignedDuration = SignedDuration::from_secs(5);
/// The same for the recovery of a pool whose failed runners have given way to ones that are still starting.
const REPLACEMENTS: SignedDuration = SignedDuration::from_mins(2);
/// A suspicion is stored once it is this old. Most end sooner, and are not worth a write.
const WORTH_STORING: SignedDuration = SignedDuration::from_secs(10);
/// How long runners may be without pods while their controller makes none.
const NO_PODS: SignedDuration = SignedDuration::from_mins(2);
pub const NOT_SEEN: &str = "NotSeen";
pub(super) const INVALID_TEMPLATE: &str = "InvalidTemplate";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// `None` if something could not be seen, or is not settled yet.
    pub ready: Option<bool>,
    pub reason: String,
    pub message: String,
}

impl Readiness {
    fn new(ready: Option<bool>, reason: &str, message: impl Into<String>) -> Self {
        Self { ready, reason: reason.to_owned(), message: message.into() }
    }

    fn failing(diagnosis: &Diagnosis, evidence: &str) -> Self {
        let message =
            format!("{}. What to do: {}", text::excerpt(evidence.trim_end_matches('.'), 800), diagnosis.advice());
        Self::new(Some(false), diagnosis.cause.name(), message)
    }

    pub(super) fn unseen(what: &str) -> Self {
        Self::new(None, NOT_SEEN, what)
    }
}

/// Finds the pool's own causes, adds them to `view`, and says whether it is ready.
pub(super) fn assess(
    view: &mut PoolView,
    template_errors: Option<&str>,
    inputs: &Inputs<'_>,
    state: &mut PoolState,
    clock: &Clock,
) -> Readiness {
    let health = ask_system(view, inputs, state);
    view.rollout_blocked = health.rollout_blocked;
    let is_leaving = view.pool.object.as_ref().is_some_and(|object| object.meta.deleting.is_some());
    let mut suspicions = health.suspicions;
    if !is_leaving {
        suspicions.splice(0..0, failing_listener(view, state));
        if suspicions.iter().all(|suspicion| suspicion.diagnosis.cause != Cause::ControllerStalled) {
            suspicions.extend(missing_pods(view, state));
        }
    }
    let (confirmed, pending) = confirm(suspicions, state, clock);
    let streak = repeated_failure(view, state).filter(|_| !is_leaving);

    let blocking = confirmed.iter().find(|suspicion| suspicion.effect != Effect::None).map(|it| &it.diagnosis);
    let failing = template_errors
        .filter(|_| !is_leaving)
        .map(|errors| Readiness::new(Some(false), INVALID_TEMPLATE, errors))
        .or_else(|| blocking.or(streak.as_ref()).map(|diagnosis| Readiness::failing(diagnosis, &diagnosis.message())))
        .or_else(|| failing_runners(view).filter(|_| !is_leaving));
    let before = state.status.readiness();
    let was_ready = before.as_ref().is_some_and(|before| before.ready == Some(true));
    let awaited = pending.iter().find(|suspicion| suspicion.effect == Effect::NotYetReady && !was_ready);
    let verdict = failing
        .or_else(|| health.unseen.map(|what| out_of_sight(&what, before.as_ref(), inputs.role)))
        .or_else(|| awaited.map(|suspicion| Readiness::new(None, "Pending", suspicion.diagnosis.message())))
        .unwrap_or_else(|| Readiness::new(Some(true), "Ready", health.remark.unwrap_or_default()));

    view.causes.extend(confirmed.into_iter().map(|suspicion| suspicion.diagnosis));
    view.causes.extend(streak.filter(|streak| streak.cause == Cause::RunnerExitedEarly));
    settle(verdict, before, view, inputs.role, state, clock)
}

/// The verdict on a pool of which nothing is known to be wrong, and a part is not seen.
fn out_of_sight(what: &str, stored: Option<&Readiness>, role: Role<'_>) -> Readiness {
    if !matches!(role, Role::Reader) {
        return Readiness::unseen(&format!("{what}, which is not watched; add that to `namespaces`"));
    }
    // A team may see only its own namespace, while the watcher sees the rest.
    let unseen = format!("{what}, whose pods you may not list");
    match stored.filter(|stored| stored.ready.is_some()) {
        Some(stored) => {
            let message = format!("its RunnerReport says so; {unseen}. {}", stored.message);
            Readiness::new(stored.ready, &stored.reason, message.trim_end_matches(['.', ' ']))
        }
        None => Readiness::unseen(&unseen),
    }
}

fn ask_system(view: &PoolView, inputs: &Inputs<'_>, state: &mut PoolState) -> PoolHealth {
    let (Some(object), Some(system)) = (&view.pool.object, systems::named(view.pool.system)) else {
        return PoolHealth::default();
    };
    if let Some(listener) = view.runners.iter().rfind(|runner| runner.ownership.duty == Duty::Listener) {
        state.status.listener_namespace = listener.meta().id.namespace.to_string();
    }
    let present = view.runners.iter().filter(|runner| !runner.is_gone());
    let runners: Vec<PoolRunner<'_>> = present
        .map(|runner| PoolRunner { ownership: &runner.ownership, pod: runner.pod(), state: &runner.state })
        .collect();
    system.diagnose_pool(&PoolFacts {
        object,
        owners: &inputs.snapshot.owners,
        runners: &runners,
        sees: inputs.visibility.sees,
        listener_namespace: Some(state.status.listener_namespace.as_str()).filter(|namespace| !namespace.is_empty()),
    })
}

/// Parts the suspicions that have lasted from those that have not, and remembers since when each has held.
fn confirm(suspicions: Vec<Suspicion>, state: &mut PoolState, clock: &Clock) -> (Vec<Suspicion>, Vec<Suspicion>) {
    let earlier = std::mem::take(&mut state.suspected);
    let dated = suspicions.into_iter().map(|mut suspicion| {
        if suspicion.diagnosis.since.is_none() && !suspicion.patience.is_zero() {
            // With no record of the pool, it may have been so ever since it could be.
            let first_seen = if state.has_history { whole_seconds(clock.now()) } else { suspicion.earliest };
            let since = earlier.get(&suspicion.diagnosis.cause).copied().unwrap_or(first_seen).max(suspicion.earliest);
            state.suspected.insert(suspicion.diagnosis.cause, since);
            suspicion.diagnosis.since = Some(since);
        }
        suspicion
    });
    let has_lasted = |it: &Suspicion| {
        it.patience.is_zero() || it.diagnosis.since.is_none_or(|since| clock.has_elapsed(since, it.patience))
    };
    let parts = dated.partition(has_lasted);
    let lasting = state.suspected.iter().filter(|(_, since)| clock.has_elapsed(**since, WORTH_STORING));
    state.status.suspected = lasting.map(|(cause, since)| (cause.name().to_owned(), *since)).collect();
    parts
}

fn failing_listener(view: &PoolView, state: &PoolState) -> Option<Suspicion> {
    let repeated = state.status.failing_listeners.as_ref().filter(|streak| streak.is_repeated());
    let diagnosis = repeated.and_then(|streak| streak.diagnosis("its listeners")).or_else(|| {
        let listeners =
            view.runners.iter().filter(|runner| runner.ownership.duty == Duty::Listener && !runner.is_leaving());
        let (listener, own) = listeners.into_iter().find_map(|runner| Some((runner, runner.firm_diagnosis()?)))?;
        let mut diagnosis = Diagnosis::new(Cause::ListenerFailing, listener.settled_message(own), own.since);
        if own.cause != Cause::ListenerFailing {
            diagnosis.evidence = format!("the listener cannot start: {}: {}", own.cause.name(), diagnosis.evidence);
            diagnosis.advice = Some(own.advice().to_owned());
        }
        Some(diagnosis)
    })?;
    Some(Suspicion::certain(Diagnosis { cause: Cause::ListenerFailing, ..diagnosis }, Effect::NotReady))
}

/// Runners wait for pods, nothing says why, and their controller has made no pod for any other runner since.
fn missing_pods(view: &PoolView, state: &PoolState) -> Option<Suspicion> {
    let waits = |runner: &&Runner| runner.last_pod().is_none() && matches!(runner.state, State::Starting(_));
    let waiting = view.runners.iter().find(waits).filter(|_| view.pool.object.is_some())?;
    let owner = waiting.ownership.owner.as_ref()?;
    let is_accepted = state.dry_runs.result(owner).is_some_and(|(result, _)| *result == DryRunResult::Accepted);
    // With no dry run this may be a full quota, and then the pool is only as busy as it may be.
    if !is_accepted && view.runners.iter().any(|runner| runner.takes_jobs() && runner.state == State::Working) {
        return None;
    }
    let pods = view.runners.iter().filter(|runner| runner.takes_jobs()).filter_map(Runner::last_pod);
    let since = pods.map(|pod| pod.meta.created).fold(owner.meta.created, Timestamp::max);
    let doubt = if is_accepted {
        "although a dry run of it is accepted"
    } else {
        "or the API server refuses it, as it does over a full quota"
    };
    let evidence = format!("{} has no pod: its controller does not create one, {doubt}", owner.meta.id.name);
    let diagnosis = Diagnosis::new(Cause::ControllerStalled, evidence, Some(since));
    Some(Suspicion { diagnosis, earliest: since, patience: NO_PODS, effect: Effect::NotReady })
}

/// Whether it runs, or did its work.
fn is_good(runner: &Runner) -> bool {
    let did_work = runner.job().is_some() || (runner.ownership.exits == Exits::WithItsWork && runner.has_run);
    runner.takes_jobs() && (runner.state == State::Working || (runner.state == State::Done && did_work))
}

fn repeated_failure(view: &PoolView, state: &PoolState) -> Option<Diagnosis> {
    let streak = state.status.failing_runners.as_ref().filter(|streak| streak.is_repeated())?;
    let has_failed_before =
        |runner: &Runner| runner.ownership.owner.as_ref().is_some_and(|owner| owner.pod_failures > 0);
    let has_good = view.runners.iter().any(|runner| is_good(runner) && !has_failed_before(runner));
    if has_good && streak.is_of_one_runner() { None } else { streak.diagnosis("its runners") }
}

/// The verdict if the pool's newest runners all fail to get to work.
fn failing_runners(view: &PoolView) -> Option<Readiness> {
    let good: Vec<&Runner> = view.runners.iter().filter(|runner| is_good(runner)).collect();
    let newest_good = good.iter().map(|runner| runner.meta().created).max();
    let template = |runner: &Runner| runner.ownership.template_owner.as_ref().map(|owner| owner.template.clone());
    let counts = |(runner, diagnosis): &(&Runner, &Diagnosis)| {
        // Runners like it are working, so it only waits for their room: the pool is as busy as it may be.
        let waits_for_room = matches!(diagnosis.cause, Cause::Unschedulable | Cause::QuotaExceeded)
            && good.iter().any(|other| other.state == State::Working && template(other) == template(runner));
        let got_to_work = diagnosis.cause.class() == Class::Finished
            || diagnosis.cause == Cause::RunnerCrashed
            || (runner.job().is_some() && diagnosis.cause != Cause::SidecarExited)
            || (diagnosis.cause.class() == Class::Died
                && runner.ownership.exits == Exits::WithItsWork
                && !runner.running);
        let is_newest = newest_good.is_none_or(|created| runner.meta().created > created);
        let is_failing = !diagnosis.tentative
            && diagnosis.cause != Cause::DeregistrationStalled
            && runner.identity().deleting.is_none();
        runner.takes_jobs() && is_failing && is_newest && !got_to_work && !waits_for_room
    };
    let failing: Vec<(&Runner, &Diagnosis)> = view.blocked().filter(counts).collect();
    // The oldest speaks for them, so that the message stays as it is while more fail.
    let newest_cause = failing.last().filter(|_| good.is_empty() || failing.len() > 1)?.1.cause;
    let (runner, diagnosis) = failing.iter().find(|(_, diagnosis)| diagnosis.cause == newest_cause)?;
    Some(Readiness::failing(diagnosis, &runner.settled_message(diagnosis)))
}

/// Keeps the earlier condition until a different verdict has held for a while.
fn settle(
    verdict: Readiness,
    before: Option<Readiness>,
    view: &PoolView,
    role: Role<'_>,
    state: &mut PoolState,
    clock: &Clock,
) -> Readiness {
    let Some(before) = before.filter(|before| before.ready != verdict.ready) else {
        state.wavering_since = None;
        return verdict;
    };
    let former = Cause::from_name(&before.reason).filter(|_| before.ready == Some(false)).map(Cause::class);
    let was_runners = former.is_some_and(|class| class != Class::Pool);
    // A runner that is about to die runs for a moment too.
    let works =
        |runner: &Runner| is_good(runner) && (former != Some(Class::Died) || runner.is_proven(PROVEN_AFTER, clock));
    let is_replacement = |runner: &Runner| runner.takes_jobs() && runner.ownership.replacement_group.is_some();
    let is_unproven = !view.runners.iter().any(works) && view.runners.iter().any(is_replacement);
    let wait = match verdict.ready {
        _ if was_runners && is_unproven => REPLACEMENTS,
        Some(true) => SignedDuration::ZERO,
        _ if matches!(role, Role::Reader) => SignedDuration::ZERO,
        _ => SETTLE,
    };
    if clock.has_elapsed(*state.wavering_since.get_or_insert(clock.now()), wait) {
        state.wavering_since = None;
        return verdict;
    }
    before
}
