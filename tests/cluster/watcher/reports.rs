//! The RunnerReport: what it shows, and what happens when someone edits or deletes it.

use serde_json::json;

use super::cast::{ScaleSet, Stage, kubelet, mount_without_volume};
use crate::support::{Cluster, eventually, items, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn pools_from_before_the_install_get_a_report_that_kubectl_shows() {
    let cluster = Cluster::shared();
    let mut stage = Stage::empty(&cluster, &json!({}));
    ScaleSet::new(&stage.api, "broken", 0, &mount_without_volume());
    ScaleSet::new(&stage.api, "healthy", 1, &json!({})).reconcile(kubelet::start);
    ScaleSet::new(&stage.api, "throttled", 2, &json!({})).reconcile(kubelet::throttled);
    stage.start(&[]);

    let verdict = stage.await_condition("RunnerReport", "broken", "TemplateValid", "False");
    assert!(text(&verdict["message"]).contains("spec.template.spec.containers[0].volumeMounts[0].name"), "{verdict}");
    stage.await_condition("RunnerReport", "healthy", "TemplateValid", "True");
    let report = stage.await_report("throttled", &json!({"blocked": 2}));
    let pool = stage.api.get("AutoscalingRunnerSet", "throttled").unwrap();
    assert_eq!(report["metadata"]["ownerReferences"][0]["uid"], pool["metadata"]["uid"]);
    assert_eq!(stage.api.list("RunnerReport").len(), 3);

    let table =
        String::from_utf8(cluster.kubectl(&["get", "runnerreports", "-n", &stage.api.namespace]).stdout).unwrap();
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
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 5, &json!({}));
    stage.churn_until_paused(&set);
    let await_restored = || {
        stage.await_object("RunnerReport", "linux", |report| {
            report["status"]["blocked"] == 5 && items(&report["status"]["budget"]["awaiting"]).len() == 3
        });
        stage.await_condition("RunnerReport", "linux", "CleanupPaused", "True");
    };

    stage.api.patch_status("RunnerReport", "linux", &json!({"blocked": 77, "conditions": [], "budget": null}));
    await_restored();
    stage.api.delete("RunnerReport", "linux");
    await_restored();
    stage.churn_until_paused(&set);
    assert_eq!(set.deregistered(), 3);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_new_leader_copes_with_a_budget_that_makes_no_sense() {
    let stage = Stage::new(&json!({}));
    let set = ScaleSet::new(&stage.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::creating);
    stage.await_report("linux", &json!({"starting": 1}));
    stage.gate.signal("TERM");
    stage.gate.wait();

    let far = "9999-12-30T00:00:00Z";
    let budget = json!({"attempts": 2_000_000_000, "lastRemoval": far, "recent": vec![far; 200]});
    stage.api.patch_status("RunnerReport", "linux", &json!({"budget": budget}));
    let successor = stage.another_replica(&[]);
    successor.await_watching();
    kubelet::image_missing(&stage.api, &set.runner(0));
    stage.await_report("linux", &json!({"cause": "ImageNotFound"}));
    stage.barrier();
    eventually("no time in the budget lies in the future", || {
        let budget = stage.api.get("RunnerReport", "linux").unwrap()["status"]["budget"].to_string();
        if budget.contains("9999") { Err(budget) } else { Ok(()) }
    });
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pool_that_is_made_anew_gets_a_report_of_its_own() {
    let stage = Stage::new(&json!({}));
    ScaleSet::new(&stage.api, "linux", 0, &mount_without_volume());
    stage.await_condition("RunnerReport", "linux", "TemplateValid", "False");

    // No garbage collector runs here, so the old report is still there, as it may be for a moment anywhere.
    for kind in ["EphemeralRunnerSet", "AutoscalingRunnerSet"] {
        stage.api.delete(kind, "linux");
    }
    ScaleSet::new(&stage.api, "linux", 0, &json!({}));
    let uid = stage.api.get("AutoscalingRunnerSet", "linux").unwrap()["metadata"]["uid"].take();
    stage.await_object("RunnerReport", "linux", |report| report["metadata"]["ownerReferences"][0]["uid"] == uid);
    stage.await_condition("RunnerReport", "linux", "TemplateValid", "True");
}
