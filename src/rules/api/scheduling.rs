//! Node selection, tolerations and topology spread.

use ahash::{HashSet, HashSetExt};

use super::affinity;
use crate::model::catalog::Rule;
use crate::model::pod::{Map, Pod, Spread, Syntax, Toleration};
use crate::model::text::quote;
use crate::rules::At;

pub fn check(at: At<'_>, pod: &Pod) {
    let (nodes, spec) = (at.rule(Rule::NodeSelection), &pod.spec);
    nodes.key("nodeSelector").labels(&spec.node_selector);
    nodes.key("nodeName").optional(&spec.node_name, Syntax::DnsSubdomain);
    if !spec.node_name.is_empty() && !spec.scheduling_gates.is_empty() {
        nodes.key("nodeName").report("cannot be set while the pod has schedulingGates", "remove one of them");
    }
    at.rule(Rule::Toleration).each("tolerations", &spec.tolerations, toleration);
    let mut seen = HashSet::new();
    at.rule(Rule::TopologySpread).each(
        "topologySpreadConstraints",
        &spec.topology_spread_constraints,
        |at, constraint| {
            spread(at, constraint);
            label_keys(at, constraint, &pod.metadata.labels);
            at.key("topologyKey").unique(
                seen.insert((&constraint.topology_key, &constraint.when_unsatisfiable)),
                &constraint.topology_key,
            );
        },
    );
}

fn label_keys(at: At<'_>, spread: &Spread, labels: &Map) {
    let (selector, keys) = (spread.label_selector.as_ref(), &spread.match_label_keys);
    affinity::key_list(at, "matchLabelKeys", keys, selector.is_some());
    affinity::repeated_keys(at.since(34), selector, keys, |key| labels.contains_key(key));
    let Some(selector) = selector.filter(|_| !keys.is_empty()) else { return };
    let selected: HashSet<_> =
        selector.match_labels.keys().chain(selector.match_expressions.iter().map(|item| &item.key)).collect();
    at.until(33).each("matchLabelKeys", keys, |at, key| {
        if selected.contains(key) {
            at.report(format!("{} is already part of the labelSelector", quote(key)), "remove one of them");
        }
    });
}

pub fn toleration(at: At<'_>, toleration: &Toleration) {
    at.key("key").optional(&toleration.key, Syntax::QualifiedName);
    let operator = if matches!(toleration.operator.as_str(), "Gt" | "Lt") { at.until_released() } else { at };
    if operator.key("operator").one_of(&toleration.operator, &["", "Equal", "Exists"]) {
        if toleration.operator == "Exists" {
            if !toleration.value.is_empty() {
                at.key("value").report("operator Exists takes no value", "remove it, or use Equal");
            }
        } else if toleration.key.is_empty() {
            at.key("key").report("is missing", "set it, or use operator Exists to tolerate every taint");
        } else {
            at.key("value").syntax(&toleration.value, Syntax::LabelValue);
        }
    }
    let known = at.key("effect").one_of(&toleration.effect, &["", "NoSchedule", "PreferNoSchedule", "NoExecute"]);
    if known && toleration.seconds.is_some() && toleration.effect != "NoExecute" {
        at.key("tolerationSeconds").report("only applies to effect NoExecute", "remove it, or change the effect");
    }
}

fn spread(at: At<'_>, spread: &Spread) {
    at.key("maxSkew").within(spread.max_skew, 1..=i64::MAX);
    at.key("topologyKey").required(&spread.topology_key, "a node label, such as topology.kubernetes.io/zone");
    at.key("whenUnsatisfiable").one_of(&spread.when_unsatisfiable, &["DoNotSchedule", "ScheduleAnyway"]);
    at.some("minDomains", spread.min_domains, |at, domains| {
        at.within(domains, 1..=i64::MAX);
        if spread.when_unsatisfiable == "ScheduleAnyway" {
            at.report("only applies to DoNotSchedule", "remove it");
        }
    });
    at.choice("nodeAffinityPolicy", spread.node_affinity_policy.as_ref(), &["Honor", "Ignore"]);
    at.choice("nodeTaintsPolicy", spread.node_taints_policy.as_ref(), &["Honor", "Ignore"]);
    at.some("labelSelector", spread.label_selector.as_ref(), affinity::selector);
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn tolerations_and_spread() {
        accepts(&spec("tolerations: [{operator: Exists}, {key: a}]"));
        rejects(
            &spec("tolerations: [{key: a, operator: Exists, value: b}]"),
            "api/toleration spec.tolerations[0].value",
        );
        rejects(&spec("nodeSelector: {pool: 'a,b'}"), "api/node-selection spec.nodeSelector.pool");
        rejects(
            &spec("topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]"),
            "api/topology-spread spec.topologySpreadConstraints[0].maxSkew",
        );
    }
}
