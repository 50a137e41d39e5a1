//! Asks the cluster what the rules cannot know: the dry run, and whether referenced objects exist.

mod inspector;
mod registry;

pub use inspector::{Inspection, Inspector};
pub use registry::Registries;
