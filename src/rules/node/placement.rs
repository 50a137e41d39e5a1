//! Pods that fit no node, whatever nodes there are.

use crate::model::catalog::Rule;
use crate::model::pod::{NodeTerm, PodSpec};
use crate::model::text::quote;
use crate::rules::At;

pub const OS_LABEL: &str = "kubernetes.io/os";

pub fn check(at: At<'_>, spec: &PodSpec) {
    let at = at.rule(Rule::NoNode);
    if let (Some(os), Some(selected)) = (&spec.os, spec.node_selector.get(OS_LABEL))
        && matches!((os.name.as_str(), selected.as_str()), ("linux", "windows") | ("windows", "linux"))
    {
        at.key("nodeSelector")
            .key(OS_LABEL)
            .report(format!("{} contradicts os.name {}", quote(selected), os.name), "make them equal");
    }
    let required = spec.affinity.as_ref().and_then(|affinity| affinity.node.required.as_ref());
    // One term that can match is enough.
    if let Some(selector) = required.filter(|selector| selector.node_selector_terms.iter().all(matches_nothing)) {
        let at = at.key("affinity");
        let at = at.key("nodeAffinity");
        let at = at.key("requiredDuringSchedulingIgnoredDuringExecution");
        at.each("nodeSelectorTerms", &selector.node_selector_terms, |at, term| {
            if term.match_expressions.is_empty() {
                at.report("an empty term matches no node", "add an expression, or remove the required affinity");
            } else {
                at.report("Gt or Lt with a value that is no whole number matches no node", "write digits only");
            }
        });
    }
}

fn matches_nothing(term: &NodeTerm) -> bool {
    let mut comparisons = term.match_expressions.iter().filter(|item| matches!(item.operator.as_str(), "Gt" | "Lt"));
    (term.match_expressions.is_empty() && term.match_fields.is_empty())
        || comparisons.any(|item| item.values.iter().any(|value| value.parse::<i64>().is_err()))
}
