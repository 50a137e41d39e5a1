//! Flux's HelmRelease.

use std::path::Path;

use super::finder::Finder;
use super::found::{Extent, Installer};
use super::helm;
use super::layers::{Layers, typed};
use super::recognise::Chart;
use crate::manifest::Node;
use crate::manifest::provided::Body;
use crate::model::text::quote;

pub fn helm_release(finder: &mut Finder<'_>, root: &Node, installer: Installer, mut layers: Layers<'_>) {
    let Some(spec) = root.get("spec") else { return };
    let (providers, site) = (finder.providers, installer.site(installer.namespace.as_deref().unwrap_or_default()));
    let chart = chart(finder, spec, &installer, &mut layers);
    let config_map = |reference: &Node| {
        let name = reference.text("name").filter(|_| reference.text("kind") == Some("ConfigMap"))?;
        providers.find("ConfigMap", name, site)
    };
    let key = |reference: &Node| reference.text("valuesKey").unwrap_or("values.yaml").to_owned();
    let references = spec.list_at("valuesFrom");
    for reference in references.iter().filter(|reference| reference.get("targetPath").is_none()) {
        if let Some((parsed, offset)) =
            config_map(reference).and_then(|found| found.parse_entry(layers.files, &key(reference)))
        {
            layers.add_parsed(parsed, offset);
            continue;
        }
        let name = quote(reference.text("name").unwrap_or_default());
        let absent = format!("no ConfigMap {name} with the key {} is among the inputs", quote(&key(reference)));
        match reference.text("kind") {
            Some("Secret") => layers.lacks(Extent::Layer, format!("the values in Secret {name} are not read")),
            _ if reference.get("optional").is_some_and(Node::is_true) => layers.lacks(Extent::Layer, absent),
            _ => layers.cannot_read(Extent::Layer, absent),
        }
    }
    layers.add(spec.get("values"));
    // A value with a target path wins even over the inline values.
    for (reference, path) in references.iter().filter_map(|one| Some((one, one.get("targetPath")?))) {
        let value = config_map(reference).and_then(|found| match &found.body {
            Body::Object(root) => root.get("data")?.get(&key(reference)),
            _ => None,
        });
        match value {
            Some(value) => layers.set(path, unquoted(value).unwrap_or_else(|| typed(value))),
            None => layers.set_unknown(path),
        }
    }
    if let Some(renderers) = spec.get("postRenderers") {
        layers.is_patched_by(&renderers.to_value().to_string());
    }
    let target = spec.text("targetNamespace");
    let composed = target.map_or_else(|| installer.name.clone(), |target| format!("{target}-{}", installer.name));
    let installer = Installer {
        release: Some(spec.text("releaseName").map_or(composed, str::to_owned)),
        namespace: target.map(str::to_owned).or(installer.namespace.clone()),
        ..installer
    };
    finder.add(&installer, &chart, layers);
}

/// Flux takes a value in quotes for the string between them.
fn unquoted(value: &Node) -> Option<Node> {
    let text = value.as_str()?;
    let quote = ['"', '\''].into_iter().find(|quote| text.starts_with(*quote) && text.ends_with(*quote))?;
    Some(Node::scalar(&value.span, text.trim_matches(quote).into()))
}

/// The chart, from the release itself or from the source that it refers to.
fn chart(finder: &Finder<'_>, spec: &Node, installer: &Installer, layers: &mut Layers<'_>) -> Chart {
    let source = spec.get("chartRef").and_then(|reference| {
        let namespace = reference.text("namespace").or(installer.namespace.as_deref()).unwrap_or_default();
        let source =
            finder.providers.find(reference.text("kind")?, reference.text("name")?, installer.site(namespace))?;
        let Body::Object(root) = &source.body else { return None };
        layers.used.push(root.span.start);
        root.get("spec")
    });
    let Some(source) = source.or(spec.at("chart.spec")) else {
        // With neither, it is a patch. With a source that is kept elsewhere, the values may still be whole.
        if spec.get("chartRef").is_none() {
            layers.lacks(Extent::Layer, "it names no chart, so it is taken for a patch".to_owned());
        }
        return Chart::Unknown { is_named: false };
    };
    if let Some(url) = source.text("url") {
        return Chart::named(url, source.at("ref.semver").or(source.at("ref.tag")));
    }
    let Some(name) = source.text("chart") else { return Chart::Unknown { is_named: false } };
    let values_files = source.list_at("valuesFiles");
    let is_in_git = source.get("sourceRef").and_then(|source| source.text("kind")) == Some("GitRepository");
    let local = is_in_git.then(|| helm::local_chart(layers, &installer.file, name, values_files.is_empty())).flatten();
    for path in values_files.iter().filter_map(Node::as_str) {
        let file = local.as_ref().and_then(|_| layers.files.open_from_top(&installer.file, Path::new(path)));
        layers.add_file(file.as_deref(), path);
    }
    match local {
        Some((chart, _)) => chart,
        None if is_in_git => Chart::at_path(name, "", None),
        None => Chart::named(name, source.get("version")),
    }
}
