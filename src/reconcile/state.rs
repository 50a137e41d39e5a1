//! What is remembered of one pool from one plan to the next.

use std::collections::{BTreeMap, HashMap, HashSet};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

use super::budget::{Budget, Permit};
use super::dry_run::{DryRun, DryRunCache, DryRunOutcome, Validity};
use super::notices::Outbox;
use super::report::{Status, StoredReport};
use super::view::{PoolView, Runner};
use super::{Notice, diagnose_runners};
use crate::config::Config;
use crate::model::cause::Cause;
use crate::model::clock::Clock;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::Uid;
use crate::store::PoolSnapshot;
use crate::systems::LastWords;

/// How long another install gets to answer a claim to its report, which shows that it is still there.
const CLAIM_PATIENCE: SignedDuration = SignedDuration::from_secs(5);
/// How long a pool is then left to that install.
const YIELD: SignedDuration = SignedDuration::from_mins(10);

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
    /// It has been planned before, or has a report that says whether it is ready.
    pub(super) has_history: bool,
    rival: Option<Rival>,
    pub(super) dry_runs: DryRunCache,
    pub(super) outbox: Outbox,
    /// By the uid of a dead pod. Empty words stand for a log that could not be read.
    pub(super) last_words: HashMap<Uid, LastWords>,
    /// When each death was first seen, by the uid of the pod or else its owner.
    pub(super) deaths_seen: HashMap<Uid, Timestamp>,
    /// The failed pods that a streak has counted.
    pub(super) counted: HashSet<Uid>,
    /// By the uid of a runner that lost its job: the pod that had it, and what happened.
    pub(super) lost_jobs: HashMap<Uid, (Uid, Diagnosis)>,
    /// When the newest pod was made that took a job.
    pub(super) last_good: Timestamp,
    /// Since when each cause has been suspected.
    pub(super) suspected: BTreeMap<Cause, Timestamp>,
    /// Since when the verdict has differed from the `Ready` condition.
    pub(super) wavering_since: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Written {
    pub version: CompactString,
    /// What was sent, if the API server stored something else, as it does under an older CRD.
    pub sent: Option<Box<Status>>,
}

/// Another install of runner-gate that has written this pool's report.
#[derive(Debug)]
struct Rival {
    name: String,
    seen: Timestamp,
    /// It has overwritten a write of ours, so it is running.
    is_alive: bool,
}

/// Who may act on a pool that two installs cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Ours,
    /// Only the report is written, until the other install has had its time to answer.
    Claimed,
    Yielded,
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
        if self.adopted.replace(report.meta.version.clone()).as_ref() == Some(&report.meta.version) {
            return;
        }
        self.status = report.status.clone();
        self.has_history |= self.status.condition("Ready").is_some();
        let suspected = self.status.suspected.iter();
        self.suspected =
            suspected.filter_map(|(cause, since)| Some((Cause::from_name(cause)?, now.min(*since)))).collect();
        if let Some(valid) = self.status.condition("TemplateValid").filter(|_| !self.status.checked_template.is_empty())
        {
            let errors = (valid.status == "False").then(|| valid.message.clone());
            let next = if errors.is_some() { now } else { Timestamp::MAX };
            self.dry_runs.validity =
                Some(Validity { key: self.status.checked_template.clone(), errors, unanswered: false, next });
        }
    }

    /// Of two installs that are both running, the one whose name sorts first keeps the pool.
    pub(super) fn standing(&mut self, report: Option<&StoredReport>, install: &str, clock: &Clock) -> Standing {
        let other = report.map(|report| &report.status.managed_by).filter(|name| !name.is_empty() && *name != install);
        let is_yielding = |rival: &Rival| rival.is_alive && *rival.name < *install;
        if self.rival.as_ref().is_some_and(|rival| is_yielding(rival) && !clock.has_elapsed(rival.seen, YIELD)) {
            return Standing::Yielded;
        }
        if let Some(name) = other {
            let rival = Rival { name: name.clone(), seen: clock.now(), is_alive: self.written.is_some() };
            let yields = is_yielding(&rival);
            self.rival = Some(rival);
            if yields {
                self.stand_down();
                clock.has_elapsed(clock.now(), YIELD);
                return Standing::Yielded;
            }
        }
        self.rival.take_if(|rival| clock.has_elapsed(rival.seen, YIELD + YIELD));
        match &self.rival {
            Some(rival) if !clock.has_elapsed(rival.seen, CLAIM_PATIENCE) => Standing::Claimed,
            _ => Standing::Ours,
        }
    }

    /// The other install that is known to cover this pool too.
    pub fn rival(&self) -> Option<&str> {
        self.rival.as_ref().filter(|rival| rival.is_alive).map(|rival| rival.name.as_str())
    }

    /// From now on someone else writes the report, until a later plan leads again.
    pub fn stand_down(&mut self) {
        (self.written, self.adopted) = (None, None);
        self.outbox.forget_what_was_told();
    }

    /// The report was written as `sent`, and came back as `stored`.
    pub fn report_stored(&mut self, sent: Status, stored: &StoredReport) {
        let sent = (sent != stored.status).then(|| Box::new(sent));
        self.written = Some(Written { version: stored.meta.version.clone(), sent });
    }

    pub fn log_read(&mut self, pod: Uid, words: LastWords) {
        self.last_words.insert(pod, words);
    }

    pub fn dry_run_ended(&mut self, dry_run: &DryRun, outcome: DryRunOutcome, now: Timestamp) {
        self.dry_runs.record(dry_run, outcome, now);
    }

    pub fn notice_ended(&mut self, notice: &Notice, is_recorded: bool) {
        self.outbox.settle(notice, is_recorded);
    }

    /// A state that knows only the verdicts of the dry runs, for deciding on a removal once more.
    pub fn for_confirmation(&self) -> Self {
        Self { dry_runs: self.dry_runs.verdicts(), ..Self::default() }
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
        let view = PoolView::new(snapshot, diagnose_runners(snapshot, self, config, &clock));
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
