//! Keeps drains off busy runners: their pods get a label, which a `PodDisruptionBudget` in their namespace selects.
//!
//! Every replica follows the jobs ([`registry`]), [`jobs`] decides, and the leader writes ([`writer`], [`budget`]).

pub mod budget;
mod jobs;
pub mod registry;
pub mod writer;
