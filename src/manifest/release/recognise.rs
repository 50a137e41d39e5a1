//! Which part of some values, if any, is meant for ARC's chart.

use std::path::PathBuf;

use super::found::Extent;
use crate::manifest::files::{File, Files};
use crate::manifest::{Located, Node, Span, fields};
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
    Arc(Option<Node>),
    /// That of ARC's controller, and its version.
    Controller(Option<Node>),
    Experimental,
    /// Another chart that lies in the repository.
    Umbrella(Umbrella),
    /// Another chart, of which nothing but the name is known.
    Other,
    /// Nothing says which. If `is_named`, the user asked for these very values to be checked.
    Unknown {
        is_named: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Umbrella {
    pub folder: PathBuf,
    /// Its dependencies on ARC's charts.
    scale_sets: Vec<Dependency>,
    controllers: Vec<Dependency>,
}

#[derive(Clone, Debug)]
struct Dependency {
    /// The key of its values.
    key: String,
    version: Option<Node>,
    is_optional: bool,
}

pub struct ScaleSet<'a> {
    pub values: Node,
    /// Its key in an umbrella chart's values.
    pub key: Option<&'a str>,
    pub version: Option<&'a Node>,
    pub extent: Extent,
}

impl Chart {
    /// By a chart's name, path or URL.
    pub fn named(reference: &str, version: Option<&Node>) -> Self {
        match chart::name_in(reference) {
            chart::NAME => Self::Arc(version.cloned()),
            chart::CONTROLLER => Self::Controller(version.cloned()),
            chart::EXPERIMENTAL => Self::Experimental,
            _ => Self::Other,
        }
    }

    /// By a path in a repository that is not at hand. Anywhere but in ARC's own, a folder of that name may hold an
    /// umbrella chart or plain manifests.
    pub fn at_path(path: &str, repository: &str, version: Option<&Node>) -> Self {
        match Self::named(path, version) {
            Self::Arc(_) if !repository.contains(chart::REPOSITORY) => Self::Unknown { is_named: true },
            Self::Controller(_) if !repository.contains(chart::REPOSITORY) => Self::Other,
            chart => chart,
        }
    }

    /// By its `Chart.yaml`. A chart that depends on ARC's may well have the same name.
    pub fn described_in(files: &Files<'_>, file: &File) -> Option<Self> {
        let root = files.root(file)?;
        let on = |name: &str| -> Vec<Dependency> {
            let named = root.list_at("dependencies").iter().filter(|one| one.text("name") == Some(name));
            let dependency = |one: &Node| Dependency {
                key: one.text("alias").unwrap_or(name).to_owned(),
                version: one.get("version").cloned(),
                is_optional: one.get("condition").or(one.get("tags")).is_some(),
            };
            named.map(dependency).collect()
        };
        let umbrella = Umbrella {
            folder: file.folder().to_owned(),
            scale_sets: on(chart::NAME),
            controllers: on(chart::CONTROLLER),
        };
        match Self::named(root.text("name").unwrap_or_default(), root.get("version")) {
            Self::Other => Some(Self::Umbrella(umbrella)),
            _ if !umbrella.scale_sets.is_empty() || !umbrella.controllers.is_empty() => Some(Self::Umbrella(umbrella)),
            copy => Some(copy),
        }
    }

    /// A finding if ARC's values stand at the top of an umbrella chart's, where its dependency never sees them. With
    /// all values known, the dependency then fails.
    pub fn misplaced(&self, values: &Node, has_all_values: bool) -> Option<Located> {
        let Self::Umbrella(Umbrella { scale_sets, .. }) = self else { return None };
        let dependency = scale_sets.first().filter(|_| scale_sets.iter().all(|one| values.get(&one.key).is_none()))?;
        let entry = values.entries().iter().find(|entry| chart::is_own_key(&entry.key))?;
        let rule = if has_all_values && !dependency.is_optional { Rule::ChartRefuses } else { Rule::ChartDrops };
        let message = "Helm gives a dependency only the values below its name, so ARC's chart gets none of these";
        let fix = format!("put them below {}", quote(&dependency.key));
        let finding = Finding::new(rule, FieldPath::default().key(&entry.key), message, fix);
        Some(Located::at(values, finding, entry.key_span.clone()))
    }

    /// The version and the values of each controller that it installs.
    pub fn controllers<'a>(&'a self, values: &Node) -> Vec<(Option<&'a Node>, Node)> {
        match self {
            Self::Controller(version) => vec![(version.as_ref(), values.clone())],
            Self::Umbrella(umbrella) => {
                let own = |key: &str| values.get(key).cloned().unwrap_or_else(|| Node::map(&values.span, Vec::new()));
                let all = umbrella.controllers.iter().map(|one| (one.version.as_ref(), own(&one.key)));
                all.filter(|(_, values)| !values.get("enabled").is_some_and(Node::is_false)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The scale sets that an umbrella chart installs even if no values for them are found.
    pub fn without_values(&self, heading: &Span) -> Vec<ScaleSet<'_>> {
        let Self::Umbrella(umbrella) = self else { return Vec::new() };
        let required = umbrella.scale_sets.iter().filter(|one| !one.is_optional);
        let values = Node::map(heading, Vec::new());
        required
            .map(|one| ScaleSet {
                values: values.clone(),
                key: Some(&one.key),
                version: one.version.as_ref(),
                extent: Extent::Whole,
            })
            .collect()
    }

    pub fn scale_sets<'a>(&'a self, values: &'a Node) -> Vec<ScaleSet<'a>> {
        let top = |version, extent| vec![ScaleSet { values: values.clone(), key: None, version, extent }];
        match self {
            Self::Arc(version) => top(version.as_ref(), Extent::Whole),
            Self::Controller(_) | Self::Experimental => Vec::new(),
            Self::Umbrella(Umbrella { scale_sets: dependencies, .. }) => {
                let keyed = dependencies.iter().filter_map(|Dependency { key, version, .. }| {
                    let values = values.get(key).filter(|values| values.is_map())?.clone();
                    Some(ScaleSet { values, key: Some(key), version: version.as_ref(), extent: Extent::Whole })
                });
                let keyed: Vec<_> = keyed.collect();
                // A chart with values of its own may give ARC's keys another meaning.
                if keyed.is_empty() && has_own_key(values) && unknown_keys(values) == 0 {
                    return top(dependencies.first().and_then(|one| one.version.as_ref()), Extent::Presumed);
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

/// Whether these are values of ARC's experimental chart, which keeps the URL under `auth`.
pub fn is_experimental(values: &Node) -> bool {
    let has_others =
        ["scaleset", "runner", "controllerServiceAccount"].iter().any(|key| values.get(key).is_some_and(Node::is_map));
    let is_github = values.text_at("auth.url").is_some_and(|url| url.contains("git"))
        || values.get("controllerServiceAccount").is_some();
    let has_counts = values.entries_at("scaleset").iter().any(|entry| chart::is_own_key(&entry.key));
    values.get("githubConfigUrl").is_none() && (has_counts || (values.get("auth").is_some() && has_others && is_github))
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
