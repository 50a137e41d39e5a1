//! ARC scale sets: the pods that their templates become, and the checks of their other settings.

pub(super) mod config_url;
mod leftovers;
mod over_time;
mod references;
mod settings;
mod workflow_pod;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::workflow_pod::workflow_pod;
use super::{POOL_LABELS, RUNNER_LABEL, ScaleSets};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::lookup::Lookups;
use crate::model::pod::Map;
use crate::model::text;
use crate::systems::template::{append, fill, position};
use crate::systems::{Admission, Defaulting, Install, Object, Role, Template, template_root};

/// A runner's name is its scale set's and 19 more characters, of which a workflow pod's name keeps 54.
const NAME_WITH_HOOKS: usize = 35;

impl Admission for ScaleSets {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::AutoscalingRunnerSet, Kind::EphemeralRunnerSet, Kind::EphemeralRunner]
    }

    fn templates(&self, object: &mut Object) -> Vec<Template> {
        let mut runner = Template::take(object, template_root(object.kind), Role::ScaleSetRunner);
        runner.label(RUNNER_LABEL, "True");
        if object.kind != Kind::AutoscalingRunnerSet {
            return vec![runner];
        }
        runner.findings.extend(name(&object.metadata.name, &runner.pod));
        runner.findings.extend(settings::check(&object.json["spec"]));
        let overlay = object.json["spec"].get("listenerTemplate").is_some();
        std::iter::once(runner).chain(overlay.then(|| listener(object))).collect()
    }

    fn added_labels(&self, object: &Object, namespace: &str) -> Map {
        let mut labels = Map::new();
        if object.kind == Kind::AutoscalingRunnerSet {
            let spec = &object.json["spec"];
            labels.extend(inherited(spec, "labels"));
            labels.extend(object.metadata.labels.clone());
            labels.extend(config_url::labels(spec["githubConfigUrl"].text()));
            let pool = POOL_LABELS.into_iter().zip([namespace, &object.metadata.name]);
            labels.extend(
                pool.chain([("app.kubernetes.io/part-of", "gha-runner-scale-set")])
                    .map(|(key, value)| (key.into(), value.into())),
            );
        } else {
            labels.clone_from(&object.metadata.labels);
        }
        if object.kind != Kind::EphemeralRunner {
            labels.insert("app.kubernetes.io/component".into(), "runner".into());
        }
        labels
    }

    fn added_annotations(&self, object: &Object) -> Map {
        inherited(&object.json["spec"], "annotations")
    }

    fn check_references(&self, object: &Object, lookups: &Lookups<'_>) -> Vec<Finding> {
        if object.kind != Kind::AutoscalingRunnerSet {
            return Vec::new();
        }
        let mut findings = references::check(object, lookups);
        findings.extend(leftovers::check(&object.metadata, lookups));
        findings
    }

    fn check_age(&self, object: &Object, template: &Template, now: Option<Timestamp>) -> Option<Finding> {
        if object.kind != Kind::AutoscalingRunnerSet {
            return None;
        }
        over_time::runner_age(&object.json["spec"], &template.pod, now)
    }

    fn check_change(&self, old: &Object, new: &Object) -> Option<Finding> {
        over_time::edited_labels(&old.json["spec"], &new.json["spec"])
    }

    fn install(&self, object: &Object, namespace: &str) -> Option<Install> {
        (object.kind == Kind::AutoscalingRunnerSet).then(|| leftovers::install(&object.metadata, namespace)).flatten()
    }

    /// A scale set keeps an `Always` that its author wrote. Its runners are corrected instead.
    fn defaulting(&self, kind: Kind) -> Option<Defaulting> {
        match kind {
            Kind::AutoscalingRunnerSet => Some(Defaulting::WhenUnset),
            Kind::EphemeralRunner => Some(Defaulting::OnCreate),
            _ => None,
        }
    }
}

/// The `labels` or `annotations` that `spec` gives the objects between it and its pods, from which the pods inherit them.
fn inherited(spec: &Value, field: &str) -> Map {
    let maps = ["ephemeralRunnerMetadata", "ephemeralRunnerSetMetadata"].map(|key| spec[key][field].as_object());
    maps.into_iter().flatten().flatten().map(|(key, value)| (key.into(), value.text().into())).collect()
}

fn name(name: &str, pod: &Value) -> Option<Finding> {
    let runner = pod["spec"]["containers"].items().iter().find(|container| container["name"] == RUNNER);
    let has_hooks =
        runner.is_some_and(|runner| position(&runner["env"], "name", "ACTIONS_RUNNER_CONTAINER_HOOKS").is_some());
    name_in_label(name).or_else(|| {
        let problem = "with a name this long, workflow pods of different runners may get the same name";
        (has_hooks && name.len() > NAME_WITH_HOOKS).then(|| {
            Finding::new(
                Rule::WorkflowPodName,
                FieldPath::parse("metadata.name"),
                problem,
                format!("use at most {NAME_WITH_HOOKS} characters"),
            )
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
    let mut template =
        Template { triable: false, is_in_namespace: false, ..Template::take(object, ROOT, Role::Helper) };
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
        let is_slip = |container: &Value| {
            container["image"].is_null() && text::nearest(container["name"].text(), ["listener"]).is_some()
        };
        if let Some(index) = spec["containers"].items().iter().position(is_slip) {
            let name = std::mem::replace(&mut spec["containers"][index]["name"], "listener".into());
            let problem = format!("{} is added as a second container, which has no image", text::quote(name.text()));
            let field = at.key("containers").index(index).key("name");
            template.findings.push(
                Finding::new(Rule::Image, field, problem, text::did_you_mean("listener")).replace_with("listener"),
            );
        } else {
            append(spec, "containers", json!({"name": "listener"}));
        }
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
        format!("ARC adds {what} {} itself", text::quote(name)),
        "remove or change this one",
    )
}
