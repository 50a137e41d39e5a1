//! ARC scale sets: AutoscalingRunnerSet, which owns an EphemeralRunnerSet, which owns EphemeralRunners, each with one pod.

pub(super) mod admission;
pub mod chart;
mod details;
pub(super) mod logs;
mod outline;
mod reconciliation;
mod release;

use crate::systems::System;
use crate::systems::{PodLabel, Role};

const RUNNER_LABEL: &str = "actions-ephemeral-runner";
const WORKFLOW_LABEL: &str = "runner-pod";
/// The labels with which a listener names its scale set.
pub const POOL_LABELS: [&str; 2] = ["actions.github.com/scale-set-namespace", "actions.github.com/scale-set-name"];

pub struct ScaleSets;

impl System for ScaleSets {
    fn name(&self) -> &'static str {
        "scaleSets"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[
            PodLabel { key: RUNNER_LABEL, value: Some("True"), role: Role::ScaleSetRunner },
            PodLabel {
                key: "app.kubernetes.io/component",
                value: Some("runner-scale-set-listener"),
                role: Role::Helper,
            },
            PodLabel { key: WORKFLOW_LABEL, value: None, role: Role::Helper },
        ]
    }
}
