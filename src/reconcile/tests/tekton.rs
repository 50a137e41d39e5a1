//! What the real Tekton did in the scenarios of `tests/controllers`, and variations on that.

use serde_json::{Value, json};

use super::fixtures::merged;
use super::simulation::{Simulation, assert_mentions};
use super::variations::Variation;
use crate::model::diagnosis::State;
use crate::model::kind::Kind;
use crate::model::observed::EventReason;

const CONFIG: &str = "cleanup: {grace: {permanent: 10s, likely: 10s, finished: 10s}}";
const POOL: &str = "tekton.runners";
const CANCEL: &str = "cancel the TaskRun";

fn replay(name: &str) -> Simulation {
    Simulation::replay(CONFIG, &format!("tekton-3ee1745/{name}"), |_| {})
}

fn variation(name: &str) -> Variation {
    Variation::of(&format!("tekton-3ee1745/{name}"))
}

fn ended(status: &str, reason: &str, message: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Succeeded", "status": status, "reason": reason, "message": message}]}})
}

#[test]
fn a_run_whose_steps_ran_is_its_pipelines_own_business() {
    for name in ["healthy-pipeline", "sidecar-with-command"] {
        let mut simulation = replay(name);
        simulation.run_for(3600);
        assert_eq!(simulation.warnings(), [""; 0], "{name}");
        assert_eq!((simulation.report_writes, simulation.removed.len()), (0, 0), "{name}");
    }
    let failed = variation("sidecar-with-command").with("TaskRun", &ended("False", "Failed", "a step exited with 1"));
    assert_eq!(failed.start(CONFIG).warnings(), [""; 0]);
}

#[test]
fn a_pipeline_that_may_still_pass_is_told_why_it_waits_and_is_not_cancelled() {
    for name in ["on-error-continue", "retry-is-kept", "sibling-provides"] {
        let mut simulation = replay(name);
        simulation.run_for(3600);
        assert!(simulation.removed.is_empty(), "{name}: {:?}", simulation.removed);
        assert_mentions(&simulation.told(EventReason::StartBlocked).concat(), &["ConfigMapMissing"]);
        assert_eq!(simulation.ready(POOL), "True Ready", "{name}");
    }
}

#[test]
fn a_run_that_can_only_fail_is_cancelled_and_its_pipeline_is_told_why() {
    let simulation = replay("cancelled");
    assert_eq!(simulation.decision(POOL), CANCEL);
    let (_, notice) = simulation.events.iter().find(|(_, notice)| notice.reason == EventReason::CleanedUp).unwrap();
    assert_mentions(&notice.text, &[CANCEL, "configmap \"settings\" not found"]);
    let kinds: Vec<Kind> = notice.objects.iter().map(|object| object.kind).collect();
    assert_eq!(kinds, [Kind::TaskRun, Kind::Pod, Kind::PipelineRun]);
}

#[test]
fn a_run_is_not_cancelled_where_that_could_change_an_outcome() {
    let owner = |version: &str, kind: &str| {
        let owner = json!({"apiVersion": version, "kind": kind, "name": "outer", "uid": "outer", "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    let children = |kind: &str| {
        let children = json!([{"kind": "TaskRun", "name": "doomed-a"}, {"kind": kind, "name": "doomed-b"}]);
        json!({"status": {"childReferences": children}})
    };
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    for (kind, changes, words) in [
        ("TaskRun", json!({"spec": {"retries": 1}}), "a retry left"),
        ("TaskRun", annotated("pipeline.tekton.dev/pipeline-task-on-error", "continue"), "onError: continue"),
        ("TaskRun", owner("shipwright.io/v1beta1", "BuildRun"), "the controller that made the run"),
        ("TaskRun", owner("tekton.dev/v1", "PipelineRun"), "its PipelineRun cannot be read"),
        ("PipelineRun", owner("tekton.dev/v1", "PipelineRun"), "a task of another pipeline"),
        ("PipelineRun", children("CustomRun"), "may still provide"),
        ("PipelineRun", children("TaskRun"), "may still provide"),
        ("PipelineRun", annotated("runner-gate.io/cleanup", "off"), "an annotation"),
    ] {
        let mut simulation = variation("cancelled").with(kind, &changes).start(CONFIG);
        simulation.run_for(600);
        assert_mentions(&simulation.decision(POOL), &["kept", words]);
        assert!(simulation.removed.is_empty(), "{changes}");
    }
    let last_attempt = json!({"spec": {"retries": 1}, "status": {"retriesStatus": [{"podName": "earlier"}]}});
    assert_eq!(variation("cancelled").with("TaskRun", &last_attempt).start(CONFIG).removed.len(), 1);
}

/// The stuck pipeline with a second task, which is a copy of the first with `changes` to its TaskRun.
fn with_sibling(changes: &Value) -> Variation {
    let children = json!([{"kind": "TaskRun", "name": "doomed-a"}, {"kind": "TaskRun", "name": "doomed-b"}]);
    let mut pipeline = variation("cancelled").with("PipelineRun", &json!({"status": {"childReferences": children}}));
    let mut copy =
        json!(pipeline.objects.iter().filter(|it| it["kind"] != "PipelineRun").collect::<Vec<_>>()).to_string();
    for kind in ["TaskRun", "Pod"] {
        copy = copy.replace(pipeline.object(kind)["metadata"]["uid"].as_str().unwrap(), &format!("second-{kind}"));
    }
    let copies: Vec<Value> = serde_json::from_str(&copy.replace("doomed-a", "doomed-b")).unwrap();
    pipeline
        .objects
        .extend(copies.into_iter().map(|it| if it["kind"] == "TaskRun" { merged(it, changes) } else { it }));
    pipeline
}

#[test]
fn stuck_tasks_do_not_wait_for_each_other_unless_the_pipeline_goes_on_after_one() {
    let mut simulation = with_sibling(&json!({})).start(CONFIG);
    simulation.run_for(60);
    assert_eq!(simulation.removed.len(), 2);

    let optional = json!({"metadata": {"annotations": {"pipeline.tekton.dev/pipeline-task-on-error": "continue"}}});
    let mut simulation = with_sibling(&optional).start(CONFIG);
    simulation.run_for(600);
    assert!(simulation.removed.is_empty());
}

#[test]
fn the_task_after_one_that_has_just_ended_gets_time_to_start() {
    let now = variation("cancelled").start(CONFIG).now;
    let mut pipeline =
        with_sibling(&merged(ended("True", "Succeeded", ""), &json!({"status": {"completionTime": now}})));
    pipeline.objects.retain(|object| object["metadata"]["name"] != "doomed-b-pod");
    let mut simulation = pipeline.start(CONFIG);
    simulation.run_for(29);
    assert!(simulation.removed.is_empty());
    simulation.run_for(2);
    assert_eq!(simulation.removed.len(), 1);
}

#[test]
fn a_step_that_only_waits_for_its_turn_is_not_working() {
    let mut simulation = replay("second-image-absent");
    simulation.run_for(15);
    assert_mentions(&simulation.told(EventReason::CleanedUp).concat(), &["ImageNeverPull", CANCEL, "step-push"]);

    let mut simulation = replay("second-step-stuck");
    simulation.run_for(45);
    assert_eq!(simulation.decision(POOL), "delete the pod");
    assert_mentions(&simulation.told(EventReason::CleanedUp).concat(), &["delete the pod", "secret \"token\""]);
    assert_eq!(simulation.told(EventReason::FailedCreate), [""; 0]);
}

#[test]
fn a_step_that_has_its_signal_is_working() {
    let signalled = json!({"metadata": {"annotations": {"tekton.dev/ready": "READY"}}});
    let mut simulation = variation("second-image-absent").with("Pod", &signalled).start(CONFIG);
    simulation.run_for(600);
    assert_eq!(simulation.decision(POOL), "kept: its runner container is running");
}

#[test]
fn a_run_whose_pod_is_refused_is_recorded_once_and_blocked_for_two_minutes() {
    let mut simulation = replay("pod-refused");
    let expected = [
        "bad-mount InvalidPod",
        "no-priorityclass DependencyMissing",
        "no-sa DependencyMissing",
        "request-over-limit InvalidPod",
    ];
    assert_eq!(simulation.blocked(POOL), expected);
    simulation.run_for(10);
    assert_eq!(simulation.ready(POOL), "True Ready", "each run has a fault of its own");
    simulation.run_for(120);
    assert_eq!((simulation.status(POOL).blocked, simulation.ready(POOL).as_str()), (0, "True Ready"));
    assert_eq!(simulation.why(POOL).0.runners.iter().filter(|runner| runner.diagnosis().is_some()).count(), 4);

    let told = simulation.told(EventReason::FailedCreate);
    assert_eq!(told.len(), 4);
    assert_mentions(
        &told.concat(),
        &["serviceaccounts \"nope\" not found. What to do", "Not found: \"v\". What to do"],
    );
    assert!(simulation.removed.is_empty());
}

#[test]
fn each_way_in_which_a_run_ends_without_a_pod_gets_its_cause() {
    let lead_in = "failed to create task run pod \"a\": ";
    for (reason, message, cause) in [
        ("PodAdmissionFailed", "pods \"a-pod\" is forbidden: violates PodSecurity".to_owned(), Some("InvalidPod")),
        ("PodCreationFailed", format!("{lead_in}failed calling webhook \"x\": EOF"), Some("WebhookFailed")),
        ("PodCreationFailed", format!("{lead_in}translating TaskSpec to Pod: MANIFEST_UNKNOWN"), Some("RunnerFailed")),
        ("TaskRunResolutionFailed", "tasks.tekton.dev \"build\" not found".to_owned(), Some("RunnerFailed")),
        ("PodCreationFailed", "the step failed to start. The pod errored with the message: x".to_owned(), None),
        ("TaskRunCancelled", String::new(), None),
        ("TaskRunTimeout", String::new(), None),
    ] {
        let simulation = variation("pod-refused").with("TaskRun", &ended("False", reason, &message)).start(CONFIG);
        let expected = cause.map(|cause| format!("bad-mount {cause}"));
        assert_eq!(simulation.blocked(POOL).first(), expected.as_ref(), "{reason}: {message}");
    }
}

#[test]
fn runs_that_wait_for_a_quota_are_blocked_until_they_get_their_pods() {
    let mut most = Vec::new();
    let mut simulation = Simulation::replay(CONFIG, "tekton-3ee1745/quota-full", |simulation| {
        simulation.run_for(0);
        most = std::cmp::max_by_key(std::mem::take(&mut most), simulation.blocked(POOL), Vec::len);
    });
    assert_eq!(most, ["waits-0 QuotaExceeded", "waits-1 QuotaExceeded", "waits-2 QuotaExceeded"]);
    simulation.run_for(10);
    assert_eq!((simulation.status(POOL).blocked, simulation.ready(POOL).as_str()), (0, "True Ready"));
    assert!(simulation.removed.is_empty());
}

#[test]
fn a_run_that_tekton_ignores_is_blocked_unless_it_is_held_back() {
    let unseen = || variation("pod-refused").with("TaskRun", &json!({"status": null}));
    let mut simulation = unseen().start(CONFIG);
    assert!(matches!(simulation.why(POOL).0.runners[0].state, State::Starting(_)));
    simulation.run_for(130);
    assert_eq!(simulation.ready(POOL), "False ControllerStalled");

    for spec in [json!({"status": "TaskRunPending"}), json!({"managedBy": "example.com/other"})] {
        let mut simulation = unseen().with("TaskRun", &json!({"spec": spec})).start(CONFIG);
        simulation.run_for(3600);
        assert!(matches!(simulation.why(POOL).0.runners[0].state, State::Queued(_)));
        assert_eq!(simulation.report_writes, 0);
    }
}

#[test]
fn a_finished_runs_failure_is_recorded_and_blocks_nothing() {
    let mut simulation = replay("finished-run");
    assert_eq!(simulation.status(POOL).blocked, 0);
    assert_eq!(simulation.status(POOL).recent_failures[0].cause, "RejectedByNode");
    simulation.run_for(3600);
    assert_eq!(simulation.ready(POOL), "True Ready");
    assert!(simulation.removed.is_empty());

    // A sidecar that Tekton fails to stop keeps the pod Running.
    let killed = json!({"name": "step-s", "state": {"terminated": {"exitCode": 128, "reason": "StartError"}}});
    let sidecar = json!({"name": "sidecar-db", "state": {"running": {}}});
    let pod = json!({"status": {"phase": "Running", "containerStatuses": [killed, sidecar]}});
    let run = variation("sidecar-with-command").with("Pod", &pod).with("TaskRun", &ended("False", "Failed", ""));
    let simulation = run.start(CONFIG);
    assert_eq!(simulation.blocked(POOL), [""; 0]);
    assert!(simulation.why(POOL).0.runners[0].diagnosis().is_some());
}
