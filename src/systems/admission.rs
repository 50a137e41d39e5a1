//! What admission asks of a CI system.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use super::{Object, System, Template};
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::Lookups;
use crate::model::pod::{Map, RestartPolicy};

/// When a template's `restartPolicy` is ours to set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defaulting {
    /// Only when it is unset, so that what its author wrote stays. An update counts if it changes the template anyway.
    WhenUnset,
    /// When it is unset or `Always`, and only as the object is created.
    OnCreate,
}

/// A chart's first install, of which an object is part.
#[derive(Clone, Debug)]
pub struct Install {
    /// The installer answers a denial by uninstalling, with no person to stop it.
    pub uninstalls_on_failure: bool,
    /// What a person should do after a denial.
    pub how_to_retry: Option<String>,
}

pub trait Admission: System {
    /// The kinds whose templates it checks. Several systems may list one kind.
    fn admitted(&self) -> &'static [Kind] {
        &[]
    }

    /// Whether this object of an admitted kind is its own.
    fn claims(&self, _object: &Value) -> bool {
        true
    }

    /// The pods that the object would become. They are moved out of it, and its other settings stay.
    fn templates(&self, _object: &mut Object) -> Vec<Template> {
        Vec::new()
    }

    /// Whether it puts those pods together from many fields.
    fn builds_pods(&self) -> bool {
        false
    }

    /// The labels that its controller gives a pod beside those of the template. Policies may select by them.
    fn added_labels(&self, _object: &Object, _namespace: &str) -> Map {
        Map::new()
    }

    /// The same for annotations, by which injectors are often asked for a sidecar or a volume.
    fn added_annotations(&self, _object: &Object) -> Map {
        Map::new()
    }

    /// The findings in the object's settings that depend on other objects.
    fn check_references(&self, _object: &Object, _lookups: &Lookups<'_>) -> Vec<Finding> {
        Vec::new()
    }

    /// What time has done to the object and its first template. With no `now`, only what is so already.
    fn check_age(&self, _object: &Object, _template: &Template, _now: Option<Timestamp>) -> Option<Finding> {
        None
    }

    /// What is wrong with a change, although the new object is right by itself.
    fn check_change(&self, _old: &Object, _new: &Object) -> Option<Finding> {
        None
    }

    /// Whether this change, to an object of any system, is a controller's own work.
    fn is_controller_update(&self, _old: &Object, _new: &Object) -> bool {
        false
    }

    /// For an object that is being created, the install that it is part of.
    fn install(&self, _object: &Object, _namespace: &str) -> Option<Install> {
        None
    }

    fn defaulting(&self, _kind: Kind) -> Option<Defaulting> {
        None
    }

    /// The only `restartPolicy` with which this object is valid.
    fn required_policy(&self, _object: &Value) -> Option<RestartPolicy> {
        None
    }
}

impl fmt::Debug for dyn Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
