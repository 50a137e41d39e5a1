//! Objects that are at hand, such as those among the inputs of `check`. They count as existing.

use std::collections::HashMap;

use serde_json::Value;

use super::{Evidence, ValidationRequest};
use crate::config::Config;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::{Found, Lookup};

/// By kind and name, each with its namespace. An empty namespace stands for any.
#[derive(Clone, Debug, Default)]
pub struct Known(HashMap<(Kind, String), Vec<(String, Value)>>);

impl Known {
    /// An object of a kind that nothing looks up is ignored.
    pub fn insert(&mut self, kind: &str, namespace: &str, name: &str, object: &Value) {
        let Some(kind) = Kind::find(None, kind) else { return };
        let lookup = if kind == Kind::ConfigMap {
            Lookup::Content(name.to_owned())
        } else {
            Lookup::Named(kind, name.to_owned())
        };
        let namespace = if kind.is_class() { "" } else { namespace };
        self.0.entry((kind, name.to_owned())).or_default().push((namespace.to_owned(), lookup.trim(object)));
    }

    /// The object, if it is at hand. What is not may still exist, so this never says that something is missing.
    pub fn answer(&self, lookup: &Lookup, namespace: &str) -> Option<Vec<Value>> {
        let (Lookup::Named(_, name) | Lookup::Content(name)) = lookup else { return None };
        let candidates = self.0.get(&(lookup.kind(), name.clone()))?;
        let exact = candidates.iter().rfind(|(own, _)| own == namespace);
        let (_, object) =
            exact.or_else(|| candidates.iter().rfind(|(own, _)| own.is_empty() || namespace.is_empty()))?;
        Some(vec![object.clone()])
    }

    /// The findings by the built-in rules and these objects, with no cluster.
    pub fn findings(&self, validation: &ValidationRequest, namespace: &str, config: &Config) -> Vec<Finding> {
        let lookups = if self.0.is_empty() { Vec::new() } else { validation.lookups() };
        let answers =
            lookups.into_iter().filter_map(|lookup| self.answer(&lookup, namespace).map(|objects| (lookup, objects)));
        let found = Found { namespace: namespace.to_owned(), objects: answers.collect() };
        validation.findings_with(&Evidence { found, ..Evidence::default() }, &Evidence::default(), config)
    }
}
