//! Asks the cluster what the rules cannot know: the dry run, and whether referenced objects exist.

mod inspector;
mod known;

pub use inspector::{Inspection, Inspector};
pub use known::Known;
