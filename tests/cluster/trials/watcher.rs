//! The watcher's trials, with the chart's own rights.

use serde_json::{Value, json};

use crate::cluster::node::{Node, VERSION_LOG};
use crate::support::objects::{pod, scale_set, template};
use crate::support::{Api, Cluster, Gate, Scene, eventually, items, merged, text};

fn scene(trials: &Value) -> (Scene, Node) {
    let scene = Scene::unregistered(&Cluster::shared(), &json!({"trials": trials}), &[]);
    let node = Node::new(&scene.api);
    (scene, node)
}

fn create_pool(api: &Api, name: &str, is_annotated: bool) {
    let annotations = json!({"metadata": {"annotations": {"runner-gate.io/trial": is_annotated.to_string()}}});
    api.create(&merged(scale_set(name, &template("")), &annotations));
}

/// Waits until the pool's condition has this status, and returns it.
#[track_caller]
fn await_condition(api: &Api, pool: &str, name: &str, status: &str) -> Value {
    eventually(&format!("{name} of {pool} is {status}"), || {
        let report = api.get("RunnerReport", pool).unwrap_or_default();
        let conditions = items(&report["status"]["conditions"]);
        conditions.iter().find(|it| it["type"] == name && it["status"] == status).cloned().ok_or(report.clone())
    })
}

fn outcomes(gate: &Gate) -> Vec<String> {
    let messages = gate.records().into_iter().map(|record| text(&record["message"]).to_owned());
    messages.filter(|message| message.starts_with("a trial")).collect()
}

fn pool_of(pod: &Value) -> &str {
    text(&pod["metadata"]["ownerReferences"][0]["name"])
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn each_template_of_an_annotated_pool_is_tried_once() {
    let (Scene { api, gate, install: _install }, node) = scene(&json!({"enabled": true}));
    create_pool(&api, "plain", false);
    await_condition(&api, "plain", "TemplateProven", "Unknown");
    create_pool(&api, "linux", true);
    let first = node.await_pod();
    assert_eq!(pool_of(&first), "linux");
    node.lack_image(&first);
    await_condition(&api, "linux", "TemplateProven", "False");
    assert_eq!(await_condition(&api, "linux", "Ready", "False")["reason"], "ImageNotFound");

    api.patch("AutoscalingRunnerSet", "linux", &json!({"spec": {"template": template("image: corrected")}}));
    let is_new = |pod: &Value| pod["metadata"]["uid"] != first["metadata"]["uid"];
    let second = eventually("the new template is tried", || node.pods().into_iter().find(is_new));
    assert_eq!(second["spec"]["containers"][0]["image"], "corrected");
    node.end(&second, 0, VERSION_LOG);
    await_condition(&api, "linux", "TemplateProven", "True");
    eventually("the pods are removed", || node.pods().is_empty());
    assert_eq!(outcomes(&gate), ["a trial failed", "a trial passed"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn trials_take_turns_and_a_new_leader_carries_on_with_the_same_pod() {
    let (Scene { api, gate, install }, node) = scene(&json!({"enabled": true, "atOnce": 1}));
    create_pool(&api, "a", true);
    let first = node.await_pod();
    create_pool(&api, "b", true);
    await_condition(&api, "b", "TemplateProven", "Unknown");
    assert_eq!(node.pods().len(), 1);

    gate.signal("TERM");
    gate.wait();
    // It has the name of this install's trials, and no pool asks for it.
    let name = format!("{}-earlier", text(&first["metadata"]["name"]));
    api.create(&pod(&name, &first["metadata"]["labels"], &template("")));
    let successor = install.serve(&[]);
    node.end(&first, 0, VERSION_LOG);
    await_condition(&api, "a", "TemplateProven", "True");
    eventually("the other pool has its turn", || node.pods().iter().any(|pod| pool_of(pod) == "b"));

    api.patch("AutoscalingRunnerSet", "b", &json!({"metadata": {"annotations": null}}));
    eventually("the pods are removed", || node.pods().is_empty());
    assert_eq!(outcomes(&successor), ["a trial passed"]);
}
