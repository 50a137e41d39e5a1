//! The RunnerReport: what it shows, and what happens when someone edits or deletes it.

use serde_json::{Value, json};

use super::fakes::{Reader, ScaleSet, TestEnv, assert_has, kubelet, mount_without_volume, owned_by, seconds_ago};
use crate::support::{Cluster, eventually, items, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn pools_from_before_the_install_get_a_report_that_kubectl_shows() {
    let cluster = Cluster::shared();
    let mut env = TestEnv::empty(&cluster, &json!({}));
    ScaleSet::new(&env.api, "broken", 0, &mount_without_volume());
    ScaleSet::new(&env.api, "healthy", 1, &json!({})).reconcile(kubelet::start);
    ScaleSet::new(&env.api, "throttled", 2, &json!({})).reconcile(kubelet::throttled);
    env.start(&[]);

    let verdict = env.await_condition("RunnerReport", "broken", "TemplateValid", "False");
    assert!(text(&verdict["message"]).contains("spec.template.spec.containers[0].volumeMounts[0].name"), "{verdict}");
    env.await_condition("RunnerReport", "healthy", "TemplateValid", "True");
    let report = env.await_report("throttled", &json!({"blocked": 2}));
    let pool = env.api.get("AutoscalingRunnerSet", "throttled").unwrap();
    assert_eq!(report["metadata"]["ownerReferences"][0]["uid"], pool["metadata"]["uid"]);
    assert_eq!(env.api.list("RunnerReport").len(), 3);

    let table = String::from_utf8(cluster.kubectl(&["get", "runnerreports", "-n", &env.api.namespace]).stdout).unwrap();
    let row = |name: &str| table.lines().find(|row| row.starts_with(name)).unwrap_or_default().split_whitespace();
    assert!(
        row("throttled").any(|cell| cell == "RegistryThrottled") && row("throttled").any(|cell| cell == "2"),
        "{table}"
    );
    assert!(row("broken").any(|cell| cell == "False"), "{table}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn editing_or_deleting_a_report_does_not_lift_a_pause() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 5, &json!({}));
    env.churn_until_paused(&set);
    let await_restored = || {
        env.await_object("RunnerReport", "linux", |report| {
            report["status"]["blocked"] == 5 && items(&report["status"]["budget"]["awaiting"]).len() == 3
        });
        env.await_condition("RunnerReport", "linux", "CleanupPaused", "True");
    };

    env.api.patch_status("RunnerReport", "linux", &json!({"blocked": 77, "conditions": [], "budget": null}));
    await_restored();
    env.api.delete("RunnerReport", "linux");
    await_restored();
    env.churn_until_paused(&set);
    assert_eq!(set.deregistered(), 3);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_new_leader_copes_with_a_budget_that_makes_no_sense() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    env.await_report("linux", &json!({"starting": 1}));
    env.gate.signal("TERM");
    env.gate.wait();

    let far = "9999-12-30T00:00:00Z";
    let budget = json!({"attempts": 2_000_000_000, "lastRemoval": far, "recent": vec![far; 200]});
    env.api.patch_status("RunnerReport", "linux", &json!({"budget": budget}));
    let successor = env.another_replica(&[]);
    successor.await_watching();
    kubelet::image_missing(&env.api, &set.runner(0));
    env.await_report("linux", &json!({"cause": "ImageNotFound"}));
    env.barrier();
    eventually("no time in the budget lies in the future", || {
        let budget = env.api.get("RunnerReport", "linux").unwrap()["status"]["budget"].to_string();
        if budget.contains("9999") { Err(budget) } else { Ok(()) }
    });
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pool_that_is_made_anew_gets_a_report_of_its_own() {
    let env = TestEnv::new(&json!({}));
    ScaleSet::new(&env.api, "linux", 0, &mount_without_volume());
    env.await_condition("RunnerReport", "linux", "TemplateValid", "False");

    // No garbage collector runs here, so the old report is still there, as it may be for a moment anywhere.
    for kind in ["EphemeralRunnerSet", "AutoscalingRunnerSet"] {
        env.api.delete(kind, "linux");
    }
    ScaleSet::new(&env.api, "linux", 0, &json!({}));
    let uid = env.api.get("AutoscalingRunnerSet", "linux").unwrap()["metadata"]["uid"].take();
    env.await_object("RunnerReport", "linux", |report| report["metadata"]["ownerReferences"][0]["uid"] == uid);
    env.await_condition("RunnerReport", "linux", "TemplateValid", "True");
}

/// A status with every field that release 0.2 stores, of a pool whose runners and listeners have failed a moment ago.
fn status_of_release_0_2(managed_by: &str) -> Value {
    // What that release makes of the tests' template. With any other, an upgrade would lift a pause of clean-up.
    const FINGERPRINT: &str = "587a236479c06fd3";
    let (earlier, lately) = (seconds_ago(600), seconds_ago(5));
    let failures = |cause: &str, name: &str| {
        json!({
            "count": 4, "cause": cause, "message": format!("{name}: exited with 1"), "runners": [name],
            "since": earlier, "last": lately, "lastCreated": lately, "lifetimeSeconds": 2,
        })
    };
    let removal = json!({"at": lately, "family": "a", "createdFrom": earlier, "excluded": ["b"], "replacement": "c"});
    json!({
        "conditions": [{
            "type": "Ready", "status": "False", "reason": "ListenerFailing", "message": "it fails",
            "lastTransitionTime": earlier,
        }],
        "working": 0, "starting": 1, "queued": 0, "blocked": 1,
        "cause": "ListenerFailing", "message": "it fails", "causes": {"RunnerExitedEarly": 1},
        "recentFailures": [{"time": lately, "runner": "gone", "cause": "RunnerExitedEarly", "message": "exited with 1"}],
        "cleanup": {"mode": "act", "removalsPerMinute": {"pool": 10, "total": 30}, "grace": {"ImageNotFound": "5m"}},
        "budget": {"template": FINGERPRINT, "awaiting": [removal], "attempts": 1, "lastRemoval": lately, "recent": [lately]},
        "poolCauses": {"ListenerFailing": "it fails"},
        "suspected": {"ListenerAbsent": earlier},
        "failingRunners": failures("RunnerExitedEarly", "gone"),
        "failingListeners": failures("ListenerFailing", "linux-listener"),
        "listenerNamespace": "arc-systems", "checkedTemplate": FINGERPRINT, "managedBy": managed_by,
    })
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_report_of_release_0_2_opens_whole() {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({}));
    ScaleSet::new(&env.api, "linux", 1, &json!({}));
    let spec = json!({"system": "scaleSets", "kind": "AutoscalingRunnerSet", "name": "linux"});
    let report = json!({"kind": "RunnerReport", "metadata": {"name": "linux"}, "spec": spec});
    let uid =
        env.api.create(&owned_by(&env.api.get("AutoscalingRunnerSet", "linux").unwrap(), report))["metadata"]["uid"]
            .take();
    let old = status_of_release_0_2(&format!("{}/{}", env.install.home.namespace, env.install.name));
    assert_eq!(env.api.patch_status("RunnerReport", "linux", &old)["status"], old, "the CRD prunes nothing");

    env.start(&[]);
    let report = env.await_object("RunnerReport", "linux", |report| report["status"]["template"].is_object());
    let new = &report["status"];
    assert_eq!(report["metadata"]["uid"], uid);
    for field in ["/recentFailures", "/failingRunners", "/failingListeners", "/budget"] {
        assert_eq!(new.pointer(field), old.pointer(field), "{field}");
    }
    let ready = env.await_condition("RunnerReport", "linux", "Ready", "False");
    assert_eq!(ready["lastTransitionTime"], old["conditions"][0]["lastTransitionTime"], "the outage goes on");
    assert_has(
        &Reader::new(&env.api, &["*"]).text(&[]),
        &["NOT READY: ListenerFailing", "linux-listener: exited with 1"],
    );
}
