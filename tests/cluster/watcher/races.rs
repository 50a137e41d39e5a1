//! A runner changes while it is being removed. The proxy holds the watcher's call, so each race is lost for certain.

use serde_json::json;

use super::cast::{Call, Fault, ScaleSet, Stage, kubelet, labelled_pod};
use crate::support::eventually;

/// The read of one pod or runner, which only a removal makes.
fn is_last_look(call: &Call) -> bool {
    call.method == "GET" && call.path.ends_with("/linux-runner-0")
}

/// Lets the watcher decide on a removal, and makes `change` before it looks again. Its watches do not show the change.
fn survives_if_before_the_last_look(change: impl Fn(&Stage, &ScaleSet)) {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    stage.proxy.inject(Fault::Hold, is_last_look);
    set.reconcile(kubelet::image_missing);
    stage.proxy.await_held();

    stage.proxy.inject(Fault::Hold, |call| is_last_look(call) || call.is_watch());
    change(&stage, &set);
    // The watch of the sentinels' label is the only one to move.
    stage.proxy.inject(Fault::Hold, |call| call.is_watch() && !call.query.contains("runner-gate.io"));
    stage.barrier();
    for object in ["pods/linux-runner-0", "ephemeralrunners/linux-runner-0"] {
        assert!(stage.proxy.calls(is_last_look).iter().any(|call| call.object() == object), "{object} is read again");
    }
    assert!(stage.removal_calls().is_empty(), "{:?}", stage.removal_calls());
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_starts_after_the_decision_survives() {
    survives_if_before_the_last_look(|stage, set| kubelet::start(&stage.api, &set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_gets_a_job_after_the_decision_survives() {
    survives_if_before_the_last_look(|_, set| set.assign_job(&set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_whose_pull_begins_after_the_decision_survives() {
    survives_if_before_the_last_look(|stage, set| kubelet::pull_again(&stage.api, &set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_whose_pod_is_replaced_after_the_decision_survives() {
    survives_if_before_the_last_look(|stage, set| {
        stage.api.delete("Pod", &set.runner(0));
        assert!(set.create_pod(&set.runner(0)));
        kubelet::start(&stage.api, &set.runner(0));
    });
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_change_after_the_last_look_fails_the_delete_and_costs_no_budget() {
    let stage = Stage::new(&json!({}));
    let await_conflict = |object: &str| {
        stage.proxy.heal();
        eventually("the delete is refused", || {
            stage.removal_calls().iter().any(|call| call.object() == object && call.code == 409)
        });
    };

    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    stage.proxy.inject(Fault::Hold, Call::is_removal);
    set.reconcile(kubelet::image_missing);
    stage.proxy.await_held();
    set.assign_job(&set.runner(0));
    await_conflict("ephemeralrunners/linux-runner-0");

    stage.proxy.inject(Fault::Hold, Call::is_removal);
    stage.api.create(&labelled_pod("bare", &json!({})));
    kubelet::image_missing(&stage.api, "bare");
    stage.proxy.await_held();
    kubelet::start(&stage.api, "bare");
    await_conflict("pods/bare");

    stage.await_event("Pod", "bare", "Recovered", &[]);
    assert_eq!(stage.gate.count("runner_gate_removals_total", &[]), 0);
    stage.await_object("RunnerReport", "linux", |report| report["status"]["budget"]["awaiting"][0].is_null());
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);
    assert!(stage.events("AutoscalingRunnerSet", "linux", "CleanedUp").is_empty());
}
