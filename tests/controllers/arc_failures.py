"""ARC scale sets that cannot run jobs, and runners that die."""

import time
from typing import Any

import arc
from arc import CONTROLLER, CONTROLLER_NAMESPACE, container, runner
from cluster import Json, dig, run
from scenario import GITHUB, Scenario, github, mentions, require, scenario

LAST_WORDS = "Error: Not configured, with the password hunter2"
IN_OUR_WORDS = "the runner is not configured"
JOB_OUTPUT = "output-of-a-job"


def never_registers(s: Scenario, **values: Any) -> None:
    arc.install(s, **values)
    s.begin(s.seen("the scale set", "AutoscalingRunnerSet", bool).at)
    s.expect_not_ready("ScaleSetNotRegistered", wait=120, record=20)
    s.expect_event("PoolNotReady")
    s.expect_why("ScaleSetNotRegistered")
    require(not s.history("EphemeralRunnerSet"), "ARC registered the scale set")


@scenario(last_stage=2)
def bad_token(s: Scenario) -> None:
    never_registers(s, githubConfigSecret={"github_token": "bad"})


@scenario(last_stage=2)
def missing_organisation(s: Scenario) -> None:
    never_registers(s, githubConfigUrl=f"{GITHUB}/missing")


@scenario(last_stage=2)
def unknown_runner_group(s: Scenario) -> None:
    never_registers(s, runnerGroup="nope")


@scenario()
def listener_gets_401(s: Scenario) -> None:
    arc.install_working(s)
    calls = f"/(queue|runnerscalesets)/{arc.scale_set_id(s)}(/sessions.*)?$"
    github("fault", "", path=calls, code=401)
    s.begin(arc.first_exit(s, "listener").at)
    s.expect_not_ready("ListenerFailing", record=25)
    s.expect_in_report("what its log means", "its credentials are refused", "401")
    s.require_never_copied("InjectedFault")
    s.let_run(25)
    s.require_stayed_not_ready()
    github("fault", "", path=calls, code=0)
    s.begin()
    s.expect_event("PoolReady", wait=120, record=15)


@scenario(last_stage=2)
def listener_absent(s: Scenario) -> None:
    """A policy refuses the listener's pod, which ARC only logs."""
    arc.install_working(s)
    labels = {"actions.github.com/scale-set-name": s.name, "app.kubernetes.io/component": "runner-scale-set-listener"}
    s.refuse_pods("objectSelector", labels)
    s.api.call(
        "DELETE", f"/api/v1/namespaces/{CONTROLLER_NAMESPACE}/pods/{arc.running(s, 'listener')[0]['metadata']['name']}"
    )
    s.begin()
    s.expect_not_ready("ListenerAbsent", wait=120, record=20)


def exits_at_once(s: Scenario, code: int, **values: Any) -> None:
    arc.install(s, {"containers": [container("runner", f"echo '{LAST_WORDS}'; exit {code}")]}, **values)
    s.begin(arc.first_exit(s, "runner").at)


def never_called_harmless(s: Scenario, seconds: float) -> None:
    """Asks `why` all through ARC's back-offs, when the runner has no pod."""
    while not s.recording and time.time() < s.began + seconds:
        answer = s.why()
        require("NOT READY" in answer, f"`why` says:\n{answer}")
        time.sleep(3)
    s.let_run(seconds)
    s.require_stayed_not_ready()
    arc.require_no_stray_report(s)


@scenario()
def runner_exits_1(s: Scenario) -> None:
    exits_at_once(s, 1)
    s.expect_not_ready("RunnerExitedEarly")
    s.expect_in_report("what its log means", IN_OUR_WORDS)
    s.expect_why("RunnerExitedEarly", IN_OUR_WORDS)
    never_called_harmless(s, 70)
    s.require_never_copied("hunter2")


@scenario()
def runner_exits_0(s: Scenario) -> None:
    exits_at_once(s, 0, annotations={"runner-gate.io/keep-log-text": "true"})
    s.expect_not_ready("RunnerExitedEarly")
    s.expect_in_report("its last words", LAST_WORDS)
    s.require_never_copied("hunter2", ("Event",))
    s.expect_why("RunnerExitedEarly")
    s.let_run(25 if s.recording else 60)
    s.require_stayed_not_ready()
    arc.require_no_stray_report(s)


@scenario()
def runner_exits_7(s: Scenario) -> None:
    exits_at_once(s, 7)
    # Before 0.14, ARC takes 7 for a failure like any other.
    s.expect_not_ready("RunnerOutdated", *(["RunnerExitedEarly"] if arc.version(s) < (0, 14) else []))
    s.let_run(30)
    s.require_stayed_not_ready()


@scenario()
def init_always_fails(s: Scenario) -> None:
    arc.install(s, {"initContainers": [container("setup", "exit 3")]})
    s.begin(arc.first_exit(s, "setup").at)
    s.expect_cause("InitFailed", "setup")
    s.expect_not_ready("InitFailed")
    if arc.version(s) >= (0, 13, 1):
        never_called_harmless(s, 70)
    else:
        s.let_run(20 if s.recording else 70)
        s.require_stayed_not_ready()


@scenario()
def dind_dies(s: Scenario) -> None:
    arc.install(s, {"containers": [runner(), container("dind", "sleep 10; exit 1")]})
    s.begin(arc.first_exit(s, "dind").at)
    s.expect_cause("SidecarExited", "dind", record=5)
    s.let_run(5 if s.recording else 30)
    require(not s.events("CleanedUp") and arc.running(s, "runner"), "a running runner was removed")


def job_is_interrupted(s: Scenario, pod: Json, cause: str, *evidence: str) -> None:
    run_id = dig(
        s.seen("the job", "EphemeralRunner", lambda each: dig(each, "status", "workflowRunId")).object,
        "status",
        "workflowRunId",
    )
    s.expect_event(
        "JobInterrupted",
        cause,
        "acme/shop",
        "ci.yml",
        f"/actions/runs/{run_id}",
        "build",
        pod["spec"]["nodeName"],
        *evidence,
    )
    s.let_run(20)
    s.require_always_ready(s.began)
    s.require_never_copied(JOB_OUTPUT)
    arc.require_no_stray_report(s)


@scenario()
def killed_in_a_job(s: Scenario) -> None:
    arc.install_working(s)
    pod = arc.start_job(s, f"echo Error: {JOB_OUTPUT}; sleep 600")
    s.begin()
    run(
        "ctr",
        "-n",
        "k8s.io",
        "tasks",
        "kill",
        "-s",
        "KILL",
        pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1],
    )
    job_is_interrupted(s, pod, "RunnerCrashed", "137")


def evict_in_a_job(s: Scenario, options: Json) -> Json:
    arc.install_working(s)
    pod = arc.start_job(s, f"echo Error: {JOB_OUTPUT}; sleep 600")
    name = pod["metadata"]["name"]
    s.begin()
    s.api.call(
        "POST",
        f"/api/v1/namespaces/{s.name}/pods/{name}/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options},
    )
    uid = pod["metadata"]["uid"]
    s.until("the pod is gone", lambda: all(each["metadata"]["uid"] != uid for each in s.current("Pod")))
    return pod


@scenario()
def evicted_in_a_job(s: Scenario) -> None:
    job_is_interrupted(s, evict_in_a_job(s, {}), "RunnerEvicted")


@scenario()
def evicted_at_once(s: Scenario) -> None:
    """ARC never sees the runner end, so it makes a new pod of the same name and keeps the job's fields."""
    pod = evict_in_a_job(s, {"gracePeriodSeconds": 0})
    s.until("a pod of the same name", lambda: s.get("Pod", pod["metadata"]["name"]))
    job_is_interrupted(s, pod, "RunnerEvicted")
    s.expect_cause("RunnerSpent")
    s.expect_why("RunnerSpent", "made anew")


@scenario(recorded=False)
def listener_killed_in_a_job(s: Scenario) -> None:
    """run.sh then exits with 0, so only its log shows that the job did not end."""
    arc.install_working(s)
    pod = arc.start_job(s, f"echo Error: {JOB_OUTPUT}; sleep 15; kill -9 $PPID; sleep 600")
    ended = arc.first_exit(s, "runner")
    s.begin(ended.at)
    require(arc.state(ended.object, "runner")["terminated"]["exitCode"] == 0, "run.sh did not exit with 0")
    job_is_interrupted(s, pod, "RunnerCrashed")


@scenario(recorded=False)
def deleted_in_a_job(s: Scenario) -> None:
    """A wrapper of run.sh exits with 0 when it is told to stop."""
    arc.install_working(s, {"containers": [container("runner", "trap 'exit 0' TERM; /home/runner/run.sh & wait")]})
    pod = arc.start_job(s, f"echo Error: {JOB_OUTPUT}; sleep 600")
    s.begin()
    s.api.call("DELETE", f"/api/v1/namespaces/{s.name}/pods/{pod['metadata']['name']}")
    job_is_interrupted(s, pod, "RunnerCrashed")
    require(not dig(s.get("RunnerReport", s.name), "status", "waitingJobs"), "the lost job is said to wait")


@scenario()
def out_of_memory_in_a_job(s: Scenario) -> None:
    # The container's first process grows. Under cgroup v1 the kernel ends only that one, and a step would just fail.
    script = "/home/runner/run.sh & until [ -e /tmp/grow ]; do sleep 1; done; text=x; while :; do text=$text$text; done"
    arc.install_working(s, {"containers": [container("runner", script, resources={"limits": {"memory": "64Mi"}})]})
    pod = arc.start_job(s, f"echo Error: {JOB_OUTPUT}; sleep 10; touch /tmp/grow; sleep 600")
    killed = arc.first_exit(s, "runner")
    s.begin(killed.at)
    # In nested cgroups the runtime may miss the kernel's word, and then gives only the exit code.
    is_known = arc.state(killed.object, "runner")["terminated"]["reason"] == "OOMKilled"
    job_is_interrupted(s, pod, "RunnerOutOfMemory" if is_known else "RunnerCrashed", "limit of 64Mi")


@scenario(last_stage=2)
def deregistration_gets_429(s: Scenario) -> None:
    arc.install_working(s)
    idle = s.current("EphemeralRunner")[0]
    github("fault", "", path=f"DELETE .*/agents/{idle['status']['runnerId']}$", code=429)
    s.api.call("DELETE", f"{arc.API}/namespaces/{s.name}/ephemeralrunners/{idle['metadata']['name']}")
    s.begin()
    s.expect_event("DeregistrationStalled", wait=300, record=30)
    s.expect_cause("DeregistrationStalled")
    s.expect_why("DeregistrationStalled")
    github("fault", "", path=f"DELETE .*/agents/{idle['status']['runnerId']}$", code=0)


@scenario(stage=2, recorded=False)
def no_right_to_read_logs(s: Scenario) -> None:
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/runner-gate"
    rules = s.api.call("GET", role)["rules"]
    fewer = [rule for rule in rules if rule["resources"] != ["pods/log"]]
    require(fewer != rules, "the chart grants no right to read logs")
    s.api.call("PATCH", role, {"rules": fewer})
    try:
        exits_at_once(s, 1)
        s.expect_not_ready("RunnerExitedEarly")
        s.expect_event("PoolNotReady")
        require(not mentions([change.object for change in s.history("RunnerReport")], IN_OUR_WORDS), "a log was read")
    finally:
        s.api.call("PATCH", role, {"rules": rules})


@scenario(stage=3)
def controller_down(s: Scenario) -> None:
    arc.install_working(s, minRunners=1)
    run("kubectl", "-n", CONTROLLER_NAMESPACE, "scale", CONTROLLER, "--replicas=0")
    selector = "labelSelector=app.kubernetes.io/component=controller-manager"
    s.until(
        "the controller is gone",
        lambda: not s.api.call("GET", f"/api/v1/namespaces/{CONTROLLER_NAMESPACE}/pods?{selector}")["items"],
    )
    arc.queue(s, "sleep 1", 3)
    s.begin(s.seen("runners are wanted", "EphemeralRunnerSet", lambda each: each["spec"].get("replicas", 0) > 1).at)
    s.expect_not_ready("ControllerStalled", wait=120, record=150)
    run("kubectl", "-n", CONTROLLER_NAMESPACE, "scale", CONTROLLER, "--replicas=1")
    s.begin()
    s.expect_event("PoolReady", record=20)
