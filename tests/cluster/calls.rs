//! Which calls the API server makes to the webhook, and whether it can make them at all.

use serde_json::{Value, json};

use crate::support::objects::{ephemeral_runner, owned, runner_pod, scale_set, template};
use crate::support::{Cluster, Gate, Scene, eventually};

/// Plays ARC for one job: the calls that its runner and pod cost, and the pod's `restartPolicy`.
fn job(scene: &Scene, set: &Value, name: &str) -> (u64, Value) {
    let calls = || {
        let count = |kind| scene.gate.count("runner_gate_reviews_total", &[("kind", kind)]);
        count("EphemeralRunner") + count("Pod")
    };
    let before = calls();
    let runner = scene.api.create(&owned(ephemeral_runner(name, &set["spec"]["template"]), set));
    let pod = scene.api.create(&owned(runner_pod(name, &json!({"spec": runner["spec"]["spec"]})), &runner));
    (calls() - before, pod["spec"]["restartPolicy"].clone())
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_job_costs_one_call_and_two_if_its_scale_set_is_older_than_the_install() {
    // A dry run would be a review of a Pod too.
    let scene = Scene::unregistered(&Cluster::shared(), &json!({"cluster": {"dryRun": false}}), &[]);
    let older = scene.api.create(&scale_set("older", &template("command: [run.sh]")));
    scene.register();
    let newer = scene.api.create(&scale_set("newer", &template("command: [run.sh]")));
    assert_eq!(job(&scene, &newer, "a"), (1, json!("Never")));
    assert_eq!(job(&scene, &older, "b"), (2, json!("Never")));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_webhook_that_cannot_be_called_shows_in_the_probe_and_the_metric() {
    let Scene { gate, install, .. } = Scene::new(&json!({}));
    let probe = || {
        let mut command = Gate::command(gate.dir.path());
        command.args(["probe", "--name", &install.name, "-n", &install.name, "--kubeconfig"]);
        let output = command.arg(&install.cluster.kubeconfig).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    let reachable =
        || ["validate", "mutate"].map(|route| gate.count("runner_gate_webhook_reachable", &[("route", route)]));
    eventually("the metric is 1", || reachable() == [1, 1]);
    assert_eq!(probe().0, Some(0));

    let kind = "MutatingWebhookConfiguration";
    let mut webhooks = install.home.get(kind, &install.name).unwrap()["webhooks"].take();
    for webhook in webhooks.as_array_mut().unwrap() {
        webhook["clientConfig"]["caBundle"].take();
    }
    install.home.patch(kind, &install.name, &json!({"webhooks": webhooks}));
    eventually("the metric is 0", || reachable() == [1, 0]);
    let (code, said) = probe();
    assert!(code == Some(1) && said.contains("cannot call /mutate of") && said.contains("caBundle"), "{said}");
}
