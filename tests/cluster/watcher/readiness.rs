//! The `Ready` condition, and runners that die: where each shows.

use serde_json::json;

use super::fakes::{Fault, STOCK_IMAGE, ScaleSet, TestEnv, kubelet, runner_with};
use crate::cluster::node::Node;
use crate::support::{Cluster, eventually, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failing_listener_shows_in_the_report_the_metric_and_the_events() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 0, &json!({}));
    let labels = [("namespace", env.api.namespace.as_str()), ("pool", "linux")];
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    env.await_metric("runner_gate_pool_ready", &labels, 1);

    // There is no kubelet to give its log.
    set.replace_listener(|api, pod| kubelet::end(api, pod, 1, "Error"));
    assert_eq!(env.await_condition("RunnerReport", "linux", "Ready", "False")["reason"], "ListenerFailing");
    env.await_event("AutoscalingRunnerSet", "linux", "PoolNotReady", &["ListenerFailing", "exited with 1"]);
    env.await_metric("runner_gate_pool_ready", &labels, 0);
    let table = env.install.cluster.kubectl(&["get", "runnerreports", "-n", &env.api.namespace]).stdout;
    let table = String::from_utf8(table).unwrap();
    let second_column: Vec<&str> = table.lines().filter_map(|row| row.split_whitespace().nth(1)).collect();
    assert_eq!(second_column, ["READY", "False"], "{table}");

    set.replace_listener(kubelet::start);
    assert_eq!(env.await_event("AutoscalingRunnerSet", "linux", "PoolReady", &[])["type"], "Normal");
    env.await_metric("runner_gate_pool_ready", &labels, 1);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_log_is_recognised_and_none_of_its_text_is_written() {
    let env = TestEnv::new(&json!({}));
    let (set, node) = (ScaleSet::new(&env.api, "linux", 0, &json!({})), Node::new(&env.api));
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    set.replace_listener(|_, _| ());
    let log = "+ docker login -p hunter2\nDB_PASS=hunter2\nerror: bad credentials for password: hunter2\n";
    node.end(&env.api.get("Pod", &set.listener()).unwrap(), 1, log);

    assert_eq!(env.await_condition("RunnerReport", "linux", "Ready", "False")["reason"], "ListenerFailing");
    env.await_event("AutoscalingRunnerSet", "linux", "PoolNotReady", &["ListenerFailing"]);
    env.barrier();
    let written = json!([env.api.list("RunnerReport"), env.api.list("Event")]).to_string();
    assert!(!written.contains("hunter2"), "{written}");
    assert!(written.contains("its credentials are refused"), "{written}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_job_that_runs_out_of_memory_is_named_and_its_log_is_not_read() {
    let env = TestEnv::new(&json!({}));
    let runner = runner_with(&json!({"image": STOCK_IMAGE, "resources": {"limits": {"memory": "2Gi"}}}));
    let set = ScaleSet::new(&env.api, "linux", 1, &runner);
    set.reconcile(kubelet::start);
    set.assign_job(&set.runner(0));
    env.await_report("linux", &json!({"working": 1}));
    kubelet::end(&env.api, &set.runner(0), 137, "OOMKilled");

    let words =
        ["RunnerOutOfMemory", "2Gi", "on node node", "ci.yml", "https://github.invalid/acme/shop/actions/runs/9"];
    env.await_event("AutoscalingRunnerSet", "linux", "JobInterrupted", &words);
    env.await_metric("runner_gate_runner_failures_total", &[("cause", "RunnerOutOfMemory")], 1);
    env.barrier();
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    assert!(env.proxy.calls(|call| call.path.ends_with("/log")).is_empty());
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_listener_in_a_namespace_that_is_not_watched_leaves_the_pool_unknown() {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({}));
    let set = ScaleSet::new(&env.api, "linux", 0, &json!({}));
    env.api.delete("Pod", &set.listener());
    let labels =
        json!({"actions.github.com/scale-set-name": "linux", "app.kubernetes.io/component": "manager-role-binding"});
    env.api.create(&json!({
        "kind": "RoleBinding", "metadata": {"name": "manager", "labels": labels}, "roleRef": {"kind": "Role", "name": "manager"},
        "subjects": [{"kind": "ServiceAccount", "name": "arc", "namespace": "arc-systems"}],
    }));
    env.start(&[]);
    let ready = env.await_condition("RunnerReport", "linux", "Ready", "Unknown");
    assert!(text(&ready["message"]).contains("namespace arc-systems"), "{ready}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn another_webhook_that_fails_on_the_pod_is_named() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    let runner = set.add_runner();
    let error = r#"Internal error occurred: failed calling webhook "sidecars.example.com": connection refused"#;
    let status =
        json!({"phase": "Failed", "reason": "InvalidPod", "message": format!("Failed to create the pod: {error}")});
    env.api.patch_status("EphemeralRunner", &runner, &status);
    let advice = "Repair the admission webhook sidecars.example.com";
    env.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["WebhookFailed", advice]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn without_its_watch_of_events_no_pool_is_called_ready() {
    let env = TestEnv::new(&json!({}));
    ScaleSet::new(&env.api, "linux", 0, &json!({}));
    env.await_condition("RunnerReport", "linux", "Ready", "True");

    env.proxy.inject(Fault::Status(403), |call| call.method == "GET" && call.path.ends_with("/events"));
    env.proxy.cut_watches();
    eventually("the pool is unknown for want of Events", || {
        let ready = env.await_condition("RunnerReport", "linux", "Ready", "Unknown");
        if text(&ready["message"]).starts_with("events cannot be read") { Ok(()) } else { Err(ready) }
    });
    env.proxy.heal();
    env.await_condition("RunnerReport", "linux", "Ready", "True");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_idle_pool_is_judged_anew_when_pod_security_is_tightened() {
    let env = TestEnv::new(&json!({}));
    ScaleSet::new(&env.api, "linux", 0, &json!({}));
    env.await_condition("RunnerReport", "linux", "TemplateValid", "True");
    let enforce = |level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        env.api.patch("Namespace", &env.api.namespace, &json!({"metadata": {"labels": labels}}));
    };

    enforce("restricted");
    let ready = env.await_condition("RunnerReport", "linux", "Ready", "False");
    assert!(text(&ready["message"]).contains("restricted"), "it says {ready}");
    enforce("baseline");
    env.await_condition("RunnerReport", "linux", "Ready", "True");
}
