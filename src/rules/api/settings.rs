//! The remaining pod-level settings.

use ahash::{HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{PodSpec, Syntax};
use crate::rules::At;

pub fn check(at: At<'_>, spec: &PodSpec) {
    let at = at.rule(Rule::PodSetting);
    at.key("restartPolicy").one_of(&spec.restart_policy, &["", "Never", "OnFailure", "Always"]);
    at.some("activeDeadlineSeconds", spec.active_deadline_seconds, |at, seconds| {
        at.within(seconds, 1..=i32::MAX.into());
    });
    at.key("serviceAccountName").optional(&spec.service_account_name, Syntax::DnsSubdomain);
    if spec.service_account_name.is_empty() {
        at.key("serviceAccount").optional(&spec.service_account, Syntax::DnsSubdomain);
    }
    at.key("priorityClassName").optional(&spec.priority_class_name, Syntax::DnsSubdomain);
    at.choice("preemptionPolicy", spec.preemption_policy.as_ref(), &["PreemptLowerPriority", "Never"]);
    at.some("runtimeClassName", spec.runtime_class_name.as_ref(), |at, name| _ = at.syntax(name, Syntax::DnsSubdomain));
    at.each("readinessGates", &spec.readiness_gates, |at, gate| {
        _ = at.key("conditionType").syntax(&gate.condition_type, Syntax::QualifiedName);
    });
    let mut gates = HashSet::new();
    at.each("schedulingGates", &spec.scheduling_gates, |at, gate| {
        if at.key("name").syntax(&gate.name, Syntax::QualifiedName) {
            at.key("name").unique(gates.insert(&gate.name), &gate.name);
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn settings() {
        assert!(
            rejects(&spec("restartPolicy: “Never”"), "api/pod-setting spec.restartPolicy")
                .contains("a typographic quote")
        );
        rejects(&spec("activeDeadlineSeconds: 0"), "api/pod-setting spec.activeDeadlineSeconds");
    }
}
