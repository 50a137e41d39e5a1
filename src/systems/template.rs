//! What admission gets from a system: the pod that an object would become.

use serde_json::{Map, Value, json};

use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Origins};
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod::Metadata;

/// An object under review.
#[derive(Debug)]
pub struct Object {
    pub kind: Kind,
    pub metadata: Metadata,
    /// The whole object, without null entries.
    pub json: Value,
}

impl Object {
    /// Moves the value at `path` out of the object. Templates can be large, so they are not copied.
    pub fn take(&mut self, path: &str) -> Value {
        self.json.pointer_mut(&format!("/{}", path.replace('.', "/"))).map(Value::take).unwrap_or_default()
    }

    /// Whether a controller made it from something that a person wrote. Refusing such an object wedges that controller.
    pub fn is_intermediate(&self) -> bool {
        let always_written =
            matches!(self.kind, Kind::AutoscalingRunnerSet | Kind::RunnerDeployment | Kind::RunnerSet | Kind::Pod);
        !always_written && self.metadata.controller().is_some()
    }
}

/// Where a kind keeps its pod's `metadata` and `spec`.
pub fn template_root(kind: Kind) -> &'static str {
    match kind {
        Kind::EphemeralRunnerSet => "spec.ephemeralRunnerSpec",
        Kind::EphemeralRunner => "spec",
        Kind::Pod | Kind::Runner | Kind::TaskRun | Kind::PipelineRun | Kind::Task | Kind::Pipeline => "",
        _ => "spec.template",
    }
}

/// What a pod is for, which decides the `runner/` rules that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    ScaleSetRunner,
    /// Marked with our own label.
    Labelled,
    /// A runner whose controller sets its command and restartPolicy itself.
    Managed,
    /// Serves a pool without being one of its runners: ARC's listener and workflow pods.
    Helper,
}

impl Role {
    /// Whether its restartPolicy is ours to default and to judge.
    pub fn has_own_policy(self) -> bool {
        matches!(self, Self::ScaleSetRunner | Self::Labelled)
    }
}

#[derive(Debug)]
pub struct Template {
    /// `metadata` and `spec`, as the controller would create them.
    pub pod: Value,
    pub origins: Origins,
    pub role: Role,
    /// The pod is whole and belongs in the object's namespace, so it can be tried there.
    pub triable: bool,
    /// The fields of its `spec` that a dry run leaves out, because they would fare otherwise there than in the real pod.
    pub untried: &'static [&'static str],
    /// The pod belongs in the object's namespace, so what it names can be looked up there.
    pub is_in_namespace: bool,
    /// The rules that cannot be sure of this pod.
    pub warn_only: &'static [Rule],
    /// Values may hold `$(variables)` that are replaced later.
    pub has_variables: bool,
    /// What the system itself found, with paths in the user's object.
    pub findings: Vec<Finding>,
}

impl Template {
    /// A pod with this `spec`, and the labels and annotations of this `metadata`. Controllers copy no other metadata.
    pub fn new(mut metadata: Value, spec: Value, root: &FieldPath, role: Role) -> Self {
        if let Some(fields) = metadata.as_object_mut() {
            fields.retain(|key, _| key == "labels" || key == "annotations");
        }
        let or_empty = |value: Value| if value.is_null() { json!({}) } else { value };
        let pod = Value::Object(Map::from_iter([
            ("metadata".to_owned(), or_empty(metadata)),
            ("spec".to_owned(), or_empty(spec)),
        ]));
        Self {
            pod,
            origins: Origins::under(root),
            role,
            triable: true,
            untried: &[],
            is_in_namespace: true,
            warn_only: &[],
            has_variables: false,
            findings: Vec::new(),
        }
    }

    /// The ordinary pod template at `root`.
    pub fn take(object: &mut Object, root: &str, role: Role) -> Self {
        let mut template = object.take(root);
        let mut part = |key: &str| template.get_mut(key).map(Value::take).unwrap_or_default();
        let mut taken = Self::new(part("metadata"), part("spec"), &FieldPath::parse(root), role);
        if !template.is_object() && !template.is_null() {
            taken.pod = template;
        }
        taken
    }

    /// Adds a label, as the controller would. Metadata of the wrong shape is left for the parser to report.
    pub fn label(&mut self, key: &str, value: &str) {
        let labels = self
            .pod
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
            .map(|metadata| metadata.entry("labels").or_insert_with(|| json!({})));
        if let Some(Value::Object(labels)) = labels {
            labels.insert(key.to_owned(), value.into());
        }
    }
}

/// Appends to the list at `key`, creating it. A value of the wrong shape is left for the parser to report.
pub fn append(parent: &mut Value, key: &str, item: Value) {
    if let Some(Value::Array(items)) =
        parent.as_object_mut().map(|fields| fields.entry(key).or_insert_with(|| json!([])))
    {
        items.push(item);
    }
}

/// Sets `key` unless it already holds something other than an empty string.
pub fn fill(parent: &mut Value, key: &str, value: Value) {
    if let Some(slot) = parent
        .as_object_mut()
        .map(|fields| fields.entry(key).or_insert(Value::Null))
        .filter(|slot| slot.is_null() || **slot == "")
    {
        *slot = value;
    }
}

/// The position in `list` of the entry whose `key` is `value`.
pub fn position(list: &Value, key: &str, value: &str) -> Option<usize> {
    list.as_array()?.iter().position(|item| item[key] == value)
}
