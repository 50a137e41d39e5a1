use std::time::Duration;

use serde_json::{Value, json};

use super::diagnosis::{self, read_pod};
use super::judge::Look;
use super::steps::steps;
use super::*;
use crate::model::cause::Cause;
use crate::model::json::Json;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn build(changes: &str, goal: Goal) -> Result<TrialPod, String> {
    let mut scale_set = yaml("spec: {template: {spec: {containers: [{name: runner, image: a, command: [run.sh]}]}}}");
    json_patch::merge(&mut scale_set, &yaml(changes));
    TrialPod::new(&scale_set, "trial", "try", goal, Duration::from_mins(1))
}

#[test]
fn nothing_takes_the_pod_for_a_runner_or_for_a_part_of_the_release() {
    let marked = "metadata: {labels: {team: a, app.kubernetes.io/instance: linux, actions.github.com/scale-set-name: linux}}\n\
                  spec: {ephemeralRunnerMetadata: {annotations: {inject: 'yes'}}, template: {metadata: {labels: \
                  {app.kubernetes.io/name: ci, actions-ephemeral-runner: 'True', runner-pod: a, runner-gate.io/runner: 'true'}}}}";
    let metadata = build(marked, Goal::StartRunner).unwrap().json["metadata"].take();
    assert_eq!(
        metadata["labels"],
        json!({"team": "a", "app.kubernetes.io/name": "ci", "runner-gate.io/trial-by": "try"})
    );
    assert_eq!(metadata["annotations"], json!({"inject": "yes"}));
}

#[test]
fn the_pod_keeps_its_command_and_gets_a_deadline_and_no_registration() {
    let changes = "spec: {proxy: {http: {url: 'http://p'}, https: {url: 'http://p', credentialSecretRef: s}}, template: {spec: \
                   {restartPolicy: Always, containers: [{name: runner, command: [own], env: [{name: ACTIONS_RUNNER_INPUT_JITCONFIG}]}]}}}";
    let pod = build(changes, Goal::StartRunner).unwrap();
    let (spec, runner) = (&pod.json["spec"], &pod.json["spec"]["containers"][0]);
    assert_eq!(
        [&spec["restartPolicy"], &spec["activeDeadlineSeconds"], &runner["command"][0]],
        [&json!("Never"), &json!(90), &json!("own")]
    );
    let names: Vec<&str> = runner["env"].items().iter().map(|variable| variable["name"].text()).collect();
    assert_eq!(
        names,
        ["http_proxy", "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE", "ACTIONS_RUNNER_INPUT_VERSION"]
    );
    assert!(pod.lacks_proxy);
    let run = build("{}", Goal::Run("echo $(id -u)".to_owned())).unwrap();
    assert_eq!(run.json["spec"]["containers"][0]["command"], json!(["sh", "-c", "echo $$(id -u)"]));
}

#[test]
fn a_template_of_any_shape_is_a_pod_or_a_problem() {
    for spec in [
        "3",
        "{template: null}",
        "{template: []}",
        "{template: {spec: a}}",
        "{template: {spec: {containers: [{name: a}]}}}",
    ] {
        assert!(build(&format!("spec: {spec}"), Goal::StartRunner).is_err(), "{spec}");
    }
    assert!(build("{metadata: 1, spec: {proxy: [], ephemeralRunnerMetadata: a}}", Goal::StartRunner).is_ok());
}

const RUNNING: &str = "running: {}";
const DONE: &str = "terminated: {exitCode: 0}";
const CREATING: &str = "waiting: {reason: ContainerCreating}";
const VERSION_LOG: &str = "[RUNNER INFO HostContext] Well known directory\n2.336.0\r\nExiting runner...\n";

/// A pod whose containers, the runner first, are in these states.
fn pod_in(states: &[&str]) -> Value {
    let named = || ["runner", "dind"].into_iter().zip(states);
    let containers: Vec<Value> = named().map(|(name, _)| json!({"name": name})).collect();
    let statuses: Vec<Value> = named().map(|(name, state)| json!({"name": name, "state": yaml(state)})).collect();
    json!({"spec": {"containers": containers}, "status": {"containerStatuses": statuses}})
}

/// The verdict now and when the time is up, each in a word.
fn judged(pod: &Value, log: Option<&str>, cause: Option<Cause>) -> [String; 2] {
    let (pod, found) = (read_pod(pod), cause.map(|cause| diagnosis::refused(cause, "")));
    let look = Look {
        pod: &pod,
        goal: &Goal::StartRunner,
        diagnosis: found.as_ref(),
        is_certain: cause != Some(Cause::Unschedulable),
        log,
        running_for: Duration::from_mins(1),
        has_waited_for_node: true,
    };
    [look.verdict(), look.verdict().or_else(|| Some(look.last_verdict()))].map(|verdict| match verdict {
        None => "wait".to_owned(),
        Some(Verdict::Started(version)) => version.to_string(),
        Some(Verdict::Failed(diagnosis)) => diagnosis.cause.name().to_owned(),
        Some(Verdict::Unknown(..) | Verdict::Ran(_)) => "unknown".to_owned(),
    })
}

#[test]
fn only_the_line_with_the_version_proves_a_start() {
    assert_eq!(judged(&pod_in(&[RUNNING]), Some(VERSION_LOG), None)[0], "2.336.0");
    assert_eq!(judged(&pod_in(&["terminated: {exitCode: 1}"]), Some(VERSION_LOG), None)[0], "2.336.0");
    for log in ["", "Must not run interactively with sudo", "downloading 2.336.0", "2.43.0"] {
        assert_eq!(judged(&pod_in(&[DONE]), Some(log), None)[0], "RunnerExitedEarly", "{log}");
    }
    assert_eq!(
        judged(&pod_in(&["terminated: {exitCode: 137, reason: OOMKilled}"]), Some(""), None)[0],
        "RunnerOutOfMemory"
    );
    assert_eq!(judged(&pod_in(&[RUNNING]), Some("sleeping"), None), ["wait", "unknown"]);
    assert_eq!(judged(&pod_in(&[DONE]), None, Some(Cause::RunnerExitedEarly)), ["wait", "unknown"]);
}

#[test]
fn a_container_beside_the_runner_must_start_too() {
    let beside = |state, cause| judged(&pod_in(&[DONE, state]), Some(VERSION_LOG), cause);
    assert_eq!(beside(RUNNING, Some(Cause::RunnerFinished))[0], "2.336.0");
    assert_eq!(beside(CREATING, Some(Cause::RunnerFinished)), ["wait", "unknown"]);
    assert_eq!(beside(CREATING, Some(Cause::ImageNotFound))[0], "ImageNotFound");
    assert_eq!(beside("terminated: {exitCode: 1}", None)[0], "SidecarExited");
}

#[test]
fn a_full_cluster_and_an_eviction_are_not_the_templates_fault() {
    let with = |condition: Value, cause| {
        let mut pod = pod_in(&[CREATING]);
        pod["status"]["conditions"] = json!([condition]);
        judged(&pod, None, Some(cause))
    };
    let unscheduled = |preemption: &str| {
        let message = format!("0/1 nodes are available: 1 Insufficient cpu. preemption: {preemption}");
        with(json!({"type": "PodScheduled", "status": "False", "message": message}), Cause::Unschedulable)
    };
    assert_eq!(unscheduled("1 Preemption is not helpful for scheduling.")[0], "Unschedulable");
    assert_eq!(unscheduled("1 No preemption victims found for incoming pod."), ["wait", "unknown"]);
    assert_eq!(with(json!({"type": "DisruptionTarget", "status": "True"}), Cause::InitFailed)[0], "unknown");
}

#[test]
fn the_steps_of_a_start_only_grow() {
    let mut pod = yaml("spec: {initContainers: [{name: copy}, {name: dind, restartPolicy: Always}]}");
    let events = [json!({"reason": "Nominated"}), json!({"reason": "Pulling"})];
    let mut counts = Vec::new();
    for change in [
        "{}",
        "spec: {nodeName: a}",
        "status: {initContainerStatuses: [{name: copy, state: {terminated: {exitCode: 1}}}]}",
        "status: {initContainerStatuses: [{name: copy, state: {terminated: {exitCode: 0}}}, {name: dind, started: false}]}",
        "status: {containerStatuses: [{name: runner, state: {running: {}}}]}",
    ] {
        json_patch::merge(&mut pod, &yaml(change));
        counts.push(steps(&pod, &events).len());
    }
    assert_eq!(counts, [0, 1, 2, 3, 5]);
    let steps = steps(&pod, &events);
    let names: Vec<&str> = steps.iter().map(|step| step.what.as_str()).collect();
    assert_eq!(names, ["scheduled on a", "image pulled", "copy", "dind ready", "runner container created"]);
    assert_eq!(steps[0].remark, Some("a new node"));
}
