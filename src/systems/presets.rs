//! CI systems that are known only by a label on their pods. They get pod checks and reports, and no clean-up.

use std::sync::LazyLock;

use super::{Admission, PodLabel, Reconciliation, Role, System};
use crate::config::PRESETS;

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
