"""A scale set of the real ARC, installed from its own chart."""

import json
import re
from typing import Any

from cluster import Change, Json, dig, run
from scenario import GITHUB, IMAGE, Scenario, github, require

CONTROLLER_NAMESPACE = "arc-systems"
CONTROLLER = "deployment/arc-gha-rs-controller"
API = "/apis/actions.github.com/v1alpha1"


def version(s: Scenario) -> tuple[int, ...]:
    chart = (s.lab.source / "charts/gha-runner-scale-set/Chart.yaml").read_text()
    return tuple(map(int, re.findall(r"^version: (\d+)\.(\d+)\.(\d+)", chart, re.MULTILINE)[0]))


def container(name: str, script: str, **more: Any) -> Json:
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **more}


def runner(**more: Any) -> Json:
    return {"name": "runner", "image": IMAGE, "command": ["/home/runner/run.sh"], **more}


def install(s: Scenario, spec: Json | None = None, check: bool = True, **values: Any) -> str:
    """Installs or upgrades the scenario's scale set. Each has an organisation of its own, so ARC shares no client."""
    defaults = {
        "githubConfigUrl": f"{GITHUB}/{s.name}",
        "githubConfigSecret": {"github_token": "good"},
        "controllerServiceAccount": {"namespace": CONTROLLER_NAMESPACE, "name": "arc-gha-rs-controller"},
        "minRunners": 1,
        "template": {"spec": {"terminationGracePeriodSeconds": 3, "containers": [runner()], **(spec or {})}},
    }
    chart = s.lab.source / "charts/gha-runner-scale-set"
    return run(
        "helm",
        "upgrade",
        "--install",
        s.name,
        chart,
        "-n",
        s.name,
        "-f",
        "-",
        stdin=json.dumps(defaults | values),
        check=check,
    )


def uninstall(s: Scenario) -> None:
    run("helm", "uninstall", s.name, "-n", s.name)


def is_listener(pod: Json) -> bool:
    return bool(pod["metadata"]["namespace"] == CONTROLLER_NAMESPACE)


def state(pod: Json, name: str) -> Json:
    statuses = (dig(pod, "status", "initContainerStatuses") or []) + (dig(pod, "status", "containerStatuses") or [])
    return next((status["state"] for status in statuses if status["name"] == name), {})


def running(s: Scenario, name: str) -> list[Json]:
    """The pods in which a container of that name runs, and which are not being deleted."""
    return [
        pod for pod in s.current("Pod") if "running" in state(pod, name) and "deletionTimestamp" not in pod["metadata"]
    ]


def first_exit(s: Scenario, name: str) -> Change:
    # The kubelet also marks a container as ended that it never created.
    return s.seen(f"{name} exits", "Pod", lambda pod: dig(state(pod, name), "terminated", "startedAt"))


def install_working(s: Scenario, spec: Json | None = None, **values: Any) -> None:
    install(s, spec, **values)
    s.until("a listener and a runner run", lambda: running(s, "listener") and running(s, "runner"))
    s.expect_ready()


def queue(s: Scenario, script: str, count: int = 1) -> None:
    github("jobs", script, set=s.name, count=count)


def start_job(s: Scenario, script: str) -> Json:
    """Returns the pod that took it, once ARC knows."""
    queue(s, script)
    busy = s.seen("a runner has the job", "EphemeralRunner", lambda each: dig(each, "status", "jobRequestId"))
    return s.history("Pod", busy.name)[-1].object


def jobs(s: Scenario) -> list[Json]:
    """The scale set's jobs as the mock has them, in the order in which they came."""
    own = scale_set_id(s)
    return [job for job in github("state")["jobs"] if job["set"] == own]


def cancel_queued_jobs(s: Scenario) -> None:
    github("cancel", "", set=s.name)


def wanted(s: Scenario) -> int:
    return sum(each["spec"].get("replicas", 0) for each in s.current("EphemeralRunnerSet"))


def scale_set_id(s: Scenario) -> int:
    return int(github("state")["sets"][s.name])


def registered(s: Scenario) -> set[str]:
    own = scale_set_id(s)
    return {each["name"] for each in github("state")["runners"] if each["runnerScaleSetId"] == own}


def require_no_stray_report(s: Scenario) -> None:
    strays = {change.name for change in s.history("RunnerReport")} - {s.name}
    require(not strays, f"a report for a pool that does not exist: {strays}")
