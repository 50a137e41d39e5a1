//! A pod's state.

use compact_str::CompactString;
use serde_json::Value;

use super::{Condition, Container, Meta, OptionalTime};
use crate::model::annotations;
use crate::model::json::{Json, MESSAGE_LIMIT};
use crate::model::kind::Kind;
use crate::model::pod::RestartPolicy;
use crate::model::protection::Marks;
use crate::model::text;

/// The pod condition that we write.
pub const STARTING: &str = "runner-gate.io/Starting";

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Pod {
    pub meta: Meta,
    /// Those that tie it to a CI system, a pool or an owner.
    pub labels: Box<[(&'static str, CompactString)]>,
    /// The value of the annotation that names the runner container.
    pub named_runner: Option<Box<str>>,
    pub restart_policy: RestartPolicy,
    pub phase: CompactString,
    /// The pod's own `reason`, such as `Evicted`.
    pub reason: CompactString,
    /// That reason with the pod's `message`.
    pub verdict: Box<str>,
    /// The names of its scheduling gates, while it has any.
    pub gates: Option<Box<str>>,
    /// When it was first seen without its scheduling gates. The pod itself does not say.
    pub released: OptionalTime,
    /// When it was bound to its node.
    pub scheduled: OptionalTime,
    /// When the first of its containers started, and the init container that took longest.
    pub first_start: OptionalTime,
    pub slowest_init: Option<CompactString>,
    /// Whether its owner was being deleted when its own deletion was first seen.
    pub left_after_owner: bool,
    /// A queue holds or once held it. The queue's system sets this.
    pub queue_managed: bool,
    /// Its containers wait for a signal before they do any work, so one that runs is not working. Its CI system sets this.
    pub awaits_signal: bool,
    /// Why deleting it would not help. Any system may set this.
    pub undeletable: Option<&'static str>,
    /// Empty if it has none, or only its status shows that it has one.
    pub node: CompactString,
    pub has_node: bool,
    /// A node is being freed or provisioned for it.
    pub node_coming: bool,
    pub sandbox_ready: bool,
    /// Its `Ready` condition is false.
    pub not_ready: bool,
    /// Since when its node has not answered. The control plane then marks the pod not ready, and leaves its containers ready.
    pub node_silent: OptionalTime,
    /// The end of its grace period, while it is being deleted and the kubelet has not confirmed that it has stopped.
    pub deletion_due: OptionalTime,
    /// The `PodScheduled` condition, while it is false.
    pub unscheduled: Option<Box<Condition>>,
    /// The `DisruptionTarget` condition, while it is true.
    pub disruption: Option<Box<Condition>>,
    /// Our own condition, while it is false.
    pub blocked: Option<Box<Condition>>,
    /// The names of its volume claims, while it has no node.
    pub claims: Box<[CompactString]>,
    pub containers: Box<[Container]>,
    pub protection: Marks,
}

impl Pod {
    /// `link` gives the key of each label that is to be kept.
    pub fn read(pod: &Value, link: impl Fn(&str) -> Option<&'static str>) -> Self {
        let (metadata, spec, status) = (&pod["metadata"], &pod["spec"], &pod["status"]);
        let meta = Meta::read(Kind::Pod, pod);
        let labels = metadata["labels"].as_object().into_iter().flatten();
        let condition = |name, holds| Condition::read(pod, name).filter(|condition| condition.holds == holds);
        let verdict: Vec<&str> =
            [status["reason"].text(), status["message"].text()].into_iter().filter(|part| !part.is_empty()).collect();
        let has_node = !spec["nodeName"].text().is_empty()
            || !status["containerStatuses"].items().is_empty()
            || condition("PodScheduled", true).is_some();
        let is_stopping = metadata["deletionGracePeriodSeconds"].as_i64().is_some_and(|grace| grace > 0);
        let gates: Vec<&str> = spec["schedulingGates"].items().iter().map(|gate| gate["name"].text()).collect();
        let (not_ready, disruption) = (condition("Ready", false), condition("DisruptionTarget", true));
        let statuses = status["containerStatuses"].items();
        let should_be_ready = !statuses.is_empty()
            && statuses.iter().all(|container| container["ready"] == true)
            && spec["readinessGates"].items().is_empty()
            && condition("ContainersReady", false).is_none();
        let is_stopped = meta.deleting.is_some() || disruption.is_some() || !status["reason"].text().is_empty();
        Self {
            labels: labels.filter_map(|(key, value)| Some((link(key)?, value.text().into()))).collect(),
            named_runner: metadata["annotations"][annotations::CONTAINER].as_str().map(Box::from),
            restart_policy: RestartPolicy::from_name(spec["restartPolicy"].text()).unwrap_or(RestartPolicy::Always),
            phase: status["phase"].text().into(),
            reason: status["reason"].message().into(),
            verdict: text::cut(&verdict.join(": "), MESSAGE_LIMIT).into(),
            gates: (!gates.is_empty()).then(|| text::cut(&gates.join(", "), MESSAGE_LIMIT).into()),
            scheduled: condition("PodScheduled", true).and_then(|condition| condition.since).into(),
            first_start: OptionalTime::NONE,
            slowest_init: None,
            left_after_owner: false,
            released: OptionalTime::NONE,
            queue_managed: false,
            awaits_signal: false,
            undeletable: None,
            node: spec["nodeName"].text().into(),
            has_node,
            node_coming: !status["nominatedNodeName"].text().is_empty()
                || metadata["annotations"].get("autoscaling.x-k8s.io/consume-provisioning-request").is_some(),
            sandbox_ready: condition("PodReadyToStartContainers", true).is_some(),
            not_ready: not_ready.is_some(),
            node_silent: not_ready.filter(|_| should_be_ready).and_then(|condition| condition.since).into(),
            deletion_due: metadata["deletionTimestamp"].time().filter(|_| is_stopping).into(),
            unscheduled: condition("PodScheduled", false).map(Box::new),
            disruption: disruption.map(Box::new),
            blocked: condition(STARTING, false).map(Box::new),
            claims: if has_node { Box::default() } else { claims(&meta.id.name, spec) },
            containers: Container::read_all(pod, is_stopped),
            protection: Marks::read(metadata),
            meta,
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(known, _)| *known == key).map(|(_, value)| value.as_str())
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether something other than the pod itself or its controller has ended it: a drain, preemption, or its node.
    pub fn is_disrupted(&self) -> bool {
        self.disruption.is_some()
            || matches!(self.reason.as_str(), "Evicted" | "Preempting" | "Terminated" | "Shutdown" | "NodeShutdown")
    }
}

fn claims(pod_name: &str, spec: &Value) -> Box<[CompactString]> {
    let claim = |volume: &Value| {
        if volume["ephemeral"].is_object() {
            return Some(format!("{pod_name}-{}", volume["name"].text()).into());
        }
        volume["persistentVolumeClaim"]["claimName"].as_str().map(CompactString::from)
    };
    spec["volumes"].items().iter().filter_map(claim).collect()
}
