//! `--fix` and `--diff`: which of a report's edits to make, and the files as they are afterwards.

mod diff;
mod edits;
mod plan;

pub use diff::diff;
pub use plan::{Plan, plan};
