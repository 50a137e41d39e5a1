//! Start failures and recoveries become Events, conditions, statuses and metrics.

use serde_json::json;

use super::fakes::{Call, STARTING, STOCK_IMAGE, ScaleSet, TestEnv};
use super::fakes::{condition, kubelet, labelled_pod, runner_with, takes_job};
use crate::support::{eventually, items, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_recovers_within_its_grace_is_untouched() {
    let env = TestEnv::new(&json!({}));
    let troubles = [("throttled", "RegistryThrottled", "429"), ("sub-path", "SubPathFailed", "subPath")];
    let sets = troubles.map(|(name, ..)| ScaleSet::new(&env.api, name, 1, &json!({})));
    sets[0].reconcile(kubelet::throttled);
    sets[1].reconcile(kubelet::sub_path_failed);

    for (set, (pool, cause, evidence)) in sets.iter().zip(troubles) {
        let runner = set.runner(0);
        for (kind, name) in [("Pod", runner.as_str()), ("EphemeralRunner", &runner), ("AutoscalingRunnerSet", pool)] {
            let event = env.await_event(kind, name, "StartBlocked", &[evidence]);
            assert!(text(&event["message"]).starts_with(&format!("{cause}: ")), "{event}");
            assert_eq!(event["type"], "Warning");
        }
        assert_eq!(env.await_condition("Pod", &runner, STARTING, "False")["reason"], cause);
        let status =
            env.await_object("EphemeralRunner", &runner, |it| it["status"]["reason"] == cause)["status"].take();
        assert!(status["phase"].is_null(), "{status}");
        env.await_report(pool, &json!({"blocked": 1, "cause": cause, "causes": {cause: 1}}));
        env.await_condition("RunnerReport", pool, "PodsStarting", "False");
        let labels = [("namespace", env.api.namespace.as_str()), ("pool", pool), ("cause", cause)];
        env.await_metric("runner_gate_blocked_runners", &labels, 1);
    }
    env.barrier();

    for set in &sets {
        let runner = set.runner(0);
        kubelet::start(&env.api, &runner);
        assert_eq!(env.await_event("Pod", &runner, "Recovered", &[])["type"], "Normal");
        assert_eq!(env.await_condition("Pod", &runner, STARTING, "True")["reason"], "Recovered");
        env.await_object("EphemeralRunner", &runner, |it| {
            text(&it["status"]["reason"]).is_empty() && text(&it["status"]["message"]).is_empty()
        });
        env.await_report(&set.name, &json!({"working": 1, "blocked": 0}));
        env.await_condition("RunnerReport", &set.name, "PodsStarting", "True");
        env.await_metric("runner_gate_blocked_runners", &[("pool", &set.name)], 0);
        assert_eq!(env.events("Pod", &runner, "StartBlocked").len(), 1);
    }
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_status_that_arc_wrote_is_kept() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    let runner = set.runner(0);
    env.api.patch_status("EphemeralRunner", &runner, &json!({"reason": "Evicted", "message": "ARC's words"}));
    env.barrier();

    kubelet::throttled(&env.api, &runner);
    env.await_event("EphemeralRunner", &runner, "StartBlocked", &["RegistryThrottled"]);
    kubelet::start(&env.api, &runner);
    env.await_event("Pod", &runner, "Recovered", &[]);
    env.barrier();
    let status = env.api.get("EphemeralRunner", &runner).unwrap()["status"].take();
    assert_eq!((text(&status["reason"]), text(&status["message"])), ("Evicted", "ARC's words"));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failed_pod_is_recorded_even_if_it_is_gone_at_once() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    env.await_report("linux", &json!({"starting": 1}));

    kubelet::command_not_found(&env.api, &set.runner(0));
    env.api.delete("Pod", &set.runner(0));
    env.await_event("AutoscalingRunnerSet", "linux", "StartBlocked", &["StartError", "no such file"]);
    env.await_object("RunnerReport", "linux", |report| {
        let failures = items(&report["status"]["recentFailures"]);
        failures.iter().any(|failure| failure["cause"] == "StartError" && failure["runner"] == set.runner(0))
    });
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_long_message_is_cut_to_fit_an_event() {
    let env = TestEnv::new(&json!({}));
    // With three-byte characters at each offset, one of the cuts falls inside a character.
    for padding in ["a", "aa", "aaa"] {
        env.api.create(&labelled_pod(padding, &json!({})));
        let answer = format!("429 Too Many Requests \u{1b}[2J\n{padding}{}", "語".repeat(2000));
        kubelet::fail_pull(&env.api, padding, &answer);
        let event = env.await_event("Pod", padding, "StartBlocked", &["RegistryThrottled", "語"]);
        let note = text(&event["message"]);
        assert!(note.len() <= 1024 && !note.contains(char::is_control), "{note:?}");
    }
    env.await_report("labelled.runners", &json!({"blocked": 3}));
    let refused = env.proxy.calls(|call| call.code == 422 || call.code == 400);
    assert!(refused.is_empty(), "{refused:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn repeats_on_a_pool_are_one_series_and_then_nothing_is_written() {
    let env = TestEnv::new(&json!({}));
    // No job waits and no runner is unproven, since time alone would then bring news.
    let stock = runner_with(&json!({"image": STOCK_IMAGE}));
    let set = ScaleSet::new(&env.api, "linux", 6, &stock);
    env.api.patch("AutoscalingRunnerSet", "linux", &json!({"spec": {"minRunners": 6}}));
    set.reconcile(|api, pod| if pod.ends_with('5') { takes_job(api, pod) } else { kubelet::throttled(api, pod) });
    ScaleSet::new(&env.api, "healthy", 2, &stock).reconcile(takes_job);
    env.await_report("linux", &json!({"blocked": 5, "busy": 1}));
    env.await_report("healthy", &json!({"busy": 2, "blocked": 0}));
    eventually("the pool's one Event counts every runner", || {
        let events = env.events("AutoscalingRunnerSet", "linux", "StartBlocked");
        if events.len() == 1 && events[0]["series"]["count"] == 5 { Ok(()) } else { Err(json!(events)) }
    });
    let healthy = env.api.get("Pod", "healthy-runner-0").unwrap();
    assert!(condition(&healthy, STARTING).is_null(), "a healthy pod is left as it is");

    // The kubelet tries again, which is no news. Each renewal of the Lease marks two seconds of the watcher's own time.
    let writes = env.proxy.calls(Call::is_write).len();
    kubelet::throttled(&env.api, &set.runner(0));
    let renewals = || env.proxy.calls(|call| call.is_lease() && call.method == "PUT").len();
    let before = renewals();
    eventually("the Lease is renewed six times", || renewals() >= before + 6);
    let later = env.proxy.calls(Call::is_write).split_off(writes);
    assert!(later.is_empty(), "{later:?}");

    // Nor does a new leader say again what has been said.
    env.gate.signal("TERM");
    let successor = env.another_replica(&[]);
    successor.await_watching();
    env.barrier();
    let again = successor.proxy.calls(|call| {
        let call = format!("{} {}", call.path, call.body);
        call.contains("linux") || call.contains("healthy")
    });
    assert!(!again.iter().any(Call::is_write), "{again:?}");
}
