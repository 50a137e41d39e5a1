//! Tekton: a run that cannot start is cancelled with its cause.

use serde_json::{Value, json};

use super::fakes::{IMAGE, TestEnv, kubelet, owned_by, pod, seconds_ago};
use crate::support::{Api, text};

/// A running TaskRun and its pod, `<name>-pod`.
fn run(api: &Api, name: &str, outcome: fn(&Api, &str)) {
    let pod_name = format!("{name}-pod");
    api.create(&json!({"kind": "TaskRun", "metadata": {"name": name}, "spec": {"taskRef": {"name": "build"}}}));
    let conditions = json!([{"type": "Succeeded", "status": "Unknown", "reason": "Pending"}]);
    let run = api.patch_status("TaskRun", name, &json!({"podName": pod_name, "conditions": conditions}));
    let steps = ["step-clone", "step-build"].map(|name| json!({"name": name, "image": IMAGE}));
    let changes = json!({"spec": {"containers": steps}});
    api.create(&owned_by(&run, pod(&pod_name, &json!({"tekton.dev/taskRun": name}), &changes)));
    outcome(api, &pod_name);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_run_is_cancelled_for_a_lasting_cause_and_never_for_a_transient_one() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"transient": "1s"}}}));
    run(&env.api, "throttled", kubelet::throttled);
    run(&env.api, "sub-path", kubelet::sub_path_failed);
    run(&env.api, "working", kubelet::sidecar_image_missing);
    run(&env.api, "unmounted", kubelet::secret_not_mounted);

    for (name, cause) in
        [("throttled", "RegistryThrottled"), ("sub-path", "SubPathFailed"), ("unmounted", "SecretMissing")]
    {
        env.await_event("TaskRun", name, "StartBlocked", &[cause]);
    }
    let cancelled = env.await_object("TaskRun", "unmounted", |run| run["spec"]["status"] == "TaskRunCancelled");
    let message = text(&cancelled["spec"]["statusMessage"]);
    assert!(message.contains("SecretMissing") && message.contains("absent"), "{message}");
    assert_eq!(cancelled["status"]["conditions"][0]["status"], "Unknown");
    env.await_event("RunnerReport", "tekton.runners", "CleanedUp", &["SecretMissing"]);
    env.barrier();
    assert_eq!(env.removed(), ["taskruns/unmounted"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_pending_pod_of_a_finished_run_is_deleted() {
    let env = TestEnv::new(&json!({}));
    run(&env.api, "left", kubelet::sub_path_failed);
    run(&env.api, "ended", kubelet::command_not_found);
    let failed = json!([{"type": "Succeeded", "status": "False", "reason": "CreateContainerConfigError"}]);
    for name in ["ended", "left"] {
        env.api.patch_status("TaskRun", name, &json!({"conditions": failed, "completionTime": seconds_ago(0)}));
    }

    env.await_deletion("Pod", "left-pod");
    env.await_metric("runner_gate_removals_total", &[("cause", "PodLeftBehind")], 1);
    env.barrier();
    assert_eq!(env.removed(), ["pods/left-pod"], "a pod that has ended keeps its logs");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pod_that_is_not_the_runs_own_cannot_cancel_it() {
    let env = TestEnv::new(&json!({}));
    run(&env.api, "victim", kubelet::creating);
    let victim = env.api.get("TaskRun", "victim").unwrap();
    env.api.create(&owned_by(&victim, pod("impostor", &json!({"tekton.dev/taskRun": "victim"}), &json!({}))));
    kubelet::image_missing(&env.api, "impostor");

    env.await_event("Pod", "impostor", "StartBlocked", &["ImageNotFound"]);
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
    assert_eq!(env.events("TaskRun", "victim", "StartBlocked"), [Value::Null; 0]);
}
