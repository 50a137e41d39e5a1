"""Plays one system's scenarios inside the cluster. tests/controllers.sh starts it."""

import argparse
import dataclasses
import importlib
import json
import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import recording
from cluster import NODE_ADDRESS, Api, Failure, Journal
from scenario import GITHUB_PORT, Definition, Lab, Scenario

HERE = Path(__file__).parent
MODULES = {
    "arc": [
        f"arc_{name}"
        for name in ("failures", "outcomes", "history", "cleanup", "healthy", "admission", "protection", "trials")
    ],
    "legacy-arc": ["legacy_arc"],
    "tekton": ["tekton"],
    "kueue": ["kueue", "kueue_admission"],
}
RESOURCES = {
    "arc": [
        f"actions.github.com/v1alpha1/{name}"
        for name in ("autoscalingrunnersets", "ephemeralrunnersets", "ephemeralrunners")
    ],
    "legacy-arc": ["apps/v1/statefulsets"]
    + [
        f"actions.summerwind.dev/v1alpha1/{name}"
        for name in ("runnerdeployments", "runnerreplicasets", "runners", "runnersets")
    ],
    "tekton": ["tekton.dev/v1/pipelineruns", "tekton.dev/v1/taskruns"],
    "kueue": ["batch/v1/jobs", "kueue.x-k8s.io/v1beta2/workloads"],
}


def choose(system: str, names: list[str]) -> list[Definition]:
    members = [member for module in MODULES[system] for member in vars(importlib.import_module(module)).values()]
    known = {member.name: member for member in members if isinstance(member, Definition)}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"{system} has no scenario {unknown[0]}. It has: {' '.join(known)}")
    return [definition for name, definition in known.items() if not names or name in names]


def play(lab: Lab, definition: Definition, logs: Path, recordings: Path) -> bool:
    scenario = Scenario(lab, definition.name)
    problem = ""
    try:
        lab.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": scenario.name}})
        scenario.until(
            "a ServiceAccount",
            lambda: lab.api.call("GET", f"/api/v1/namespaces/{scenario.name}/serviceaccounts")["items"],
        )
        definition.play(scenario)
        if scenario.recording:
            recording.write(recordings / f"{scenario.name}.jsonl", list(scenario.changes))
    except Failure as failure:
        problem = f"\n       {failure}"
    except Exception:  # One broken scenario must not hide the results of the others.
        problem = f"\n{traceback.format_exc()}"
    lines = (json.dumps(dataclasses.asdict(change)) + "\n" for change in list(scenario.changes))
    (logs / f"{scenario.name}.jsonl").write_text("".join(lines))
    if not scenario.recording:
        (logs / f"{scenario.name}.why").write_text("\n".join([*scenario.answers, scenario.why()]))
    print(f"{'FAILED' if problem else 'ok':6} {scenario.name}: {'; '.join(scenario.notes)}{problem}", flush=True)
    # Its pods would slow down the scenarios that are still running.
    scenario.kubectl("delete", "namespace", scenario.name, "--wait=false", check=False)
    return not problem


def play_in_stages(lab: Lab, definitions: list[Definition], logs: Path, recordings: Path) -> list[bool]:
    running: dict[Future[bool], Definition] = {}
    with ThreadPoolExecutor(len(definitions)) as threads:
        for stage in sorted({definition.stage for definition in definitions}):
            wait([future for future, definition in running.items() if definition.last_stage < stage])
            running |= {
                threads.submit(play, lab, each, logs, recordings): each for each in definitions if each.stage == stage
            }
    return [future.result() for future in running]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check-names", action="store_true", help="only check that the system and the scenarios exist")
    parser.add_argument("--dir", type=Path, help="the cluster's folder")
    parser.add_argument("--source", type=Path, help="the controller's tree")
    parser.add_argument("--record", metavar="VERSION", help="record the controller alone")
    parser.add_argument("system", choices=MODULES)
    parser.add_argument("scenarios", nargs="*")
    arguments = parser.parse_args()
    definitions = choose(arguments.system, arguments.scenarios)
    if arguments.check_names:
        return

    for definition in list(definitions):
        if absent := [variable for variable in definition.needs if not os.environ.get(variable)]:
            if arguments.scenarios:
                sys.exit(f"{definition.name} needs {absent[0]}.")
            print(f"skipped {definition.name}: it needs {absent[0]}")
            definitions.remove(definition)

    resources = ["/api/v1/pods", "/api/v1/events", *(f"/apis/{resource}" for resource in RESOURCES[arguments.system])]
    if arguments.record:
        definitions = [definition for definition in definitions if definition.recorded]
        if not definitions:
            sys.exit("These scenarios need runner-gate, so they cannot be recorded.")
    else:
        resources.append("/apis/runner-gate.io/v1alpha1/runnerreports")
    api = Api(arguments.dir)
    lab = Lab(
        api, Journal(api, resources), arguments.source, None if arguments.record else arguments.dir / "runner-gate"
    )
    logs = arguments.dir / "scenarios"
    logs.mkdir(exist_ok=True)

    started = time.time()
    mock = subprocess.Popen(
        [sys.executable, HERE / "mock_github.py", NODE_ADDRESS, str(GITHUB_PORT)],
        stderr=(logs / "github.log").open("w"),
    )
    try:
        passed = play_in_stages(
            lab, definitions, logs, HERE.parent / f"data/recordings/{arguments.system}-{arguments.record}"
        )
    finally:
        mock.kill()
    result = "were recorded" if arguments.record else "passed"
    print(f"{sum(passed)} of {len(passed)} scenarios {result} in {time.time() - started:.0f} s.")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
