//! One module for each CI system: what it recognises, the pod that its template becomes, and how a runner is ended.

mod fingerprint;
pub mod kueue;
mod labelled;
mod legacy_arc;
mod ownership;
mod presets;
mod scale_sets;
mod tekton;
mod template;

use std::sync::Arc;

use serde_json::Value;

pub use self::fingerprint::fingerprint;
pub use self::labelled::JOB_PODS;
pub use self::ownership::{Ownership, Pool, RemovalMethod};
pub use self::template::{Object, Role, Template, template_root};
use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::observed::{self, Meta, Owner};
use crate::store::Store;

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

    /// The kinds whose templates it checks.
    fn admitted(&self) -> &'static [Kind] {
        &[]
    }

    /// The pods that an object of an admitted kind would become. None if the object is not a runner's.
    fn templates(&self, _object: Object) -> Vec<Template> {
        Vec::new()
    }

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

/// The systems that are on. A pod with the labels of several belongs to the first.
pub fn enabled(config: &Config) -> impl Iterator<Item = &'static dyn System> {
    let built_in: [&dyn System; 5] =
        [&scale_sets::ScaleSets, &legacy_arc::LegacyArc, &tekton::Tekton, &labelled::Labelled, &kueue::Kueue];
    built_in
        .into_iter()
        .chain(presets::ALL.iter().map(|preset| preset as &dyn System))
        .filter(|system| config.enables(system.name()))
}

/// The system that a pod belongs to, and the label that says so.
pub fn recognise<'a>(
    config: &Config,
    label: impl Fn(&str) -> Option<&'a str>,
) -> Option<(&'static dyn System, PodLabel)> {
    let matches =
        |known: &&PodLabel| label(known.key).is_some_and(|value| known.value.is_none_or(|wanted| wanted == value));
    enabled(config).find_map(|system| Some((system, *system.pod_labels().iter().find(matches)?)))
}

/// The system that checks objects of this kind.
pub fn admitting(config: &Config, kind: Kind) -> Option<&'static dyn System> {
    enabled(config).find(|system| system.admitted().contains(&kind))
}

/// The system that watches objects of this kind.
pub fn watching(config: &Config, kind: Kind) -> Option<&'static dyn System> {
    enabled(config).find(|system| system.watched().iter().any(|(watched, _)| *watched == kind))
}

/// Whether a pod label is one by which pods are recognised or placed.
pub fn is_link(config: &Config, key: &str) -> bool {
    scale_sets::POOL_LABELS.contains(&key)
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
