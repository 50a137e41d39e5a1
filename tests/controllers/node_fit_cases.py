"""Seeded Nodes, NodePools and pods, drawn from few enough labels and taints that about half of the pods fit."""

from random import Random

from cluster import Json

NODE_CLASS = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
STARTUP_TAINT = {"key": "example.com/warming", "effect": "NoSchedule"}
ARCH, ZONE = "kubernetes.io/arch", "topology.kubernetes.io/zone"
OWN_LABELS = {"team": ["ci", "web", "data"], "example.com/disk": ["ssd", "hdd"], "generation": ["3", "5", "7"]}
# Karpenter's provider has no third architecture, and no zone x.
PROVIDED_LABELS = {ARCH: ["amd64", "arm64", "s390x"], ZONE: ["test-zone-a", "test-zone-b", "test-zone-x"]}
TAINTS = [
    {"key": "ci", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "builds", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "web", "effect": "NoExecute"},
    {"key": "spare", "effect": "PreferNoSchedule"},
]
TOLERATIONS = [
    {"key": "ci", "operator": "Exists"},
    {"key": "ci", "effect": "NoSchedule"},
    {"key": "ci", "operator": "Exists", "effect": "NoExecute"},
    {"key": "dedicated", "value": "builds"},
    {"key": "dedicated", "operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
]
GPU = "example.com/gpu"


def some_labels(random: Random, choices: dict[str, list[str]], share: float) -> dict[str, str]:
    return {key: random.choice(values) for key, values in choices.items() if random.random() < share}


def requirement(random: Random, key: str, values: list[str]) -> Json:
    operator = random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"] + ["Gt", "Lt"] * (key == "generation"))
    count = {"In": random.randint(1, 2), "NotIn": random.randint(1, 2), "Gt": 1, "Lt": 1}.get(operator, 0)
    return {"key": key, "operator": operator} | ({"values": random.sample(values, count)} if count else {})


def node(random: Random, name: str) -> Json:
    resources = {"cpu": random.choice(["1900m", "4", "16"]), "memory": random.choice(["4Gi", "32Gi"]), "pods": "110"}
    if random.random() < 0.25:
        resources[GPU] = "1"
    labels = some_labels(random, OWN_LABELS, 0.7) | some_labels(random, PROVIDED_LABELS, 1)
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": random.sample(TAINTS, random.choice([0, 0, 1, 2]))},
        "status": {"allocatable": resources, "capacity": resources},
    }


def node_pool(random: Random, name: str) -> Json:
    labels = some_labels(random, OWN_LABELS, 0.4)
    requirements = [
        requirement(random, key, values)
        for key, values in OWN_LABELS.items()
        if key not in labels and random.random() < 0.5
    ]
    if random.random() < 0.6:
        requirements.append({"key": ARCH, "operator": "In", "values": [random.choice(["amd64", "arm64"])]})
    spec = {
        "nodeClassRef": NODE_CLASS,
        "requirements": requirements,
        "taints": random.sample(TAINTS, random.choice([0, 1, 1, 2])),
        "startupTaints": [STARTUP_TAINT] * random.randint(0, 1),
    }
    limits = {"limits": {"cpu": random.choice(["16", "48"])}} if random.random() < 0.4 else {}
    return {"metadata": {"name": name}, "spec": {"template": {"metadata": {"labels": labels}, "spec": spec}} | limits}


def container(random: Random, name: str) -> Json:
    amounts = {"cpu": random.choice(["100m", "500m", "1", "2", "2", "3", "8", "64"])}
    if random.random() < 0.3:
        amounts["memory"] = random.choice(["1Gi", "4Gi", "24Gi"])
    if random.random() < 0.04:
        return {"name": name, "image": "i", "resources": {"limits": amounts | {GPU: "1"}}}
    return {"name": name, "image": "i", "resources": {random.choice(["requests", "limits"]): amounts}}


def pod_spec(random: Random) -> Json:
    labels = OWN_LABELS | PROVIDED_LABELS | {"karpenter.sh/nodepool": ["pool-0", "pool-1"]}
    spec: Json = {
        "containers": [container(random, "runner")],
        "nodeSelector": some_labels(random, OWN_LABELS, 0.15) | some_labels(random, labels, 0.04),
        "tolerations": random.sample(TOLERATIONS, random.randint(0, 2)),
    }
    if random.random() < 0.3:
        spec["initContainers"] = [container(random, "init") | random.choice([{}, {"restartPolicy": "Always"}])]

    def term() -> Json:
        drawn = random.choices(list(labels.items()), k=random.randint(1, 2))
        return {"matchExpressions": [requirement(random, key, values) for key, values in drawn]}

    affinity: Json = {}
    if random.random() < 0.45:
        terms = [term() for _ in range(random.randint(1, 2))]
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}
    if random.random() < 0.1:
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [{"weight": 1, "preference": term()}]
    return {key: value for key, value in spec.items() if value} | (
        {"affinity": {"nodeAffinity": affinity}} if affinity else {}
    )


def case(seed: int, pods: int) -> Json:
    """A third of the cases have only Nodes, a third only NodePools, and a third both."""
    random = Random(seed)
    return {
        "nodes": [node(random, f"node-{index}") for index in range(random.randint(2, 5) * (seed % 3 != 1))],
        "nodePools": [node_pool(random, f"pool-{index}") for index in range(random.randint(1, 3) * (seed % 3 != 0))],
        "pods": [{"spec": pod_spec(random)} for _ in range(pods)],
    }
