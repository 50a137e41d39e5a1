//! Objects that are at hand, such as those among the inputs of `check`. They count as existing.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Evidence, ValidationRequest};
use crate::config::Config;
use crate::model::capacity::{Candidate, Capacity, Sight};
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::lookup::{Found, Lookup};

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// By kind and name, each with its namespace. An empty namespace stands for any.
    objects: HashMap<(Kind, String), Vec<(String, Value)>>,
    /// `None` stands for one that cannot be read.
    node_pools: Vec<Option<Arc<Candidate>>>,
}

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
        self.objects.entry((kind, name.to_owned())).or_default().push((namespace.to_owned(), lookup.trim(object)));
    }

    /// Any object but a NodePool of Karpenter is ignored.
    pub fn insert_node_pool(&mut self, object: &Value) {
        if Kind::of(object["apiVersion"].text(), object["kind"].text()) == Some(Kind::NodePool) {
            self.node_pools.push(Candidate::node_pool(object).map(Arc::new));
        }
    }

    /// The `capacity` with the NodePools at hand. `None` if one of those cannot be read.
    pub fn add_node_pools(&self, mut capacity: Capacity) -> Option<Capacity> {
        capacity.candidates.extend(self.node_pools.iter().cloned().collect::<Option<Vec<_>>>()?);
        Some(capacity)
    }

    /// What the NodePools at hand show by themselves of where an object of this kind can run.
    pub fn capacity(&self, kind: Kind) -> Option<Capacity> {
        let is_compared = Capacity::is_compared_with(kind) && !self.node_pools.is_empty();
        is_compared.then(|| self.add_node_pools(Capacity { candidates: Vec::new(), sight: Sight::Files })).flatten()
    }

    /// The object, if it is at hand. What is not may still exist, so this never says that something is missing.
    pub fn answer(&self, lookup: &Lookup, namespace: &str) -> Option<Vec<Value>> {
        let (Lookup::Named(_, name) | Lookup::Content(name)) = lookup else { return None };
        let candidates = self.objects.get(&(lookup.kind(), name.clone()))?;
        let exact = candidates.iter().rfind(|(own, _)| own == namespace);
        let (_, object) =
            exact.or_else(|| candidates.iter().rfind(|(own, _)| own.is_empty() || namespace.is_empty()))?;
        Some(vec![object.clone()])
    }

    /// The findings by the built-in rules and these objects, with no cluster.
    pub fn findings(&self, validation: &ValidationRequest, namespace: &str, config: &Config) -> Vec<Finding> {
        let lookups = if self.objects.is_empty() { Vec::new() } else { validation.lookups() };
        let answers =
            lookups.into_iter().filter_map(|lookup| self.answer(&lookup, namespace).map(|objects| (lookup, objects)));
        let found = Found { namespace: namespace.to_owned(), objects: answers.collect() };
        let evidence = Evidence { found, capacity: self.capacity(validation.kind), ..Evidence::default() };
        validation.findings_with(&evidence, &Evidence::default(), config)
    }
}
