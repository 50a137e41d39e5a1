//! What is kept of TaskRuns and PipelineRuns.

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use crate::model::cause::Cause;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::refusal::{self, Refusal};

/// Tekton copies a pipeline task's `onError` to its TaskRun under this key.
const ON_ERROR: &str = "pipeline.tekton.dev/pipeline-task-on-error";

#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct TaskRun {
    /// The present attempt's pod. Empty until Tekton has made it.
    pub pod_name: CompactString,
    /// One for each earlier attempt.
    pub earlier_pods: Box<[CompactString]>,
    pub succeeded: bool,
    pub cancelled: bool,
    pub has_retry_left: bool,
    /// Its pipeline goes on, and may pass, if it fails.
    pub is_optional: bool,
    pub no_pod: Option<Box<NoPod>>,
}

/// Why the present attempt has no pod. Tekton says so in the `Succeeded` condition, and records no `FailedCreate`.
pub enum NoPod {
    /// Tekton has not looked at the run yet.
    Unseen,
    /// Its creator, or another controller, holds it back.
    Held,
    Preparing {
        reason: CompactString,
    },
    Refused {
        cause: Cause,
        message: String,
        since: Option<Timestamp>,
    },
}

/// A PipelineRun that has not finished.
pub struct PipelineRun {
    /// The names of the TaskRuns that it has started.
    pub task_runs: Box<[CompactString]>,
    /// It has also started a custom task or another pipeline, neither of which shows us its state.
    pub has_other_children: bool,
    /// Its condition counts the tasks that are done, so that changes whenever one ends.
    pub last_progress: Option<Timestamp>,
    /// Its condition's reason, while it should have started a task and has not.
    pub unstarted: Option<CompactString>,
}

fn succeeded(run: &Value) -> &Value {
    let conditions = run["status"]["conditions"].items();
    conditions.iter().find(|condition| condition["type"] == "Succeeded").unwrap_or(&Value::Null)
}

/// Whether its creator, or another controller, holds the run back.
fn is_held(spec: &Value) -> bool {
    spec["status"].text().ends_with("RunPending") || !matches!(spec["managedBy"].text(), "" | "tekton.dev/pipeline")
}

impl TaskRun {
    pub fn read(run: &Value) -> Self {
        let (spec, status) = (&run["spec"], &run["status"]);
        let (pod_name, earlier) = (status["podName"].text(), status["retriesStatus"].items());
        Self {
            pod_name: pod_name.into(),
            earlier_pods: earlier.iter().map(|attempt| attempt["podName"].text().into()).collect(),
            succeeded: succeeded(run)["status"] == "True",
            cancelled: spec["status"] == "TaskRunCancelled",
            has_retry_left: spec["retries"].as_u64().is_some_and(|retries| retries > earlier.len() as u64),
            is_optional: run["metadata"]["annotations"][ON_ERROR] == "continue",
            no_pod: if pod_name.is_empty() { NoPod::read(run).map(Box::new) } else { None },
        }
    }
}

impl NoPod {
    /// `None` if the run has ended for another reason, such as its time-out.
    fn read(run: &Value) -> Option<Self> {
        let (spec, condition) = (&run["spec"], succeeded(run));
        let (reason, message) = (condition["reason"].text(), condition["message"].text());
        let cause = match (condition["status"].text(), reason) {
            // Tekton also gives this reason to a container that the runtime cannot create.
            ("False", "PodCreationFailed") if !message.contains("The pod errored") => refusal_cause(message),
            (
                "False",
                "PodAdmissionFailed" | "TaskRunValidationFailed" | "TaskValidationFailed" | "InvalidParamValue",
            ) => Cause::InvalidPod,
            ("False", "TaskRunResolutionFailed" | "ResourceVerificationFailed" | "CouldntCreateWorkspacePVC") => {
                Cause::RunnerFailed
            }
            ("False" | "True", _) => return None,
            (_, "ExceededResourceQuota") => Cause::QuotaExceeded,
            _ if is_held(spec) => return Some(Self::Held),
            ("", _) => return Some(Self::Unseen),
            _ => return Some(Self::Preparing { reason: condition["reason"].message().into() }),
        };
        let message = without_wrapping(&condition["message"].message()).to_owned();
        Some(Self::Refused { cause, message, since: condition["lastTransitionTime"].time() })
    }
}

fn refusal_cause(message: &str) -> Cause {
    // Tekton reads the ServiceAccount itself, before it sends the pod.
    let lacks_account = message.contains("to Pod: serviceaccounts \"") && message.contains("not found");
    match Refusal::read(message) {
        _ if lacks_account => Cause::DependencyMissing,
        Some(refusal) => refusal.cause(),
        None if refusal::failed_webhook(message).is_some() => Cause::WebhookFailed,
        None => Cause::RunnerFailed,
    }
}

/// The refusal alone, without the run's name before it and Tekton's guess after it, so that equal refusals read alike.
fn without_wrapping(message: &str) -> &str {
    let inner = match message.strip_prefix("failed to create task run pod \"") {
        Some(rest) => {
            let rest = rest.split_once("\": ").map_or(rest, |(_, refusal)| refusal);
            rest.rsplit_once(". Maybe ").map_or(rest, |(refusal, _)| refusal)
        }
        None => message.strip_prefix("TaskRun Pod exceeded available resources: ").unwrap_or(message),
    };
    refusal::without_pod_name(inner)
}

impl PipelineRun {
    pub fn read(run: &Value) -> Self {
        let children = run["status"]["childReferences"].items();
        let reason = succeeded(run)["reason"].message();
        let is_task_run = |child: &&Value| child["kind"] == Kind::TaskRun.name();
        Self {
            task_runs: children.iter().filter(is_task_run).map(|child| child["name"].text().into()).collect(),
            has_other_children: children.iter().any(|child| !is_task_run(&child)),
            last_progress: succeeded(run)["lastTransitionTime"].time(),
            unstarted: (children.is_empty() && !is_held(&run["spec"]) && !reason.is_empty() && reason != "Running")
                .then(|| reason.into()),
        }
    }
}
