//! Argo CD's Application.

use std::path::Path;

use super::finder::Finder;
use super::found::{Extent, Installer};
use super::helm;
use super::layers::{Layers, typed};
use super::recognise::Chart;
use crate::manifest::files::{File, Files};
use crate::manifest::{Located, Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::quote;

pub fn application(finder: &mut Finder<'_>, application: &Node, installer: &Installer, layers: &Layers<'_>) {
    let text = |path| application.at(path).and_then(Node::as_str);
    let sources = match application.list_at("spec.sources") {
        [] => application.at("spec.source").map(std::slice::from_ref).unwrap_or_default(),
        sources => sources,
    };
    for source in sources
        .iter()
        .filter(|source| source.get("ref").is_none() || source.get("helm").or(source.get("chart")).is_some())
    {
        let mut layers = layers.clone();
        if source.get("plugin").is_some() {
            layers.cannot_read(Extent::Layer, "a plugin of Argo CD renders it".to_owned());
        }
        let chart = read(source, installer, &mut layers);
        let installer = Installer {
            cluster: text("spec.destination.server").or(text("spec.destination.name")).unwrap_or_default().to_owned(),
            release: source.at("helm.releaseName").and_then(Node::as_str).or(text("metadata.name")).map(str::to_owned),
            namespace: text("spec.destination.namespace").map(str::to_owned),
            heading: source.heading(),
            ..installer.clone()
        };
        layers.values.span = source.heading();
        finder.add(&installer, &chart, layers);
    }
}

/// Adds a source's values in Argo CD's order, and says which chart they are for.
fn read(source: &Node, installer: &Installer, layers: &mut Layers<'_>) -> Chart {
    let (repository, version) = (source.text("repoURL").unwrap_or_default(), source.get("targetRevision"));
    let path = source.text("path").filter(|_| !repository.starts_with("oci://") && source.text("chart").is_none());
    let (chart, folder) = match path.map(|path| (path, helm::local_chart(layers, &installer.file, path, true))) {
        Some((_, Some((chart, folder)))) => (chart, Some(folder)),
        Some((path, None)) => (Chart::at_path(path, repository, version), None),
        None => (Chart::named(source.text("chart").unwrap_or(repository), version), None),
    };
    let Some(helm) = source.get("helm") else { return chart };
    for (entry, written) in helm.list_at("valueFiles").iter().filter_map(|entry| Some((entry, entry.as_str()?))) {
        let file = match (written.strip_prefix('$').and_then(|rest| rest.split_once('/')), &folder) {
            (Some((_, path)), _) => layers.files.open_from_top(&installer.file, Path::new(path)),
            (None, Some(_)) if written.starts_with('/') => {
                layers.files.open_from_top(&installer.file, Path::new(written))
            }
            (None, Some(folder)) => layers.files.open(&folder.join(written)),
            // These are the defaults of a published chart.
            (None, None) if written == "values.yaml" && path.is_none() => continue,
            (None, None) => None,
        };
        if file.is_none() && is_missing(layers.files, &installer.file, folder.as_deref(), written) {
            if helm.get("ignoreMissingValueFiles").is_some_and(Node::is_true) {
                continue;
            }
            let message =
                format!("the values file {} does not exist, so Argo CD cannot render the chart", quote(written));
            let finding = Finding::new(
                Rule::ChartRequires,
                FieldPath::default(),
                message,
                "correct the path, or commit the file",
            );
            layers.findings.push(Located::new(entry, finding));
        }
        layers.add_file(file.as_deref(), written);
    }
    let object = helm.get("valuesObject").filter(|object| !object.is_null());
    layers.add(object.or(helm.get("values")));
    if let Some(values) = helm.entry("values").filter(|_| object.is_some() && helm.text("values").is_some()) {
        let (message, fix) = ("Argo CD drops values when valuesObject is set", "move them into valuesObject");
        let finding = Finding::new(Rule::ChartDrops, FieldPath::parse("helm.values"), message, fix);
        layers.findings.push(Located::at(source, finding, values.key_span.clone()));
    }
    for parameter in helm.list_at("parameters") {
        let (Some(name), Some(value)) = (parameter.get("name"), parameter.get("value")) else { continue };
        if parameter.get("forceString").is_some_and(|is_forced| is_forced.to_value() == true) {
            // Its quotes are not what makes it a string, so no edit may take them for the value's place.
            layers.set(name, Node { span: value.span.start..value.span.start + 1, ..value.clone() });
        } else {
            layers.set(name, typed(value));
        }
    }
    for name in helm.list_at("fileParameters").iter().filter_map(|parameter| parameter.get("name")) {
        layers.set_unknown(name);
    }
    chart
}

/// Whether a values file is missing from a folder that this repository has. `chart` is the folder of a local chart.
fn is_missing(files: &Files<'_>, from: &File, chart: Option<&Path>, written: &str) -> bool {
    let lacks = |path: &Path| files.is_missing(path) && path.parent().is_some_and(|folder| !files.is_missing(folder));
    match written.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        _ if placeholder::is_in(written.trim_start_matches('$')) || written.contains([':', '*']) => false,
        Some((_, path)) => {
            path.trim_start_matches("./").contains('/') && from.folder().ancestors().any(|top| lacks(&top.join(path)))
        }
        None => chart.is_some_and(|chart| lacks(&chart.join(written))),
    }
}
