//! A runner changes while it is being removed. The proxy holds the watcher's call, so each race is lost for certain.

use serde_json::json;

use super::fakes::{Call, Fault, ScaleSet, TestEnv, kubelet, labelled_pod};
use crate::support::eventually;

/// The read of one pod or runner, which only a removal makes.
fn is_last_look(call: &Call) -> bool {
    call.method == "GET" && call.path.ends_with("/linux-runner-0")
}

/// Lets the watcher decide on a removal, and makes `change` before it looks again. Its watches do not show the change.
fn survives_if_before_the_last_look(change: impl Fn(&TestEnv, &ScaleSet)) {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    env.proxy.inject(Fault::Hold, is_last_look);
    set.reconcile(kubelet::image_missing);
    env.proxy.await_held();

    env.proxy.inject(Fault::Hold, |call| is_last_look(call) || call.is_watch());
    change(&env, &set);
    // The watch of the sentinels' label is the only one to move.
    env.proxy.inject(Fault::Hold, |call| call.is_watch() && !call.query.contains("runner-gate.io"));
    env.barrier();
    for object in ["pods/linux-runner-0", "ephemeralrunners/linux-runner-0"] {
        assert!(env.proxy.calls(is_last_look).iter().any(|call| call.object() == object), "{object} is read again");
    }
    assert!(env.removal_calls().is_empty(), "{:?}", env.removal_calls());
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_starts_after_the_decision_survives() {
    survives_if_before_the_last_look(|env, set| kubelet::start(&env.api, &set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_gets_a_job_after_the_decision_survives() {
    survives_if_before_the_last_look(|_, set| set.assign_job(&set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_whose_pull_begins_after_the_decision_survives() {
    survives_if_before_the_last_look(|env, set| kubelet::pull_again(&env.api, &set.runner(0)));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_whose_pod_is_replaced_after_the_decision_survives() {
    survives_if_before_the_last_look(|env, set| {
        env.api.delete("Pod", &set.runner(0));
        assert!(set.create_pod(&set.runner(0)));
        kubelet::start(&env.api, &set.runner(0));
    });
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_change_after_the_last_look_fails_the_delete_and_costs_no_budget() {
    let env = TestEnv::new(&json!({}));
    let await_conflict = |object: &str| {
        env.proxy.heal();
        eventually("the delete is refused", || {
            env.removal_calls().iter().any(|call| call.object() == object && call.code == 409)
        });
    };

    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    env.proxy.inject(Fault::Hold, Call::is_removal);
    set.reconcile(kubelet::image_missing);
    env.proxy.await_held();
    set.assign_job(&set.runner(0));
    await_conflict("ephemeralrunners/linux-runner-0");

    env.proxy.inject(Fault::Hold, Call::is_removal);
    env.api.create(&labelled_pod("bare", &json!({})));
    kubelet::image_missing(&env.api, "bare");
    env.proxy.await_held();
    kubelet::start(&env.api, "bare");
    await_conflict("pods/bare");

    env.await_event("Pod", "bare", "Recovered", &[]);
    assert_eq!(env.gate.count("runner_gate_removals_total", &[]), 0);
    env.await_object("RunnerReport", "linux", |report| report["status"]["budget"]["awaiting"][0].is_null());
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
    assert!(env.events("AutoscalingRunnerSet", "linux", "CleanedUp").is_empty());
}
