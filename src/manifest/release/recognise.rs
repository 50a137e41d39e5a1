//! Which part of some values, if any, is meant for ARC's chart.

use super::Extent;
use crate::manifest::files::File;
use crate::manifest::{Located, Node, fields};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::quote;
use crate::systems::chart;

/// The chart that gets the values.
#[derive(Clone, Debug)]
pub enum Chart {
    /// ARC's own, and its version.
    Arc(Option<String>),
    /// Another chart, with the key and the version of each of its dependencies on ARC's.
    Umbrella(Vec<(String, Option<String>)>),
    /// Another chart, of which nothing but the name is known.
    Other,
    /// Nothing says which. If `is_named`, the user asked for these very values to be checked.
    Unknown { is_named: bool },
}

pub struct ScaleSet<'a> {
    pub values: Node,
    /// Its key in an umbrella chart's values.
    pub key: Option<&'a str>,
    pub version: Option<&'a str>,
    pub extent: Extent,
}

impl Chart {
    /// By a chart's name, path or URL.
    pub fn named(reference: &str, version: Option<&Node>) -> Self {
        if chart::is_named_by(reference) { Self::Arc(version.and_then(Node::scalar_text)) } else { Self::Other }
    }

    /// By a path in a repository that is not at hand. Anywhere but in ARC's own, a folder of that name may hold an
    /// umbrella chart or plain manifests.
    pub fn at_path(path: &str, repository: &str, version: Option<&Node>) -> Self {
        match Self::named(path, version) {
            Self::Arc(_) if !repository.contains(chart::REPOSITORY) => Self::Unknown { is_named: true },
            chart => chart,
        }
    }

    /// By its `Chart.yaml`.
    pub fn described_in(file: &File) -> Option<Self> {
        let root = file.parse().documents.into_iter().next()?.ok()?;
        if root.text("name") == Some(chart::NAME) {
            return Some(Self::named(chart::NAME, root.get("version")));
        }
        let on_arc = root.list_at("dependencies").iter().filter(|one| one.text("name") == Some(chart::NAME));
        let keys = on_arc.map(|one| {
            (one.text("alias").unwrap_or(chart::NAME).to_owned(), one.get("version").and_then(Node::scalar_text))
        });
        Some(Self::Umbrella(keys.collect()))
    }

    /// A warning if ARC's values stand at the top of an umbrella chart's, where its dependency never sees them.
    pub fn misplaced(&self, values: &Node) -> Option<Located> {
        let Self::Umbrella(dependencies) = self else { return None };
        let (key, _) =
            dependencies.first().filter(|_| dependencies.iter().all(|(key, _)| values.get(key).is_none()))?;
        let entry = values.entries().iter().find(|entry| chart::is_own_key(&entry.key))?;
        let message = "Helm gives a dependency only the values below its name, so ARC's chart gets none of these";
        let fix = format!("put them below {}", quote(key));
        let finding = Finding::new(Rule::ChartDrops, FieldPath::default().key(&entry.key), message, fix);
        Some(Located::at(values, finding, entry.key_span.clone()))
    }

    pub fn scale_sets<'a>(&'a self, values: &'a Node) -> Vec<ScaleSet<'a>> {
        let top = |version, extent| vec![ScaleSet { values: values.clone(), key: None, version, extent }];
        match self {
            Self::Arc(version) => top(version.as_deref(), Extent::Whole),
            Self::Umbrella(dependencies) => {
                let keyed = dependencies.iter().filter_map(|(key, version)| {
                    let values = values.get(key).filter(|values| values.is_map())?.clone();
                    Some(ScaleSet { values, key: Some(key), version: version.as_deref(), extent: Extent::Whole })
                });
                let keyed: Vec<_> = keyed.collect();
                // A chart with values of its own may give ARC's keys another meaning.
                if keyed.is_empty() && has_own_key(values) && unknown_keys(values) == 0 {
                    return top(dependencies.first().and_then(|(_, version)| version.as_deref()), Extent::Presumed);
                }
                keyed
            }
            Self::Unknown { is_named } if is_for_arc(values, *is_named) => top(None, Extent::Presumed),
            Self::Unknown { .. } => nested(values, Extent::Presumed, |values| is_for_arc(values, false)),
            Self::Other if values.get("githubConfigUrl").is_some() && unknown_keys(values) == 0 => {
                top(None, Extent::Layer)
            }
            Self::Other => nested(values, Extent::Layer, |values| unknown_keys(values) == 0),
        }
    }
}

/// The values under the chart's name, or under an alias for it: a key whose values have a URL and pass `fits`.
fn nested(values: &Node, extent: Extent, fits: fn(&Node) -> bool) -> Vec<ScaleSet<'_>> {
    let for_arc = values.entries().iter().filter(|entry| {
        let has_url = entry.value.get("githubConfigUrl").is_some();
        entry.value.is_map() && (entry.key == chart::NAME || (has_url && fits(&entry.value)))
    });
    for_arc
        .map(|entry| ScaleSet { values: entry.value.clone(), key: Some(&entry.key), version: None, extent })
        .collect()
}

fn has_own_key(values: &Node) -> bool {
    values.entries().iter().any(|entry| chart::is_own_key(&entry.key))
}

/// Keys that are neither the chart's, nor a slip for one, nor a pod's field in the wrong place.
fn unknown_keys(values: &Node) -> usize {
    values.entries().iter().take(100).filter(|entry| !fields::may_be_chart_value(entry)).count()
}

fn is_for_arc(values: &Node, is_named: bool) -> bool {
    let containers = values.list_at("template.spec.containers");
    let has_runner = containers.iter().any(|container| container.text("name") == Some(RUNNER));
    let has_pod = ["template.spec", "template.metadata"].iter().any(|path| values.at(path).is_some_and(Node::is_map));
    let has_both = ["githubConfigUrl", "githubConfigSecret"].iter().all(|key| values.get(key).is_some());
    let is_likely = has_own_key(values) || has_runner || (is_named && has_pod);
    has_both || (is_likely && 2 * unknown_keys(values) <= values.entries().len().min(100))
}
