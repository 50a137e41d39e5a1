//! Tekton: the pods that its templates become.

use super::Tekton;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::systems::Admission;
use crate::systems::{Object, Role, Template};
use serde_json::{Value, json};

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
        &[Kind::TaskRun, Kind::PipelineRun]
    }

    fn templates(&self, mut object: Object) -> Vec<Template> {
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
        found.into_iter().map(|(fields, path)| fragment(fields, &FieldPath::parse(&path), &object.metadata)).collect()
    }
}

/// A `podTemplate` around a stand-in step.
fn fragment(mut fields: Value, root: &FieldPath, run: &crate::model::pod::Metadata) -> Template {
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
    // A run's annotations reach its pods, so that is where ours go.
    let ours = run.annotations.iter().filter(|(key, _)| *key == crate::model::annotations::IGNORE);
    let metadata = json!({"annotations": ours.map(|(key, value)| (key.clone(), crate::model::text::cut(value, 4096))).collect::<Value>()});
    let mut template = Template {
        triable: false,
        has_variables: true,
        ..Template::new(metadata, fields, &FieldPath::default(), Role::Managed)
    };
    for in_pod in ["spec", "spec.containers[0]"] {
        template.origins.add(FieldPath::parse(in_pod), root.clone());
    }
    template
}
