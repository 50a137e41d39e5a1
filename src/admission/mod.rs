//! Review in, verdict and patch out.
//!
//! [`Case`] is the one way to a verdict, for the webhook, `check` and the watcher alike. The cluster's part is
//! gathered elsewhere and handed in as [`Evidence`].

mod case;
mod evidence;
mod judge;
mod mutate;
mod policy_fields;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod response;
mod review;
mod size;
mod subject;
#[cfg(test)]
mod tests;
mod update;

pub use case::Case;
pub use evidence::{Answer, Evidence, retry};
pub use mutate::mutate;
pub use response::{Outcome, Verdict};
pub use review::Review;
pub use size::Size;
pub use subject::Subject;
