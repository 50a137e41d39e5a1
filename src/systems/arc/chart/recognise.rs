//! The names and keys by which the chart and its values are known.

pub const NAME: &str = "gha-runner-scale-set";
pub const CONTROLLER: &str = "gha-runner-scale-set-controller";
/// A chart with other values, which is not modelled.
pub const EXPERIMENTAL: &str = "gha-runner-scale-set-experimental";
pub const REPOSITORY: &str = "actions-runner-controller";

/// Top-level keys that no other chart is likely to have.
const OWN_KEYS: [&str; 11] = [
    "githubConfigUrl",
    "githubConfigSecret",
    "githubServerTLS",
    "containerMode",
    "controllerServiceAccount",
    "listenerTemplate",
    "maxRunners",
    "minRunners",
    "runnerGroup",
    "runnerScaleSetName",
    "scaleSetLabels",
];

/// The chart's name in its path or URL.
pub fn name_in(reference: &str) -> &str {
    reference.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

pub fn is_own_key(key: &str) -> bool {
    OWN_KEYS.iter().any(|own| own.eq_ignore_ascii_case(key))
}

/// Whether a file that could not be parsed, or is of an unknown form, may define a scale set.
pub fn is_mentioned_in(text: &str) -> bool {
    let is_key = |key: &&str| text.match_indices(key).any(|(at, _)| text[at + key.len()..].starts_with([':', '"']));
    OWN_KEYS.iter().any(is_key) || text.match_indices(NAME).any(|(at, _)| !text[at + NAME.len()..].starts_with('-'))
}

/// Whether a container's name is the one by which a hook template extends the job's container.
pub fn is_job_container(name: &str) -> bool {
    name == "$job"
}
