//! The state of each of a pool's runners: its pod's diagnosis, its earlier pods' failures, and its system's last word.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::diagnose::PodDiagnoser;
use super::state::PoolState;
use super::view::{Runner, Subject};
use crate::config::Config;
use crate::model::cause::{Cause, Class};
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::observed::{Container, Event, Owner, Pod, claim_key};
use crate::model::text;
use crate::store::{DENIED_FOR, DEPARTED_FOR, PoolSnapshot};
use crate::systems::{self, Duty, Ownership, Surroundings};

/// How long a failed pod counts where its controller keeps it only for its logs.
const RECENT_FAILURE_WINDOW: SignedDuration = SignedDuration::from_mins(2);
/// ARC retries a deregistration at least every 30 s. From the first of these it is listed, and from the second it is a fault.
const DEREGISTRATION: [SignedDuration; 2] = [SignedDuration::from_secs(30), SignedDuration::from_mins(5)];
/// A new listener may start before the kubelet knows of its Secret.
const LISTENER_PATIENCE: SignedDuration = SignedDuration::from_secs(15);

pub(super) struct RunnerDiagnoser<'a> {
    pub snapshot: &'a PoolSnapshot<'a>,
    pub state: &'a PoolState,
    pub config: &'a Config,
    pub clock: &'a Clock,
}

/// A pool's runners and helpers, oldest first.
pub fn diagnose_runners(snapshot: &PoolSnapshot<'_>, state: &PoolState, config: &Config, clock: &Clock) -> Vec<Runner> {
    let diagnoser = RunnerDiagnoser { snapshot, state, config, clock };
    let present = snapshot.pods.iter().map(|pod| (*pod, snapshot.store.events(&pod.meta.id.uid), false));
    let departed = snapshot.departed.iter().map(|departed| {
        clock.has_elapsed(departed.at, DEPARTED_FOR);
        (&departed.pod, departed.events.as_slice(), true)
    });
    let mut runners: Vec<Runner> =
        present.chain(departed).filter_map(|(pod, events, is_gone)| diagnoser.with_pod(pod, events, is_gone)).collect();

    // When each owner last got a pod that it still has, and the owners whose pod has just gone.
    let mut newest_pods: HashMap<&str, Option<Timestamp>> = HashMap::new();
    for runner in &runners {
        if let Some(owner) = &runner.ownership.owner {
            let newest = newest_pods.entry(&owner.meta.id.uid).or_default();
            *newest = runner.pod().map(|pod| pod.meta.created).max(*newest);
        }
    }
    let podless = snapshot.owners.iter().filter_map(|owner| {
        let newest_pod = newest_pods.get(&*owner.meta.id.uid);
        diagnoser.podless(owner, newest_pod.copied().flatten(), newest_pod.is_some())
    });
    let podless: Vec<Runner> = podless.collect();
    runners.extend(podless);

    for (pod, event) in snapshot.denials.iter().filter(|(_, event)| !clock.has_elapsed(event.last, DENIED_FOR)) {
        let state = Diagnosis::new(Cause::InvalidPod, &event.message, Some(event.first)).into();
        let ownership = systems::place(config, pod, snapshot.store);
        runners.extend(ownership.map(|ownership| Runner::new(ownership, Subject::Gone(Arc::clone(pod)), state)));
    }
    runners.sort_by(|a, b| (a.identity().created, &a.meta().id.name).cmp(&(b.identity().created, &b.meta().id.name)));
    ask_what_is_spared(&mut runners, snapshot, clock);
    runners
}

/// `runners` are oldest first.
fn ask_what_is_spared(runners: &mut [Runner], snapshot: &PoolSnapshot<'_>, clock: &Clock) {
    let Some(system) = systems::named(snapshot.pool.system) else { return };
    let states: LazyCell<HashMap<&str, &State>, _> = LazyCell::new(|| {
        runners.iter().filter_map(|it| Some((&*it.ownership.owner.as_ref()?.meta.id.uid, &it.state))).collect()
    });
    let state_of = |owner: &Owner| states.get(&*owner.meta.id.uid).copied();
    let around = Surroundings { objects: snapshot.store, state_of: &state_of, clock };
    let ask = |runner: &Runner| system.spares(&runner.facts(), runner.diagnosis()?, &around);
    let answers: Vec<Option<&'static str>> = runners.iter().map(ask).collect();
    drop(states);
    for (runner, spared) in runners.iter_mut().zip(answers) {
        runner.spared = spared;
    }
}

impl RunnerDiagnoser<'_> {
    fn with_pod(&self, pod: &Arc<Pod>, events: &[Event], is_gone: bool) -> Option<Runner> {
        let store = self.snapshot.store;
        let ownership = systems::place(self.config, pod, store)?;
        let claim_events = pod.claims.iter().flat_map(|claim| {
            store.events(&claim_key(&pod.meta.id.namespace, claim)).iter().map(|event| (claim.as_str(), event))
        });
        let diagnoser = PodDiagnoser {
            pod,
            events,
            claim_events: claim_events.collect(),
            runner_container: ownership.runner_container,
            cleanup: &self.config.cleanup,
            clock: self.clock,
        };
        let state = self.pod_state(&diagnoser, &ownership, is_gone);
        let container = diagnoser.runners().find(|runner| runner.is_running()).or_else(|| diagnoser.runners().next());
        let exit = container.and_then(Container::exit);
        let started = container.and_then(Container::running_since).or(exit.and_then(|exit| exit.started));
        let subject = if is_gone { Subject::Gone(Arc::clone(pod)) } else { Subject::Pod(Arc::clone(pod)) };
        let mut runner = Runner {
            running: diagnoser.runner_is_running() && !is_gone,
            has_run: diagnoser.runner_has_run(),
            ran: (started, exit.and_then(|exit| exit.at)),
            ..Runner::new(ownership, subject, State::Done)
        };
        runner.state = self.conclude(&mut runner, Some(state)).unwrap_or(State::Done);
        runner.is_past = runner.diagnosis().is_some_and(|it| it.is_past) || self.is_past(&runner, pod);
        Some(runner)
    }

    fn pod_state(&self, diagnoser: &PodDiagnoser<'_>, ownership: &Ownership, is_gone: bool) -> State {
        let pod = diagnoser.pod;
        if let Some(death) = diagnoser.death(ownership, is_gone) {
            return self.with_last_words(death, pod);
        }
        let owner_is_leaving = ownership.owner.as_ref().is_some_and(|owner| owner.meta.deleting.is_some());
        let is_leaving = is_gone || pod.meta.deleting.is_some() || owner_is_leaving;
        let mut diagnosis = match diagnoser.diagnose() {
            State::Blocked(diagnosis) => diagnosis,
            // Its job goes on while its deletion waits.
            State::Working if !is_gone && ownership.owner.as_ref().is_some_and(|owner| owner.is_busy()) => {
                return State::Working;
            }
            _ if is_leaving => return State::Done,
            state => return state,
        };
        // A pod that failed is recorded even if its controller was quick to delete it, unless that deletion made it fail.
        let exit =
            pod.containers.iter().find(|it| Some(&it.name) == diagnosis.container.as_ref()).and_then(Container::exit);
        let stands = match diagnosis.cause {
            Cause::StartError | Cause::InitFailed => exit.is_none_or(|exit| diagnoser.ended_by_itself(exit)),
            Cause::RejectedByNode => pod.meta.deleting.is_none() || !pod.verdict.is_empty(),
            // Controllers usually end a finished runner at once. It is only worth a word if it lingers.
            Cause::RunnerFinished => !is_leaving && diagnoser.has_outlasted_patience(&diagnosis),
            _ => !is_leaving,
        };
        if ownership.duty == Duty::Listener && diagnosis.cause.class() != Class::Failed {
            diagnosis.tentative |= !self.clock.has_elapsed(pod.meta.created, LISTENER_PATIENCE);
        }
        if stands { State::Blocked(diagnosis) } else { State::Done }
    }

    fn with_last_words(&self, mut death: Diagnosis, pod: &Pod) -> State {
        match self.state.last_words.get(&pod.meta.id.uid) {
            Some(words) if words.had_job && death.cause == Cause::RunnerExitedEarly => {
                if pod.containers.iter().filter_map(Container::exit).all(|exit| exit.code == 0) {
                    return State::Done;
                }
                death.cause = Cause::RunnerCrashed;
                death.evidence = death.evidence.replace(" without a job", " in a job");
            }
            Some(words)
                if !words.text.is_empty()
                    && matches!(death.cause, Cause::RunnerExitedEarly | Cause::ListenerFailing) =>
            {
                let hint = words.cause.map(|cause| format!("{}. {}", cause.meaning(), cause.advice()));
                death.evidence = format!("{}. Last words: {}", death.evidence, words.text);
                death.advice = hint;
            }
            _ => {}
        }
        death.into()
    }

    /// Adds what is known of the runner beyond its present pod, and asks its system and its queue.
    pub(super) fn conclude(&self, runner: &mut Runner, mut state: Option<State>) -> Option<State> {
        if runner.ownership.owner_is_runner
            && !runner.is_gone()
            && let Some(earlier) = self.earlier_failure(runner, state.as_ref())
        {
            (state, runner.repeats) = (Some(earlier.into()), true);
        }
        if let Some(stalled) = self.stalled_deregistration(runner, state.as_ref()) {
            (state, runner.repeats) = (Some(stalled.into()), false);
        }
        let metas = std::iter::once(runner.meta()).chain(runner.ownership.owner.as_ref().map(|owner| &owner.meta));
        runner.queue_entry = metas.into_iter().find_map(|meta| self.snapshot.store.queue_entry(&meta.id.uid)).cloned();
        let names =
            std::iter::once(self.snapshot.pool.system).chain(runner.queue_entry.as_ref().map(|entry| entry.system));
        names
            .filter_map(systems::named)
            .fold(state, |state, system| system.diagnose_runner(&runner.facts(), state, self.clock))
    }

    /// The failure of an earlier pod that still describes the runner: a job that was lost, or the wait for the next try.
    fn earlier_failure(&self, runner: &Runner, state: Option<&State>) -> Option<Diagnosis> {
        let owner = runner.ownership.owner.as_ref().filter(|owner| owner.meta.deleting.is_none())?;
        if let Some(job) = runner.job() {
            // The controller makes a new pod and keeps the job's fields, so only we remember that the job is gone.
            let noted = owner
                .our_note()
                .and_then(|(reason, message)| Some(Diagnosis::new(Cause::from_name(reason)?, message, None)));
            let (pod, lost) = match self.state.lost_jobs.get(&owner.meta.id.uid) {
                Some((pod, lost)) => (Some(pod), lost.clone()),
                None => (None, noted?),
            };
            let is_other_pod = pod != Some(&runner.meta().id.uid);
            return (is_other_pod && lost.cause.class() == Class::Died && lost.evidence.ends_with(&*job.description))
                .then_some(lost);
        }
        let least = if runner.pod().is_some() { 2 } else { 1 };
        if owner.pod_failures < least || !matches!(state, Some(State::Starting(_))) {
            return None;
        }
        let failed = format!(
            "its pod has failed {}, and is being tried again",
            text::count(owner.pod_failures as usize, "time")
        );
        let recorded =
            self.state.status.recent_failures.iter().filter_map(|it| Some((Cause::from_name(&it.cause)?, it)));
        let recorded = recorded.filter(|(cause, _)| matches!(cause.class(), Class::Failed | Class::Died));
        // A pool's runners nearly always fail alike, and the report has room for only a few of them.
        let nearest = recorded.min_by_key(|(_, failure)| failure.runner != owner.meta.id.name);
        let mut diagnosis = match nearest {
            Some((cause, failure)) => Diagnosis::new(cause, format!("{failed}; last seen: {}", failure.message), None),
            None => Diagnosis::new(Cause::RunnerExitedEarly, failed, None),
        };
        (diagnosis.since, diagnosis.tentative) = (Some(owner.meta.created), owner.pod_failures < 2);
        Some(diagnosis)
    }

    fn stalled_deregistration(&self, runner: &Runner, state: Option<&State>) -> Option<Diagnosis> {
        let since = runner.deregistering_since().filter(|since| self.clock.has_elapsed(*since, DEREGISTRATION[0]))?;
        let tentative = !self.clock.has_elapsed(since, DEREGISTRATION[1]);
        let evidence = "the runner was deleted, and its controller has not deregistered it";
        let has_firm_cause = state.and_then(State::diagnosis).is_some_and(|diagnosis| !diagnosis.tentative);
        (!tentative || !has_firm_cause)
            .then(|| Diagnosis { tentative, ..Diagnosis::new(Cause::DeregistrationStalled, evidence, Some(since)) })
    }

    fn is_past(&self, runner: &Runner, pod: &Pod) -> bool {
        let Some(diagnosis) = runner.diagnosis().filter(|_| pod.has_ended() && !runner.ownership.owner_is_runner)
        else {
            return false;
        };
        let is_left_to_controller = pod.meta.controller.is_some() && runner.ownership.duty != Duty::Listener;
        let can_pass = diagnosis.cause.class() == Class::Died
            || (diagnosis.cause.class() == Class::Failed && is_left_to_controller);
        let owner_has_finished = runner.ownership.owner.as_ref().is_some_and(|owner| owner.finished.is_some());
        can_pass
            && (owner_has_finished
                || self.clock.has_elapsed(diagnosis.since.unwrap_or(pod.meta.created), RECENT_FAILURE_WINDOW))
    }
}
