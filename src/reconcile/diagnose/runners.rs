//! The state of each of a pool's runners: its pod's diagnosis, what its log and its earlier pods show, and its system's last word.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::pod::{NodePromises, PodDiagnoser};
use super::podless::PodlessDiagnoser;
use crate::config::Config;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{Clock, after, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::evidence::{Evidence, Sequel};
use crate::model::logs::{Connection, JobProgress, LogFacts};
use crate::model::observed::{Container, Event, Job, Owner, Pod};
use crate::model::phase::Phase;
use crate::model::text;
use crate::reconcile::dry_run::DryRunCache;
use crate::reconcile::facts::demand::{Hindsight, SEVERAL};
use crate::reconcile::facts::listener::Listener;
use crate::reconcile::facts::logs::LogCache;
use crate::reconcile::facts::pool::PoolView;
use crate::reconcile::facts::runner::{Runner, Subject};
use crate::reconcile::report::failures::ConsecutiveFailures;
use crate::reconcile::timings::{
    DEREGISTRATION, FIRST_POD, NOT_CONNECTED, RECENT_FAILURE, START_STALLED, UNSERVED, WATCH_LAG,
};
use crate::store::{DENIED_FOR, DEPARTED_FOR, PoolSnapshot};
use crate::systems::{self, Duty, Exits, Ownership, Surroundings};

/// What earlier plans of the pool have learned.
pub struct Memory<'a> {
    pub logs: &'a LogCache,
    pub dry_runs: &'a DryRunCache,
    pub failures: Option<&'a ConsecutiveFailures>,
    pub promises: NodePromises,
    pub template_changed: Option<Timestamp>,
    /// Since when the pool has had no job.
    pub quiet_since: Option<Timestamp>,
    /// Whether a runner counts as working only once its log has been read.
    pub needs_logs: bool,
    pub hindsight: Hindsight,
}

pub struct RunnerDiagnoser<'a> {
    pub snapshot: &'a PoolSnapshot<'a>,
    pub memory: Memory<'a>,
    pub config: &'a Config,
    pub clock: &'a Clock,
}

impl RunnerDiagnoser<'_> {
    /// Gives the view its runners and listeners, oldest first.
    pub fn fill(&self, view: &mut PoolView) {
        let (snapshot, clock) = (self.snapshot, self.clock);
        let present = snapshot.pods.iter().map(|pod| (*pod, snapshot.store.events(&pod.meta.id.uid), false));
        let departed = snapshot.departed.iter().map(|departed| {
            clock.has_elapsed(departed.at, DEPARTED_FOR);
            (&departed.pod, departed.events.as_slice(), true)
        });
        for (pod, events, is_gone) in present.chain(departed) {
            self.add_pod(view, pod, events, is_gone);
        }
        self.add_podless(&mut view.runners);
        for (pod, event) in snapshot.denials.iter().filter(|(_, event)| !clock.has_elapsed(event.last, DENIED_FOR)) {
            let state = Diagnosis::new(Cause::InvalidPod, &*event.message, Some(event.first)).into();
            let ownership = systems::place(self.config, pod, snapshot.store);
            view.runners.extend(ownership.map(|it| Runner::new(it, Subject::Gone(Arc::clone(pod)), state)));
        }
        let mut runners = std::mem::take(&mut view.runners);
        for runner in &mut runners {
            runner.is_current = is_current(runner, view, self.memory.template_changed);
        }
        runners
            .sort_by(|a, b| (a.identity().created, &a.meta().id.name).cmp(&(b.identity().created, &b.meta().id.name)));
        self.ask_what_is_spared(&mut runners);
        view.runners = runners;
        view.listeners.sort_by_key(|listener| (listener.pod.meta.created, !listener.is_gone));
    }

    fn add_pod(&self, view: &mut PoolView, pod: &Arc<Pod>, events: &[Event], is_gone: bool) {
        let Some(ownership) = systems::place(self.config, pod, self.snapshot.store) else { return };
        let diagnoser = PodDiagnoser {
            events,
            promises: self.memory.promises,
            ..PodDiagnoser::new(self.snapshot.store, pod, ownership.runner_container, &self.config.cleanup, self.clock)
        };
        let entry = self.memory.logs.get(&pod.meta.id.uid);
        let log = entry.and_then(|entry| entry.read.facts);
        if ownership.duty == Duty::Listener {
            let state = diagnoser.listener_state(is_gone, log);
            return view.listeners.push(Listener { pod: Arc::clone(pod), is_gone, state });
        }
        let container = diagnoser
            .runners()
            .find(|runner| runner.is_running())
            .or_else(|| diagnoser.runners().max_by_key(|runner| runner.exit().map(|exit| exit.at)));
        let exit = container.and_then(Container::exit);
        let started = container.and_then(Container::running_since).or(exit.and_then(|exit| exit.started));
        let subject = if is_gone { Subject::Gone(Arc::clone(pod)) } else { Subject::Pod(Arc::clone(pod)) };
        let mut runner = Runner {
            running: diagnoser.runner_is_running() && !is_gone,
            has_run: diagnoser.runner_has_run(),
            ran: (started, exit.and_then(|exit| exit.at)),
            job: job_of(&ownership, pod, exit.is_some() || is_gone),
            ..Runner::new(ownership, subject, State::Done)
        };
        if runner.running && runner.ownership.exits != Exits::WithItsWork {
            // Our condition remembers what a log showed to an earlier leader.
            let remembered =
                if is_marked(pod, Cause::RunnerNotConnected) { Connection::Failing } else { Connection::Made };
            runner.connection = log.map_or(remembered, |log| log.connection);
            runner.awaits_log = self.memory.needs_logs && entry.is_none();
            // The listener writes a job into its runner's status, and may have ended before it could.
            if runner.ownership.exits == Exits::AfterKnownJob && log.is_some_and(|log| log.job == JobProgress::Begun) {
                runner.job.get_or_insert_default();
            }
        }
        let ending_log = log.filter(|_| entry.is_some_and(|entry| entry.has_ended));
        let mut state = self.pod_state(&diagnoser, &mut runner, ending_log);
        if let Some(spent) = self.spent(&runner, log) {
            (state, runner.awaits_log) = (spent.into(), self.config.log_tail && entry.is_none());
        } else if state == State::Working && runner.job.is_none() && runner.connection == Connection::Failing {
            state = self.not_connected(&diagnoser, started.unwrap_or(pod.meta.created), log);
        }
        runner.state = match self.conclude(&mut runner, Some(state)) {
            Some(State::Blocked(diagnosis)) if diagnosis.certain_since.is_none() => diagnoser.dated(*diagnosis).into(),
            state => state.unwrap_or(State::Done),
        };
        runner.is_past = runner.diagnosis().is_some_and(|it| it.is_past) || self.is_past(&runner, pod);
        self.set_phase(&mut runner, diagnoser.last_progress());
        view.runners.push(runner);
    }

    fn add_podless(&self, runners: &mut Vec<Runner>) {
        // When each owner last got a pod that it still has, and the owners whose pod has just gone.
        let mut newest_pods: HashMap<&str, Option<Timestamp>> = HashMap::new();
        for (owner, runner) in runners.iter().filter_map(|runner| Some((runner.ownership.owner.as_ref()?, runner))) {
            let newest = newest_pods.entry(&owner.meta.id.uid).or_default();
            *newest = runner.pod().map(|pod| pod.meta.created).max(*newest);
        }
        let diagnoser = PodlessDiagnoser { snapshot: self.snapshot, dry_runs: self.memory.dry_runs, clock: self.clock };
        let podless = self.snapshot.owners.iter().filter_map(|owner| {
            let newest_pod = newest_pods.get(&*owner.meta.id.uid);
            let (mut runner, state) = diagnoser.diagnose(owner, newest_pod.copied().flatten(), newest_pod.is_some())?;
            runner.state = self.conclude(&mut runner, state)?;
            runner.is_past = runner.diagnosis().is_some_and(|diagnosis| diagnosis.is_past);
            diagnoser.advise(&mut runner);
            self.set_phase(&mut runner, None);
            Some(runner)
        });
        let podless: Vec<Runner> = podless.collect();
        runners.extend(podless);
    }

    fn pod_state(&self, diagnoser: &PodDiagnoser<'_>, runner: &mut Runner, log: Option<LogFacts>) -> State {
        let death = diagnoser.death(&runner.ownership, runner.job.is_some(), runner.is_gone());
        if let Some(death) = death.or_else(|| unfinished_job(diagnoser, runner, log?)) {
            return self.explained(Diagnosis { job: runner.job.clone(), ..death }, runner, log);
        }
        let mut diagnosis = match diagnoser.diagnose() {
            State::Blocked(diagnosis) => diagnosis,
            // Its job goes on while its deletion waits.
            State::Working if !runner.is_gone() && runner.job.is_some() => return State::Working,
            _ if is_leaving(runner) => return State::Done,
            state => return state,
        };
        // A pod that failed is recorded even if its controller was quick to delete it, unless that deletion made it fail.
        let pod = diagnoser.pod;
        let stands = match diagnosis.cause {
            Cause::StartError | Cause::InitFailed => diagnosis.evidence.exit().is_none_or(|exit| !exit.was_stopped),
            // A node that shuts down turns its pods away, and their controller makes others.
            Cause::RejectedByNode if pod.is_disrupted() && pod.reason != "Evicted" => {
                diagnosis.tentative =
                    !self.clock.has_elapsed(diagnosis.since.unwrap_or(pod.meta.created), RECENT_FAILURE);
                !is_leaving(runner) && runner.ownership.owner_is_runner
            }
            Cause::RejectedByNode => pod.meta.deleting.is_none() || !pod.verdict.is_empty(),
            // Controllers usually end a finished runner at once. It is only worth a word if it lingers.
            Cause::RunnerFinished => !is_leaving(runner) && diagnoser.has_outlasted_patience(&diagnosis),
            _ => !is_leaving(runner),
        };
        diagnosis.known_failure = log.and_then(|log| log.failure);
        if stands { State::Blocked(diagnosis) } else { State::Done }
    }

    /// A death, with what the log and the pool's demand show about whether the runner had a job.
    fn explained(&self, mut death: Diagnosis, runner: &mut Runner, log: Option<LogFacts>) -> State {
        death.known_failure = log.and_then(|log| log.failure);
        let Some(exit) = death.evidence.exit().filter(|_| death.cause == Cause::RunnerExitedEarly).cloned() else {
            return death.into();
        };
        match log.map(|log| log.job) {
            Some(JobProgress::Completed) => {
                runner.job = Some(Arc::default());
                return State::Done;
            }
            Some(JobProgress::Begun) => {
                let evidence = Evidence::exited(&exit, Sequel::InJob);
                return Diagnosis { cause: Cause::RunnerCrashed, evidence, tentative: false, ..death }.into();
            }
            _ => {}
        }
        let was_quiet = self.memory.quiet_since.is_some_and(|since| since <= after(runner.meta().created, WATCH_LAG));
        let log_shows_no_job = log.is_some_and(|log| log.failure.is_none_or(|failure| !failure.is_dismissal));
        runner.ended_unexplained = exit.code == 0 && !was_quiet && !log_shows_no_job;
        death.into()
    }

    /// ARC makes a new pod for a runner that lost its own, and keeps the job's fields. That pod can never take a job.
    fn spent(&self, runner: &Runner, log: Option<LogFacts>) -> Option<Diagnosis> {
        let (pod, job) = (runner.pod()?, runner.job.as_ref()?);
        let owner = runner.ownership.owner.as_ref().filter(|_| runner.ownership.owner_is_runner)?;
        let created = pod.meta.created;
        let is_younger = match job.since.map(whole_seconds) {
            Some(taken) if taken == created => owner.pod_left.get().is_some_and(|left| created <= left),
            Some(taken) => taken < created,
            None => owner.pod_failures == 0 && after(owner.meta.created, FIRST_POD) < created,
        };
        let has_job = log.is_some_and(|log| log.job != JobProgress::None);
        let is_spent = (is_younger || is_marked(pod, Cause::RunnerSpent)) && !has_job && !runner.is_leaving();
        let evidence = "its first pod was lost in a job, and this one was made anew";
        let diagnosis = Diagnosis::certain(Cause::RunnerSpent, evidence, Some(created));
        // With no date for the job, an idle runner that lost its pod and then took a job looks the same.
        let is_unread = self.config.log_tail && runner.running && !self.memory.logs.contains_key(&pod.meta.id.uid);
        let is_in_doubt = job.since.is_none() && is_unread && !is_marked(pod, Cause::RunnerSpent);
        // The end of the first pod says more, so that is told first.
        let tentative =
            is_in_doubt || owner.pod_left.get().is_some_and(|left| !self.clock.has_elapsed(left, WATCH_LAG));
        is_spent.then(|| Diagnosis { job: Some(Arc::clone(job)), tentative, ..diagnosis })
    }

    fn not_connected(&self, diagnoser: &PodDiagnoser<'_>, started: Timestamp, log: Option<LogFacts>) -> State {
        if !self.clock.has_elapsed(started, NOT_CONNECTED) {
            return State::starting("it has not reached GitHub yet", started);
        }
        let diagnosis = Diagnosis::new(Cause::RunnerNotConnected, "it runs, and has not reached GitHub", Some(started));
        diagnoser.dated(Diagnosis { known_failure: log.and_then(|log| log.failure), ..diagnosis }).into()
    }

    /// Adds what is known of the runner beyond its present pod, and asks its system and its queue.
    fn conclude(&self, runner: &mut Runner, mut state: Option<State>) -> Option<State> {
        if let Some(earlier) = self.earlier_failure(runner, state.as_ref()) {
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

    /// Gives the runner its phase, and a diagnosis if it has stood still in that for long.
    fn set_phase(&self, runner: &mut Runner, last_progress: Option<Timestamp>) {
        (runner.phase, runner.entered) = runner.find_phase(self.clock);
        let since = runner.entered.max(last_progress.unwrap_or(runner.entered));
        let is_judged_elsewhere = match &runner.state {
            // A dry run and the pool's supply say why a pod is missing, and an init container has a longer limit.
            State::Starting(wait) => {
                (runner.pod().is_none() && runner.ownership.needs_dry_run)
                    || (wait.is_advancing && runner.phase != Phase::Preparing)
            }
            _ => runner.queue_entry.is_some() || runner.pod().is_none_or(|pod| pod.queue_managed),
        };
        if let Some(wait) = runner.state.wait().filter(|_| !is_judged_elsewhere && runner.phase < Phase::Connecting)
            && self.clock.has_elapsed(since, START_STALLED)
        {
            let evidence = Evidence::Stalled { phase: runner.phase, waiting_for: wait.reason.to_string() };
            let advice = wait.advice.map(str::to_owned);
            runner.state = Diagnosis { advice, ..Diagnosis::new(Cause::StartStalled, evidence, Some(since)) }.into();
        }
    }

    /// The failure of an earlier pod, while the runner waits for its next try. Its controller also counts pods that were
    /// drained, so the count alone says little.
    fn earlier_failure(&self, runner: &Runner, state: Option<&State>) -> Option<Diagnosis> {
        let owner =
            runner.ownership.owner.as_ref().filter(|_| runner.ownership.owner_is_runner && !runner.is_leaving())?;
        let least = if runner.pod().is_some() { 2 } else { 1 };
        if owner.pod_failures < least || runner.running || !matches!(state, Some(State::Starting(_))) {
            return None;
        }
        let count = owner.pod_failures as usize;
        let failed = format!("its pod has failed {}, and is being tried again", text::count(count, "time"));
        match self.memory.failures {
            Some(failures) => Some(Diagnosis { tentative: !failures.is_repeated(), ..failures.diagnosis(&failed)? }),
            None => (self.memory.hindsight == Hindsight::OneLook && count >= SEVERAL)
                .then(|| Diagnosis::new(Cause::RunnerExitedEarly, failed, Some(owner.meta.created))),
        }
    }

    fn stalled_deregistration(&self, runner: &Runner, state: Option<&State>) -> Option<Diagnosis> {
        let since = runner.deregistering_since().filter(|since| self.clock.has_elapsed(*since, DEREGISTRATION[0]))?;
        let tentative = !self.clock.has_elapsed(since, DEREGISTRATION[1]);
        let evidence = "the runner was deleted, and its controller has not deregistered it";
        let cause = state.and_then(State::diagnosis).filter(|diagnosis| !diagnosis.tentative);
        // The CI service rightly keeps the registration for as long as it waits for a job that was lost.
        let explains_it = cause.is_some_and(|diagnosis| tentative || diagnosis.job.is_some());
        (!explains_it)
            .then(|| Diagnosis { tentative, ..Diagnosis::new(Cause::DeregistrationStalled, evidence, Some(since)) })
    }

    fn is_past(&self, runner: &Runner, pod: &Pod) -> bool {
        let Some(diagnosis) = runner.diagnosis().filter(|_| pod.has_ended() && !runner.ownership.owner_is_runner)
        else {
            return false;
        };
        let can_pass = diagnosis.cause.class() == Class::Died
            || (diagnosis.cause.class() == Class::Failed && pod.meta.controller.is_some());
        let owner_has_finished = runner.ownership.owner.as_ref().is_some_and(|owner| owner.finished.is_some());
        can_pass
            && (owner_has_finished
                || self.clock.has_elapsed(diagnosis.since.unwrap_or(pod.meta.created), RECENT_FAILURE))
    }

    /// `runners` are oldest first.
    fn ask_what_is_spared(&self, runners: &mut [Runner]) {
        let Some(system) = systems::named(self.snapshot.pool.system) else { return };
        let states: LazyCell<HashMap<&str, &State>, _> = LazyCell::new(|| {
            runners.iter().filter_map(|it| Some((&*it.ownership.owner.as_ref()?.meta.id.uid, &it.state))).collect()
        });
        let state_of = |owner: &Owner| states.get(&*owner.meta.id.uid).copied();
        let around = Surroundings { objects: self.snapshot.store, state_of: &state_of, clock: self.clock };
        let ask = |runner: &Runner| system.spares(&runner.facts(), runner.diagnosis()?, &around);
        let answers: Vec<Option<&'static str>> = runners.iter().map(ask).collect();
        drop(states);
        for (runner, spared) in runners.iter_mut().zip(answers) {
            runner.spared = spared;
        }
    }
}

/// Gives a diagnosis to the runners that have been idle for as long as jobs may wait.
pub fn mark_idle_runners(view: &mut PoolView, clock: &Clock) {
    let Some(unserved_since) = view.demand.unserved_since.filter(|_| view.demand.waiting > 0) else { return };
    for runner in view.runners.iter_mut().filter(|it| it.phase == Phase::Idle && it.state == State::Working) {
        let since = unserved_since.max(runner.meta().created);
        if clock.has_elapsed(since, UNSERVED) && !runner.awaits_log {
            let diagnosis = Diagnosis::new(Cause::JobsNotTaken, "it is idle while jobs wait", Some(since));
            runner.state = Diagnosis { certain_since: Some(after(since, UNSERVED)), ..diagnosis }.into();
        }
    }
}

fn is_marked(pod: &Pod, cause: Cause) -> bool {
    pod.blocked.as_ref().is_some_and(|condition| condition.reason == cause.name())
}

fn is_leaving(runner: &Runner) -> bool {
    runner.is_leaving() || runner.ownership.owner.as_ref().is_some_and(|owner| owner.meta.deleting.is_some())
}

/// The job that this pod has or had. One that its runner got after the pod was ended belongs to the next pod.
fn job_of(ownership: &Ownership, pod: &Pod, has_stopped: bool) -> Option<Arc<Job>> {
    let holder = if ownership.duty == Duty::JobHelper { &ownership.part_of } else { &ownership.owner };
    let job = holder.as_ref().filter(|holder| holder.is_busy())?.job.as_ref()?;
    let came_later = job.since.zip(pod.meta.deleting.get()).is_some_and(|(taken, deleted)| {
        taken.as_second() > deleted.as_second() + 1
            && pod.containers.iter().filter_map(Container::exit).all(|it| it.was_stopped)
    });
    (!(has_stopped && came_later)).then(|| Arc::clone(job))
}

/// A runner that exited with 0, although its log shows that it never completed its job.
fn unfinished_job(diagnoser: &PodDiagnoser<'_>, runner: &Runner, log: LogFacts) -> Option<Diagnosis> {
    let (container, exit) =
        diagnoser.runner_exit().filter(|_| runner.job.is_some() && log.job == JobProgress::Begun)?;
    let crashed = Diagnosis::new(Cause::RunnerCrashed, Evidence::exited(exit, Sequel::InJob), exit.at);
    Some(Diagnosis { node: Some(diagnoser.pod.node.clone()), ..crashed.in_container(&container.name) })
}

fn is_current(runner: &Runner, view: &PoolView, changed: Option<Timestamp>) -> bool {
    let (outline, ownership) = (&view.outline, &runner.ownership);
    let is_of_newest_set = ownership
        .template_owner
        .as_ref()
        .is_none_or(|set| outline.newest_set.as_ref().is_some_and(|newest| newest.meta.id.uid == set.meta.id.uid));
    let has_template = ownership
        .owner
        .as_ref()
        .zip(view.pool.object.as_ref())
        .is_some_and(|(own, pool)| own.template == pool.template);
    let is_newer = changed.is_none_or(|changed| changed <= after(runner.identity().created, WATCH_LAG));
    !outline.is_rolling_out && is_of_newest_set && (has_template || is_newer)
}
