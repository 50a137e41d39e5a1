//! A scale set against the releases of the controller that are nearest to it.

use std::collections::HashMap;

use super::likeness::may_be_same;
use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::manifest::release::Controller;
use crate::manifest::{ByPath, Located, Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::quote;
use crate::systems::chart::{self, controller};

/// With more controllers than this at one distance, nothing says which is the pool's.
const CANDIDATES: usize = 30;

pub fn check<'p, 'a>(contents: &Contents<'_>, pools: &'p [Pool<'a>]) -> Vec<(&'p Pool<'a>, Located)> {
    let all: ByPath<&Controller> =
        contents.releases.controllers.iter().map(|one| (one.installer.file.path.as_path(), one)).collect();
    let pools_by_path: ByPath<()> =
        pools.iter().filter(|pool| pool.is_scale_set()).map(|pool| (pool.file.path.as_path(), ())).collect();
    let bindings = contents.overlays.variants.iter().filter(|one| one.kind() == "RoleBinding" && one.doubt.is_none());
    let bindings =
        bindings.map(|one| ((contents.inventory.items[one.item].file.start, one.name()), &one.root)).collect();
    let mut findings = Vec::new();
    for pool in pools.iter().filter(|pool| pool.is_scale_set()) {
        let nearest: Vec<&Controller> = all.nearest(&pool.file.path).copied().take(CANDIDATES + 1).collect();
        // Where each cluster keeps its controller with its pools, a pool that is far from all of them has its own elsewhere.
        let has_nearer_pools =
            |one: &&Controller| pools_by_path.shared(&one.installer.file.path) != all.shared(&pool.file.path);
        if (1..=CANDIDATES).contains(&nearest.len()) && (nearest.len() == 1 || !nearest.iter().all(has_nearer_pools)) {
            let account = granted_account(pool, &bindings).and_then(|(root, field)| account(root, &field, &nearest));
            let found = [version(pool, &nearest), account, watched_namespace(pool, &nearest)];
            findings.extend(found.into_iter().flatten().map(|located| (pool, located)));
        }
    }
    findings
}

/// What is wrong with the first controller, if something is wrong with each of them.
fn with_all<T>(controllers: &[&Controller], fault: impl Fn(&Controller) -> Option<T>) -> Option<T> {
    controllers.iter().map(|one| fault(one)).collect::<Option<Vec<T>>>()?.into_iter().next()
}

fn version(pool: &Pool<'_>, controllers: &[&Controller]) -> Option<Located> {
    let written = match pool.release {
        Some(release) => release.written_version.as_ref()?,
        None => pool.root.at("metadata.labels")?.get("app.kubernetes.io/version")?,
    };
    let ours = chart::exact_version(written.as_str()?)?;
    with_all(controllers, |one| {
        let theirs = one.version.as_deref().filter(|theirs| controller::deletes(theirs, ours))?;
        let message = format!(
            "the controller in {} has the version {theirs}, and deletes a scale set of {ours}",
            one.installer.file.name
        );
        Some(Located::new(
            written,
            Finding::new(Rule::Controller, FieldPath::default(), message, "give both charts the same version"),
        ))
    })
}

/// The account that the pool grants its manager Role to: in its values, or in the RoleBinding that Helm has rendered.
fn granted_account<'a>(
    pool: &'a Pool<'_>,
    bindings: &HashMap<(usize, &str), &'a Node>,
) -> Option<(&'a Node, FieldPath)> {
    if let Some(release) = pool.release {
        return release.unread.is_empty().then(|| (&release.values, FieldPath::parse("controllerServiceAccount")));
    }
    let name = pool.object()["metadata"]["annotations"]["actions.github.com/cleanup-manager-role-binding"].as_str()?;
    let binding = bindings.get(&(pool.file.start, name)).filter(|binding| binding.list_at("subjects").len() == 1)?;
    Some((binding, FieldPath::parse("subjects[0]")))
}

fn account(root: &Node, field: &FieldPath, controllers: &[&Controller]) -> Option<Located> {
    let written = |key: &str| root.find(field)?.text(key).filter(|text| !placeholder::is_in(text));
    with_all(controllers, |one| {
        let values = one.values.as_ref()?;
        let namespace = values.text("namespaceOverride").or(one.installer.namespace.as_deref()).unwrap_or_default();
        let name = controller::service_account(&values.to_value(), one.installer.release.as_deref());
        let (key, theirs) = match name.filter(|name| !placeholder::is_in(name)) {
            Some(name) if written("name").is_some_and(|ours| ours != name) => ("name", name),
            _ if written("namespace").is_some_and(|ours| !may_be_same(ours, namespace)) => {
                ("namespace", namespace.to_owned())
            }
            _ => return None,
        };
        let message = format!(
            "the account of the controller in {} has the {key} {}, so it gets no rights in this pool",
            one.installer.file.name,
            quote(&theirs)
        );
        let finding = Finding::new(Rule::Controller, field.key(key), message, format!("use {}", quote(&theirs)));
        Some(Located::new(root, finding))
    })
}

fn watched_namespace(pool: &Pool<'_>, controllers: &[&Controller]) -> Option<Located> {
    with_all(controllers, |one| {
        let only = one.values.as_ref()?.at("flags.watchSingleNamespace").and_then(Node::as_str)?;
        (!may_be_same(only, &pool.namespace)).then(|| {
            let message =
                format!("the controller in {} watches only the namespace {}", one.installer.file.name, quote(only));
            pool.locate(Finding::new(
                Rule::Controller,
                FieldPath::parse("metadata.namespace"),
                message,
                "move the pool there, or remove watchSingleNamespace",
            ))
        })
    })
}
