//! Kubernetes Events: those that are read, and the reasons of our own.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use super::Uid;
use crate::model::clock::after;
use crate::model::json::Json;
use crate::model::kind::Kind;

/// The `reportingController` of our own Events.
pub const COMPONENT: &str = "runner-gate";
/// The `action` of the Event with which a replica tells the leader that it denied a pod.
pub const DENY_ACTION: &str = "Deny";

macro_rules! reasons {
    ($($name:ident $event_type:ident $action:ident)*) => {
        /// The `reason` of one of our own Events, which is public.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum EventReason { $($name),* }

        impl EventReason {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            pub fn event_type(self) -> &'static str {
                match self { $(Self::$name => stringify!($event_type)),* }
            }

            pub fn action(self) -> &'static str {
                match self { $(Self::$name => stringify!($action)),* }
            }
        }
    };
}

reasons! {
    FailedCreate Warning Create
    StartBlocked Warning Start
    Recovered Normal Start
    RolloutBlocked Warning Start
    JobInterrupted Warning Run
    PoolNotReady Warning Run
    PoolReady Normal Run
    CleanedUp Normal CleanUp
    WouldCleanUp Normal CleanUp
    CleanupPaused Warning CleanUp
    DeregistrationStalled Warning CleanUp
}

/// Stands for a claim in place of its uid, since a pod knows its claims only by name.
pub fn claim_key(namespace: &str, name: &str) -> Uid {
    format!("claim/{namespace}/{name}").into()
}

#[derive(Clone, Debug)]
pub struct Event {
    /// A hash of its name.
    pub key: u64,
    /// The uid of the object that it is about, or a [`claim_key`].
    pub about: Uid,
    /// Empty if it is about the whole object.
    pub container: CompactString,
    pub reason: CompactString,
    pub message: Arc<str>,
    /// When it was first and last reported, on the API server's clock.
    pub first: Timestamp,
    pub last: Timestamp,
    /// Its place in the order of the API server's writes.
    pub order: u64,
    /// The second of its last report on its reporter's clock, which can be compared only with that reporter's other stamps.
    pub reported: i64,
    pub count: i64,
    /// Whether it records one of our own denials.
    pub denial: bool,
}

impl Event {
    /// Reads a `v1` Event. Our own are left out, but for denials, or they would feed back into the diagnosis.
    pub fn read(event: &Value) -> Option<Self> {
        let ours = event["reportingComponent"] == COMPONENT;
        if ours && event["action"] != DENY_ACTION {
            return None;
        }
        let time = |values: &[&Value]| values.iter().find_map(|value| value.time());
        let created = &event["metadata"]["creationTimestamp"];
        let first_stamp = time(&[&event["firstTimestamp"], &event["eventTime"], &event["lastTimestamp"], created])?;
        let last_stamp = time(&[&event["series"]["lastObservedTime"], &event["lastTimestamp"]]).unwrap_or(first_stamp);
        // The reporter's clock may be wrong, but the time between two of its stamps is not.
        let first = created.time().unwrap_or(first_stamp);
        let last = after(first, last_stamp.duration_since(first_stamp)).max(first);
        let about = &event["involvedObject"];
        let path = about["fieldPath"].text();
        Some(Self {
            key: BuildHasherDefault::<DefaultHasher>::default().hash_one(event["metadata"]["name"].text()),
            about: if about["kind"] == Kind::PersistentVolumeClaim.name() {
                claim_key(event["metadata"]["namespace"].text(), about["name"].text())
            } else {
                about["uid"].text().into()
            },
            container: path.split_once('{').map_or("", |(_, name)| name.trim_end_matches('}')).into(),
            reason: event["reason"].text().into(),
            message: event["message"].message().into(),
            first,
            last,
            order: event["metadata"]["resourceVersion"].text().parse().unwrap_or(u64::MAX),
            reported: last_stamp.as_second(),
            count: event["series"]["count"].as_i64().or(event["count"].as_i64()).unwrap_or(1),
            denial: ours,
        })
    }

    /// Whether this certainly came after another Event of the same reporter.
    pub fn is_after(&self, other: &Self) -> bool {
        self.order >= other.order && self.reported >= other.reported
    }
}
