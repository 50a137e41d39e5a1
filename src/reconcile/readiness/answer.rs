//! The answer to one question about a pool, and the verdict that follows from all of them.

use jiff::Timestamp;

use crate::model::clock::Clock;
use crate::model::diagnosis::Diagnosis;
use crate::reconcile::report::readiness::{NOT_SEEN, Readiness};
use crate::reconcile::timings::SETTLE;
use crate::reconcile::wording;

#[derive(Debug)]
pub enum Answer {
    Pass,
    /// It passes, and this is worth knowing.
    Remark(String),
    /// It would fail if this lasted. Until then a pool that was ready stays so, and a new one is not called ready.
    Pending(String),
    /// What would show it cannot be seen.
    Unseen(String),
    Fail {
        readiness: Readiness,
        diagnosis: Option<Box<Diagnosis>>,
    },
}

impl Answer {
    pub fn fail(diagnosis: Diagnosis) -> Self {
        Self::fail_with(wording::not_ready(&diagnosis, None), diagnosis)
    }

    pub fn fail_with(message: String, diagnosis: Diagnosis) -> Self {
        let readiness = Readiness::new(Some(false), diagnosis.cause.name(), message);
        Self::Fail { readiness, diagnosis: Some(Box::new(diagnosis)) }
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        if let Self::Fail { diagnosis, .. } = self { diagnosis.as_deref() } else { None }
    }
}

/// The worst of the answers, and of equals the first.
pub fn conclude(answers: &[Answer], was_ready: bool) -> (Readiness, Option<&Diagnosis>) {
    let verdicts = answers.iter().map(|answer| match answer {
        Answer::Fail { readiness, diagnosis } => (0, readiness.clone(), diagnosis.as_deref()),
        Answer::Unseen(what) => (1, Readiness::new(None, NOT_SEEN, what), None),
        Answer::Pending(what) if !was_ready => (2, Readiness::new(None, "Pending", what), None),
        Answer::Remark(remark) => (3, Readiness::new(Some(true), "Ready", remark), None),
        Answer::Pass | Answer::Pending(_) => (4, Readiness::new(Some(true), "Ready", ""), None),
    });
    let worst = verdicts.min_by_key(|(rank, ..)| *rank).map(|(_, readiness, diagnosis)| (readiness, diagnosis));
    worst.unwrap_or_else(|| (Readiness::new(None, NOT_SEEN, ""), None))
}

/// Whether the condition follows the verdict now. Watches are not in step, so a change for the worse must hold for a moment.
pub fn settle(
    verdict: &Readiness,
    before: Option<&Readiness>,
    differs_since: &mut Option<Timestamp>,
    clock: &Clock,
) -> bool {
    let is_worse = verdict.ready != Some(true) && before.is_some_and(|before| before.ready != verdict.ready);
    let waits = is_worse && !clock.has_elapsed(*differs_since.get_or_insert(clock.now()), SETTLE);
    if !waits {
        *differs_since = None;
    }
    !waits
}
