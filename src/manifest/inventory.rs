//! All that the inputs hold, sorted by what it is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::files::{File, Files, Provenance, normalized};
use super::placeholder::Parsed;
use super::{Fault, Node, Object, Problem, objects, provided};
use crate::model::kind::Kind;
use crate::systems::chart;

/// The memory that the documents of one run may take.
pub const MAX_RUN_WEIGHT: usize = 512 << 20;
/// A larger file's data is only kept if it shows signs of being values.
const SMALL_FILE: usize = 16 << 10;
/// Kinds that hold a runner or bear on a pool, beside those that [`Kind`] knows and those that pools name.
const ALSO_READ: [&str; 5] =
    ["HorizontalRunnerAutoscaler", "Kustomization", "PodDisruptionBudget", "ScaledJob", "TriggerTemplate"];
const KUSTOMIZATION_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// An object, and where it stands.
pub struct Item {
    pub object: Object,
    pub file: Rc<File>,
    /// It is the only object in a named file.
    pub is_alone: bool,
    /// Its file is a template, of which this is what could be read.
    pub template: Option<Problem>,
    pub has_gaps: bool,
}

/// A document that is no Kubernetes object.
pub struct Other {
    /// `None` if it does not parse, or cannot be values.
    pub root: Option<Node>,
    pub file: Rc<File>,
    /// What is wrong with it, taken for a manifest.
    pub problem: Problem,
    pub has_gaps: bool,
}

pub struct Inventory<'a> {
    pub files: Files<'a>,
    pub items: Vec<Item>,
    pub others: Vec<Other>,
    pub kustomizations: Vec<(Rc<File>, Node)>,
    /// The offsets of the files that were taken in.
    taken: HashSet<usize>,
    weight: usize,
}

impl<'a> Inventory<'a> {
    pub fn new(files: Files<'a>) -> Self {
        let (items, others, kustomizations, taken) = Default::default();
        Self { files, items, others, kustomizations, taken, weight: 0 }
    }

    /// Whether the run is past [`MAX_RUN_WEIGHT`]. From then on, nothing is taken in.
    pub fn is_too_large(&self) -> bool {
        self.weight > MAX_RUN_WEIGHT
    }

    /// Takes in the documents of a file.
    pub fn read(&mut self, file: &Rc<File>) {
        if self.is_too_large() || !self.taken.insert(file.start) {
            return;
        }
        let Parsed { documents, template, has_gaps, .. } = self.files.parse_once(file);
        let (first_item, first_other) = (self.items.len(), self.others.len());
        let text = file.source.text();
        let may_be_values =
            text.len() < SMALL_FILE || file.provenance == Provenance::Named || chart::is_mentioned_in(text);
        // A template's loops and conditions may enclose whole documents.
        let has_lost_documents =
            has_gaps && documents.len() < text.lines().filter(|line| line.starts_with("kind:")).count().max(1);
        if let Some(problem) = template.clone().filter(|_| has_lost_documents) {
            self.others.push(Other { root: None, file: Rc::clone(file), problem, has_gaps });
        }
        for document in documents {
            let root = match document {
                Ok(root) => root,
                Err(problem) => {
                    self.others.push(Other { root: None, file: Rc::clone(file), problem, has_gaps });
                    continue;
                }
            };
            if is_kustomization(file, &root) {
                self.weight += root.weight();
                self.kustomizations.push((Rc::clone(file), root));
                continue;
            }
            for object in objects::unpack(&root) {
                let file = Rc::clone(file);
                match object {
                    Ok(object) => {
                        let (object, template) = (slimmed(object), template.clone());
                        self.weight += object.root.weight();
                        self.items.push(Item { object, file, is_alone: false, template, has_gaps });
                    }
                    Err(problem) => {
                        let is_kept = may_be_values && matches!(problem.fault, Fault::NotAnObject(_)) && root.is_map();
                        let root = (is_kept && !self.is_too_large()).then(|| root.clone());
                        self.weight += size_of::<Other>() + root.as_ref().map_or(0, Node::weight);
                        self.others.push(Other { root, file, problem: template.clone().unwrap_or(problem), has_gaps });
                    }
                }
            }
        }
        let others = self.others.len() - first_other;
        if let [only] = &mut self.items[first_item..] {
            only.is_alone = others == 0 && file.provenance == Provenance::Named;
        }
    }

    /// Takes in what the kustomizations are built from, so that an overlay can be checked by itself.
    pub fn follow_kustomizations(&mut self) {
        let mut next = 0;
        while let Some((file, root)) = self.kustomizations.get(next).cloned() {
            next += 1;
            for (path, _) in listed(file.folder(), &root, &["resources", "bases", "components", "transformers"]) {
                let in_folder = || KUSTOMIZATION_NAMES.iter().find_map(|name| self.files.open(&path.join(name)));
                if let Some(named) = self.files.open(&path).or_else(in_folder) {
                    self.read(&named);
                }
            }
        }
    }
}

/// The paths that a kustomization in `folder` lists under these keys, each with its entry.
pub fn listed<'a>(folder: &Path, root: &'a Node, keys: &[&str]) -> Vec<(PathBuf, &'a Node)> {
    let entries = keys.iter().flat_map(|key| root.list_at(key));
    entries.filter_map(|entry| Some((normalized(&folder.join(entry.as_str()?)), entry))).collect()
}

fn is_kustomization(file: &File, root: &Node) -> bool {
    let by_group = root.text("apiVersion").map(|version| version.starts_with("kustomize.config.k8s.io/"));
    let by_name = || file.path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"));
    root.is_map() && by_group.unwrap_or_else(by_name)
}

/// Of an object that nothing reads, such as a large CRD, only the kind is kept.
fn slimmed(object: Object) -> Object {
    let is_read = Kind::of(&object.api_version, &object.kind).is_some()
        || object.api_version == "builtin"
        || object.may_install()
        || object.is_controller()
        || object.is_review()
        || provided::is_provider(&object.kind)
        || ALSO_READ.contains(&object.kind.as_str());
    if is_read { object } else { Object { root: Node::map(&object.root.span, Vec::new()), ..object } }
}
