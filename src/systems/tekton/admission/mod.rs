//! Tekton: the parts of pods that its runs and tasks hold.

mod partial;
mod steps;

use serde_json::{Value, json};

use self::partial::partial;
use self::steps::Surroundings;
use super::Tekton;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod::Metadata;
use crate::systems::{Admission, Object, Template};

/// The fields of a `podTemplate` that become fields of the pod. `env` goes to every step.
const POD_FIELDS: &[&str] = &[
    "affinity",
    "dnsConfig",
    "dnsPolicy",
    "hostAliases",
    "hostNetwork",
    "hostUsers",
    "imagePullSecrets",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "securityContext",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
];

impl Admission for Tekton {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::TaskRun, Kind::PipelineRun, Kind::Task, Kind::Pipeline]
    }

    fn builds_pods(&self) -> bool {
        true
    }

    fn templates(&self, object: &mut Object) -> Vec<Template> {
        // `podTemplate` on a PipelineRun and `taskPodTemplate` are the v1beta1 spellings.
        let overrides = (0..object.json["spec"]["taskRunSpecs"].items().len()).flat_map(|index| {
            ["podTemplate", "taskPodTemplate"]
                .map(|key| (format!("spec.taskRunSpecs.{index}.{key}"), format!("spec.taskRunSpecs[{index}].{key}")))
        });
        let places = ["spec.podTemplate", "spec.taskRunTemplate.podTemplate"]
            .map(|path| (path.to_owned(), path.to_owned()))
            .into_iter()
            .chain(overrides);
        let found: Vec<_> = places
            .map(|(pointer, path)| (object.take(&pointer), path))
            .filter(|(fields, _)| !fields.is_null())
            .collect();
        let surroundings = Surroundings::of(object, found.iter().map(|(fields, _)| fields));
        let mut templates: Vec<Template> = found
            .into_iter()
            .map(|(fields, path)| fragment(fields, &FieldPath::parse(&path), &object.metadata))
            .collect();
        templates.extend(steps::templates(object, &surroundings));
        templates
    }
}

/// A `podTemplate` around a stand-in step.
fn fragment(mut fields: Value, root: &FieldPath, run: &Metadata) -> Template {
    if let Some(fields) = fields.as_object_mut() {
        let mut step = json!({"name": "step", "image": "step"});
        if let Some(env) = fields.remove("env") {
            step["env"] = env;
        }
        fields.retain(|key, _| POD_FIELDS.contains(&key.as_str()));
        // A step may set its own user, and another template may supply the name servers.
        step["securityContext"] = json!({"runAsNonRoot": false});
        if fields.get("dnsPolicy").is_some_and(|policy| policy == "None") && !fields.contains_key("dnsConfig") {
            fields.remove("dnsPolicy");
        }
        fields.insert("containers".to_owned(), json!([step]));
    }
    let mut template = partial(fields, run);
    for in_pod in ["spec", "spec.containers[0]"] {
        template.origins.add(FieldPath::parse(in_pod), root.clone());
    }
    template
}
