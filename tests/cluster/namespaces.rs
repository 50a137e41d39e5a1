//! Choosing namespaces by label, and lowering the mode in one.

use serde_json::{Value, json};

use crate::support::objects::{assert_reply, runner_pod, scale_set, template, template_with};
use crate::support::{Api, Cluster, Install, Scene, eventually};

const IMAGE_FIELD: &str = "node/image-reference spec.containers[0].image";

fn broken_pod() -> Value {
    runner_pod("a", &template_with("image: Acme/Runner", "restartPolicy: Never"))
}

fn label(api: &Api, labels: &Value) {
    api.patch("Namespace", &api.namespace, &json!({"metadata": {"labels": labels}}));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_namespace_is_covered_from_the_moment_that_it_has_the_label() {
    let cluster = Cluster::shared();
    let listed = cluster.namespace("listed");
    let selected = json!({"example.com/gate": listed.namespace});
    let values = json!({"namespaces": [listed.namespace], "namespaceSelector": {"matchLabels": selected}});
    let install = Install::new(&cluster, &values);
    let gate = install.serve(&[]);
    install.register(&gate, &listed);
    assert_reply(&listed.dry_run(&broken_pod()), &[IMAGE_FIELD], &[]);

    let team = cluster.namespace("team");
    assert_reply(&team.dry_run(&broken_pod()), &[], &[]);
    label(&team, &json!({"pod-security.kubernetes.io/enforce": "baseline"}));
    label(&team, &selected);
    // Only the API server's own cache of namespaces may lag.
    let privileged = scale_set("dind", &template("command: [run.sh], securityContext: {privileged: true}"));
    let refusal =
        eventually("the dry run refuses it", || Some(team.dry_run(&privileged)).filter(|reply| !reply.is_success()));
    assert!(refusal.message().contains("[cluster/pod-security]"), "{}", refusal.text);

    label(&listed, &selected);
    let reviews = || gate.count("runner_gate_reviews_total", &[("kind", "Pod")]);
    let before = reviews();
    assert_reply(&listed.dry_run(&broken_pod()), &[IMAGE_FIELD], &[]);
    assert_eq!(reviews() - before, 1, "a namespace that is listed and selected is sent once");

    // Its ClusterRole reaches every namespace, and the policy takes removals back outside the covered ones.
    let other = cluster.namespace("other");
    let may_delete = |api: &Api| {
        api.try_create(&json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": template("")["spec"]}));
        install.account.within(&api.namespace).try_delete("Pod", "web").is_success()
    };
    eventually("the policy holds", || !may_delete(&other));
    assert!(may_delete(&team) && may_delete(&listed));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_label_lowers_the_mode_of_its_namespace() {
    let Scene { api, gate: _gate, install: _install } = Scene::new(&json!({}));
    for (mode, denied, warnings) in [("warn", false, 1), ("audit", false, 0), ("enforce", true, 0)] {
        label(&api, &json!({"runner-gate.io/mode": mode}));
        eventually(&format!("{mode} holds"), || {
            let reply = api.dry_run(&broken_pod());
            reply.is_success() != denied && reply.warnings.len() == warnings
        });
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn without_the_right_to_read_namespaces_the_listed_ones_are_covered_and_the_log_says_so() {
    let Scene { api, gate, install: _install } = Scene::new(&json!({"rbac": {"clusterReads": false}}));
    assert_reply(&api.dry_run(&broken_pod()), &[IMAGE_FIELD], &[]);
    assert_eq!(gate.log().matches("missing the permission to list and watch namespaces").count(), 1);
}
