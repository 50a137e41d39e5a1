//! What the chart's ServiceAccount may and may not do.

use serde_json::json;

use crate::support::{Cluster, Install, eventually};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_account_can_try_a_pod_but_not_create_one() {
    let cluster = Cluster::shared();
    let (covered, other) = (cluster.namespace("runners"), cluster.namespace("other"));
    let install = Install::new(&cluster, &json!({"namespaces": [covered.namespace]}));
    let account = install.account.within(&covered.namespace);
    let pod = json!({
        "kind": "Pod", "metadata": {"generateName": "p-"},
        "spec": {"containers": [{"name": "runner", "image": "registry.invalid/runner:1"}]},
    });

    eventually("the account may try a pod", || account.dry_run(&pod).is_success());
    // The API server loads a new policy within about a second.
    let refusal = eventually("the policy holds", || Some(account.try_create(&pod)).filter(|reply| !reply.is_success()));
    assert!(refusal.message().contains("ValidatingAdmissionPolicy"), "{}", refusal.text);
    let pods = covered.list("Pod").len();
    assert!(!account.try_create(&pod).is_success());
    assert!(account.dry_run(&pod).is_success());
    assert_eq!(covered.list("Pod").len(), pods);

    assert!(covered.try_create(&pod).is_success(), "the policy must not bind anyone else");
    assert_eq!(install.account.within(&other.namespace).dry_run(&pod).code, 403);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_account_reads_no_secret_and_nothing_outside_its_namespaces() {
    let cluster = Cluster::shared();
    let (covered, other) = (cluster.namespace("runners"), cluster.namespace("other"));
    let install = Install::new(&cluster, &json!({"namespaces": [covered.namespace]}));
    let code = |namespace: &str, kind: &str, name: &str| {
        let account = install.account.within(namespace);
        account.client.get(&format!("{}{name}", account.path(kind))).code
    };

    eventually("the account may list its pods", || code(&covered.namespace, "Pod", "") == 200);
    assert_eq!(code(&covered.namespace, "Secret", "/github-token"), 403);
    assert_eq!(code(&install.name, "Secret", "/another"), 403);
    assert_eq!(code(&other.namespace, "Pod", ""), 403);
    assert_eq!(code("", "Pod", ""), 403);
    assert_eq!(code("", "ValidatingWebhookConfiguration", "/another"), 403);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_trial_can_remove_nothing() {
    let cluster = Cluster::shared();
    let covered = cluster.namespace("runners");
    let install = Install::new(&cluster, &json!({"namespaces": [covered.namespace], "mode": "audit"}));
    let account = install.account.within(&covered.namespace);

    eventually("the account may list its pods", || account.client.is_ok(&account.path("Pod")));
    for kind in ["Pod", "EphemeralRunner", "StatefulSet"] {
        assert_eq!(account.try_delete(kind, "any").code, 403, "{kind}");
    }
    assert_eq!(account.try_patch("TaskRun", "any", &json!({"spec": {"status": "TaskRunCancelled"}})).code, 403);
}
