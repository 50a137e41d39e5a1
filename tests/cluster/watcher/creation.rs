//! Pods that are never created, from each of the four sources.

use std::time::Duration;

use serde_json::{Value, json};

use super::fakes::{Call, Fault, ScaleSet, TestEnv};
use super::fakes::{condition, job_pod, kubelet, labelled_job, labelled_pod, mount_without_volume, runner_with};
use crate::support::{Api, eventually, eventually_within, items, merged, text};

/// A quota with no room for a pod. Its status is the quota controller's part.
fn fill_quota(api: &Api) {
    api.create(&json!({"kind": "ResourceQuota", "metadata": {"name": "ci"}, "spec": {"hard": {"pods": "0"}}}));
    api.patch_status("ResourceQuota", "ci", &json!({"hard": {"pods": "0"}, "used": {"pods": "0"}}));
    eventually("the quota holds", || {
        api.dry_run(&labelled_pod("probe", &json!({}))).message().contains("exceeded quota")
    });
}

fn failures(env: &TestEnv) -> Vec<Value> {
    env.api.list("Event").into_iter().filter(|event| event["reason"] == "FailedCreate").collect()
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_denial_by_any_replica_reaches_the_pool_unless_it_is_a_dry_run() {
    let env = TestEnv::new(&json!({}));
    let bad_image = |image: &str| runner_with(&json!({"image": image}));
    let tried = ScaleSet::new(&env.api, "tried", 1, &bad_image("registry.invalid/Tried:1"));
    let denied = ScaleSet::new(&env.api, "denied", 1, &bad_image("registry.invalid/Denied:1"));
    let runners = [tried.add_runner(), denied.add_runner()];
    let follower = env.another_replica(&[]);
    env.install.register(&follower.gate, &env.api);

    // ARC's own verdict is left out, so that the denial is the only source. Denials are recorded in order.
    assert_eq!(env.api.dry_run(&tried.pod_of(&runners[0])).code, 422);
    assert_eq!(env.api.try_create(&denied.pod_of(&runners[1])).code, 422);
    assert_eq!(env.api.try_create(&labelled_pod("bare", &bad_image("registry.invalid/Bare:1"))).code, 422);

    let event = env.await_event("EphemeralRunner", &runners[1], "FailedCreate", &["registry.invalid/Denied:1"]);
    assert_eq!(event["type"], "Warning");
    env.await_event("AutoscalingRunnerSet", "denied", "FailedCreate", &["InvalidPod", "registry.invalid/Denied:1"]);
    assert_eq!(env.await_condition("RunnerReport", "denied", "PodsCreated", "False")["reason"], "InvalidPod");
    env.await_event("RunnerReport", "labelled.runners", "FailedCreate", &["InvalidPod", "registry.invalid/Bare:1"]);
    assert_eq!(follower.gate.count("runner_gate_leader", &[]), 0);
    let of_dry_run = follower.proxy.calls(|call| call.is_write() && call.body.to_string().contains("Tried"));
    assert!(of_dry_run.is_empty(), "{of_dry_run:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn runners_that_arc_marked_failed_are_reported_and_removed_once_the_template_is_corrected() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 2, &mount_without_volume());
    set.reconcile(kubelet::start);
    let verdict = env.api.get("EphemeralRunner", &set.runner(0)).unwrap()["status"].take();

    env.await_event("EphemeralRunner", &set.runner(0), "FailedCreate", &["InvalidPod", "wrok"]);
    env.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["InvalidPod", "wrok"]);
    env.await_report("linux", &json!({"blocked": 2, "cause": "InvalidTemplate", "causes": {"InvalidPod": 2}}));
    env.await_condition("RunnerReport", "linux", "PodsCreated", "False");
    env.barrier();
    env.await_metric("runner_gate_creation_failures_total", &[("cause", "InvalidPod")], 2);
    assert_eq!(env.removed(), [""; 0], "a replacement would fail in the same way");
    assert_eq!(env.api.get("EphemeralRunner", &set.runner(0)).unwrap()["status"], verdict);

    set.edit(&json!({}));
    eventually("both are replaced", || {
        set.reconcile(kubelet::start);
        set.deregistered() == 2
    });
    env.await_report("linux", &json!({"working": 2, "blocked": 0}));
    for name in ["PodsCreated", "TemplateValid"] {
        env.await_condition("RunnerReport", "linux", name, "True");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failed_runner_is_removed_once_its_service_account_exists() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({"spec": {"serviceAccountName": "builder"}}));
    set.reconcile(kubelet::start);
    env.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["DependencyMissing", "builder"]);
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);

    env.api.create(&json!({"kind": "ServiceAccount", "metadata": {"name": "builder"}}));
    // The template is the same, so the next dry run may be a minute away.
    eventually_within(Duration::from_mins(2), "the runner is replaced", || {
        set.reconcile(kubelet::start);
        set.deregistered() == 1
    });
    env.await_report("linux", &json!({"working": 1, "blocked": 0}));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_full_quota_is_found_by_one_dry_run_and_waited_for() {
    let env = TestEnv::new(&json!({}));
    env.proxy.age("ephemeralrunners", 25);
    let set = ScaleSet::new(&env.api, "linux", 4, &json!({}));
    fill_quota(&env.api);
    set.reconcile(kubelet::start);

    env.await_event("EphemeralRunner", &set.runner(0), "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    env.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    env.await_report("linux", &json!({"blocked": 4, "cause": "QuotaExceeded"}));
    let runner = env.await_object("EphemeralRunner", &set.runner(0), |it| it["status"]["reason"] == "QuotaExceeded");
    assert!(runner["status"]["phase"].is_null());
    // One for the runners, and at most one for the pool's template.
    let probes = env.proxy.calls(|call| call.is_dry_run() && call.path.ends_with("/pods"));
    assert!(probes.windows(3).all(|three| three[2].at - three[0].at > Duration::from_secs(45)), "{probes:?}");

    env.api.patch("ResourceQuota", "ci", &json!({"spec": {"hard": {"pods": "99"}}}));
    env.api.patch_status("ResourceQuota", "ci", &json!({"hard": {"pods": "99"}}));
    eventually("the quota has room", || env.api.dry_run(&labelled_pod("probe", &json!({}))).is_success());
    env.barrier();
    for runner in (0..4).map(|index| set.runner(index)) {
        assert!(set.create_pod(&runner));
        kubelet::start(&env.api, &runner);
        env.await_object("EphemeralRunner", &runner, |it| text(&it["status"]["reason"]).is_empty());
    }
    env.await_condition("RunnerReport", "linux", "PodsCreated", "True");
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_dry_run_that_gets_no_verdict_is_no_failure() {
    let env = TestEnv::new(&json!({}));
    env.proxy.age("ephemeralrunners", 40);
    for (name, fault) in [("unreachable", Fault::HangUp), ("busy", Fault::Status(429)), ("down", Fault::Status(503))] {
        let earlier = env.proxy.calls(Call::is_dry_run).len();
        env.proxy.inject(fault, Call::is_dry_run);
        let set = ScaleSet::new(&env.api, name, 1, &json!({}));
        set.register(&set.add_runner());
        eventually("the pod is tried", || env.proxy.calls(Call::is_dry_run).len() > earlier);
        env.barrier();
        let report = env.await_report(name, &json!({"starting": 1, "blocked": 0}));
        assert!(items(&report["status"]["recentFailures"]).is_empty(), "{report}");
        assert!(["PodsCreated", "TemplateValid"].iter().all(|name| condition(&report, name)["status"] != "False"));
    }
    assert_eq!(failures(&env), [Value::Null; 0]);
    assert_eq!(env.gate.count("runner_gate_creation_failures_total", &[]), 0);
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_never_registers_points_to_arc() {
    let env = TestEnv::new(&json!({}));
    env.proxy.age("ephemeralrunners", 117);
    let runner = ScaleSet::new(&env.api, "linux", 1, &json!({})).add_runner();
    env.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["NotRegistered", "credentials"]);
    env.await_object("EphemeralRunner", &runner, |it| it["status"]["reason"] == "NotRegistered");
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_job_controllers_refusal_counts_and_its_outage_does_not() {
    let env = TestEnv::new(&json!({}));
    let outage = env.api.create(&labelled_job("outage", &json!({})));
    let error = r#"Error creating: Post "https://203.0.113.1/api/v1/pods": dial tcp: i/o timeout"#;
    kubelet::warn(&env.api, &outage, "FailedCreate", error);
    let other = env.api.create(&merged(labelled_job("other", &json!({})), &json!({"metadata": {"labels": null}})));
    let job = env.api.create(&labelled_job("build", &json!({})));
    fill_quota(&env.api);
    let refusal = env.api.try_create(&job_pod(&job, "build-a"));
    for job in [&other, &job] {
        kubelet::warn(&env.api, job, "FailedCreate", &format!("Error creating: {}", refusal.message()));
    }

    env.await_event("RunnerReport", "labelled.runners", "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    let report = env.await_report("labelled.runners", &json!({"blocked": 1, "causes": {"QuotaExceeded": 1}}));
    assert_eq!(condition(&report, "PodsCreated")["status"], "False");
    env.await_metric("runner_gate_creation_failures_total", &[], 1);

    env.api.delete("ResourceQuota", "ci");
    eventually("the pod is created", || env.api.try_create(&job_pod(&job, "build-a")).is_success());
    kubelet::start(&env.api, "build-a");
    env.await_report("labelled.runners", &json!({"working": 1, "blocked": 0}));
}
