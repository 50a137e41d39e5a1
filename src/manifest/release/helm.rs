//! Values that go to Helm directly: values files, kustomize's `helmCharts` and the `HelmChart` of k3s.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::layers::{Layers, typed};
use super::recognise::Chart;
use super::{Extent, Finder, Installer};
use crate::manifest::files::{File, Provenance};
use crate::manifest::{Node, Span};
use crate::systems::chart;

impl Installer {
    const UNKNOWN: &str = "Helm values";

    /// Whether these are values alone, which a command line may add to.
    pub fn is_unknown(&self) -> bool {
        self.kind == Self::UNKNOWN
    }

    /// For values of which nobody says who installs them.
    fn unknown(file: &Rc<File>, heading: Span) -> Self {
        let file = Rc::clone(file);
        Self {
            kind: Self::UNKNOWN,
            name: String::new(),
            release: None,
            namespace: None,
            file,
            origin: heading.start,
            heading,
        }
    }
}

/// The chart at a path of this repository, and its folder. With `takes_defaults`, its own values become a layer.
pub fn local_chart(layers: &mut Layers<'_>, from: &File, path: &str, takes_defaults: bool) -> Option<(Chart, PathBuf)> {
    let description = layers.files.open_from_top(from, &Path::new(path).join("Chart.yaml"))?;
    if let Some(defaults) = layers.files.open(&description.folder().join("values.yaml")).filter(|_| takes_defaults) {
        layers.add_parsed(defaults.parse(), defaults.start);
    }
    Some((Chart::described_in(&description)?, description.folder().to_owned()))
}

/// The chart beside a values file.
fn chart_beside(finder: &Finder<'_>, file: &File) -> Option<Chart> {
    let description = finder.inventory.files.open(&file.folder().join("Chart.yaml"))?;
    Chart::described_in(&description)
}

/// One release of these files, as `helm -f a -f b` would install it.
pub fn layered(finder: &mut Finder<'_>, files: &[Rc<File>]) {
    let Some(last) = files.last() else { return };
    let installer = Installer::unknown(last, last.start..last.start);
    let mut layers = Layers::new(&finder.inventory.files, &installer.heading);
    for file in files {
        layers.add_parsed(file.parse(), file.start);
    }
    let chart = files.iter().find_map(|file| chart_beside(finder, file)).unwrap_or(Chart::Unknown { is_named: true });
    let chart = match (&chart, chart.scale_sets(&layers.values).first()) {
        (Chart::Arc(_), _) => chart,
        (_, Some(first)) if first.key.is_some() => chart,
        _ => Chart::Arc(None),
    };
    finder.add(&installer, &chart, layers);
}

/// Values in files and ConfigMaps that no release among the inputs names.
pub fn unclaimed(finder: &mut Finder<'_>, patch_files: &HashSet<usize>) {
    let inventory = finder.inventory;
    let claimed = finder.found.used.clone();
    for other in &inventory.others {
        let file = &other.file;
        let Some(root) = other.root.as_ref() else { continue };
        if claimed.contains(&file.start) || patch_files.contains(&file.start) {
            continue;
        }
        let unknown = Chart::Unknown { is_named: file.provenance == Provenance::Named };
        let chart = chart_beside(finder, file);
        let judge = chart.as_ref().filter(|chart| !matches!(chart, Chart::Arc(_))).unwrap_or(&unknown);
        if judge.scale_sets(root).is_empty() {
            continue;
        }
        let installer = Installer::unknown(file, root.heading());
        let mut layers = Layers::new(&inventory.files, &installer.heading);
        // Helm lays any other values over those of the chart's own values.yaml.
        let defaults = chart.as_ref().and_then(|_| inventory.files.open(&file.folder().join("values.yaml")));
        if let Some(defaults) = defaults.filter(|defaults| defaults.start != file.start) {
            layers.add_parsed(defaults.parse(), defaults.start);
        }
        layers.add(Some(root));
        layers.extent = layers.extent.max(Extent::Presumed);
        layers.used.push(root.span.start);
        if other.has_gaps {
            layers.has_template_logic();
        }
        finder.add(&installer, &chart.unwrap_or(unknown), layers);
    }
    for item in inventory.items.iter().filter(|item| item.object.kind == "ConfigMap") {
        let entries = item.object.root.get("data").map(Node::entries).unwrap_or_default().iter();
        for entry in entries.filter(|entry| entry.value.as_str().is_some_and(chart::is_mentioned_in)) {
            if !claimed.contains(&entry.value.span.start) {
                let name = item.object.metadata("name").unwrap_or_default().to_owned();
                let installer = Installer { name, ..Installer::unknown(&item.file, entry.key_span.clone()) };
                let mut layers = Layers::new(&inventory.files, &installer.heading);
                layers.used.push(item.object.root.span.start);
                layers.add(Some(&entry.value));
                finder.add(&installer, &Chart::Unknown { is_named: false }, layers);
            }
        }
    }
}

pub fn kustomization(finder: &mut Finder<'_>, file: &Rc<File>, root: &Node) {
    let files = &finder.inventory.files;
    for entry in root.list_at("helmCharts") {
        let release = entry.text("releaseName").map(str::to_owned);
        let installer = Installer {
            kind: "kustomize helmCharts",
            name: release.clone().unwrap_or_default(),
            release,
            namespace: root.text("namespace").or(entry.text("namespace")).map(str::to_owned),
            file: Rc::clone(file),
            heading: entry.heading(),
            origin: entry.span.start,
        };
        let mut layers = Layers::new(files, &installer.heading);
        layers.used.push(root.span.start);
        let add_file = |layers: &mut Layers<'_>, path: Option<&str>| {
            if let Some(path) = path {
                layers.add_file(files.open(&file.folder().join(path)).as_deref(), path);
            }
        };
        let inline = entry.get("valuesInline");
        match entry.text("valuesMerge").filter(|_| inline.is_some()) {
            Some("replace") => layers.add(inline),
            Some("merge") => {
                layers.add(inline);
                add_file(&mut layers, entry.text("valuesFile"));
            }
            _ => {
                add_file(&mut layers, entry.text("valuesFile"));
                layers.add(inline);
            }
        }
        entry.list_at("additionalValuesFiles").iter().for_each(|path| add_file(&mut layers, path.as_str()));
        for patch in ["patches", "patchesStrategicMerge", "patchesJson6902"].iter().flat_map(|key| root.list_at(key)) {
            let named = patch.text("path").or(patch.as_str()).and_then(|path| files.open(&file.folder().join(path)));
            layers.is_patched_by(&patch.to_value().to_string());
            layers.is_patched_by(named.as_ref().map_or("", |named| named.source.text()));
        }
        finder.add(&installer, &Chart::named(entry.text("name").unwrap_or_default(), entry.get("version")), layers);
    }
}

pub fn k3s_chart(finder: &mut Finder<'_>, root: &Node, installer: Installer, mut layers: Layers<'_>) {
    let Some(spec) = root.get("spec") else { return };
    layers.add(spec.get("values"));
    layers.add(spec.get("valuesContent"));
    if spec.get("valuesSecrets").is_some() {
        layers.lacks(Extent::Layer, "the values in its Secrets are not read".to_owned());
    }
    for entry in spec.get("set").map(Node::entries).unwrap_or_default() {
        layers.set(&Node::scalar(&entry.key_span, entry.key.as_str().into()), typed(&entry.value));
    }
    let namespace = spec.text("targetNamespace").map(str::to_owned).or(installer.namespace.clone());
    let installer = Installer { kind: "HelmChart", release: Some(installer.name.clone()), namespace, ..installer };
    finder.add(&installer, &Chart::named(spec.text("chart").unwrap_or_default(), spec.get("version")), layers);
}
