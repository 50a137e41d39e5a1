//! Shorthands for the rules' tests. Pods are written in YAML.

use serde_json::{Value, json};

use super::Sink;
use crate::model::finding::Finding;
use crate::model::pod::{self, Pod};

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A pod with these `spec` fields. It has a valid container unless they bring their own.
pub fn spec(fields: &str) -> Value {
    let mut pod = json!({"spec": {"containers": [{"name": "runner", "image": "runner:1"}]}});
    json_patch::merge(&mut pod["spec"], &yaml(&format!("{{{fields}}}")));
    pod
}

/// A pod whose only container has these fields, beside a volume `work`.
pub fn container(fields: &str) -> Value {
    let mut pod = spec("volumes: [{name: work}]");
    json_patch::merge(&mut pod["spec"]["containers"][0], &yaml(&format!("{{{fields}}}")));
    pod
}

/// The findings on Kubernetes 1.34, from which the recorded verdicts come.
pub fn findings(pod: &Value) -> Vec<Finding> {
    findings_on(Some(34), pod)
}

pub fn findings_on(kube_minor: Option<u32>, pod: &Value) -> Vec<Finding> {
    let pod: Pod = pod::parse(pod).unwrap();
    Sink::collect(|at| {
        let at = at.for_version(kube_minor);
        super::container_restart_policies(at, &pod);
        super::api(at, &pod);
        super::node(at, &pod);
    })
}

/// Each finding as `rule field`.
pub fn places(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| format!("{} {}", finding.rule.id(), finding.field)).collect()
}

#[track_caller]
pub fn accepts(pod: &Value) {
    assert_eq!(findings(pod), []);
}

/// Asserts that the only finding is `expected`, given as `rule field`, and returns its text.
#[track_caller]
pub fn rejects(pod: &Value, expected: &str) -> String {
    let findings = findings(pod);
    assert_eq!(places(&findings), [expected]);
    findings[0].explanation()
}
