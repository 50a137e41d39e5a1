"""ARC runners that are removed, and what is left behind."""

import arc
from arc import container, runner
from cluster import Json, condition, dig
from scenario import ABSENT_IMAGE, Scenario, require, scenario

# The budget allows this many removals whose replacements have not got to work.
REMOVALS_BEFORE_A_PAUSE = 3


def removed(s: Scenario) -> set[str]:
    about = [event["involvedObject"] for event in s.events("CleanedUp")]
    return {each["name"] for each in about if each["kind"] in ("EphemeralRunner", "Pod")}


def expect_removed_and_deregistered(s: Scenario, name: str) -> None:
    s.expect_event("CleanedUp", wait=60, record=20)
    if not s.recording:
        s.until(
            "the runner and its pod are gone", lambda: not s.get("EphemeralRunner", name) and not s.get("Pod", name)
        )
        require(name not in arc.registered(s), "the removed runner is still registered")


def is_paused(report: Json) -> bool:
    return condition(report, "CleanupPaused").get("status") == "True"


@scenario(last_stage=2)
def cannot_start(s: Scenario) -> None:
    arc.install(s, {"containers": [runner(**ABSENT_IMAGE)]})
    stuck = s.seen(
        "a stuck pod", "Pod", lambda pod: dig(arc.state(pod, "runner"), "waiting", "reason") == "ErrImageNeverPull"
    )
    s.begin(stuck.at)
    s.expect_not_ready("ImageNeverPull")
    expect_removed_and_deregistered(s, stuck.name)
    s.expect("the pause", "RunnerReport", is_paused, wait=60)
    if not s.recording:
        s.begin()
        s.let_run(40)
        require(len(removed(s)) == REMOVALS_BEFORE_A_PAUSE, f"removed: {removed(s)}")


@scenario(last_stage=2, recorded=False)
def replacements_crash(s: Scenario) -> None:
    """The runners are stuck for want of a ConfigMap. While it exists they start, and exit at once."""
    arc.install(
        s, {"containers": [container("runner", "sleep 2; exit 1", envFrom=[{"configMapRef": {"name": "settings"}}])]}
    )
    s.expect("the pause", "RunnerReport", is_paused, wait=90)
    s.begin()
    s.kubectl("create", "configmap", "settings")
    crash = arc.first_exit(s, "runner")
    s.kubectl("delete", "configmap", "settings")
    s.begin(
        s.seen(
            "a stuck pod again", "Pod", lambda pod: dig(arc.state(pod, "runner"), "waiting", "message"), since=crash.at
        ).at
    )
    s.let_run(45)
    require(
        all(is_paused(change.object) for change in s.history("RunnerReport") if change.at > crash.at - 2),
        "the crash ended the pause",
    )
    require(len(removed(s)) == REMOVALS_BEFORE_A_PAUSE, f"removed: {removed(s)}")


def dead_pod(s: Scenario, spec: Json, cause: str) -> None:
    """Up to 0.13.0, ARC leaves such a pod in its slot. Later it replaces the pod, and needs no help."""
    arc.install(s, spec)
    dead = s.seen(
        "a failed pod", "Pod", lambda pod: dig(pod, "status", "phase") == "Failed" and not arc.is_listener(pod)
    )
    s.begin(dead.at)
    s.expect_cause(cause)
    if arc.version(s) < (0, 13, 1):
        expect_removed_and_deregistered(s, dead.name)
    else:
        s.let_run(20 if s.recording else 60)
        require(not removed(s), f"removed what ARC deals with: {removed(s)}")


@scenario(last_stage=2, recorded=False)
def dead_after_init(s: Scenario) -> None:
    dead_pod(s, {"initContainers": [container("setup", "exit 3")]}, "InitFailed")


@scenario(last_stage=2)
def refused_by_kubelet(s: Scenario) -> None:
    dead_pod(s, {"nodeName": "node", "containers": [runner(resources={"requests": {"cpu": "500"}})]}, "RejectedByNode")


@scenario()
def pod_outlives_runner(s: Scenario) -> None:
    """A blocked pod is still terminating when its EphemeralRunner and its scale set are gone."""
    blocked = runner(**ABSENT_IMAGE)
    spec = {"terminationGracePeriodSeconds": 20, "containers": [blocked, container("dind", "sleep 600")]}
    arc.install(s, spec, annotations={"runner-gate.io/cleanup": "off"})
    s.until("the sidecar runs", lambda: arc.running(s, "dind"))
    s.expect_cause("ImageNeverPull")
    arc.uninstall(s)
    s.until("the pod outlives its runner", lambda: s.current("Pod") and not s.current("EphemeralRunner"))
    s.until("all is gone", lambda: not any(s.current(kind) for kind in ("Pod", "AutoscalingRunnerSet", "RunnerReport")))
    arc.require_no_stray_report(s)


@scenario(recorded=False)
def denied_first_install(s: Scenario) -> None:
    def install(memory: str, check: bool) -> str:
        spec = {
            "containers": [runner(resources={"limits": {"memory": memory}})],
            "volumes": [{"name": "work", "emptyDir": {}}],
        }
        return arc.install(s, spec, check, containerMode={"type": "kubernetes"})

    denial = install("512m", check=False)
    require("denied the request" in denial and "uninstall" in denial, f"the denial does not say how to retry: {denial}")
    arc.uninstall(s)
    s.begin()
    answer = install("512Mi", check=True)
    s.expect_not_ready("DependencyTerminating")
    s.expect_why("DependencyTerminating", "kubectl", "finalizers")
    require("finalizers" in answer, f"the next install does not name the leftovers: {answer}")
