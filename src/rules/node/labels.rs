//! Well-known node labels and autoscaler annotations, with values or names that nothing uses.

use crate::model::catalog::Rule;
use crate::model::pod::{NodeTerm, Pod, Syntax};
use crate::model::text::{self, quote};
use crate::rules::At;

const ARCHITECTURES: &[&str] = &["amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64", "mips64le"];
const SYSTEMS: &[&str] = &["linux", "windows", "darwin", "freebsd"];

/// Each label, and the only values that nodes get for it.
const VALUES: &[(&str, &[&str])] = &[
    ("kubernetes.io/arch", ARCHITECTURES),
    ("beta.kubernetes.io/arch", ARCHITECTURES),
    ("kubernetes.io/os", SYSTEMS),
    ("beta.kubernetes.io/os", SYSTEMS),
    ("karpenter.sh/capacity-type", &["on-demand", "spot", "reserved"]),
    ("eks.amazonaws.com/capacityType", &["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"]),
    ("kubernetes.azure.com/scalesetpriority", &["spot", "regular"]),
];

/// What other tools, GitHub's runner labels among them, call the same thing.
const SYNONYMS: &[(&str, &str)] = &[
    ("aarch64", "arm64"),
    ("armv8", "arm64"),
    ("armv7", "arm"),
    ("armhf", "arm"),
    ("x86_64", "amd64"),
    ("x86-64", "amd64"),
    ("x64", "amd64"),
    ("ubuntu", "linux"),
];

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const RETIRED_ANNOTATIONS: [&str; 2] = ["karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate"];
const RETIRED_LABEL: &str = "karpenter.sh/provisioner-name";

/// `at` is the pod.
pub fn check(at: At<'_>, pod: &Pod) {
    let (metadata, spec) = (at.key("metadata"), at.key("spec").rule(Rule::LabelValue));
    // A template that has both serves old and new versions.
    for key in RETIRED_ANNOTATIONS {
        if pod.metadata.annotation(key).is_some() && pod.metadata.annotation(DO_NOT_DISRUPT).is_none() {
            metadata.rule(Rule::RetiredName).key("annotations").key(key).report(
                "Karpenter ignores this annotation from version 1 on, and may evict a runner during its job",
                format!("use {DO_NOT_DISRUPT}"),
            );
        }
    }
    let selector = spec.key("nodeSelector");
    for (key, selected) in &pod.spec.node_selector {
        retired(selector.key(key), key);
        if let Some(known) = known_values(key).filter(|known| !known.contains(&selected.as_str())) {
            impossible(selector.key(key), key, selected, known);
        }
    }
    spec.some("affinity", pod.spec.affinity.as_ref(), |at, affinity| {
        let at = at.key("nodeAffinity");
        at.some("requiredDuringSchedulingIgnoredDuringExecution", affinity.node.required.as_ref(), |at, required| {
            at.each("nodeSelectorTerms", &required.node_selector_terms, term);
        });
        at.each("preferredDuringSchedulingIgnoredDuringExecution", &affinity.node.preferred, |at, preferred| {
            term(at.key("preference"), &preferred.preference);
        });
    });
}

fn known_values(key: &str) -> Option<&'static [&'static str]> {
    VALUES.iter().find(|(known, _)| *known == key).map(|(_, values)| *values)
}

fn term(at: At<'_>, term: &NodeTerm) {
    at.each("matchExpressions", &term.match_expressions, |at, requirement| {
        let Some(known) = known_values(&requirement.key).filter(|_| requirement.operator == "In") else { return };
        // One value that can match is enough.
        if requirement.values.iter().all(|value| !known.contains(&value.as_str())) {
            at.each("values", &requirement.values, |at, value| impossible(at, &requirement.key, value, known));
        }
    });
}

fn retired(at: At<'_>, key: &str) {
    if key == RETIRED_LABEL {
        at.rule(Rule::RetiredName).report("Karpenter no longer sets this label", "use karpenter.sh/nodepool");
    }
}

fn impossible(at: At<'_>, key: &str, value: &str, known: &[&str]) {
    if !Syntax::LabelValue.accepts(value) {
        return;
    }
    let synonym = SYNONYMS.iter().find(|(other, name)| other.eq_ignore_ascii_case(value) && known.contains(name));
    let guess = synonym.map(|(_, name)| *name).or_else(|| text::closest(value, known.iter().copied(), 1));
    let usual = &known[..known.len().min(2)];
    at.report_slip(format!("no node has {key} {}", quote(value)), guess, &format!("use {}", text::alternatives(usual)));
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_value_that_no_node_has_gets_the_right_one() {
        for (key, written, meant) in [
            ("kubernetes.io/arch", "aarch64", "arm64"),
            ("kubernetes.io/arch", "X64", "amd64"),
            ("kubernetes.io/os", "Linux", "linux"),
            ("karpenter.sh/capacity-type", "ondemand", "on-demand"),
            ("eks.amazonaws.com/capacityType", "on-demand", "ON_DEMAND"),
        ] {
            let pod = spec(&format!("nodeSelector: {{{key}: {written}}}"));
            rejects(&pod, &format!("node/label-value spec.nodeSelector[{key}]"));
            assert_eq!(findings(&pod)[0].replacement.as_deref(), Some(meant));
            accepts(&spec(&format!("nodeSelector: {{{key}: {meant}}}")));
        }
    }

    #[test]
    fn one_possible_value_in_a_list_is_enough() {
        let among = |values: &str| {
            let term = format!("matchExpressions: [{{key: kubernetes.io/arch, operator: In, values: [{values}]}}]");
            spec(&format!(
                "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{{{term}}}]}}}}}}"
            ))
        };
        accepts(&among("aarch64, arm64"));
        assert_eq!(findings(&among("aarch64")).len(), 1);
    }

    #[test]
    fn a_retired_annotation_is_fine_beside_its_successor() {
        let mut pod = spec("");
        pod["metadata"] = yaml("annotations: {karpenter.sh/do-not-evict: 'true'}");
        rejects(&pod, "node/retired-name metadata.annotations[karpenter.sh/do-not-evict]");
        pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "true".into();
        accepts(&pod);
    }
}
