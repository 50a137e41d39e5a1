//! A Kubernetes Event about a pod or an owner.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::json::Json;

/// The `reportingController` of our own Events.
pub const COMPONENT: &str = "runner-gate";
/// The `action` of the Event with which a replica tells the leader that it denied a pod.
pub const DENY_ACTION: &str = "Deny";

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    /// The uid of the object that it is about.
    pub about: String,
    /// Empty if it is about the whole object.
    pub container: String,
    pub reason: String,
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
        let path = event["involvedObject"]["fieldPath"].text();
        Some(Self {
            name: event["metadata"]["name"].owned(),
            about: event["involvedObject"]["uid"].owned(),
            container: path.split_once('{').map_or("", |(_, name)| name.trim_end_matches('}')).to_owned(),
            reason: event["reason"].owned(),
            message: event["message"].message(),
            first,
            last: time(&[&event["series"]["lastObservedTime"], &event["lastTimestamp"]]).unwrap_or(first),
            count: event["series"]["count"].as_i64().or(event["count"].as_i64()).unwrap_or(1),
            denial: ours,
        })
    }
}
