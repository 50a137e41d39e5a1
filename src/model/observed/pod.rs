//! A pod's state.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{Condition, Meta};
use crate::model::annotations;
use crate::model::json::{Json, MESSAGE_LIMIT};
use crate::model::kind::Kind;
use crate::model::pod::RestartPolicy;

/// The pod condition that we write.
pub const STARTING: &str = "runner-gate.io/Starting";

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Pod {
    pub meta: Meta,
    /// Those that tie it to a CI system, a pool or an owner.
    pub labels: Vec<(String, String)>,
    /// The value of the annotation that names the runner container.
    pub named_runner: Option<String>,
    pub restart_policy: RestartPolicy,
    pub phase: String,
    /// The pod's own `reason` and `message`.
    pub verdict: String,
    pub gated: bool,
    /// When it was first seen without its scheduling gates. The pod itself does not say.
    pub released: Option<Timestamp>,
    /// Kueue holds or once held it.
    pub queue_managed: bool,
    pub has_node: bool,
    /// A node is being freed or provisioned for it.
    pub node_coming: bool,
    pub sandbox_ready: bool,
    /// The `PodScheduled` condition, while it is false.
    pub unscheduled: Option<Box<Condition>>,
    /// Our own condition, while it is false.
    pub blocked: Option<Box<Condition>>,
    pub containers: Vec<Container>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerKind {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Regular,
}

#[derive(Clone, Debug)]
pub struct Container {
    pub name: String,
    /// Only kept while it waits, to be taken out of the runtime's messages.
    pub image: String,
    pub kind: ContainerKind,
    pub state: State,
    pub previous: Option<Box<Exit>>,
    pub restarts: i64,
}

#[derive(Clone, Debug)]
pub enum State {
    Waiting { reason: String, message: String },
    Running(Option<Timestamp>),
    Exited(Box<Exit>),
}

/// How a container ended. Its termination message is kept only for start errors: otherwise it is the job's own output.
#[derive(Clone, Debug)]
pub struct Exit {
    pub code: i64,
    pub reason: String,
    pub message: String,
    pub at: Option<Timestamp>,
}

impl Exit {
    fn read(state: &Value) -> Option<Box<Self>> {
        let exit = state.get("terminated").filter(|exit| exit.is_object())?;
        let mut read = Self {
            code: exit["exitCode"].as_i64().unwrap_or_default(),
            reason: exit["reason"].owned(),
            message: String::new(),
            at: exit["finishedAt"].time(),
        };
        if read.is_start_error() {
            read.message = exit["message"].message();
        }
        Some(Box::new(read))
    }

    pub fn is_start_error(&self) -> bool {
        matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }

    /// The kubelet also marks containers as ended that it never created.
    pub fn ran(&self) -> bool {
        !self.is_start_error() && self.reason != "ContainerStatusUnknown"
    }
}

impl Container {
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }

    pub fn exit(&self) -> Option<&Exit> {
        if let State::Exited(exit) = &self.state { Some(exit) } else { None }
    }

    pub fn has_run(&self) -> bool {
        self.is_running() || self.exit().or(self.previous.as_deref()).is_some_and(Exit::ran)
    }
}

impl Pod {
    /// `keeps_label` chooses the labels to keep. A Job's pod keeps all, for the Job's selector.
    pub fn read(pod: &Value, keeps_label: impl Fn(&str) -> bool) -> Self {
        let (metadata, spec, status) = (&pod["metadata"], &pod["spec"], &pod["status"]);
        let meta = Meta::read(Kind::Pod, pod);
        let of_job = meta.controller.as_ref().is_some_and(|claim| claim.kind == Some(Kind::Job));
        let labels = metadata["labels"].as_object().into_iter().flatten().filter(|(key, _)| of_job || keeps_label(key));
        let unmet = |name| Condition::read(pod, name).filter(|condition| !condition.holds).map(Box::new);
        let verdict: Vec<&str> =
            [status["reason"].text(), status["message"].text()].into_iter().filter(|part| !part.is_empty()).collect();
        Self {
            meta,
            labels: labels.map(|(key, value)| (key.clone(), value.owned())).collect(),
            named_runner: metadata["annotations"][annotations::CONTAINER].as_str().map(str::to_owned),
            restart_policy: RestartPolicy::from_name(spec["restartPolicy"].text()).unwrap_or(RestartPolicy::Always),
            phase: status["phase"].owned(),
            verdict: crate::model::text::cut(&verdict.join(": "), MESSAGE_LIMIT),
            gated: !spec["schedulingGates"].items().is_empty(),
            released: None,
            queue_managed: metadata["labels"].get("kueue.x-k8s.io/managed").is_some(),
            has_node: !spec["nodeName"].text().is_empty()
                || !status["containerStatuses"].items().is_empty()
                || Condition::read(pod, "PodScheduled").is_some_and(|condition| condition.holds),
            node_coming: !status["nominatedNodeName"].text().is_empty()
                || metadata["annotations"].get("autoscaling.x-k8s.io/consume-provisioning-request").is_some(),
            sandbox_ready: Condition::read(pod, "PodReadyToStartContainers").is_some_and(|condition| condition.holds),
            unscheduled: unmet("PodScheduled"),
            blocked: unmet(STARTING),
            // Tekton and Jobs leave many such pods behind, and nothing more is asked of them.
            containers: if status["phase"] == "Succeeded" { Vec::new() } else { containers(spec, status) },
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }
}

fn containers(spec: &Value, status: &Value) -> Vec<Container> {
    let statuses = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    let statuses: HashMap<&str, &Value> = statuses.map(|status| (status["name"].text(), status)).collect();
    let init = spec["initContainers"].items().iter().map(|container| {
        (container, if container["restartPolicy"] == "Always" { ContainerKind::Sidecar } else { ContainerKind::Init })
    });
    let all = init.chain(spec["containers"].items().iter().map(|container| (container, ContainerKind::Regular)));
    let mut containers: Vec<Container> = all
        .map(|(container, kind)| {
            let status = statuses.get(container["name"].text()).copied().unwrap_or(&Value::Null);
            let now = &status["state"];
            let (state, image) = match Exit::read(now) {
                _ if now["running"].is_object() => (State::Running(now["running"]["startedAt"].time()), String::new()),
                Some(exit) => (State::Exited(exit), String::new()),
                None => (
                    State::Waiting {
                        reason: now["waiting"]["reason"].owned(),
                        message: now["waiting"]["message"].message(),
                    },
                    container["image"].message(),
                ),
            };
            let restarts = status["restartCount"].as_i64().unwrap_or_default();
            Container {
                name: container["name"].owned(),
                image,
                kind,
                state,
                previous: Exit::read(&status["lastState"]),
                restarts,
            }
        })
        .collect();
    containers.shrink_to_fit();
    containers
}
