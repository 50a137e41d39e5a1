//! The workflow pod that runner-container-hooks builds from a hook template.

use serde_json::{Value, json};

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::text::{self, quote};
use crate::systems::template::{append, position};
use crate::systems::{Role, Template};

/// An entry of this name extends the job's container. One with another name after `$` extends that service.
const JOB: &str = "$job";
/// What all versions of the hooks add, and the volumes that only some add.
const WORK: &str = "work";
const MOUNTS: [&str; 2] = ["/__w", "/__e"];
const OTHER_VOLUMES: [&str; 2] = ["externals", "github"];

/// Paths are those in the hook template. What the hooks supply goes last, so positions stay the user's.
pub fn workflow_pod(mut document: Value) -> Template {
    let root = FieldPath::default();
    let mut findings = Vec::new();
    if !document.is_object() || (document["spec"].is_null() && document["metadata"].is_null() && document != json!({}))
    {
        findings.push(fault(
            root.clone(),
            "the hook template has neither spec nor metadata at its top",
            "write it like a pod's template",
        ));
    }
    let mut part = |key: &str| document.get_mut(key).map(Value::take).unwrap_or_default();
    let mut template = Template::new(part("metadata"), part("spec"), &root, Role::Managed);
    let (at, spec) = (root.key("spec"), &mut template.pod["spec"]);
    if let Some(index) = position(&spec["volumes"], "name", WORK) {
        findings.push(collision(at.key("volumes").index(index).key("name"), "a volume named", WORK));
    }
    for name in [WORK].iter().chain(&OTHER_VOLUMES) {
        if position(&spec["volumes"], "name", name).is_none() {
            append(spec, "volumes", json!({"name": name}));
        }
    }
    let containers = spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, container) in containers.enumerate().filter(|(_, container)| container.is_object()) {
        findings.extend(extend_container(container, &at.key("containers").index(index), index));
    }
    if spec["containers"].items().is_empty() {
        append(spec, "containers", json!({"name": "job", "image": "job"}));
    }
    Template { triable: false, is_in_namespace: false, findings, ..template }
}

/// Turns an entry that extends one of the hooks' containers into a whole container. Any other is added as it is.
fn extend_container(container: &mut Value, at: &FieldPath, index: usize) -> Vec<Finding> {
    let name = container["name"].owned();
    let has_image = !container["image"].is_null();
    let problem = match name.strip_prefix('$') {
        Some("job") => None,
        Some(other) => text::closest(other, ["job"], 1).map(|_| "extends no container, unless a service has that name"),
        None if name == "job" => Some("is added as a second container of that name, so the pod is refused"),
        None if !has_image && text::nearest(&name, ["job"]).is_some() => {
            Some("is added as a container of its own, which has no image")
        }
        None => return Vec::new(),
    };
    let slip = |problem| {
        fault(at.key("name"), &format!("{} {problem}", quote(&name)), &text::did_you_mean(JOB)).replace_with(JOB)
    };
    let mut findings = Vec::from_iter(problem.map(slip));
    if name == JOB || problem.is_some() {
        for path in MOUNTS {
            let taken = position(&container["volumeMounts"], "mountPath", path);
            findings.extend(
                taken.map(|mount| collision(at.key("volumeMounts").index(mount).key("mountPath"), "a mount at", path)),
            );
        }
    }
    // The name and the image are the workflow's.
    container["name"] = format!("from-workflow-{index}").into();
    container["image"] = "from-workflow".into();
    findings
}

fn fault(field: FieldPath, problem: &str, fix: &str) -> Finding {
    Finding::new(Rule::HookTemplate, field, problem, fix)
}

fn collision(field: FieldPath, what: &str, name: &str) -> Finding {
    Finding::new(
        Rule::Collision,
        field,
        format!("the hooks add {what} {} themselves", quote(name)),
        "remove or change this one",
    )
}
