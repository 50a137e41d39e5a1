"""mock_github.py ADDRESS PORT: the part of GitHub that ARC talks to, over plain HTTP.

Give a scale set `githubConfigUrl: http://ADDRESS:PORT/acme`. Any token works but `bad` (401), any organisation but
`missing` (404), and the only runner group is `default`. `mock-runner` is the runner that takes its jobs.
Legacy runners register, are listed and are removed, but take no jobs.

  POST /mock/jobs?set=NAME&count=N    queue jobs; the body is the shell script that each runs
  POST /mock/cancel?set=NAME          cancel the jobs that no runner has taken
  POST /mock/fault?path=RE&code=N     answer matching "METHOD /path" with that status; code=0 lifts it
  GET  /mock/state                    registered runners, jobs, and counts of registrations and removals
"""

import base64
import collections
import http.server
import itertools
import json
import re
import sys
import threading
import time
import urllib.parse
import uuid
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Answer = tuple[int, Any]
Handler = Callable[..., Answer]
BASE = f"http://{sys.argv[1]}:{sys.argv[2]}"
SETS, AGENTS = "/actions/_apis/runtime/runnerscalesets", "/actions/_apis/distributedtask/pools/0/agents"
POLL_SECONDS = 10  # GitHub holds a poll for about 50.
SILENCE_SECONDS = 40  # GitHub waits for about 10 minutes before it gives up a job whose runner is silent.

changed = threading.Condition()
ids = itertools.count(1)
sets: dict[int, Json] = {}
runners: dict[int, Json] = {}
jobs: list[Json] = []
news: dict[int, list[Json]] = collections.defaultdict(list)
faults: dict[str, int] = {}
counts: collections.Counter[str] = collections.Counter()
routes: list[tuple[str, Handler]] = []


def route(pattern: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        routes.append((pattern, handler))
        return handler

    return register


def listing(items: list[Any]) -> Answer:
    return 200, {"count": len(items), "value": items}


def refusal(code: int, kind: str) -> Answer:
    return code, {"typeName": kind, "message": kind}


def statistics(set_id: int) -> Json:
    states = [job["state"] for job in jobs if job["set"] == set_id]
    return {
        "totalAssignedJobs": states.count("queued") + states.count("running"),
        "totalRunningJobs": states.count("running"),
        "totalRegisteredRunners": sum(runner["runnerScaleSetId"] == set_id for runner in runners.values()),
    }


def announce(job: Json, kind: str) -> None:
    news[job["set"]].append(
        {
            "messageType": kind,
            "runnerRequestId": job["id"],
            "jobId": f"job-{job['id']}",
            "ownerName": "acme",
            "repositoryName": "shop",
            "jobWorkflowRef": "acme/shop/.github/workflows/ci.yml@refs/heads/main",
            "jobDisplayName": "build",
            "workflowRunId": 9000 + job["id"],
            "runnerId": job.get("runnerId", 0),
            "runnerName": job.get("runnerName", ""),
            "result": job["state"],
        }
    )
    changed.notify_all()


def job_of(runner_id: int) -> Json | None:
    return next((job for job in jobs if job.get("runnerId") == runner_id and job["state"] == "running"), None)


@route(r"POST /api/v3/\w+/(.+)/actions/runners/registration-token")
def registration_token(call: "Call", owner: str) -> Answer:
    if call.headers["Authorization"].split()[-1] == "bad":
        return 401, {"message": "Bad credentials"}
    return (
        (404, {"message": "Not Found"})
        if owner == "missing"
        else (201, {"token": "t", "expires_at": "2100-01-01T00:00:00Z"})
    )


@route(r"POST /api/v3/actions/runner-registration")
def admin_token(call: "Call") -> Answer:
    parts = [{"alg": "HS256"}, {"exp": int(time.time()) + 3600}, "unsigned"]
    return 200, {
        "url": f"{BASE}/actions/",
        "token": ".".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts),
    }


@route(r"GET /actions/_apis/runtime/runnergroups")
def groups(call: "Call") -> Answer:
    return listing([{"id": 1, "name": "default"}] if call.query["groupName"].lower() == "default" else [])


@route(f"GET {SETS}")
def find_set(call: "Call") -> Answer:
    return listing([found for found in sets.values() if found["name"] == call.query["name"]])


@route(f"POST {SETS}")
def create_set(call: "Call") -> Answer:
    set_id = next(ids)
    sets[set_id] = {**json.loads(call.body), "id": set_id, "runnerGroupName": "default"}
    return 200, sets[set_id]


@route(rf"(GET|PATCH|DELETE) {SETS}/(\d+)")
def one_set(call: "Call", method: str, set_id: str) -> Answer:
    if method == "DELETE":
        sets.pop(int(set_id), None)
        return 204, None
    return (200, sets[int(set_id)]) if int(set_id) in sets else refusal(404, "RunnerScaleSetNotFoundException")


@route(rf"(POST|PATCH|DELETE) {SETS}/(\d+)/sessions(?:/.+)?")
def session(call: "Call", method: str, set_id: str) -> Answer:
    if method == "DELETE":
        return 204, None
    if int(set_id) not in sets:
        return refusal(404, "RunnerScaleSetNotFoundException")
    return 200, {
        "sessionId": str(uuid.uuid4()),
        "runnerScaleSet": sets[int(set_id)],
        "statistics": statistics(int(set_id)),
        "messageQueueUrl": f"{BASE}/queue/{set_id}",
        "messageQueueAccessToken": "q",
    }


@route(r"GET /queue/(\d+)")
def next_message(call: "Call", set_id: str) -> Answer:
    if (
        not changed.wait_for(lambda: news[int(set_id)], POLL_SECONDS)
        and not statistics(int(set_id))["totalAssignedJobs"]
    ):
        return 202, None
    batch = news.pop(int(set_id))
    return 200, {
        "messageId": next(ids),
        "messageType": "RunnerScaleSetJobMessages",
        "body": json.dumps(batch),
        "statistics": statistics(int(set_id)),
    }


@route(r"DELETE /queue/\d+/\d+")
def acknowledge(call: "Call") -> Answer:
    return 204, None


@route(rf"POST {SETS}/(\d+)/generatejitconfig")
def register(call: "Call", set_id: str) -> Answer:
    name = json.loads(call.body)["name"]
    if any(runner["name"] == name for runner in runners.values()):
        return refusal(409, "AgentExistsException")
    runner_id = next(ids)
    runners[runner_id] = {"id": runner_id, "name": name, "runnerScaleSetId": int(set_id)}
    counts["registered"] += 1
    return 200, {"runner": runners[runner_id], "encodedJITConfig": f"{BASE}/mock/runners/{runner_id}"}


@route(f"GET {AGENTS}")
def find_runner(call: "Call") -> Answer:
    return listing([runner for runner in runners.values() if runner["name"] == call.query["agentName"]])


@route(rf"(GET|DELETE) {AGENTS}/(\d+)")
def one_runner(call: "Call", method: str, runner_id: str) -> Answer:
    if method == "GET":
        return (200, runners[int(runner_id)]) if int(runner_id) in runners else refusal(404, "AgentNotFoundException")
    job = job_of(int(runner_id))
    if job and time.time() - job["seen"] < SILENCE_SECONDS:
        return refusal(400, "JobStillRunningException")
    if job:
        job["state"] = "lost"
        announce(job, "JobCompleted")
    counts["removed"] += runners.pop(int(runner_id), None) is not None
    return 204, None


@route(r"GET /mock/legacy/(.+)")
def register_legacy(call: "Call", name: str) -> Answer:
    runner_id = next(ids)
    runners[runner_id] = {"id": runner_id, "name": name, "runnerScaleSetId": 0, "status": "online", "busy": False}
    counts["registered"] += 1
    return 204, None


@route(r"GET /api/v3/.+/actions/runners")
def list_legacy(call: "Call") -> Answer:
    found = [runner for runner in runners.values() if not runner["runnerScaleSetId"]]
    return 200, {"total_count": len(found), "runners": found}


@route(r"DELETE /api/v3/.+/actions/runners/(\d+)")
def remove_legacy(call: "Call", runner_id: str) -> Answer:
    return one_runner(call, "DELETE", runner_id)


@route(r"GET /mock/runners/(\d+)/job")
def take_job(call: "Call", runner_id: str) -> Answer:
    runner = runners.get(int(runner_id))
    if runner is None:
        return 404, None
    job = next((job for job in jobs if job["set"] == runner["runnerScaleSetId"] and job["state"] == "queued"), None)
    if job is None:
        return 204, None
    job.update(state="running", runnerId=runner["id"], runnerName=runner["name"], seen=time.time(), started=time.time())
    announce(job, "JobStarted")
    return 200, job["script"]


@route(r"GET /mock/runners/(\d+)/(alive|done)")
def report_job(call: "Call", runner_id: str, word: str) -> Answer:
    if job := job_of(int(runner_id)):
        job["seen"] = time.time()
        if word == "done":
            job["state"] = "succeeded"
            del runners[int(runner_id)]
            announce(job, "JobCompleted")
    return 204, None


@route(r"POST /mock/jobs")
def queue_jobs(call: "Call") -> Answer:
    set_id = next((found["id"] for found in sets.values() if found["name"] == call.query["set"]), None)
    if set_id is None:
        return 404, {"message": "no scale set has that name"}
    for _ in range(int(call.query.get("count", 1))):
        jobs.append(
            {
                "id": next(ids),
                "set": set_id,
                "state": "queued",
                "queued": time.time(),
                "script": call.body.decode() or "true",
            }
        )
        announce(jobs[-1], "JobAssigned")
    return 204, None


@route(r"POST /mock/cancel")
def cancel_jobs(call: "Call") -> Answer:
    for job in jobs:
        if job["state"] == "queued" and sets.get(job["set"], {}).get("name") == call.query["set"]:
            job["state"] = "canceled"
            announce(job, "JobCompleted")
    return 204, None


@route(r"POST /mock/fault")
def set_fault(call: "Call") -> Answer:
    faults[call.query["path"]] = int(call.query["code"])
    return 204, None


@route(r"GET /mock/state")
def state(call: "Call") -> Answer:
    return 200, {
        "sets": {found["name"]: found["id"] for found in sets.values()},
        "runners": list(runners.values()),
        "jobs": jobs,
        "counts": counts,
    }


class Call(http.server.BaseHTTPRequestHandler):
    def answer(self) -> Answer:
        url = urllib.parse.urlsplit(self.path)
        line = f"{self.command} {re.sub('/+', '/', url.path).rstrip('/')}"
        self.query = dict(urllib.parse.parse_qsl(url.query))
        for pattern, code in faults.items():
            if code and "/mock/" not in line and re.search(pattern, line):
                counts[f"answered {code}"] += 1
                return refusal(code, "InjectedFault")
        for pattern, handler in routes:
            if found := re.fullmatch(pattern, line):
                return handler(self, *found.groups())
        return 404, {"message": f"not mocked: {line}"}

    def do_GET(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with changed:
            code, content = self.answer()
            body = b"" if content is None else (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_: Any) -> None:
        pass


http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Call).serve_forever()
