//! One replica acts at a time, and its successor goes on from the same budget.

use serde_json::json;

use super::fakes::{Call, Fault, ScaleSet, TestEnv, kubelet};
use crate::support::{Cluster, eventually, items};

fn with_lease(duration: &str) -> TestEnv {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({}));
    env.start(&["--lease-duration", duration]);
    env
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn only_the_leader_acts_and_it_hands_over_when_it_stops() {
    // A successor that had to wait for this Lease to run out would come too late.
    let env = with_lease("10m");
    let second = env.another_replica(&[]);
    eventually("the second replica stands by", || second.logged("standing by") > 0);
    env.barrier();
    assert_eq!(env.gate.count("runner_gate_leader", &[]), 1);
    assert_eq!(second.gate.count("runner_gate_leader", &[]), 0);
    let calls = second.proxy.calls(Call::is_write);
    assert!(calls.is_empty(), "{calls:?}");

    env.gate.signal("TERM");
    assert!(env.gate.wait().success());
    second.await_watching();
    second.await_metric("runner_gate_leader", &[], 1);
    env.barrier();
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_killed_during_a_removal_leaves_its_budget_behind() {
    let env = with_lease("6s");
    let set = ScaleSet::new(&env.api, "linux", 8, &json!({}));
    env.proxy.inject(Fault::Hold, Call::is_removal);
    set.reconcile(kubelet::image_missing);
    env.proxy.await_held();
    let report = env.api.get("RunnerReport", "linux").unwrap();
    assert!(!items(&report["status"]["budget"]["awaiting"]).is_empty(), "the budget is written first: {report}");

    env.gate.signal("KILL");
    env.gate.wait();
    // The request was on its way, and still arrives.
    env.proxy.heal();
    let second = env.another_replica(&[]);
    second.await_watching();
    env.churn_until_paused(&set);
    let removed = (env.removed().len(), second.removed().len());
    assert!(removed.0 >= 1 && removed.0 + removed.1 <= 3, "{removed:?}");

    second.gate.signal("TERM");
    let third = env.another_replica(&[]);
    third.await_watching();
    env.churn_until_paused(&set);
    third.await_metric("runner_gate_paused_pools", &[], 1);
    assert_eq!(third.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_frozen_during_a_removal_does_nothing_when_it_wakes() {
    let env = with_lease("6s");
    let set = ScaleSet::new(&env.api, "linux", 8, &json!({}));
    env.proxy.inject(Fault::Hold, |call| call.method == "GET" && call.path.contains("/linux-runner-"));
    set.reconcile(kubelet::image_missing);
    env.proxy.await_held();
    env.gate.signal("STOP");
    env.proxy.heal();

    let second = env.another_replica(&[]);
    second.await_watching();
    env.churn_until_paused(&set);
    let (writes, reads) = (env.proxy.calls(Call::is_write).len(), env.proxy.calls(Call::is_lease).len());
    env.gate.signal("CONT");
    eventually("it is a candidate again", || env.proxy.calls(Call::is_lease).len() > reads + 2);
    env.await_metric("runner_gate_leader", &[], 0);
    env.churn_until_paused(&set);

    let late = env.proxy.calls(Call::is_write).split_off(writes);
    assert!(late.is_empty(), "{late:?}");
    assert!((1..=3).contains(&set.deregistered()), "{} removals", set.deregistered());
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_that_cannot_renew_stops_acting_and_keeps_admitting() {
    let env = with_lease("6s");
    env.proxy.inject(Fault::Status(403), Call::is_lease);
    env.await_metric("runner_gate_leader", &[], 0);
    let writes = env.proxy.calls(Call::is_write).len();

    let pod = env.sentinel(kubelet::image_missing);
    let attempts = env.proxy.calls(Call::is_lease).len();
    eventually("it tries for longer than the pod's grace", || env.proxy.calls(Call::is_lease).len() > attempts + 4);
    assert_eq!(env.proxy.calls(Call::is_write).len(), writes);
    assert!(env.gate.admin.is_ok("/readyz"));
    env.install.register(&env.gate, &env.api);

    env.proxy.heal();
    env.await_deletion("Pod", &pod);
}
