//! What all objects have in common: their identity, their owner, and their conditions.

use std::sync::Arc;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::OptionalTime;
use crate::model::annotations;
use crate::model::json::Json;
use crate::model::kind::Kind;

/// Shared, since the store's indexes hold each uid several times.
pub type Uid = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub kind: Kind,
    pub namespace: CompactString,
    pub name: CompactString,
    pub uid: Uid,
}

/// An object's claim to have a controller. Anyone can write one, so it counts only once the owner bears it out.
#[derive(Clone, Debug)]
pub struct ControllerRef {
    pub kind: Option<Kind>,
    pub name: CompactString,
    pub uid: Uid,
}

/// What pods and their owners have in common.
#[derive(Clone, Debug)]
pub struct Meta {
    pub id: Id,
    pub version: CompactString,
    pub created: Timestamp,
    /// When its deletion began.
    pub deleting: OptionalTime,
    /// Whether it carries a finalizer with which its controller deregisters a runner. Its CI system sets this.
    pub deregisters: bool,
    pub controller: Option<ControllerRef>,
    pub cleanup_off: bool,
    /// For a pool: it asks that its busy runners be protected from eviction.
    pub protects_jobs: bool,
}

impl Meta {
    pub fn read(kind: Kind, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let controller = metadata["ownerReferences"].items().iter().find(|owner| owner["controller"] == true);
        // A pod's deletionTimestamp is the end of its grace period.
        let grace = SignedDuration::from_secs(metadata["deletionGracePeriodSeconds"].as_i64().unwrap_or_default());
        Self {
            id: Id {
                kind,
                namespace: metadata["namespace"].text().into(),
                name: metadata["name"].text().into(),
                uid: metadata["uid"].text().into(),
            },
            version: metadata["resourceVersion"].text().into(),
            created: metadata["creationTimestamp"].time().unwrap_or_default(),
            deleting: metadata["deletionTimestamp"].time().map(|due| due.checked_sub(grace).unwrap_or(due)).into(),
            deregisters: false,
            controller: controller.map(|owner| ControllerRef {
                kind: Kind::of(owner["apiVersion"].text(), owner["kind"].text()),
                name: owner["name"].text().into(),
                uid: owner["uid"].text().into(),
            }),
            cleanup_off: stops_cleanup(metadata),
            protects_jobs: metadata["annotations"][annotations::PROTECT_JOBS].text().eq_ignore_ascii_case("true"),
        }
    }

    /// Whether this is an earlier state of the object than `other`. A watch can be behind another one, or behind a write.
    pub fn is_older_than(&self, other: &Self) -> bool {
        let number = |meta: &Self| meta.version.parse::<u128>().ok();
        number(self).zip(number(other)).is_some_and(|(own, other)| own < other)
    }
}

/// Whether this `metadata` switches clean-up off.
pub fn stops_cleanup(metadata: &Value) -> bool {
    annotations::stops_cleanup(metadata["annotations"][annotations::CLEANUP].as_str())
}

pub fn has_finalizer(object: &Value, name: &str) -> bool {
    object["metadata"]["finalizers"].items().iter().any(|finalizer| finalizer == name)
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
