//! Which binary and chart are tried.

use std::path::PathBuf;

use super::{BINARY, project_path};

#[derive(Clone)]
pub struct Release {
    pub binary: PathBuf,
    pub chart: PathBuf,
}

impl Release {
    pub fn built() -> Self {
        Self { binary: BINARY.into(), chart: project_path("manifests/chart") }
    }

    /// The checkout that `RUNNER_GATE_TEST_RELEASE` names, in which `cargo build --release` has been run.
    pub fn earlier() -> Option<Self> {
        let checkout = PathBuf::from(std::env::var_os("RUNNER_GATE_TEST_RELEASE")?);
        Some(Self { binary: checkout.join("target/release/runner-gate"), chart: checkout.join("manifests/chart") })
    }
}
