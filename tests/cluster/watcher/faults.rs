//! The API server misbehaves: no crash, no busy loop, no removal on stale data, and full recovery.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::fakes::{Call, Fault, ScaleSet, TestEnv, kubelet};
use crate::support::{Api, Cluster, eventually, eventually_within};

/// Two stuck runners that the watcher knows, and whose removal waits for [`release`].
fn two_stuck_runners(env: &TestEnv) -> ScaleSet {
    let set = ScaleSet::new(&env.api, "linux", 2, &json!({}));
    set.spare(true);
    set.reconcile(kubelet::image_missing);
    env.await_report("linux", &json!({"blocked": 2}));
    set
}

/// Starts the first runner, and allows the removal of the other.
fn release(env: &TestEnv, set: &ScaleSet) {
    kubelet::start(&env.api, &set.runner(0));
    set.spare(false);
}

fn assert_recovers(env: &TestEnv, set: &ScaleSet) {
    env.await_deletion("EphemeralRunner", &set.runner(1));
    env.await_event("Pod", &set.runner(0), "Recovered", &[]);
    set.reconcile(kubelet::start);
    env.await_report("linux", &json!({"working": 2, "blocked": 0}));
    env.barrier();
    assert!(env.is_intact("EphemeralRunner", &set.runner(0)));
}

/// Waits until some call has failed `times` times. A loop without a pause would get there at once.
#[track_caller]
fn await_paced_retries(env: &TestEnv, times: usize, failed: impl Fn(&Call) -> bool) {
    let tries = eventually("a call is tried again and again", || {
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for call in env.proxy.calls(&failed) {
            // New objects of a kind all go to one URL, and each try of an Event has another name.
            let subject = call.body.get("regarding").unwrap_or(&call.body["metadata"]["name"]).to_string();
            by_target.entry((call.method, call.path, call.query, subject)).or_default().push(call.at);
        }
        by_target.into_iter().find(|(_, tries)| tries.len() >= times)
    });
    let span = tries.1[times - 1] - tries.1[0];
    assert!(span > Duration::from_secs(1), "{times} tries in {span:?}: {:?}", tries.0);
}

fn outlasts(fault: Fault) {
    let env = TestEnv::new(&json!({}));
    let set = two_stuck_runners(&env);
    let earlier = env.proxy.calls(|_| true).pop().unwrap().at;
    env.proxy.inject(fault, |call| !call.is_lease());
    env.proxy.cut_watches();
    release(&env, &set);

    eventually("the metric shows failing watches", || env.gate.count("runner_gate_watches_failing", &[]) > 0);
    await_paced_retries(&env, 4, |call| call.at > earlier && !call.is_lease());
    assert!(env.gate.admin.is_ok("/readyz"));
    assert!(env.removal_calls().is_empty());

    env.proxy.heal();
    assert_recovers(&env, &set);
    env.await_metric("runner_gate_watches_failing", &[], 0);
    assert_eq!(env.gate.count("runner_gate_creation_failures_total", &[]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_outlasts_429() {
    outlasts(Fault::Status(429));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_outlasts_403() {
    outlasts(Fault::Status(403));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn nothing_is_removed_from_a_pool_while_one_of_its_watches_fails() {
    let env = TestEnv::new(&json!({}));
    let set = two_stuck_runners(&env);
    // Every other call works, so only the watcher's own doubt can hold the removal back.
    env.proxy.inject(Fault::Status(500), |call| call.is_watch() && call.path.ends_with("/ephemeralrunnersets"));
    env.proxy.cut_watches();
    env.await_metric("runner_gate_watches_failing", &[], 1);
    release(&env, &set);
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);

    env.proxy.heal();
    assert_recovers(&env, &set);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_broken_watch_resumes_and_loses_neither_a_series_nor_a_brief_failure() {
    let env = TestEnv::new(&json!({}));
    ScaleSet::new(&env.api, "throttled", 1, &json!({})).reconcile(kubelet::throttled);
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    env.await_report("linux", &json!({"starting": 1}));
    env.await_metric("runner_gate_blocked_runners", &[("pool", "throttled")], 1);
    let lists = || env.proxy.calls(Call::is_list).len();
    let before = lists();

    env.proxy.inject(Fault::Status(429), Call::is_watch);
    env.proxy.cut_watches();
    eventually("the watches fail", || env.gate.count("runner_gate_watches_failing", &[]) > 5);
    kubelet::command_not_found(&env.api, &set.runner(0));
    env.api.delete("Pod", &set.runner(0));
    env.api.patch("EphemeralRunner", &set.runner(0), &json!({"metadata": {"finalizers": null}}));
    env.api.delete("EphemeralRunner", &set.runner(0));
    assert_eq!(env.gate.count("runner_gate_blocked_runners", &[("pool", "throttled")]), 1);

    env.proxy.heal();
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["StartError", &set.runner(0)]);
    assert_eq!(lists(), before);
    assert!(env.api.get("RunnerReport", "scalesets.runners").is_none());
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_object_that_does_not_parse_stops_no_watch() {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({}));
    // The API server takes deeper JSON than the watcher does.
    let deep = format!("{}{{}}{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    let add_deep_report = |api: &Api, name: &str| {
        api.create(&json!({"kind": "RunnerReport", "metadata": {"name": name}, "spec": {}}));
        let url = format!("{}/{name}/status", api.path("RunnerReport"));
        let reply = api.client.send(
            "PATCH",
            &url,
            "application/merge-patch+json",
            format!(r#"{{"status":{{"cleanup":{deep}}}}}"#),
        );
        assert!(reply.is_success() && reply.text.contains(&deep), "{}", reply.text);
    };
    add_deep_report(&env.api, "listed");
    env.start(&[]);
    add_deep_report(&env.api, "watched");
    // Nothing is removed while the reports are not known.
    env.barrier();
    assert_eq!(env.gate.count("runner_gate_watches_failing", &[]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn refused_writes_are_made_later() {
    let env = TestEnv::new(&json!({}));
    env.proxy.inject(Fault::Status(429), Call::is_write);
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::image_missing);
    // A report that has become urgent is tried again at once, so the first two tries may be close.
    await_paced_retries(&env, 3, Call::is_write);
    assert!(env.removal_calls().is_empty(), "nothing is removed before its cause and the budget are written");

    env.proxy.inject(Fault::Status(403), Call::is_removal);
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["ImageNotFound"]);
    env.await_event("Pod", &set.runner(0), "StartBlocked", &["ImageNotFound"]);
    await_paced_retries(&env, 2, Call::is_removal);
    assert_eq!(env.gate.count("runner_gate_removals_total", &[]), 0);

    env.proxy.heal();
    env.await_deletion("EphemeralRunner", &set.runner(0));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn after_its_watches_expire_it_learns_what_it_missed() {
    let env = TestEnv::new(&json!({}));
    let set = two_stuck_runners(&env);
    let gone = env.sentinel(kubelet::throttled);
    env.await_report("labelled.runners", &json!({"blocked": 1}));

    env.proxy.inject(Fault::Hold, Call::is_watch);
    env.api.delete("Pod", &gone);
    release(&env, &set);
    // No watch delivers anything, so only a new list can tell.
    let earlier = env.proxy.calls(|_| true).pop().unwrap().at;
    env.proxy.inject(Fault::Expired, Call::is_watch);
    env.proxy.cut_watches();
    await_paced_retries(&env, 4, |call| call.at > earlier && call.is_list());

    env.proxy.heal();
    env.await_metric("runner_gate_blocked_runners", &[("cause", "RegistryThrottled")], 0);
    assert_recovers(&env, &set);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_outlasts_a_restart_of_the_api_server() {
    let cluster = Cluster::private();
    // With a cluster to itself, this is also the test in which it covers all namespaces.
    let env = TestEnv::empty(&cluster, &json!({"namespaces": []}));
    // No proxy here, so that it meets refused connections and broken TLS sessions itself.
    let gate = env.install.serve(&["--lease-duration", "6s"]);
    let set = two_stuck_runners(&env);

    cluster.stop_api_server();
    eventually("it gives up the lead", || gate.count("runner_gate_leader", &[]) == 0);
    assert!(gate.admin.is_ok("/readyz") && gate.https().is_ok("/healthz"));
    cluster.start_api_server();

    release(&env, &set);
    assert_recovers(&env, &set);
    assert_eq!(gate.count("runner_gate_creation_failures_total", &[]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_cluster_without_the_crds_is_quiet_and_they_may_come_later() {
    let cluster = Cluster::bare(&[]);
    let mut env = TestEnv::empty(&cluster, &json!({}));
    env.start(&[]);
    env.barrier();
    assert_eq!(env.gate.count("runner_gate_watches_failing", &[]), 0);
    let mut complaints = env.gate.records();
    complaints.retain(|record| record["level"] == "WARN" || record["level"] == "ERROR");
    assert!(complaints.is_empty(), "{complaints:?}");

    cluster.install_crds();
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::image_missing);
    eventually_within(Duration::from_mins(2), "the runner is removed", || {
        !env.is_intact("EphemeralRunner", &set.runner(0))
    });
    env.await_event("AutoscalingRunnerSet", "linux", "CleanedUp", &["ImageNotFound"]);
}
