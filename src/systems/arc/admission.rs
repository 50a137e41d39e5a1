//! ARC scale sets: the pods that its templates become.

use super::{RUNNER_LABEL, ScaleSets};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::systems::Admission;
use crate::systems::template::{append, fill, position};
use crate::systems::{Object, Role, Template, template_root};
use serde_json::{Value, json};

impl Admission for ScaleSets {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::AutoscalingRunnerSet, Kind::EphemeralRunnerSet, Kind::EphemeralRunner]
    }

    fn templates(&self, mut object: Object) -> Vec<Template> {
        let root = template_root(object.kind);
        let mut runner = Template::take(&mut object, root, Role::ScaleSetRunner);
        runner.label(RUNNER_LABEL, "True");
        if object.kind != Kind::AutoscalingRunnerSet {
            return vec![runner];
        }
        runner.findings.extend(name(&object.metadata.name, &runner.pod));
        let overlay = object.json["spec"].get("listenerTemplate").is_some();
        std::iter::once(runner).chain(overlay.then(|| listener(&mut object))).collect()
    }
}

fn name(name: &str, pod: &Value) -> Option<Finding> {
    let runner = pod["spec"]["containers"].items().iter().find(|container| container["name"] == RUNNER);
    let has_hooks =
        runner.is_some_and(|runner| position(&runner["env"], "name", "ACTIONS_RUNNER_CONTAINER_HOOKS").is_some());
    name_in_label(name).or_else(|| {
        let problem = "with a name this long, workflow pods of different runners may get the same name";
        (has_hooks && name.len() >= 40).then(|| {
            Finding::new(Rule::WorkflowPodName, FieldPath::parse("metadata.name"), problem, "use at most 39 characters")
        })
    })
}

/// For a pool whose name ARC puts into a label.
pub fn name_in_label(name: &str) -> Option<Finding> {
    let problem = || format!("has {} characters, and ARC puts it into a label", name.len());
    (name.len() > 63)
        .then(|| Finding::new(Rule::NameTooLong, FieldPath::parse("metadata.name"), problem(), "use at most 63"))
}

/// The listener's pod: the user's overlay, completed with what ARC supplies. That goes last, so positions stay the user's.
fn listener(object: &mut Object) -> Template {
    const ROOT: &str = "spec.listenerTemplate";
    const VOLUME: &str = "listener-config";
    const MOUNT: &str = "/etc/gha-listener";
    // The listener runs in the controller's namespace, which is not known here.
    let mut template = Template { triable: false, ..Template::take(object, ROOT, Role::Helper) };
    let at = FieldPath::parse(ROOT).key("spec");
    let Some(spec) = template.pod.get_mut("spec").filter(|spec| spec.is_object()) else { return template };
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|key, _| !matches!(key.as_str(), "serviceAccountName" | "serviceAccount" | "resources"));
    }
    fill(spec, "restartPolicy", "Never".into());
    match position(&spec["volumes"], "name", VOLUME) {
        Some(index) => {
            template.findings.push(collision(at.key("volumes").index(index).key("name"), "a volume named", VOLUME));
        }
        None => append(spec, "volumes", json!({"name": VOLUME})),
    }
    if position(&spec["containers"], "name", "listener").is_none() {
        append(spec, "containers", json!({"name": "listener"}));
    }
    for (index, container) in spec["containers"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, container)| container["name"] == "listener")
    {
        fill(container, "image", "listener".into());
        if let Some(mount) = position(&container["volumeMounts"], "mountPath", MOUNT) {
            let field = at.key("containers").index(index).key("volumeMounts").index(mount).key("mountPath");
            template.findings.push(collision(field, "a mount at", MOUNT));
        }
    }
    template
}

/// The finding for something that ARC adds a second time.
pub fn collision(field: FieldPath, what: &str, name: &str) -> Finding {
    Finding::new(
        Rule::Collision,
        field,
        format!("ARC adds {what} {} itself", crate::model::text::quote(name)),
        "remove or change this one",
    )
}
