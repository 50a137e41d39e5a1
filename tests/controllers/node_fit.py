"""Compares the rule `cluster/no-node-fits` with the real kube-scheduler and the real Karpenter.

    unshare --net python3 tests/controllers/node_fit.py RUNNER-GATE KARPENTER-SOURCE KARPENTER-PROGRAM

The program is Karpenter's `kwok` provider, whose nodes are objects with no machine. A pod counts as placed once the
scheduler has bound it. Fails if `check --cluster` warns of such a pod. Needs root, etcd, kube-apiserver,
kube-scheduler and kubectl.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import node_fit_cases
from cluster import Api, Failure, Json, condition, dig, run

HERE = Path(__file__).parent
PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
NODES = "/api/v1/nodes"
POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
# How long Karpenter may stay without news of any pod. It also makes nodes that the scheduler then turns down.
QUIET_SECONDS = 15


def until(what: str, look: Callable[[], object], every: float = 0.05) -> None:
    deadline = time.time() + 120
    while not look():
        if time.time() > deadline:
            raise Failure(f"waited in vain until {what}")
        time.sleep(every)


def remove_all(api: Api, *paths: str) -> None:
    def is_empty(path: str) -> bool:
        items = api.call("GET", path)["items"]
        for item in items:
            # Karpenter may have been quicker.
            with contextlib.suppress(Failure):
                api.call("DELETE", f"{path}/{item['metadata']['name']}", {"gracePeriodSeconds": 0})
                api.call("PATCH", f"{path}/{item['metadata']['name']}", {"metadata": {"finalizers": None}})
        return not items

    until(f"{paths} are gone", lambda: all([is_empty(path) for path in paths]))


def create_pod(api: Api, spec: Json) -> str:
    return str(api.call("POST", PODS, {"metadata": {"generateName": "p-"}, "spec": spec})["metadata"]["name"])


def is_scheduled(api: Api, spec: Json) -> bool:
    """One pod at a time, so that each finds the nodes empty."""
    path = f"{PODS}/{create_pod(api, spec)}"
    until("the scheduler has decided", lambda: condition(api.call("GET", path), "PodScheduled"))
    return bool(dig(api.call("DELETE", path, {"gracePeriodSeconds": 0}), "spec", "nodeName"))


def alone(spec: Json) -> Json:
    """A host port keeps pods off each other's nodes. On a shared one, Karpenter lets one pod's labels serve another."""
    return spec | {"containers": [spec["containers"][0] | {"ports": [{"containerPort": 1, "hostPort": 1}]}]}


def provision(api: Api, pods: list[Json]) -> int:
    """Lets Karpenter make nodes for the pods, marks those that are then bound, and returns how many they are."""
    waiting = {create_pod(api, alone(pod["spec"])): pod for pod in pods}
    news = time.time()
    while waiting and time.time() - news < QUIET_SECONDS:
        time.sleep(0.5)
        for node in api.call("GET", NODES)["items"]:
            taints = dig(node, "spec", "taints") or []
            if node_fit_cases.STARTUP_TAINT in taints:
                taints.remove(node_fit_cases.STARTUP_TAINT)
                same = {"resourceVersion": node["metadata"]["resourceVersion"]}
                with contextlib.suppress(Failure):
                    api.call(
                        "PATCH", f"{NODES}/{node['metadata']['name']}", {"metadata": same, "spec": {"taints": taints}}
                    )
        bound = {pod["metadata"]["name"] for pod in api.call("GET", PODS)["items"] if dig(pod, "spec", "nodeName")}
        refusals = api.call("GET", f"{EVENTS}?fieldSelector=source=karpenter,reason=FailedScheduling")["items"]
        for name in waiting.keys() & (bound | {event["involvedObject"]["name"] for event in refusals}):
            waiting.pop(name).update(placed=name in bound, by="Karpenter")
            news = time.time()
    for pod in waiting.values():
        pod["by"] = "nobody"
    remove_all(api, PODS, CLAIMS, NODES)
    api.call("DELETE", EVENTS)
    return sum(pod["placed"] for pod in pods)


def warned_of(binary: Path, pods: list[Json]) -> set[int]:
    head = {"apiVersion": "actions.github.com/v1alpha1", "kind": "AutoscalingRunnerSet"}
    sets = [
        head | {"metadata": {"name": f"s{n}"}, "spec": {"template": {"spec": p["spec"]}}} for n, p in enumerate(pods)
    ]
    command: list[str | Path] = [binary, "check", "--cluster", "-o", "json", "-"]
    done = subprocess.run(
        command, input="\n---\n".join(map(json.dumps, sets)), text=True, capture_output=True, check=False
    )
    if done.returncode:
        raise Failure(f"check failed: {done.stdout}{done.stderr}")
    findings = json.loads(done.stdout)["findings"]
    return {finding["line"] // 2 for finding in findings if finding["rule"] == "cluster/no-node-fits"}


def play(api: Api, binary: Path, case: Json) -> set[int]:
    """Marks each pod as placed or not, and returns the positions of those that the rule warns of."""
    for node in case["nodes"]:
        api.call("POST", NODES, node)
    # The scheduler hears of nodes in the order of their creation.
    for node in case["nodes"][-1:]:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node["metadata"]["name"]]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        probe = {
            "containers": [{"name": "a", "image": "i"}],
            "tolerations": [{"operator": "Exists"}],
            "affinity": affinity,
        }
        while not is_scheduled(api, probe):
            time.sleep(0.1)
    for pod in case["pods"]:
        pod.update(placed=bool(case["nodes"]) and is_scheduled(api, pod["spec"]), by="the scheduler")
    for pool in case["nodePools"]:
        api.call("POST", POOLS, {"apiVersion": "karpenter.sh/v1", "kind": "NodePool"} | pool)
    warned = warned_of(binary, case["pods"])
    remove_all(api, NODES)
    until(
        "the NodePools are ready",
        lambda: all(condition(pool, "Ready").get("status") == "True" for pool in api.call("GET", POOLS)["items"]),
    )
    # Pods compete for a NodePool's limits. In a round that places none, each has had all of them to itself.
    while case["nodePools"] and provision(api, [pod for pod in case["pods"] if not pod["placed"]]):
        pass
    remove_all(api, POOLS)
    return warned


@contextlib.contextmanager
def started(folder: Path, name: str, *command: str | Path) -> Iterator[None]:
    with (folder / f"{name}.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield
        finally:
            process.terminate()


def start_cluster(stack: contextlib.ExitStack, source: Path, karpenter: Path) -> Api:
    if run("ip", "route"):
        sys.exit("Run this under `unshare --net`: Karpenter and the API server get a network of their own.")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
    os.environ.update(KUBECONFIG=f"{folder}/kubeconfig", KUBECACHEDIR=f"{folder}/cache", SYSTEM_NAMESPACE="kube-system")
    run("ip", "link", "set", "lo", "up")
    # With no kubelet, nothing would lift the taint that this plugin gives each new node.
    untainted = "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount"
    stack.enter_context(started(folder, "control-plane", HERE / "../e2e/control-plane", folder, "443", untainted))
    until("the API server is ready", lambda: run("kubectl", "get", "--raw=/readyz", check=False) == "ok", every=1)
    run("kubectl", "apply", "--server-side", "-f", source / "kwok/charts/crds")
    run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    api = Api(folder)
    node_class = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}}
    api.call("POST", "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses", node_class)
    scheduler = ("kube-scheduler", f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false", "--secure-port=0")
    stack.enter_context(started(folder, "scheduler", *scheduler))
    stack.enter_context(started(folder, "karpenter", karpenter, "--disable-leader-election"))
    return api


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("karpenter", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 18], metavar=("FIRST", "END"))
    parser.add_argument("--record", type=Path, help="write the verdicts, as for tests/data/node-fit-verdicts.jsonl")
    arguments = parser.parse_args()
    cases = [node_fit_cases.case(seed, pods=30) for seed in range(*arguments.seeds)]
    counts: Counter[tuple[bool, str, bool]] = Counter()
    with contextlib.ExitStack() as stack:
        api = start_cluster(stack, arguments.source, arguments.karpenter)
        for number, case in enumerate(cases, 1):
            warned = play(api, arguments.binary, case)
            for position, pod in enumerate(case["pods"]):
                counts[pod["placed"], pod.pop("by"), position in warned] += 1
                if pod["placed"] and position in warned:
                    print(f"A placed pod is warned of: {json.dumps(case | {'pods': [pod]})}")
            print(f"{number} of {len(cases)} node sets", flush=True)
    if arguments.record:
        arguments.record.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))
    for (placed, by, is_warned), count in sorted(counts.items()):
        print(f"{count:4} {'placed' if placed else 'refused'} by {by}, {'with a' if is_warned else 'with no'} warning")
    sys.exit(any(placed and is_warned for placed, _, is_warned in counts))


if __name__ == "__main__":
    main()
