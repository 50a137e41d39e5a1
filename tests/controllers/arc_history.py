"""What is known of a job once it is over and its runner has gone."""

import re

import arc
from arc import container
from cluster import Json
from scenario import Scenario, require, scenario


def page_of(job: Json) -> str:
    return f"https://github.com/acme/shop/actions/runs/{9000 + job['id']}"


def await_end(s: Scenario, wait: float) -> Json:
    """Returns the last job, once it has ended and its runner has gone."""
    s.until("the jobs end", lambda: all(job["state"] not in ("queued", "running") for job in arc.jobs(s)), wait, 2)
    job = arc.jobs(s)[-1]
    s.until(
        "its runner has gone", lambda: not any(s.get(kind, job["runnerName"]) for kind in ("EphemeralRunner", "Pod"))
    )
    return job


def install_at_zero(s: Scenario, spec: Json | None = None, most: int = 5) -> None:
    arc.install(s, spec, minRunners=0, maxRunners=most)
    s.until("a listener runs", lambda: arc.running(s, "listener"))
    s.expect_ready()
    s.begin()


@scenario(last_stage=2, recorded=False)
def waited_for_an_init_container(s: Scenario) -> None:
    install_at_zero(s, {"initContainers": [container("warm-cache", "sleep 70")]})
    arc.queue(s, "sleep 10")
    job = await_end(s, wait=80)
    for name in (page_of(job), job["runnerName"]):
        s.expect_why(f"build (acme/shop, run {9000 + job['id']}) ran on", "(warm-cache)", "usual here", name=name)
    # The watcher times a phase by when it hears of it, which a busy kubelet delays.
    said = re.findall(r"initializing 1m(\d+)s", s.answers[-1])
    require(said and int(said[0]) <= 30, f"the init container took 70 s:\n{s.answers[-1]}")
    s.expect_answer("history", s.name, "initializing", job["runnerName"])
    s.require_always_ready(s.began)
    s.require_no_warning()


@scenario(last_stage=2, recorded=False)
def waited_at_the_maximum(s: Scenario) -> None:
    install_at_zero(s, most=1)
    arc.start_job(s, "sleep 75")
    arc.queue(s, "sleep 10")
    s.expect_why("it is at its maximum", "Busy for")
    job = await_end(s, wait=90)
    for name in (page_of(job), job["runnerName"]):
        s.expect_why("ran on", "The pool was at its maximum from", name=name)
    s.expect_answer("history", s.name, "at its maximum", job["runnerName"])
    s.require_always_ready(s.began)
    s.require_no_warning()


@scenario(last_stage=2, recorded=False)
def died_and_gone(s: Scenario) -> None:
    install_at_zero(s)
    pod = arc.start_job(s, "sleep 600")["metadata"]["name"]
    s.let_run(20)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    s.api.call("POST", f"/api/v1/namespaces/{s.name}/pods/{pod}/eviction", eviction)
    s.expect_event("JobInterrupted", "RunnerEvicted")
    # The mock gives a job up only when its runner is deregistered.
    s.kubectl("delete", "ephemeralrunner", pod, "--wait=false", "--ignore-not-found")
    job = await_end(s, wait=60)
    for name in (page_of(job), job["runnerName"]):
        s.expect_why("It was interrupted", "RunnerEvicted", name=name)
    s.expect_answer("history", s.name, "1 RunnerEvicted", job["runnerName"])
    s.answers.append(s.ask("history", "--all-namespaces"))
