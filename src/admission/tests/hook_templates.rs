//! Hook templates, and the workflow pods that are built from them.

use super::*;

/// The findings of a scale set that names `file` in a mounted ConfigMap, whose key `content` holds `template`.
fn judged(file: &str, template: &str) -> Vec<Finding> {
    let mut pod = container(&format!(
        "env: [{{name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hooks/{file}}}], volumeMounts: [{{name: hooks, mountPath: /hooks}}]"
    ));
    pod["spec"]["volumes"] = yaml("[{name: hooks, configMap: {name: hooks}}]");
    let findings = with_lookups(&scale_set(&pod), |_| Some(vec![json!({"data": {"content": template}})]));
    assert!(findings.iter().all(|finding| !finding.is_error() && finding.field.to_string().ends_with(".env[0].value")));
    findings
}

fn inside(template: &str) -> Vec<String> {
    let place = |finding: &Finding| format!("{} {}", finding.rule.id(), finding.embedded.as_ref().unwrap().field);
    judged("content", template).iter().map(place).collect()
}

#[test]
fn a_working_template_draws_nothing() {
    for template in [
        "metadata: {labels: {a: b}}",
        "spec: {containers: [{name: $job, env: [{name: A, value: yes}], volumeMounts: [{name: work, mountPath: /w}]}, {name: $redis}]}",
        "spec: {containers: [{name: proxy, image: a}], securityContext: {fsGroup: 123}}",
    ] {
        assert_eq!(inside(template), [""; 0], "{template}");
    }
}

#[test]
fn the_workflow_pod_gets_the_pod_rules_at_the_templates_own_fields() {
    let template = "spec: {containers: [{name: job, resources: {requests: {cpu: 4}, limits: {cpu: 2}}, \
                    volumeMounts: [{name: cahce, mountPath: /cache}]}], volumes: [{name: cache}, {name: work}]}";
    assert_eq!(
        inside(template),
        [
            "api/volume-mount spec.containers[0].volumeMounts[0].name",
            "api/resources spec.containers[0].resources.requests.cpu",
            "runner/collision spec.volumes[1].name",
            "runner/hook-template spec.containers[0].name",
        ]
    );
    let slip = judged("content", template).pop().unwrap();
    assert_eq!(slip.replacement.as_deref(), Some("$job"));
    assert!(
        slip.to_string().contains("in ConfigMap \"hooks\", key \"content\", at spec.containers[0].name: "),
        "{slip}"
    );
}

#[test]
fn what_is_no_pod_template_is_pointed_out() {
    for template in ["", "text", "[a]", "containers: []", "spec: ["] {
        assert_eq!(inside(template), ["runner/hook-template "], "{template}");
    }
    assert_eq!(inside("spec: 1"), ["api/malformed spec"]);
    assert_eq!(inside("spec: {containers: {name: $job}}"), ["api/malformed spec.containers"]);
    assert_eq!(inside(&"#".repeat(70_000)), ["runner/too-large "]);
    assert_eq!(inside(&format!("spec: {{containers: [{}]}}", "{},".repeat(6000))), ["runner/too-large "]);
    let multiplied = format!("metadata: {{a: &a {}, b: [{}]}}", "a".repeat(30_000), "*a,".repeat(1000));
    assert_eq!(inside(&multiplied).len(), 1);
}

#[test]
fn a_path_that_names_no_key_gets_the_right_one_whose_template_is_still_checked() {
    let findings = judged("content.yaml", "spec: {hostname: 'a b'}");
    assert_eq!(
        findings.iter().map(|finding| finding.rule.id()).collect::<Vec<_>>(),
        ["runner/hook-template", "api/dns"]
    );
    assert_eq!(findings[0].replacement.as_deref(), Some("/hooks/content"));
}
