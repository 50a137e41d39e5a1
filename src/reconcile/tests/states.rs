//! The situations of `tests/data/states`, most of which come from public bug reports.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::simulation::{Simulation, assert_mentions};
use crate::model::diagnosis::State;
use crate::model::json::Json;
use crate::model::observed::EventReason;

/// Creates a file's objects as the API server would, and two seconds later deletes those that ask for that.
pub fn play(name: &str) -> Simulation {
    let now: Timestamp = "2026-12-25T12:00:00Z".parse().unwrap();
    let text = std::fs::read_to_string(super::data(&format!("states/{name}.yaml"))).unwrap();
    let ago = now - SignedDuration::from_hours(3);
    let text = text.replace("@now", &now.to_string()).replace("@ago", &ago.to_string()).replace("@ns", name);
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let uid = |kind: &Value, name: &Value| json!(format!("{}/{}", kind.text(), name.text()));
    let mut simulation = Simulation::new("{}", now);
    for object in &mut objects {
        let metadata = json!({"namespace": name, "creationTimestamp": now, "uid": uid(&object["kind"], &object["metadata"]["name"])});
        json_patch::merge(&mut object["metadata"], &metadata);
        for pointer in ["/metadata/ownerReferences/0", "/involvedObject"] {
            if let Some(other) = object.pointer_mut(pointer) {
                other["uid"] = uid(&other["kind"], &other["name"]);
            }
        }
        simulation.put(object);
    }
    simulation.run_for(2);
    for object in &mut objects {
        let grace = if object["kind"] == "Pod" { 30 } else { 0 };
        let due = simulation.now + SignedDuration::from_secs(grace);
        match object["metadata"]["annotations"]["play/then"].as_str() {
            Some("force") => simulation.delete(object),
            Some(_) => {
                let deletion = json!({"deletionTimestamp": due, "deletionGracePeriodSeconds": grace});
                json_patch::merge(&mut object["metadata"], &deletion);
                simulation.put(object);
            }
            None => {}
        }
    }
    simulation
}

/// The causes that `why` gives for the pool and its runners, each with its evidence.
fn causes(simulation: &Simulation) -> HashMap<&'static str, String> {
    let (view, _) = simulation.why("ci");
    let all = view.causes.iter().chain(view.blocked().map(|(_, diagnosis)| diagnosis));
    all.map(|diagnosis| (diagnosis.cause.name(), diagnosis.message())).collect()
}

#[test]
fn each_state_gets_its_cause_in_time() {
    // The seconds after which it must be known, and words of its evidence.
    let expected = [
        ("deregistration-blocked-secret-gone", 60, "DeregistrationStalled", "has not deregistered"),
        ("dind-container-dies-runner-waits", 0, "SidecarExited", "container dind"),
        ("failed-runner-that-had-a-job", 0, "RunnerFailed", "TooManyPodFailures"),
        ("init-never-finishes", 0, "InitStalled", "30 minutes"),
        ("listener-crash-loop", 0, "ListenerFailing", "exited with 1"),
        ("node-full-out-of-pods", 0, "RejectedByNode", "OutOfpods"),
        ("pod-terminating-on-dead-node", 60, "NodeLost", "on node n1"),
        ("runner-exits-0-without-a-job", 0, "RunnerExitedEarly", "without a job"),
        ("runner-exits-at-once", 0, "RunnerExitedEarly", "exited with 1"),
        ("runner-oom-killed", 0, "RunnerOutOfMemory", "memory"),
        ("runner-running-but-pod-gone", 0, "RunnerCrashed", "its pod is gone"),
        ("scale-set-deleted-on-version-mismatch", 60, "ControllerStalled", "0.13.1"),
        ("scale-set-outdated-phase", 0, "RunnerOutdated", "Outdated"),
        ("scale-set-without-listener", 120, "ScaleSetNotRegistered", "not registered"),
        ("work-claim-not-provisioned", 0, "VolumeNotProvisioned", "storageclass"),
    ];
    for (name, seconds, cause, words) in expected {
        let mut simulation = play(name);
        simulation.run_for(seconds);
        let found = causes(&simulation);
        assert_mentions(found.get(cause).unwrap_or_else(|| panic!("{name}: {found:?}")), &[words]);
        simulation.run_for(300);
        assert!(
            simulation.warnings().iter().any(|warning| warning.starts_with(cause)),
            "{name}: {:?}",
            simulation.warnings()
        );
    }
    let tested_elsewhere = ["kueue-local-queue-missing", "mount-error-long-past", "node-on-its-way"];
    let mut names: Vec<&str> = expected.iter().map(|(name, ..)| *name).chain(tested_elsewhere).collect();
    names.sort_unstable();
    assert_eq!(super::stems("states"), names);
}

#[test]
fn only_a_dead_pod_or_a_failed_runner_that_its_controller_leaves_is_removed() {
    for name in super::stems("states").iter().filter(|name| *name != "node-on-its-way") {
        let mut simulation = play(name);
        simulation.run_for(2 * 3600);
        let is_left = ["failed-runner-that-had-a-job", "node-full-out-of-pods"].contains(&name.as_str());
        assert_eq!(simulation.removed.len(), usize::from(is_left), "{name}");
    }
}

#[test]
fn a_mount_error_that_is_long_past_is_no_cause() {
    let simulation = play("mount-error-long-past");
    assert!(matches!(simulation.why("ci").0.runners[0].state, State::Starting(_)));
}

#[test]
fn a_pod_waits_ten_minutes_for_a_node_that_is_on_its_way() {
    let mut simulation = play("node-on-its-way");
    simulation.run_for(590);
    let State::Starting(wait) = &simulation.why("ci").0.runners[0].state else { panic!("{:?}", causes(&simulation)) };
    assert_eq!(wait.reason, "a node is on its way");
    assert_eq!(simulation.told(EventReason::StartBlocked), [""; 0]);
    simulation.run_for(20);
    assert_mentions(&simulation.told(EventReason::StartBlocked).concat(), &["Unschedulable", "over 10 minutes"]);
}
