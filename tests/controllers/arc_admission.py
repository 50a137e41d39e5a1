"""Admission beside the real ARC: its chart's first install, its container modes, and the calls that a job costs."""

import collections
import re
import shlex
from typing import Any

import arc
from arc import runner
from cluster import Json, dig, run
from scenario import Scenario, github, require, scenario

RELEASE_KINDS = "serviceaccounts,roles,rolebindings,secrets"
STOCK_RUNNER = {"name": "runner", "image": "ghcr.io/actions/actions-runner:latest", "command": ["/home/runner/run.sh"]}


def install(s: Scenario, memory: str, **values: Any) -> str:
    """In kubernetes mode, whose runners need their ServiceAccount's token. `512m` is half a byte, and is an error."""
    spec = {
        "containers": [runner(resources={"limits": {"memory": memory}})],
        "volumes": [{"name": "work", "emptyDir": {}}],
    }
    return arc.install(s, spec, check=False, containerMode={"type": "kubernetes"}, **values)


def leftovers(s: Scenario) -> list[str]:
    return s.kubectl("get", RELEASE_KINDS, "-o", "jsonpath={.items[?(@.metadata.deletionTimestamp)].kind}").split()


def token_works(s: Scenario) -> bool:
    token = s.kubectl("create", "token", f"{s.name}-gha-rs-kube-mode").strip()
    review = {"spec": {"token": token}}
    return bool(
        dig(s.api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review), "status", "authenticated")
    )


def run_command_in(advice: str) -> None:
    """As Helm printed it, which is what a person would paste."""
    commands = re.findall(r"kubectl -n \S+ patch .*? -p '.*?'", advice)
    require(commands, f"no command in: {advice}")
    run(*shlex.split(commands[0]))


def run_jobs(s: Scenario, count: int) -> None:
    s.until("a listener and a runner run", lambda: arc.running(s, "listener") and arc.running(s, "runner"))
    arc.queue(s, "true", count)
    own = arc.scale_set_id(s)
    s.until(
        "the jobs succeed",
        lambda: sum(job["set"] == own and job["state"] == "succeeded" for job in github("state")["jobs"]) == count,
        every=1,
    )


def require_whole(s: Scenario, answer: str) -> None:
    require("STATUS: deployed" in answer and "Warning" not in answer, f"not a clean install: {answer}")
    require(not leftovers(s), "objects are Terminating")
    require(token_works(s), "the ServiceAccount's token is refused")
    run_jobs(s, 1)


@scenario(recorded=False)
def first_install_retried(s: Scenario) -> None:
    denial = install(s, "512m")
    require("helm upgrade --install" in denial and "do not uninstall" in denial, f"no advice in: {denial}")
    require_whole(s, install(s, "512Mi"))


@scenario(recorded=False)
def first_install_undone(s: Scenario) -> None:
    """The denial's command is for an installer that has uninstalled by the time that anyone reads it."""
    denial = install(s, "512m")
    arc.uninstall(s)
    left = leftovers(s)
    require(left, "an uninstall no longer leaves objects Terminating")
    s.notes.append(f"{len(left)} objects were Terminating")
    run_command_in(denial)
    require_whole(s, install(s, "512Mi"))


@scenario(recorded=False)
def leftovers_adopted(s: Scenario) -> None:
    install(s, "512m")
    arc.uninstall(s)
    answer = install(s, "512Mi")
    require("STATUS: deployed" in answer and "[cluster/terminating]" in answer, f"no warning in: {answer}")
    # The API server allows a minute for clocks that differ.
    s.until("the ServiceAccount's token is refused", lambda: not token_works(s), wait=60, every=10)
    run_command_in(answer)
    require_whole(s, install(s, "512Mi"))


@scenario(recorded=False)
def first_install_by_flux(s: Scenario) -> None:
    """Flux's helm-controller puts this label on all that it installs, and uninstalls what fails."""
    answer = install(s, "512m", labels={"helm.toolkit.fluxcd.io/name": s.name})
    require("STATUS: deployed" in answer and "[node/memory-too-small]" in answer, f"not admitted: {answer}")
    s.expect_not_ready("InvalidTemplate")
    arc.uninstall(s)
    s.until("nothing is left", lambda: not s.current("AutoscalingRunnerSet") and not leftovers(s), every=2)


@scenario(recorded=False)
def container_modes_draw_no_warning(s: Scenario) -> None:
    s.create(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"}, "provisioner": "a"}
    )
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disk",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    modes: list[Json] = [{}, {"type": "dind"}, {"type": "kubernetes", "kubernetesModeWorkVolumeClaim": claim}]
    if arc.version(s) >= (0, 13):
        modes.append({"type": "kubernetes-novolume"})
    for mode in modes:
        spec = {"containers": [STOCK_RUNNER], "securityContext": {"fsGroup": 1001}}
        answer = arc.install(s, spec, minRunners=0, containerMode=mode)
        require("Warning" not in answer, f"{mode}: {answer}")


def reviews(s: Scenario) -> collections.Counter[str]:
    """The webhook's calls so far, as `route kind`."""
    pod = s.api.call("GET", "/api/v1/namespaces/runner-gate/pods")["items"][0]["metadata"]["name"]
    metrics = s.api.open("GET", f"/api/v1/namespaces/runner-gate/pods/{pod}:8080/proxy/metrics").read().decode()
    calls: collections.Counter[str] = collections.Counter()
    for route, kind, count in re.findall(r'reviews_total\{route="(\w+)",kind="(\w+)".*\} (\d+)', metrics):
        calls[f"{route} {kind}"] += int(count)
    return calls


@scenario(stage=4, recorded=False)
def one_call_for_a_job(s: Scenario) -> None:
    """The counter is the whole cluster's, so this runs alone."""
    arc.install_working(s)
    s.until("other pools are gone", lambda: len(s.api.call("GET", f"{arc.API}/ephemeralrunners")["items"]) == 1)
    before, old_pods = reviews(s), {change.uid for change in s.history("Pod")}
    run_jobs(s, 5)
    s.until("one idle runner is left", lambda: len(s.current("EphemeralRunner")) == len(arc.running(s, "runner")) == 1)
    calls = reviews(s) - before
    pods = {change.uid for change in s.history("Pod")} - old_pods
    s.notes.append(f"{len(pods)} runner pods cost {dict(calls)}")
    require(calls == {"validate Pod": len(pods)}, "a job costs more than its pod's validation")
