//! A scale set in a real cluster: the pod that stands in for its runners, and the objects around it.

use serde_json::json;

use super::dry_run::{DIND, PRIVILEGED, await_refusal, enforce_baseline, scene, try_pool};
use crate::support::objects::{assert_reply, pod, scale_set, template, yaml};
use crate::support::{Cluster, Scene, eventually, merged};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_policy_that_selects_by_arcs_labels_sees_the_dry_run() {
    let scene = scene(&json!({}));
    let (api, name) = (&scene.api, &scene.api.namespace);
    let rules = yaml("[{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]");
    let wanted = "object.metadata.labels[?'actions.github.com/scale-set-name'] == optional.of('pool')";
    let spec = json!({
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}},
        "validations": [{"expression": wanted, "message": "only runners"}],
    });
    api.create(&json!({"kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}));
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    api.create(&json!({"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec}));
    await_refusal(api, "", "only runners");

    assert_reply(&try_pool(api, "", ""), &[], &[]);
    assert_reply(&api.dry_run(&scale_set("other", &template(""))), &[], &["cluster/refused spec.template.spec"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn pod_security_does_not_deny_what_it_may_exempt() {
    let strict = scene(&json!({}));
    enforce_baseline(&strict.api);
    assert!(try_pool(&strict.api, "", DIND).message().contains("cluster.podSecurityExempt"));
    let sandboxed = try_pool(&strict.api, "", &format!("runtimeClassName: absent, {DIND}"));
    assert_reply(&sandboxed, &[], &[PRIVILEGED, "cluster/runtime-class spec.template.spec.runtimeClassName"]);

    let exempt = scene(&json!({"cluster": {"podSecurityExempt": ["scaleSets"]}}));
    enforce_baseline(&exempt.api);
    assert_reply(&try_pool(&exempt.api, "", DIND), &[], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_command_in_the_warning_frees_the_leftovers() {
    let scene = scene(&json!({}));
    let api = &scene.api;
    let metadata = json!({"name": "left", "finalizers": ["actions.github.com/cleanup-protection"]});
    for kind in ["ServiceAccount", "Role"] {
        api.create(&json!({"kind": kind, "metadata": metadata}));
    }
    let annotations = json!({
        "actions.github.com/cleanup-no-permission-service-account-name": "left",
        "actions.github.com/cleanup-manager-role-name": "left",
    });
    let pool = merged(scale_set("pool", &template("")), &json!({"metadata": {"annotations": annotations}}));
    assert_reply(&api.dry_run(&pool), &[], &[]);

    let cluster = Cluster::shared();
    let delete = ["-n", &api.namespace, "delete", "--wait=false", "serviceaccount/left", "role/left"];
    assert!(cluster.kubectl(&delete).status.success());
    let reply = api.dry_run(&pool);
    assert_reply(&reply, &[], &["cluster/terminating metadata.name"]);
    let command = reply.warnings[0].split_once("run kubectl ").unwrap().1.split_once(", and then").unwrap().0;
    let arguments: Vec<&str> =
        command.split('\'').next().unwrap().split_whitespace().chain(command.split('\'').nth(1)).collect();
    assert!(cluster.kubectl(&arguments).status.success(), "{command}");
    assert!(
        api.list("Role").iter().chain(&api.list("ServiceAccount")).all(|object| object["metadata"]["name"] != "left")
    );
    assert_reply(&api.dry_run(&pool), &[], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_default_install_looks_across_namespaces() {
    let cluster = Cluster::private();
    let scene = Scene::unregistered(&cluster, &json!({"namespaces": [], "cluster": {"timeout": "20s"}}), &[]);
    scene.register();
    let (api, other) = (&scene.api, cluster.namespace("other"));
    let claim = "{accessModes: [ReadWriteOnce], storageClassName: absent, resources: {requests: {storage: 1Gi}}}";
    let volumes = format!("volumes: [{{name: a, ephemeral: {{volumeClaimTemplate: {{spec: {claim}}}}}}}]");
    let class =
        "cluster/storage-class spec.template.spec.volumes[0].ephemeral.volumeClaimTemplate.spec.storageClassName";
    assert_reply(&try_pool(api, "", &volumes), &[], &[class]);

    other.create(&scale_set("pool", &template("")));
    other.create(&pod(
        "arc",
        &json!({"app.kubernetes.io/part-of": "gha-rs-controller"}),
        &template("image: 'arc:0.13.1'"),
    ));
    let versioned = |name: &str, version: &str| {
        let labels = json!({"metadata": {"labels": {"app.kubernetes.io/version": version}}});
        api.dry_run(&merged(scale_set(name, &template("")), &labels))
    };
    eventually("the API server's caches have both", || versioned("pool", "0.14.2").warnings.len() == 2);
    let deleted = "cluster/controller-version metadata.labels[app.kubernetes.io/version]";
    assert_reply(&versioned("pool", "0.14.2"), &[], &[deleted, "runner/duplicate-scale-set metadata.name"]);
    assert_reply(&versioned("second", "0.13.0"), &[], &[]);
}
