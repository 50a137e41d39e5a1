//! The cluster has the last word: the dry run, the look-ups and the `cluster/` rules.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::objects::{assert_reply, errors, runner_pod, scale_set, template, template_with, yaml};
use crate::support::{Api, Cluster, Reply, Scene, eventually, fixture, merged};

const CONTAINER: &str = "spec.template.spec.containers[0]";

/// A scene whose dry runs are not cut short on a loaded machine.
pub fn scene(values: &Value) -> Scene {
    Scene::new(&merged(json!({"cluster": {"timeout": "20s"}}), values))
}

pub fn try_pool(api: &Api, container: &str, spec: &str) -> Reply {
    api.dry_run(&scale_set("pool", &template_with(container, spec)))
}

/// Waits until the API server's caches hold a new policy, which is when it refuses this pod.
pub fn await_refusal(api: &Api, container: &str, words: &str) {
    let pod = runner_pod("probe", &template(container));
    eventually("the API server applies the policy", || api.dry_run(&pod).message().contains(words));
}

pub fn enforce_baseline(api: &Api) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "baseline"});
    api.patch("Namespace", &api.namespace, &json!({"metadata": {"labels": labels}}));
    await_refusal(api, "securityContext: {privileged: true}", "violates PodSecurity");
}

pub const DIND: &str =
    "initContainers: [{name: dind, image: 'docker:dind', restartPolicy: Always, securityContext: {privileged: true}}]";
pub const PRIVILEGED: &str = "cluster/pod-security spec.template.spec.initContainers[0].securityContext.privileged";

#[test]
#[ignore = "needs tests/cluster.sh"]
fn privileged_dind_is_refused_in_a_baseline_namespace() {
    let scene = scene(&json!({}));
    let api = &scene.api;
    assert_reply(&api.try_create(&scale_set("earlier", &template_with("", DIND))), &[], &[]);
    enforce_baseline(api);

    assert_reply(&try_pool(api, "", DIND), &[PRIVILEGED], &[]);
    assert_reply(&try_pool(api, "", ""), &[], &[]);
    let legacy = merged(
        fixture("legacy-runner-only-repository"),
        &json!({"request": {"object": {"metadata": {"namespace": null}}}}),
    );
    let refusal = api.dry_run(&legacy["request"]["object"]);
    assert!(refusal.code == 422 && refusal.message().contains("[cluster/pod-security]"), "{}", refusal.text);

    // The pool from before the policy can still be scaled and edited.
    assert_reply(&api.try_patch("AutoscalingRunnerSet", "earlier", &json!({"spec": {"maxRunners": 3}})), &[], &[]);
    let edit = json!({"spec": {"template": {"spec": {"hostname": "ci"}}}});
    assert_reply(&api.try_patch("AutoscalingRunnerSet", "earlier", &edit), &[], &[PRIVILEGED]);
    assert!(api.list("Pod").is_empty(), "a dry run stores nothing");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_limit_range_denies_at_the_users_field() {
    let scene = scene(&json!({}));
    let api = &scene.api;
    api.create(&yaml("{kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: '2'}}]}}"));
    await_refusal(api, "resources: {limits: {cpu: '4'}}", "maximum cpu");

    assert_reply(&try_pool(api, "resources: {limits: {cpu: '2'}}", ""), &[], &[]);
    let error = format!("cluster/limit-range {CONTAINER}.resources.limits.cpu");
    assert_reply(&try_pool(api, "resources: {limits: {cpu: '4'}}", ""), &[&error], &[]);
    // Only the server can know this one: the range's default limit is below the request.
    let refusal = try_pool(api, "resources: {requests: {cpu: '3'}}", "");
    assert_reply(&refusal, &[&format!("cluster/invalid {CONTAINER}.resources.requests")], &[]);

    let legacy = yaml("{kind: Runner, metadata: {name: a}, spec: {dockerdContainerResources: {limits: {cpu: '4'}}}}");
    assert_reply(&api.dry_run(&legacy), &["cluster/limit-range spec.dockerdContainerResources.limits.cpu"], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_full_quota_only_warns() {
    let scene = scene(&json!({}));
    let api = &scene.api;
    api.create(&yaml("{kind: ResourceQuota, metadata: {name: a}, spec: {hard: {pods: '1'}}}"));
    api.patch_status("ResourceQuota", "a", &yaml("{hard: {pods: '1'}, used: {pods: '1'}}"));
    await_refusal(api, "", "exceeded quota");
    assert_reply(&try_pool(api, "", ""), &[], &["cluster/quota spec.template.spec"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn what_is_missing_warns_and_hides_nothing() {
    let scene = scene(&json!({}));
    let api = &scene.api;
    enforce_baseline(api);
    let missing = "serviceAccountName: absent, priorityClassName: absent, runtimeClassName: absent, volumes: [\
        {name: a, configMap: {name: absent}}, {name: b, persistentVolumeClaim: {claimName: absent}}, \
        {name: c, configMap: {name: absent, optional: true}}, {name: d, secret: {secretName: absent}}]";
    let warnings = [
        "cluster/config-map spec.template.spec.volumes[0].configMap.name",
        "cluster/priority-class spec.template.spec.priorityClassName",
        "cluster/runtime-class spec.template.spec.runtimeClassName",
        "cluster/service-account spec.template.spec.serviceAccountName",
        "cluster/volume-claim spec.template.spec.volumes[1].persistentVolumeClaim.claimName",
    ];
    assert_reply(&try_pool(api, "", missing), &[], &warnings);
    // A missing RuntimeClass may be one that Pod Security exempts.
    let dind = format!("{}, {DIND}", missing.replace("runtimeClassName: absent, ", ""));
    assert_reply(&try_pool(api, "", &dind), &[PRIVILEGED], &[&warnings[..2], &warnings[3..]].concat());
    let mount = format!("api/volume-mount {CONTAINER}.volumeMounts[0].name");
    assert_reply(&try_pool(api, "volumeMounts: [{name: gone, mountPath: /a}]", missing), &[&mount], &warnings);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn secrets_and_their_keys_are_looked_up_when_that_is_on() {
    let scene = scene(&json!({"cluster": {"lookUpSecrets": true}}));
    scene
        .api
        .create(&yaml("{kind: Secret, metadata: {name: github}, stringData: {token: s3cret, github_token: s3cret}}"));
    let using = |name: &str, key: &str| {
        try_pool(
            &scene.api,
            &format!("env: [{{name: A, valueFrom: {{secretKeyRef: {{name: {name}, key: {key}}}}}}}]"),
            "",
        )
    };
    let warning = |key: &str| format!("cluster/secret {CONTAINER}.env[0].valueFrom.secretKeyRef.{key}");
    assert_reply(&using("github", "token"), &[], &[]);
    assert_reply(&using("absent", "token"), &[], &[&warning("name")]);
    assert_reply(&using("github", "tokn"), &[], &[&warning("key")]);
    assert!(!scene.gate.log().contains("s3cret"));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_template_gets_this_versions_verdict_with_and_without_the_dry_run() {
    for dry_run in [true, false] {
        has_this_versions_verdict(&scene(&json!({"cluster": {"dryRun": dry_run}})));
    }
}

fn has_this_versions_verdict(scene: &Scene) {
    // Each of these is valid on some supported versions and not on others.
    for (container, spec) in [
        ("env: [{name: '1 odd'}]", ""),
        ("securityContext: {procMount: Unmasked}", ""),
        ("lifecycle: {preStop: {sleep: {seconds: 0}}}", ""),
        ("restartPolicy: Always", ""),
        ("", "hostUsers: false, hostPID: true"),
        ("", "resources: {limits: {example.com/gpu: '1'}}"),
        ("", "dnsConfig: {searches: [.]}"),
    ] {
        let valid = scene.api.dry_run(&runner_pod("a", &template_with(container, spec)));
        let reply = try_pool(&scene.api, container, spec);
        assert_eq!(reply.code, valid.code, "{container}{spec}: {} but {}", reply.text, valid.text);
        assert!(errors(&reply.json).iter().all(|error| error.contains(" spec.template.spec")), "{}", reply.text);
    }
}

/// Registers a webhook for this namespace's pods that calls a port on loopback, and fails closed.
fn add_webhook(api: &Api, port: u16) {
    let webhook = json!({
        "name": "other.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://127.0.0.1:{port}/")},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    let metadata = json!({"name": api.namespace});
    api.create(&json!({"kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [webhook]}));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn with_the_dry_run_hanging_the_built_in_rules_answer_in_time() {
    // If our answer came late, the API server would let the broken template in.
    let scene = Scene::new(&json!({"cluster": {"timeout": "1s"}}));
    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    never_answers.set_nonblocking(true).unwrap();
    add_webhook(&scene.api, never_answers.local_addr().unwrap().port());
    let _held = eventually("a dry run reaches the other webhook", || {
        try_pool(&scene.api, "", "");
        never_answers.accept()
    });

    let unanswered = || scene.gate.count("runner_gate_dry_runs_total", &[("outcome", "unanswered")]);
    let before = unanswered();
    assert_reply(&try_pool(&scene.api, "", "hostname: 'a b'"), &["api/dns spec.template.spec.hostname"], &[]);
    assert_reply(&try_pool(&scene.api, "", ""), &[], &[]);
    assert_eq!(unanswered(), before + 2);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn another_policys_refusal_only_warns() {
    let scene = scene(&json!({}));
    let (api, name) = (&scene.api, &scene.api.namespace);
    let rules = yaml("[{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]");
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    // With no reason given, a policy's refusal has the same code and reason as a failed validation.
    let spec = json!({
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "validations": [{"expression": "false", "message": "only the controller makes pods"}],
    });
    api.create(&json!({"kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}));
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    api.create(&json!({"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec}));
    await_refusal(api, "", "only the controller");

    let reply = try_pool(api, "", "");
    assert_reply(&reply, &[], &["cluster/refused spec.template.spec"]);
    assert!(reply.warnings[0].contains("only the controller makes pods"));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn many_dry_runs_at_once_call_back_into_the_webhook_without_deadlock() {
    let scene = scene(&json!({"failurePolicy": "Fail"}));
    enforce_baseline(&scene.api);
    std::thread::scope(|scope| {
        // More than run at one time, and fewer than may wait.
        for _ in 0..24 {
            scope.spawn(|| assert_reply(&try_pool(&scene.api, "", DIND), &[PRIVILEGED], &[]));
        }
    });
    assert_eq!(scene.gate.count("runner_gate_dry_runs_total", &[("outcome", "unanswered")]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pods_verdict_costs_no_dry_run_and_the_marker_exempts_no_real_pod() {
    let scene = scene(&json!({}));
    let broken = runner_pod("a", &template_with("image: 'a b'", "restartPolicy: Never"));
    let marked = merged(broken, &json!({"metadata": {"annotations": {"runner-gate.io/dry-run": "true"}}}));
    assert_reply(&scene.api.try_create(&marked), &["node/image-reference spec.containers[0].image"], &[]);
    assert_eq!(scene.gate.count("runner_gate_dry_runs_total", &[]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn without_the_right_to_create_pods_the_rules_decide_and_the_log_says_so_once() {
    // Covering all namespaces, the chart grants no dry run unless asked to.
    let scene =
        Scene::unregistered(&Cluster::private(), &json!({"namespaces": [], "cluster": {"timeout": "20s"}}), &[]);
    scene.register();
    for _ in 0..3 {
        assert_reply(&try_pool(&scene.api, "", "hostname: 'a b'"), &["api/dns spec.template.spec.hostname"], &[]);
        assert_reply(&try_pool(&scene.api, "", ""), &[], &[]);
    }
    let log = scene.gate.log();
    assert_eq!(log.lines().filter(|line| line.contains("create") && line.contains("pods")).count(), 1, "{log}");
}
