//! The operations of a JSON Patch applied to one object.

use super::variant::{Variant, build_failure};
use crate::manifest::Node;
use crate::model::field::{FieldPath, Step};
use crate::model::text::quote;
use crate::yaml::limits::MAX_DEPTH;
use crate::yaml::node::Data;

/// A patch that multiplies what it copies could fill the memory.
const MAX_COPIED_WEIGHT: usize = 64 << 10;

enum Failure {
    /// The pointer under this key of the operation leads nowhere.
    NoField(&'static str),
    Test,
    NotModelled,
}

pub fn apply(object: &mut Variant, patch: &Node) {
    let mut root = object.root.clone();
    for operation in patch.items() {
        let (at, cause) = match operate(&root, operation) {
            Ok(changed) => {
                root = changed;
                continue;
            }
            Err(Failure::NotModelled) => return object.doubt("a patch has an operation that is not modelled", true),
            Err(Failure::Test) => (operation, "this test does not hold".to_owned()),
            Err(Failure::NoField(key)) => {
                let pointer = quote(operation.text(key).unwrap_or_default());
                (operation.get(key).unwrap_or(operation), format!("the object has no place {pointer}"))
            }
        };
        object.findings.push(build_failure(at, &cause, "correct the path, or add what lies above it first"));
        return object.doubt("one of its patches fails", true);
    }
    object.change(root, patch);
}

fn operate(object: &Node, operation: &Node) -> Result<Node, Failure> {
    let written = &operation.get("path").ok_or(Failure::NotModelled)?.span;
    let place =
        |object: &Node, key: &'static str| pointer(object, operation.text(key).ok_or(Failure::NotModelled)?, key);
    let given = || operation.get("value").cloned().ok_or(Failure::NotModelled);
    let verb = operation.text("op").unwrap_or_default();
    let (object, value) = match verb {
        "add" | "replace" | "test" => (object.clone(), Some(given()?)),
        "remove" => (object.clone(), None),
        "move" | "copy" => {
            let source = place(object, "from")?;
            let value = object.find(&source).ok_or(Failure::NotModelled)?;
            if verb == "copy" && object.weight() > MAX_COPIED_WEIGHT {
                return Err(Failure::NotModelled);
            }
            (if verb == "move" { object.with(&source.0, None, written) } else { object.clone() }, Some(value.clone()))
        }
        _ => return Err(Failure::NotModelled),
    };
    let path = place(&object, "path")?;
    if path.0.len() + value.as_ref().map_or(0, depth) > MAX_DEPTH {
        return Err(Failure::NotModelled);
    }
    let present = object.find(&path);
    match (verb, path.0.split_last().ok_or(Failure::NotModelled)?) {
        ("test", _) => {
            let json = |node: Option<&Node>| node.map(Node::to_value).unwrap_or_default();
            if json(present) == json(value.as_ref()) { Ok(object.clone()) } else { Err(Failure::Test) }
        }
        ("add" | "move" | "copy", (Step::Index(index), parent)) => {
            let list = object.find(&FieldPath(parent.to_vec())).filter(|list| *index <= list.items().len());
            let list = list.ok_or(Failure::NoField("path"))?;
            let mut items = list.items().to_vec();
            items.splice(*index..*index, value);
            Ok(object.with(parent, Some(Node::list(&list.span, items)), written))
        }
        // kustomize lets `replace` add a key to a map.
        ("remove", _) | ("replace", (Step::Index(_), _)) if present.is_none() => Err(Failure::NoField("path")),
        _ => Ok(object.with(&path.0, value, written)),
    }
}

fn depth(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    1 + children.map(depth).max().unwrap_or(0)
}

/// The path of a pointer. All but its last step must exist.
fn pointer(object: &Node, pointer: &str, key: &'static str) -> Result<FieldPath, Failure> {
    let mut path = FieldPath::default();
    for part in pointer.strip_prefix('/').ok_or(Failure::NotModelled)?.split('/') {
        let step = match object.find(&path).map(|node| &node.data) {
            Some(Data::List(_)) if part.len() > 1 && part.starts_with('-') => return Err(Failure::NotModelled),
            Some(Data::List(items)) if part == "-" => Step::Index(items.len()),
            Some(Data::List(_)) => Step::Index(part.parse().map_err(|_| Failure::NoField(key))?),
            Some(Data::Map(_)) => Step::Key(part.replace("~1", "/").replace("~0", "~")),
            // It may be a placeholder for a map.
            Some(Data::Scalar(value)) if value.is_string() => return Err(Failure::NotModelled),
            _ => return Err(Failure::NoField(key)),
        };
        path.0.push(step);
    }
    Ok(path)
}
