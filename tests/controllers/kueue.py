"""Kueue: work that waits, work that will never be admitted, and work that Kueue itself stops."""

import json
from typing import Any

from cluster import Json, condition, dig, run
from scenario import ABSENT_IMAGE, IMAGE, Scenario, mentions, require, scenario

API = "kueue.x-k8s.io/v1beta2"


def kueue_object(kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, **fields}


def create_queue(s: Scenario, cpu: str, **settings: Any) -> None:
    """The LocalQueue `ci`, with a ClusterQueue and a flavor of its own."""
    groups = [
        {
            "coveredResources": ["cpu"],
            "flavors": [{"name": s.name, "resources": [{"name": "cpu", "nominalQuota": cpu}]}],
        }
    ]
    objects = [
        kueue_object("ResourceFlavor", s.name),
        kueue_object("ClusterQueue", s.name, spec={"namespaceSelector": {}, "resourceGroups": groups, **settings}),
        kueue_object("LocalQueue", "ci", spec={"clusterQueue": s.name}),
    ]
    # Kueue's webhook answers a little later than its pod is ready.
    manifest = "\n".join(map(json.dumps, objects))
    s.until(
        "Kueue takes the queues",
        lambda: "rror" not in s.kubectl("apply", "-f", "-", stdin=manifest, check=False),
        every=3,
    )
    s.kubectl("wait", "--for=condition=Active", "localqueue/ci", "--timeout=120s")


def pod(name: str, cpu: str = "10m", seconds: int = 3, queue: str = "ci", init: bool = False, **container: Any) -> Json:
    runner = {
        "name": "runner",
        "image": IMAGE,
        "command": ["sleep", str(seconds)],
        "resources": {"requests": {"cpu": cpu}},
        **container,
    }
    init_containers = [{"name": "clone", "image": IMAGE, "command": ["sleep", "300"]}] if init else []
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 2,
        "initContainers": init_containers,
        "containers": [runner],
    }
    labels = {"runner-gate.io/runner": "true", "kueue.x-k8s.io/queue-name": queue}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def job(of: Json) -> Json:
    template = {"metadata": {"labels": {"runner-gate.io/runner": "true"}}, "spec": of["spec"]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": of["metadata"], "spec": {"template": template}}


def is_deactivated(workload: Json) -> bool:
    return workload["spec"].get("active") is False and condition(workload, "Evicted").get("status") == "True"


def require_no_removal(s: Scenario) -> None:
    require(not s.events("CleanedUp"), "queued work was removed")


@scenario()
def never_admitted(s: Scenario) -> None:
    create_queue(s, "500m")
    s.begin()
    s.create(
        job(pod("no-queue", queue="nope")),
        pod("pod-no-queue", queue="nope"),
        job(pod("too-big", "64")),
        pod("pod-too-big", "64"),
    )
    s.expect(
        "all four blocked", "RunnerReport", lambda report: dig(report, "status", "blocked") == 4, wait=60, record=10
    )
    for name, words in {"no-queue": "LocalQueue nope", "too-big": "maximum capacity"}.items():
        s.expect_why("NotAdmissible", words, name=name)
        s.expect_why("NotAdmissible", words, name=f"pod-{name}")
    s.let_run(10 if s.recording else 60)
    require_no_removal(s)


@scenario()
def waits_for_quota(s: Scenario) -> None:
    create_queue(s, "100m")
    s.create(job(pod("first", "100m", seconds=60)))
    s.seen(
        "the first is admitted", "Workload", lambda workload: condition(workload, "Admitted").get("status") == "True"
    )
    s.create(job(pod("second", "100m")), pod("third", "100m"))
    for name in ("second", "third"):
        s.expect_why("insufficient unused quota", name=name)
    s.until(
        "all finish", lambda: sum(bool(condition(each, "Finished")) for each in s.current("Workload")) == 3, wait=60
    )
    s.require_no_warning()


def reject(s: Scenario, work: Json) -> None:
    """Queues the work behind an admission check, and plays that check's controller."""
    s.create(kueue_object("AdmissionCheck", s.name, spec={"controllerName": "example.com/budget"}))
    active = {
        "type": "Active",
        "status": "True",
        "reason": "Active",
        "message": "",
        "lastTransitionTime": "2000-01-01T00:00:00Z",
    }
    s.api.call("PATCH", f"/apis/{API}/admissionchecks/{s.name}/status", {"status": {"conditions": [active]}})
    create_queue(s, "500m", admissionChecksStrategy={"admissionChecks": [{"name": s.name}]})
    s.create(work)
    workload = s.seen(
        "a pending check",
        "Workload",
        lambda each: dig(each, "status", "admissionChecks") and dig(each, "status", "admission"),
    )
    check = workload.object["status"]["admissionChecks"][0] | {"state": "Rejected", "message": "the budget is spent"}
    s.begin()
    s.api.call(
        "PATCH",
        f"/apis/{API}/namespaces/{s.name}/workloads/{workload.name}/status",
        {"status": {"admissionChecks": [check]}},
    )
    s.seen("the Workload is deactivated", "Workload", is_deactivated)


@scenario(recorded=False)
def check_rejects_pod(s: Scenario) -> None:
    """Kueue deletes a pod that it gives up on, so only an Event is left."""
    reject(s, pod("rejected"))
    s.expect_event("StartBlocked", "WorkloadDeactivated", "the budget is spent")


@scenario()
def check_rejected(s: Scenario) -> None:
    reject(s, job(pod("rejected")))
    s.expect_cause("WorkloadDeactivated", "the budget is spent")
    s.let_run(10)
    s.expect_why("WorkloadDeactivated", "the budget is spent", name="rejected")


@scenario()
def preempted(s: Scenario) -> None:
    create_queue(s, "300m", preemption={"withinClusterQueue": "LowerPriority"})
    s.create(kueue_object("WorkloadPriorityClass", "high", value=1000))
    s.create(
        job(pod("low-running", "100m", 600)),
        job(pod("low-in-init", "100m", 600, init=True)),
        pod("low-pod-in-init", "100m", 600, init=True),
    )
    s.until("all three run", lambda: sum(mentions(each["status"], '"running"') for each in s.current("Pod")) == 3)
    high = job(pod("high", "300m", 10))
    high["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "high"
    s.create(high)
    s.seen("the urgent Job completes", "Job", lambda each: condition(each, "Complete"))
    s.begin()
    s.let_run(10)
    s.require_no_warning()


@scenario()
def pod_group(s: Scenario) -> None:
    """Kueue keeps a deleted member, and the group's quota, until someone makes a replacement."""
    create_queue(s, "500m")
    members = [pod("grp-ok", seconds=600), pod("grp-bad", **ABSENT_IMAGE)]
    for member in members:
        member["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "grp"
        member["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": "2"}
    s.create(*members)
    s.begin(s.seen("a stuck member", "Pod", lambda each: mentions(each["status"], "ErrImageNeverPull")).at)
    s.expect_cause("ImageNeverPull")
    s.let_run(40)
    require(
        "deletionTimestamp" not in s.history("Pod", "grp-bad")[-1].object["metadata"],
        "a member was deleted, which frees nothing",
    )
    s.expect_why("ImageNeverPull", "group", "quota", name="grp-bad")
    s.kubectl("delete", "pod", "grp-bad", "--wait=false")
    s.begin()
    s.expect_cause("PodGroupIncomplete", "grp", wait=60, record=15)
    s.expect_why("PodGroupIncomplete", "quota")


@scenario(stage=2)
def deactivated(s: Scenario) -> None:
    """Kueue gives up on work whose pods are not ready in time. That takes a setting, and so a restart."""
    settings = "/api/v1/namespaces/kueue-system/configmaps/kueue-manager-config"
    data = s.api.call("GET", settings)["data"]
    limit = "\nwaitForPodsReady: {timeout: 8s, requeuingStrategy: {backoffLimitCount: 1, backoffBaseSeconds: 2}}\n"
    s.api.call("PATCH", settings, {"data": {key: text + limit for key, text in data.items()}})
    run("kubectl", "-n", "kueue-system", "delete", "pods", "--all")
    run("kubectl", "-n", "kueue-system", "delete", "leases", "--all")
    create_queue(s, "500m")
    s.create(job(pod("never-ready", **ABSENT_IMAGE)))
    s.begin(s.seen("the Workload is deactivated", "Workload", is_deactivated).at)
    s.expect_cause("WorkloadDeactivated", "re-queuing", record=10)
    s.expect_why("WorkloadDeactivated", name="never-ready")
