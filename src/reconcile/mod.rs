//! Reconciliation: one pool's objects and the time come in, and a plan goes out.

mod budget;
mod cleanup;
mod containers;
mod deaths;
mod diagnose;
mod dry_run;
mod kubelet_messages;
mod notices;
mod plan;
mod podless;
mod readiness;
pub mod report;
mod runners;
mod scheduling;
mod state;
mod streak;
#[cfg(test)]
mod tests;
mod view;

pub use self::cleanup::CleanupDecision;
pub use self::dry_run::{DryRun, DryRunOutcome, DryRunPurpose, DryRunResult};
pub use self::notices::Notice;
pub use self::plan::{Action, Inputs, Role, Visibility, plan};
pub use self::readiness::NOT_SEEN;
pub use self::runners::diagnose_runners;
pub use self::state::PoolState;
pub use self::view::{PoolView, Runner};
