"""Turns a scenario's journal into test data: its watch events, cut down to the fields that a decision may read."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cluster import Change, Json, dig
from scenario import is_ours

# Fields that are left out wherever they stand. `env`, `args` and `data` could hold what must not be kept.
UNREAD = re.compile(
    r"""env|envFrom|args|data|script|githubConfigSecret|runnerJITConfig|resourceVersion|blockOwnerDeletion|generateName
    |(host|pod)IPs?|qosClass|imageID|containerID|user|allocatedResources|lastProbeTime|observedGeneration|started|startTime
    |terminationMessage(Path|Policy)|imagePullPolicy|dnsPolicy|enableServiceLinks|preemptionPolicy|priority|serviceAccount
    |tolerations|volumeMounts|securityContext|reportingInstance|source|provenance|spanContext|artifacts|steps|sidecars
    |resourceUsage|resourceRequests|generation|runnerName|defaultMode|terminationGracePeriodSeconds
    |ready|lifecycle|podSets|podSetAssignments|schedulingStats|uncountedTerminatedPods|terminating|expiresAt|workingDir
    |currentRunners|(pending|running|failed)EphemeralRunners|(current|available|ready|updated)Replicas""",
    re.VERBOSE,
)
# Labels and annotations that only tools other than runner-gate read.
UNREAD_KEYS = re.compile(
    r"""(meta\.)?helm\.sh/.*|kubectl\.kubernetes\.io/.*|app\.kubernetes\.io/(name|instance|managed-by|part-of)|.*[-/]hash
    |actions\.github\.com/(cleanup-.*|organization|runner-group-name|runner-scale-set-name)|pipeline\.tekton\.dev/release
    |actions-runner-controller/.*|sync-time|(batch\.kubernetes\.io/)?job-name|controller-uid
    |kueue\.x-k8s\.io/(podset|.*-queue-name)""",
    re.VERBOSE,
)
# Pod conditions, by type and status, that repeat what the node's name and the containers' states say.
UNREAD_CONDITIONS = re.compile(r"(Initialized|ContainersReady)=.*|(PodScheduled|Ready)=True|PodReadyTo.*=False")
# Every healthy pod gets these. They matter only as signs of progress after a warning.
ROUTINE_EVENTS = {"Scheduled", "Pulled", "Created", "Started"}
UID = re.compile(r"\b([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def prune(value: Any, parent: str = "") -> Any:
    if isinstance(value, list):
        return [prune(item, parent) for item in value]
    if not isinstance(value, dict):
        return value
    unread = UNREAD_KEYS if parent in ("labels", "annotations") else UNREAD
    kept = {key: prune(item, key) for key, item in value.items() if not unread.fullmatch(key)}
    # An empty `running` or `emptyDir` means something.
    return {key: item for key, item in kept.items() if item not in (None, [], {}) or key in ("running", "emptyDir")}


def trim_pod(pod: Json) -> None:
    spec, status = pod["spec"], pod["status"]
    spec["volumes"] = [
        volume for volume in spec.get("volumes", []) if {"ephemeral", "persistentVolumeClaim"} & set(volume)
    ]
    conditions = status.get("conditions", [])
    status["conditions"] = [
        each for each in conditions if not UNREAD_CONDITIONS.fullmatch("{type}={status}".format(**each))
    ]
    drop([spec], "serviceAccountName", "schedulerName", "nodeSelector")
    drop([each for each in conditions if each["type"] == "Ready"], "reason", "message")
    drop(spec.get("initContainers", []) + spec["containers"], "command")
    drop(status.get("initContainerStatuses", []) + status.get("containerStatuses", []), "image", "resources")


def drop(objects: list[Json], *keys: str) -> None:
    for obj in objects:
        for key in keys:
            obj.pop(key, None)


def trim(obj: Json) -> Json:
    trimmed: Json = prune(obj)
    if obj["kind"] == "Pod":
        trim_pod(trimmed)
    if obj["kind"] in ("EphemeralRunnerSet", "EphemeralRunner"):
        del trimmed["metadata"]["labels"]
    # All that counts is whether a legacy Runner has a token.
    if dig(trimmed, "status", "registration", "token"):
        trimmed["status"]["registration"] = {"token": "left out"}
    return dict(prune(trimmed))


def write(path: Path, changes: list[Change]) -> None:
    events = [change.object for change in changes if change.object["kind"] == "Event"]
    warned = {dig(event, "involvedObject", "uid") for event in events if event.get("type") == "Warning"}
    last: dict[str, Json] = {}
    lines = []
    for change in changes:
        obj = change.object
        if obj["kind"] == "Event":
            routine = obj["reason"] in ROUTINE_EVENTS and dig(obj, "involvedObject", "uid") not in warned
            narrates_owner = obj["type"] == "Normal" and obj["involvedObject"]["kind"] != "Pod"
            if routine or narrates_owner or is_ours(obj):
                continue
        trimmed = trim(obj)
        if change.type == "MODIFIED" and trimmed == last.get(change.uid):
            continue
        last[change.uid] = trimmed
        at = datetime.fromtimestamp(change.at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = json.dumps({"at": at, "type": change.type, "object": trimmed}, separators=(",", ":"))
        lines.append(UID.sub(r"\1", line) + "\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))
