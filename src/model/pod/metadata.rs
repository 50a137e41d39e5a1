//! An object's metadata, and selectors of labels.

use serde::de::IgnoredAny;

use super::{Map, Text};

model! {
    struct Metadata {
        name: Text,
        generate_name: Text,
        namespace: Text,
        labels: Map,
        annotations: Map,
        finalizers: Vec<Text>,
        owner_references: Vec<OwnerReference>,
        deletion_timestamp: Option<IgnoredAny>,
    }

    #[derive(Clone, PartialEq, Eq)]
    struct OwnerReference {
        api_version: Text,
        kind: Text,
        name: Text,
        uid: Text,
        controller: bool,
    }

    struct LabelSelector {
        match_labels: Map,
        match_expressions: Vec<Requirement>,
    }

    struct Requirement {
        key: Text,
        operator: Text,
        values: Vec<Text>,
    }
}

impl Metadata {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(Text::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(Text::as_str)
    }
}
