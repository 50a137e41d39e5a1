//! Legacy ARC: a RunnerDeployment owns RunnerReplicaSets, which own Runners; a RunnerSet owns one StatefulSet for each runner.

mod admission;
mod build;
mod outline;
mod parts;
mod reconciliation;

use crate::systems::System;
use crate::systems::{PodLabel, Role};

const RUNNER_LABEL: &str = "actions-runner";

pub struct LegacyArc;

impl System for LegacyArc {
    fn name(&self) -> &'static str {
        "legacyArc"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[PodLabel { key: RUNNER_LABEL, value: None, role: Role::Managed }]
    }
}
