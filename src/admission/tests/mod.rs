//! Decisions that need a cluster's answer, or one of the systems. `tests/webhook/` covers the rest over HTTPS.

mod hook_templates;
mod resemblance;
mod scale_sets;
mod tekton;

use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::{Found, Lookup};
use crate::model::refusal::Refusal;
use crate::rules::testing::{container, places, spec, yaml};

fn scale_set(template: &Value) -> ValidationRequest {
    ValidationRequest::of_object(
        Kind::AutoscalingRunnerSet,
        json!({"spec": {"template": template}}),
        &Config::default(),
    )
    .unwrap()
}

fn refused(message: &str, causes: &[(&str, &str)]) -> Answer {
    let causes = causes.iter().map(|(field, message)| ((*field).to_owned(), (*message).to_owned())).collect();
    Answer::Refused { refusal: Refusal::read(message).unwrap(), message: message.to_owned(), causes }
}

fn evidence(answers: &[Answer]) -> Evidence {
    Evidence { answers: answers.to_vec(), ..Evidence::default() }
}

fn validated(validation: &ValidationRequest, answers: &[Answer]) -> Vec<String> {
    places(&validation.findings_with(&evidence(answers), &Evidence::default(), &Config::default()))
}

fn request(kind: Kind, object: Value) -> ValidationRequest {
    ValidationRequest::of_object(kind, object, &Config::default()).unwrap()
}

/// The findings in the namespace `ci`, when `answer` resolves each look-up that the rules ask for.
fn with_lookups(validation: &ValidationRequest, answer: impl Fn(&Lookup) -> Option<Vec<Value>>) -> Vec<Finding> {
    let resolve = |lookup: Lookup| {
        let objects = answer(&lookup)?.iter().map(|object| lookup.trim(object)).collect();
        Some((lookup, objects))
    };
    let found =
        Found { namespace: "ci".to_owned(), objects: validation.lookups().into_iter().filter_map(resolve).collect() };
    validation.findings_with(&Evidence { found, ..Evidence::default() }, &Evidence::default(), &Config::default())
}

/// Each finding as `severity rule field`.
fn graded(findings: &[Finding]) -> Vec<String> {
    findings
        .iter()
        .zip(places(findings))
        .map(|(finding, place)| format!("{} {place}", finding.severity.name()))
        .collect()
}

fn found(kind: Kind, object: &str) -> Vec<String> {
    places(&ValidationRequest::of_object(kind, yaml(object), &Config::default()).unwrap().findings(&Config::default()))
}

#[test]
fn an_accepted_pod_overrules_api_findings_and_is_judged_as_it_came_back() {
    let validation = scale_set(&container("image: Bad, volumeMounts: [{name: injected, mountPath: /i}]"));
    let created = spec("containers: [{name: proxy, image: Theirs}, {name: runner, image: Bad}]");
    assert_eq!(
        validated(&validation, &[Answer::Accepted(created)]),
        ["node/image-reference spec.template.spec.containers[0].image"]
    );
}

#[test]
fn the_servers_causes_fill_the_gaps_in_ours() {
    let validation = scale_set(&container("volumeMounts: [{name: wrok, mountPath: /w}], env: [{name: A}]"));
    let causes =
        [("spec.containers[0].volumeMounts[0].name", "Not found"), ("spec.containers[0].env[0].name", "Invalid value")];
    assert_eq!(
        validated(&validation, &[refused("Pod \"a\" is invalid: ", &causes)]),
        [
            "api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name",
            "cluster/invalid spec.template.spec.containers[0].env[0].name"
        ]
    );
}

#[test]
fn a_missing_account_does_not_hide_pod_security() {
    let validation = scale_set(&spec(
        "serviceAccountName: ci, initContainers: [{name: dind, image: a, securityContext: {privileged: true}}]",
    ));
    let mut pod = validation.trial("ci", &Config::default()).unwrap();
    let first = refused(
        "pods \"a\" is forbidden: error looking up service account ci/ci: serviceaccount \"ci\" not found",
        &[],
    );
    assert!(retry(&mut pod, &first) && !retry(&mut pod, &first));
    let second = refused(
        "pods \"a\" is forbidden: violates PodSecurity \"baseline:latest\": privileged (container \"dind\" must not set securityContext.privileged=true)",
        &[],
    );
    assert_eq!(
        validated(&validation, &[first, second]),
        [
            "cluster/pod-security spec.template.spec.initContainers[0].securityContext.privileged",
            "cluster/service-account spec.template.spec.serviceAccountName"
        ]
    );
}

#[test]
fn an_update_is_denied_only_for_what_is_surely_new() {
    let config = Config::default();
    let update = |old: &Value, new: &Value| ValidationRequest { old: Some(scale_set(old).new), ..scale_set(new) };
    let errors = |findings: Vec<Finding>| places(&findings.into_iter().filter(Finding::is_error).collect::<Vec<_>>());
    let old = container("volumeMounts: [{name: a, mountPath: /a}]");
    let shifted = update(&old, &container("volumeMounts: [{name: b, mountPath: /b}, {name: a, mountPath: /a}]"));
    assert_eq!(
        errors(shifted.findings(&config)),
        ["api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name"]
    );

    let validation = update(&spec(""), &container("resources: {limits: {cpu: 2}}"));
    let over =
        evidence(&[refused("pods \"a\" is forbidden: maximum cpu usage per Container is 1, but limit is 2", &[])]);
    let fine = evidence(&[Answer::Accepted(spec(""))]);
    assert_eq!(
        errors(validation.findings_with(&over, &fine, &config)),
        ["cluster/limit-range spec.template.spec.containers[0].resources.limits.cpu"]
    );
    assert_eq!(errors(validation.findings_with(&over, &Evidence::default(), &config)), [""; 0]);

    let over = |cpu: &str| container(&format!("resources: {{requests: {{cpu: '{cpu}'}}, limits: {{cpu: 1}}}}"));
    let rewritten = update(&over("4000m"), &over("4"));
    assert_eq!((errors(rewritten.findings(&config)), rewritten.trial("ci", &config)), (vec![], None));
}

#[test]
fn beyond_the_findings_that_are_kept_their_number_decides() {
    let with_bad_mounts = |count: usize| {
        let mut pod = container("");
        pod["spec"]["containers"][0]["volumeMounts"] =
            (0..count).map(|n| json!({"name": "a", "mountPath": format!("/{n}")})).collect();
        scale_set(&pod)
    };
    let is_denied = |count| {
        let validation = ValidationRequest { old: Some(with_bad_mounts(1100).new), ..with_bad_mounts(count) };
        validation.findings(&Config::default()).iter().any(Finding::is_error)
    };
    assert_eq!([1099, 1100, 1101].map(is_denied), [false, false, true]);
}

#[test]
fn legacy_arc_is_judged_by_the_pod_that_it_builds() {
    let runner = |fields: &str| found(Kind::Runner, &format!("spec: {{repository: a/b, {fields}}}"));
    assert_eq!(runner(""), [""; 0]);
    assert_eq!(runner("volumeMounts: [{name: work, mountPath: /runner/_work}], volumes: [{name: work}]"), [""; 0]);
    assert_eq!(runner("volumeMounts: [{name: work, mountPath: /w}]"), [""; 0]);
    assert_eq!(runner("volumeMounts: [{name: work, mountPath: /w, subPathExpr: $(RUNNER_NAME)}]"), [""; 0]);
    assert_eq!(runner("volumes: [{name: var-run}]"), ["runner/collision spec.volumes[0].name"]);
    assert_eq!(
        runner("volumeMounts: [{name: work, mountPath: /run}]"),
        ["runner/collision spec.volumeMounts[0].mountPath"]
    );
    assert_eq!(runner("env: [{value: a}]"), ["api/env spec.env[0].name"]);
    assert_eq!(runner("resources: {limits: {gpu: 1}}"), ["api/resources spec.resources.limits.gpu"]);
    assert_eq!(runner("dockerEnabled: false, containers: [{name: docker}]"), ["api/image spec.containers[0].image"]);
    assert_eq!(
        runner("sidecarContainers: [{name: docker, image: a}]"),
        ["api/container-name spec.sidecarContainers[0].name"]
    );
    assert_eq!(
        runner("dockerVolumeMounts: [{name: a, mountPath: /a}]"),
        ["api/volume-mount spec.dockerVolumeMounts[0].name"]
    );
    assert_eq!(runner("containerMode: kubernetes"), ["runner/arc-setting spec.workVolumeClaimTemplate"]);
    assert_eq!(runner("volumes: {name: a}"), ["api/malformed spec.volumes"]);
    assert_eq!(
        found(
            Kind::RunnerDeployment,
            "spec: {template: {spec: {dockerdContainerResources: {requests: {cpu: 2}, limits: {cpu: 1}}}}}"
        ),
        ["api/resources spec.template.spec.dockerdContainerResources.requests.cpu"]
    );
    let set = "spec: {volumeClaimTemplates: [{metadata: {name: cache}}], template: {spec: {containers: [{name: runner, volumeMounts: [{name: cache, mountPath: /c}]}]}}}";
    assert_eq!(found(Kind::RunnerSet, set), [""; 0]);
}

#[test]
fn the_listener_overlay_is_completed_first() {
    let listener = |overlay: &str| {
        found(
            Kind::AutoscalingRunnerSet,
            &format!("spec: {{template: {}, listenerTemplate: {{spec: {overlay}}}}}", spec("")),
        )
    };
    assert_eq!(
        listener(
            "{containers: [{name: listener}, {name: a, image: a, volumeMounts: [{name: listener-config, mountPath: /c}]}]}"
        ),
        [""; 0]
    );
    assert_eq!(
        listener("{containers: [{name: listner}]}"),
        ["api/image spec.listenerTemplate.spec.containers[0].name"]
    );
    for incomplete in ["{nodeSelector: {a: b}}", "null"] {
        assert_eq!(listener(incomplete), ["runner/listener-template spec.listenerTemplate.spec.containers"]);
    }
    assert_eq!(listener("{containers: [{name: a}]}"), ["api/image spec.listenerTemplate.spec.containers[0].image"]);
    assert_eq!(
        listener("{containers: [], volumes: [{name: listener-config}]}"),
        ["runner/collision spec.listenerTemplate.spec.volumes[0].name"]
    );
}
