//! A kustomization's `replacements`. Their values are not worked out: each field that one may write becomes a placeholder.

use std::path::Path;

use super::patches::Patcher;
use super::target::{Index, Target};
use super::variant::Gathered;
use crate::manifest::Node;
use crate::manifest::files::Files;
use crate::model::field::{FieldPath, Step};
use crate::systems::chart::Rendered;
use crate::yaml::limits::MAX_DEPTH;

const REASON: &str = "a kustomize replacement changes it";

pub fn apply(files: &Files<'_>, folder: &Path, root: &Node, patcher: &mut Patcher, gathered: &mut Gathered) {
    let entries = root.list_at("replacements");
    if entries.is_empty() {
        return;
    }
    let index = Index::of(&gathered.objects);
    for entry in entries {
        let in_file = |path: &str| {
            files.open(&folder.join(path)).and_then(|file| {
                patcher.files.insert(file.start);
                files.root(&file)
            })
        };
        let Some(listed) = entry.text("path").map_or_else(|| Some(entry.clone()), in_file) else {
            gathered.doubt_all(REASON);
            continue;
        };
        let replacements = if listed.is_map() { std::slice::from_ref(&listed) } else { listed.items() };
        for written in replacements.iter().flat_map(|replacement| replacement.list_at("targets")) {
            let Some(target) = written.get("select").and_then(|select| Target::read(select, &mut patcher.patterns))
            else {
                gathered.doubt_all(REASON);
                continue;
            };
            if target.takes_kind(Rendered::KIND.name()) {
                gathered.charts.iter_mut().for_each(|(_, output)| output.patches.push_str("template:"));
            }
            for position in index.candidates(&target) {
                let object = &mut gathered.objects[position];
                if !target.selects(object) {
                    continue;
                }
                let fields = written.list_at("fieldPaths");
                object.doubt(REASON, fields.is_empty());
                for field in fields {
                    match field
                        .as_str()
                        .filter(|text| *text != "metadata.name")
                        .and_then(|text| path(&object.root, text))
                    {
                        Some(path) => {
                            let unknown = Node::scalar(&field.span, "${replacement}".into());
                            object.change(object.root.with(&path.0, Some(unknown), &field.span), field);
                        }
                        None => object.doubt(REASON, true),
                    }
                }
            }
        }
    }
}

/// A path such as `spec.containers.[name=runner].env.0.value`. `None` for wildcards, and for a place inside a string.
fn path(object: &Node, text: &str) -> Option<FieldPath> {
    let mut is_bracketed = false;
    let parts = text.split(|c| {
        is_bracketed = c == '[' || (is_bracketed && c != ']');
        c == '.' && !is_bracketed
    });
    let mut path = FieldPath::default();
    for part in parts.filter(|part| !part.is_empty()) {
        let here = object.find(&path);
        if part.contains(['*', '\\']) || here.and_then(Node::as_str).is_some() || path.0.len() == MAX_DEPTH {
            return None;
        }
        let part = part.trim_matches(['[', ']']);
        path.0.push(match (part.split_once('='), part.parse()) {
            (Some((key, value)), _) => {
                Step::Index(here?.items().iter().position(|item| item.text(key) == Some(value))?)
            }
            (None, Ok(index)) => here?.items().get(index).map(|_| Step::Index(index))?,
            (None, Err(_)) => Step::Key(part.to_owned()),
        });
    }
    Some(path).filter(|path| !path.0.is_empty())
}
