//! Node and pod affinity, and label selectors.

use ahash::{HashMap, HashMapExt, HashSet};

use crate::model::catalog::Rule;
use crate::model::pod::{LabelSelector, Map, NodeAffinity, NodeTerm, Pod, PodTerm, Requirement, Syntax, Text};
use crate::model::text::quote;
use crate::rules::At;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub fn check(at: At<'_>, pod: &Pod) {
    at.rule(Rule::Affinity).some("affinity", pod.spec.affinity.as_deref(), |at, affinity| {
        nodes(at.key("nodeAffinity"), &affinity.node);
        for (key, terms) in [("podAffinity", &affinity.pod), ("podAntiAffinity", &affinity.anti)] {
            let at = at.key(key);
            at.each(REQUIRED, &terms.required, |at, term| pod_term(at, term, &pod.metadata.labels));
            at.each(PREFERRED, &terms.preferred, |at, preference| {
                at.key("weight").within(preference.weight, 1..=100);
                pod_term(at.key("podAffinityTerm"), &preference.pod_affinity_term, &pod.metadata.labels);
            });
        }
    });
}

fn nodes(at: At<'_>, affinity: &NodeAffinity) {
    at.some(REQUIRED, affinity.required.as_ref(), |at, selector| {
        if selector.node_selector_terms.is_empty() {
            at.key("nodeSelectorTerms").report("is missing", "add a term");
        }
        at.each("nodeSelectorTerms", &selector.node_selector_terms, |at, term| {
            node_term(at, term);
            // Values are only checked where they are required, not where they are preferred.
            at.since(33).each("matchExpressions", &term.match_expressions, label_values);
        });
    });
    at.each(PREFERRED, &affinity.preferred, |at, preference| {
        at.key("weight").within(preference.weight, 1..=100);
        node_term(at.key("preference"), &preference.preference);
    });
}

fn node_term(at: At<'_>, term: &NodeTerm) {
    at.each("matchExpressions", &term.match_expressions, |at, item| {
        requirement(at, item, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
    });
    at.each("matchFields", &term.match_fields, |at, item| {
        at.key("key").one_of(&item.key, &["metadata.name"]);
        at.key("operator").one_of(&item.operator, &["In", "NotIn"]);
        if item.values.len() != 1 {
            at.key("values").report("must hold exactly one node name", "use one term for each node");
        }
        at.each("values", &item.values, |at, name| _ = at.syntax(name, Syntax::DnsSubdomain));
    });
}

fn requirement(at: At<'_>, requirement: &Requirement, operators: &[&str]) {
    at.key("key").syntax(&requirement.key, Syntax::QualifiedName);
    if !at.key("operator").one_of(&requirement.operator, operators) {
        return;
    }
    let (operator, count) = (requirement.operator.as_str(), requirement.values.len());
    match operator {
        "In" | "NotIn" if count == 0 => {
            at.key("values").report(format!("operator {operator} needs a value"), "add one");
        }
        "Exists" | "DoesNotExist" if count > 0 => {
            at.key("values").report(format!("operator {operator} takes no values"), "remove them");
        }
        "Gt" | "Lt" if count != 1 => {
            at.key("values").report(format!("operator {operator} takes exactly one value"), "give one number");
        }
        _ => {}
    }
}

fn label_values(at: At<'_>, requirement: &Requirement) {
    at.each("values", &requirement.values, |at, value| _ = at.syntax(value, Syntax::LabelValue));
}

pub fn selector(at: At<'_>, selector: &LabelSelector) {
    at.key("matchLabels").labels(&selector.match_labels);
    at.each("matchExpressions", &selector.match_expressions, |at, item| {
        requirement(at, item, &["In", "NotIn", "Exists", "DoesNotExist"]);
        label_values(at, item);
    });
}

fn pod_term(at: At<'_>, term: &PodTerm, labels: &Map) {
    at.some("labelSelector", term.label_selector.as_ref(), selector);
    at.some("namespaceSelector", term.namespace_selector.as_ref(), selector);
    at.each("namespaces", &term.namespaces, |at, name| _ = at.syntax(name, Syntax::DnsLabel));
    at.key("topologyKey").syntax(&term.topology_key, Syntax::QualifiedName);
    let at = at.since(31);
    key_list(at, "matchLabelKeys", &term.match_label_keys, term.label_selector.is_some());
    repeated_keys(at, term.label_selector.as_ref(), &term.match_label_keys, |key| labels.contains_key(key));
    key_list(at, "mismatchLabelKeys", &term.mismatch_label_keys, term.label_selector.is_some());
    let matched: HashSet<&Text> = term.match_label_keys.iter().collect();
    at.each("mismatchLabelKeys", &term.mismatch_label_keys, |at, key| at.unique(!matched.contains(key), key));
}

pub fn key_list(at: At<'_>, field: &str, keys: &[Text], has_selector: bool) {
    if !keys.is_empty() && !has_selector {
        at.key(field).report("needs a labelSelector beside it", "add one; {} matches all pods");
    }
    at.each(field, keys, |at, key| _ = at.syntax(key, Syntax::QualifiedName));
}

/// The API server adds an expression for each of the `matchLabelKeys` that `is_added`, and then refuses a key that an expression repeats.
pub fn repeated_keys(at: At<'_>, selector: Option<&LabelSelector>, keys: &[Text], is_added: impl Fn(&Text) -> bool) {
    let Some(selector) = selector.filter(|_| !keys.is_empty()) else { return };
    let mut uses: HashMap<&Text, usize> = HashMap::new();
    let added = keys.iter().filter(|key| is_added(key));
    for key in selector.match_labels.keys().chain(selector.match_expressions.iter().map(|item| &item.key)).chain(added)
    {
        *uses.entry(key).or_default() += 1;
    }
    at.each("matchLabelKeys", keys, |at, key| {
        if uses.get(key).is_some_and(|uses| *uses > 1) {
            at.report(format!("{} is already part of the labelSelector", quote(key)), "remove one of them");
        }
    });
}

#[cfg(test)]
mod tests {
    use super::REQUIRED;
    use crate::rules::testing::*;

    #[test]
    fn operators_fit_their_values() {
        let nodes = |item: &str| {
            spec(&format!(
                "affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{{matchExpressions: [{item}]}}]}}}}}}"
            ))
        };
        accepts(&nodes("{key: cores, operator: Gt, values: ['4']}"));
        rejects(
            &nodes("{key: pool, operator: In}"),
            &format!(
                "api/affinity spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[0].matchExpressions[0].values"
            ),
        );
    }
}
