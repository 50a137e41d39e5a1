//! What the real ARC did in the scenarios of `tests/controllers`. Each pool is named after its recording.

use jiff::Timestamp;

use super::simulation::{Simulation, assert_mentions, verdict};
use crate::model::observed::EventReason;

const CONFIG: &str = "cleanup: {grace: {permanent: 10s, likely: 10s, finished: 10s}}";

fn replay(name: &str) -> Simulation {
    Simulation::replay(CONFIG, &format!("arc-0.14.2/{name}"), |_| {})
}

/// The pool's verdicts from the first that is not `Unknown`.
fn verdicts(simulation: &Simulation) -> Vec<&str> {
    let all = simulation.verdicts.iter().map(|(.., verdict)| verdict.as_str());
    all.skip_while(|verdict| verdict.starts_with("Unknown")).collect()
}

fn first_not_ready(simulation: &Simulation) -> Timestamp {
    let first = simulation.verdicts.iter().find(|(.., verdict)| verdict.starts_with("False"));
    first.unwrap_or_else(|| panic!("it was never called not ready: {:?}", simulation.verdicts)).0
}

#[test]
fn a_healthy_pool_is_always_ready_and_draws_no_warning() {
    for name in ["healthy-scaling", "healthy-changes"] {
        let simulation = replay(name);
        assert_eq!(verdicts(&simulation), ["True Ready"], "{name}");
        assert_eq!(simulation.warnings(), [""; 0], "{name}");
        assert!(simulation.removed.is_empty(), "{name}");
    }
}

#[test]
fn a_scale_set_that_is_never_registered_is_never_called_ready() {
    for name in ["bad-token", "missing-organisation", "unknown-runner-group"] {
        let mut simulation = replay(name);
        assert_eq!(simulation.ready(name), "Unknown Pending");
        simulation.run_for(125);
        assert_eq!(verdicts(&simulation), ["False ScaleSetNotRegistered"], "{name}");
        assert_mentions(&simulation.told(EventReason::PoolNotReady).concat(), &["githubConfigSecret"]);
    }
}

#[test]
fn a_listener_that_is_gone_for_two_minutes_is_absent() {
    let mut simulation = replay("listener-absent");
    simulation.run_for(125);
    assert_eq!(verdicts(&simulation), ["True Ready", "False ListenerAbsent"]);
}

#[test]
fn a_listener_that_keeps_ending_is_failing_until_it_stays_up() {
    let log = "Application returned an error: failed to create session: 401 Unauthorized";
    let mut simulation = Simulation::replay(CONFIG, "arc-0.14.2/listener-gets-401", |it| it.log = Some(log.to_owned()));
    simulation.run_for(90);
    assert_eq!(verdicts(&simulation), ["True Ready", "False ListenerFailing", "True Ready"]);
    assert_mentions(
        &simulation.told(EventReason::PoolNotReady).concat(),
        &["credentials are refused (HTTP 401)", "githubConfigSecret"],
    );
    assert_eq!(simulation.told(EventReason::PoolReady).len(), 1);
}

#[test]
fn a_pool_whose_runners_all_fail_is_not_ready_within_a_minute_and_stays_so() {
    for (name, cause) in [
        ("runner-exits-0", "RunnerExitedEarly"),
        ("runner-exits-1", "RunnerExitedEarly"),
        ("runner-exits-7", "RunnerOutdated"),
        ("init-always-fails", "InitFailed"),
        ("refused-by-kubelet", "RejectedByNode"),
        ("cannot-start", "ImageNeverPull"),
        ("dind-dies", "SidecarExited"),
    ] {
        let (mut said, mut first_sign) = (Vec::new(), None);
        let mut simulation = Simulation::replay(CONFIG, &format!("arc-0.14.2/{name}"), |simulation| {
            if simulation.why(name).0.blocked().next().is_some() {
                first_sign.get_or_insert(simulation.now);
            }
            if simulation.verdicts.iter().any(|(.., verdict)| verdict.starts_with("False")) {
                said.push(verdict(&simulation.why(name).1));
            }
        });
        simulation.run_for(9);
        let all = verdicts(&simulation);
        let later: Vec<&str> = all.iter().copied().skip_while(|verdict| !verdict.starts_with("False")).collect();
        assert_eq!(later.last(), Some(&format!("False {cause}").as_str()), "{name}: {all:?}");
        assert!(later.iter().all(|verdict| verdict.starts_with("False")), "{name}: {all:?}");
        assert!(said.iter().all(|verdict| verdict.starts_with("False")), "{name}: `why` said {said:?}");
        let waited = first_not_ready(&simulation).duration_since(first_sign.unwrap()).as_secs();
        assert!(waited < 60, "{name} took {waited} s");
        assert_eq!(!simulation.removed.is_empty(), name == "cannot-start", "{name}");
    }
}

#[test]
fn an_interrupted_job_is_named_once_and_leaves_the_pool_ready() {
    for (name, words) in [
        ("killed-in-a-job", ["RunnerCrashed", "137"]),
        ("evicted-in-a-job", ["RunnerEvicted", "EvictionByEvictionAPI"]),
        ("evicted-at-once", ["RunnerEvicted", "EvictionByEvictionAPI"]),
        ("out-of-memory-in-a-job", ["memory", "limit of 64Mi"]),
    ] {
        let mut simulation = replay(name);
        simulation.run_for(10);
        let told = simulation.told(EventReason::JobInterrupted);
        assert_eq!(told.len(), 1, "{name}: {told:?}");
        assert_mentions(&told[0], &words);
        assert_mentions(&told[0], &["\"build\"", "acme/shop", "ci.yml", "/actions/runs/", "on node node"]);
        assert_eq!(verdicts(&simulation), ["True Ready"], "{name}");
        assert!(simulation.logs_read <= 2, "{name}: only those of the first runner and of a pod that was made anew");
        let jobs = &simulation.status(name).history.recent_jobs;
        assert!(jobs.len() == 1 && !jobs[0].cause.is_empty() && jobs[0].job == "build", "{name}: {jobs:?}");
    }
}

#[test]
fn the_new_pod_of_an_evicted_job_does_not_count_as_working_on_it() {
    let mut simulation = replay("evicted-at-once");
    simulation.run_for(10);
    simulation.restart();
    simulation.run_for(10);
    assert_eq!(simulation.status("evicted-at-once").causes.get("RunnerSpent"), Some(&1));
}

#[test]
fn a_pod_that_outlives_its_runner_makes_no_pool_of_its_own() {
    let mut simulation = replay("pod-outlives-runner");
    simulation.run_for(30);
    assert!(simulation.verdicts.iter().all(|(_, pool, _)| pool == "pod-outlives-runner"), "{:?}", simulation.verdicts);
    assert!(simulation.reports.is_empty());
}

#[test]
fn a_deregistration_that_github_refuses_is_listed_for_as_long_as_it_lasts() {
    let name = "deregistration-gets-429";
    let mut simulation = replay(name);
    simulation.run_for(3 * 3600);
    assert_eq!(simulation.told(EventReason::DeregistrationStalled).len(), 1);
    assert_eq!(simulation.status(name).causes.get("DeregistrationStalled"), Some(&1));
}

#[test]
fn a_controller_that_makes_no_runners_is_stalled_until_it_is_back() {
    let mut simulation = replay("controller-down");
    simulation.run_for(10);
    assert_eq!(verdicts(&simulation), ["True Ready", "False ControllerStalled", "True Ready"]);
}
