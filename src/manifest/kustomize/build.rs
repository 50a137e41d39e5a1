//! One kustomization, built in kustomize's order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::deployer::Deployer;
use super::patches::Patcher;
use super::variant::{ChartOutput, Gathered, Variant, build_failure};
use super::{generators, replacements, transform};
use crate::manifest::files::File;
use crate::manifest::inventory::{Inventory, listed};
use crate::manifest::{ByPath, Located, Node};
use crate::model::text::quote;

/// Kustomizations within each other, and the folders and objects that all builds together may gather.
const MAX_DEPTH: usize = 100;
const MAX_WORK: usize = 500_000;
/// The missing files that are reported for one kustomization.
const MISSING_FILES: usize = 5;

pub struct Builder<'a> {
    inventory: &'a Inventory<'a>,
    pub kustomizations: HashMap<&'a Path, (&'a Rc<File>, &'a Node)>,
    /// The items that anything reads.
    items: ByPath<usize>,
    /// The files of all items and kustomizations.
    pub paths: ByPath<&'a Path>,
    pub patcher: Patcher,
    /// The folders that have been built, and those that are being built.
    pub reached: HashSet<PathBuf>,
    open: Vec<PathBuf>,
    /// The findings for files that a folder's kustomization lists in vain.
    pub missing: HashMap<PathBuf, Vec<Located>>,
    pub unfinished: Vec<usize>,
    work: usize,
}

impl<'a> Builder<'a> {
    pub fn new(inventory: &'a Inventory<'a>) -> Self {
        let read = inventory.items.iter().enumerate().filter(|(_, item)| !item.object.root.entries().is_empty());
        let files =
            inventory.items.iter().map(|item| &item.file).chain(inventory.kustomizations.iter().map(|(file, _)| file));
        let mut all: Vec<_> = inventory.kustomizations.iter().collect();
        // Of several in one folder, kustomize reads the one with its name.
        all.sort_by_key(|(file, _)| {
            file.path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"))
        });
        let (patcher, reached, open, missing, unfinished) = Default::default();
        Self {
            inventory,
            kustomizations: all.into_iter().map(|(file, root)| (file.folder(), (file, root))).collect(),
            items: read.map(|(index, item)| (item.file.path.as_path(), index)).collect(),
            paths: files.map(|file| (file.path.as_path(), file.path.as_path())).collect(),
            patcher,
            reached,
            open,
            missing,
            unfinished,
            work: 0,
        }
    }

    /// What a deployer makes of its folder. Where that has no kustomization, Flux takes all that lies below it.
    pub fn deployed(&mut self, deployer: &Deployer) -> Gathered {
        let (folder, mut gathered) = (deployer.folder.as_path(), Gathered::default());
        if let Some((file, root)) = self.kustomizations.get(folder).copied() {
            self.kustomization(file, &deployer.edited(root), &mut gathered);
            return gathered;
        }
        let resource = |path: &&'a Path| {
            let above = path.ancestors().take_while(|above| *above != folder);
            above.filter(|above| self.kustomizations.contains_key(above)).last().unwrap_or(path)
        };
        let mut resources: Vec<&Path> = self.paths.within(folder).map(resource).collect();
        resources.dedup();
        for path in resources {
            self.resource(path, &mut gathered);
        }
        self.components(folder, &deployer.settings, &mut gathered);
        self.transform(folder, &deployer.settings, &mut gathered);
        gathered
    }

    /// Adds the objects of a file, or what a folder builds.
    pub fn resource(&mut self, path: &Path, gathered: &mut Gathered) {
        let Some((file, root)) = self.kustomizations.get(path).copied() else {
            let items = self.items.at(path);
            self.work += items.len();
            gathered.objects.extend(items.iter().map(|item| Variant::unchanged(self.inventory, *item)));
            gathered.is_open |= self.paths.at(path).is_empty();
            gathered.has_others |= self.paths.at(path).len() > items.len();
            return;
        };
        let mut inner = Gathered::default();
        self.kustomization(file, root, &mut inner);
        gathered.objects.append(&mut inner.objects);
        gathered.generated.append(&mut inner.generated);
        gathered.charts.append(&mut inner.charts);
        gathered.is_open |= inner.is_open;
        gathered.has_others |= inner.has_others;
    }

    /// Only a component starts with any objects.
    fn kustomization(&mut self, file: &Rc<File>, root: &Node, gathered: &mut Gathered) {
        let folder = file.folder();
        self.work += 1;
        if self.open.iter().any(|outer| outer == folder) {
            return;
        }
        if self.open.len() == MAX_DEPTH || self.work > MAX_WORK {
            self.unfinished.push(file.start);
            gathered.doubt_all("its overlays are too many or too deep to follow");
            gathered.is_open = true;
            return;
        }
        self.reached.insert(folder.to_owned());
        self.open.push(folder.to_owned());
        for (path, _) in listed(folder, root, &["resources", "bases"]) {
            self.resource(&path, gathered);
        }
        generators::run(file, root, &mut gathered.generated);
        if !root.list_at("helmCharts").is_empty() {
            gathered.charts.push((file.start, ChartOutput::default()));
        }
        gathered.is_open |= ["helmCharts", "generators", "configMapGenerator", "secretGenerator"]
            .iter()
            .any(|key| root.get(key).is_some());
        self.components(folder, root, gathered);
        self.transform(folder, root, gathered);
        self.open.pop();
        let missing = self.missing_files(folder, root);
        if !missing.is_empty() {
            gathered.objects.iter_mut().for_each(|object| object.findings.extend(missing.iter().cloned()));
            self.missing.insert(folder.to_owned(), missing);
        }
    }

    fn components(&mut self, folder: &Path, root: &Node, gathered: &mut Gathered) {
        for (path, _) in listed(folder, root, &["components"]) {
            match self.kustomizations.get(path.as_path()).copied() {
                Some((file, root)) => self.kustomization(file, root, gathered),
                None => gathered.doubt_all("one of its components is not among the inputs"),
            }
        }
    }

    fn transform(&mut self, folder: &Path, root: &Node, gathered: &mut Gathered) {
        let files = &self.inventory.files;
        self.patcher.apply(files, folder, root, &["patchesStrategicMerge", "patches"], gathered);
        transform::namespace(root, gathered);
        transform::names(root, &mut gathered.objects);
        transform::labels_and_annotations(root, &mut gathered.objects);
        self.patcher.apply(files, folder, root, &["patchesJson6902"], gathered);
        transform::images(root, &mut gathered.objects);
        replacements::apply(files, folder, root, &mut self.patcher, gathered);
        self.transformers(folder, root, gathered);
        if let Some(key) = ["vars", "crds"].iter().find(|key| !root.list_at(key).is_empty()) {
            gathered.doubt_all(&format!("its kustomization has {key}, which are not modelled"));
        }
        // A reference keeps the name that it was written with here, which is what `nameReference` amounts to.
        let is_modelled = |(path, _): &(PathBuf, &Node)| {
            let settings = files.open(path).and_then(|file| files.root(&file));
            settings.is_some_and(|settings| settings.entries().iter().all(|entry| entry.key == "nameReference"))
        };
        if !listed(folder, root, &["configurations"]).iter().all(is_modelled) {
            gathered.doubt_all("its kustomization has configurations, which are not modelled");
        }
    }

    /// An entry of `transformers` is a file, a folder that builds them, or their text.
    fn transformers(&mut self, folder: &Path, root: &Node, gathered: &mut Gathered) {
        for (path, entry) in listed(folder, root, &["transformers"]) {
            let transformers: Option<Vec<Node>> = if entry.as_str().is_some_and(|text| text.contains('\n')) {
                self.inventory.files.parse_string(entry).documents.into_iter().map(Result::ok).collect()
            } else {
                let mut built = Gathered::default();
                self.resource(&path, &mut built);
                let roots = built.objects.into_iter().map(|one| one.doubt.is_none().then_some(one.root));
                if built.is_open || built.has_others { None } else { roots.collect() }
            };
            let is_known = |one: &Node| {
                one.text("kind") == Some("NamespaceTransformer") && one.text("apiVersion") == Some("builtin")
            };
            match transformers.filter(|all| all.iter().all(is_known)) {
                Some(all) => all.iter().for_each(|one| transform::by_namespace_transformer(one, gathered)),
                None => gathered.doubt_all("its kustomization has transformers, which are not modelled"),
            }
        }
    }

    fn missing_files(&self, folder: &Path, root: &Node) -> Vec<Located> {
        let lists = ["resources", "bases", "components", "patchesStrategicMerge", "patches", "patchesJson6902"];
        let entries = lists.iter().flat_map(|key| root.list_at(key)).map(|entry| entry.get("path").unwrap_or(entry));
        let failure = |entry: &Node| {
            let written = entry.as_str().filter(|text| is_local(text))?;
            let cause = format!("{} does not exist", quote(written));
            self.inventory
                .files
                .is_missing(&folder.join(written))
                .then(|| build_failure(entry, &cause, "correct the path, or commit the file"))
        };
        entries.filter_map(failure).take(MISSING_FILES).collect()
    }
}

/// Whether an entry is a path, and not a URL, an inline patch or a placeholder.
fn is_local(entry: &str) -> bool {
    let is_host = entry.split_once('/').is_some_and(|(first, _)| first.trim_matches('.').contains('.'));
    !is_host && !entry.contains([':', '\n', '{', '?', '$'])
}
