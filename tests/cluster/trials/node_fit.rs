//! `cluster/no-node-fits` with the chart's own rights. The rule's verdicts are tested beside it.

use serde_json::json;

use crate::support::objects::{assert_reply, runner_pod, scale_set, template_with};
use crate::support::{Cluster, Scene};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pool_that_fits_no_node_is_admitted_with_a_warning() {
    // Nodes belong to the whole cluster.
    let scene = Scene::unregistered(&Cluster::private(), &json!({}), &[]);
    scene.register();
    let api = &scene.api;
    api.create(&json!({"kind": "Secret", "metadata": {"name": "github"}, "stringData": {"github_token": "a"}}));
    api.create(&json!({
        "kind": "Node", "metadata": {"name": "a", "labels": {"pool": "builds"}},
        "spec": {"taints": [{"key": "ci", "effect": "NoSchedule"}]}, "status": {"allocatable": {"cpu": "4"}},
    }));
    let scheduling = json!({"tolerations": [{"key": "ci", "operator": "Exists"}]});
    api.create(&json!({"kind": "RuntimeClass", "metadata": {"name": "ci"}, "handler": "a", "scheduling": scheduling}));
    let warns = |container: &str, spec: &str, fields: &[&str]| {
        let expected: Vec<String> =
            fields.iter().map(|it| format!("cluster/no-node-fits spec.template.spec.{it}")).collect();
        let reply = api.dry_run(&scale_set("linux", &template_with(container, spec)));
        assert_reply(&reply, &[], &expected.iter().map(String::as_str).collect::<Vec<_>>());
    };
    let tolerant = "tolerations: [{operator: Exists}]";
    let (large, elsewhere) = ("resources: {requests: {cpu: 64}}", format!("{tolerant}, nodeSelector: {{pool: gpu}}"));
    warns("", tolerant, &[]);
    warns("", "", &["tolerations"]);
    warns(large, tolerant, &["containers[0].resources.requests.cpu"]);
    warns("", &elsewhere, &["nodeSelector.pool"]);
    warns("", "runtimeClassName: ci", &[]);
    assert_reply(
        &api.dry_run(&runner_pod("a", &template_with(large, &format!("{elsewhere}, restartPolicy: Never")))),
        &[],
        &[],
    );

    let status = json!({"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}});
    scene.install.home.create(&status);
    crate::support::eventually("the autoscaler is seen", || {
        api.dry_run(&scale_set("linux", &template_with(large, &elsewhere))).warnings.is_empty()
    });
    warns("", &format!("{tolerant}, nodeSelector: {{pool: biulds}}"), &["nodeSelector.pool"]);
}
