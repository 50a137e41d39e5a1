//! The situations of `tests/data/states`, most of which come from public bug reports.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::simulation::{Simulation, assert_mentions};
use crate::model::diagnosis::State;
use crate::model::json::Json;
use crate::model::observed::EventReason;
use crate::reconcile::Role;

/// Creates a file's objects as the API server would, as old as they ask to be. Two seconds later it deletes those that ask
/// for that. If `is_watched`, a watcher starts once they exist.
fn create(name: &str, is_watched: bool) -> Simulation {
    let now: Timestamp = "2026-12-25T12:00:00Z".parse().unwrap();
    let earlier = |seconds: &Value| now - SignedDuration::from_secs(seconds.text().parse().unwrap_or_default());
    let text = std::fs::read_to_string(super::data(&format!("states/{name}.yaml"))).unwrap();
    let text = text.replace("@now", &now.to_string()).replace("@ago", &earlier(&json!("10800")).to_string());
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text.replace("@ns", name)).unwrap();
    let uid = |kind: &Value, name: &Value| json!(format!("{}/{}", kind.text(), name.text()));
    let mut simulation = Simulation::new("presets: [gitlab, buildkite]", now);
    simulation.role = if is_watched { simulation.role } else { Role::Standby };
    for object in &mut objects {
        let (notes, own) =
            (object["metadata"]["annotations"].clone(), uid(&object["kind"], &object["metadata"]["name"]));
        let metadata = json!({"namespace": name, "creationTimestamp": earlier(&notes["play/age"]), "uid": own});
        json_patch::merge(&mut object["metadata"], &metadata);
        let status = object["status"].to_string().replace(&now.to_string(), &earlier(&notes["play/shift"]).to_string());
        object["status"] = serde_json::from_str(&status).unwrap();
        for pointer in ["/metadata/ownerReferences/0", "/involvedObject"] {
            if let Some(other) = object.pointer_mut(pointer) {
                other["uid"] = uid(&other["kind"], &other["name"]);
            }
        }
        simulation.logs.insert(own.owned(), notes["play/log"].as_str().map(str::to_owned));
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

pub fn play(name: &str) -> Simulation {
    create(name, true)
}

/// The causes that `why` gives for the pool and its runners, each with its evidence and advice.
fn causes(simulation: &Simulation) -> HashMap<&'static str, String> {
    let (view, _) = simulation.why(&simulation.only_pool());
    let all = view.blocked().map(|(_, diagnosis)| diagnosis).chain(&view.causes);
    all.map(|diagnosis| (diagnosis.cause.name(), format!("{} {}", diagnosis.message(), diagnosis.advice()))).collect()
}

/// Each state with the seconds after which its cause must be known, words of its evidence or advice, and whether the
/// pool is ready then. That is left open where the state has no listener.
const EXPECTED: &[(&str, i64, &str, &str, Option<bool>)] = &[
    (
        "buildkite-agent-outlives-checkout",
        0,
        "SidecarExited",
        "checkout: exited with 1 (Error), while agent keeps",
        Some(true),
    ),
    ("buildkite-job-over-quota", 0, "QuotaExceeded", "exceeded quota", Some(true)),
    ("deregistration-blocked-secret-gone", 60, "DeregistrationStalled", "has not deregistered", None),
    ("dind-container-dies-runner-waits", 0, "SidecarExited", "container dind", Some(false)),
    ("failed-runner-that-had-a-job", 0, "RunnerFailed", "TooManyPodFailures", Some(false)),
    ("gitlab-build-out-of-memory", 0, "RunnerOutOfMemory", "container build", Some(true)),
    ("idle-runners-while-jobs-wait", 0, "JobsNotTaken", "Delete the idle EphemeralRunners", Some(false)),
    ("init-never-finishes", 0, "InitStalled", "30 minutes", Some(false)),
    ("listener-crash-loop", 0, "ListenerFailing", "exited with 1", Some(false)),
    (
        "listener-names-deleted-runner-set",
        0,
        "ListenerFailing",
        "EphemeralRunnerSet ci-old, which is gone",
        Some(false),
    ),
    ("listener-on-dead-node", 0, "ListenerFailing", "delete pod ci-59c55455-listener --force", Some(false)),
    ("listener-waits-for-idle-runners", 0, "ListenerAbsent", "Delete the idle EphemeralRunners", Some(false)),
    ("node-full-out-of-pods", 0, "RejectedByNode", "OutOfpods", Some(false)),
    ("orphan-listener-beside-good-one", 0, "ListenerFailing", "delete autoscalinglistener ci-754b578d", Some(true)),
    ("outdated-on-latest-image", 0, "RunnerOutdated", "already latest", Some(false)),
    ("pod-recreated-for-spent-runner", 0, "RunnerSpent", "job \"build\"", Some(true)),
    ("pod-terminating-on-dead-node", 60, "NodeLost", "on node n1", None),
    ("runner-exits-0-without-a-job", 10, "RunnerExitedEarly", "without a job", Some(false)),
    ("runner-exits-at-once", 0, "RunnerExitedEarly", "exited with 1", Some(false)),
    ("runner-oom-killed", 0, "RunnerOutOfMemory", "memory", None),
    ("runner-running-but-pod-gone", 0, "RunnerCrashed", "its pod is gone", None),
    ("scale-set-deleted-on-version-mismatch", 60, "ControllerStalled", "0.13.1", Some(false)),
    ("scale-set-outdated-phase", 0, "RunnerOutdated", "Outdated", Some(false)),
    ("scale-set-without-listener", 120, "ScaleSetNotRegistered", "not registered", Some(false)),
    (
        "tekton-stuck-resolving",
        0,
        "StartStalled",
        "(ResolvingTaskRef) Look at the run's ResolutionRequests",
        Some(true),
    ),
    ("webhook-strips-sidecar-policy", 0, "InvalidPod", "a mutating webhook has changed the pod", Some(false)),
    ("work-claim-not-provisioned", 0, "VolumeNotProvisioned", "storageclass", Some(false)),
];

#[test]
fn each_state_gets_its_cause_in_time_from_why_alone_and_from_the_watcher() {
    for ((name, seconds, cause, words, ready), is_watched) in EXPECTED.iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut simulation = create(name, is_watched);
        simulation.run_for(seconds + if is_watched { 10 } else { 0 });
        let (found, pool) = (causes(&simulation), simulation.only_pool());
        assert_mentions(found.get(cause).unwrap_or_else(|| panic!("{name}: {found:?}")), &[words]);
        let said = simulation.why(&pool).1.readiness().unwrap();
        assert!(ready.is_none() || said.ready == *ready, "{name}, {is_watched}: {said:?}");
        if is_watched {
            assert!(ready.is_none() || simulation.status(&pool).readiness().unwrap().reason == said.reason, "{name}");
            simulation.run_for(300);
            let is_told = simulation.warnings().iter().any(|warning| warning.starts_with(cause));
            assert!(is_told || simulation.status(&pool).pool_causes.contains_key(*cause), "{name}");
        }
    }
    let tested_elsewhere = [
        "kueue-local-queue-missing",
        "mount-error-long-past",
        "node-on-its-way",
        "runner-hangs-after-its-job",
        "warm-runners-idle",
        "workflow-pod-evicted",
    ];
    let mut names: Vec<&str> = EXPECTED.iter().map(|(name, ..)| *name).chain(tested_elsewhere).collect();
    names.sort_unstable();
    assert_eq!(super::stems("states"), names);
}

#[test]
fn only_a_dead_pod_or_a_failed_runner_that_its_controller_leaves_is_removed() {
    for name in super::stems("states").iter().filter(|name| *name != "node-on-its-way") {
        let mut simulation = play(name);
        simulation.run_for(2 * 3600);
        let is_left = ["failed-runner-that-had-a-job", "node-full-out-of-pods", "webhook-strips-sidecar-policy"]
            .contains(&name.as_str());
        assert_eq!(simulation.removed.len(), usize::from(is_left), "{name}");
    }
}

#[test]
fn warm_runners_and_a_long_job_are_no_fault() {
    for name in ["warm-runners-idle", "runner-hangs-after-its-job"] {
        let mut simulation = play(name);
        simulation.run_for(3600);
        assert_eq!((simulation.verdicts.len(), simulation.ready("ci").as_str()), (1, "True Ready"), "{name}");
        assert_eq!(simulation.warnings(), [""; 0], "{name}");
    }
}

#[test]
fn a_job_that_is_lost_with_a_pod_other_than_a_scale_sets_runner_is_interrupted() {
    for (name, words) in [
        ("workflow-pod-evicted", &["RunnerEvicted", "job \"build\"", "protect-jobs"][..]),
        ("gitlab-build-out-of-memory", &["RunnerOutOfMemory"]),
    ] {
        let mut simulation = play(name);
        simulation.run_for(60);
        assert_mentions(&simulation.told(EventReason::JobInterrupted).concat(), words);
        assert_eq!(
            (simulation.warnings().len(), simulation.ready(&simulation.only_pool()).as_str()),
            (1, "True Ready")
        );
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
