//! The rows of `model::presets` as CI systems. They get pod checks and reports, and no clean-up.

use std::sync::LazyLock;

use super::{Admission, PodLabel, Reconciliation, Role, System};
use crate::model::presets;

pub struct Preset {
    row: &'static presets::Preset,
    label: PodLabel,
}

pub static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let label = |key| PodLabel { key, value: None, role: Role::Managed };
    presets::ALL.iter().map(|row| Preset { row, label: label(row.label) }).collect()
});

impl System for Preset {
    fn name(&self) -> &'static str {
        self.row.name
    }

    fn pod_labels(&self) -> &[PodLabel] {
        std::slice::from_ref(&self.label)
    }
}

impl Admission for Preset {}

impl Reconciliation for Preset {}
