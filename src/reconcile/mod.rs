//! Reconciliation: one pool's objects and the time come in, and a plan goes out.
//!
//! It is one pass. [`facts`] are what is so, [`diagnose`] says what is wrong with each runner, and [`readiness`] whether the
//! pool serves its jobs. [`removal`] and [`budget`] decide on clean-up, and [`history`], [`report`] and [`notices`] record it all.

mod action;
mod budget;
mod diagnose;
mod dry_run;
mod facts;
mod failures;
mod history;
mod marks;
mod notices;
mod plan;
mod readiness;
mod removal;
pub mod report;
mod rivals;
mod state;
#[cfg(test)]
mod tests;
pub mod timings;
mod trial;
mod verdict;
pub mod wording;

pub use self::action::Action;
pub use self::dry_run::{DryRun, DryRunOutcome, DryRunPurpose, DryRunResult};
pub use self::facts::logs::{LogRead, LogRequest};
pub use self::facts::pool::{PoolView, Role, Visibility};
pub use self::facts::runner::Runner;
pub use self::history::Observation;
pub use self::notices::Notice;
pub use self::plan::{Inputs, Plan, plan};
pub use self::removal::CleanupDecision;
pub use self::report::readiness::NOT_SEEN;
pub use self::state::PoolState;
pub use self::trial::{PodInspection, TrialOutcome, TrialRequest, TrialResult, inspect_pod};
