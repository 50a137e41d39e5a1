//! Two pools that GitHub takes for one scale set, and two releases that render one object.

use std::collections::HashMap;
use std::path::Path;

use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::manifest::release::{Extent, Tool};
use crate::manifest::{Located, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::quote;
use crate::systems::chart::Registration;

/// The earlier pools that each is compared with. They are all alternatives to each other, unless there is a finding.
const COMPARED: usize = 20;

/// What shows that two releases go to one cluster.
#[derive(PartialEq, Eq, Hash)]
enum Cluster<'a> {
    Build(usize),
    /// Their folder, and the cluster that they name.
    Folder(&'a Path, &'a str),
}

pub fn check<'p, 'a>(contents: &Contents<'_>, pools: &'p [Pool<'a>]) -> Vec<(&'p Pool<'a>, Located)> {
    let (mut registered, mut rendered, mut findings) =
        (HashMap::<_, Vec<&Pool<'_>>>::new(), HashMap::<_, Vec<&Pool<'_>>>::new(), Vec::new());
    for pool in pools.iter().filter(|pool| pool.is_scale_set() && pool.has_name) {
        let rival = |earlier: &[&'p Pool<'a>]| {
            earlier.iter().copied().take(COMPARED).find(|other| are_rivals(contents, pool, other))
        };
        let name_field = FieldPath::parse(if pool.release.is_some() { "runnerScaleSetName" } else { "metadata.name" });
        if let Some((registration, field)) =
            Registration::of(pool.kind, pool.object()).filter(|(registration, _)| is_final(pool, registration))
        {
            let (name, earlier) = (quote(&registration.name), registered.entry(registration).or_default());
            let other = rival(earlier);
            earlier.push(pool);
            if let Some(other) = other {
                let file = contents.inventory.files.holding(&(other.origin..other.origin));
                let message = format!("{} also defines the scale set {name} for this URL and runner group", file.name);
                let field = if pool.release.is_some() { name_field } else { field };
                let finding = Finding::new(
                    Rule::DuplicateScaleSet,
                    field,
                    message,
                    "give each its own runnerScaleSetName or runnerGroup",
                );
                findings.push((pool, Located::new(&pool.root, finding)));
                continue;
            }
        }
        let Some(cluster) = cluster(pool) else { continue };
        let earlier = rendered.entry((cluster, &pool.namespace, pool.name())).or_default();
        if let Some(other) = rival(earlier) {
            let message = format!(
                "{} in {} also renders the scale set {} in this namespace",
                other.identity,
                other.file.name,
                quote(pool.name())
            );
            let finding = Finding::new(
                Rule::SameObject,
                name_field,
                message,
                "give each its own runnerScaleSetName or namespace",
            );
            findings.push((pool, Located::new(&pool.root, finding)));
        }
        earlier.push(pool);
    }
    findings
}

fn is_final(pool: &Pool<'_>, Registration { url, group, name }: &Registration) -> bool {
    let has_layers = pool
        .release
        .is_some_and(|release| release.extent > Extent::Presumed || release.values.get("githubConfigSecret").is_none());
    !has_layers && ![url, group, name].into_iter().any(|part| placeholder::is_in(&part.to_ascii_uppercase()))
}

fn cluster<'a>(pool: &'a Pool<'_>) -> Option<Cluster<'a>> {
    let installer = &pool.release?.installer;
    if installer.tool == Tool::Unknown
        || placeholder::is_in(&installer.cluster)
        || (pool.namespace.is_empty() && installer.namespace.is_some())
    {
        return None;
    }
    Some(match pool.build {
        Some(build) if installer.cluster.is_empty() => Cluster::Build(build),
        _ => Cluster::Folder(pool.file.folder(), &installer.cluster),
    })
}

/// Whether both may be meant to exist at one time.
fn are_rivals(contents: &Contents<'_>, one: &Pool<'_>, other: &Pool<'_>) -> bool {
    // Helm's output may well stand beside its values.
    let is_output =
        |pool: &Pool<'_>| pool.release.is_none() && pool.object()["metadata"]["labels"].get("helm.sh/chart").is_some();
    let is_beside_values = (is_output(one) && other.release.is_some()) || (is_output(other) && one.release.is_some());
    // A tool may be run on each environment of one chart.
    let is_of_other_run = one.file.start != other.file.start
        && [one, other].iter().any(|pool| contents.sources.contains_key(&pool.file.start));
    // A cluster holds one object of a kind and name, in however many folders it is kept.
    let installed_by = |pool: &Pool<'_>| {
        pool.release
            .map(|release| (release.installer.tool, release.installer.cluster.clone()))
            .filter(|(tool, _)| *tool != Tool::Unknown)
    };
    let is_copy = one.identity == other.identity
        && one.file.start != other.file.start
        && installed_by(one).is_some()
        && installed_by(one) == installed_by(other);
    one.origin != other.origin && !is_beside_values && !is_of_other_run && !is_copy
}
