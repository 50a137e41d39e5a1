//! Every CI system, and which of them an object belongs to.

use serde_json::Value;

use super::fingerprint::field_hashes;
use super::{Admission, Objects, Ownership, PodLabel, Reconciliation, Role, Watched};
use super::{arc, kueue, labelled, legacy_arc, presets, tekton};
use crate::config::Config;
use crate::model::annotations::{KEEP_LOG_TEXT, TRIAL};
use crate::model::kind::Kind;
use crate::model::observed::{Event, Meta, Observed, Owner, Pod, PoolTraits};

/// A system answers the questions of both flows.
pub trait CiSystem: Admission + Reconciliation {}

impl<T: Admission + Reconciliation> CiSystem for T {}

/// The systems that are on. A pod with the labels of several belongs to the first.
pub fn enabled(config: &Config) -> impl Iterator<Item = &'static dyn CiSystem> {
    all().filter(|system| config.enables(system.name()))
}

fn all() -> impl Iterator<Item = &'static dyn CiSystem> {
    let built_in: [&dyn CiSystem; 5] =
        [&arc::ScaleSets, &legacy_arc::LegacyArc, &tekton::Tekton, &labelled::Labelled, &kueue::Kueue];
    built_in.into_iter().chain(presets::ALL.iter().map(|preset| preset as &dyn CiSystem))
}

/// The system that a pod belongs to, and the label that says so.
pub fn recognise<'a>(
    config: &Config,
    label: impl Fn(&str) -> Option<&'a str>,
) -> Option<(&'static dyn CiSystem, PodLabel)> {
    let matches =
        |known: &&PodLabel| label(known.key).is_some_and(|value| known.value.is_none_or(|wanted| wanted == value));
    enabled(config).find_map(|system| Some((system, *system.pod_labels().iter().find(matches)?)))
}

/// The systems that may claim an object of this kind.
pub fn admitting_kind(config: &Config, kind: Kind) -> impl Iterator<Item = &'static dyn Admission> {
    enabled(config).filter(move |system| system.admitted().contains(&kind)).map(|system| system as &dyn Admission)
}

/// The system that checks this object: the first that claims it.
pub fn admitting(config: &Config, kind: Kind, object: &Value) -> Option<&'static dyn Admission> {
    admitting_kind(config, kind).find(|system| system.claims(object))
}

/// The system of this name, whether it is on or not.
pub fn named(name: &str) -> Option<&'static dyn CiSystem> {
    all().find(|system| system.name() == name)
}

pub fn is_watched(config: &Config, kind: Kind) -> bool {
    enabled(config).any(|system| system.watched().iter().any(|watched| watched.kind == kind))
}

/// Whether an owner of this kind can have no pod but the one of its own name.
pub fn shares_name_with_pod(kind: Kind) -> bool {
    all().flat_map(Reconciliation::watched).any(|watched| watched.kind == kind && watched.shares_name_with_pod)
}

/// The system that an object belongs to. Several may watch its kind: then the first that selects it, or else the first.
fn system_of(config: &Config, kind: Kind, object: &Value) -> Option<&'static dyn CiSystem> {
    let first_with = |wanted: &dyn Fn(&Watched) -> bool| {
        enabled(config).find(|system| system.watched().iter().any(|watched| watched.kind == kind && wanted(watched)))
    };
    first_with(&|watched| watched.selects(object)).or_else(|| first_with(&|_| true))
}

/// The key of a pod label, if it is one by which pods are recognised or placed.
pub fn link_label(config: &Config, key: &str) -> Option<&'static str> {
    let keys = |system: &'static dyn CiSystem| {
        system.pod_labels().iter().map(|label| label.key).chain(system.link_labels().iter().copied())
    };
    enabled(config).flat_map(keys).find(|known| *known == key)
}

fn read_pod(config: &Config, object: &Value) -> Box<Pod> {
    let mut pod = Pod::read(object, |key| link_label(config, key));
    for system in enabled(config) {
        system.describe_pod(object, &mut pod);
    }
    Box::new(pod)
}

/// What is kept of an object of any watched kind.
pub fn observe(config: &Config, kind: Kind, object: &Value) -> Option<Observed> {
    Some(match kind {
        Kind::Pod => Observed::Pod(read_pod(config, object)),
        Kind::Event => match Event::read(object)? {
            // A denial carries the labels of the pod, and stands in for it.
            event if event.denial => {
                let mut metadata = object["metadata"].clone();
                json_patch::merge(&mut metadata, &serde_json::json!({"name": object["involvedObject"]["name"]}));
                Observed::Denial(read_pod(config, &serde_json::json!({"metadata": metadata})), event)
            }
            event => Observed::Event(event),
        },
        _ => {
            let system = system_of(config, kind, object)?;
            let mut owner = Owner::new(Meta::read(kind, object), system.name());
            system.describe(object, &mut owner);
            if system.is_pool(&owner) {
                let is_asked = |key: &str| object["metadata"]["annotations"][key] == "true";
                owner.pool = Some(Box::new(PoolTraits {
                    keeps_log_text: is_asked(KEEP_LOG_TEXT),
                    wants_trials: is_asked(TRIAL),
                    template_fields: field_hashes(&object["spec"]["template"]),
                    template_change: None,
                    has_plain_name: system.has_plain_name(kind),
                }));
            }
            Observed::Owner(Box::new(owner))
        }
    })
}

/// The pool and owner of any watched pod. `None` if it is no runner's.
pub fn place(config: &Config, pod: &Pod, objects: &dyn Objects) -> Option<Ownership> {
    if let Some((system, label)) = recognise(config, |key| pod.label(key)) {
        return Some(system.place_pod(pod, label.role, objects));
    }
    let owner = objects.controller(&pod.meta, pod.meta.controller.as_ref()?.kind?)?;
    let system = named(owner.system)?;
    let is_selected = pod.label(system.unmarked_pods(owner)?) == Some(&owner.meta.id.uid);
    is_selected.then(|| system.place_pod(pod, Role::Labelled, objects))
}
