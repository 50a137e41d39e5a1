"""Tekton. Whatever runner-gate does, a pipeline must end as it would have without it."""

from pathlib import Path
from typing import Any

from cluster import Change, Json, condition, dig
from scenario import ABSENT_IMAGE, IMAGE, Scenario, mentions, require, scenario

INPUTS = Path(__file__).parent / "inputs"
STEP = {"name": "s", "image": IMAGE, "script": "true"}
# Tekton shows no cause for a mount that fails, and waits for the run's time-out.
STUCK = {
    "volumes": [{"name": "v", "configMap": {"name": "settings"}}],
    "steps": [{**STEP, "volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
}


def run_of(kind: str, name: str, **spec: Any) -> Json:
    return {"apiVersion": "tekton.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def pipeline(name: str, *tasks: Json) -> Json:
    return run_of("PipelineRun", name, pipelineSpec={"tasks": tasks})


def outcome(s: Scenario, kind: str, name: str, wait: float = 0) -> Json:
    """Waits for the run to end, and returns its `Succeeded` condition."""

    def ended(run: Json) -> bool:
        return run["metadata"]["name"] == name and condition(run, "Succeeded").get("status") in ("True", "False")

    return condition(s.seen(f"{name} ends", kind, ended, wait=wait).object, "Succeeded")


def first_warning(s: Scenario, reason: str) -> Change:
    return s.seen(reason, "Event", lambda event: event["reason"] == reason)


def require_nothing_cancelled(s: Scenario) -> None:
    cancelled = {change.name for change in s.history("TaskRun") if change.object["spec"].get("status")}
    require(not cancelled, f"cancelled: {cancelled}")


def expect_nothing_blocked(s: Scenario, wait: float = 0) -> None:
    if not s.recording:
        s.until(
            "nothing is blocked",
            lambda: not any(dig(report, "status", "blocked") for report in s.current("RunnerReport")),
            wait,
        )


@scenario()
def on_error_continue(s: Scenario) -> None:
    s.kubectl("create", "-f", INPUTS / "on-error-continue.yaml")
    s.begin(first_warning(s, "FailedMount").at)
    s.expect_cause("ConfigMapMissing")
    ends = [outcome(s, "PipelineRun", name, wait=75)["reason"] for name in ("optional-gated", "optional-control")]
    require(ends == ["Succeeded"] * 2, f"the pipeline and its control ended as {ends}")


@scenario()
def retry_is_kept(s: Scenario) -> None:
    """The first attempt times out, and the second finds its ConfigMap."""
    s.create(pipeline("retried", {"name": "a", "retries": 1, "timeout": "45s", "taskSpec": STUCK}))
    s.begin(first_warning(s, "FailedMount").at)
    s.expect_cause("ConfigMapMissing")
    s.seen(
        "a retry or the end",
        "TaskRun",
        lambda run: dig(run, "status", "retriesStatus") or dig(run, "status", "completionTime"),
    )
    s.kubectl("create", "configmap", "settings")
    require(outcome(s, "PipelineRun", "retried")["reason"] == "Succeeded", "the pipeline lost its retry")


@scenario()
def sibling_provides(s: Scenario) -> None:
    """A task waits for a ConfigMap that another task of its pipeline is still working on."""
    slow = {"name": "provide", "taskSpec": {"steps": [{**STEP, "script": "sleep 40"}]}}
    s.create(pipeline("provided", slow, {"name": "use", "taskSpec": STUCK}))
    s.begin(first_warning(s, "FailedMount").at)
    s.expect_cause("ConfigMapMissing")
    s.let_run(30)
    s.kubectl("create", "configmap", "settings")
    require(outcome(s, "PipelineRun", "provided")["reason"] == "Succeeded", "a pipeline that would have passed did not")


@scenario()
def cancelled(s: Scenario) -> None:
    """With no retry left and nothing else to run, the pipeline can only fail, so it need not wait for an hour."""
    s.create(pipeline("doomed", {"name": "a", "taskSpec": STUCK}))
    s.begin(first_warning(s, "FailedMount").at)
    s.expect_event("CleanedUp", record=40)
    if not s.recording:
        require(
            mentions(outcome(s, "TaskRun", "doomed-a")["message"], "ConfigMapMissing"), "the TaskRun does not say why"
        )
        require(outcome(s, "PipelineRun", "doomed")["status"] == "False", "the pipeline passed")

        def says_why(event: Json) -> bool:
            return (
                event["involvedObject"]["kind"] == "PipelineRun"
                and event["reason"] == "CleanedUp"
                and "settings" in event["message"]
            )

        s.expect("the cause on the PipelineRun", "Event", says_why)
        expect_nothing_blocked(s)


@scenario(recorded=False)
def two_tasks_stuck(s: Scenario) -> None:
    """Neither can help the other, so both are cancelled. The `finally` task still runs."""
    tasks = [{"name": name, "taskSpec": STUCK} for name in ("a", "b")]
    last = [{"name": "last", "taskSpec": {"steps": [STEP]}}]
    s.create(run_of("PipelineRun", "doomed", pipelineSpec={"tasks": tasks, "finally": last}))
    s.begin(first_warning(s, "FailedMount").at)
    require(outcome(s, "PipelineRun", "doomed")["status"] == "False", "the pipeline passed")
    s.note("the pipeline ended")
    require(outcome(s, "TaskRun", "doomed-last")["status"] == "True", "the `finally` task failed")


@scenario()
def pod_refused(s: Scenario) -> None:
    s.kubectl("create", "-f", INPUTS / "pod-refused.yaml")
    for name in ("no-sa", "no-priorityclass", "request-over-limit", "bad-mount"):
        outcome(s, "TaskRun", name)
    for name, cause in {
        "no-sa": "DependencyMissing",
        "no-priorityclass": "DependencyMissing",
        "request-over-limit": "InvalidPod",
    }.items():
        s.expect_why(name, cause, name=name)
    s.expect_event("FailedCreate", "nope")


@scenario()
def quota_full(s: Scenario) -> None:
    s.kubectl("create", "quota", "pods", "--hard=pods=0")
    s.until(
        "the quota holds",
        lambda: dig(s.api.call("GET", f"/api/v1/namespaces/{s.name}/resourcequotas/pods"), "status", "used"),
    )
    s.create(*(run_of("TaskRun", f"waits-{number}", taskSpec={"steps": [STEP]}) for number in range(3)))
    s.begin(
        s.seen(
            "a refusal", "TaskRun", lambda run: condition(run, "Succeeded").get("reason") == "ExceededResourceQuota"
        ).at
    )
    s.expect_cause("QuotaExceeded", "exceeded quota", record=10)
    s.expect_why("QuotaExceeded", name="waits-1")
    s.let_run(30)
    s.kubectl("delete", "quota", "pods")
    for number in range(3):
        require(
            outcome(s, "TaskRun", f"waits-{number}", wait=60)["status"] == "True", "a run that only waited did not pass"
        )
    expect_nothing_blocked(s)


@scenario()
def sidecar_with_command(s: Scenario) -> None:
    s.kubectl("create", "-f", INPUTS / "sidecar-with-command.yaml")
    s.begin(s.seen("the sidecar is stopped", "Pod", lambda pod: mentions(pod["status"], "StartError")).at)
    s.let_run(15)
    require(condition(s.current("TaskRun")[0], "Succeeded")["status"] == "True", "the run failed")
    s.require_no_warning()
    require(not s.history("RunnerReport"), "a run that passed was reported")


@scenario()
def second_step_stuck(s: Scenario) -> None:
    s.kubectl("create", "-f", INPUTS / "second-step-stuck.yaml")
    outcome(s, "TaskRun", "two-steps")
    s.begin()
    s.expect_event("CleanedUp", record=10)
    if not s.recording:
        s.until("both attempts' pods are gone", lambda: not s.current("Pod"))
    require(len(s.current("TaskRun")[0]["status"]["retriesStatus"]) == 1, "the run lost its retry")
    require_nothing_cancelled(s)


@scenario()
def second_image_absent(s: Scenario) -> None:
    """Tekton waits for its time-out here, with the first step's entrypoint running all the while."""
    absent = {"name": "push", **ABSENT_IMAGE, "script": "true"}
    s.create(run_of("TaskRun", "two-steps", taskSpec={"steps": [STEP, absent]}))
    s.begin(s.seen("a stuck step", "Pod", lambda pod: mentions(pod["status"], "ErrImageNeverPull")).at)
    s.expect_event("CleanedUp", record=10)
    if not s.recording:
        require(
            mentions(outcome(s, "TaskRun", "two-steps")["message"], "ImageNeverPull"), "the TaskRun does not say why"
        )


@scenario()
def finished_run(s: Scenario) -> None:
    """Tekton keeps a failed run's pod. It is a past failure, and blocks nothing."""
    s.create(
        run_of(
            "TaskRun",
            "refused",
            podTemplate={"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
            taskSpec={"steps": [STEP]},
        )
    )
    outcome(s, "TaskRun", "refused")
    s.begin()
    s.expect(
        "the failure in the report",
        "RunnerReport",
        lambda report: mentions(dig(report, "status", "recentFailures"), "RejectedByNode"),
    )
    expect_nothing_blocked(s)
    require(s.current("Pod"), "the finished run's pod was deleted")


@scenario()
def healthy_pipeline(s: Scenario) -> None:
    """Steps that fail, with or without a retry, are the pipeline's own business."""
    tasks = [
        {"name": f"t{number}", "taskSpec": {"steps": [STEP, {**STEP, "name": "slow", "script": "sleep 15"}]}}
        for number in range(1 if s.recording else 3)
    ]
    failing = {"steps": [{**STEP, "script": "exit 1"}]}
    s.create(
        pipeline("busy", *tasks, {"name": "optional", "onError": "continue", "taskSpec": failing}),
        run_of("TaskRun", "flaky", retries=1, taskSpec=failing),
    )
    require(outcome(s, "PipelineRun", "busy")["status"] == "True", "the pipeline failed")
    s.begin()
    s.let_run(10)
    s.require_no_warning()
    require_nothing_cancelled(s)
