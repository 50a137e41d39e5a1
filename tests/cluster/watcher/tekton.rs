//! Tekton: a run that cannot start is cancelled with its cause.

use serde_json::{Value, json};

use super::fakes::{IMAGE, TestEnv, kubelet, name_of, owned_by, pod, seconds_ago};
use crate::support::{Api, merged, text};

fn task_run(name: &str) -> Value {
    json!({"kind": "TaskRun", "metadata": {"name": name}, "spec": {"taskRef": {"name": "build"}}})
}

/// A running TaskRun and its pod, `<name>-pod`.
fn run(api: &Api, name: &str, outcome: fn(&Api, &str)) {
    start(api, &task_run(name), outcome);
}

fn start(api: &Api, task_run: &Value, outcome: fn(&Api, &str)) {
    let name = name_of(task_run);
    let pod_name = format!("{name}-pod");
    api.create(task_run);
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
    run(&env.api, "working", |api, pod| {
        // Without this signal, the first step's container would only be waiting.
        api.patch("Pod", pod, &json!({"metadata": {"annotations": {"tekton.dev/ready": "READY"}}}));
        kubelet::sidecar_image_missing(api, pod);
    });
    run(&env.api, "second-step", kubelet::sidecar_image_missing);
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
    assert_eq!(env.removed(), ["taskruns/second-step", "taskruns/unmounted"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_task_is_cancelled_only_if_its_pipeline_fails_anyway_and_that_is_told_why() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    let optional = json!({"metadata": {"annotations": {"pipeline.tekton.dev/pipeline-task-on-error": "continue"}}});
    for (name, changes, sibling_status) in [
        ("doomed", json!({}), "True"),
        ("optional", optional, "True"),
        ("retried", json!({"spec": {"retries": 1}}), "True"),
        ("provided", json!({}), "Unknown"),
    ] {
        api.create(
            &json!({"kind": "PipelineRun", "metadata": {"name": name}, "spec": {"pipelineRef": {"name": "ci"}}}),
        );
        let [stuck, sibling] = ["stuck", "sibling"].map(|task| format!("{name}-{task}"));
        let children =
            [&stuck, &sibling].map(|name| json!({"apiVersion": "tekton.dev/v1", "kind": "TaskRun", "name": name}));
        let conditions =
            |status| json!([{"type": "Succeeded", "status": status, "lastTransitionTime": seconds_ago(60)}]);
        let status = json!({"childReferences": children, "conditions": conditions("Unknown")});
        let pipeline = api.patch_status("PipelineRun", name, &status);
        api.create(&owned_by(&pipeline, task_run(&sibling)));
        api.patch_status(
            "TaskRun",
            &sibling,
            &json!({"podName": "elsewhere", "conditions": conditions(sibling_status)}),
        );
        start(api, &owned_by(&pipeline, merged(task_run(&stuck), &changes)), kubelet::secret_not_mounted);
        env.await_event("PipelineRun", name, "StartBlocked", &["SecretMissing", &stuck]);
    }
    env.await_event("PipelineRun", "doomed", "CleanedUp", &["cancel the TaskRun", "absent"]);
    env.barrier();
    assert_eq!(env.removed(), ["taskruns/doomed-stuck"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_run_whose_pod_is_refused_gets_an_event() {
    let env = TestEnv::new(&json!({}));
    let message = r#"TaskRun Pod exceeded available resources: pods "waits-pod" is forbidden: exceeded quota: pods"#;
    let refused =
        json!({"type": "Succeeded", "status": "Unknown", "reason": "ExceededResourceQuota", "message": message});
    env.api.create(&task_run("waits"));
    env.api.patch_status("TaskRun", "waits", &json!({"podName": "", "conditions": [refused]}));

    env.await_event("TaskRun", "waits", "FailedCreate", &["QuotaExceeded", "exceeded quota: pods"]);
    env.await_report("tekton.runners", &json!({"blocked": 1}));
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
