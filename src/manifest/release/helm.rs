//! Values that go to Helm directly: values files, kustomize's `helmCharts` and the `HelmChart` of k3s.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::finder::Finder;
use super::found::{Extent, Installer, Tool};
use super::layers::{Layers, typed};
use super::recognise::{self, Chart};
use crate::manifest::Node;
use crate::manifest::files::{File, Provenance};
use crate::manifest::provided::Body;
use crate::systems::chart;

/// The chart at a path of this repository, and its folder. With `takes_defaults`, its own values become a layer.
pub fn local_chart(layers: &mut Layers<'_>, from: &File, path: &str, takes_defaults: bool) -> Option<(Chart, PathBuf)> {
    let description = layers.files.open_from_top(from, &Path::new(path).join("Chart.yaml"))?;
    Some((layers.add_chart(&description, takes_defaults)?, description.folder().to_owned()))
}

/// The chart beside a values file.
fn chart_beside(finder: &Finder<'_>, file: &File) -> Option<Chart> {
    let description = finder.inventory.files.open(&file.folder().join("Chart.yaml"))?;
    Chart::described_in(&finder.inventory.files, &description)
}

/// One release of these files, as `helm -f a -f b` would install it.
pub fn layered(finder: &mut Finder<'_>, files: &[Rc<File>]) {
    let Some(last) = files.last() else { return };
    let installer = Installer::new(Tool::Unknown, last, last.start..last.start);
    let mut layers = Layers::new(&finder.inventory.files, &installer.heading);
    for file in files {
        layers.add_parsed(layers.files.parse(file), file.start);
    }
    let chart = files.iter().find_map(|file| chart_beside(finder, file)).unwrap_or(Chart::Unknown { is_named: true });
    let chart = match (&chart, chart.scale_sets(&layers.values).first()) {
        (Chart::Arc(_), _) => chart,
        _ if recognise::is_experimental(&layers.values) => Chart::Experimental,
        (_, Some(first)) if first.key.is_some() => chart,
        _ => Chart::Arc(None),
    };
    finder.add(&installer, &chart, layers);
}

/// Values in files and ConfigMaps that no release among the inputs names.
pub fn unclaimed(finder: &mut Finder<'_>) {
    let (inventory, patch_files) = (finder.inventory, &finder.overlays.patch_files);
    let claimed = finder.found.used.clone();
    let with_installer: HashSet<PathBuf> = finder.found.local.iter().map(|install| install.folder.clone()).collect();
    for other in &inventory.others {
        let file = &other.file;
        let Some(root) = other.root.as_ref() else { continue };
        if claimed.contains(&file.start) || patch_files.contains(&file.start) {
            continue;
        }
        if file.path.ends_with("Chart.yaml") {
            if !with_installer.contains(file.folder()) {
                described_controllers(finder, file, root);
            }
            continue;
        }
        let unknown = Chart::Unknown { is_named: file.provenance == Provenance::Named };
        let chart = chart_beside(finder, file);
        let judge = chart.as_ref().filter(|chart| !matches!(chart, Chart::Arc(_))).unwrap_or(&unknown);
        if judge.scale_sets(root).is_empty() && !recognise::is_experimental(root) {
            continue;
        }
        let installer = Installer::new(Tool::Unknown, file, root.heading());
        let mut layers = Layers::new(&inventory.files, &installer.heading);
        // Helm lays any other values over those of the chart's own values.yaml.
        let defaults = chart.as_ref().and_then(|_| inventory.files.open(&file.folder().join("values.yaml")));
        if let Some(defaults) = defaults.filter(|defaults| defaults.start != file.start) {
            layers.add_parsed(inventory.files.parse(&defaults), defaults.start);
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
                let installer = Installer { name, ..Installer::new(Tool::Unknown, &item.file, entry.key_span.clone()) };
                let mut layers = Layers::new(&inventory.files, &installer.heading);
                layers.used.push(item.object.root.span.start);
                layers.add(Some(&entry.value));
                finder.add(&installer, &Chart::Unknown { is_named: false }, layers);
            }
        }
    }
}

/// An umbrella chart that nothing installs still says which version its controller has.
fn described_controllers(finder: &mut Finder<'_>, file: &Rc<File>, root: &Node) {
    let files = &finder.inventory.files;
    if let Some(chart @ Chart::Umbrella(_)) = Chart::described_in(files, file) {
        finder.add(&Installer::new(Tool::Unknown, file, root.heading()), &chart, Layers::new(files, &root.heading()));
    }
}

pub fn kustomization(finder: &mut Finder<'_>, file: &Rc<File>, root: &Node) {
    let files = &finder.inventory.files;
    let output = finder.overlays.charts.get(&file.start).cloned().unwrap_or_default();
    for entry in root.list_at("helmCharts") {
        let release = entry.text("releaseName").map(str::to_owned);
        let installer = Installer {
            name: release.clone().unwrap_or_default(),
            release,
            namespace: output.namespace.as_deref().or(entry.text("namespace")).map(str::to_owned),
            build: output.build,
            ..Installer::new(Tool::Kustomize, file, entry.heading())
        };
        let mut layers = Layers::new(files, &installer.heading);
        layers.used.push(root.span.start);
        let add_file = |layers: &mut Layers<'_>, path: Option<&str>| {
            if let Some(path) = path {
                layers.add_file(files.open(&file.folder().join(path)).as_deref(), path);
            }
        };
        let name = entry.text("name").unwrap_or_default();
        let home = file.folder().join(root.text_at("helmGlobals.chartHome").unwrap_or("charts"));
        let description = files.open(&home.join(name).join("Chart.yaml")).filter(|_| entry.get("repo").is_none());
        let local = description.and_then(|description| layers.add_chart(&description, true));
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
        layers.is_patched_by(&output.patches);
        finder.add(&installer, &local.unwrap_or_else(|| Chart::named(name, entry.get("version"))), layers);
    }
}

pub fn k3s_chart(finder: &mut Finder<'_>, root: &Node, installer: Installer, mut layers: Layers<'_>) {
    let Some(spec) = root.get("spec") else { return };
    let config = finder.providers.find(
        "HelmChartConfig",
        &installer.name,
        installer.site(installer.namespace.as_deref().unwrap_or_default()),
    );
    let config = config.and_then(|found| if let Body::Object(root) = &found.body { Some(root) } else { None });
    if let Some(config) = config {
        layers.used.push(config.span.start);
        layers
            .lacks(Extent::Layer, "its HelmChartConfig is laid over it, and may be another in the cluster".to_owned());
    }
    for spec in std::iter::once(spec).chain(config.and_then(|config| config.get("spec"))) {
        layers.add(spec.get("values"));
        layers.add(spec.get("valuesContent"));
        if spec.get("valuesSecrets").is_some() {
            layers.lacks(Extent::Layer, "the values in its Secrets are not read".to_owned());
        }
    }
    for entry in spec.get("set").map(Node::entries).unwrap_or_default() {
        layers.set(&Node::scalar(&entry.key_span, entry.key.as_str().into()), typed(&entry.value));
    }
    let namespace = spec.text("targetNamespace").map(str::to_owned).or(installer.namespace.clone());
    let installer = Installer { release: Some(installer.name.clone()), namespace, ..installer };
    finder.add(&installer, &Chart::named(spec.text("chart").unwrap_or_default(), spec.get("version")), layers);
}
