//! What `why` and `history` say of a job, while it runs and after its runner has gone.

use serde_json::{Value, json};

use super::fakes::{Reader, ScaleSet, TestEnv, assert_has, kubelet, pod, takes_job};
use crate::support::items;

const RUN_PAGE: &str = "https://github.invalid/acme/shop/actions/runs/9";

/// A pool whose one runner has the job `build` of run 9.
fn with_a_job(env: &TestEnv) -> ScaleSet {
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    set.reconcile(takes_job);
    env.await_report("linux", &json!({"busy": 1}));
    set
}

fn lose_the_job(env: &TestEnv, set: &ScaleSet) {
    kubelet::end(&env.api, &set.runner(0), 137, "OOMKilled");
    env.await_object("RunnerReport", "linux", |it| it["status"]["recentJobs"][0]["cause"] == "RunnerOutOfMemory");
    set.remove(&set.runner(0));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn why_finds_a_job_by_its_run_and_by_its_runner_also_when_that_has_gone() {
    let env = TestEnv::new(&json!({}));
    let set = with_a_job(&env);
    let (reader, runner) = (Reader::new(&env.api, &["*"]), set.runner(0));
    assert_has(&reader.text(&[RUN_PAGE]), &["build (acme/shop, run 9) began on", "/linux at", &runner]);

    lose_the_job(&env, &set);
    for name in ["9", RUN_PAGE, &format!("{RUN_PAGE}/job/3"), &runner] {
        let words = ["build (acme/shop, run 9) ran on", "It was interrupted", "RunnerOutOfMemory", "fix:"];
        assert_has(&reader.text(&[name]), &words);
    }
    let job = reader.json(&["9"])["jobs"][0].take();
    assert_eq!(json!([job["pool"], job["runner"], job["cause"]]), json!(["linux", runner, "RunnerOutOfMemory"]));
    assert_has(&reader.error(&["10"]), &["no job of run 10"]);
    assert_has(&reader.error(&["https://github.invalid/acme/site/actions/runs/9"]), &["no job of run 9"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn why_knows_that_a_job_has_lost_its_workflow_pod_while_its_runner_runs_on() {
    let env = TestEnv::new(&json!({}));
    let set = with_a_job(&env);
    env.api.create(&pod("workflow", &json!({"runner-pod": set.runner(0)}), &json!({})));
    kubelet::start(&env.api, "workflow");
    kubelet::evicted(&env.api, "workflow");
    env.api.delete("Pod", "workflow");
    env.await_event("AutoscalingRunnerSet", "linux", "JobInterrupted", &["RunnerEvicted", "build"]);
    env.await_object("RunnerReport", "linux", |it| it["status"]["recentJobs"][0]["cause"] == "RunnerEvicted");

    let reader = Reader::new(&env.api, &["*"]);
    assert_has(&reader.text(&[]), &["Ready", "Last failure", "RunnerEvicted", "1 job interrupted"]);
    assert_has(&reader.text(&["9"]), &["It was interrupted", "RunnerEvicted", "keep drains"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn history_gives_a_pools_jobs_and_episodes() {
    let env = TestEnv::new(&json!({}));
    let set = with_a_job(&env);
    lose_the_job(&env, &set);
    set.replace_listener(|api, pod| kubelet::end(api, pod, 1, "Error"));
    env.await_condition("RunnerReport", "linux", "Ready", "False");
    let reader = Reader::new(&env.api, &["pods", "runnerreports"]);

    let table = reader.history(&["linux", "--since", "2h"]);
    assert_has(&table, &["1 RunnerOutOfMemory", "acme/shop build", "linux-runner-0", "not ready (ListenerFailing)"]);
    assert_has(&table, &["Gap: Nothing is known from before"]);
    let answer: Value = serde_json::from_str(&reader.history(&["-o", "json"])).unwrap();
    let [pool] = items(&answer["pools"]) else { panic!("{answer}") };
    assert_eq!(json!([pool["jobs"], pool["interrupted"]]), json!([1, {"RunnerOutOfMemory": 1}]));
    assert_eq!(json!([pool["recentJobs"][0]["runId"], pool["episodes"][0]["kind"]]), json!([9, "NotReady"]));
    assert!(pool["notReadySeconds"].as_i64() > Some(0) && pool["medianStartSeconds"].is_number(), "{pool}");

    assert_has(&reader.history(&["--since", "7d"]), &["Reports cover a day"]);
    assert_has(&reader.history_error(&["linx"]), &["did you mean \"linux\""]);
    assert_has(&reader.history_error(&["--since", "yesterday"]), &["such as 90m"]);
    assert_has(&reader.history_error(&["-A"]), &["cannot list runnerreports"]);
}
