//! What both flows need to know of a CI system: its name, and the labels of its pods.

use super::template::Role;

/// A label by which a system's pods are known.
#[derive(Clone, Copy, Debug)]
pub struct PodLabel {
    pub key: &'static str,
    /// `None` takes any value.
    pub value: Option<&'static str>,
    pub role: Role,
}

impl PodLabel {
    pub fn selector(&self) -> String {
        self.value.map_or_else(|| self.key.to_owned(), |value| format!("{}={value}", self.key))
    }
}

pub trait System: Sync {
    /// Its switch in the config.
    fn name(&self) -> &'static str;

    /// The labels that mark its pods.
    fn pod_labels(&self) -> &[PodLabel] {
        &[]
    }
}
