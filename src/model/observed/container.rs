//! A container's state.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use crate::model::json::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerKind {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Regular,
}

#[derive(Clone, Debug)]
pub struct Container {
    pub name: CompactString,
    pub kind: ContainerKind,
    pub state: ContainerState,
    pub previous: Option<Box<Exit>>,
    pub restarts: u32,
}

#[derive(Clone, Debug)]
pub enum ContainerState {
    Waiting(Box<Waiting>),
    Running(Option<Timestamp>),
    Exited(Box<Exit>),
}

#[derive(Clone, Debug)]
pub struct Waiting {
    pub reason: CompactString,
    pub message: Arc<str>,
    /// Kept so that it can be taken out of the runtime's messages.
    pub image: Arc<str>,
}

/// How a container ended. Its termination message is kept only for start errors: otherwise it is the job's own output.
#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub code: i64,
    pub reason: CompactString,
    pub message: String,
    /// The container's memory limit, if it has one.
    pub memory_limit: CompactString,
    pub started: Option<Timestamp>,
    pub at: Option<Timestamp>,
    /// Whether `at` is our own sight of the exit, and not the node's stamp.
    pub was_seen: bool,
    /// The latest that it can have been. A busy kubelet reports an exit late, but knows how long the container ran.
    pub latest: Option<Timestamp>,
    /// Whether the pod was being deleted, evicted or shut down when this exit was first seen.
    pub was_stopped: bool,
    /// Whether the pod's owner was being deleted then.
    pub seen_with_owner_deleting: bool,
}

impl Exit {
    fn read(state: &Value, container: &Value, is_stopping: bool) -> Option<Box<Self>> {
        let exit = state.get("terminated").filter(|exit| exit.is_object())?;
        let mut read = Self {
            code: exit["exitCode"].as_i64().unwrap_or_default(),
            reason: exit["reason"].text().into(),
            message: String::new(),
            memory_limit: container["resources"]["limits"]["memory"].text().into(),
            started: exit["startedAt"].time(),
            at: exit["finishedAt"].time(),
            was_seen: false,
            latest: None,
            was_stopped: is_stopping,
            seen_with_owner_deleting: false,
        };
        if read.is_start_error() {
            read.message = exit["message"].message();
        }
        Some(Box::new(read))
    }

    pub fn is_start_error(&self) -> bool {
        matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.reason == "OOMKilled"
    }

    /// The kubelet also marks containers as ended that it never created.
    pub fn ran(&self) -> bool {
        !self.is_start_error() && self.reason != "ContainerStatusUnknown"
    }
}

impl Container {
    /// The containers of a pod, init containers first.
    pub(super) fn read_all(pod: &Value, is_stopping: bool) -> Box<[Self]> {
        let (spec, status) = (&pod["spec"], &pod["status"]);
        let statuses = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
        let statuses: HashMap<&str, &Value> = statuses.map(|status| (status["name"].text(), status)).collect();
        let init = spec["initContainers"].items().iter().map(|container| {
            let keeps_running = container["restartPolicy"] == "Always";
            (container, if keeps_running { ContainerKind::Sidecar } else { ContainerKind::Init })
        });
        let regular = spec["containers"].items().iter().map(|container| (container, ContainerKind::Regular));
        let read = |(container, kind): (&Value, ContainerKind)| {
            let status = statuses.get(container["name"].text()).copied().unwrap_or(&Value::Null);
            let now = &status["state"];
            let state = match Exit::read(now, container, is_stopping) {
                _ if now["running"].is_object() => ContainerState::Running(now["running"]["startedAt"].time()),
                Some(exit) => ContainerState::Exited(exit),
                None => ContainerState::Waiting(Box::new(Waiting {
                    reason: now["waiting"]["reason"].text().into(),
                    message: now["waiting"]["message"].message().into(),
                    image: container["image"].message().into(),
                })),
            };
            Self {
                name: container["name"].text().into(),
                kind,
                state,
                previous: Exit::read(&status["lastState"], container, is_stopping),
                restarts: u32::try_from(status["restartCount"].as_u64().unwrap_or_default()).unwrap_or(u32::MAX),
            }
        };
        init.chain(regular).map(read).collect()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, ContainerState::Running(_))
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        if let ContainerState::Running(since) = self.state { since } else { None }
    }

    pub fn waiting(&self) -> Option<&Waiting> {
        if let ContainerState::Waiting(waiting) = &self.state { Some(waiting) } else { None }
    }

    pub fn exit(&self) -> Option<&Exit> {
        if let ContainerState::Exited(exit) = &self.state { Some(exit) } else { None }
    }

    pub fn has_run(&self) -> bool {
        self.is_running() || self.exit().or(self.previous.as_deref()).is_some_and(Exit::ran)
    }

    /// Whether the kubelet has not got as far as this container.
    pub fn is_untouched(&self) -> bool {
        let is_plain =
            |waiting: &Waiting| matches!(waiting.reason.as_str(), "" | "ContainerCreating" | "PodInitializing");
        self.restarts == 0 && self.waiting().is_some_and(is_plain)
    }
}
