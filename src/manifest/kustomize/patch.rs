//! One kustomize patch applied to one object: a strategic merge, JSON Patch operations, or new images.

use crate::manifest::node::Data;
use crate::manifest::{Located, MAX_DEPTH, Node};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::text::{self, quote};

/// Whether a patch is meant for `object`: by its `target`, or else by its own kind and name.
pub fn selects(target: Option<&Node>, patch: &Node, object: &Node) -> bool {
    let name = |node: &Node| node.at("metadata.name").and_then(Node::as_str).unwrap_or_default().to_owned();
    let Some(target) = target else { return patch.text("kind") == object.text("kind") && name(patch) == name(object) };
    let has_all = |selector: &str, field: &str| {
        let value = |key: &str| object.get("metadata")?.get(field)?.text(key.trim());
        target.text(selector).into_iter().flat_map(|terms| terms.split(',')).all(|term| {
            let (key, wanted) = term.split_once('=').map_or((term, None), |(key, wanted)| (key, Some(wanted)));
            let found = value(key.trim_end_matches('!'));
            let is_equal =
                wanted.map_or(found.is_some(), |wanted| found == Some(wanted.trim_start_matches('=').trim()));
            is_equal != key.ends_with('!')
        })
    };
    target.text("kind").is_none_or(|kind| matches(kind, object.text("kind").unwrap_or_default()))
        && target.text("name").is_none_or(|pattern| matches(pattern, &name(object)))
        && has_all("labelSelector", "labels")
        && has_all("annotationSelector", "annotations")
}

/// A target is a regular expression. Alternatives and one `.*` in each are all that is understood of that.
fn matches(pattern: &str, text: &str) -> bool {
    pattern.trim_matches(['^', '$', '(', ')']).split('|').any(|alternative| match alternative.split_once(".*") {
        Some((start, end)) => text.starts_with(start) && text.ends_with(end),
        None => text == alternative,
    })
}

/// The patched object, or `None` if the patch deletes it.
pub fn apply(object: &Node, patch: &Node, has_schema: bool, findings: &mut Vec<Located>) -> Option<Node> {
    if !patch.is_map() {
        return Some(patch.items().iter().fold(object.clone(), |object, one| operate(&object, one).unwrap_or(object)));
    }
    // Without a schema, kustomize replaces the lists of a custom kind whole.
    let merges_lists = has_schema || matches!(object.text("kind"), Some("Pod" | "Job"));
    // With a target, the patch's own kind and name count for nothing.
    let ignored = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
    let body =
        ignored.iter().fold(patch.clone(), |body, field| body.with(&FieldPath::parse(field).0, None, &patch.span));
    Merge { patch, merges_lists, findings }.value(Some(object), &body, &FieldPath::default())
}

struct Merge<'a> {
    patch: &'a Node,
    merges_lists: bool,
    findings: &'a mut Vec<Located>,
}

impl Merge<'_> {
    fn value(&mut self, base: Option<&Node>, patch: &Node, field: &FieldPath) -> Option<Node> {
        match (&patch.data, patch.text("$patch")) {
            _ if patch.is_null() => None,
            (_, Some("delete")) => None,
            (Data::Map(_), directive) => {
                let empty = Node::map(&patch.span, Vec::new());
                let base = base.filter(|_| directive != Some("replace")).unwrap_or(&empty);
                Some(base.combined(patch, |below, entry| {
                    if entry.key.starts_with('$') {
                        None
                    } else {
                        self.value(below, &entry.value, &field.key(&entry.key))
                    }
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
        let key = if list == "volumeMounts" { "mountPath" } else { "name" };
        let is_keyed = self.merges_lists && patch.items().iter().all(|item| item.text(key).is_some());
        let mut below = if is_keyed { base.to_vec() } else { Vec::new() };
        let mut items = Vec::new();
        for (index, item) in patch.items().iter().enumerate().filter(|(_, item)| item.text("$patch") != Some("replace"))
        {
            let same = below.iter().position(|other| other.text(key) == item.text(key)).map(|at| below.remove(at));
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

/// One operation of a JSON Patch. `None` if it changes nothing, or cannot be followed.
fn operate(object: &Node, operation: &Node) -> Option<Node> {
    let written = &operation.get("path")?.span;
    let path = pointer(object, operation.text("path")?)?;
    let source = operation.text("from").and_then(|from| pointer(object, from));
    let value = source.as_ref().map_or(operation.get("value"), |source| object.find(source)).cloned();
    // Copies could make the tree deeper without limit.
    if path.0.len() + value.as_ref().map_or(0, depth) > MAX_DEPTH {
        return None;
    }
    let verb = operation.text("op")?;
    let object = match source {
        Some(source) if verb == "move" => object.with(&source.0, None, written),
        _ => object.clone(),
    };
    match (verb, path.0.split_last()?) {
        ("remove", _) => Some(object.with(&path.0, None, written)),
        ("add" | "move", (Step::Index(index), parent)) => {
            let list = object.find(&FieldPath(parent.to_vec()))?;
            let mut items = list.items().to_vec();
            items.insert((*index).min(items.len()), value?);
            Some(object.with(parent, Some(Node::list(&list.span, items)), written))
        }
        ("add" | "move" | "replace", _) => Some(object.with(&path.0, Some(value?), written)),
        _ => None,
    }
}

fn depth(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    1 + children.map(depth).max().unwrap_or(0)
}

fn pointer(object: &Node, pointer: &str) -> Option<FieldPath> {
    let mut path = FieldPath::default();
    for part in pointer.strip_prefix('/')?.split('/').take(MAX_DEPTH + 1) {
        let step = match object.find(&path).map(|node| &node.data) {
            Some(Data::List(items)) if part == "-" => Step::Index(items.len()),
            Some(Data::List(_)) => Step::Index(part.parse().ok()?),
            _ if part == "-" || part.parse::<usize>().is_ok() => return None,
            _ => Step::Key(part.replace("~1", "/").replace("~0", "~")),
        };
        path.0.push(step);
    }
    Some(path)
}

/// `node` with the images of its containers changed as a kustomization's `images` say. Notes each entry that it used.
pub fn images(node: &Node, entries: &[Node], used: &mut Vec<usize>) -> Node {
    if entries.is_empty() || !node.is_map() {
        return node.clone();
    }
    node.combined(node, |_, entry| {
        Some(match entry.key.as_str() {
            "containers" | "initContainers" if !entry.value.items().is_empty() => {
                let containers = entry.value.items().iter();
                let changed = containers.map(|one| with_image(one, entries, used).unwrap_or_else(|| one.clone()));
                Node::list(&entry.value.span, changed.collect())
            }
            _ => images(&entry.value, entries, used),
        })
    })
}

fn with_image(container: &Node, entries: &[Node], used: &mut Vec<usize>) -> Option<Node> {
    let image = container.text("image")?;
    let (entry, name, version) = entries.iter().find_map(|entry| {
        let name = entry.text("name")?;
        let version = image.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with([':', '@']))?;
        Some((entry, name, version))
    })?;
    let part = |key, sign| entry.text(key).map(|value| format!("{sign}{value}")).unwrap_or_default();
    let new_version = part("newTag", ':') + &part("digest", '@');
    let image =
        entry.text("newName").unwrap_or(name).to_owned() + if new_version.is_empty() { version } else { &new_version };
    let written = &["newTag", "digest", "newName"].iter().find_map(|key| entry.get(key))?.span;
    used.push(entry.span.start);
    Some(container.with(&[Step::Key("image".to_owned())], Some(Node::scalar(written, image.into())), written))
}
