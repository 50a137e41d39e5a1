//! The steps, sidecars and volumes of a task, as the containers and volumes of its pod.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::partial::partial;
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Origins};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod::{Metadata, Syntax};
use crate::model::text;
use crate::systems::{Object, Template};

/// The fields that reach the container as they are. Tekton completes a relative `workingDir`, and replaces the command.
const STEP_FIELDS: [&str; 12] = [
    "env",
    "envFrom",
    "image",
    "imagePullPolicy",
    "lifecycle",
    "livenessProbe",
    "ports",
    "readinessProbe",
    "securityContext",
    "startupProbe",
    "volumeDevices",
    "volumeMounts",
];
/// The second is the spelling of v1beta1.
const RESOURCES: [&str; 2] = ["computeResources", "resources"];
/// The fields with which a run replaces the resources of steps.
const OVERRIDES: [&str; 5] = ["computeResources", "stepSpecs", "sidecarSpecs", "stepOverrides", "sidecarOverrides"];
/// Names of undeclared volumes that are compared with the declared ones, for one task.
const SUGGESTIONS: usize = 20;

/// What the rest of the object adds to the pods of its tasks.
pub struct Surroundings {
    /// The volumes of its pod templates. `None` for a Task or Pipeline, whose runs are not known.
    volumes: Option<BTreeSet<String>>,
    overrides_resources: bool,
}

impl Surroundings {
    pub fn of<'a>(object: &Object, pod_templates: impl Iterator<Item = &'a Value>) -> Self {
        let spec = &object.json["spec"];
        let volumes =
            pod_templates.flat_map(|template| template["volumes"].items()).map(|volume| volume["name"].owned());
        let mut levels = spec["taskRunSpecs"].items().iter().chain([spec]);
        Self {
            volumes: matches!(object.kind, Kind::TaskRun | Kind::PipelineRun).then(|| volumes.collect()),
            overrides_resources: levels.any(|level| OVERRIDES.iter().any(|key| level.get(key).is_some())),
        }
    }
}

/// One template for each task that the object spells out.
pub fn templates(object: &mut Object, surroundings: &Surroundings) -> Vec<Template> {
    let root = match object.kind {
        Kind::TaskRun => "spec.taskSpec",
        Kind::PipelineRun => "spec.pipelineSpec",
        _ => "spec",
    };
    let (mut definition, root) = (object.take(root), FieldPath::parse(root));
    if matches!(object.kind, Kind::TaskRun | Kind::Task) {
        return Vec::from_iter(task(definition, &root, &object.metadata, surroundings));
    }
    let mut templates = Vec::new();
    for list in ["tasks", "finally"] {
        for (index, mut entry) in take_list(&mut definition, list).into_iter().enumerate() {
            let inline = entry.get_mut("taskSpec").map(Value::take).unwrap_or_default();
            let at = root.key(list).index(index).key("taskSpec");
            let Some(template) = task(inline, &at, &object.metadata, surroundings) else { continue };
            // Refusing the run must not fail a pipeline that would have passed.
            templates.push(if may_not_matter(&entry) {
                Template { warn_only: Rule::ALL, ..template }
            } else {
                template
            });
        }
    }
    templates
}

/// Whether the pipeline can pass although this task's pod never runs: it may be skipped, or its failure ignored.
fn may_not_matter(entry: &Value) -> bool {
    ["when", "matrix"].iter().any(|key| entry.get(key).is_some())
        || entry.get("onError").is_some_and(|policy| policy != "stopAndFail")
        || entry["params"].to_string().contains("$(tasks.")
}

fn take_list(parent: &mut Value, key: &str) -> Vec<Value> {
    parent.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}

fn task(mut task: Value, root: &FieldPath, run: &Metadata, surroundings: &Surroundings) -> Option<Template> {
    let mut written = Vec::new();
    for list in ["steps", "sidecars"] {
        let entries = take_list(&mut task, list).into_iter().enumerate();
        written.extend(entries.map(|(index, entry)| (entry, root.key(list).index(index))));
    }
    if written.is_empty() {
        return None;
    }
    // The step template is judged as one more container, without what every step replaces.
    let mut defaults = task.get_mut("stepTemplate").map(Value::take).unwrap_or_default();
    let has_default_resources = RESOURCES.iter().any(|key| defaults.get(key).is_some());
    if let Some(fields) = defaults.as_object_mut() {
        let is_merged = |key: &str| matches!(key, "env" | "volumeMounts");
        let is_inherited = |key: &str| {
            written.iter().any(|(step, at)| step.get(key).is_none() && at.0.starts_with(&root.key("steps").0))
        };
        fields.retain(|key, _| {
            is_merged(key)
                || ((STEP_FIELDS.contains(&key.as_str()) || RESOURCES.contains(&key.as_str())) && is_inherited(key))
        });
        written.push((defaults, root.key("stepTemplate")));
    }
    let mut origins = Origins::default();
    origins.add(FieldPath::parse("spec"), root.clone());
    let containers: Vec<Value> = written
        .into_iter()
        .enumerate()
        .map(|(index, (step, origin))| container(step, index, origin, &mut origins, surroundings))
        .collect();
    let mut volumes = take_list(&mut task, "volumes");
    volumes.extend(supplied_volumes(&containers, &volumes, surroundings));
    // The cluster's default pod template may bring volumes, and the step template half of a request and its limit.
    let warn_only: &[Rule] = if has_default_resources {
        &[Rule::VolumeMount, Rule::VolumeDevice, Rule::Resources]
    } else {
        &[Rule::VolumeMount, Rule::VolumeDevice]
    };
    let spec = Map::from_iter([("containers".to_owned(), containers.into()), ("volumes".to_owned(), volumes.into())]);
    Some(Template { origins, warn_only, ..partial(spec.into(), run) })
}

fn container(
    mut step: Value,
    index: usize,
    origin: FieldPath,
    origins: &mut Origins,
    surroundings: &Surroundings,
) -> Value {
    let at = FieldPath::parse("spec.containers").index(index);
    if let Some(fields) = step.as_object_mut() {
        let resources =
            RESOURCES.iter().find_map(|key| fields.remove_entry(*key)).filter(|_| !surroundings.overrides_resources);
        fields.retain(|key, _| STEP_FIELDS.contains(&key.as_str()));
        if let Some((key, resources)) = resources {
            origins.add(at.key("resources"), origin.key(&key));
            fields.insert("resources".to_owned(), resources);
        }
        // Tekton checks names itself, and the image may come from the step template or a StepAction.
        fields.insert("name".to_owned(), format!("step-{index}").into());
        if fields.get("image").is_none_or(|image| image == "") {
            fields.insert("image".to_owned(), "step".into());
        }
    }
    origins.add(at, origin);
    step
}

/// Stand-ins for the mounted volumes that the task does not declare and its run supplies, or may.
fn supplied_volumes(containers: &[Value], declared: &[Value], surroundings: &Surroundings) -> Vec<Value> {
    let declared: BTreeSet<&str> = declared.iter().map(|volume| volume["name"].text()).collect();
    let uses = containers
        .iter()
        .flat_map(|container| ["volumeMounts", "volumeDevices"].map(|key| container[key].items()))
        .flatten();
    let undeclared: BTreeSet<&str> =
        uses.map(|used| used["name"].text()).filter(|name| !declared.contains(name)).collect();
    let is_any_variable = declared.iter().any(|name| name.contains("$("));
    let is_supplied = |(position, name): &(usize, &str)| match &surroundings.volumes {
        _ if is_any_variable => true,
        Some(volumes) => volumes.contains(*name),
        None => *position >= SUGGESTIONS || text::nearest(name, declared.iter().copied()).is_none(),
    };
    let valid = undeclared.into_iter().filter(|name| Syntax::DnsLabel.accepts(name));
    valid
        .enumerate()
        .filter(is_supplied)
        .map(|(_, name)| json!({"name": name, "persistentVolumeClaim": {"claimName": "$(supplied)"}}))
        .collect()
}
