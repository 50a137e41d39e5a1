//! A dry run is evidence only as far as its pod and its sender resemble the real ones.

use super::*;

const PRIVILEGED: &str = "pods \"a\" is forbidden: violates PodSecurity \"baseline:latest\": privileged (container \"runner\" must not set securityContext.privileged=true)";

#[test]
fn the_pod_has_the_labels_that_arc_adds() {
    let mut object = yaml(
        "{metadata: {name: linux, labels: {team: a, tier: a, bad: 'a b'}}, spec: {githubConfigUrl: 'https://github.com/acme/app'}}",
    );
    object["spec"]["template"] = spec("");
    object["spec"]["template"]["metadata"] = yaml("labels: {tier: b}");
    let pod = request(Kind::AutoscalingRunnerSet, object).trial("ci", &Config::default()).unwrap();
    let expected = json!({
        "team": "a", "tier": "b", "actions-ephemeral-runner": "True",
        "actions.github.com/scale-set-name": "linux", "actions.github.com/scale-set-namespace": "ci",
        "actions.github.com/organization": "acme", "actions.github.com/repository": "app",
        "app.kubernetes.io/component": "runner", "app.kubernetes.io/part-of": "gha-runner-scale-set",
    });
    assert_eq!(pod["metadata"]["labels"], expected);
}

#[test]
fn the_pod_has_the_annotations_that_its_runner_passes_on() {
    let mut object = yaml("spec: {ephemeralRunnerMetadata: {annotations: {inject: ca, own: a, 'a b': c}}}");
    object["spec"]["template"] = spec("");
    object["spec"]["template"]["metadata"] = yaml("annotations: {own: b}");
    let pod = request(Kind::AutoscalingRunnerSet, object).trial("ci", &Config::default()).unwrap();
    assert_eq!(pod["metadata"]["annotations"], json!({"inject": "ca", "own": "b", "runner-gate.io/dry-run": "true"}));
}

#[test]
fn pod_security_does_not_deny_what_it_may_exempt() {
    let validation = scale_set(&spec("runtimeClassName: kata"));
    let judged = |answers: &[Answer], config: &str| {
        let (config, mut evidence) = (Config::parse(config).unwrap(), evidence(answers));
        validation.new.apply_exemptions(&mut evidence.answers, &config);
        validation.findings_with(&evidence, &Evidence::default(), &config)
    };
    let answers = [
        refused("pods \"a\" is forbidden: pod rejected: RuntimeClass \"kata\" not found", &[]),
        refused(PRIVILEGED, &[]),
    ];
    let denial = judged(&answers[1..], "");
    assert!(
        denial[0].is_error() && denial[0].fix.ends_with("add scaleSets to runner-gate's cluster.podSecurityExempt")
    );
    assert_eq!(judged(&answers[1..], "cluster: {podSecurityExempt: [scaleSets]}"), []);
    assert_eq!(judged(&answers[1..], "cluster: {podSecurityExempt: [labelled]}"), denial);
    assert_eq!(judged(&answers, "").iter().map(Finding::is_error).collect::<Vec<_>>(), [false, false]);
}

fn job(fields: &str, settings: &str) -> ValidationRequest {
    let mut job = yaml("metadata: {labels: {runner-gate.io/runner: 'true'}}");
    job["spec"] = json!({"template": spec(&format!("restartPolicy: Never, {fields}"))});
    json_patch::merge(&mut job, &yaml(&format!("{{{settings}}}")));
    request(Kind::Job, job)
}

#[test]
fn a_jobs_node_name_is_left_to_the_built_in_rules() {
    assert_eq!(job("nodeName: a", "").trial("ci", &Config::default()).unwrap()["spec"].get("nodeName"), None);
    assert_eq!(
        validated(&job("nodeName: A", ""), &[Answer::Accepted(spec(""))]),
        ["api/node-selection spec.template.spec.nodeName"]
    );
}

#[test]
fn a_queues_own_update_of_a_job_is_never_denied() {
    let is_denied = |before: &str, after: &str| {
        let new = job("os: {name: linux}, nodeSelector: {kubernetes.io/os: windows}", after);
        let findings =
            ValidationRequest { old: Some(job("os: {name: linux}", before).new), ..new }.findings(&Config::default());
        assert_eq!(findings.len(), 1);
        findings[0].is_error()
    };
    let (suspended, queued) = ("spec: {suspend: true}", "metadata: {labels: {kueue.x-k8s.io/queue-name: a}}");
    assert_eq!(
        [is_denied(suspended, ""), is_denied(queued, queued), is_denied(suspended, suspended)],
        [false, false, true]
    );
}

#[test]
fn a_runner_sets_claim_keeps_its_mode_and_class() {
    let set = "spec: {volumeClaimTemplates: [{metadata: {name: a}, spec: {volumeMode: Block, storageClassName: fast}}], \
               template: {spec: {containers: [{name: docker, volumeDevices: [{name: a, devicePath: /dev/a}]}]}}}";
    assert_eq!(found(Kind::RunnerSet, set), [""; 0]);
    assert_eq!(
        places(&with_lookups(&request(Kind::RunnerSet, yaml(set)), |_| Some(Vec::new()))),
        ["cluster/storage-class spec.volumeClaimTemplates[0].spec.storageClassName"]
    );
}

#[test]
fn a_field_that_the_dry_run_drops_keeps_its_warning() {
    let validation =
        scale_set(&spec("hostUsers: false, initContainers: [{name: proxy, image: a, restartPolicy: OnFailure}]"));
    let policy = "node/container-restart-policy spec.template.spec.initContainers[0].restartPolicy";
    let created =
        |fields: &str| [Answer::Accepted(spec(&format!("initContainers: [{{name: proxy, image: a}}], {fields}")))];
    assert_eq!(validated(&validation, &created("hostUsers: false")), [policy]);
    assert_eq!(validated(&validation, &created("")), ["node/dropped-field spec.template.spec.hostUsers", policy]);
}

#[test]
fn what_the_server_confirms_is_an_error_on_any_version() {
    let validation = scale_set(&container("securityContext: {procMount: Unmasked}"));
    let strict = Config::parse("rules: {api/security-context: deny}").unwrap();
    assert!(!validation.findings(&strict)[0].is_error());
    let refusal =
        refused("Pod \"a\" is invalid: ", &[("spec.containers[0].securityContext.procMount", "Invalid value")]);
    assert!(validation.findings_with(&evidence(&[refusal]), &Evidence::default(), &Config::default())[0].is_error());
}
