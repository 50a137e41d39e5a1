//! Installs of ARC's charts among the inputs, each with its values laid over each other as Helm would get them.

mod application_set;
mod argo;
mod find;
mod finder;
mod flux;
mod found;
mod helm;
mod helmfile;
mod layers;
mod recognise;

pub use find::find;
pub use found::{Controller, Extent, Release, Releases, Tool};
pub use recognise::Chart;
