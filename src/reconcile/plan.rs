//! The plan for one pool: what to write, what to remove, and when to look again.

use jiff::Timestamp;

use super::action::Action;
use super::budget::Permit;
use super::diagnose::logs;
use super::facts::pool::{PoolView, Role, Visibility};
use super::failures::Records;
use super::history::{self, Observation};
use super::marks;
use super::notices::Notice;
use super::readiness::{self, sight};
use super::removal::CleanupDecision;
use super::report::readiness::Readiness;
use super::report::stored::{ReportChange, StoredReport};
use super::rivals::Claim;
use super::state::PoolState;
use super::timings::CONTROLLER_TURN;
use super::trial::{self, TrialRequest};
use super::verdict::Judge;
use crate::config::{CleanupMode, Config};
use crate::model::clock::{Clock, after};
use crate::model::kind::Kind;
use crate::model::observed::{EventReason, Pod};
use crate::model::text;
use crate::store::PoolSnapshot;

/// Of each kind of action. Carrying one out leads to a new plan, which has the next.
const MOST_ACTIONS: usize = 8;
/// A runner whose removal was not confirmed is left alone for a while, and must not keep the others waiting.
const MOST_REMOVALS: usize = 32;

pub struct Inputs<'a> {
    pub snapshot: &'a PoolSnapshot<'a>,
    pub report: Option<&'a StoredReport>,
    pub visibility: Visibility<'a>,
    pub config: &'a Config,
    /// A hash of the labels of the pool's namespace, if they are known.
    pub namespace_labels: Option<u64>,
    pub role: Role<'a>,
}

pub struct Plan {
    pub view: PoolView,
    /// For a reader, only the logs that would settle a doubt.
    pub actions: Vec<Action>,
    pub trial: Option<TrialRequest>,
    pub observations: Vec<Observation>,
    /// Whether the pool is this replica's to speak for.
    pub is_ours: bool,
    /// A death is yet to be judged, so the pods that have gone are still needed.
    pub is_settling: bool,
    /// When the plan may differ although no object has changed.
    pub look_again: Option<Timestamp>,
}

/// Brings `state` up to date, and says what is to be done.
pub fn plan(inputs: &Inputs<'_>, state: &mut PoolState, now: Timestamp) -> Plan {
    let clock = Clock::at(now);
    let claim = match inputs.role {
        Role::Leader(install) => state.claim(inputs.report, install, &clock),
        Role::Standby | Role::Reader => Claim::Yielded,
    };
    state.adopt(inputs.snapshot, inputs.report, now);
    state.is_one_look |= inputs.role == Role::Reader && !state.has_history;
    let is_blind = inputs.visibility.unread.is_some() && inputs.role != Role::Reader;
    let view = if is_blind {
        state.outline(inputs.snapshot, now)
    } else {
        state.diagnose(inputs.snapshot, inputs.config, &clock)
    };
    let plan = Plan {
        view,
        actions: Vec::new(),
        trial: None,
        observations: Vec::new(),
        is_ours: claim != Claim::Yielded,
        is_settling: false,
        look_again: None,
    };
    let mut planner = Planner { inputs, state, clock: &clock, plan };
    match inputs.role {
        Role::Reader => {
            planner.judge();
            planner.read_logs();
        }
        Role::Leader(install) if claim != Claim::Yielded => planner.lead(install, is_blind),
        _ if is_blind => {}
        _ => {
            planner.follow_runners();
            planner.state.outbox.close();
            planner.state.outbox.expire_on_standby(&clock);
        }
    }
    let mut plan = planner.plan;
    if claim == Claim::Made {
        plan.actions.retain(|action| matches!(action, Action::Report(_)));
        plan.trial = None;
    }
    Plan { look_again: clock.next_change(), ..plan }
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    state: &'a mut PoolState,
    clock: &'a Clock,
    plan: Plan,
}

impl Planner<'_> {
    fn lead(&mut self, install: &str, is_blind: bool) {
        let (inputs, clock) = (self.inputs, self.clock);
        install.clone_into(&mut self.state.status.managed_by);
        if let Some((gap, report)) = inputs.visibility.gap.zip(inputs.report) {
            history::record_gap(&mut self.state.status.history, gap, report.meta.created);
        }
        let before = self.state.status.readiness();
        if !is_blind {
            self.follow_runners();
            self.state.outbox.list_failures(&mut self.state.status);
            self.observe_budget();
            self.judge();
            self.note_pool(before);
            self.mark_and_remove();
            self.state.outbox.close();
            self.state.outbox.expire(clock);
            self.read_logs();
            self.try_template();
        } else if !before.is_some_and(|before| before.is_failing()) {
            // What was wrong is not known to be right again.
            let (unseen, _) = readiness::conclude(&[sight::ask(&inputs.visibility)], false);
            self.state.status.set_readiness(&unseen, clock.now());
        }
        if let Some(readiness) = self.state.status.readiness() {
            history::record_episodes(
                &mut self.state.status.history,
                &self.plan.view,
                &readiness,
                is_blind,
                clock.now(),
            );
        }
        self.write_report_and_events();
    }

    fn follow_runners(&mut self) {
        let (state, view) = (&mut *self.state, &self.plan.view);
        state.forget_all_but(view);
        let mut records = Records { status: &mut state.status, outbox: &mut state.outbox, logs: &state.logs };
        self.plan.is_settling = state.failures.follow(view, &mut records, self.clock);
        self.plan.observations = state.ledger.record_runners(view, &mut state.status.history, self.clock);
    }

    fn observe_budget(&mut self) {
        let (budget, view) = (&mut self.state.status.budget, &self.plan.view);
        let peers = if budget.awaits_replacements() { view.peers(self.clock) } else { Vec::new() };
        budget.observe(view.replacement_template(), &peers, self.clock.now());
        budget.note_deadlines(self.clock);
    }

    fn judge(&mut self) {
        let Inputs { visibility, config, role, .. } = self.inputs;
        Judge { visibility, config, role: *role, clock: self.clock }.judge(&mut self.plan.view, self.state);
    }

    fn read_logs(&mut self) {
        if self.inputs.config.log_tail {
            let template = self.state.status.template.as_ref();
            let lacks_version = template.is_some_and(|it| it.runner_version.is_empty() && !it.log_read);
            let needs = logs::LogNeeds { lacks_version, last_completed: self.state.last_completed };
            let wanted = logs::wanted(&self.plan.view, &self.state.logs, needs, self.clock);
            self.plan.actions.extend(wanted.into_iter().take(MOST_ACTIONS).map(Action::ReadLog));
        }
    }

    fn try_template(&mut self) {
        let (state, view, config) = (&mut *self.state, &self.plan.view, self.inputs.config);
        state.dry_runs.note_namespace_labels(self.inputs.namespace_labels);
        self.plan
            .actions
            .extend(state.dry_runs.due(view, config.cluster.dry_run, self.clock).into_iter().map(Action::DryRun));
        let is_valid = state.status.condition("TemplateValid").is_some_and(|valid| valid.status == "True");
        // Without a report, the next leader would not know of the trial.
        let may_try = config.trials.enabled && is_valid && self.inputs.visibility.has_reports;
        self.plan.trial =
            state.status.template.as_ref().filter(|_| may_try).and_then(|it| trial::due(view, it, self.clock));
    }

    fn note_pool(&mut self, before: Option<Readiness>) {
        let (state, now) = (&mut *self.state, self.clock.now());
        let (before, verdict) =
            (before.filter(Readiness::is_failing).or(state.told_failure.take()), state.status.readiness());
        state.told_failure = before.clone().filter(|_| verdict.as_ref().is_some_and(|it| it.ready.is_none()));
        let change = match (before, verdict) {
            (before, Some(verdict))
                if verdict.is_failing() && before.as_ref().is_none_or(|it| it.reason != verdict.reason) =>
            {
                Some((EventReason::PoolNotReady, verdict.reason, verdict.message))
            }
            (Some(before), Some(verdict)) if verdict.ready == Some(true) => {
                let is_proven = state.status.template.as_ref().is_none_or(|template| template.is_proven());
                let text = if is_proven {
                    "the pool can run jobs again"
                } else {
                    "that is over; no runner has tried the template yet"
                };
                Some((EventReason::PoolReady, before.reason, text.to_owned()))
            }
            _ => None,
        };
        if let Some((reason, topic, text)) = change {
            state.outbox.add(Notice::about_pool(reason, &topic, format!("{topic}: {text}"), now));
        }
        let pause = state.status.stalled_pause().map(|message| (EventReason::CleanupPaused, message.to_owned()));
        let lag = self.plan.view.rollout_blocked.clone().map(|remedy| (EventReason::RolloutBlocked, remedy));
        for (reason, text) in pause.into_iter().chain(lag) {
            let notice = Notice::about_pool(reason, &text::digest(&text), text, now);
            state.outbox.add_once(reason.name().to_owned(), |_| notice);
        }
    }

    fn mark_and_remove(&mut self) {
        let (state, cleanup, now) = (&mut *self.state, &self.inputs.config.cleanup, self.clock.now());
        // A mark tells the next leader that the Events are written, so it comes after them.
        let unrecorded = state.outbox.waiting_subjects();
        let listeners = self.plan.view.listeners.iter().filter(|it| !unrecorded.contains(&it.pod.meta.id.uid));
        let mut marks: Vec<Action> = listeners.filter_map(|listener| marks::of_listener(listener, now)).collect();
        let mut due = Vec::new();
        for runner in self.plan.view.runners.iter().rev() {
            let wanted = marks::of_runner(runner, &mut state.outbox, now);
            let is_recorded = !unrecorded.contains(&runner.meta().id.uid);
            let is_marked = !wanted
                .iter()
                .any(|mark| matches!(mark, Action::PatchStatus { object, .. } if object.kind == Kind::Pod));
            if (is_recorded || runner.diagnosis().is_none()) && marks.len() < MOST_ACTIONS {
                marks.extend(wanted);
            }
            let CleanupDecision::Due { at, held: None } = runner.cleanup_decision(cleanup, now) else { continue };
            // The kubelet may report a failure late, and the pod's controller gets its turn once that shows.
            let seen_dead = state.failures.seen_dead(runner).filter(|_| runner.pod().is_some_and(Pod::has_ended));
            let at = seen_dead.map_or(at, |seen| at.max(after(seen, CONTROLLER_TURN)));
            if !self.clock.has_reached(at) || runner.firm_diagnosis().is_none() {
                continue;
            }
            let visibility = &self.inputs.visibility;
            if cleanup.mode != CleanupMode::Act {
                state.outbox.add_spared_removal(runner, now);
            } else if is_recorded && is_marked && visibility.has_reports && visibility.has_events {
                let permit = state.status.budget.permit(runner.replaced_in().is_some(), cleanup.pool_per_minute, now);
                due.extend((permit == Permit::Granted).then_some((at, runner)));
            }
        }
        due.reverse();
        due.sort_by_key(|(at, _)| *at);
        let removals = due.into_iter().take(MOST_REMOVALS).map(|(_, runner)| Action::Remove(Box::new(runner.clone())));
        self.plan.actions.extend(marks.into_iter().chain(removals));
    }

    fn write_report_and_events(&mut self) {
        let (inputs, pool, state) = (self.inputs, &self.plan.view.pool, &*self.state);
        let between = || ReportChange::between(inputs.report, pool, &state.status, state.written.as_ref(), self.clock);
        let change = inputs.visibility.has_reports.then(between).flatten();
        // Runners without a pool get their report first, since it takes their pool's Events.
        let target = pool.object.as_ref().map(|object| &object.meta.id).or(inputs.report.map(|report| &report.meta.id));
        if target.is_some() || change.is_none() {
            let record = |notice: &Notice| Action::Record { notice: Box::new(notice.clone()), pool: target.cloned() };
            self.plan.actions.extend(state.outbox.next(MOST_ACTIONS).into_iter().map(record));
        }
        self.plan.actions.extend(change.map(Action::Report));
    }
}
