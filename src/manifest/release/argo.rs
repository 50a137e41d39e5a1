//! Argo CD's Application and ApplicationSet.

use std::path::Path;

use super::layers::{Layers, typed};
use super::recognise::Chart;
use super::{Extent, Finder, Installer, helm};
use crate::manifest::{Located, Node, Object};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;

pub fn application(finder: &mut Finder<'_>, object: &Object, installer: &Installer, layers: &Layers<'_>) {
    let (kind, application) = match object.kind.as_str() {
        "Application" => ("Application", Some(&object.root)),
        _ => ("ApplicationSet", object.root.at("spec.template")),
    };
    let Some(application) = application else { return };
    let text = |path| application.at(path).and_then(Node::as_str);
    let sources = match application.list_at("spec.sources") {
        [] => application.at("spec.source").map(std::slice::from_ref).unwrap_or_default(),
        sources => sources,
    };
    for source in sources.iter().filter(|source| source.get("ref").is_none() || source.get("helm").is_some()) {
        let mut layers = layers.clone();
        if object.root.at("spec.templatePatch").is_some() {
            layers.lacks(Extent::Layer, "its templatePatch is not applied".to_owned());
        }
        let chart = read(source, installer, &mut layers);
        let installer = Installer {
            kind,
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
    for written in helm.list_at("valueFiles").iter().filter_map(Node::as_str) {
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
