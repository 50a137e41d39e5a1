//! A strategic merge patch applied to one object.

use super::variant::Variant;
use crate::manifest::{Located, Node};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::text::{self, quote};
use crate::yaml::node::Data;

/// The lists of a pod that are merged, and the key by which their entries are paired.
const MERGE_KEYS: [(&str, &str); 6] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("env", "name"),
    ("volumes", "name"),
    ("imagePullSecrets", "name"),
    ("volumeMounts", "mountPath"),
];
/// The lists of a pod that are merged in ways which are not modelled.
const OTHER_MERGED: [&str; 7] = [
    "ports",
    "hostAliases",
    "topologySpreadConstraints",
    "volumeDevices",
    "resourceClaims",
    "schedulingGates",
    "claims",
];

/// Patches `object`, and says whether it is still there. With `has_schema`, the kustomization brings a schema of its own.
pub fn apply(object: &mut Variant, patch: &Node, has_schema: bool) -> bool {
    // The patch's own kind and name only serve to find the object.
    let ignored = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
    let body =
        ignored.iter().fold(patch.clone(), |body, field| body.with(&FieldPath::parse(field).0, None, &patch.span));
    // Without a schema, kustomize replaces the lists of a custom kind whole.
    let pod = [("Pod", "spec"), ("Job", "spec.template.spec")].into_iter().find(|(kind, _)| *kind == object.kind());
    let mut merge = Merge {
        patch,
        pod: pod.map(|(_, path)| FieldPath::parse(path)),
        has_schema,
        findings: Vec::new(),
        doubt: None,
    };
    let merged = merge.value(Some(&object.root), &body, &FieldPath::default());
    object.findings.append(&mut merge.findings);
    if let Some(reason) = merge.doubt {
        object.doubt(reason, true);
    }
    merged.map(|root| object.change(root, patch)).is_some()
}

struct Merge<'a> {
    patch: &'a Node,
    /// The place of the pod's spec, in a kind that kustomize has a schema for.
    pod: Option<FieldPath>,
    has_schema: bool,
    findings: Vec<Located>,
    doubt: Option<&'static str>,
}

impl Merge<'_> {
    const DIRECTIVE: &'static str = "a patch has a directive that is not modelled";

    fn value(&mut self, base: Option<&Node>, patch: &Node, field: &FieldPath) -> Option<Node> {
        match (&patch.data, patch.text("$patch")) {
            _ if patch.is_null() => None,
            (_, Some("delete")) => None,
            (Data::Map(_), Some("replace")) if field.0.is_empty() || base.is_none() => {
                self.doubt = Some(Self::DIRECTIVE);
                base.cloned()
            }
            (Data::Map(_), directive) => {
                let empty = Node::map(&patch.span, Vec::new());
                let base = base.filter(|_| directive != Some("replace")).unwrap_or(&empty);
                Some(base.combined(patch, |below, entry| match entry.key.as_str() {
                    "$patch" => None,
                    key if key.starts_with('$') && !key.starts_with("${") => {
                        self.doubt = Some(Self::DIRECTIVE);
                        None
                    }
                    key => self.value(below, &entry.value, &field.key(key)),
                }))
            }
            (Data::List(_), _) => Some(self.list(base.map_or(&[], Node::items), patch, field)),
            (Data::Scalar(_), _) => Some(patch.clone()),
        }
    }

    fn list(&mut self, base: &[Node], patch: &Node, field: &FieldPath) -> Node {
        let list = if let Some(Step::Key(key)) = field.0.last() { key.as_str() } else { "" };
        if matches!(list, "containers" | "initContainers") {
            self.misspelt(base, patch, field);
        }
        let is_in_pod = self.pod.as_ref().is_some_and(|pod| field.0.starts_with(&pod.0));
        if !base.is_empty() && (self.has_schema || (is_in_pod && OTHER_MERGED.contains(&list))) {
            self.doubt = Some("a patch merges a list by a schema that is not modelled");
        }
        let key = MERGE_KEYS.iter().find(|(own, _)| *own == list && is_in_pod).map(|(_, key)| *key);
        let Some(key) = key.filter(|key| patch.items().iter().all(|item| item.text(key).is_some())) else {
            if key.is_some() || patch.items().iter().any(|item| item.get("$patch").is_some()) {
                self.doubt = Some(Self::DIRECTIVE);
            }
            return patch.clone();
        };
        let (mut below, mut items) = (base.to_vec(), Vec::new());
        for (index, item) in patch.items().iter().enumerate() {
            let same = below.iter().position(|other| other.text(key) == item.text(key)).map(|at| below.remove(at));
            if item.text("$patch").is_some_and(|directive| directive != "delete" || same.is_none()) {
                self.doubt = Some(Self::DIRECTIVE);
            }
            items.extend(self.value(same.as_ref(), item, &field.index(index)));
        }
        items.append(&mut below);
        Node::list(&patch.span, items)
    }

    /// A container without an image can only be meant to change one of the base.
    fn misspelt(&mut self, base: &[Node], patch: &Node, field: &FieldPath) {
        let names = || base.iter().filter_map(|container| container.text("name"));
        for (index, container) in patch.items().iter().enumerate().take(100) {
            let Some(name) = container.text("name").filter(|name| names().all(|known| known != *name)) else {
                continue;
            };
            if let Some(meant) = text::nearest(name, names()).filter(|_| container.get("image").is_none()) {
                let message = format!("the base has no container named {}, so this adds one", quote(name));
                let field = field.index(index).key("name");
                let finding = Finding::new(Rule::PatchContainer, field, message, text::did_you_mean(meant));
                self.findings.push(Located::new(self.patch, finding.replace_with(meant)));
            }
        }
    }
}
