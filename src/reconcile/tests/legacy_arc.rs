//! What the real legacy ARC did in the scenarios of `tests/controllers`, and variations on that.

use serde_json::json;

use super::simulation::{Simulation, assert_mentions};
use super::variations::Variation;
use crate::model::observed::EventReason;

const CONFIG: &str = "cleanup: {grace: {permanent: 10s, likely: 10s, finished: 10s}}";

fn replay(name: &str) -> Simulation {
    Simulation::replay(CONFIG, &format!("legacy-arc-0.27.6/{name}"), |_| {})
}

fn variation(name: &str) -> Variation {
    Variation::of(&format!("legacy-arc-0.27.6/{name}"))
}

fn verdicts(simulation: &Simulation) -> Vec<&str> {
    simulation.verdicts.iter().map(|(.., verdict)| verdict.as_str()).collect()
}

#[test]
fn a_healthy_pool_is_always_ready_and_draws_no_warning() {
    let log = "Listening for Jobs\nRunning job: build\nJob build completed with result: Succeeded";
    let mut simulation = Simulation::replay(CONFIG, "legacy-arc-0.27.6/healthy", |it| it.log = Some(log.to_owned()));
    simulation.run_for(600);
    assert_eq!(verdicts(&simulation), ["True Ready"]);
    assert_eq!(simulation.warnings(), [""; 0]);
    assert!(simulation.removed.is_empty());
    assert!(simulation.logs_read <= 3, "{} logs were read", simulation.logs_read);
}

#[test]
fn a_stuck_runner_is_ended_in_a_way_that_brings_one_replacement() {
    for (name, kind, verb) in [
        ("deployment-stuck", "runnerdeployment", "delete the pod"),
        ("runner-set-stuck", "runnerset", "delete the StatefulSet"),
    ] {
        let mut simulation = replay(name);
        simulation.run_for(15);
        assert_eq!(simulation.decision(&format!("{name}.{kind}")), verb);
        assert_eq!(simulation.removed.len(), 1);
    }
}

#[test]
fn a_pod_that_outlives_its_runner_stays_in_its_pool_and_is_only_reported() {
    for (name, owner, kind) in
        [("deployment-stuck", "Runner", "runnerdeployment"), ("runner-set-stuck", "StatefulSet", "runnerset")]
    {
        let (simulation, pool) = (variation(name).without(owner).start(CONFIG), format!("{name}.{kind}"));
        assert_eq!(simulation.decision(&pool), "kept: its owner cannot be verified");
        assert!(simulation.reports.keys().all(|key| key.name == pool));
    }
}

#[test]
fn runners_that_exit_over_and_over_make_the_pool_not_ready_with_what_their_logs_show() {
    let simulation = Simulation::replay(CONFIG, "legacy-arc-0.27.6/runner-exits-1", |simulation| {
        simulation.log = Some("Error: the runner is not configured".to_owned());
    });
    assert_eq!(verdicts(&simulation), ["True Ready", "False RunnerExitedEarly"]);
    assert!(simulation.verdicts[1].0.duration_since(simulation.verdicts[0].0).as_secs() < 60);
    assert_mentions(&simulation.told(EventReason::PoolNotReady).concat(), &["exited with 1", "not configured"]);
    assert!(simulation.removed.is_empty());
}

#[test]
fn the_log_of_a_runner_that_may_have_had_a_job_is_not_copied() {
    let simulation = Simulation::replay(CONFIG, "legacy-arc-0.27.6/runner-exits-1", |simulation| {
        simulation.log = Some("Running job: deploy\nerror: hunter2".to_owned());
    });
    let warnings = simulation.warnings().concat();
    assert!(warnings.contains("RunnerCrashed") && !warnings.contains("hunter2"), "{warnings}");
}

#[test]
fn an_interrupted_job_is_named_where_the_runner_shows_it() {
    let workflow = json!({"name": "CI", "repository": "acme/shop", "job": "build", "runID": "9"});
    let exit = json!({"exitCode": 137, "reason": "OOMKilled"});
    let status = json!({"phase": "Running", "containerStatuses": [{"name": "runner", "state": {"terminated": exit}}]});
    let mut simulation = variation("deployment-stuck")
        .with("Runner", &json!({"status": {"phase": "Running", "workflow": workflow}}))
        .with("Pod", &json!({"status": status}))
        .start(CONFIG);
    simulation.run_for(5);
    let told = simulation.told(EventReason::JobInterrupted).concat();
    assert_mentions(&told, &["RunnerOutOfMemory", "job \"build\", repository acme/shop, workflow CI, run 9"]);
}

#[test]
fn a_runner_whose_pod_never_comes_makes_the_pool_not_ready() {
    for (name, cause) in [("pod-never-comes", "ControllerStalled"), ("token-refused", "NotRegistered")] {
        let mut simulation = replay(name);
        simulation.run_for(130);
        assert_eq!(verdicts(&simulation), ["True Ready", &format!("False {cause}")]);
        assert!(simulation.removed.is_empty());
    }
}

#[test]
fn a_pool_that_wants_runners_and_gets_none_is_not_ready() {
    const POOL: &str = "pod-never-comes.runnerdeployment";
    for (spec, after_three_minutes, later) in [
        (json!({}), "False ControllerStalled", "False ControllerStalled"),
        (json!({"effectiveTime": "2026-12-26T05:00:00Z"}), "True Ready", "False ControllerStalled"),
        (json!({"replicas": 0}), "True Ready", "True Ready"),
    ] {
        let pool = variation("pod-never-comes").without("Runner").with("RunnerDeployment", &json!({"spec": spec}));
        let mut simulation = pool.start(CONFIG);
        simulation.run_for(180);
        assert_eq!(simulation.ready(POOL), after_three_minutes, "{spec}");
        simulation.run_for(600);
        assert_eq!(simulation.ready(POOL), later, "{spec}");
    }
}
