//! One replica acts at a time, and its successor goes on from the same budget.

use serde_json::json;

use super::cast::{Call, Fault, ScaleSet, Stage, kubelet};
use crate::support::{Cluster, eventually, items};

fn with_lease(duration: &str) -> Stage {
    let mut stage = Stage::empty(&Cluster::shared(), &json!({}));
    stage.start(&["--lease-duration", duration]);
    stage
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn only_the_leader_acts_and_it_hands_over_when_it_stops() {
    // A successor that had to wait for this Lease to run out would come too late.
    let stage = with_lease("10m");
    let second = stage.another_replica(&[]);
    eventually("the second replica reads the Lease", || !second.proxy.calls(Call::is_lease).is_empty());
    stage.barrier();
    assert_eq!(stage.gate.count("runner_gate_leader", &[]), 1);
    assert_eq!(second.gate.count("runner_gate_leader", &[]), 0);
    let calls = second.proxy.calls(|call| call.is_write() || call.is_watch());
    assert!(calls.is_empty(), "{calls:?}");

    stage.gate.signal("TERM");
    assert!(stage.gate.wait().success());
    second.await_watching();
    second.await_metric("runner_gate_leader", &[], 1);
    stage.barrier();
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_killed_during_a_removal_leaves_its_budget_behind() {
    let stage = with_lease("6s");
    let set = ScaleSet::new(&stage.api, "linux", 8, &json!({}));
    stage.proxy.inject(Fault::Hold, Call::is_removal);
    set.reconcile(kubelet::image_missing);
    stage.proxy.await_held();
    let report = stage.api.get("RunnerReport", "linux").unwrap();
    assert!(!items(&report["status"]["budget"]["awaiting"]).is_empty(), "the budget is written first: {report}");

    stage.gate.signal("KILL");
    stage.gate.wait();
    // The request was on its way, and still arrives.
    stage.proxy.heal();
    let second = stage.another_replica(&[]);
    second.await_watching();
    stage.churn_until_paused(&set);
    let removed = (stage.removed().len(), second.removed().len());
    assert!(removed.0 >= 1 && removed.0 + removed.1 <= 3, "{removed:?}");

    second.gate.signal("TERM");
    let third = stage.another_replica(&[]);
    third.await_watching();
    stage.churn_until_paused(&set);
    third.await_metric("runner_gate_paused_pools", &[], 1);
    assert_eq!(third.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_frozen_during_a_removal_does_nothing_when_it_wakes() {
    let stage = with_lease("6s");
    let set = ScaleSet::new(&stage.api, "linux", 8, &json!({}));
    stage.proxy.inject(Fault::Hold, |call| call.method == "GET" && call.path.contains("/linux-runner-"));
    set.reconcile(kubelet::image_missing);
    stage.proxy.await_held();
    stage.gate.signal("STOP");
    stage.proxy.heal();

    let second = stage.another_replica(&[]);
    second.await_watching();
    stage.churn_until_paused(&set);
    let (writes, reads) = (stage.proxy.calls(Call::is_write).len(), stage.proxy.calls(Call::is_lease).len());
    stage.gate.signal("CONT");
    eventually("it is a candidate again", || stage.proxy.calls(Call::is_lease).len() > reads + 2);
    stage.await_metric("runner_gate_leader", &[], 0);
    stage.churn_until_paused(&set);

    let late = stage.proxy.calls(Call::is_write).split_off(writes);
    assert!(late.is_empty(), "{late:?}");
    assert!((1..=3).contains(&set.deregistered()), "{} removals", set.deregistered());
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_leader_that_cannot_renew_stops_acting_and_keeps_admitting() {
    let stage = with_lease("6s");
    stage.proxy.inject(Fault::Status(403), Call::is_lease);
    stage.await_metric("runner_gate_leader", &[], 0);
    let writes = stage.proxy.calls(Call::is_write).len();

    let pod = stage.sentinel(kubelet::image_missing);
    let attempts = stage.proxy.calls(Call::is_lease).len();
    eventually("it tries for longer than the pod's grace", || stage.proxy.calls(Call::is_lease).len() > attempts + 4);
    assert_eq!(stage.proxy.calls(Call::is_write).len(), writes);
    assert!(stage.gate.admin.is_ok("/readyz"));
    stage.install.register(&stage.gate, &stage.api);

    stage.proxy.heal();
    stage.await_deletion("Pod", &pod);
}
