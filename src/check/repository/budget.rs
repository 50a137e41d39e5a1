//! PodDisruptionBudgets that select a scale set's runners.

use std::collections::HashMap;

use super::likeness::may_be_same;
use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::check::report::Identity;
use crate::manifest::selector::Selector;
use crate::manifest::{Located, Node};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::text::quote;

const KIND: &str = "PodDisruptionBudget";

pub fn check(contents: &Contents<'_>, pools: &[Pool<'_>]) -> Vec<(Identity, Located)> {
    let budgets: Vec<_> = contents
        .overlays
        .variants
        .iter()
        .filter(|one| one.kind() == KIND && one.doubt.is_none() && !one.is_lone_patch)
        .collect();
    if budgets.is_empty() {
        return Vec::new();
    }
    let labelled: Vec<_> =
        pools.iter().filter(|pool| pool.is_scale_set()).map(|pool| (pool, runner_labels(pool))).collect();
    let mut by_label = HashMap::<String, Vec<_>>::new();
    for entry in &labelled {
        entry.1.iter().for_each(|(key, value)| by_label.entry(format!("{key}={value}")).or_default().push(entry));
    }
    let mut findings = Vec::new();
    for budget in budgets {
        let is_share =
            budget.root.at("spec.minAvailable").and_then(Node::as_str).is_some_and(|text| text.ends_with('%'));
        let key = if is_share { "minAvailable" } else { "maxUnavailable" };
        let Some(selector) =
            budget.root.at("spec.selector").filter(|_| budget.root.at(&format!("spec.{key}")).is_some())
        else {
            continue;
        };
        let selector = Selector::read(selector);
        let candidates = selector
            .required()
            .map(|label| by_label.get(&label).map_or(&[][..], Vec::as_slice))
            .min_by_key(|some| some.len());
        // A selector that requires no label is only held against the pools of the budget's own namespace.
        let in_namespace = || {
            by_label
                .get(&format!("actions.github.com/scale-set-namespace={}", budget.namespace()))
                .filter(|_| !budget.namespace().is_empty())
        };
        let candidates = candidates.or_else(|| in_namespace().map(Vec::as_slice)).unwrap_or_default();
        let selected = candidates.iter().find(|(pool, labels)| {
            may_be_same(&pool.namespace, budget.namespace()) && selector.matches(|key| labels.get(key).copied())
        });
        if let Some((pool, _)) = selected {
            let what = if is_share { "a percentage" } else { key };
            let message = format!(
                "{what} needs a scale, which the runners of {} lack, so this budget refuses every eviction",
                quote(pool.name())
            );
            let fix =
                "remove the budget, or give it a whole number as minAvailable and select only the pods to protect";
            let finding = Finding::new(Rule::DisruptionBudget, FieldPath::parse("spec").key(key), message, fix);
            findings
                .push((Identity::new(KIND, budget.namespace(), budget.name()), Located::new(&budget.root, finding)));
        }
    }
    findings
}

fn runner_labels<'a>(pool: &'a Pool<'_>) -> HashMap<&'a str, &'a str> {
    let object = pool.object();
    let written = [&object["metadata"], &object["spec"]["template"]["metadata"]]
        .into_iter()
        .filter_map(|metadata| metadata["labels"].as_object())
        .flatten();
    let added = [
        ("actions-ephemeral-runner", "True"),
        ("app.kubernetes.io/component", "runner"),
        ("app.kubernetes.io/part-of", "gha-runner-scale-set"),
        ("actions.github.com/scale-set-name", pool.name()),
        ("actions.github.com/scale-set-namespace", pool.namespace.as_str()),
    ];
    let of_chart = ["app.kubernetes.io/name", "app.kubernetes.io/instance"]
        .map(|key| (key, pool.name()))
        .into_iter()
        .filter(|_| pool.release.is_some());
    of_chart.chain(written.map(|(key, value)| (key.as_str(), value.text()))).chain(added).collect()
}
