"""Admission beside the real Kueue, whose own webhook and updates must not get a valid Job denied."""

import json

from cluster import condition, dig
from kueue import API, create_queue, job, kueue_object, pod
from scenario import Scenario, mentions, require, scenario


@scenario(recorded=False)
def job_with_node_name(s: Scenario) -> None:
    """With a LocalQueue named `default`, Kueue gates each pod that has no owner, and a gated pod cannot have a node."""
    create_queue(s, "500m")
    s.create(kueue_object("LocalQueue", "default", spec={"clusterQueue": s.name}))
    pinned = pod("pinned")
    pinned["spec"]["nodeName"] = "node"
    del pinned["metadata"]["labels"]["kueue.x-k8s.io/queue-name"]
    dry_run = ("create", "--dry-run=server", "-f", "-")
    s.until(
        "the same pod with no owner is refused",
        lambda: "schedulingGates" in s.kubectl(*dry_run, stdin=json.dumps(pinned), check=False),
        every=2,
    )
    answer = s.kubectl("create", "-f", "-", stdin=json.dumps(job(pinned)))
    require("Warning" not in answer, answer)
    s.seen("the Job completes", "Job", lambda each: condition(each, "Complete"))


@scenario(recorded=False)
def flavor_contradicts_job(s: Scenario) -> None:
    """Kueue writes the flavor's labels into the Job as it starts it. Its pod is what gets denied."""
    create_queue(s, "500m")
    windows = {"spec": {"nodeLabels": {"kubernetes.io/os": "windows"}}}
    s.api.call("PATCH", f"/apis/{API}/resourceflavors/{s.name}", windows)
    linux = pod("linux")
    linux["spec"]["os"] = {"name": "linux"}
    s.begin()
    s.create(job(linux))
    started = s.seen("Kueue starts the Job", "Job", lambda each: dig(each, "spec", "suspend") is False)
    require(mentions(started.object["spec"], "windows"), "the Job did not get its flavor's labels")
    s.expect(
        "the pod's denial on the Job",
        "Event",
        lambda event: event["involvedObject"]["kind"] == "Job" and "[node/no-node]" in event["message"],
    )
