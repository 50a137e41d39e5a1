//! What is kept of the cluster's objects: the few fields that decisions need. Env values are not among them.

mod event;
mod owner;
mod pod;

pub use event::{COMPONENT, DENY_ACTION, Event};
pub use owner::{NOTE_MARK, Owner};
pub use pod::{Container, ContainerKind, Exit, Pod, STARTING, State};

use jiff::Timestamp;
use serde_json::Value;

use crate::model::annotations;
use crate::model::json::Json;
use crate::model::kind::Kind;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// An object's claim to have a controller. Anyone can write one, so see [`Store::controller`].
#[derive(Clone, Debug)]
pub struct ControllerRef {
    pub kind: Option<Kind>,
    pub name: String,
    pub uid: String,
}

/// What pods and their owners have in common.
#[derive(Clone, Debug)]
pub struct Meta {
    pub id: Id,
    pub version: String,
    pub created: Timestamp,
    /// When its deletion began.
    pub deleting: Option<Timestamp>,
    /// Whether it carries a finalizer with which ARC deregisters a runner.
    pub deregisters: bool,
    pub controller: Option<ControllerRef>,
    pub cleanup_off: bool,
}

impl Meta {
    pub fn read(kind: Kind, object: &Value) -> Self {
        const REGISTRATION: [&str; 2] =
            ["ephemeralrunner.actions.github.com/runner-registration-finalizer", "actions.summerwind.dev/runner-pod"];
        let metadata = &object["metadata"];
        let controller = metadata["ownerReferences"].items().iter().find(|owner| owner["controller"] == true);
        Self {
            id: Id {
                kind,
                namespace: metadata["namespace"].owned(),
                name: metadata["name"].owned(),
                uid: metadata["uid"].owned(),
            },
            version: metadata["resourceVersion"].owned(),
            created: metadata["creationTimestamp"].time().unwrap_or_default(),
            deleting: metadata["deletionTimestamp"].time(),
            deregisters: metadata["finalizers"].items().iter().any(|name| REGISTRATION.contains(&name.text())),
            controller: controller.map(|owner| ControllerRef {
                kind: Kind::of(owner["apiVersion"].text(), owner["kind"].text()),
                name: owner["name"].owned(),
                uid: owner["uid"].owned(),
            }),
            cleanup_off: stops_cleanup(metadata),
        }
    }
}

/// Whether this `metadata` switches clean-up off.
pub fn stops_cleanup(metadata: &Value) -> bool {
    annotations::stops_cleanup(metadata["annotations"][annotations::CLEANUP].as_str())
}

#[derive(Clone, Debug, Default)]
pub struct Condition {
    pub holds: bool,
    pub reason: String,
    pub message: String,
    pub since: Option<Timestamp>,
}

impl Condition {
    /// The condition of this type, unless it is absent or `Unknown`.
    pub fn read(object: &Value, name: &str) -> Option<Self> {
        let found = object["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == name && condition["status"] != "Unknown")?;
        Some(Self {
            holds: found["status"] == "True",
            reason: found["reason"].owned(),
            message: found["message"].message(),
            since: found["lastTransitionTime"].time(),
        })
    }
}
