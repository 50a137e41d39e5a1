//! The names of runner-gate's own label and annotations.

/// With the value `true`, this label makes a Pod or Job a runner.
pub const RUNNER_LABEL: &str = "runner-gate.io/runner";
pub const IGNORE: &str = "runner-gate.io/ignore";
pub const CONTAINER: &str = "runner-gate.io/container";
pub const RESTART_POLICY: &str = "runner-gate.io/restart-policy";
pub const CLEANUP: &str = "runner-gate.io/cleanup";
/// Marks the pods of our own dry runs. It has no effect on a real request.
pub const DRY_RUN: &str = "runner-gate.io/dry-run";

/// The container that is the runner, unless [`CONTAINER`] names another.
pub const RUNNER: &str = "runner";

/// Whether a value of [`CLEANUP`] switches clean-up off. Anything but `on` does, since a slip must not cause a removal.
pub fn stops_cleanup(value: Option<&str>) -> bool {
    value.is_some_and(|value| value != "on")
}
