//! The model can do what the real ARC and kubelet were recorded doing.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::scenario::LENGTH;
use super::world::World;
use crate::model::json::Json;

/// Those of the recordings that the model has the faults for.
const RECORDINGS: [&str; 9] = [
    "healthy-scaling",
    "healthy-changes",
    "cannot-start",
    "controller-down",
    "evicted-at-once",
    "evicted-in-a-job",
    "killed-in-a-job",
    "runner-exits-0",
    "runner-exits-1",
];

/// What the watcher can tell a runner or its pod by. `None` for other objects.
fn state(is_deletion: bool, object: &Value) -> Option<String> {
    let status = &object["status"];
    let own = match object["kind"].text() {
        "EphemeralRunner" if status["jobId"].is_string() => "runner with a job",
        "EphemeralRunner" if status["failures"].as_object().is_some_and(|pods| !pods.is_empty()) => "retried runner",
        "EphemeralRunner" if status["runnerId"].as_u64() > Some(0) => "registered runner",
        "EphemeralRunner" => "new runner",
        "Pod" if object["metadata"]["labels"]["actions-ephemeral-runner"].is_string() => {
            let state = &status["containerStatuses"][0]["state"];
            match (state["waiting"]["reason"].text(), state["terminated"]["exitCode"].as_u64()) {
                _ if state["running"].is_object() => "running pod",
                (_, Some(0)) => "pod that exited with 0",
                (_, Some(_)) => "failed pod",
                ("" | "ContainerCreating", None) => "starting pod",
                _ => "stuck pod",
            }
        }
        _ => return None,
    };
    let is_deleting = object["metadata"]["deletionTimestamp"].is_string();
    Some(if is_deletion { "gone".to_owned() } else { format!("{}{own}", if is_deleting { "deleted " } else { "" }) })
}

/// One line of a trace.
pub fn describe(is_deletion: bool, object: &Value) -> String {
    let other =
        || format!("{} {} {}", object["reason"].text(), object["spec"]["replicas"], object["status"]["phase"].text());
    format!("{} {}", object["metadata"]["name"].text(), state(is_deletion, object).unwrap_or_else(other))
}

fn transitions(changes: impl Iterator<Item = (bool, Value)>) -> BTreeSet<(String, String)> {
    let mut last: HashMap<String, String> = HashMap::new();
    let steps = changes.filter_map(|(is_deletion, object)| {
        let to = state(is_deletion, &object)?;
        Some((last.insert(object["metadata"]["uid"].owned(), to.clone()).unwrap_or_default(), to))
    });
    steps.filter(|(from, to)| from != to).collect()
}

#[test]
fn every_recorded_step_of_a_runner_or_its_pod_happens_in_the_model_too() {
    let recorded = RECORDINGS.iter().flat_map(|name| {
        let path = crate::reconcile::tests::data(&format!("recordings/arc-0.14.2/{name}.jsonl"));
        let text = std::fs::read_to_string(path).unwrap();
        let changes = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        transitions(changes.map(|mut change| (change["type"] == "DELETED", change["object"].take())))
    });
    let mut missing: BTreeSet<(String, String)> = recorded.collect();
    assert!(missing.len() > 20);
    for seed in 0..200 {
        let mut world = World::new(seed);
        world.transcript = Some(Vec::new());
        world.is_watched = false;
        while world.now < LENGTH {
            world.tick();
        }
        missing = &missing - &transitions(world.transcript.into_iter().flatten());
        if missing.is_empty() {
            return;
        }
    }
    panic!("the model never does this: {missing:#?}");
}
