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

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_conflict_on_the_lease_does_not_end_the_term() {
    let env = with_lease("15s");
    let is_renewal = |call: &Call| call.is_lease() && call.method == "PUT";
    env.proxy.inject(Fault::Hold, is_renewal);
    env.proxy.await_held();
    env.install.home.patch("Lease", &env.install.name, &json!({"metadata": {"labels": {"backed-up": "true"}}}));
    env.proxy.heal();
    eventually("a renewal follows the conflict", || {
        let codes: Vec<u16> = env.proxy.calls(is_renewal).iter().map(|call| call.code).collect();
        codes.windows(2).any(|pair| pair == [409, 200])
    });
    assert_eq!(env.logged("leading"), 1);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_successor_records_what_failed_while_nobody_led_and_repeats_no_dry_run() {
    let env = with_lease("6s");
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    env.await_object("RunnerReport", "linux", |report| report["status"]["checkedTemplate"].is_string());
    let second = env.another_replica(&[]);
    eventually("the second replica stands by", || second.logged("standing by") > 0);

    env.gate.signal("KILL");
    env.gate.wait();
    kubelet::command_not_found(&env.api, &set.runner(0));
    env.api.delete("Pod", &set.runner(0));
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["StartError"]);
    env.barrier();
    assert!(second.proxy.calls(|call| call.is_dry_run() && !call.is_lease()).is_empty());
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn of_two_installs_that_cover_a_pool_one_keeps_it_and_both_say_so() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 8, &json!({}));
    env.await_report("linux", &json!({"blocked": 0}));
    let other = env.another_install(&json!({"cleanup": {"grace": {"likely": "2s"}}}));
    for install in [&env, &other] {
        install.await_metric("runner_gate_contested_pools", &[], 1);
    }
    let (keeper, leaver) = if env.install.name < other.install.name { (&env, &other) } else { (&other, &env) };
    let about_pool = |call: &Call| call.is_write() && format!("{} {}", call.path, call.body).contains("linux");
    let writes = leaver.proxy.calls(about_pool).len();
    keeper.churn_until_paused(&set);
    assert_eq!((set.deregistered(), leaver.proxy.calls(about_pool).len()), (3, writes));
    assert!(leaver.gate.log().contains("another install of runner-gate covers this pool too"));
}
