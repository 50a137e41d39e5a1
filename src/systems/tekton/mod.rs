//! Tekton: PipelineRuns make TaskRuns, each with one pod.

mod admission;
mod cancel;
mod reconciliation;
mod runs;

use crate::systems::System;
use crate::systems::{PodLabel, Role};

const RUN_LABEL: &str = "tekton.dev/taskRun";

pub struct Tekton;

impl System for Tekton {
    fn name(&self) -> &'static str {
        "tekton"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[PodLabel { key: RUN_LABEL, value: None, role: Role::Managed }]
    }
}
