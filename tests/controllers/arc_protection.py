"""`kubectl drain` beside protected jobs. These cordon the node and reinstall runner-gate, so they come last."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arc
from cluster import Json, dig, run
from scenario import Scenario, github, require, scenario

HERE = Path(__file__).parent
CHART = os.environ.get("RUNNER_GATE_E2E_CHART") or HERE / "../../manifests/chart"
MARKS = ("runner-gate.io/busy", "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict")


def install_gate(protects: bool) -> None:
    values = ("-f", HERE / "values.yaml", "--set", f"protectJobs.enabled={str(protects).lower()}")
    run("helm", "upgrade", "--install", "runner-gate", CHART, "-n", "runner-gate", *values, "--wait")


def marks(s: Scenario, name: str) -> list[str]:
    metadata = dig(s.get("Pod", name), "metadata") or {}
    return [key for key in MARKS if key in metadata.get("labels", {}) | metadata.get("annotations", {})]


def budgets(s: Scenario) -> list[Json]:
    return list(s.api.call("GET", f"/apis/policy/v1/namespaces/{s.name}/poddisruptionbudgets")["items"])


def await_protected(s: Scenario, name: str) -> None:
    s.until("the pod is marked", lambda: len(marks(s, name)) == len(MARKS))
    s.until("the budget counts it", lambda: [b for b in budgets(s) if dig(b, "status", "currentHealthy") == 1])


def protected_job(s: Scenario, script: str) -> Json:
    install_gate(protects=True)
    arc.install_working(s, minRunners=2, annotations={"runner-gate.io/protect-jobs": "true"})
    pod = arc.start_job(s, script)
    s.begin()
    await_protected(s, pod["metadata"]["name"])
    s.note("protected")
    return pod


def drain(s: Scenario) -> str:
    """The cluster has one node, so the controllers have to stay."""
    try:
        selector = f"actions-ephemeral-runner=True,actions.github.com/scale-set-name={s.name}"
        return run("kubectl", "drain", "node", f"--pod-selector={selector}", "--timeout=240s")
    finally:
        run("kubectl", "uncordon", "node")


@scenario(stage=20, recorded=False)
def drain_waits_for_the_job(s: Scenario) -> None:
    busy = protected_job(s, "sleep 45")["metadata"]["uid"]
    s.until("two more are idle", lambda: len(arc.running(s, "runner")) == 3)
    idle = {pod["metadata"]["uid"] for pod in arc.running(s, "runner")} - {busy}

    def job_states() -> list[str]:
        return [job["state"] for job in github("state")["jobs"] if job["set"] == arc.scale_set_id(s)]

    s.begin()
    with ThreadPoolExecutor() as threads:
        draining = threads.submit(drain, s)
        s.until("the idle runners go", lambda: not idle & {pod["metadata"]["uid"] for pod in s.current("Pod")})
        s.note("idle runners gone")
        require(job_states() == ["running"] and not draining.done(), "the drain did not wait for the job")
        s.until("the job ends", lambda: job_states() != ["running"], wait=45)
        s.note("job ended")
        require("disruption budget" in draining.result(), "no eviction was refused")
        s.note("drained", time.time())
    require(job_states() == ["succeeded"], f"the job is {job_states()}")
    require(not s.events("JobInterrupted"), "a job was said to be interrupted")


@scenario(stage=21, recorded=False)
def lost_job_is_not_protected(s: Scenario) -> None:
    """ARC makes a vanished pod anew and keeps the job's fields. Here that happens while no replica looks."""
    lost = protected_job(s, "sleep 900")["metadata"]

    def is_successor(pod: Json) -> bool:
        return bool(pod["metadata"]["name"] == lost["name"] and pod["metadata"]["uid"] != lost["uid"])

    scale = ("kubectl", "-n", "runner-gate", "scale", "deployment/runner-gate")
    run(*scale, "--replicas=0")
    try:
        s.until("it is down", lambda: not s.api.call("GET", "/api/v1/namespaces/runner-gate/pods")["items"])
        s.kubectl("delete", "pod", lost["name"], "--grace-period=0", "--force")
        s.until("the pod is made anew", lambda: [pod for pod in arc.running(s, "runner") if is_successor(pod)])
    finally:
        run(*scale, "--replicas=1")
    arc.queue(s, "sleep 900")
    s.until("the next job is protected", lambda: [p for p in s.current("Pod") if marks(s, p["metadata"]["name"])])
    s.begin()
    s.let_run(3)
    require(dig(s.get("EphemeralRunner", lost["name"]), "status", "jobRequestId"), "ARC has cleared the job")
    require(not marks(s, lost["name"]), "a pod with no job is protected")


@scenario(stage=22, recorded=False)
def protection_leaves_nothing(s: Scenario) -> None:
    """It is switched off under a running job, and later uninstalled under the same job."""
    name = protected_job(s, "sleep 900")["metadata"]["name"]

    def await_released(after: str) -> None:
        s.until("no mark and no budget is left", lambda: not marks(s, name) and not budgets(s))
        s.note(f"released by the {after}")

    s.begin()
    install_gate(protects=False)
    await_released("upgrade")
    install_gate(protects=True)
    await_protected(s, name)
    try:
        s.begin()
        run("helm", "uninstall", "runner-gate", "-n", "runner-gate")
        await_released("uninstall")
        s.until("the report is Unknown", lambda: s.readiness()[-1]["reason"] == "NotWatched")
        require("disruption budget" not in drain(s), "an eviction was refused")
    finally:
        install_gate(protects=False)
