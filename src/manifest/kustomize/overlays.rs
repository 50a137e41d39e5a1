//! Which builds there are: one for each deployer, and one for each kustomization that nothing else includes.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::build::Builder;
use super::deployer::Deployer;
use super::variant::{Build, Gathered, Overlays, Variant};
use crate::manifest::inventory::{Inventory, listed};
use crate::manifest::provided;

/// Deployers that deploy each other. A loop of them that renames its members would not end by itself.
const MAX_GENERATIONS: usize = 10;

enum Start<'a> {
    Folder(&'a Path),
    /// The position of a deployer among the items.
    Item(usize),
}

/// Every object of the inputs, once for each different thing that the overlays make of it. `tops` are the top folders of
/// the repositories.
pub fn apply(inventory: &Inventory<'_>, tops: &[PathBuf]) -> Overlays {
    let (overlays, seen, covered, waiting) = Default::default();
    let mut all = All { inventory, tops, builder: Builder::new(inventory), overlays, seen, covered, waiting };
    for start in all.starts() {
        match start {
            Start::Folder(folder) if !all.builder.reached.contains(folder) => {
                let mut gathered = Gathered::default();
                all.builder.resource(folder, &mut gathered);
                all.finish(gathered, Build { folder: folder.to_owned(), deployer: None, is_standalone: true }, 0);
            }
            Start::Item(item) if !all.covered.contains(&item) && !all.is_applied(item) => {
                all.add(Variant::unchanged(inventory, item), 0);
            }
            _ => {}
        }
        all.deploy();
    }
    for (index, item) in inventory.items.iter().enumerate() {
        // An object that an overlay deletes is still what its base gives.
        if !all.covered.contains(&index) && !all.is_applied(index) {
            let is_lone_patch = all.builder.patcher.files.contains(&item.file.start);
            // A kustomization beside it may list it under a name that it no longer has.
            let findings = all.builder.missing.get(item.file.folder()).cloned().unwrap_or_default();
            all.overlays.variants.push(Variant { findings, is_lone_patch, ..Variant::unchanged(inventory, index) });
        }
    }
    Overlays { patch_files: all.builder.patcher.files, unfinished: all.builder.unfinished, ..all.overlays }
}

struct All<'a> {
    inventory: &'a Inventory<'a>,
    tops: &'a [PathBuf],
    builder: Builder<'a>,
    overlays: Overlays,
    /// Each variant's item and trail, its build where that makes a difference, and whether it is in doubt.
    seen: HashSet<(usize, Vec<usize>, Option<usize>, bool)>,
    covered: HashSet<usize>,
    /// The deployers that have yet to be run, each with its position among the variants and its generation.
    waiting: VecDeque<(Deployer, usize, usize)>,
}

impl<'a> All<'a> {
    fn is_applied(&self, item: usize) -> bool {
        self.builder.patcher.applied.contains(&self.inventory.items[item].object.root.span.start)
    }

    fn deployer(&self, variant: &Variant) -> Option<Deployer> {
        let is_folder = |path: &Path| self.builder.paths.within(path).next().is_some_and(|file| *file != path);
        Deployer::of(
            &variant.object(self.inventory),
            &self.inventory.items[variant.item].file.path,
            self.tops,
            is_folder,
        )
    }

    /// What a build may start from. Whatever is likely to be a part of another build comes after that one.
    fn starts(&self) -> Vec<Start<'a>> {
        let inventory = self.inventory;
        let lists = inventory.kustomizations.iter().flat_map(|(file, root)| {
            listed(file.folder(), root, &["resources", "bases", "components", "transformers"])
        });
        let included: HashSet<PathBuf> = lists.map(|(path, _)| path).collect();
        let deployers = (0..inventory.items.len())
            .filter_map(|item| Some((item, self.deployer(&Variant::unchanged(inventory, item))?)));
        let deployers: Vec<(usize, Deployer)> = deployers.collect();
        let deployed: HashSet<&Path> = deployers.iter().map(|(_, deployer)| deployer.folder.as_path()).collect();
        let deployed_above = |path: &Path| path.ancestors().filter(|above| deployed.contains(above)).count();
        let of_deployers = deployers.iter().map(|(item, _)| {
            let path = &inventory.items[*item].file.path;
            (
                (if included.contains(path) { 3 } else { 1 }, deployed_above(path), path.components().count()),
                Start::Item(*item),
            )
        });
        let of_folders = inventory.kustomizations.iter().map(|(file, root)| {
            let folder = file.folder();
            let rank = match deployed_above(folder) {
                _ if included.contains(folder) || root.text("kind") == Some("Component") => 5,
                0 => 0,
                // Flux's own folder lists the deployer of all the others.
                _ if folder.ends_with("flux-system") => 0,
                _ if deployed.contains(folder) => 4,
                _ => 2,
            };
            ((rank, 0, folder.components().count()), Start::Folder(folder))
        });
        let mut starts: Vec<_> = of_deployers.chain(of_folders).collect();
        starts.sort_by_key(|(order, _)| *order);
        starts.into_iter().map(|(_, start)| start).collect()
    }

    fn deploy(&mut self) {
        while let Some((deployer, position, generation)) = self.waiting.pop_front() {
            let mut gathered = self.builder.deployed(&deployer);
            let own = &self.overlays.variants[position];
            let is_in_doubt = own.doubt.as_ref().is_some_and(|doubt| doubt.is_total);
            if is_in_doubt {
                gathered.doubt_all("what deploys it is changed in a way that is not modelled");
            }
            let is_standalone = !is_in_doubt
                && !deployer.changes_objects()
                && self.builder.kustomizations.contains_key(deployer.folder.as_path());
            self.finish(
                gathered,
                Build { folder: deployer.folder, deployer: Some(position), is_standalone },
                generation + 1,
            );
        }
    }

    fn finish(&mut self, gathered: Gathered, build: Build, generation: usize) {
        let index = Some(self.overlays.builds.len());
        self.overlays.builds.push(build);
        for object in gathered.objects {
            self.add(Variant { build: index, ..object }, generation);
        }
        self.overlays
            .generated
            .extend(gathered.generated.into_iter().map(|one| provided::Provided { build: index, ..one }));
        for (file, output) in gathered.charts {
            let known = self.overlays.charts.entry(file).or_default();
            known.patches.push_str(&output.patches);
            (known.namespace, known.build) = (output.namespace, index);
        }
    }

    fn add(&mut self, variant: Variant, generation: usize) {
        self.covered.insert(variant.item);
        // Each build may give a release other values, through a ConfigMap of its own.
        let depends_on_build = variant.root.at("spec.valuesFrom").is_some() || provided::is_provider(variant.kind());
        let build = if depends_on_build { variant.build } else { None };
        if !self.seen.insert((
            variant.item,
            variant.trail.clone(),
            build,
            variant.doubt.is_some() || !variant.findings.is_empty(),
        )) {
            return;
        }
        if let Some(deployer) = self.deployer(&variant).filter(|_| generation < MAX_GENERATIONS) {
            self.waiting.push_back((deployer, self.overlays.variants.len(), generation));
        }
        self.overlays.variants.push(variant);
    }
}
