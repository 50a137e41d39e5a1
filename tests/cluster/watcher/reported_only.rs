//! Pods that are reported and never removed, and pods that are not the watcher's business.

use serde_json::json;

use super::cast::{ScaleSet, Stage, kubelet, pod};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn listener_and_workflow_pods_are_recorded_on_their_scale_set() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::start);
    stage.await_report("linux", &json!({"working": 1}));
    let listener = json!({
        "app.kubernetes.io/component": "runner-scale-set-listener",
        "actions.github.com/scale-set-namespace": stage.api.namespace,
        "actions.github.com/scale-set-name": "linux",
    });
    stage.api.create(&pod("listener", &listener, &json!({})));
    kubelet::secret_not_mounted(&stage.api, "listener");
    stage.api.create(&pod("workflow", &json!({"runner-pod": set.runner(0)}), &json!({})));
    kubelet::image_missing(&stage.api, "workflow");

    stage.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["SecretMissing", "listener"]);
    stage.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["ImageNotFound", "workflow"]);
    stage.await_report("linux", &json!({"working": 1, "causes": {"SecretMissing": 1, "ImageNotFound": 1}}));
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_preset_is_reported_and_a_system_that_is_off_is_not_seen() {
    let stage = Stage::new(&json!({"presets": ["gitlab"], "systems": {"tekton": false, "legacyArc": false}}));
    let pods =
        [("jenkins", "jenkins/label"), ("tekton", "tekton.dev/taskRun"), ("gitlab", "job.runner.gitlab.com/pod")];
    for (name, label) in pods {
        stage.api.create(&pod(name, &json!({label: "a"}), &json!({})));
        kubelet::image_missing(&stage.api, name);
    }

    stage.await_event("Pod", "gitlab", "StartBlocked", &["ImageNotFound"]);
    stage.await_report("gitlab.runners", &json!({"blocked": 1, "cause": "ImageNotFound"}));
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);
    for name in ["jenkins", "tekton"] {
        assert!(stage.events("Pod", name, "StartBlocked").is_empty(), "{name}");
    }
    let needless = stage.proxy.calls(|call| {
        let all_pods = call.method == "GET" && call.path.ends_with("/pods") && !call.query.contains("labelSelector");
        all_pods || call.code == 403
    });
    assert!(needless.is_empty(), "{needless:?}");
}
