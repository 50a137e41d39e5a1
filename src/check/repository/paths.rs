//! A Flux Kustomization or an Argo CD Application whose path just misses the folder of a pool.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::check::report::Identity;
use crate::manifest::files::normalized;
use crate::manifest::{Located, Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::{self, quote};

/// The comparisons of a missing path with a folder that one run makes.
const COMPARISONS: usize = 100_000;

pub fn check(contents: &Contents<'_>, pools: &[Pool<'_>], tops: &[PathBuf]) -> Vec<(Identity, Located)> {
    let mut deployers = Vec::new();
    for variant in contents.overlays.variants.iter().filter(|one| one.doubt.is_none() && !one.is_lone_patch) {
        let item = &contents.inventory.items[variant.item];
        let Some(top) = tops.iter().find(|top| item.file.path.starts_with(top)) else { continue };
        let (kind, sources): (_, Vec<&Node>) = match (item.object.group(), item.object.kind.as_str()) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
                ("Kustomization", variant.root.get("spec").into_iter().collect())
            }
            ("argoproj.io", "Application") => (
                "Application",
                variant.root.at("spec.source").into_iter().chain(variant.root.list_at("spec.sources")).collect(),
            ),
            _ => continue,
        };
        for written in sources.into_iter().filter_map(|source| source.get("path")) {
            let Some(path) = written.as_str().filter(|path| !placeholder::is_in(path) && path.len() < 500) else {
                continue;
            };
            deployers.push((
                Identity::new(kind, variant.namespace(), variant.name()),
                written,
                top,
                normalized(Path::new(path.trim_start_matches('/'))),
            ));
        }
    }
    let deployed: HashSet<PathBuf> = deployers.iter().map(|(_, _, top, path)| top.join(path)).collect();
    // A pool that a deployer's build holds, or that lies right in a deployed folder, is not the one that was missed.
    let is_deployed = |pool: &&Pool<'_>| {
        pool.build.is_some_and(|build| contents.overlays.builds[build].deployer.is_some())
            || deployed.contains(pool.file.folder())
    };
    let folders =
        pools.iter().filter(|pool| !is_deployed(pool)).flat_map(|pool| pool.file.folder().ancestors().take(3));
    let folders: BTreeSet<&Path> = folders.filter(|folder| !deployed.contains(*folder)).collect();
    let missing =
        deployers.into_iter().filter(|(_, _, top, path)| contents.inventory.files.is_missing(&top.join(path)));
    let findings = missing.take(COMPARISONS / folders.len().max(1)).filter_map(|(identity, written, top, path)| {
        let path = path.to_string_lossy();
        let names = folders.iter().filter_map(|folder| folder.strip_prefix(top).ok()?.to_str());
        let meant = names.filter(|name| is_near(&path, name)).min_by_key(|name| strsim::levenshtein(&path, name))?;
        let message =
            format!("the folder {} does not exist, and nothing deploys the pools in one much like it", quote(&path));
        Some((
            identity,
            Located::new(
                written,
                Finding::new(Rule::DeployedPath, FieldPath::default(), message, text::did_you_mean(meant)),
            ),
        ))
    });
    findings.collect()
}

/// Whether the paths differ by a slip, or by one folder on the way.
fn is_near(one: &str, other: &str) -> bool {
    let (mut first, mut second): (Vec<&str>, Vec<&str>) = (one.split('/').collect(), other.split('/').collect());
    let same_end = first.iter().rev().zip(second.iter().rev()).take_while(|(a, b)| a == b).count();
    first.truncate(first.len() - same_end);
    second.truncate(second.len() - same_end);
    let same_start = first.iter().zip(&second).take_while(|(a, b)| a == b).count();
    match (&first[same_start..], &second[same_start..]) {
        ([a], [b]) if super::likeness::is_near(a, b) => true,
        (a, b) => a.len() <= 1 && b.len() <= 1 && same_end > 0 && same_end + same_start > 1,
    }
}
