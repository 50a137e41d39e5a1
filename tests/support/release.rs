//! Which binary and chart are tried.

use std::path::PathBuf;

use super::project_path;

#[derive(Clone)]
pub struct Release {
    pub binary: PathBuf,
    pub chart: PathBuf,
}

impl Release {
    /// This checkout, with the binary that `RUNNER_GATE_TEST_BINARY` names or else the one that cargo has just built.
    pub fn built() -> Self {
        let binary = path_in("RUNNER_GATE_TEST_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_runner-gate").into());
        Self { binary, chart: project_path("manifests/chart") }
    }

    /// The checkout that `RUNNER_GATE_TEST_RELEASE` names, in which `cargo build --profile bench` has been run.
    pub fn earlier() -> Option<Self> {
        let checkout = path_in("RUNNER_GATE_TEST_RELEASE")?;
        Some(Self { binary: checkout.join("target/release/runner-gate"), chart: checkout.join("manifests/chart") })
    }
}

/// The path is made absolute, because the binary runs in a folder of its own.
fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(variable).filter(|value| !value.is_empty())?);
    Some(path.canonicalize().unwrap_or_else(|error| panic!("{variable}: {}: {error}", path.display())))
}
