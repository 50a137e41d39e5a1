"""ARC scale sets whose pods look well, or have gone, while their jobs are not served."""

import arc
from arc import runner
from cluster import NODE_ADDRESS, Json, condition
from scenario import ABSENT_IMAGE, Scenario, require, scenario


def with_variable(name: str, value: str) -> Json:
    return {"containers": [runner(env=[{"name": name, "value": value}])]}


@scenario(recorded=False)
def turned_away(s: Scenario) -> None:
    """Every runner connects, is refused for its version, and exits with 0."""
    arc.install(s, with_variable("MOCK_RUNNER_FAULT", "deprecated"))
    s.begin(arc.first_exit(s, "runner").at)
    arc.queue(s, "true")
    s.expect_not_ready("RunnerExitedEarly", "RunnerOutdated")
    s.expect_why("NOT READY", "GitHub refuses the runner's version", "newer runner image")
    s.let_run(60)
    s.require_stayed_not_ready()
    s.require_never_copied("cannot receive messages")


@scenario(last_stage=2, recorded=False)
def cannot_reach_github(s: Scenario) -> None:
    """The runners try for ever, and take up every place in the pool."""
    arc.install(s, with_variable("http_proxy", f"http://{NODE_ADDRESS}:9"), minRunners=0, maxRunners=3)
    s.until("a listener runs", lambda: arc.running(s, "listener"))
    arc.queue(s, "true", 5)
    s.begin(s.seen("a runner runs", "Pod", lambda pod: "running" in arc.state(pod, "runner")).at)
    s.expect_not_ready("RunnerNotConnected", wait=120)
    s.expect_why("NOT READY: RunnerNotConnected", "0 working", "No runner yet: 3 jobs", "GitHub cannot be reached")
    s.answers.append(s.kubectl("get", "runnerreports", "--all-namespaces"))
    s.require_stayed_not_ready()
    require(not s.events("CleanedUp"), "a running runner was removed")


@scenario(last_stage=2, recorded=False)
def bad_image_outlasts_demand(s: Scenario) -> None:
    """A verdict belongs to a template: it stays when the jobs are cancelled, and goes when the image is corrected."""
    arc.install(s, minRunners=0)
    s.until("a listener runs", lambda: arc.running(s, "listener"))
    s.expect_ready()
    arc.install(s, {"containers": [runner(**ABSENT_IMAGE)]}, minRunners=0)
    s.until("the roll-out", lambda: len({change.uid for change in s.history("EphemeralRunnerSet")}) == 2)
    s.begin()
    arc.queue(s, "true", 2)
    s.expect_not_ready("ImageNeverPull")
    s.expect_why("NOT READY: ImageNeverPull", "containers", "image")

    arc.cancel_queued_jobs(s)
    s.until("no runner is wanted", lambda: arc.wanted(s) == 0)
    s.until("no runner is left", lambda: not s.current("EphemeralRunner"))
    s.require_stayed_not_ready()
    s.begin()
    s.let_run(30)
    s.expect_why("NOT READY: ImageNeverPull")
    require(condition(s.get("RunnerReport", s.name), "Ready")["status"] == "False", "the verdict went with the demand")
    require(not s.events("PoolReady"), "the pool was said to be ready")

    s.begin()
    arc.install(s, minRunners=0)
    s.expect_event("PoolReady")
    arc.start_job(s, "sleep 5")
    s.expect_ready()
    s.expect_answer("history", s.name, "not ready (ImageNeverPull)")
    require(not s.events("RolloutBlocked"), "a roll-out that ARC finished was called blocked")


@scenario(last_stage=2, recorded=False)
def corrected_while_stuck(s: Scenario) -> None:
    """ARC replaces the stuck runners of the old template by itself, and nobody is told to do so."""
    arc.install(s, {"containers": [runner(**ABSENT_IMAGE)]}, minRunners=2)
    s.expect_not_ready("ImageNeverPull")
    s.begin()
    arc.install(s, minRunners=2)
    s.expect_event("PoolReady")
    s.until("two runners run", lambda: len(arc.running(s, "runner")) == 2)
    s.begin()
    s.let_run(40)
    s.require_always_ready(s.began)
    require(not s.events("RolloutBlocked"), "a roll-out that ARC finished was called blocked")
