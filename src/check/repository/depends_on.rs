//! What Flux waits for before it applies a pool: the `dependsOn` of its HelmRelease and of the Kustomization that
//! deploys it, and the source of its chart.

use std::collections::{HashMap, HashSet};

use super::likeness::{is_near, may_be_same};
use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::manifest::kustomize::Variant;
use crate::manifest::{ByPath, Located, Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::{self, quote};

/// The objects nearby whose names are compared with one that is not found.
const CANDIDATES: usize = 100;
const SOURCES: [&str; 2] = ["spec.chartRef", "spec.chart.spec.sourceRef"];

struct Flux<'a> {
    contents: &'a Contents<'a>,
    /// The namespaces in which each kind and name occurs.
    namespaces: HashMap<(&'a str, &'a str), HashSet<&'a str>>,
    by_path: ByPath<&'a Variant>,
    /// The HelmReleases of ARC's controller, and the Kustomizations that deploy them.
    controllers: ByPath<&'a Variant>,
}

pub fn check<'p, 'a>(contents: &Contents<'_>, pools: &'p [Pool<'a>]) -> Vec<(&'p Pool<'a>, Located)> {
    let is_flux = |variant: &&Variant| {
        variant.root.text("apiVersion").is_some_and(|version| version.contains(".toolkit.fluxcd.io/"))
    };
    let path = |variant: &Variant| contents.inventory.items[variant.item].file.path.as_path();
    let installed_by = |variant: Option<usize>, build: Option<usize>| {
        let deployer = build.and_then(|build| contents.overlays.builds[build].deployer);
        variant.into_iter().chain(deployer).map(|position| &contents.overlays.variants[position]).filter(is_flux)
    };
    let controllers =
        contents.releases.controllers.iter().flat_map(|one| installed_by(one.installer.variant, one.installer.build));
    let all = || contents.overlays.variants.iter().filter(is_flux);
    let mut flux = Flux {
        contents,
        namespaces: HashMap::new(),
        by_path: all().map(|variant| (path(variant), variant)).collect(),
        controllers: controllers.map(|variant| (path(variant), variant)).collect(),
    };
    all().for_each(|variant| {
        _ = flux.namespaces.entry((variant.kind(), variant.name())).or_default().insert(variant.namespace());
    });
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    for pool in pools {
        for dependent in installed_by(pool.variant, pool.build)
            .filter(|one| one.doubt.is_none() && seen.insert(std::ptr::from_ref(*one)))
        {
            let entries = dependent.root.list_at("spec.dependsOn").iter().enumerate();
            let entries = entries.map(|(index, entry)| (FieldPath::parse("spec.dependsOn").index(index), entry));
            let sources = SOURCES.iter().filter_map(|keys| Some((FieldPath::parse(keys), dependent.root.at(keys)?)));
            let found = entries.chain(sources).filter_map(|(field, entry)| flux.fault(dependent, entry, &field));
            findings.extend(found.map(|finding| (pool, Located::new(&dependent.root, finding))));
        }
    }
    findings
}

impl Flux<'_> {
    fn fault(&self, dependent: &Variant, entry: &Node, field: &FieldPath) -> Option<Finding> {
        let kind = entry.text("kind").unwrap_or(dependent.kind());
        let name = entry.text("name").filter(|name| !placeholder::is_in(name))?;
        let namespace = entry.text("namespace").unwrap_or(dependent.namespace());
        let finding = |key: &str, problem: String, fix: String| {
            Finding::new(
                Rule::Dependency,
                field.key(key),
                format!(
                    "Flux waits for ever for this {}, since {problem}",
                    if kind == dependent.kind() { "entry of dependsOn" } else { "source" }
                ),
                fix,
            )
        };
        if let Some(namespaces) = self.namespaces.get(&(kind, name)) {
            if namespaces.contains(namespace) || namespaces.iter().any(|own| may_be_same(own, namespace)) {
                return None;
            }
            let own = namespaces.iter().min()?;
            let problem =
                format!("the {kind} {} is in the namespace {}, not in {}", quote(name), quote(own), quote(namespace));
            return Some(finding("namespace", problem, format!("set its namespace to {}", quote(own))));
        }
        let path = &self.contents.inventory.items[dependent.item].file.path;
        let is_other = |other: &&&Variant| other.kind() == kind && other.item != dependent.item;
        let is_named_already = |other: &Variant| {
            dependent.root.list_at("spec.dependsOn").iter().any(|one| one.text("name") == Some(other.name()))
        };
        let nearby = self.by_path.within(path.ancestors().nth(3).unwrap_or(path)).take(CANDIDATES).filter(is_other);
        let speaks_of_arc = name.split('-').any(|word| ["arc", "gha", "runner", "runners"].contains(&word))
            && name.contains("controller");
        let controllers = self.controllers.nearest(path).take(CANDIDATES).filter(is_other);
        let is_beside = |source: &Variant| {
            kind != dependent.kind() && self.contents.inventory.items[source.item].file.path.parent() == path.parent()
        };
        let meant = controllers
            .filter(|one| {
                speaks_of_arc
                    || (!namespace.is_empty() && one.namespace() == namespace && kind == "HelmRelease")
                    || is_near(name, one.name())
            })
            .chain(nearby.filter(|one| {
                is_near(name, one.name()) && (is_beside(one) || text::closest(name, [one.name()], 1).is_some())
            }));
        let meant = meant.into_iter().find(|other| !is_named_already(other) && !placeholder::is_in(other.name()))?;
        Some(finding("name", format!("no {kind} is named {}", quote(name)), text::did_you_mean(meant.name())))
    }
}
