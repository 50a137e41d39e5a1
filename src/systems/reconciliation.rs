//! What reconciliation asks of a CI system.

use super::{CiSystem, Ownership, Pool, Role, System, arc, enabled, labelled, recognise};
use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::observed::{self, Meta, Owner};
use crate::store::Store;
use serde_json::Value;
use std::sync::Arc;

pub trait Reconciliation: System {
    /// The kinds that the watcher follows, each with a label selector, which may be empty.
    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[]
    }

    /// Fills in what an object of a watched kind says of itself.
    fn describe(&self, _object: &Value, _owner: &mut Owner) {}

    /// The pool and owner of one of its pods, and how that runner may be ended.
    fn place_pod(&self, pod: &observed::Pod, _role: Role, _world: &Store) -> Ownership {
        Ownership::reported(Pool::loose(self.name(), &pod.meta), "pods of this CI system are only reported")
    }

    /// The same for an object that should have a pod of its own. `None` for any other.
    fn place_owner(&self, _owner: &Arc<Owner>, _world: &Store) -> Option<Ownership> {
        None
    }

    /// Whether `owner` is something that a person manages.
    fn is_pool(&self, _owner: &Owner) -> bool {
        false
    }
}

/// The system that watches objects of this kind.
pub fn watching(config: &Config, kind: Kind) -> Option<&'static dyn CiSystem> {
    enabled(config).find(|system| system.watched().iter().any(|(watched, _)| *watched == kind))
}

/// Whether a pod label is one by which pods are recognised or placed.
pub fn is_link(config: &Config, key: &str) -> bool {
    arc::POOL_LABELS.contains(&key)
        || enabled(config).any(|system| system.pod_labels().iter().any(|label| label.key == key))
}

fn read_pod(config: &Config, pod: &Value) -> observed::Pod {
    observed::Pod::read(pod, |key| is_link(config, key))
}

fn read_owner(config: &Config, kind: Kind, object: &Value) -> Owner {
    let mut owner = Owner::new(Meta::read(kind, object));
    if let Some(system) = watching(config, kind) {
        system.describe(object, &mut owner);
    }
    owner
}

/// Adds an object of any watched kind to `store`.
pub fn learn(store: &mut Store, config: &Config, kind: Kind, object: &Value, now: jiff::Timestamp) {
    match kind {
        Kind::Pod => store.put_pod(read_pod(config, object), now),
        Kind::Event => match observed::Event::read(object) {
            // A denial carries the labels of the pod, and stands in for it.
            Some(event) if event.denial => {
                let mut metadata = object["metadata"].clone();
                json_patch::merge(&mut metadata, &serde_json::json!({"name": object["involvedObject"]["name"]}));
                store.put_denial(read_pod(config, &serde_json::json!({"metadata": metadata})), event);
            }
            Some(event) => store.put_event(event),
            None => {}
        },
        _ => store.put_owner(read_owner(config, kind, object)),
    }
}

/// The pool and owner of any watched pod. `None` if it is no runner's.
pub fn place(config: &Config, pod: &observed::Pod, store: &Store) -> Option<Ownership> {
    match recognise(config, |key| pod.label(key)) {
        Some((system, label)) => Some(system.place_pod(pod, label.role, store)),
        None => labelled::place_by_job(pod, store),
    }
}
