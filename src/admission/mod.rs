//! Review in, verdict and patch out.
//!
//! [`ValidationRequest`] is the one way to a verdict, for the webhook, `check` and the watcher alike. The cluster's part is
//! gathered elsewhere and handed in as [`Evidence`].

mod evidence;
mod hook_template;
mod install;
mod known;
mod mutate;
mod object;
mod policy_fields;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod request;
mod response;
mod review;
mod size;
#[cfg(test)]
mod tests;
mod update;
mod validate;

pub use evidence::{Answer, Evidence, retry};
pub use known::Known;
pub use mutate::mutate;
pub use object::AdmittedObject;
pub use request::ValidationRequest;
pub use response::{Outcome, Verdict};
pub use review::Review;
pub use size::Size;
