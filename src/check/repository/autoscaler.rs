//! Legacy ARC's HorizontalRunnerAutoscaler: its fields, and the pool that it scales.

use std::collections::{HashMap, HashSet};

use super::likeness::{is_near, may_be_same};
use crate::check::object::own_metadata;
use crate::check::pass::Pass;
use crate::check::pool::Pool;
use crate::check::report::Identity;
use crate::check::validate;
use crate::manifest::files::File;
use crate::manifest::kustomize::Variant;
use crate::manifest::{ByPath, Located, Node, fields, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::text::{self, quote};

const KIND: &str = "HorizontalRunnerAutoscaler";
const QUEUE_METRIC: &str = "TotalNumberOfQueuedAndInProgressWorkflowRuns";
const METRICS: [&str; 2] = ["PercentageRunnersBusy", QUEUE_METRIC];
/// The pools nearby that are compared with a target which is not found.
const CANDIDATES: usize = 50;

pub fn check(pass: &Pass<'_>, pools: &[Pool<'_>]) -> Vec<(Identity, Located)> {
    let contents = pass.contents;
    let is_judged = |one: &&Variant| {
        let item = &contents.inventory.items[one.item];
        item.object.is(Kind::RunnerDeployment.group(), KIND)
            && item.template.is_none()
            && one.doubt.is_none()
            && !contents.is_rendered(&item.file, one.build)
    };
    let autoscalers: Vec<&Variant> = contents.overlays.variants.iter().filter(is_judged).collect();
    let legacy = || pools.iter().filter(|pool| matches!(pool.kind, Kind::RunnerDeployment | Kind::RunnerSet));
    let mut by_name = HashMap::<&str, Vec<&Pool<'_>>>::new();
    for pool in legacy() {
        // With `nameReference`, kustomize carries a new name over to the autoscaler.
        let earlier = pool
            .variant
            .into_iter()
            .flat_map(|position| &contents.overlays.variants[position].earlier)
            .map(|(name, _)| name.as_str());
        earlier
            .chain([pool.name()])
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|name| by_name.entry(name).or_default().push(pool));
    }
    let scaled: HashSet<&str> =
        autoscalers.iter().filter_map(|one| one.root.text_at("spec.scaleTargetRef.name")).collect();
    let unscaled: ByPath<&Pool<'_>> =
        legacy().filter(|pool| !scaled.contains(pool.name())).map(|pool| (pool.file.path.as_path(), pool)).collect();
    let mut findings = Vec::new();
    for variant in autoscalers {
        let (mut object, file) = (variant.object(contents.inventory), &contents.inventory.items[variant.item].file);
        let open = fields::open(&object.root, Some(&object), placeholder::is_in);
        object.root = validate::without(&object.root, &open);
        let root = &object.root;
        let mut located: Vec<Located> =
            fields::check(&object).into_iter().map(|(finding, span)| Located::at(root, finding, span)).collect();
        located.extend(own_metadata(root));
        if !variant.is_lone_patch {
            let name = root.text_at("spec.scaleTargetRef.name").filter(|name| !placeholder::is_in(name));
            let namesakes = name.and_then(|name| by_name.get(name)).map_or(&[][..], Vec::as_slice);
            let nearby: Vec<&Pool<'_>> = unscaled.nearest(file.folder()).copied().take(CANDIDATES).collect();
            let wrong_target = name.and_then(|name| target(variant, name, namesakes, &nearby, file));
            let found = settings(root, namesakes.first().copied(), open.is_empty()).into_iter().chain(wrong_target);
            located.extend(found.map(|finding| Located::new(root, finding)));
        }
        let identity = Identity::new(KIND, variant.namespace(), variant.name());
        findings.extend(located.into_iter().map(|one| (identity.clone(), one)));
    }
    findings
}

fn finding(field: &str, message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding::new(Rule::Autoscaler, FieldPath::parse(field), message, fix)
}

fn target(
    autoscaler: &Variant,
    name: &str,
    namesakes: &[&Pool<'_>],
    nearby: &[&Pool<'_>],
    file: &File,
) -> Option<Finding> {
    let kind = autoscaler.root.text_at("spec.scaleTargetRef.kind").unwrap_or(Kind::RunnerDeployment.name());
    let in_namespace = || namesakes.iter().filter(|pool| may_be_same(&pool.namespace, autoscaler.namespace()));
    if placeholder::is_in(kind) {
        return None;
    }
    if let Some(pool) = in_namespace().find(|pool| pool.kind.name() == kind) {
        let own = nearby.iter().find(|own| own.file.start == file.start && pool.file.start != file.start);
        if let Some(own) = own {
            let message =
                format!("this scales the pool in {}, and nothing scales the one in this file", pool.file.name);
            return Some(finding("spec.scaleTargetRef.name", message, text::did_you_mean(own.name())));
        }
        let is_left_out =
            autoscaler.namespace().is_empty() && autoscaler.build.is_none() && pool.file.start == file.start;
        let namespace = pool.root.text_at("metadata.namespace").filter(|name| is_left_out && *name != "default")?;
        let message = format!("its pool is in the namespace {}, and the autoscaler names none", quote(namespace));
        return Some(finding("metadata.name", message, "give it the same namespace"));
    }
    if let Some(pool) = in_namespace().next() {
        let own = pool.kind.name();
        return Some(finding(
            "spec.scaleTargetRef.kind",
            format!("{} is a {own}, and the autoscaler looks for a {}", quote(name), text::excerpt(kind, 63)),
            format!("set kind to {own}"),
        ));
    }
    if let Some(pool) = namesakes.first() {
        let message = format!(
            "{} is in the namespace {}, and an autoscaler only sees its own",
            quote(name),
            quote(&pool.namespace)
        );
        return Some(finding("spec.scaleTargetRef.name", message, "put both in one namespace"));
    }
    let is_open = nearby.iter().any(|pool| !pool.has_name);
    let meant = nearby.iter().find(|pool| is_near(name, pool.name())).or(nearby
        .iter()
        .find(|pool| pool.file.start == file.start || (nearby.len() == 1 && pool.file.folder() == file.folder())));
    let meant = meant.filter(|_| !is_open)?;
    Some(finding(
        "spec.scaleTargetRef.name",
        format!("no {} is named {}", text::excerpt(kind, 63), quote(name)),
        text::did_you_mean(meant.name()),
    ))
}

/// With `is_whole`, no field was left out for being a placeholder.
fn settings(root: &Node, pool: Option<&Pool<'_>>, is_whole: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let count = |key: &str| root.get("spec")?.get(key)?.to_value().as_i64();
    for key in
        ["minReplicas", "maxReplicas"].into_iter().filter(|key| is_whole && root.at(&format!("spec.{key}")).is_none())
    {
        findings.push(finding(&format!("spec.{key}"), format!("ARC does not scale without {key}"), "set it"));
    }
    if count("minReplicas").zip(count("maxReplicas")).is_some_and(|(least, most)| least > most) {
        findings.push(finding("spec.minReplicas", "minReplicas is over maxReplicas", "lower it, or raise maxReplicas"));
    }
    for (index, metric) in root.list_at("spec.metrics").iter().enumerate() {
        let (written, field) = (metric.text("type").unwrap_or_default(), format!("spec.metrics[{index}].type"));
        let is_for_organization = pool.is_some_and(|pool| {
            pool.root.text_at("spec.template.spec.organization").or(pool.root.text_at("spec.organization")).is_some()
        });
        if !METRICS.contains(&written) && !placeholder::is_in(written) {
            findings.push(finding(
                &field,
                format!("ARC knows no metric {}", quote(written)),
                format!("use {}", text::alternatives(&METRICS)),
            ));
        } else if written == QUEUE_METRIC
            && is_whole
            && is_for_organization
            && metric.list_at("repositoryNames").is_empty()
        {
            findings.push(finding(
                &field,
                "for an organization's runners, this metric needs repositoryNames",
                "list the repositories, or use PercentageRunnersBusy",
            ));
        }
    }
    let triggers = root.list_at("spec.scaleUpTriggers");
    if triggers.len() > 1 {
        findings.push(finding(
            "spec.scaleUpTriggers[1]",
            "ARC passes over an autoscaler with more than one trigger",
            "keep one, with workflowJob",
        ));
    }
    findings
}
