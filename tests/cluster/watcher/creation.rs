//! Pods that are never created, from each of the four sources.

use std::time::Duration;

use serde_json::{Value, json};

use super::cast::{Call, Fault, ScaleSet, Stage};
use super::cast::{condition, job_pod, kubelet, labelled_job, labelled_pod, mount_without_volume, runner_with};
use crate::support::{Api, eventually, eventually_within, items, merged, text};

/// A quota with no room for a pod. Its status is the quota controller's part.
fn fill_quota(api: &Api) {
    api.create(&json!({"kind": "ResourceQuota", "metadata": {"name": "ci"}, "spec": {"hard": {"pods": "0"}}}));
    api.patch_status("ResourceQuota", "ci", &json!({"hard": {"pods": "0"}, "used": {"pods": "0"}}));
    eventually("the quota holds", || {
        api.dry_run(&labelled_pod("probe", &json!({}))).message().contains("exceeded quota")
    });
}

fn failures(stage: &Stage) -> Vec<Value> {
    stage.api.list("Event").into_iter().filter(|event| event["reason"] == "FailedCreate").collect()
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_denial_by_any_replica_reaches_the_pool_unless_it_is_a_dry_run() {
    let stage = Stage::new(&json!({}));
    let bad_image = |image: &str| runner_with(&json!({"image": image}));
    let tried = ScaleSet::new(&stage.api, "tried", 1, &bad_image("registry.invalid/Tried:1"));
    let denied = ScaleSet::new(&stage.api, "denied", 1, &bad_image("registry.invalid/Denied:1"));
    let runners = [tried.add_runner(), denied.add_runner()];
    let follower = stage.another_replica(&[]);
    stage.install.register(&follower.gate, &stage.api);

    // ARC's own verdict is left out, so that the denial is the only source. Denials are recorded in order.
    assert_eq!(stage.api.dry_run(&tried.pod_of(&runners[0])).code, 422);
    assert_eq!(stage.api.try_create(&denied.pod_of(&runners[1])).code, 422);
    assert_eq!(stage.api.try_create(&labelled_pod("bare", &bad_image("registry.invalid/Bare:1"))).code, 422);

    let event = stage.await_event("EphemeralRunner", &runners[1], "FailedCreate", &["registry.invalid/Denied:1"]);
    assert_eq!(event["type"], "Warning");
    stage.await_event("AutoscalingRunnerSet", "denied", "FailedCreate", &["InvalidPod", "registry.invalid/Denied:1"]);
    assert_eq!(stage.await_condition("RunnerReport", "denied", "PodsCreated", "False")["reason"], "InvalidPod");
    stage.await_event("RunnerReport", "labelled.runners", "FailedCreate", &["InvalidPod", "registry.invalid/Bare:1"]);
    assert_eq!(follower.gate.count("runner_gate_leader", &[]), 0);
    let of_dry_run = follower.proxy.calls(|call| call.is_write() && call.body.to_string().contains("Tried"));
    assert!(of_dry_run.is_empty(), "{of_dry_run:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn runners_that_arc_marked_failed_are_reported_and_removed_once_the_template_is_corrected() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 2, &mount_without_volume());
    set.reconcile(kubelet::start);
    let verdict = stage.api.get("EphemeralRunner", &set.runner(0)).unwrap()["status"].take();

    stage.await_event("EphemeralRunner", &set.runner(0), "FailedCreate", &["InvalidPod", "wrok"]);
    stage.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["InvalidPod", "wrok"]);
    stage.await_report("linux", &json!({"blocked": 2, "cause": "InvalidPod"}));
    stage.await_condition("RunnerReport", "linux", "PodsCreated", "False");
    stage.barrier();
    stage.await_metric("runner_gate_creation_failures_total", &[("cause", "InvalidPod")], 2);
    assert_eq!(stage.removed(), [""; 0], "a replacement would fail in the same way");
    assert_eq!(stage.api.get("EphemeralRunner", &set.runner(0)).unwrap()["status"], verdict);

    set.edit(&json!({}));
    eventually("both are replaced", || {
        set.reconcile(kubelet::start);
        set.deregistered() == 2
    });
    stage.await_report("linux", &json!({"working": 2, "blocked": 0}));
    for name in ["PodsCreated", "TemplateValid"] {
        stage.await_condition("RunnerReport", "linux", name, "True");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failed_runner_is_removed_once_its_service_account_exists() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({"spec": {"serviceAccountName": "builder"}}));
    set.reconcile(kubelet::start);
    stage.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["DependencyMissing", "builder"]);
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);

    stage.api.create(&json!({"kind": "ServiceAccount", "metadata": {"name": "builder"}}));
    // The template is the same, so the next dry run may be a minute away.
    eventually_within(Duration::from_mins(2), "the runner is replaced", || {
        set.reconcile(kubelet::start);
        set.deregistered() == 1
    });
    stage.await_report("linux", &json!({"working": 1, "blocked": 0}));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_full_quota_is_found_by_one_dry_run_and_waited_for() {
    let stage = Stage::new(&json!({}));
    stage.proxy.age("ephemeralrunners", 25);
    fill_quota(&stage.api);
    let set = ScaleSet::new(&stage.api, "linux", 4, &json!({}));
    set.reconcile(kubelet::start);

    stage.await_event("EphemeralRunner", &set.runner(0), "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    stage.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    stage.await_report("linux", &json!({"blocked": 4, "cause": "QuotaExceeded"}));
    let runner = stage.await_object("EphemeralRunner", &set.runner(0), |it| it["status"]["reason"] == "QuotaExceeded");
    assert!(runner["status"]["phase"].is_null());
    // One for the runners, and at most one for the pool's template.
    let probes = stage.proxy.calls(Call::is_dry_run);
    assert!(probes.windows(3).all(|three| three[2].at - three[0].at > Duration::from_secs(45)), "{probes:?}");

    stage.api.patch("ResourceQuota", "ci", &json!({"spec": {"hard": {"pods": "99"}}}));
    stage.api.patch_status("ResourceQuota", "ci", &json!({"hard": {"pods": "99"}}));
    eventually("the quota has room", || stage.api.dry_run(&labelled_pod("probe", &json!({}))).is_success());
    stage.barrier();
    for runner in (0..4).map(|index| set.runner(index)) {
        assert!(set.create_pod(&runner));
        kubelet::start(&stage.api, &runner);
        stage.await_object("EphemeralRunner", &runner, |it| text(&it["status"]["reason"]).is_empty());
    }
    stage.await_condition("RunnerReport", "linux", "PodsCreated", "True");
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_dry_run_that_gets_no_verdict_is_no_failure() {
    let stage = Stage::new(&json!({}));
    stage.proxy.age("ephemeralrunners", 40);
    for (name, fault) in [("unreachable", Fault::HangUp), ("busy", Fault::Status(429)), ("down", Fault::Status(503))] {
        let earlier = stage.proxy.calls(Call::is_dry_run).len();
        stage.proxy.inject(fault, Call::is_dry_run);
        let set = ScaleSet::new(&stage.api, name, 1, &json!({}));
        set.register(&set.add_runner());
        eventually("the pod is tried", || stage.proxy.calls(Call::is_dry_run).len() > earlier);
        stage.barrier();
        let report = stage.await_report(name, &json!({"starting": 1, "blocked": 0}));
        assert!(items(&report["status"]["recentFailures"]).is_empty(), "{report}");
        assert!(["PodsCreated", "TemplateValid"].iter().all(|name| condition(&report, name)["status"] != "False"));
    }
    assert_eq!(failures(&stage), [Value::Null; 0]);
    assert_eq!(stage.gate.count("runner_gate_creation_failures_total", &[]), 0);
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_never_registers_points_to_arc() {
    let stage = Stage::new(&json!({}));
    stage.proxy.age("ephemeralrunners", 117);
    let runner = ScaleSet::new(&stage.api, "linux", 1, &json!({})).add_runner();
    stage.await_event("AutoscalingRunnerSet", "linux", "FailedCreate", &["NotRegistered", "credentials"]);
    stage.await_object("EphemeralRunner", &runner, |it| it["status"]["reason"] == "NotRegistered");
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_job_controllers_refusal_counts_and_its_outage_does_not() {
    let stage = Stage::new(&json!({}));
    let outage = stage.api.create(&labelled_job("outage", &json!({})));
    let error = r#"Error creating: Post "https://203.0.113.1/api/v1/pods": dial tcp: i/o timeout"#;
    kubelet::warn(&stage.api, &outage, "FailedCreate", error);
    let other = stage.api.create(&merged(labelled_job("other", &json!({})), &json!({"metadata": {"labels": null}})));
    let job = stage.api.create(&labelled_job("build", &json!({})));
    fill_quota(&stage.api);
    let refusal = stage.api.try_create(&job_pod(&job, "build-a"));
    for job in [&other, &job] {
        kubelet::warn(&stage.api, job, "FailedCreate", &format!("Error creating: {}", refusal.message()));
    }

    stage.await_event("RunnerReport", "labelled.runners", "FailedCreate", &["QuotaExceeded", "exceeded quota: ci"]);
    let report = stage.await_report("labelled.runners", &json!({"blocked": 1, "causes": {"QuotaExceeded": 1}}));
    assert_eq!(condition(&report, "PodsCreated")["status"], "False");
    stage.await_metric("runner_gate_creation_failures_total", &[], 1);

    stage.api.delete("ResourceQuota", "ci");
    eventually("the pod is created", || stage.api.try_create(&job_pod(&job, "build-a")).is_success());
    kubelet::start(&stage.api, "build-a");
    stage.await_report("labelled.runners", &json!({"working": 1, "blocked": 0}));
}
