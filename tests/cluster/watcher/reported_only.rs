//! Pods that are reported and never removed, and pods that are not the watcher's business.

use serde_json::json;

use super::fakes::{ScaleSet, TestEnv, kubelet, pod};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn listener_and_workflow_pods_are_recorded_on_their_scale_set() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::start);
    env.await_report("linux", &json!({"working": 1}));
    set.replace_listener(kubelet::secret_not_mounted);
    env.api.create(&pod("workflow", &json!({"runner-pod": set.runner(0)}), &json!({})));
    kubelet::image_missing(&env.api, "workflow");

    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["SecretMissing", "listener"]);
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["ImageNotFound", "workflow"]);
    env.await_report("linux", &json!({"working": 1, "blocked": 1, "causes": {"ImageNotFound": 1}}));
    let ready = env.await_condition("RunnerReport", "linux", "Ready", "False");
    assert_eq!(ready["reason"], "ListenerFailing");
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_preset_is_reported_and_a_system_that_is_off_is_not_seen() {
    let env = TestEnv::new(&json!({"presets": ["gitlab"], "systems": {"tekton": false, "legacyArc": false}}));
    let pods =
        [("jenkins", "jenkins/label"), ("tekton", "tekton.dev/taskRun"), ("gitlab", "job.runner.gitlab.com/pod")];
    for (name, label) in pods {
        env.api.create(&pod(name, &json!({label: "a"}), &json!({})));
        kubelet::image_missing(&env.api, name);
    }

    env.await_event("Pod", "gitlab", "StartBlocked", &["ImageNotFound"]);
    env.await_report("gitlab.runners", &json!({"blocked": 1, "cause": "ImageNotFound"}));
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
    for name in ["jenkins", "tekton"] {
        assert!(env.events("Pod", name, "StartBlocked").is_empty(), "{name}");
    }
    let needless = env.proxy.calls(|call| {
        let all_pods = call.method == "GET" && call.path.ends_with("/pods") && !call.query.contains("labelSelector");
        all_pods || call.code == 403
    });
    assert!(needless.is_empty(), "{needless:?}");
}
