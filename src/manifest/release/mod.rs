//! Installs of ARC's chart among the inputs, each with its values laid over each other as Helm would get them.

mod argo;
mod flux;
mod helm;
mod layers;
mod recognise;

use std::collections::HashSet;
use std::rc::Rc;

use self::layers::Layers;
use self::recognise::Chart;
use super::files::File;
use super::inventory::Inventory;
use super::kustomize::Overlays;
use super::{Located, Node, Object, Problem, Span};
use crate::systems::chart::Version;

/// How much of a release's values is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Every layer was read.
    #[default]
    Whole,
    /// Nothing says whether there are other layers.
    Presumed,
    /// There are other layers, which may add keys.
    Layer,
    /// Even a list may lack entries, so each value can only be judged by itself.
    Fragment,
}

/// Who installs a chart, and under which name.
#[derive(Clone, Debug)]
pub struct Installer {
    /// What the user wrote, such as `HelmRelease`, and its name.
    pub kind: &'static str,
    pub name: String,
    /// Helm's name for the release.
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub file: Rc<File>,
    pub heading: Span,
    /// Where it begins, before any patch.
    origin: usize,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub installer: Installer,
    /// An offset that is the same for the overlays of one release, and for no other.
    pub origin: usize,
    pub version: Version,
    pub values: Node,
    pub extent: Extent,
    /// An umbrella chart's own templates can read these values too.
    pub is_in_umbrella: bool,
    /// An umbrella chart's condition switches it off.
    pub is_disabled: bool,
    /// What could not be read, and what was assumed.
    pub notes: Vec<String>,
    /// What is wrong around the values.
    pub findings: Vec<Located>,
}

#[derive(Default)]
pub struct Releases {
    pub all: Vec<Release>,
    /// Layers that do not parse.
    pub problems: Vec<Problem>,
    /// The offsets of the files, strings and objects that belong to a release.
    pub used: HashSet<usize>,
}

/// Whether objects of this kind install Helm charts.
pub fn may_install(object: &Object) -> bool {
    matches!(
        (object.group(), object.kind.as_str()),
        ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("argoproj.io", "Application" | "ApplicationSet")
            | ("helm.cattle.io", "HelmChart")
    )
}

/// The releases among the inputs, and one more of the `layered` files. `version` is for those that name none.
pub fn find(inventory: &Inventory<'_>, overlays: &Overlays, layered: &[Rc<File>], version: Option<&str>) -> Releases {
    let mut finder = Finder { inventory, version, found: Releases::default() };
    helm::layered(&mut finder, layered);
    for variant in &overlays.variants {
        let item = &inventory.items[variant.item];
        if !may_install(&item.object) {
            continue;
        }
        let object = Object { root: variant.root.clone(), ..item.object.clone() };
        let installer = Installer {
            kind: "",
            name: object.metadata("name").unwrap_or_default().to_owned(),
            release: None,
            namespace: variant.namespace.as_deref().or(object.metadata("namespace")).map(str::to_owned),
            file: Rc::clone(&item.file),
            heading: object.root.heading(),
            origin: item.object.root.span.start,
        };
        let mut layers = Layers::new(&inventory.files, &installer.heading);
        layers.used.push(item.object.root.span.start);
        layers.findings.clone_from(&variant.findings);
        if variant.is_lone_patch {
            layers.lacks(Extent::Layer, "it is a patch whose base is not among the inputs".to_owned());
        }
        if item.has_gaps {
            layers.has_template_logic();
        }
        match object.kind.as_str() {
            "HelmRelease" => flux::helm_release(&mut finder, &object.root, installer, layers),
            "HelmChart" => helm::k3s_chart(&mut finder, &object.root, installer, layers),
            _ => argo::application(&mut finder, &object, &installer, &layers),
        }
    }
    for (file, root) in &inventory.kustomizations {
        helm::kustomization(&mut finder, file, root);
    }
    helm::unclaimed(&mut finder, &overlays.patch_files);
    finder.found
}

struct Finder<'a> {
    inventory: &'a Inventory<'a>,
    version: Option<&'a str>,
    found: Releases,
}

impl Finder<'_> {
    /// Adds the releases that these values hold for `chart`, if any.
    fn add(&mut self, installer: &Installer, chart: &Chart, layers: Layers<'_>) {
        let scale_sets = chart.scale_sets(&layers.values);
        if scale_sets.is_empty() {
            return;
        }
        for (position, scale_set) in scale_sets.into_iter().enumerate() {
            let (version, note) = Version::named(scale_set.version.or(self.version).unwrap_or_default());
            let mut installer = installer.clone();
            if let Some(key) = scale_set.key.filter(|_| installer.name.is_empty()) {
                key.clone_into(&mut installer.name);
            }
            self.found.all.push(Release {
                origin: installer.origin + position,
                installer,
                version,
                is_in_umbrella: scale_set.key.is_some(),
                is_disabled: scale_set.values.get("enabled").is_some_and(|enabled| enabled.to_value() == false),
                values: scale_set.values,
                extent: layers.extent.max(scale_set.extent),
                notes: layers.notes.iter().cloned().chain(note).collect(),
                findings: layers.findings.iter().cloned().chain(chart.misplaced(&layers.values)).collect(),
            });
        }
        self.found.problems.extend(layers.problems);
        self.found.used.extend(layers.used);
    }
}
