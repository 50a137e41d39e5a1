//! Nothing is removed before its grace has passed on the API server's clock, or after a step forward.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::fixtures::merged;
use super::simulation::Simulation;

const GRACE: i64 = 300;
const NOT_FOUND: &str = "failed to pull and unpack image \"runner:1\": runner:1: not found";

fn later(time: Timestamp, seconds: i64) -> Timestamp {
    time + SignedDuration::from_secs(seconds)
}

/// A labelled pod with a native sidecar, an init container and the runner, whose states are given in that order.
fn labelled_pod(simulation: &Simulation, states: [&Value; 3], restarts: u32) -> Value {
    let fields = json!({
        "metadata": {"labels": {"runner-gate.io/runner": "true"}},
        "spec": {
            "restartPolicy": "Never", "nodeName": "n1", "containers": [{"name": "runner", "image": "runner:1"}],
            "initContainers": [{"name": "proxy", "restartPolicy": "Always"}, {"name": "build"}],
        },
        "status": {
            "phase": "Pending", "containerStatuses": [{"name": "runner", "state": states[2]}],
            "initContainerStatuses": [
                {"name": "proxy", "state": states[0], "restartCount": restarts}, {"name": "build", "state": states[1]},
            ],
        },
    });
    simulation.object("v1", "Pod", "a", &fields)
}

/// A pull fails, and in half of the histories a later one gets some way. Returns when the runner was removed, and when the
/// steps were seen, in seconds after the failure.
fn failing_pull(seed: u64) -> (Option<i64>, Vec<i64>) {
    let mut random = Rng::with_seed(seed);
    let mut simulation = Simulation::with_scale_set("{}");
    let (_, pod) = simulation.add_runner("a", "Pending", &json!({"waiting": {"reason": "ContainerCreating"}}));
    simulation.run_for(random.i64(0..500));
    let (failed, skew) = (simulation.now, random.i64(-3600..=3600));

    let mut steps = vec![(0, "Pulling"), (0, "Failed"), (1, "BackOff"), (9, "BackOff")];
    let retry = random.i64(10..GRACE - 10);
    let pulled = retry + random.i64(1..900);
    let forward = [(retry, "Pulling"), (pulled, "Pulled"), (pulled + 1, "Created"), (pulled + 2, "Started")];
    steps.extend(forward.into_iter().take(if random.bool() { random.usize(1..=4) } else { 0 }));
    // Each write reaches the API server, and so us, up to 8 s late.
    let mut writes: Vec<(i64, Value)> = Vec::new();
    for (index, (second, reason)) in steps.iter().enumerate() {
        let arrives = second + random.i64(0..8);
        let message =
            if *reason == "Failed" { format!("Failed to pull image \"runner:1\": {NOT_FOUND}") } else { String::new() };
        let fields = json!({
            "metadata": {"creationTimestamp": later(failed, arrives)}, "reason": reason, "message": message,
            "involvedObject": {"uid": pod["metadata"]["uid"], "fieldPath": "spec.containers{runner}"},
            "firstTimestamp": later(failed, second + skew), "lastTimestamp": later(failed, second + skew),
        });
        writes.push((arrives, simulation.object("v1", "Event", &format!("e{index}"), &fields)));
    }
    let state = json!({"waiting": {"reason": "ErrImagePull", "message": NOT_FOUND}});
    writes.push((
        random.i64(0..8),
        merged(pod, &json!({"status": {"containerStatuses": [{"name": "runner", "state": state}]}})),
    ));
    writes.sort_by_key(|(arrives, _)| *arrives);
    for (version, (arrives, object)) in writes.into_iter().enumerate() {
        simulation.run_until(later(failed, arrives));
        simulation.put(&merged(object, &json!({"metadata": {"resourceVersion": (version + 1).to_string()}})));
        if random.u8(..8) == 0 {
            simulation.restart();
        }
    }
    simulation.run_for(GRACE + 20);
    let removed = simulation.removed.first().map(|(at, _)| at.duration_since(failed).as_secs());
    (removed, steps[4..].iter().map(|(second, _)| *second).collect())
}

#[test]
fn whatever_the_order_and_the_nodes_clock_a_runner_gets_its_grace_and_its_next_step() {
    let mut counts = [0; 2];
    for seed in 0..400 {
        let (removed, steps) = failing_pull(seed);
        counts[usize::from(steps.is_empty())] += 1;
        match removed {
            Some(second) => {
                assert!(
                    steps.is_empty() && (GRACE..GRACE + 20).contains(&second),
                    "seed {seed}: {second} s, {steps:?}"
                );
            }
            None => assert!(!steps.is_empty(), "seed {seed}: a runner that got no further was kept"),
        }
    }
    assert!(counts.iter().all(|count| *count > 100), "{counts:?}");
}

#[test]
fn a_watcher_that_starts_late_does_not_take_a_nodes_word_for_when_a_runner_finished() {
    let mut simulation = Simulation::new("{}", "2026-12-25T12:00:00Z".parse().unwrap());
    let node_time = later(simulation.now, -3600);
    let ended = json!({"terminated": {"exitCode": 0, "startedAt": node_time, "finishedAt": node_time}});
    let fields = json!({
        "metadata": {"labels": {"runner-gate.io/runner": "true"}, "creationTimestamp": later(simulation.now, -1800)},
        "spec": {"restartPolicy": "Never", "nodeName": "n1", "containers": [{"name": "runner"}, {"name": "docker"}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "runner", "state": ended}, {"name": "docker", "state": simulation.running()}]},
    });
    simulation.put(&simulation.object("v1", "Pod", "a", &fields));
    simulation.run_for(119);
    assert!(simulation.removed.is_empty());
    simulation.run_for(2);
    assert_eq!(simulation.removed.len(), 1);
}

#[test]
fn a_running_init_container_is_work_although_a_sidecar_keeps_crashing() {
    let mut simulation = Simulation::new("{}", "2026-12-25T12:00:00Z".parse().unwrap());
    let [looping, initializing] =
        ["CrashLoopBackOff", "PodInitializing"].map(|reason| json!({"waiting": {"reason": reason}}));
    let pod = labelled_pod(&simulation, [&looping, &simulation.running(), &initializing], 5);
    simulation.put(&pod);
    simulation.run_for(7200);
    assert_eq!(
        (simulation.removed.len(), simulation.blocked("labelled.runners")),
        (0, vec!["a InitCrashLoop".to_owned()])
    );

    let built = labelled_pod(&simulation, [&looping, &simulation.exited(0), &initializing], 5);
    simulation.put(&merged(built, &json!({"metadata": pod["metadata"]})));
    simulation.run_for(350);
    assert!(simulation.removed.is_empty(), "its runner gets time to start");
    simulation.run_for(20);
    assert_eq!(simulation.removed.len(), 1);
}
