"""A healthy, busy scale set. Any alarm here is a fault."""

import os
import subprocess
import time
from pathlib import Path

import arc
from arc import CONTROLLER, CONTROLLER_NAMESPACE, runner
from cluster import dig, run
from scenario import Scenario, require, scenario

KARPENTER = ("RUNNER_GATE_E2E_KARPENTER_SOURCE", "RUNNER_GATE_E2E_KARPENTER_PROGRAM")


def unfinished_jobs(s: Scenario) -> list[str]:
    return [job["state"] for job in arc.jobs(s) if job["state"] != "succeeded"]


def drain(s: Scenario, idle: int) -> None:
    s.until("all jobs succeed", lambda: not unfinished_jobs(s), wait=120, every=1)
    s.until(
        f"{idle} runners are left",
        lambda: len(s.current("EphemeralRunner")) == len(arc.running(s, "runner")) == idle,
        wait=60,
    )


def load(s: Scenario, short: int, long_seconds: int) -> None:
    """A job that ends at once is over before ARC has noted it on the runner. A recording keeps fewer of them."""
    arc.queue(s, f"sleep {long_seconds}")
    arc.queue(s, "true", 1 if s.recording else short)
    if not s.recording:
        arc.queue(s, "sleep 2", short // 2)


def restart_listener(s: Scenario) -> None:
    old = s.until("a listener runs", lambda: arc.running(s, "listener"))[0]["metadata"]
    s.api.call("DELETE", f"/api/v1/namespaces/{CONTROLLER_NAMESPACE}/pods/{old['name']}")
    arc.queue(s, "true", 0 if s.recording else 3)
    s.until("another runs", lambda: [pod for pod in arc.running(s, "listener") if pod["metadata"]["uid"] != old["uid"]])


def require_no_alarm(s: Scenario, since: float) -> None:
    s.begin()
    s.let_run(5 if s.recording else 20)
    s.expect_ready()
    s.require_always_ready(since)
    require(all(ready["status"] != "False" for ready in s.readiness()), "the pool was not ready while it was installed")
    s.require_no_warning()
    require(not s.events("CleanedUp"), "a runner was removed")
    arc.require_no_stray_report(s)
    if not s.recording:
        require(s.readiness(), "the report has no Ready condition")
        runners = {change.uid for change in s.history("EphemeralRunner")}
        s.notes.append(f"Ready=True for {time.time() - since:.0f} s and {len(runners)} runners")


@scenario(last_stage=2)
def healthy_scaling(s: Scenario) -> None:
    """Scale-up to the maximum, scale-down, a lower minimum that ends idle runners, and scale-up from nothing."""
    arc.install_working(s, minRunners=2, maxRunners=4)
    since = time.time()
    load(s, short=12, long_seconds=25)
    drain(s, idle=2)
    arc.install(s, minRunners=0, maxRunners=4)
    drain(s, idle=0)
    arc.queue(s, "true", 1 if s.recording else 6)
    drain(s, idle=0)
    require_no_alarm(s, since)


@scenario(stage=2)
def healthy_changes(s: Scenario) -> None:
    """A roll-out, two listener restarts and a controller upgrade, each with jobs in flight."""
    arc.install_working(s, maxRunners=4)
    since = time.time()
    load(s, short=4, long_seconds=30)
    s.until("a job runs", lambda: "running" in unfinished_jobs(s))
    arc.install(s, {"containers": [runner(resources={"limits": {"memory": "128Mi"}})]}, maxRunners=4)
    s.until("the roll-out starts", lambda: len({change.uid for change in s.history("EphemeralRunnerSet")}) == 2)

    restart_listener(s)
    restart_listener(s)
    load(s, short=4, long_seconds=15)
    chart = s.lab.source / "charts/gha-runner-scale-set-controller"
    run(
        "helm",
        "upgrade",
        "arc",
        chart,
        "-n",
        CONTROLLER_NAMESPACE,
        "--reuse-values",
        "--set-string",
        "podAnnotations.upgraded=1",
    )
    run("kubectl", "-n", CONTROLLER_NAMESPACE, "rollout", "status", CONTROLLER, "--timeout=180s")
    drain(s, idle=1)
    require_no_alarm(s, since)


@scenario(stage=2, recorded=False)
def healthy_reinstall(s: Scenario) -> None:
    """To upgrade ARC, one uninstalls each scale set, which waits for its jobs, and installs it again."""
    arc.install_working(s)
    since = time.time()
    arc.start_job(s, "sleep 20")
    arc.uninstall(s)
    s.until("the scale set is gone", lambda: not s.current("AutoscalingRunnerSet"), wait=60)
    s.require_always_ready(since)
    arc.install_working(s)
    since = time.time()
    load(s, short=2, long_seconds=5)
    drain(s, idle=1)
    require_no_alarm(s, since)


@scenario(stage=4, recorded=False)
def healthy_drain(s: Scenario) -> None:
    """Under the update strategy `eventual`, a pool has no listener until its last job ends, here for over 2 minutes."""
    chart = s.lab.source / "charts/gha-runner-scale-set-controller"
    strategy = "--set=flags.updateStrategy=eventual"
    run("helm", "upgrade", "arc", chart, "-n", CONTROLLER_NAMESPACE, "--reuse-values", strategy)
    run("kubectl", "-n", CONTROLLER_NAMESPACE, "rollout", "status", CONTROLLER, "--timeout=180s")
    arc.install(s, minRunners=0)
    s.until("a listener runs", lambda: arc.running(s, "listener"))
    s.expect_ready()
    since = time.time()
    arc.start_job(s, "sleep 150")
    arc.install(s, {"containers": [runner(resources={"limits": {"memory": "128Mi"}})]}, minRunners=0)
    s.until("the listener has gone", lambda: not arc.running(s, "listener"))
    s.begin()
    s.let_run(130)
    require(not arc.running(s, "listener"), "ARC did not wait for the job")
    s.expect_why("Ready", "Busy for")
    drain(s, idle=0)
    s.until("a listener runs again", lambda: arc.running(s, "listener"))
    require_no_alarm(s, since)


@scenario(stage=4, recorded=False, needs=KARPENTER)
def burst_beside_karpenter(s: Scenario) -> None:
    """40 jobs come to a pool at zero. Karpenter brings nodes for all, and says so of only a few."""
    source, program = (os.environ[variable] for variable in KARPENTER)
    s.kubectl("apply", "--server-side", "-f", Path(source) / "kwok/charts/crds")
    s.kubectl("wait", "--for=condition=Established", "crd", "--all")
    s.kubectl("create", "-f", Path(__file__).parent / "inputs/slow-node-pool.yaml")
    command = [program, "--disable-leader-election", "--metrics-port=18080", "--health-probe-port=18081"]
    environment = {**os.environ, "SYSTEM_NAMESPACE": "kube-system"}
    karpenter = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        s.kubectl("wait", "--for=condition=Ready", "nodepool/ci", "--timeout=180s")
        placement = {"nodeSelector": {"team": "ci"}, "tolerations": [{"key": "ci", "operator": "Exists"}]}
        arc.install(s, {**placement, "containers": [runner(resources={"requests": {"cpu": "2"}})]}, minRunners=0)
        s.until("a listener runs", lambda: arc.running(s, "listener"))
        s.expect_ready()
        since = time.time()
        arc.queue(s, "true", 40)
        s.until("40 pods wait", lambda: sum(not dig(pod, "spec", "nodeName") for pod in s.current("Pod")) == 40)
        s.begin()
        s.let_run(180)
        told = {event["involvedObject"]["name"] for event in s.current("Event") if event["reason"] == "Nominated"}
        require(told, "Karpenter brings no node")
        s.notes.append(f"{len(told)} of 40 pods were nominated")
        s.expect_why("Ready", "No runner yet: 40 jobs")
        require_no_alarm(s, since)
    finally:
        karpenter.kill()
