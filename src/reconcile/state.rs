//! What is remembered of one pool from one plan to the next.

use std::cell::LazyCell;
use std::collections::HashSet;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

use super::budget::{Budget, Permit};
use super::diagnose::pod::NodePromises;
use super::diagnose::runners::{Memory, RunnerDiagnoser, mark_idle_runners};
use super::dry_run::{DryRun, DryRunCache, DryRunOutcome, Validity};
use super::facts::demand::{DemandMemory, Hindsight, Observed};
use super::facts::logs::{LogCache, LogEntry, LogRead, LogRequest};
use super::facts::pool::PoolView;
use super::facts::runner::Runner;
use super::failures::FailureTracker;
use super::history::Ledger;
use super::notices::{Notice, Outbox};
use super::readiness::intake;
use super::report::Status;
use super::report::readiness::Readiness;
use super::report::stored::{StoredReport, Written};
use super::report::template::TemplateRecord;
use super::rivals::{Claim, Rivalry};
use super::timings::{LOST_JOB, RECHECK_VALID, WORTH_STORING};
use super::trial::{self, TrialOutcome};
use crate::config::Config;
use crate::model::cause::Cause;
use crate::model::clock::{Clock, after, whole_seconds};
use crate::model::logs::JobProgress;
use crate::model::observed::Uid;
use crate::store::PoolSnapshot;
use crate::systems::{self, Duty, PoolOutline};

/// The keys under which a report keeps the two waits of a pool.
const INTAKE_WAIT: Cause = Cause::ListenerAbsent;
const SUPPLY_WAIT: Cause = Cause::JobsNotTaken;
const CHANGED_FIELDS: usize = 16;

#[derive(Debug, Default)]
pub struct PoolState {
    /// The uid of the pool's object. A pool that is made anew starts afresh.
    uid: Option<Uid>,
    /// What its report should say.
    pub status: Status,
    /// The version of the report that `status` was taken from.
    adopted: Option<CompactString>,
    /// Our last write of the report. From then on our own copy is the truth, so an edit or a deletion changes nothing.
    pub(super) written: Option<Written>,
    /// A write of the report is under way.
    pub is_writing: bool,
    /// It has been judged before, or has a report that says whether it is ready.
    pub(super) has_history: bool,
    /// There is no watcher's word to go by, and no later look.
    pub(super) is_one_look: bool,
    rivalry: Rivalry,
    pub(super) dry_runs: DryRunCache,
    pub(super) logs: LogCache,
    /// When a log last showed that a job was completed.
    pub(super) last_completed: Option<Timestamp>,
    pub(super) outbox: Outbox,
    pub(super) failures: FailureTracker,
    pub(super) ledger: Ledger,
    demand: DemandMemory,
    promises: NodePromises,
    /// Since when jobs have not been able to reach the pool, and since when stuck runners have held up its roll-out.
    pub(super) intake_since: Option<Timestamp>,
    pub(super) rollout_since: Option<Timestamp>,
    /// Since when the verdict has differed from the `Ready` condition.
    pub(super) differs_since: Option<Timestamp>,
    /// Why the pool was last said not to be ready, while that has since become unknown.
    pub(super) told_failure: Option<Readiness>,
}

impl PoolState {
    /// Takes over what the stored report says, unless our own copy is the truth.
    pub(super) fn adopt(&mut self, snapshot: &PoolSnapshot<'_>, report: Option<&StoredReport>, now: Timestamp) {
        let uid = snapshot.pool.object.as_ref().map(|object| Uid::clone(&object.meta.id.uid));
        if self.uid != uid {
            *self = Self { uid, ..Self::default() };
        }
        // A report is created empty, and the watch may show that, or our write, before the write's answer comes.
        let is_news =
            |report: &&StoredReport| self.written.is_none() && !self.is_writing && report.status != Status::default();
        let Some(report) = report.filter(is_news).filter(|report| report.belongs_to(&snapshot.pool)) else { return };
        let is_first = self.adopted.is_none();
        if self.adopted.replace(report.meta.version.clone()).as_ref() == Some(&report.meta.version) {
            return;
        }
        self.status = report.status.clone();
        self.has_history |= self.status.condition("Ready").is_some();
        let stored = |wait: Cause| self.status.suspected.get(wait.name()).map(|since| now.min(*since));
        self.intake_since = stored(INTAKE_WAIT);
        if is_first {
            let demand = &mut self.demand.latest;
            demand.unserved_since = stored(SUPPLY_WAIT).or(demand.unserved_since);
            let last_recorded = self.status.history.recent_jobs.iter().map(|job| now.min(job.started_at)).max();
            demand.last_served = demand.last_served.max(last_recorded);
        }
        if let Some(valid) = self.status.condition("TemplateValid").filter(|_| !self.status.checked_template.is_empty())
        {
            let (key, errors) =
                (self.status.checked_template.clone(), (valid.status == "False").then(|| valid.message.clone()));
            // The report does not say when it was asked, so the pools' next turns are spread over the interval.
            let offset = report
                .meta
                .id
                .uid
                .bytes()
                .fold(0, |hash, byte| (hash * 31 + i64::from(byte)) % RECHECK_VALID.as_secs());
            let next = if errors.is_some() {
                now
            } else {
                after(now, RECHECK_VALID - SignedDuration::from_secs(offset * 9 / 10))
            };
            self.dry_runs.validity = Some(Validity { key, errors, unanswered: false, next });
        }
    }

    /// The pool as its system outlines it, with no runners yet. What was known of an earlier template is dropped.
    pub(super) fn outline(&mut self, snapshot: &PoolSnapshot<'_>, now: Timestamp) -> PoolView {
        let pool = snapshot.pool.object.as_ref().zip(systems::named(snapshot.pool.system));
        let outline = pool.map_or_else(PoolOutline::default, |(pool, system)| system.outline(pool, &snapshot.owners));
        let view = PoolView::new(snapshot.pool.clone(), outline);
        let known = self.status.template.as_ref().map(|template| template.revision.as_str());
        if pool.is_some() && known != Some(&view.outline.revision) {
            let change = view.traits().and_then(|traits| traits.template_change.as_ref()).filter(|change| {
                known.is_some()
                    && self.status.template.as_ref().and_then(|it| it.changed_at) < Some(whole_seconds(change.at))
            });
            if known.is_some() {
                // Jobs that waited for the last template give this one its full time.
                (self.status.failing_runners, self.demand.latest.unserved_since) = (None, None);
            }
            self.status.template = Some(Box::new(TemplateRecord {
                revision: view.outline.revision.to_string(),
                changed_at: change.map(|change| change.at).or(known.map(|_| now)).map(whole_seconds),
                changed_fields: change
                    .iter()
                    .flat_map(|it| &it.fields)
                    .take(CHANGED_FIELDS)
                    .map(ToString::to_string)
                    .collect(),
                runner_version: view.outline.runner_version.map(|version| version.to_string()).unwrap_or_default(),
                ..TemplateRecord::default()
            }));
        }
        view
    }

    /// The pool with its runners and listeners diagnosed, and the demand on it.
    pub fn diagnose(&mut self, snapshot: &PoolSnapshot<'_>, config: &Config, clock: &Clock) -> PoolView {
        let now = clock.now();
        let mut view = self.outline(snapshot, now);
        self.demand.note_scale(view.outline.scale, now);
        self.promises.note(snapshot);
        let hindsight = if self.is_one_look { Hindsight::OneLook } else { Hindsight::Watched };
        let is_unproven = |template: &TemplateRecord| template.proven_by != "Runner" || template.failure.is_some();
        let memory = Memory {
            logs: &self.logs,
            dry_runs: &self.dry_runs,
            failures: self.status.failing_runners.as_deref(),
            promises: self.promises,
            template_changed: self.status.template.as_ref().and_then(|template| template.changed_at),
            quiet_since: self.demand.quiet_since,
            needs_logs: config.log_tail && self.status.template.as_deref().is_some_and(is_unproven),
            hindsight,
        };
        RunnerDiagnoser { snapshot, memory, config, clock }.fill(&mut view);
        let set = view.outline.newest_set.as_ref().or(view.pool.object.as_ref());
        let observed = Observed {
            scale: view.outline.scale,
            runners: &view.runners,
            set_created: set.map_or(now, |set| set.meta.created),
            is_open: intake::is_open(&view),
            lost_jobs: self.lost_jobs(&view, clock),
            hindsight,
        };
        view.demand = self.demand.observe(&observed, clock);
        mark_idle_runners(&mut view, clock);
        view
    }

    fn lost_jobs(&self, view: &PoolView, clock: &Clock) -> usize {
        let is_held = |name: &str| {
            view.runners.iter().any(|it| it.holds_job() && it.takes_jobs() && it.identity().id.name == name)
        };
        let interrupted = self.status.history.recent_jobs.iter().filter(|record| !record.cause.is_empty());
        let recent = interrupted.filter(|record| {
            record.ended_at > self.demand.none_lost_at
                && record.ended_at.is_some_and(|ended| !clock.has_elapsed(ended, LOST_JOB))
        });
        recent.filter(|record| !is_held(&record.runner)).count()
    }

    /// Lets go of what is known of pods that have gone.
    pub(super) fn forget_all_but(&mut self, view: &PoolView) {
        let runners = view.runners.iter().flat_map(|it| [&it.meta().id.uid, &it.identity().id.uid]);
        let present: LazyCell<HashSet<&Uid>, _> =
            LazyCell::new(|| runners.chain(view.listeners.iter().map(|it| &it.pod.meta.id.uid)).collect());
        self.logs.retain(|uid, _| present.contains(uid));
        self.failures.retain(|uid| present.contains(uid));
        self.outbox.announced.retain(|uid, _| present.contains(uid));
    }

    /// Puts the waits that have lasted into the status, for the next leader.
    pub(super) fn store_waits(&mut self, clock: &Clock) {
        let waits = [(INTAKE_WAIT, self.intake_since), (SUPPLY_WAIT, self.demand.latest.unserved_since)];
        let lasting =
            waits.into_iter().filter_map(|(wait, since)| Some((wait.name().to_owned(), whole_seconds(since?))));
        self.status.suspected = lasting.filter(|(_, since)| clock.has_elapsed(*since, WORTH_STORING)).collect();
    }

    pub(super) fn claim(&mut self, report: Option<&StoredReport>, install: &str, clock: &Clock) -> Claim {
        let writer = report.map_or("", |report| &report.status.managed_by);
        let claim = self.rivalry.claim(writer, install, self.written.is_some(), clock);
        if claim == Claim::Yielded && self.written.is_some() {
            self.stand_down();
        }
        claim
    }

    /// The other install that is known to cover this pool too.
    pub fn rival(&self) -> Option<&str> {
        self.rivalry.rival()
    }

    /// From now on someone else writes the report, until a later plan leads again.
    pub fn stand_down(&mut self) {
        if self.written.take().is_some() {
            self.adopted = None;
        }
        self.outbox.forget_what_was_told();
    }

    /// The report was written as `sent`, and came back as `stored`.
    pub fn report_stored(&mut self, sent: Status, stored: &mut StoredReport) {
        stored.status.history.share_with(&sent.history);
        let sent = (sent != stored.status).then(|| Box::new(sent));
        self.written = Some(Written { version: stored.meta.version.clone(), sent });
    }

    pub fn log_read(&mut self, request: &LogRequest, read: LogRead, now: Timestamp) {
        let earlier = self.logs.remove(&request.pod.uid).filter(|earlier| earlier.has_ended == request.has_ended);
        // A read that fails says nothing new.
        let facts = read.facts.or(earlier.and_then(|earlier| earlier.read.facts));
        if facts.is_some_and(|facts| facts.job == JobProgress::Completed) {
            self.last_completed = Some(now);
        }
        let entry = LogEntry { read: LogRead { facts, ..read }, at: now, has_ended: request.has_ended };
        self.logs.insert(Uid::clone(&request.pod.uid), entry);
        if let Some(template) =
            self.status.template.as_mut().filter(|_| request.duty == Duty::Runner && request.is_current)
        {
            template.log_read |= !request.has_ended;
            if let Some(version) = facts.and_then(|facts| facts.version) {
                template.runner_version = version.to_string();
            }
        }
    }

    pub fn dry_run_ended(&mut self, dry_run: &DryRun, outcome: DryRunOutcome, now: Timestamp) {
        self.dry_runs.record(dry_run, outcome, now);
    }

    pub fn record_trial(&mut self, outcome: TrialOutcome) {
        if let Some(template) = self.status.template.as_mut().filter(|template| template.revision == outcome.template) {
            trial::record(template, outcome);
        }
    }

    pub fn notice_ended(&mut self, notice: &Notice, is_recorded: bool) {
        self.outbox.settle(notice, is_recorded);
    }

    /// A state that knows only what cannot be read anew about this runner, for deciding on its removal once more.
    pub fn for_confirmation(&self, runner: &Runner) -> Self {
        let log = self.logs.get_key_value(&runner.meta().id.uid).map(|(uid, entry)| (Uid::clone(uid), entry.clone()));
        let mut state = Self { dry_runs: self.dry_runs.verdicts(), demand: self.demand.clone(), ..Self::default() };
        (state.logs, state.promises) = (log.into_iter().collect(), self.promises);
        state.status.template.clone_from(&self.status.template);
        state
    }

    /// Enters a removal in the budget, if that still allows it. Returns the budget as it was, for a refund.
    pub fn charge(
        &mut self,
        runner: &Runner,
        snapshot: &PoolSnapshot<'_>,
        config: &Config,
        now: Timestamp,
    ) -> Option<Budget> {
        let permit = self.status.budget.permit(runner.replaced_in().is_some(), config.cleanup.pool_per_minute, now);
        if permit != Permit::Granted {
            return None;
        }
        let clock = Clock::at(now);
        let view = self.diagnose(snapshot, config, &clock);
        let unspent = self.status.budget.clone();
        self.status.budget.charge(runner.replaced_in(), &view.peers(&clock), now);
        Some(unspent)
    }

    pub fn removed(&mut self, runner: &Runner, now: Timestamp) {
        self.outbox.add_removal(runner, now);
    }

    /// Whether a failure waits to be written.
    pub fn has_notices(&self) -> bool {
        !self.outbox.is_empty()
    }
}
