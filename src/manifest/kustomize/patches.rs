//! A kustomization's patches, each taken to the objects that it is meant for.

use std::collections::HashSet;
use std::path::Path;

use super::target::{self, Index, Patterns, Target};
use super::variant::{Gathered, build_failure};
use super::{merge, operations};
use crate::manifest::Node;
use crate::manifest::files::Files;
use crate::model::text::quote;
use crate::systems::chart::Rendered;

/// What is kept from one kustomization to the next.
#[derive(Default)]
pub struct Patcher {
    pub patterns: Patterns,
    /// The offsets of the files that are patches, and of the patches that found their base.
    pub files: HashSet<usize>,
    pub applied: HashSet<usize>,
}

impl Patcher {
    /// Applies the patches under these keys of the kustomization `root`.
    pub fn apply(&mut self, files: &Files<'_>, folder: &Path, root: &Node, keys: &[&str], gathered: &mut Gathered) {
        let entries: Vec<&Node> = keys.iter().flat_map(|key| root.list_at(key)).collect();
        if entries.is_empty() {
            return;
        }
        let (mut index, mut deleted) = (Index::of(&gathered.objects), HashSet::new());
        for entry in entries {
            let target = entry.get("target").filter(|target| target.is_map());
            let Some(target) = target.map_or(Some(None), |target| Target::read(target, &mut self.patterns).map(Some))
            else {
                gathered.doubt_all("the target of a patch cannot be read");
                continue;
            };
            let selected = |index: &Index, gathered: &Gathered, target: &Target| -> Vec<usize> {
                index
                    .candidates(target)
                    .into_iter()
                    .filter(|position| target.selects(&gathered.objects[*position]))
                    .collect()
            };
            let Some(patches) = self.read(files, folder, entry) else {
                let reason = "a patch that may change it cannot be read";
                match &target {
                    Some(target) => selected(&index, gathered, target)
                        .into_iter()
                        .for_each(|position| gathered.objects[position].doubt(reason, true)),
                    None => gathered.doubt_all(reason),
                }
                continue;
            };
            for patch in patches {
                let scale_set = Rendered::KIND.name();
                if target.as_ref().map_or(patch.text("kind") == Some(scale_set), |target| target.takes_kind(scale_set))
                {
                    gathered
                        .charts
                        .iter_mut()
                        .for_each(|(_, output)| output.patches.push_str(&patch.to_value().to_string()));
                }
                let positions = match &target {
                    Some(target) => selected(&index, gathered, target),
                    None => named_by(&patch, &index, gathered),
                };
                for position in positions {
                    let object = &mut gathered.objects[position];
                    self.applied.insert(patch.span.start);
                    if entry.entries_at("options").iter().any(|option| option.value.is_true()) {
                        object.doubt("a patch may change its name or kind", true);
                    }
                    if !patch.is_map() {
                        operations::apply(object, &patch);
                    } else if !merge::apply(object, &patch, root.get("openapi").is_some()) {
                        deleted.insert(position);
                    }
                    index.note(position, object);
                }
            }
        }
        let mut positions = 0..;
        gathered.objects.retain(|_| positions.next().is_some_and(|position| !deleted.contains(&position)));
    }

    /// The patches of an entry, which is a path, a patch, or a map with one of those.
    fn read(&mut self, files: &Files<'_>, folder: &Path, entry: &Node) -> Option<Vec<Node>> {
        let is_inline = entry.as_str().is_some_and(|text| text.contains(['\n', '{']));
        let parsed = match entry.get("patch").or(is_inline.then_some(entry)) {
            Some(string) if string.as_str().is_some() => files.parse_string(string),
            // Flux once took patches as plain YAML.
            Some(patch) => return Some(vec![patch.clone()]),
            None if entry.get("kind").is_some() => return Some(vec![entry.clone()]),
            None => {
                let named = files.open(&folder.join(entry.text("path").or(entry.as_str())?))?;
                self.files.insert(named.start);
                files.parse(&named)
            }
        };
        let is_patch = |root: &Node| root.is_map() || !root.items().is_empty();
        let patches = parsed.documents.into_iter().map(|document| document.ok().filter(is_patch));
        if parsed.has_gaps { None } else { patches.collect() }
    }
}

/// The object that a patch without a target names. kustomize fails if there is none. The patch then still goes to an
/// object that differs only in its namespace or version, so that the one fault draws one finding.
fn named_by(patch: &Node, index: &Index, gathered: &mut Gathered) -> Vec<usize> {
    let [kind, name, namespace] =
        ["kind", "metadata.name", "metadata.namespace"].map(|key| patch.text_at(key).unwrap_or_default());
    let mut positions = index.named_in(name, namespace);
    positions.retain(|position| target::is_named_by(patch, &gathered.objects[*position]));
    if !positions.is_empty() {
        return positions;
    }
    positions.extend(index.named(name).filter(|position| gathered.objects[*position].kind() == kind).take(1));
    let (cause, fix) = match positions.first() {
        Some(_) => (
            "this patch has not the namespace or the apiVersion of its resource".to_owned(),
            "write them as the resource does, or give the patch a target",
        ),
        None if gathered.is_open => return positions,
        None => {
            (format!("no {kind} of this overlay is named {}", quote(name)), "name the resource that the patch is for")
        }
    };
    let failure = build_failure(patch.at("metadata.name").unwrap_or(patch), &cause, fix);
    for position in positions.iter().copied().chain(index.of_kind(kind).take(10)) {
        gathered.objects[position].findings.push(failure.clone());
    }
    positions
}
