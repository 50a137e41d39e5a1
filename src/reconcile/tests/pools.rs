//! The plan for one pool: when it is ready, what is written, and what is removed.

use serde_json::json;

use super::fixtures::{merged, with_state};
use super::simulation::{Simulation, assert_mentions};
use crate::model::observed::EventReason;
use crate::reconcile::Role;

const NO_CLEANUP: &str = "cleanup: {mode: 'off'}";

#[test]
fn a_pool_at_rest_causes_no_write_and_one_dry_run_an_hour() {
    let mut simulation = Simulation::with_scale_set("{cluster: {dryRun: true}, cleanup: {mode: 'off'}}");
    simulation.add_working_runner("a");
    simulation.add_stuck_runner("b");
    simulation.run_for(180);
    let (before, status) =
        ((simulation.report_writes, simulation.events.len(), simulation.logs_read), simulation.status("ci").clone());
    assert_eq!((simulation.dry_runs, simulation.logs_read), (1, 1));
    simulation.run_for(23 * 3600);
    simulation.restart();
    simulation.run_for(300);
    assert_eq!(*simulation.status("ci"), status);
    assert_eq!((simulation.report_writes, simulation.events.len(), simulation.logs_read), before);
    assert_eq!(simulation.dry_runs, 24);
}

#[test]
fn bad_runners_beside_one_that_works_are_recorded_and_leave_the_pool_ready() {
    let mut simulation = Simulation::with_scale_set(NO_CLEANUP);
    let good = simulation.add_working_runner("a");
    simulation.run_for(60);
    simulation.add_stuck_runner("b");
    simulation.run_for(600);
    assert_eq!(simulation.ready("ci"), "True Ready");
    assert_eq!((simulation.status("ci").working, simulation.status("ci").blocked), (1, 1));
    assert_eq!(simulation.told(EventReason::StartBlocked).len(), 1);

    simulation.dismiss(&good);
    simulation.run_for(10);
    assert_eq!(simulation.ready("ci"), "False InvalidImageName", "none of its runners works");
    simulation.add_busy_runner("c");
    simulation.run_for(1);
    assert_eq!(simulation.ready("ci"), "True Ready");
    assert_eq!([EventReason::PoolNotReady, EventReason::PoolReady].map(|reason| simulation.told(reason).len()), [1, 1]);
}

#[test]
fn a_pool_is_at_its_maximum_only_when_its_runners_are_busy() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.change_scale_set(&json!({"minRunners": 2, "maxRunners": 2}));
    simulation.scale(2, 0);
    let runners = ["a", "b"].map(|name| simulation.add_working_runner(name));
    simulation.run_for(3600);
    let status = simulation.status("ci");
    assert_eq!((status.readiness().unwrap().message.as_str(), status.waiting_jobs), ("", Some(0)));

    for (runner, _) in &runners {
        simulation.give_job(runner);
    }
    simulation.run_for(3600);
    assert_eq!(simulation.ready("ci"), "True Ready");
    assert_mentions(&simulation.status("ci").readiness().unwrap().message, &["maximum", "2"]);
}

#[test]
fn a_listener_in_a_namespace_that_is_not_watched_is_unknown_and_not_absent() {
    let mut simulation = Simulation::new("{}", "2026-12-25T12:00:00Z".parse().unwrap());
    simulation.unwatched = Some("arc-systems");
    simulation.add_scale_set();
    let labels =
        json!({"actions.github.com/scale-set-name": "ci", "app.kubernetes.io/component": "manager-role-binding"});
    let fields = json!({"metadata": {"labels": labels}, "subjects": [{"namespace": "arc-systems"}]});
    simulation.put(&simulation.object("rbac.authorization.k8s.io/v1", "RoleBinding", "ci-manager", &fields));
    simulation.run_for(3600);
    assert_eq!(simulation.ready("ci"), "Unknown NotSeen");
    assert_mentions(&simulation.status("ci").readiness().unwrap().message, &["namespace arc-systems", "`namespaces`"]);
    assert_eq!(simulation.warnings(), [""; 0]);
}

#[test]
fn a_wait_for_the_listener_goes_on_across_a_change_of_leader() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.delete(&simulation.listener());
    simulation.run_for(100);
    simulation.restart();
    simulation.run_for(15);
    assert_eq!(simulation.ready("ci"), "True Ready");
    simulation.run_for(15);
    assert_eq!(simulation.ready("ci"), "False ListenerAbsent");
}

#[test]
fn scale_down_is_not_an_early_exit() {
    let mut simulation = Simulation::with_scale_set("{}");
    let runners = ["a", "b", "c", "d"].map(|name| simulation.add_working_runner(name));
    simulation.run_for(20);
    for (runner, pod) in runners {
        let runner = merged(runner, &json!({"metadata": {"deletionTimestamp": simulation.now}}));
        simulation.put(&runner);
        let pod = with_state(pod, "Succeeded", &simulation.exited(0));
        simulation.put(&pod);
        simulation.run_for(1);
        simulation.delete(&pod);
        simulation.delete(&runner);
    }
    simulation.run_for(60);
    assert_eq!((simulation.ready("ci").as_str(), simulation.warnings()), ("True Ready", Vec::new()));
}

#[test]
fn a_known_failure_is_named_unless_logs_are_switched_off_or_may_not_be_read() {
    let log = Some("Error: Must not run interactively with sudo".to_owned());
    for (config, log, is_given) in
        [("{}", log.clone(), true), ("diagnostics: {logTail: false}", log, false), ("{}", None, false)]
    {
        let mut simulation = Simulation::with_scale_set(config);
        simulation.log = log;
        simulation.add_runner("a", "Failed", &simulation.exited(1));
        simulation.run_for(10);
        let told = simulation.told(EventReason::StartBlocked).concat();
        assert_mentions(&told, &["RunnerExitedEarly", "exited with 1"]);
        assert_eq!(told.contains("refuses to run as root"), is_given, "{config}: {told}");
        assert_eq!(simulation.logs_read, usize::from(config == "{}"));
    }
}

#[test]
fn a_replacement_that_crashes_at_once_does_not_end_the_pause() {
    let mut simulation = Simulation::with_scale_set("{}");
    let mut runner = simulation.add_stuck_runner("r0");
    for index in 1..360 {
        simulation.run_for(8);
        if simulation.removed.iter().any(|(_, id)| runner.0["metadata"]["name"] == *id.name) {
            simulation.dismiss(&runner);
            let crashing = simulation.add_working_runner(&format!("c{index}"));
            simulation.run_for(2);
            simulation.put(&with_state(crashing.1.clone(), "Failed", &simulation.exited(1)));
            simulation.dismiss(&crashing);
            runner = simulation.add_stuck_runner(&format!("r{index}"));
        }
    }
    assert!((3..=6).contains(&simulation.removed.len()), "{:?}", simulation.removed);
    assert_eq!(simulation.status("ci").condition("CleanupPaused").unwrap().status, "True");
}

#[test]
fn report_mode_says_once_what_it_would_remove() {
    let mut simulation = Simulation::with_scale_set("cleanup: {mode: report}");
    simulation.add_stuck_runner("a");
    simulation.run_for(3600);
    assert_eq!((simulation.removed.len(), simulation.told(EventReason::WouldCleanUp).len()), (0, 1));
}

#[test]
fn a_failure_is_kept_until_it_is_written_and_filed_under_its_pool() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.refuses_events = true;
    let (runner, pod) = simulation.add_working_runner("a");
    simulation.run_for(1);
    // The runners' watch is ahead of the pods'.
    let failed = with_state(pod, "Failed", &simulation.exited(1));
    simulation.run_for(1);
    simulation.delete(&runner);
    simulation.delete(&failed);
    simulation.run_for(900);
    simulation.refuses_events = false;
    simulation.plan_everything();
    simulation.run_for(1);
    assert_mentions(&simulation.told(EventReason::StartBlocked).concat(), &["RunnerExitedEarly"]);
    assert_eq!((simulation.reports.len(), simulation.status("ci").recent_failures.len()), (1, 1));
}

#[test]
fn a_replica_that_stood_by_records_what_happened_while_nobody_led() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.role = Role::Standby;
    let writes = simulation.report_writes;
    let runner = simulation.add_runner("a", "Failed", &simulation.exited(1));
    simulation.run_for(1);
    simulation.dismiss(&runner);
    simulation.run_for(60);
    assert_eq!((simulation.report_writes, simulation.events.len()), (writes, 0));
    simulation.take_over();
    simulation.run_for(1);
    assert_eq!(simulation.told(EventReason::StartBlocked).len(), 1);
}

#[test]
fn an_autoscaler_that_refuses_is_quoted_at_once() {
    for (reason, words) in [
        ("NotTriggerScaleUp", "pod didn't trigger scale-up: 2 max node group size reached"),
        ("FailedScheduling", "Failed to schedule pod, no instance type has enough resources"),
    ] {
        let mut simulation = Simulation::with_scale_set("{}");
        simulation.scale(1, 1);
        let pod = simulation.add_unschedulable_runner("a");
        simulation.run_for(5);
        assert_eq!(simulation.warnings(), [""; 0], "an autoscaler needs some seconds to answer");
        simulation.add_event(&pod, reason, words);
        simulation.run_for(10);
        assert_mentions(&simulation.told(EventReason::StartBlocked).concat(), &[words, "Insufficient cpu"]);
        assert_eq!(simulation.ready("ci"), "True Ready", "a refusal does not prove that no node will come");
        simulation.run_for(295);
        assert_eq!(simulation.ready("ci"), "False Unschedulable");
    }
}

#[test]
fn an_ordinary_scale_up_draws_no_warning() {
    let mut simulation = Simulation::with_scale_set("{}");
    let pod = simulation.add_unschedulable_runner("a");
    simulation.run_for(12);
    simulation.add_event(&pod, "TriggeredScaleUp", "pod triggered scale-up");
    simulation.run_for(240);
    let bound = merged(pod, &json!({"spec": {"nodeName": "n2"}, "status": {"conditions": null}}));
    simulation.put(&with_state(bound, "Running", &simulation.running()));
    simulation.run_for(60);
    assert_eq!((simulation.verdicts.len(), simulation.warnings()), (1, Vec::new()));
}

#[test]
fn a_pull_secret_that_is_missing_is_named() {
    let mut simulation = Simulation::with_scale_set("{}");
    let state = json!({"waiting": {"reason": "ErrImagePull", "message": "pull access denied: 401 Unauthorized"}});
    let (_, pod) = simulation.add_runner("a", "Pending", &state);
    let message = "Unable to retrieve some image pull secrets (ghcr); attempting to pull the image may not succeed.";
    simulation.add_event(&pod, "FailedToRetrieveImagePullSecret", message);
    simulation.run_for(10);
    assert_mentions(
        &simulation.told(EventReason::StartBlocked).concat(),
        &["ImagePullDenied", "Create the Secret ghcr"],
    );
}

#[test]
fn a_terminating_account_stops_only_a_pool_whose_runners_need_its_token() {
    for (variable, verdict) in
        [("ACTIONS_RUNNER_CONTAINER_HOOKS", "False DependencyTerminating"), ("OTHER", "True Ready")]
    {
        let mut simulation = Simulation::with_scale_set("{}");
        let metadata = json!({
            "labels": {"actions.github.com/scale-set-name": "ci"}, "deletionTimestamp": simulation.now,
            "finalizers": ["actions.github.com/cleanup-protection"],
        });
        simulation.put(&simulation.object("v1", "ServiceAccount", "ci-kube-mode", &json!({"metadata": metadata})));
        let pod = json!({"serviceAccountName": "ci-kube-mode", "containers": [{"name": "runner", "env": [{"name": variable}]}]});
        let annotations =
            json!({"runner-scale-set-id": "1", "actions.github.com/cleanup-manager-role-name": "ci-manager"});
        let fields = json!({"metadata": {"annotations": annotations}, "spec": {"template": {"spec": pod}}});
        simulation.put(&simulation.object("actions.github.com/v1alpha1", "AutoscalingRunnerSet", "ci", &fields));
        simulation.run_for(10);
        assert_eq!(simulation.ready("ci"), verdict);
        let evidence = &simulation.status("ci").pool_causes["DependencyTerminating"];
        assert_mentions(
            evidence,
            &["kubectl -n runners patch serviceaccount/ci-kube-mode role/ci-manager --type=merge"],
        );
    }
}

#[test]
fn a_dead_pod_is_left_alone_while_its_controller_backs_off() {
    for (failures, patience) in [(json!({}), 30), (json!({"an-earlier-pod": "2026-12-25T12:00:50Z"}), 180)] {
        let mut simulation = Simulation::with_scale_set("{}");
        let (runner, pod) = simulation.add_runner("a", "Failed", &json!(null));
        simulation.put(&merged(runner, &json!({"status": {"failures": failures}})));
        simulation.add_event(&pod, "OutOfcpu", "Node didn't have enough resource: cpu");
        simulation.run_for(patience - 1);
        assert!(simulation.removed.is_empty());
        simulation.run_for(2);
        assert_eq!(simulation.removed.len(), 1);
    }
}

#[test]
fn one_runner_that_loses_its_registration_draws_no_warning_and_three_in_a_row_do() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.log = Some("An error occurred: the runner registration has been deleted".to_owned());
    for (name, is_told) in [("a", false), ("b", false), ("c", true)] {
        let runner = simulation.add_runner(name, "Succeeded", &simulation.exited(0));
        simulation.run_for(1);
        simulation.dismiss(&runner);
        simulation.run_for(10);
        assert_eq!(!simulation.warnings().is_empty(), is_told, "{name}");
    }
    assert_mentions(
        &simulation.told(EventReason::PoolNotReady).concat(),
        &["RunnerExitedEarly", "registration was deleted"],
    );
}

#[test]
fn a_person_who_may_not_see_the_listener_gets_the_word_of_the_report() {
    let mut simulation = Simulation::with_scale_set("{}");
    simulation.delete(&simulation.listener());
    simulation.run_for(180);
    simulation.unwatched = Some("arc-systems");
    let ready = simulation.why("ci").1.readiness().unwrap();
    assert_eq!((ready.ready, ready.reason.as_str()), (Some(false), "ListenerAbsent"));
    assert_mentions(&ready.message, &["RunnerReport says so", "may not list"]);
}
