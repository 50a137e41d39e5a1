//! Start failures and recoveries become Events, conditions, statuses and metrics.

use serde_json::json;

use super::cast::{Call, STARTING, ScaleSet, Stage, condition, kubelet, labelled_pod};
use crate::support::{eventually, items, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_recovers_within_its_grace_is_untouched() {
    let stage = Stage::new(&json!({}));
    let troubles = [("throttled", "RegistryThrottled", "429"), ("sub-path", "SubPathFailed", "subPath")];
    let sets = troubles.map(|(name, ..)| ScaleSet::new(&stage.api, name, 1, &json!({})));
    sets[0].reconcile(kubelet::throttled);
    sets[1].reconcile(kubelet::sub_path_failed);

    for (set, (pool, cause, evidence)) in sets.iter().zip(troubles) {
        let runner = set.runner(0);
        for (kind, name) in [("Pod", runner.as_str()), ("EphemeralRunner", &runner), ("AutoscalingRunnerSet", pool)] {
            let event = stage.await_event(kind, name, "StartBlocked", &[evidence]);
            assert!(text(&event["message"]).starts_with(&format!("{cause}: ")), "{event}");
            assert_eq!(event["type"], "Warning");
        }
        assert_eq!(stage.await_condition("Pod", &runner, STARTING, "False")["reason"], cause);
        let status =
            stage.await_object("EphemeralRunner", &runner, |it| it["status"]["reason"] == cause)["status"].take();
        assert!(status["phase"].is_null(), "{status}");
        stage.await_report(pool, &json!({"blocked": 1, "cause": cause, "causes": {cause: 1}}));
        stage.await_condition("RunnerReport", pool, "PodsStarting", "False");
        let labels = [("namespace", stage.api.namespace.as_str()), ("pool", pool), ("cause", cause)];
        stage.await_metric("runner_gate_blocked_runners", &labels, 1);
    }
    stage.barrier();

    for set in &sets {
        let runner = set.runner(0);
        kubelet::start(&stage.api, &runner);
        assert_eq!(stage.await_event("Pod", &runner, "Recovered", &[])["type"], "Normal");
        assert_eq!(stage.await_condition("Pod", &runner, STARTING, "True")["reason"], "Recovered");
        stage.await_object("EphemeralRunner", &runner, |it| {
            text(&it["status"]["reason"]).is_empty() && text(&it["status"]["message"]).is_empty()
        });
        stage.await_report(&set.name, &json!({"working": 1, "blocked": 0}));
        stage.await_condition("RunnerReport", &set.name, "PodsStarting", "True");
        stage.await_metric("runner_gate_blocked_runners", &[("pool", &set.name)], 0);
        assert_eq!(stage.events("Pod", &runner, "StartBlocked").len(), 1);
    }
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_status_that_arc_wrote_is_kept() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    let runner = set.runner(0);
    stage.api.patch_status("EphemeralRunner", &runner, &json!({"reason": "Evicted", "message": "ARC's words"}));
    stage.barrier();

    kubelet::throttled(&stage.api, &runner);
    stage.await_event("EphemeralRunner", &runner, "StartBlocked", &["RegistryThrottled"]);
    kubelet::start(&stage.api, &runner);
    stage.await_event("Pod", &runner, "Recovered", &[]);
    stage.barrier();
    let status = stage.api.get("EphemeralRunner", &runner).unwrap()["status"].take();
    assert_eq!((text(&status["reason"]), text(&status["message"])), ("Evicted", "ARC's words"));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failed_pod_is_recorded_even_if_it_is_gone_at_once() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    stage.await_report("linux", &json!({"starting": 1}));

    kubelet::command_not_found(&stage.api, &set.runner(0));
    stage.api.delete("Pod", &set.runner(0));
    stage.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["StartError", "no such file"]);
    stage.await_object("RunnerReport", "linux", |report| {
        let failures = items(&report["status"]["recentFailures"]);
        failures.iter().any(|failure| failure["cause"] == "StartError" && failure["runner"] == set.runner(0))
    });
    stage.barrier();
    assert_eq!(stage.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_long_message_is_cut_to_fit_an_event() {
    let stage = Stage::new(&json!({}));
    // With three-byte characters at each offset, one of the cuts falls inside a character.
    for padding in ["a", "aa", "aaa"] {
        stage.api.create(&labelled_pod(padding, &json!({})));
        let answer = format!("429 Too Many Requests \u{1b}[2J\n{padding}{}", "語".repeat(2000));
        kubelet::fail_pull(&stage.api, padding, &answer);
        let event = stage.await_event("Pod", padding, "StartBlocked", &["RegistryThrottled", "語"]);
        let note = text(&event["message"]);
        assert!(note.len() <= 1024 && !note.contains(char::is_control), "{note:?}");
    }
    stage.await_report("labelled.runners", &json!({"blocked": 3}));
    let refused = stage.proxy.calls(|call| call.code == 422 || call.code == 400);
    assert!(refused.is_empty(), "{refused:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn repeats_on_a_pool_are_one_series_and_then_nothing_is_written() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 5, &json!({}));
    set.reconcile(kubelet::throttled);
    ScaleSet::new(&stage.api, "healthy", 2, &json!({})).reconcile(kubelet::start);
    stage.await_report("linux", &json!({"blocked": 5}));
    stage.await_report("healthy", &json!({"working": 2, "blocked": 0}));
    eventually("the pool's one Event counts every runner", || {
        let events = stage.events("AutoscalingRunnerSet", "linux", "StartBlocked");
        if events.len() == 1 && events[0]["series"]["count"] == 5 { Ok(()) } else { Err(json!(events)) }
    });
    let healthy = stage.api.get("Pod", "healthy-runner-0").unwrap();
    assert!(condition(&healthy, STARTING).is_null(), "a healthy pod is left as it is");

    // The kubelet tries again, which is no news. Each renewal of the Lease marks two seconds of the watcher's own time.
    let writes = stage.proxy.calls(Call::is_write).len();
    kubelet::throttled(&stage.api, &set.runner(0));
    let renewals = || stage.proxy.calls(|call| call.is_lease() && call.method == "PUT").len();
    let before = renewals();
    eventually("the Lease is renewed six times", || renewals() >= before + 6);
    let later = stage.proxy.calls(Call::is_write).split_off(writes);
    assert!(later.is_empty(), "{later:?}");

    // Nor does a new leader say again what has been said.
    stage.gate.signal("TERM");
    let successor = stage.another_replica(&[]);
    successor.await_watching();
    stage.barrier();
    let again = successor.proxy.calls(|call| {
        let call = format!("{} {}", call.path, call.body);
        call.contains("linux") || call.contains("healthy")
    });
    assert!(!again.iter().any(Call::is_write), "{again:?}");
}
