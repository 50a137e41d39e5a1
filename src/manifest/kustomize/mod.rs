//! What the kustomizations among the inputs make of the objects among them: their patches and their namespace.
//!
//! A base is checked as its overlays leave it, and a patch together with its base, since neither need be whole.

mod patch;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::files::{File, normalized};
use super::inventory::{Body, Inventory, Provided};
use super::{Located, Node};

/// Kustomizations within each other, and how many are applied in all. Past these, objects are checked as they stand.
const MAX_DEPTH: usize = 20;
const MAX_BUILDS: usize = 100_000;

/// An object of the inputs, as one overlay leaves it.
#[derive(Clone)]
pub struct Variant {
    /// Its position in [`Inventory::items`].
    pub item: usize,
    pub root: Node,
    pub namespace: Option<String>,
    /// What is wrong with the patches themselves.
    pub findings: Vec<Located>,
    /// The offsets of the patches that were applied.
    patches: Vec<usize>,
    /// It is a patch itself, and its base is not among the inputs.
    pub is_lone_patch: bool,
}

#[derive(Default)]
pub struct Overlays {
    pub variants: Vec<Variant>,
    /// The offsets of the files that are patches.
    pub patch_files: HashSet<usize>,
}

pub fn is_kustomization(file: &File, root: &Node) -> bool {
    let by_group = root.text("apiVersion").map(|version| version.starts_with("kustomize.config.k8s.io/"));
    root.is_map() && by_group.unwrap_or_else(|| file.path.file_stem().is_some_and(|stem| stem == "kustomization"))
}

/// The ConfigMaps and Secrets of a kustomization's generators.
pub fn generated(file: &Rc<File>, root: &Node) -> Vec<Provided> {
    let generators = [("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")];
    let generators =
        generators.into_iter().flat_map(|(kind, key)| root.list_at(key).iter().map(move |one| (kind, one)));
    let provided = generators.filter_map(|(kind, generator)| {
        let strings = |key| generator.list_at(key).iter().filter_map(Node::as_str);
        let files = strings("files").map(|entry| {
            let (key, path) = entry.split_once('=').unwrap_or((entry.rsplit('/').next().unwrap_or(entry), entry));
            (key.to_owned(), Some(file.folder().join(path)))
        });
        let literals = strings("literals").map(|entry| (entry.split('=').next().unwrap_or(entry).to_owned(), None));
        let has_other_keys = ["envs", "env"].iter().any(|key| generator.get(key).is_some())
            || generator.text("behavior") == Some("merge");
        Some(Provided {
            kind: kind.to_owned(),
            namespace: generator.text("namespace").unwrap_or_default().to_owned(),
            name: generator.text("name")?.to_owned(),
            file: Rc::clone(file),
            body: if has_other_keys { Body::Unknown } else { Body::Generated(files.chain(literals).collect()) },
        })
    });
    provided.collect()
}

/// Every object of the inputs, once for each different thing that the overlays make of it.
pub fn apply(inventory: &Inventory<'_>) -> Overlays {
    let mut build = Build {
        inventory,
        by_folder: inventory.kustomizations.iter().map(|(file, root)| (file.folder(), (&**file, root))).collect(),
        by_file: HashMap::new(),
        builds: 0,
        patch_files: HashSet::new(),
        applied: HashSet::new(),
    };
    for (index, item) in inventory.items.iter().enumerate().filter(|(_, item)| !item.object.root.entries().is_empty()) {
        build.by_file.entry(&item.file.path).or_default().push(index);
    }
    let folders_of =
        |(file, root): &(Rc<File>, Node)| [paths(file, root, &RESOURCES), paths(file, root, &["components"])].concat();
    let included: HashSet<PathBuf> = inventory.kustomizations.iter().flat_map(folders_of).collect();
    let (mut variants, mut seen) = (Vec::new(), HashSet::new());
    for (file, _) in inventory.kustomizations.iter().filter(|(file, _)| !included.contains(file.folder())) {
        let objects = build.folder(file.folder(), Vec::new(), &mut Vec::new()).into_iter();
        variants.extend(objects.filter(|one| seen.insert((one.item, one.namespace.clone(), one.patches.clone()))));
    }
    let covered: HashSet<usize> = variants.iter().map(|variant| variant.item).collect();
    for (index, item) in inventory.items.iter().enumerate() {
        if !covered.contains(&index) && !build.applied.contains(&item.object.root.span.start) {
            let is_lone_patch = build.patch_files.contains(&item.file.start);
            variants.push(Variant { is_lone_patch, ..build.unpatched(index) });
        }
    }
    variants.sort_by_key(|variant| variant.item);
    Overlays { variants, patch_files: build.patch_files }
}

const RESOURCES: [&str; 2] = ["resources", "bases"];

fn paths(file: &File, root: &Node, keys: &[&str]) -> Vec<PathBuf> {
    let entries = keys.iter().flat_map(|key| root.list_at(key)).filter_map(Node::as_str);
    entries.map(|entry| normalized(&file.folder().join(entry))).collect()
}

struct Build<'a> {
    inventory: &'a Inventory<'a>,
    by_folder: HashMap<&'a Path, (&'a File, &'a Node)>,
    by_file: HashMap<&'a Path, Vec<usize>>,
    builds: usize,
    patch_files: HashSet<usize>,
    /// The offsets of the patches that found their base.
    applied: HashSet<usize>,
}

impl Build<'_> {
    fn unpatched(&self, item: usize) -> Variant {
        let root = self.inventory.items[item].object.root.clone();
        Variant { item, root, namespace: None, findings: Vec::new(), patches: Vec::new(), is_lone_patch: false }
    }

    /// Adds a folder's resources to `objects` and transforms them all. Only a component starts with any objects.
    fn folder(&mut self, folder: &Path, mut objects: Vec<Variant>, open: &mut Vec<PathBuf>) -> Vec<Variant> {
        let Some((file, root)) = self.by_folder.get(folder).copied() else { return objects };
        self.builds += 1;
        if open.len() == MAX_DEPTH || self.builds > MAX_BUILDS || open.iter().any(|outer| outer == folder) {
            return objects;
        }
        open.push(folder.to_owned());
        for path in paths(file, root, &RESOURCES) {
            objects.extend(self.by_file.get(path.as_path()).into_iter().flatten().map(|item| self.unpatched(*item)));
            objects.extend(self.folder(&path, Vec::new(), open));
        }
        for path in paths(file, root, &["components"]) {
            objects = self.folder(&path, objects, open);
        }
        open.pop();
        for entry in ["patchesStrategicMerge", "patches", "patchesJson6902"].iter().flat_map(|key| root.list_at(key)) {
            for patch in self.patches(file, entry) {
                self.patch(&mut objects, &patch, entry.get("target"), root.get("openapi").is_some());
            }
        }
        for object in &mut objects {
            object.root = patch::images(&object.root, root.list_at("images"), &mut object.patches);
            object.namespace = root.text("namespace").map(str::to_owned).or(object.namespace.take());
        }
        objects
    }

    /// The patches of an entry, which is a path, a patch, or a map with one of those.
    fn patches(&mut self, file: &File, entry: &Node) -> Vec<Node> {
        let files = &self.inventory.files;
        let inline = entry.get("patch").or(entry.as_str().is_some_and(|text| text.contains('\n')).then_some(entry));
        let parsed = if let Some(string) = inline {
            files.parse_string(string)
        } else {
            let path = entry.text("path").or(entry.as_str());
            let Some(named) = path.and_then(|path| files.open(&file.folder().join(path))) else { return Vec::new() };
            self.patch_files.insert(named.start);
            named.parse()
        };
        parsed.documents.into_iter().flatten().collect()
    }

    fn patch(&mut self, objects: &mut Vec<Variant>, patch: &Node, target: Option<&Node>, has_schema: bool) {
        objects.retain_mut(|object| {
            if !patch::selects(target, patch, &object.root) {
                return true;
            }
            self.applied.insert(patch.span.start);
            object.patches.push(patch.span.start);
            let patched = patch::apply(&object.root, patch, has_schema, &mut object.findings);
            patched.map(|root| object.root = root).is_some()
        });
    }
}
