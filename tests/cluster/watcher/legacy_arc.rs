//! Legacy ARC: the pods of a RunnerDeployment, a RunnerSet and a hand-written Runner.

use serde_json::{Value, json};

use super::fakes::{TestEnv, kubelet, name_of, owned_by, pod, seconds_ago, template, with_sidecar};
use crate::support::{Api, merged};

const FINALIZER: &str = "actions.summerwind.dev/runner-pod";

/// A RunnerDeployment whose runners have these fields. Returns its RunnerReplicaSet.
fn deployment(api: &Api, name: &str, fields: &Value) -> Value {
    let spec = json!({"template": {"spec": merged(json!({"repository": "acme/app"}), fields)}});
    let top = api.create(&json!({"kind": "RunnerDeployment", "metadata": {"name": name}, "spec": spec}));
    api.create(&owned_by(
        &top,
        json!({"kind": "RunnerReplicaSet", "metadata": {"name": format!("{name}-a")}, "spec": spec}),
    ))
}

/// A Runner with its registration token.
fn runner(api: &Api, replica_set: &Value, name: &str) -> Value {
    let runner = json!({"kind": "Runner", "metadata": {"name": name}, "spec": replica_set["spec"]["template"]["spec"]});
    api.create(&owned_by(replica_set, runner));
    api.patch_status("Runner", name, &json!({"registration": {"token": "t", "expiresAt": seconds_ago(-3600)}}))
}

fn create_pod(api: &Api, owner: &Value, name: &str) {
    let changes = merged(with_sidecar(), &json!({"metadata": {"finalizers": [FINALIZER]}}));
    api.create(&owned_by(owner, pod(name, &json!({"actions-runner": ""}), &changes)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn stuck_and_finished_pods_are_deleted_and_keep_their_finalizer() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    let replica_set = deployment(api, "linux", &json!({}));
    for name in ["working", "finished", "stuck"] {
        create_pod(api, &runner(api, &replica_set, name), name);
    }
    let standalone =
        api.create(&json!({"kind": "Runner", "metadata": {"name": "mine"}, "spec": {"repository": "acme/app"}}));
    create_pod(api, &standalone, "mine");
    kubelet::image_missing(api, "mine");
    kubelet::sidecar_image_missing(api, "working");
    kubelet::runner_exited(api, "finished");
    kubelet::image_missing(api, "stuck");

    for (name, cause) in [("stuck", "ImageNotFound"), ("finished", "RunnerFinished")] {
        env.await_deletion("Pod", name);
        env.await_event("RunnerDeployment", "linux", "CleanedUp", &[cause]);
        assert_eq!(api.get("Pod", name).unwrap()["metadata"]["finalizers"], json!([FINALIZER]));
    }
    env.await_event("Runner", "stuck", "StartBlocked", &["ImageNotFound"]);
    env.await_event("Runner", "mine", "StartBlocked", &["ImageNotFound"]);
    env.await_report("legacyarc.runners", &json!({"blocked": 1}));
    env.barrier();
    assert_eq!(env.removed(), ["pods/finished", "pods/stuck"]);
    assert!(api.list("Runner").iter().all(|runner| runner["status"]["phase"].is_null()));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn finished_runners_do_not_pause_their_pool() {
    let env = TestEnv::new(&json!({}));
    let replica_set = deployment(&env.api, "linux", &json!({}));
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        create_pod(&env.api, &runner(&env.api, &replica_set, name), name);
        kubelet::runner_exited(&env.api, name);
    }
    for name in names {
        env.await_deletion("Pod", name);
    }
    let report = env.api.get("RunnerReport", "linux.runnerdeployment").unwrap();
    assert!(report["status"]["budget"]["awaiting"][0].is_null(), "{report}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pod_that_arc_cannot_create_gets_an_event_and_a_status() {
    let env = TestEnv::new(&json!({}));
    env.proxy.age("runners", 28);
    let replica_set = deployment(&env.api, "linux", &json!({"volumes": [{"name": "var-run", "emptyDir": {}}]}));
    runner(&env.api, &replica_set, "first");

    for (kind, name) in [("Runner", "first"), ("RunnerDeployment", "linux")] {
        env.await_event(kind, name, "FailedCreate", &["InvalidPod", "var-run"]);
    }
    let runner = env.await_object("Runner", "first", |runner| runner["status"]["reason"] == "InvalidPod");
    assert!(runner["status"]["phase"].is_null(), "ARC would create Runners without limit");
    for name in ["TemplateValid", "PodsCreated"] {
        env.await_condition("RunnerReport", "linux.runnerdeployment", name, "False");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_sets_failures_come_through_its_stateful_sets() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    let labels = json!({"app": "linux"});
    let template = template(&json!({"metadata": {"labels": labels}, "spec": {"restartPolicy": null}}));
    let spec = json!({"selector": {"matchLabels": labels}, "serviceName": "linux", "template": template});
    let own_spec = merged(spec.clone(), &json!({"repository": "acme/app"}));
    let top = api.create(&json!({"kind": "RunnerSet", "metadata": {"name": "linux"}, "spec": own_spec}));
    let [stuck, podless] = ["linux-a", "linux-b"].map(|name| {
        let metadata = json!({"name": name, "labels": {"runner-template-hash": "1"}});
        api.create(&owned_by(&top, json!({"kind": "StatefulSet", "metadata": metadata, "spec": spec})))
    });
    for name in ["impostor", "linux-a-0"] {
        create_pod(api, &stuck, name);
        kubelet::image_missing(api, name);
    }
    let error = format!(
        "create Pod {0}-0 in StatefulSet {0} failed error: pods \"{0}-0\" is forbidden: exceeded quota: ci",
        name_of(&podless)
    );
    kubelet::warn(api, &podless, "FailedCreate", &error);

    env.await_event("RunnerSet", "linux", "CleanedUp", &["ImageNotFound"]);
    env.await_event("RunnerSet", "linux", "FailedCreate", &["QuotaExceeded"]);
    env.await_condition("RunnerReport", "linux.runnerset", "PodsCreated", "False");
    env.barrier();
    assert_eq!(env.removed(), ["statefulsets/linux-a"], "a StatefulSet would bring a deleted pod back");
}
