//! Any Pod or Job with the label `runner-gate.io/runner: "true"`.

mod admission;
mod reconciliation;

use crate::model::annotations::RUNNER_LABEL;
use crate::systems::System;
use crate::systems::{PodLabel, Role};

pub struct Labelled;

impl System for Labelled {
    fn name(&self) -> &'static str {
        "labelled"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[PodLabel { key: RUNNER_LABEL, value: Some("true"), role: Role::Labelled }]
    }
}
