//! Labelled Jobs: the pod that a Job's template becomes.

use serde_json::{Value, json};

use super::Labelled;
use crate::model::annotations::RUNNER_LABEL;
use crate::model::kind::Kind;
use crate::model::pod::{Map, RestartPolicy};
use crate::systems::template::{append, position};
use crate::systems::{Admission, Defaulting, Object, Role, Template, template_root};

impl Admission for Labelled {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::Job]
    }

    fn claims(&self, job: &Value) -> bool {
        // An unquoted `true` is an error that deserves its finding.
        let is_set = |label: &Value| label == "true" || *label == true;
        [job, &job["spec"]["template"]].iter().any(|part| is_set(&part["metadata"]["labels"][RUNNER_LABEL]))
    }

    fn templates(&self, object: &mut Object) -> Vec<Template> {
        // A queue holds back a pod with no owner by a scheduling gate, which excludes `nodeName`. It holds back a Job as a whole.
        let mut template =
            Template { untried: &["nodeName"], ..Template::take(object, template_root(Kind::Job), Role::Labelled) };
        if object.json["spec"]["completionMode"] == "Indexed" {
            add_completion_index(&mut template.pod);
        }
        vec![template]
    }

    fn added_labels(&self, job: &Object, _namespace: &str) -> Map {
        ["job-name", "batch.kubernetes.io/job-name"]
            .into_iter()
            .map(|key| (key.into(), job.metadata.name.clone()))
            .collect()
    }

    /// Queue controllers set a Job's placement as they start or stop it.
    fn is_controller_update(&self, old: &Object, new: &Object) -> bool {
        let is_suspended = |job: &Object| job.json["spec"]["suspend"] == true;
        new.kind == Kind::Job && is_suspended(old) != is_suspended(new)
    }

    fn defaulting(&self, _kind: Kind) -> Option<Defaulting> {
        Some(Defaulting::OnCreate)
    }

    fn required_policy(&self, job: &Value) -> Option<RestartPolicy> {
        let needs_never = ["podFailurePolicy", "backoffLimitPerIndex"].iter().any(|key| !job["spec"][key].is_null());
        needs_never.then_some(RestartPolicy::Never)
    }
}

/// The Job controller gives each container of an indexed Job this variable, which a `subPathExpr` may use.
fn add_completion_index(pod: &mut Value) {
    const NAME: &str = "JOB_COMPLETION_INDEX";
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if position(&container["env"], "name", NAME).is_none() {
                append(container, "env", json!({"name": NAME, "value": "0"}));
            }
        }
    }
}
