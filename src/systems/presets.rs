//! CI systems that are known only by a label on their pods. They get pod checks and reports, and no clean-up.

use std::sync::LazyLock;

use super::{Admission, PodLabel, Reconciliation, Role, System};

/// Each preset's name in the config, with the label key that marks its pods.
pub const PRESETS: &[(&str, &str)] = &[
    ("gitlab", "job.runner.gitlab.com/pod"),
    ("buildkite", "buildkite.com/job-uuid"),
    ("argo", "workflows.argoproj.io/workflow"),
    ("jenkins", "jenkins/label"),
    ("woodpecker", "woodpecker-ci.org/task-uuid"),
];

pub struct Preset {
    name: &'static str,
    label: PodLabel,
}

pub static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    PRESETS
        .iter()
        .map(|(name, key)| Preset { name, label: PodLabel { key, value: None, role: Role::Managed } })
        .collect()
});

impl System for Preset {
    fn name(&self) -> &'static str {
        self.name
    }

    fn pod_labels(&self) -> &[PodLabel] {
        std::slice::from_ref(&self.label)
    }
}

impl Admission for Preset {}

impl Reconciliation for Preset {}

#[cfg(test)]
mod tests {
    #[test]
    fn the_config_knows_each_preset() {
        assert!(super::PRESETS.iter().map(|(name, _)| name).eq(crate::config::PRESETS));
    }
}
