//! The steps of a start that a pod has behind it.

use serde_json::Value;

use crate::model::annotations::RUNNER;
use crate::model::json::Json;
use crate::model::phase::Phase;
use crate::model::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The phase that the time before this step was spent in.
    pub phase: Phase,
    pub what: String,
    /// More that is known of it, such as that the node is new.
    pub remark: Option<&'static str>,
}

/// In their order. As the pod goes on, the list only grows.
pub fn steps(pod: &Value, events: &[Value]) -> Vec<Step> {
    let step = |phase, what: &str| Step { phase, what: text::excerpt(what, 300), remark: None };
    let node = pod["spec"]["nodeName"].text();
    if node.is_empty() {
        return Vec::new();
    }
    let is_new = events.iter().any(|event| matches!(event["reason"].text(), "TriggeredScaleUp" | "Nominated"));
    let scheduled = step(Phase::Scheduling, &format!("scheduled on {node}"));
    let mut steps = vec![Step { remark: is_new.then_some("a new node"), ..scheduled }];

    let status = |list: &str, name: &str| pod["status"][list].items().iter().find(|status| status["name"] == name);
    let has_begun =
        |status: &Value| status["state"]["running"].is_object() || status["state"]["terminated"].is_object();
    let init = pod["spec"]["initContainers"].items();
    let runner_has_begun = status("containerStatuses", RUNNER).is_some_and(has_begun);
    if runner_has_begun || pod["status"]["initContainerStatuses"].items().iter().any(has_begun) {
        let is_pulled = events.iter().any(|event| event["reason"] == "Pulling");
        steps.push(step(Phase::Preparing, if is_pulled { "image pulled" } else { "pod prepared" }));
    }
    for container in init {
        let name = container["name"].text();
        let status = status("initContainerStatuses", name).unwrap_or(&Value::Null);
        let (is_done, what) = if container["restartPolicy"] == "Always" {
            (status["started"] == true, format!("{name} ready"))
        } else {
            (status["state"]["terminated"]["exitCode"] == 0, name.to_owned())
        };
        if !is_done && !runner_has_begun {
            break;
        }
        steps.push(step(Phase::Initializing, &what));
    }
    if runner_has_begun && !init.is_empty() {
        steps.push(step(Phase::Preparing, "runner container created"));
    }
    steps
}
