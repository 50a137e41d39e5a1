//! Starts one real pod of a scale set's template, and tells whether a runner can start in it.
//!
//! `runner-gate try` and the watcher's trials share all of this. [`pod`] builds the pod, [`steps`] and [`judge`] read it
//! with no I/O, and [`run`] makes the calls.

mod diagnosis;
mod judge;
mod pod;
mod run;
mod steps;
#[cfg(test)]
mod tests;

pub use self::judge::Verdict;
pub use self::pod::{Goal, SCALE_SET, TrialPod, has_expired};
pub use self::run::{Progress, Trial};
