//! Tekton: PipelineRuns make TaskRuns, each with one pod.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Object, Ownership, PodLabel, Pool, RemovalMethod, Role, System, Template};
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Condition, Owner};
use crate::store::Store;

const RUN_LABEL: &str = "tekton.dev/taskRun";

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

pub struct Tekton;

impl System for Tekton {
    fn name(&self) -> &'static str {
        "tekton"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[PodLabel { key: RUN_LABEL, value: None, role: Role::Managed }]
    }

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

    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[(Kind::TaskRun, "")]
    }

    fn describe(&self, run: &Value, owner: &mut Owner) {
        let attempts = std::iter::once(&run["status"]).chain(run["status"]["retriesStatus"].items());
        owner.pod_names = attempts.map(|attempt| attempt["podName"].owned()).collect();
        owner.cancelled = run["spec"]["status"] == "TaskRunCancelled";
        owner.finished = Condition::read(run, "Succeeded")
            .map(|ended| run["status"]["completionTime"].time().or(ended.since).unwrap_or(owner.meta.created));
    }

    fn place_pod(&self, pod: &observed::Pod, _role: Role, store: &Store) -> Ownership {
        let name = &pod.meta.id.name;
        let placement = store.controller(&pod.meta, Kind::TaskRun).and_then(|run| {
            // The first name is the current attempt's. It is empty until Tekton has written the status.
            let (current, earlier) = run.pod_names.split_first()?;
            let is_current = current == name
                || (current.is_empty() && !earlier.contains(name) && pod.label(RUN_LABEL) == Some(&run.meta.id.name));
            let removal = match (is_current, run.finished) {
                (false, _) if !earlier.contains(name) => return None,
                (_, Some(_)) => RemovalMethod::DeletePod,
                (true, None) => RemovalMethod::CancelRun,
                (false, None) => RemovalMethod::None("it belongs to an earlier attempt of a run that goes on"),
            };
            Some(Ownership { removal, ..self.place_owner(run, store)? })
        });
        placement.unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    fn place_owner(&self, run: &Arc<Owner>, _world: &Store) -> Option<Ownership> {
        let pool = Pool::loose(self.name(), &run.meta);
        Some(Ownership { owner: Some(Arc::clone(run)), ..Ownership::reported(pool, "Tekton fails such a run itself") })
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
