"""What a scenario is given: a namespace of its own, ways to wait for the controller, and assertions on runner-gate."""

import json
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from cluster import NODE_ADDRESS, Api, Change, Failure, Journal, Json, condition, dig, run

T = TypeVar("T")

GITHUB_PORT = 8099
GITHUB = f"http://{NODE_ADDRESS}:{GITHUB_PORT}"
IMAGE = "localhost/bb:1"
ABSENT_IMAGE: Json = {"image": "localhost/absent:1", "imagePullPolicy": "Never"}
# How long anything is waited for, beyond a wait that the product itself sets. Times are printed, not asserted.
PATIENCE = 180


@dataclass(frozen=True)
class Lab:
    """What all scenarios of a run share."""

    api: Api
    journal: Journal
    source: Path
    # None while recording.
    binary: Path | None


@dataclass(frozen=True)
class Definition:
    name: str
    play: Callable[["Scenario"], None]
    # Scenarios of one stage run side by side. One that disturbs the whole cluster has a later stage.
    stage: int
    # A slow scenario that later stages do not disturb runs on to the end of this one.
    last_stage: int
    # False if the controller alone does nothing that is worth a recording.
    recorded: bool
    # The environment variables that name further programs.
    needs: tuple[str, ...]


def scenario(
    stage: int = 1, last_stage: int = 0, recorded: bool = True, needs: tuple[str, ...] = ()
) -> Callable[[Callable[["Scenario"], None]], Definition]:
    return lambda play: Definition(
        play.__name__.replace("_", "-"), play, stage, max(stage, last_stage), recorded, needs
    )


def github(control: str, body: str | None = None, **query: str | int) -> Any:
    """Calls the mock's own controls: a POST if there is a body."""
    url = f"{GITHUB}/mock/{control}?{urllib.parse.urlencode(query)}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, None if body is None else body.encode()) as response:
        return json.loads(response.read() or "null")


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def mentions(value: object, *parts: str) -> bool:
    text = value if isinstance(value, str) else json.dumps(value)
    return all(part in text for part in parts)


class Scenario:
    """Its name is also that of its namespace, and of its pool."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.api, self.name = lab, lab.api, name
        self.changes = lab.journal.changes[name]
        self.recording = lab.binary is None
        # When the fault began. Printed times count from here.
        self.began = time.time()
        self.notes: list[str] = []
        # What runner-gate answered, for whoever reads the logs.
        self.answers: list[str] = []

    # The cluster and the controller.

    def kubectl(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> str:
        return run("kubectl", "-n", self.name, *arguments, stdin=stdin, check=check)

    def create(self, *objects: Json) -> None:
        self.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, objects)))

    def refuse_pods(self, selector: str, labels: dict[str, str], unless: str = "false") -> None:
        """Makes the API server refuse the pods that a policy's `objectSelector` or `namespaceSelector` matches."""
        common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": self.name}}
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        constraints = {"resourceRules": [rule], selector: {"matchLabels": labels}}
        policy = {"matchConstraints": constraints, "validations": [{"expression": unless}]}
        binding = {"policyName": self.name, "validationActions": ["Deny"]}
        self.create(
            {**common, "kind": "ValidatingAdmissionPolicy", "spec": policy},
            {**common, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        )
        labelled = "--labels=" + ",".join(f"{key}={value}" for key, value in labels.items())
        dry_run = ("run", "probe", f"--image={IMAGE}", labelled, "--dry-run=server")
        self.until("the policy holds", lambda: "AdmissionPolicy" in self.kubectl(*dry_run, check=False), every=2)

    def history(self, kind: str, name: str | None = None) -> list[Change]:
        return [change for change in self.changes if change.object["kind"] == kind and name in (None, change.name)]

    def current(self, kind: str) -> list[Json]:
        latest = {change.uid: change for change in self.history(kind)}
        return [change.object for change in latest.values() if change.type != "DELETED"]

    def get(self, kind: str, name: str) -> Json | None:
        return next((obj for obj in self.current(kind) if obj["metadata"]["name"] == name), None)

    def until(self, what: str, look: Callable[[], T | None], wait: float = 0, every: float = 0.5) -> T:
        deadline = time.time() + wait + PATIENCE
        while not (found := look()):
            require(not self.lab.journal.broken, str(self.lab.journal.broken))
            require(time.time() < deadline, f"not within {wait + PATIENCE} s: {what}")
            time.sleep(every)
        return found

    def seen(self, what: str, kind: str, test: Callable[[Json], object], since: float = 0, wait: float = 0) -> Change:
        """Waits for the first change of that kind that passes the test."""
        return self.until(
            what, lambda: next((c for c in self.history(kind) if c.at >= since and test(c.object)), None), wait
        )

    def begin(self, at: float | None = None) -> None:
        self.began = at or time.time()

    def let_run(self, seconds: float) -> None:
        """Lets that long pass since the fault began, before asserting what did not happen."""
        time.sleep(max(0, self.began + seconds - time.time()))

    def note(self, what: str, at: float | None = None) -> None:
        self.notes.append(f"{what} after {max(0, (at or time.time()) - self.began):.0f} s")

    # runner-gate. While recording there is none, and the controller is given `record` seconds instead.

    def expect(self, what: str, kind: str, test: Callable[[Json], object], wait: float = 0, record: float = 0) -> None:
        if self.recording:
            self.let_run(record)
        else:
            self.note(what, self.seen(what, kind, test, self.began, wait).at)

    def expect_not_ready(self, *causes: str, wait: float = 0, record: float = 0) -> None:
        def test(report: Json) -> bool:
            ready = condition(report, "Ready")
            return ready.get("status") == "False" and ready["reason"] in causes

        self.expect(f"Ready=False ({' or '.join(causes)})", "RunnerReport", test, wait, record)

    def expect_ready(self) -> None:
        if not self.recording:
            self.until(
                "Ready=True",
                lambda: [r for r in self.current("RunnerReport") if condition(r, "Ready").get("status") == "True"],
            )

    def expect_cause(self, cause: str, *evidence: str, wait: float = 0, record: float = 0) -> None:
        def test(report: Json) -> bool:
            return mentions(dig(report, "status", "causes"), cause) and mentions(report["status"], *evidence)

        self.expect(f"{cause} in the report", "RunnerReport", test, wait, record)

    def expect_event(self, reason: str, *parts: str, wait: float = 0, record: float = 0) -> None:
        def test(event: Json) -> bool:
            return is_ours(event) and event["reason"] == reason and mentions(event["message"], *parts)

        self.expect(f"Event {reason}", "Event", test, wait, record)

    def events(self, reason: str | None = None) -> list[Json]:
        return [event for event in self.current("Event") if is_ours(event) and reason in (None, event["reason"])]

    def ask(self, command: str, *arguments: str) -> str:
        assert self.lab.binary
        return run(self.lab.binary, command, "-n", self.name, *arguments, check=False)

    def why(self, *arguments: str) -> str:
        return self.ask("why", *arguments)

    def expect_answer(self, command: str, name: str | None, *parts: str) -> None:
        arguments = [name] if name else []
        self.answers.append("")

        def has_parts() -> bool:
            self.answers[-1] = f"$ runner-gate {' '.join([command, *arguments])}\n{self.ask(command, *arguments)}"
            return mentions(self.answers[-1].partition("\n")[2], *parts)

        if not self.recording:
            self.until(f"`{command}` says {parts}", has_parts, every=3)

    def expect_why(self, *parts: str, name: str | None = None) -> None:
        self.expect_answer("why", name, *parts)

    def expect_in_report(self, what: str, *parts: str) -> None:
        self.expect(what, "RunnerReport", lambda report: mentions(report.get("status"), *parts))

    def require_never_copied(self, text: str, kinds: tuple[str, ...] = ("RunnerReport", "Event")) -> None:
        for kind in kinds:
            require(not mentions([change.object for change in self.history(kind)], text), f"log text is in a {kind}")

    def readiness(self, since: float = 0) -> list[Json]:
        """Each `Ready` condition that a report has had."""
        conditions = [
            condition(change.object, "Ready") for change in self.history("RunnerReport") if change.at >= since
        ]
        return [ready for ready in conditions if ready]

    def require_stayed_not_ready(self) -> None:
        states = [ready["status"] for ready in self.readiness(self.began)]
        require("False" not in states or set(states[states.index("False") :]) == {"False"}, f"Ready flapped: {states}")

    def require_always_ready(self, since: float = 0) -> None:
        others = [ready for ready in self.readiness(since) if ready["status"] != "True"]
        require(not others, f"the pool left Ready=True: {others[:1]}")

    def require_no_warning(self) -> None:
        warnings = [(event["reason"], event["message"]) for event in self.events() if event["type"] == "Warning"]
        require(not warnings, f"runner-gate warned: {warnings[:3]}")


def is_ours(event: Json) -> bool:
    return event.get("reportingComponent") == "runner-gate"
