//! The releases of a helmfile, as far as they are plain data.

use super::finder::Finder;
use super::found::{Extent, Installer, Tool};
use super::layers::{Layers, typed};
use super::recognise::Chart;
use crate::manifest::inventory::Other;
use crate::manifest::{Fault, Node};

/// The keys of a release that bring in values or patches which are not read.
const NOT_READ: [&str; 8] = [
    "inherit",
    "valuesTemplate",
    "setTemplate",
    "setString",
    "jsonPatches",
    "strategicMergePatches",
    "transformers",
    "postRenderer",
];

pub fn releases(finder: &mut Finder<'_>) {
    for other in &finder.inventory.others {
        let Some(root) = &other.root else { continue };
        for entry in root.list_at("releases") {
            release(finder, other, root, entry);
        }
    }
}

fn release(finder: &mut Finder<'_>, helmfile: &Other, root: &Node, entry: &Node) {
    let (files, file) = (&finder.inventory.files, &helmfile.file);
    let Some(reference) = entry.text("chart") else { return };
    let name = entry.text("name").map(str::to_owned);
    let installer = Installer {
        name: name.clone().unwrap_or_default(),
        release: name,
        namespace: entry.text("namespace").map(str::to_owned),
        cluster: entry.text("kubeContext").unwrap_or_default().to_owned(),
        ..Installer::new(Tool::Helmfile, file, entry.heading())
    };
    let mut layers = Layers::new(files, &installer.heading);
    layers.used.push(root.span.start);
    layers.is_disabled = entry.get("installed").is_some_and(Node::is_false);
    let local = files
        .open(&file.folder().join(reference).join("Chart.yaml"))
        .and_then(|description| layers.add_chart(&description, true));
    if helmfile.has_gaps {
        layers.has_template_logic();
    } else if helmfile.problem.fault == Fault::Template {
        layers.cannot_read(Extent::Presumed, "its expressions are not worked out".to_owned());
    }
    for values in entry.list_at("values") {
        match values.as_str() {
            Some(path) => layers.add_file(files.open(&file.folder().join(path)).as_deref(), path),
            None => layers.add(Some(values)),
        }
    }
    for flag in entry.list_at("set") {
        match (flag.get("name"), flag.get("value")) {
            (Some(name), Some(value)) => layers.set(name, typed(value)),
            (Some(name), None) => layers.set_unknown(name),
            _ => {}
        }
    }
    if entry.get("secrets").is_some() {
        layers.lacks(Extent::Layer, "its encrypted values are not read".to_owned());
    }
    if let Some(key) = NOT_READ.iter().find(|key| entry.get(key).is_some()) {
        layers.cannot_read(Extent::Fragment, format!("its {key} is not applied"));
    }
    finder.add(&installer, &local.unwrap_or_else(|| Chart::named(reference, entry.get("version"))), layers);
}
