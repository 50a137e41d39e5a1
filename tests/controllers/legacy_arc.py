"""Legacy ARC: RunnerDeployments and RunnerSets."""

import json
from typing import Any

from arc import first_exit, running, state
from cluster import Change, Json, condition, dig
from scenario import ABSENT_IMAGE, IMAGE, Scenario, github, require, scenario

API = "actions.summerwind.dev/v1alpha1"


def apply(s: Scenario, kind: str, spec: Json) -> None:
    manifest = json.dumps({"apiVersion": API, "kind": kind, "metadata": {"name": s.name}, "spec": spec})
    # ARC's webhook answers a little later than its pod is ready.
    s.until(
        "ARC takes the pool",
        lambda: "failed calling webhook" not in s.kubectl("apply", "-f", "-", stdin=manifest, check=False),
        every=3,
    )


def deployment(s: Scenario, replicas: int = 1, **spec: Any) -> None:
    runner = {"organization": s.name, "terminationGracePeriodSeconds": 3, "imagePullPolicy": "IfNotPresent", **spec}
    apply(s, "RunnerDeployment", {"replicas": replicas, "template": {"spec": runner}})


def runner_set(s: Scenario, **runner: Any) -> None:
    labels = {"app": s.name}
    spec = {
        "terminationGracePeriodSeconds": 3,
        "containers": [{"name": "runner", "imagePullPolicy": "IfNotPresent", **runner}],
    }
    template = {"metadata": {"labels": labels}, "spec": spec}
    apply(
        s,
        "RunnerSet",
        {
            "replicas": 1,
            "organization": s.name,
            "serviceName": s.name,
            "selector": {"matchLabels": labels},
            "template": template,
        },
    )


def first_stuck_pod(s: Scenario) -> Change:
    return s.seen(
        "a stuck pod", "Pod", lambda pod: dig(state(pod, "runner"), "waiting", "reason") == "ErrImageNeverPull"
    )


def removes_until_the_pause(s: Scenario, owner: str) -> None:
    stuck = first_stuck_pod(s)
    s.begin(stuck.at)
    s.expect_event("CleanedUp", record=10)
    if not s.recording:
        s.expect(
            "the pause",
            "RunnerReport",
            lambda report: condition(report, "CleanupPaused").get("status") == "True",
            wait=60,
        )
        s.begin()
        s.let_run(20)
        owners, pods = s.current(owner), s.current("Pod")
        require(len(owners) == len(pods) == 1, f"{len(owners)} {owner}s and {len(pods)} pods, with replicas: 1")
        require(pods[0]["metadata"]["uid"] != stuck.uid, "the stuck pod is still there")


@scenario()
def deployment_stuck(s: Scenario) -> None:
    deployment(s, **ABSENT_IMAGE)
    removes_until_the_pause(s, "Runner")


@scenario()
def runner_set_stuck(s: Scenario) -> None:
    runner_set(s, **ABSENT_IMAGE)
    removes_until_the_pause(s, "StatefulSet")


def exits_over_and_over(s: Scenario) -> None:
    s.begin(first_exit(s, "runner").at)
    s.expect_not_ready("RunnerExitedEarly")
    s.expect_in_report("what its log means", "the runner is not configured")
    s.let_run(25 if s.recording else 60)
    s.require_stayed_not_ready()
    s.require_never_copied("hunter2")


EXITS_1 = {"image": IMAGE, "command": ["sh", "-c", "sleep 2; echo 'Error: Not configured: hunter2'; exit 1"]}


@scenario()
def runner_exits_1(s: Scenario) -> None:
    deployment(s, containers=[{"name": "runner", **EXITS_1}])
    exits_over_and_over(s)


@scenario(recorded=False)
def runner_set_exits_1(s: Scenario) -> None:
    runner_set(s, **EXITS_1)
    exits_over_and_over(s)


@scenario()
def pod_never_comes(s: Scenario) -> None:
    """A policy refuses the pod only when ARC sends it, so no dry run finds the cause, and ARC only logs it."""
    from_runner_gate = "request.userInfo.username.contains('runner-gate')"
    s.refuse_pods("namespaceSelector", {"kubernetes.io/metadata.name": s.name}, unless=from_runner_gate)
    deployment(s)
    s.begin(s.seen("a Runner", "Runner", bool).at)
    s.expect_not_ready("ControllerStalled", wait=120, record=10)
    require(not s.history("Pod"), "a pod came")


@scenario()
def token_refused(s: Scenario) -> None:
    github("fault", "", path=f"/{s.name}/actions/runners/registration-token", code=401)
    deployment(s)
    s.begin(s.seen("a Runner", "Runner", bool).at)
    s.expect_not_ready("NotRegistered", wait=120, record=10)


@scenario()
def healthy(s: Scenario) -> None:
    """Runners that end after a job, which legacy ARC does not note, then scale-up, scale-down and a roll-out."""
    # The mock has no jobs for legacy runners. This one registers, and ends as one does after a short job.
    one_job = {"name": "runner", "image": IMAGE, "command": ["sh", "-c", "timeout 8 /home/runner/run.sh; exit 0"]}
    deployment(s, containers=[one_job])
    s.begin(s.seen("a runner runs", "Pod", lambda pod: "running" in state(pod, "runner")).at)
    s.expect_ready()
    s.until(
        "four runners have ended",
        lambda: len({c.uid for c in s.history("Pod") if "terminated" in state(c.object, "runner")}) >= 4,
    )
    for replicas in (3, 1):
        deployment(s, replicas)
        s.until(f"{replicas} runners", lambda: len(running(s, "runner")) == len(s.current("Pod")) == replicas, wait=120)  # noqa: B023
    s.begin()
    s.let_run(15)
    require(all(ready["status"] != "False" for ready in s.readiness()), f"the pool was not ready: {s.readiness()[-1:]}")
    s.require_no_warning()
