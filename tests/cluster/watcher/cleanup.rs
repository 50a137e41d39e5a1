//! How a stuck runner is ended, and the settings that hold that back.

use std::time::{Duration, Instant};

use serde_json::json;

use super::fakes::{Call, FINALIZERS, STARTING, ScaleSet, TestEnv};
use super::fakes::{condition, job_pod, kubelet, labelled_job, labelled_pod, with_sidecar};
use crate::support::items;

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_with_a_missing_image_is_deleted_through_arc_after_its_grace() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"ImageNotFound": "4s"}}}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    let (runner, began) = (set.runner(0), Instant::now());
    set.reconcile(kubelet::image_missing);

    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["ImageNotFound", "not found"]);
    env.await_deletion("EphemeralRunner", &runner);
    env.await_event("AutoscalingRunnerSet", "linux", "CleanedUp", &["ImageNotFound", &runner]);
    let deleted = env.api.get("EphemeralRunner", &runner).unwrap();
    assert_eq!(items(&deleted["metadata"]["finalizers"]), FINALIZERS);
    assert!(env.is_intact("Pod", &runner), "the pod is ARC's to remove");
    let call = env.removal_calls().pop().unwrap();
    assert_eq!(call.body["propagationPolicy"], "Background");
    assert_eq!(call.body["preconditions"]["uid"], deleted["metadata"]["uid"]);
    assert!(call.body["preconditions"]["resourceVersion"].is_string());
    // The kubelet's times are rounded down to seconds.
    assert!(call.at - began >= Duration::from_secs(3), "removed after {:?}", call.at - began);
    env.await_metric("runner_gate_removals_total", &[("cause", "ImageNotFound")], 1);

    env.barrier();
    set.reconcile(kubelet::start);
    let report = env.await_report("linux", &json!({"working": 1, "blocked": 0}));
    assert_eq!(report["status"]["recentFailures"][0]["cause"], "ImageNotFound");
    assert_eq!(env.removed(), [format!("ephemeralrunners/{runner}")]);
    let touched = env.proxy.calls(|call| call.is_write() && call.path.contains("runnersets"));
    assert!(touched.is_empty(), "{touched:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn labelled_pods_get_their_condition_and_are_deleted() {
    let env = TestEnv::new(&json!({}));
    let job = env.api.create(&labelled_job("build", &json!({})));
    env.api.create(&job_pod(&job, "build-a"));
    kubelet::secret_not_mounted(&env.api, "build-a");
    env.api.create(&labelled_pod("finished", &with_sidecar()));
    kubelet::runner_exited(&env.api, "finished");

    for (pod, cause) in [("build-a", "SecretMissing"), ("finished", "RunnerFinished")] {
        env.await_deletion("Pod", pod);
        assert_eq!(condition(&env.api.get("Pod", pod).unwrap(), STARTING)["reason"], cause);
        env.await_event("RunnerReport", "labelled.runners", "CleanedUp", &[cause]);
    }
    env.await_event("Job", "build", "StartBlocked", &["SecretMissing", "absent"]);
    env.barrier();
    assert_eq!(env.removed(), ["pods/build-a", "pods/finished"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn report_mode_says_what_it_would_remove() {
    // Outside `enforce`, reporting is the default.
    for values in [json!({"cleanup": {"mode": "report"}}), json!({"mode": "warn"})] {
        let env = TestEnv::new(&values);
        let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
        set.reconcile(kubelet::image_missing);
        env.await_event("AutoscalingRunnerSet", "linux", "WouldCleanUp", &["ImageNotFound"]);
        env.await_event("Pod", &env.sentinel(kubelet::image_missing), "WouldCleanUp", &[]);
        assert!(env.proxy.calls(Call::is_removal).is_empty());
        assert_eq!(env.gate.count("runner_gate_removals_total", &[]), 0);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn with_cleanup_off_failures_are_still_recorded() {
    let env = TestEnv::new(&json!({"cleanup": {"mode": "off", "grace": {"likely": "0s"}}}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::image_missing);
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["ImageNotFound"]);
    for blocked in 1..=3 {
        env.sentinel(kubelet::image_missing);
        env.await_report("labelled.runners", &json!({"blocked": blocked}));
    }
    assert!(env.proxy.calls(Call::is_removal).is_empty());
    assert!(env.api.list("Event").iter().all(|event| event["reason"] != "WouldCleanUp"));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_annotation_spares_a_pool_or_a_pod_until_it_is_taken_off() {
    let env = TestEnv::new(&json!({}));
    let annotated = json!({"metadata": {"annotations": {"runner-gate.io/cleanup": "off"}}});
    let sets = [("pool", json!({})), ("template", annotated.clone()), ("pod", json!({}))]
        .map(|(name, changes)| ScaleSet::new(&env.api, name, 1, &changes));
    for set in &sets {
        set.reconcile(kubelet::creating);
    }
    sets[0].spare(true);
    env.api.patch("Pod", "pod-runner-0", &annotated);
    for set in &sets {
        kubelet::image_missing(&env.api, &set.runner(0));
        env.await_event("AutoscalingRunnerSet", &set.name, "StartBlocked", &["ImageNotFound"]);
    }
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);

    sets[0].spare(false);
    env.await_deletion("EphemeralRunner", "pool-runner-0");
    assert_eq!(env.removed(), ["ephemeralrunners/pool-runner-0"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_unschedulable_pod_with_a_grace_is_removed_unless_a_node_is_coming() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"unschedulable": "1s"}}}));
    let awaited = env.api.create(&labelled_pod("awaited", &json!({})));
    kubelet::inform(&env.api, &awaited, "TriggeredScaleUp", "pod triggered scale-up: [{workers 3->4 (max: 9)}]");
    let hopeless = env.api.create(&labelled_pod("hopeless", &json!({})));
    kubelet::inform(&env.api, &hopeless, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 Insufficient cpu");
    for pod in ["awaited", "hopeless"] {
        kubelet::no_node(&env.api, pod);
    }
    env.await_event("Pod", "hopeless", "StartBlocked", &["Unschedulable", "Insufficient cpu"]);
    env.await_deletion("Pod", "hopeless");
    env.barrier();
    assert!(env.events("Pod", "awaited", "StartBlocked").is_empty());
    assert_eq!(env.removed(), ["pods/hopeless"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_lingering_registration_is_reported_and_its_finalizer_stays() {
    let env = TestEnv::new(&json!({}));
    env.proxy.age("ephemeralrunners", 295);
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::image_missing);

    // ARC does not get to deregister it.
    env.await_event("EphemeralRunner", &set.runner(0), "DeregistrationStalled", &[]);
    env.await_event("AutoscalingRunnerSet", "linux", "DeregistrationStalled", &[]);
    env.barrier();
    assert_eq!(items(&set.runners()[0]["metadata"]["finalizers"]), FINALIZERS);
    assert_eq!(env.removed(), ["ephemeralrunners/linux-runner-0"]);
}
