//! Pools that look well and serve no job, and pools that look unwell and serve them all.

use serde_json::{Value, json};

use super::fixtures::{merged, with_state};
use super::simulation::{Simulation, assert_mentions};
use crate::model::cause::Cause;
use crate::model::diagnosis::Diagnosis;
use crate::model::observed::EventReason;
use crate::reconcile::{TrialOutcome, TrialResult};

const CONNECTED: &str =
    "Current runner version: '2.336.0'\nListening for Jobs\n[RUNNER INFO JobDispatcher] Set timeout\n";
const UNREACHABLE: &str = "Runner connect error: Connection refused. Retrying until reconnected.";

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

fn verdicts(simulation: &Simulation) -> Vec<&str> {
    simulation.verdicts.iter().map(|(.., verdict)| verdict.as_str()).collect()
}

#[track_caller]
fn assert_no_alarm(simulation: &Simulation) {
    assert_eq!((verdicts(simulation), simulation.warnings()), (vec!["True Ready"], Vec::new()));
}

fn message(simulation: &Simulation) -> String {
    simulation.status("ci").readiness().unwrap().message
}

impl Simulation {
    /// A runner that runs for a second and exits, and that ARC then takes away.
    fn add_brief_runner(&mut self, name: &str, code: u8) {
        let (runner, pod) = self.add_working_runner(name);
        self.run_for(1);
        let pod = with_state(merged(pod, &json!({"status": null})), "Succeeded", &self.exited(code));
        self.put(&pod);
        self.run_for(1);
        self.dismiss(&(runner, pod));
        self.run_for(3);
    }
}

#[test]
fn runners_that_connect_and_are_turned_away_make_the_pool_not_ready() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.log = Some(format!(
        "{CONNECTED}An error occurred: Runner version v2.336.0 is deprecated and cannot receive messages."
    ));
    simulation.scale(1, 1);
    (0..5).for_each(|index| simulation.add_brief_runner(&format!("r{index}"), 0));
    assert_eq!(simulation.ready("ci"), "False RunnerExitedEarly");
    assert_mentions(&message(&simulation), &["refuses the runner's version (2.336.0)", "newer runner image"]);
}

#[test]
fn very_short_jobs_whose_logs_are_gone_are_no_failures() {
    let mut simulation = Simulation::with_scale_set("{}");
    for index in 0..200 {
        simulation.scale(2 - index % 2, index + 1);
        simulation.add_brief_runner(&format!("r{index}"), 0);
    }
    assert_no_alarm(&simulation);
}

#[test]
fn runners_that_cannot_reach_github_do_not_count_as_working_and_go_only_if_that_is_asked_for() {
    for (config, removed) in [("{}", 0), ("cleanup: {grace: {RunnerNotConnected: 1m}}", 3)] {
        let mut simulation = Simulation::with_scale_set(config);
        simulation.log = Some(UNREACHABLE.to_owned());
        simulation.scale(3, 1);
        drop(["a", "b", "c"].map(|name| simulation.add_working_runner(name)));
        simulation.run_for(119);
        assert_eq!((simulation.ready("ci").as_str(), simulation.status("ci").working), ("True Ready", 0));
        simulation.run_for(10);
        assert_eq!(simulation.ready("ci"), "False RunnerNotConnected");
        simulation.restart();
        simulation.run_for(50);
        assert_eq!((verdicts(&simulation).len(), simulation.removed.len()), (2, 0));
        simulation.run_for(10);
        assert_eq!(simulation.removed.len(), removed);

        simulation.log = Some(format!("{UNREACHABLE}\n{CONNECTED}"));
        simulation.scale(0, 0);
        simulation.run_for(35);
        assert_eq!(simulation.ready("ci"), "True Ready");
    }
}

#[test]
fn idle_runners_that_leave_jobs_waiting_fail_after_five_minutes() {
    let mut simulation = Simulation::with_scale_set("cleanup: {grace: {JobsNotTaken: 1m}}");
    simulation.log = Some(CONNECTED.to_owned());
    simulation.scale(1, 1);
    let (runner, _) = simulation.add_working_runner("a");
    simulation.run_for(299);
    assert_eq!(simulation.ready("ci"), "True Ready");
    simulation.run_for(10);
    assert_eq!((simulation.ready("ci").as_str(), simulation.removed.len()), ("False JobsNotTaken", 0));
    simulation.run_for(60);
    assert_eq!(simulation.removed.len(), 1);
    simulation.give_job(&runner);
    simulation.run_for(1);
    assert_eq!(simulation.ready("ci"), "True Ready");
}

#[test]
fn a_job_is_interrupted_although_its_runner_exits_with_0() {
    // Its listener was killed, so GitHub keeps the registration and ARC the pod.
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.log =
        Some(format!("{CONNECTED}Running job: build\nExiting with unknown error code: 137\nExiting runner..."));
    let (runner, pod) = simulation.add_busy_runner("a");
    simulation.run_for(5);
    simulation.put(&with_state(merged(pod, &json!({"status": null})), "Succeeded", &simulation.exited(0)));
    simulation.put(&merged(runner, &json!({"metadata": {"deletionTimestamp": simulation.now}})));
    simulation.run_for(15);
    assert_mentions(
        &simulation.told(EventReason::JobInterrupted).concat(),
        &["RunnerCrashed", "crashed or was killed"],
    );

    // Its pod was deleted, and all the rest followed within the second.
    let mut simulation = Simulation::with_scale_set("{}");
    let (runner, pod) = simulation.add_busy_runner("a");
    simulation.run_for(5);
    let pod = merged(pod, &json!({"metadata": {"deletionTimestamp": simulation.now}}));
    simulation.put(&pod);
    let pod = with_state(merged(pod, &json!({"status": null})), "Succeeded", &simulation.exited(0));
    simulation.put(&pod);
    simulation.dismiss(&(runner, pod));
    simulation.run_for(15);
    assert_mentions(&simulation.told(EventReason::JobInterrupted).concat(), &["its pod was deleted"]);
}

#[test]
fn a_burst_for_which_nodes_are_coming_is_no_failure_although_few_pods_are_told() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.scale(10, 1);
    let pods: Vec<Value> = (0..10).map(|index| simulation.add_unschedulable_runner(&format!("r{index}"))).collect();
    simulation.run_for(5);
    simulation.add_event(&pods[0], "Nominated", "Pod should schedule on: nodeclaim/a");
    simulation.add_event(&pods[1], "NotTriggerScaleUp", "pod didn't trigger scale-up");
    simulation.run_for(590);
    assert_no_alarm(&simulation);
    simulation.run_for(15);
    assert_eq!(simulation.ready("ci"), "False Unschedulable");
}

#[test]
fn runners_or_a_listener_that_never_get_going_make_the_pool_not_ready() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.scale(1, 1);
    simulation.add_runner("a", "Pending", &waiting("ContainerCreating", ""));
    simulation.run_for(310);
    assert_eq!(simulation.ready("ci"), "False StartStalled");
    assert_mentions(&message(&simulation), &["the phase preparing"]);

    let gated = json!({"spec": {"nodeName": null, "schedulingGates": [{"name": "example.com/hold"}]}, "status": null});
    let creating = json!({"status": {"phase": "Pending", "containerStatuses": [{"name": "listener", "state": waiting("ContainerCreating", "")}]}});
    for (changes, words) in [(gated, "example.com/hold"), (creating, "does not start")] {
        let mut simulation = Simulation::with_scale_set("{}");
        simulation.delete(&simulation.listener());
        simulation.put(&merged(merged(simulation.listener(), &json!({"metadata": {"uid": "second"}})), &changes));
        simulation.run_for(119);
        assert_eq!(simulation.ready("ci"), "True Ready");
        simulation.run_for(10);
        assert_eq!(simulation.ready("ci"), "False ListenerFailing");
        assert_mentions(&message(&simulation), &[words]);
    }
}

#[test]
fn a_pool_is_not_called_ready_while_events_cannot_be_read() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.sees_events = false;
    simulation.plan_everything();
    simulation.run_for(10);
    assert_eq!(simulation.ready("ci"), "Unknown NotSeen");
}

#[test]
fn an_idle_pools_template_is_judged_again_when_its_namespace_changes_and_every_hour() {
    for (labels, seconds) in [(1, 10), (0, 3610)] {
        let mut simulation = Simulation::with_scale_set("{}");
        (simulation.template_errors, simulation.namespace_labels) = (Some("violates PodSecurity".to_owned()), labels);
        simulation.plan_everything();
        simulation.run_for(seconds);
        assert_eq!(simulation.ready("ci"), "False InvalidTemplate");
    }
}

#[test]
fn a_verdict_outlasts_its_runners_and_the_demand_and_goes_with_its_template() {
    let mut simulation = Simulation::with_scale_set("cleanup: {mode: 'off'}");
    simulation.add_busy_runner("old");
    simulation.run_for(60);
    simulation.change_image("runner:wrong", false);
    simulation.scale(2, 1);
    let began = simulation.now;
    for name in ["a", "b", "c"] {
        let stuck = simulation.add_runner(name, "Pending", &waiting("ErrImagePull", "manifest unknown"));
        simulation.run_for(100);
        simulation.dismiss(&stuck);
        simulation.run_for(20);
    }
    simulation.scale(1, 2);
    simulation.restart();
    simulation.run_for(3600);
    assert_eq!(verdicts(&simulation), ["True Ready", "False ImageNotFound"]);
    assert_mentions(
        &message(&simulation),
        &[&format!("change of the template at {began}, in containers[runner].image")],
    );
    let failure = simulation.why("ci").0.failure.unwrap();
    assert!(failure.cause == Cause::ImageNotFound && failure.since.unwrap().duration_since(began).as_secs() < 5);

    simulation.change_image("runner:2", false);
    simulation.run_for(1);
    assert_eq!(simulation.ready("ci"), "True Ready");
    assert_eq!(simulation.status("ci").condition("TemplateProven").unwrap().status, "Unknown");
}

#[test]
fn a_roll_out_is_called_blocked_only_once_the_controller_has_had_its_time() {
    let mut simulation = Simulation::with_scale_set("cleanup: {mode: 'off'}");
    simulation.add_stuck_runner("a");
    simulation.run_for(60);
    simulation.change_image("runner:2", true);
    simulation.run_for(119);
    assert_eq!(simulation.told(EventReason::RolloutBlocked), [""; 0]);
    simulation.run_for(2);
    assert_mentions(&simulation.told(EventReason::RolloutBlocked).concat(), &["delete ephemeralrunnerset ci"]);
}

#[test]
fn what_ends_an_idle_runner_from_outside_does_not_count_against_the_pool() {
    let disruption = |reason: &str| json!([{"type": "DisruptionTarget", "status": "True", "reason": reason}]);
    for status in [
        json!({"conditions": disruption("EvictionByEvictionAPI")}),
        json!({"conditions": disruption("TerminationByKubelet"), "reason": "Terminated"}),
        json!({"reason": "Shutdown"}),
    ] {
        let mut simulation = Simulation::with_scale_set("{}");
        simulation.change_scale_set(&json!({"minRunners": 1}));
        simulation.scale(1, 0);
        let (runner, mut pod) = simulation.add_working_runner("a");
        for attempt in 1..5 {
            simulation.run_for(600);
            let stopped = with_state(merged(pod.clone(), &json!({"status": null})), "Failed", &simulation.exited(143));
            simulation.delete(&merged(stopped, &json!({"status": status})));
            let failures: Value = (0..attempt).map(|index| (format!("pod-{index}"), json!(simulation.now))).collect();
            simulation.put(&merged(runner.clone(), &json!({"status": {"failures": failures}})));
            simulation.run_for(40);
            pod = merged(
                pod,
                &json!({"metadata": {"uid": format!("pod-{attempt}"), "creationTimestamp": simulation.now}}),
            );
            simulation.put(&merged(pod.clone(), &json!({"status": null})));
            simulation.run_for(2);
            simulation.put(&pod);
        }
        assert_no_alarm(&simulation);
    }
}

#[test]
fn one_pull_that_the_kubelet_holds_back_draws_no_warning() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.scale(1, 1);
    let (_, pod) = simulation.add_runner("a", "Pending", &waiting("ErrImagePull", "pull QPS exceeded"));
    simulation.run_for(15);
    simulation.put(&with_state(merged(pod, &json!({"status": null})), "Running", &simulation.running()));
    simulation.run_for(60);
    assert_no_alarm(&simulation);
}

#[test]
fn a_drain_for_a_change_lasts_as_long_as_its_jobs() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.scale(3, 1);
    simulation.add_busy_runner("a");
    simulation.change("AutoscalingRunnerSet/ci", &json!({"status": {"phase": "Pending"}}));
    simulation.delete(&simulation.listener());
    simulation.run_for(7200);
    assert_no_alarm(&simulation);
    assert_mentions(&message(&simulation), &["draining"]);
}

#[test]
fn a_failed_trial_stands_until_one_passes_and_a_new_leader_does_not_repeat_it() {
    let mut simulation = Simulation::with_scale_set("trials: {enabled: true}");
    assert_eq!(simulation.trial, None, "the pool has not asked for one");
    simulation
        .change("AutoscalingRunnerSet/ci", &json!({"metadata": {"annotations": {"runner-gate.io/trial": "true"}}}));
    let failed = TrialResult::Failed(Box::new(Diagnosis::new(Cause::ImageNotFound, "manifest unknown", None)));
    for (result, ready, proven) in
        [(failed, "False ImageNotFound", "False"), (TrialResult::Passed { version: None }, "True Ready", "True")]
    {
        simulation.run_for(1);
        let template = simulation.trial.clone().unwrap().template;
        simulation.end_trial(TrialOutcome { template, at: simulation.now, result });
        simulation.run_for(10);
        simulation.restart();
        simulation.run_for(3580);
        assert_eq!((simulation.ready("ci").as_str(), &simulation.trial), (ready, &None));
        assert_eq!(simulation.status("ci").condition("TemplateProven").unwrap().status, proven);
        simulation.run_for(10);
    }
    assert_eq!(simulation.trial, None);
}

#[test]
fn a_job_is_interrupted_although_a_busy_kubelet_reports_the_exit_late() {
    let mut simulation = Simulation::with_scale_set("{}");
    let started = simulation.now;
    let (runner, pod) = simulation.add_busy_runner("a");
    simulation.run_for(5);
    let pod = merged(pod, &json!({"metadata": {"deletionTimestamp": simulation.now}}));
    simulation.put(&pod);
    let exit = json!({"terminated": {"exitCode": 0, "startedAt": started, "finishedAt": simulation.now}});
    simulation.run_for(21);
    let pod = with_state(merged(pod, &json!({"status": null})), "Succeeded", &exit);
    simulation.put(&pod);
    simulation.dismiss(&(runner, pod));
    simulation.run_for(15);
    assert_mentions(&simulation.told(EventReason::JobInterrupted).concat(), &["its pod was deleted"]);
}

#[test]
fn a_failed_listener_counts_until_another_stays_up_although_its_controller_is_slow() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.run_for(60);
    let failed = with_state(merged(simulation.listener(), &json!({"status": null})), "Failed", &simulation.exited(1));
    simulation.put(&failed);
    simulation.run_for(13);
    assert_eq!(simulation.ready("ci"), "False ListenerFailing");
    simulation.delete(&failed);
    simulation.run_for(20);
    assert_eq!(simulation.ready("ci"), "False ListenerFailing");
    simulation.put(&merged(simulation.listener(), &json!({"metadata": {"uid": "successor"}})));
    simulation.run_for(35);
    assert_eq!(simulation.ready("ci"), "True Ready");
}

#[test]
fn a_corrected_pool_is_said_to_be_ready_although_its_new_listener_is_slow() {
    let mut simulation = Simulation::with_scale_set(r#"{"cleanup": {"mode": "off"}}"#);
    let stuck = simulation.add_stuck_runner("a");
    simulation.run_for(60);
    simulation.change_image("registry.invalid/runner:2", false);
    simulation.dismiss(&stuck);
    simulation.delete(&simulation.listener());
    simulation.run_for(20);
    assert_eq!(simulation.ready("ci"), "Unknown Pending");
    simulation.put(&merged(simulation.listener(), &json!({"metadata": {"uid": "successor"}})));
    simulation.run_for(5);
    assert_eq!(simulation.told(EventReason::PoolReady).len(), 1);
}

#[test]
fn a_lost_job_does_not_wait_while_its_runner_is_being_deregistered() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.scale(1, 1);
    let (runner, pod) = simulation.add_busy_runner("a");
    simulation.run_for(5);
    let pod = merged(pod, &json!({"metadata": {"deletionTimestamp": simulation.now}}));
    simulation.put(&pod);
    let pod = with_state(merged(pod, &json!({"status": null})), "Succeeded", &simulation.exited(0));
    simulation.put(&pod);
    simulation.put(&merged(runner, &json!({"metadata": {"deletionTimestamp": simulation.now}})));
    simulation.delete(&pod);
    simulation.add_working_runner("b");
    for _ in 0..24 {
        simulation.run_for(20);
        assert_eq!((simulation.ready("ci").as_str(), simulation.status("ci").waiting_jobs), ("True Ready", Some(0)));
    }
}
