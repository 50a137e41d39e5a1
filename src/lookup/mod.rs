//! Asks the cluster what the rules cannot know: the dry run, whether referenced objects exist, and which nodes there are.

mod capacity;
mod distribution;
mod inspector;
mod registry;
#[cfg(test)]
mod tests;

pub use inspector::{Inspection, Inspector};
pub use registry::Registries;
