//! The names of runner-gate's own label and annotations.

/// With the value `true`, this label makes a Pod or Job a runner.
pub const RUNNER_LABEL: &str = "runner-gate.io/runner";
pub const IGNORE: &str = "runner-gate.io/ignore";
pub const CONTAINER: &str = "runner-gate.io/container";
pub const RESTART_POLICY: &str = "runner-gate.io/restart-policy";
pub const CLEANUP: &str = "runner-gate.io/cleanup";
/// Marks the pods of our own dry runs. It has no effect on a real request.
pub const DRY_RUN: &str = "runner-gate.io/dry-run";
/// With the value `true` on a pool, these ask for trials, for protection of its jobs, and for log text in its report.
pub const TRIAL: &str = "runner-gate.io/trial";
pub const PROTECT_JOBS: &str = "runner-gate.io/protect-jobs";
pub const KEEP_LOG_TEXT: &str = "runner-gate.io/keep-log-text";
/// This label marks the pod of a trial, and says who made it: `try` or `watcher`.
pub const TRIAL_BY: &str = "runner-gate.io/trial-by";
/// With the value `true`, this label marks the pods whose job is protected.
pub const BUSY: &str = "runner-gate.io/busy";

/// The labels and annotations that users write or select by.
#[cfg(test)]
pub const PUBLIC: &[&str] =
    &[RUNNER_LABEL, IGNORE, CONTAINER, RESTART_POLICY, CLEANUP, TRIAL, TRIAL_BY, PROTECT_JOBS, KEEP_LOG_TEXT, BUSY];

/// The container that is the runner, unless [`CONTAINER`] names another.
pub const RUNNER: &str = "runner";

/// Whether a value of [`CLEANUP`] switches clean-up off. Anything but `on` does, since a slip must not cause a removal.
pub fn stops_cleanup(value: Option<&str>) -> bool {
    value.is_some_and(|value| value != "on")
}
