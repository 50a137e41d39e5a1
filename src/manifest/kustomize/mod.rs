//! What the kustomizations among the inputs make of the objects among them.
//!
//! A base is checked as its overlays leave it, and a patch together with its base, since neither need be whole.
//! `src/check/tests/kustomize.rs` holds this to the real kustomize. What is not modelled leaves a [`Doubt`] on each
//! object that it could change.

mod build;
mod deployer;
mod generators;
mod merge;
mod operations;
mod overlays;
mod patches;
mod replacements;
mod target;
mod transform;
mod variant;

pub use overlays::apply;
pub use variant::{Doubt, Overlays, Variant};
