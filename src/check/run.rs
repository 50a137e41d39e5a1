//! One pass over the inputs: read them all, check each object and release, and account for all the rest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::inputs::{Form, Inputs};
use super::outside::Outside;
use super::pass::{Contents, Pass};
use super::pool::{Pool, ScaleSet};
use super::rendering::Renderer;
use super::report::{Failure, Report};
use super::settings::Settings;
use super::trace::Sources;
use super::{accounting, charts, repository};
use crate::admission::Known;
use crate::manifest::files::{File, Files, MAX_RUN_ALIAS_BYTES, Provenance};
use crate::manifest::inventory::{Inventory, MAX_RUN_WEIGHT};
use crate::manifest::providers::Providers;
use crate::manifest::release::{self, Release};
use crate::manifest::{Source, kustomize};
use crate::model::kind::Kind;

pub fn run(inputs: &Inputs, settings: &Settings, outside: &dyn Outside) -> Report {
    with_pools(inputs, settings, outside, |_| {})
}

/// The scale sets that the inputs define, and the report on the inputs.
pub fn scale_sets(inputs: &Inputs, settings: &Settings, outside: &dyn Outside) -> (Vec<ScaleSet>, Report) {
    let mut found = Vec::new();
    let report = with_pools(inputs, settings, outside, |pools| {
        found.extend(pools.iter().filter(|pool| pool.is_scale_set()).map(|pool| ScaleSet {
            name: pool.name().to_owned(),
            namespace: pool.namespace.clone(),
            file: pool.file.name.clone(),
            object: pool.object().clone(),
            is_whole: pool.is_whole,
        }));
    });
    (found, report)
}

fn with_pools(inputs: &Inputs, settings: &Settings, outside: &dyn Outside, visit: impl FnOnce(&[Pool<'_>])) -> Report {
    let opener = |path: &_| outside.open(path);
    let mut inventory = Inventory::new(Files::new(&opener));
    let decoded = inputs.files.iter().map(|input| {
        let source = Source::decode(&input.bytes).ok()?;
        Some(inventory.files.add(input.name.clone(), input.path.clone(), input.provenance, source))
    });
    let files: Vec<Option<Rc<File>>> = decoded.collect();
    for (input, file) in inputs.files.iter().zip(&files) {
        if let (Form::Data | Form::Template, Some(file)) = (input.form, file) {
            inventory.read(file);
        }
    }
    inventory.follow_kustomizations();
    let sources = read_renderings(inputs, &mut inventory);
    if let Some(refusal) = refusal(&inventory) {
        return refusal;
    }
    let layered: Vec<Rc<File>> = inputs.layers.iter().filter_map(|position| files[*position].clone()).collect();
    let overlays = kustomize::apply(&inventory, &inputs.tops);
    let providers = Providers::new(&inventory, &overlays);
    let releases = release::find(&inventory, &overlays, &providers, &layered, settings.chart_version.as_deref());
    let is_layer = |release: &&Release| {
        ["githubConfigUrl", "githubConfigSecret"].iter().all(|key| release.values.get(key).is_none())
    };
    let mut node_pools = Known::default();
    for variant in overlays.variants.iter().filter(|variant| variant.kind() == Kind::NodePool.name()) {
        node_pools.insert_node_pool(&variant.root.to_value());
    }
    let succeeded = inputs.renderings.iter().filter(|(_, output)| output.is_ok());
    let contents = Contents {
        inventory: &inventory,
        overlays: &overlays,
        providers: &providers,
        releases: &releases,
        layers: releases
            .all
            .iter()
            .filter(is_layer)
            .map(|one| (one.installer.file.path.as_path(), &one.values))
            .collect(),
        node_pools,
        rendered: succeeded.map(|(command, _)| command.path.as_path()).collect(),
        sources,
    };
    let mut accounted = overlays.patch_files.clone();
    accounted.extend(releases.used.iter().map(|offset| inventory.files.holding(&(*offset..*offset)).start));
    let report = Report::new(inputs.failures.clone(), inputs.notes.clone());
    let (pools, hook_files, unrendered, foreign) = Default::default();
    let mut pass =
        Pass { contents: &contents, settings, outside, report, pools, accounted, hook_files, unrendered, foreign };
    let skipped = judge(&mut pass);
    let explained = charts::list_unread(&mut pass);
    accounting::list_the_rest(&mut pass, inputs, &files, &skipped, &explained);
    repository::check(&mut pass, inputs, &files);
    visit(&pass.pools);
    pass.report.finish();
    refusal(&inventory).unwrap_or(pass.report)
}

/// Takes in the output of the user's tools, and says where the values of each come from.
fn read_renderings(inputs: &Inputs, inventory: &mut Inventory<'_>) -> HashMap<usize, Sources> {
    let mut sources = HashMap::new();
    for (position, (command, output)) in inputs.renderings.iter().enumerate() {
        let Some(source) = output.as_ref().ok().and_then(|bytes| Source::decode(bytes).ok()) else { continue };
        let top = inputs.tops.iter().find_map(|top| command.path.strip_prefix(top).ok()).unwrap_or(&command.path);
        let name = crate::model::text::plain(&format!("<{} {}>", command.program(), top.display()));
        let folder = if command.renderer == Renderer::Helmfile { command.path.parent() } else { None };
        let path = folder.unwrap_or(&command.path).join(format!("<output {position}>"));
        let file = inventory.files.add(name, path, Provenance::Rendered, source);
        inventory.read(&file);
        sources.insert(file.start, Sources::of(command, &inventory.files));
    }
    sources
}

fn refusal(inventory: &Inventory<'_>) -> Option<Report> {
    let message = if inventory.files.has_too_many_aliases() {
        format!("the aliases of all files together expand to more than the limit of {} MiB", MAX_RUN_ALIAS_BYTES >> 20)
    } else if inventory.is_too_large() {
        format!(
            "the documents of all files together take more than the limit of {} MiB of memory",
            MAX_RUN_WEIGHT >> 20
        )
    } else {
        return None;
    };
    Some(Report::new(vec![Failure::new(None, &message, "check fewer folders at a time, or use --exclude")], Vec::new()))
}

/// Checks every object and release, and gives the items that were none to check.
fn judge(pass: &mut Pass<'_>) -> BTreeSet<usize> {
    let Contents { inventory, overlays, releases, .. } = *pass.contents;
    releases.problems.iter().for_each(|problem| pass.report.refuse(&inventory.files, problem));
    let (mut skipped, mut judged) = (BTreeSet::new(), HashSet::new());
    for (position, variant) in overlays.variants.iter().enumerate() {
        let item = &inventory.items[variant.item];
        if releases.used.contains(&item.object.root.span.start)
            || pass.contents.is_rendered(&item.file, variant.build)
            || pass.variant(position)
        {
            judged.insert(variant.item);
        } else {
            skipped.insert(variant.item);
        }
    }
    for release in &releases.all {
        if !pass.contents.is_rendered(&release.installer.file, release.installer.build) {
            pass.release(release);
        }
    }
    skipped.retain(|item| !judged.contains(item));
    let count = skipped.len();
    skipped.retain(|item| !pass.holds_hook_template(&inventory.items[*item]));
    pass.report.checked += count - skipped.len();
    let kustomizations = inventory.kustomizations.iter().filter(|(_, root)| !releases.used.contains(&root.span.start));
    pass.report.skipped += skipped.len() + kustomizations.count();
    skipped
}
