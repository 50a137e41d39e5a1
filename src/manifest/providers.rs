//! The objects that the inputs create, by name.

use std::collections::HashMap;
use std::path::Path;

use super::inventory::Inventory;
use super::kustomize::Overlays;
use super::provided::Provided;
use super::{ByPath, placeholder};

/// Where something stands that names another object.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub path: &'a Path,
    /// Empty if it is not known.
    pub namespace: &'a str,
    pub build: Option<usize>,
}

/// The positions of the objects of one kind and name, by build and namespace. `None` stands for all of either.
type Namesakes = HashMap<(Option<usize>, Option<String>), ByPath<usize>>;

#[derive(Default)]
pub struct Providers {
    pub all: Vec<Provided>,
    by_name: HashMap<String, Vec<(String, Namesakes)>>,
    pub has_config_maps: bool,
}

impl Providers {
    pub fn new(inventory: &Inventory<'_>, overlays: &Overlays) -> Self {
        let mut providers = Self::default();
        for variant in overlays.variants.iter().filter(|variant| !variant.is_lone_patch) {
            let file = &inventory.items[variant.item].file;
            let Some(provided) = Provided::of(&variant.object(inventory), file, variant.build) else { continue };
            // kustomize may carry a new name over to the references, which keep the old one here.
            let first = variant.earlier.first().filter(|(name, _)| provided.maker.is_none() && *name != provided.name);
            if let Some((name, _)) = first {
                providers.add(Provided { name: name.clone(), ..provided.clone() });
            }
            providers.add(provided);
        }
        overlays.generated.iter().cloned().for_each(|provided| providers.add(provided));
        providers
    }

    fn add(&mut self, provided: Provided) {
        self.has_config_maps |= provided.kind == "ConfigMap";
        let kinds = self.by_name.entry(provided.name.clone()).or_default();
        let position = kinds.iter().position(|(kind, _)| *kind == provided.kind).unwrap_or_else(|| {
            kinds.push((provided.kind.clone(), Namesakes::new()));
            kinds.len() - 1
        });
        for build in std::iter::once(None).chain(provided.build.map(Some)) {
            for namespace in [None, Some(provided.namespace.clone())] {
                kinds[position].1.entry((build, namespace)).or_default().insert(&provided.file.path, self.all.len());
            }
        }
        self.all.push(provided);
    }

    /// The objects of this name that something at `site` can use, one of each kind.
    pub fn named(&self, name: &str, site: Site<'_>) -> impl Iterator<Item = &Provided> {
        self.by_name.get(name).into_iter().flatten().filter_map(move |(_, namesakes)| self.nearest(namesakes, site))
    }

    pub fn find(&self, kind: &str, name: &str, site: Site<'_>) -> Option<&Provided> {
        self.nearest(&self.by_name.get(name)?.iter().find(|(own, _)| own == kind)?.1, site)
    }

    /// One of the same build if there is one, and among those the one that shares most of its path with the site.
    fn nearest(&self, namesakes: &Namesakes, site: Site<'_>) -> Option<&Provided> {
        let is_unknown = site.namespace.is_empty() || placeholder::is_in(site.namespace);
        let namespaces: &[Option<&str>] = if is_unknown { &[None] } else { &[Some(""), Some(site.namespace)] };
        let in_build = |build: Option<usize>| {
            let visible =
                namespaces.iter().filter_map(|namespace| namesakes.get(&(build, namespace.map(str::to_owned))));
            let nearest = visible.max_by_key(|some| some.shared(site.path).map(|shared| shared.as_os_str().len()))?;
            nearest.nearest(site.path).next().map(|position| &self.all[*position])
        };
        in_build(site.build).or_else(|| in_build(None))
    }
}
