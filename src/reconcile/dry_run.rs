//! A pool's dry runs: whether its template is valid, and why a runner has no pod. What they found, and when the next is due.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;

use super::facts::pool::PoolView;
use super::timings::{POD_DRY_RUN, RECHECK_INVALID, RECHECK_VALID};
use crate::model::cause::Cause;
use crate::model::clock::{Clock, after};
use crate::model::observed::Owner;
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DryRunPurpose {
    /// Is the pool's template valid?
    Validity,
    /// Would this runner's pod be accepted?
    Pod,
}

#[derive(Clone, Debug)]
pub struct DryRun {
    pub purpose: DryRunPurpose,
    pub owner: Arc<Owner>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DryRunResult {
    Accepted,
    Refused(Cause, String),
}

#[derive(Debug, Default)]
pub struct DryRunOutcome {
    /// `None` if there is no telling, as when the API server did not answer.
    pub result: Option<DryRunResult>,
    /// The template's errors, by the built-in rules and the cluster's answer.
    pub errors: Option<String>,
    /// It got no answer, and may get one later.
    pub unanswered: bool,
}

#[derive(Debug)]
struct Tried {
    result: Option<(DryRunResult, Timestamp)>,
    next: Timestamp,
}

/// The verdict on a pool's template.
#[derive(Debug)]
pub struct Validity {
    /// See [`validity_key`].
    pub key: String,
    pub errors: Option<String>,
    pub unanswered: bool,
    pub next: Timestamp,
}

#[derive(Debug, Default)]
pub struct DryRunCache {
    /// By template fingerprint.
    pods: HashMap<CompactString, Tried>,
    pub validity: Option<Validity>,
    /// A hash of the labels of the pool's namespace, which hold its Pod Security level.
    namespace_labels: Option<u64>,
}

/// Changes whenever a verdict on the pool may. The built-in rules' errors are part of it, since releases and settings change them.
pub(super) fn validity_key(pool: &Owner) -> String {
    text::digest(&format!("{} {} {:?}", pool.template, pool.settings, pool.errors))
}

impl DryRunCache {
    /// The last verdict on this owner's template, and its time.
    pub fn result(&self, owner: &Owner) -> Option<(&DryRunResult, Timestamp)> {
        self.pods.get(&owner.template)?.result.as_ref().map(|(result, at)| (result, *at))
    }

    pub fn was_tried(&self, owner: &Owner) -> bool {
        self.pods.contains_key(&owner.template)
    }

    pub fn record(&mut self, dry_run: &DryRun, outcome: DryRunOutcome, now: Timestamp) {
        let DryRunOutcome { result, errors, unanswered } = outcome;
        if dry_run.purpose == DryRunPurpose::Validity {
            let next = after(now, if unanswered || errors.is_some() { RECHECK_INVALID } else { RECHECK_VALID });
            self.validity = Some(Validity { key: validity_key(&dry_run.owner), errors, unanswered, next });
            return;
        }
        // With no answer, an earlier refusal stands. An earlier acceptance must not lead to a removal.
        let earlier = self.pods.remove(&dry_run.owner.template).and_then(|tried| tried.result);
        let result =
            result.map(|result| (result, now)).or(earlier.filter(|(result, _)| *result != DryRunResult::Accepted));
        self.pods.insert(dry_run.owner.template.clone(), Tried { result, next: after(now, POD_DRY_RUN) });
    }

    /// Has the template judged again if its namespace's labels have changed.
    pub fn note_namespace_labels(&mut self, labels: Option<u64>) {
        let has_changed = self.namespace_labels.zip(labels).is_some_and(|(before, now)| before != now);
        self.namespace_labels = labels.or(self.namespace_labels);
        if let Some(validity) = self.validity.as_mut().filter(|_| has_changed) {
            validity.next = Timestamp::MIN;
        }
    }

    /// The dry runs that are due. It forgets those that nothing asks for any more.
    pub fn due(&mut self, view: &PoolView, checks_validity: bool, clock: &Clock) -> Vec<DryRun> {
        let mut wanted: HashMap<&str, &Arc<Owner>> = HashMap::new();
        for owner in view.runners.iter().filter_map(|runner| runner.dry_run_of.as_ref()) {
            wanted.entry(&owner.template).or_insert(owner);
        }
        // A verdict is kept for its whole minute, so that runners which come and go do not cause more dry runs.
        self.pods.retain(|template, tried| wanted.contains_key(template.as_str()) || !clock.has_reached(tried.next));
        wanted.retain(|template, _| self.pods.get(*template).is_none_or(|tried| clock.has_reached(tried.next)));
        let pods = wanted.into_values().map(|owner| (DryRunPurpose::Pod, owner));
        let is_due = |pool: &&Arc<Owner>| {
            let known = self.validity.as_ref().filter(|known| known.key == validity_key(pool));
            checks_validity && known.is_none_or(|known| clock.has_reached(known.next))
        };
        let pool = view.pool.object.as_ref().filter(is_due).map(|pool| (DryRunPurpose::Validity, pool));
        pods.chain(pool).map(|(purpose, owner)| DryRun { purpose, owner: Arc::clone(owner) }).collect()
    }

    /// The verdicts alone, for deciding on a removal once more.
    pub fn verdicts(&self) -> Self {
        let copy = |(template, tried): (&CompactString, &Tried)| {
            (template.clone(), Tried { result: tried.result.clone(), next: tried.next })
        };
        Self { pods: self.pods.iter().map(copy).collect(), ..Self::default() }
    }
}
