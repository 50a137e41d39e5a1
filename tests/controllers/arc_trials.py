"""Five valid templates that never run, and a good one, on an idle pool: through `try`, and through a trial."""

import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import arc
from arc import container, runner
from cluster import Json, condition, dig
from scenario import GITHUB, Scenario, github, mentions, require, scenario

LABEL = "runner-gate.io/trial-by"
ASKS_FOR_TRIALS = {"runner-gate.io/trial": "true"}


class EmptyRegistry(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass


def try_template(s: Scenario, *arguments: str) -> tuple[int, Json]:
    assert s.lab.binary
    s.begin()
    command = [str(s.lab.binary), "try", *arguments, "-n", s.name, "-o", "json"]
    done = subprocess.run(command, text=True, capture_output=True, check=False)
    require(done.stdout, f"try gave no answer: {done.stderr}")
    return done.returncode, json.loads(done.stdout)


def try_values(s: Scenario, spec: Json, *arguments: str) -> tuple[int, Json]:
    values = {
        "githubConfigUrl": f"{GITHUB}/{s.name}",
        "githubConfigSecret": {"github_token": "good"},
        "runnerScaleSetName": s.name,
        "template": {"spec": {"containers": [runner()], **spec}},
    }
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(values, file)
        file.flush()
        return try_template(s, file.name, *arguments)


def trial_pods(pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if dig(pod, "metadata", "labels", LABEL)]


def require_no_trace(s: Scenario, trials: int) -> None:
    s.until("no pod of a trial is left", lambda: not trial_pods(s.current("Pod")))
    made = {c.uid for c in s.history("Pod") if dig(c.object, "metadata", "labels", LABEL) == "watcher"}
    require(len(made) == trials, f"the watcher made {len(made)} pods, not {trials}")
    require(not s.history("EphemeralRunner") and not arc.registered(s), "ARC or GitHub has seen a runner")
    arc.require_no_stray_report(s)


def expect_proven(s: Scenario, status: str, wait: float = 0) -> None:
    def test(report: Json) -> bool:
        return bool(condition(report, "TemplateProven").get("status") == status)

    s.expect(f"TemplateProven={status}", "RunnerReport", test, wait)


def bad_change(s: Scenario, spec: Json, *causes: str, logged: str = "", warned: bool = False) -> None:
    code, answer = try_values(s, spec)
    require(code == 1 and answer["cause"] in causes and mentions(answer["log"], logged), f"try said {answer}")
    s.note(f"try: {answer['cause']}")
    said = arc.install(s, spec, minRunners=0, annotations=ASKS_FOR_TRIALS)
    require(("cluster/no-node-fits" in said) == warned, f"helm said: {said}")
    s.begin()
    # The six scenarios share two turns.
    expect_proven(s, "False", wait=300)
    proven = condition(s.get("RunnerReport", s.name), "TemplateProven")
    require(proven["reason"] in causes, f"the trial said {proven}")
    # Now and then ARC leaves a new scale set with a listener for a runner set that it has deleted.
    s.expect_not_ready(*causes, "ListenerFailing")
    s.until("the scale set is registered", lambda: s.name in github("state")["sets"])
    require_no_trace(s, trials=1)


@scenario(recorded=False)
def trial_wrong_tag(s: Scenario) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyRegistry) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        bad_change(s, {"containers": [runner(image=f"127.0.0.1:{registry.server_port}/runner:2")]}, "ImageNotFound")
        registry.shutdown()


@scenario(recorded=False)
def trial_wrong_command(s: Scenario) -> None:
    bad_change(s, {"containers": [runner(command=["/home/runner/start.sh"])]}, "StartError")


@scenario(recorded=False)
def trial_failing_init(s: Scenario) -> None:
    bad_change(s, {"initContainers": [container("warm", "echo no cache; exit 3")]}, "InitFailed", logged="no cache")


@scenario(recorded=False, last_stage=2)
def trial_selector(s: Scenario) -> None:
    bad_change(s, {"nodeSelector": {"pool": "gpu"}}, "Unschedulable", warned=True)


@scenario(recorded=False, last_stage=2)
def trial_64_cores(s: Scenario) -> None:
    bad_change(s, {"containers": [runner(resources={"requests": {"cpu": "64"}})]}, "Unschedulable", warned=True)


@scenario(recorded=False)
def trial_good(s: Scenario) -> None:
    """Before its first install and after, with a native sidecar and a regular one."""
    lasting = "trap exit TERM; while sleep 1; do :; done"
    spec = {
        "initContainers": [container("warm", "true"), container("dind", lasting, restartPolicy="Always")],
        "containers": [runner(), container("cache", lasting)],
    }
    code, answer = try_values(s, spec)
    require(code == 0 and answer["version"] == "2.336.0" and mentions(answer["notes"], "ServiceAccount"), str(answer))
    s.note("try: passed")
    arc.install(s, spec, minRunners=0, annotations=ASKS_FOR_TRIALS)
    s.begin()
    expect_proven(s, "True", wait=300)
    s.expect_ready()
    code, answer = try_template(s, s.name, "--run", 'echo "$(echo from) ${HOSTNAME%%-*}"; exit 4')
    require((code, answer["exitCode"], answer["log"]) == (1, 4, ["from runner"]), f"try --run said {answer}")
    s.require_no_warning()
    require_no_trace(s, trials=1)
