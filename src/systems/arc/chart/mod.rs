//! ARC's `gha-runner-scale-set` chart: which values are its own, what it renders from them, and what it refuses or drops.
//!
//! `src/check/tests/helm.rs` holds all of this to `helm template` with the released charts.

pub mod controller;
mod faults;
mod layers;
mod pod;
mod recognise;
mod registration;
mod render;
mod rendered;
mod values;
mod version;

pub use self::faults::faults;
pub use self::layers::{completed, has_open_names, lacking};
pub use self::recognise::{
    CONTROLLER, EXPERIMENTAL, NAME, REPOSITORY, is_job_container, is_mentioned_in, is_own_key, name_in,
};
pub use self::registration::Registration;
pub use self::render::render;
pub use self::rendered::Rendered;
pub use self::values::{Install, with_hook_template};
pub use self::version::{Version, exact as exact_version};
