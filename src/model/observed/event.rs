//! Kubernetes Events: those that are read, and the reasons of our own.

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use super::Uid;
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
    pub name: String,
    /// The uid of the object that it is about, or a [`claim_key`].
    pub about: Uid,
    /// Empty if it is about the whole object.
    pub container: CompactString,
    pub reason: CompactString,
    pub message: String,
    pub first: Timestamp,
    pub last: Timestamp,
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
        let first = time(&[&event["firstTimestamp"], &event["eventTime"], &event["lastTimestamp"], created])?;
        let about = &event["involvedObject"];
        let path = about["fieldPath"].text();
        Some(Self {
            name: event["metadata"]["name"].owned(),
            about: if about["kind"] == Kind::PersistentVolumeClaim.name() {
                claim_key(event["metadata"]["namespace"].text(), about["name"].text())
            } else {
                about["uid"].text().into()
            },
            container: path.split_once('{').map_or("", |(_, name)| name.trim_end_matches('}')).into(),
            reason: event["reason"].text().into(),
            message: event["message"].message(),
            first,
            last: time(&[&event["series"]["lastObservedTime"], &event["lastTimestamp"]]).unwrap_or(first),
            count: event["series"]["count"].as_i64().or(event["count"].as_i64()).unwrap_or(1),
            denial: ours,
        })
    }
}
