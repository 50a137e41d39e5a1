//! `runner-gate why`, as a person with read access runs it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::fakes::{Fault, Reader, ScaleSet, TestEnv, assert_has, kubelet, names};
use super::fakes::{condition, labelled_pod, mount_without_volume, owned_by, seconds_ago, takes_job};
use crate::support::{Cluster, eventually, items, text};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_explains_every_pool_where_runner_gate_is_not_installed() {
    let api = Cluster::shared().namespace("runners");
    let set = ScaleSet::new(&api, "linux", 4, &json!({}));
    set.reconcile(kubelet::creating);
    kubelet::start(&api, &set.runner(0));
    kubelet::image_missing(&api, &set.runner(1));
    kubelet::image_missing(&api, &set.runner(2));
    ScaleSet::new(&api, "broken", 1, &mount_without_volume()).reconcile(kubelet::start);
    api.create(&labelled_pod("bare", &json!({})));
    kubelet::fail_pull(&api, "bare", "429 Too Many Requests \u{1b}[2J");
    let reader = Reader::new(&api, &["*"]);

    let all = reader.text(&[]);
    assert_has(
        &all,
        &["linux (AutoscalingRunnerSet): 1 working, 2 blocked, 1 starting", "ImageNotFound (likely): 2 runners"],
    );
    assert_has(&all, &["registry.invalid/runner:1: not found", "Check the image's name", "clean-up: none"]);
    assert_has(&all, &["The template is invalid", "InvalidPod", "wrok", "RegistryThrottled"]);
    assert!(!all.contains('\u{1b}') && !all.contains("incomplete"), "{all}");

    assert_eq!(names(&reader.json(&[])["pools"]), ["broken", "labelled.runners", "linux"]);
    let answer = reader.json(&["linux", "-n", &api.namespace]);
    assert_eq!(names(&answer["pools"]), ["linux"]);
    let pool = &answer["pools"][0];
    assert_eq!(json!([pool["working"], pool["blocked"], pool["watched"]]), json!([1, 2, false]));
    assert_eq!(pool["causes"][0]["cause"], "ImageNotFound");
    assert_eq!(names(&pool["causes"][0]["runners"]), [set.runner(1), set.runner(2)]);
    assert_eq!(names(&pool["waiting"]), [set.runner(3)]);
    assert_eq!(names(&reader.json(&[&set.runner(1)])["pools"][0]["causes"][0]["runners"]), [set.runner(1)]);

    assert_has(&reader.error(&["linx"]), &["linx", "did you mean \"linux\""]);
    reader.proxy.inject(Fault::Status(503), |call| call.path.ends_with("/ephemeralrunners"));
    assert_has(&reader.error(&[]), &["ephemeralrunners", "503"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn with_many_pools_it_leads_with_those_that_are_not_ready() {
    let api = Cluster::shared().namespace("runners");
    for index in 0..11 {
        ScaleSet::new(&api, &format!("fine-{index}"), 0, &json!({}));
    }
    ScaleSet::new(&api, "stuck", 1, &json!({})).reconcile(kubelet::image_missing);
    let podless = ScaleSet::new(&api, "waiting", 1, &json!({})).add_runner();
    let reader = Reader::new(&api, &["*"]);

    let all = reader.text(&[]);
    assert!(all.starts_with(&format!("{}/stuck ", api.namespace)) && !all.contains("fine-"), "{all}");
    assert_has(&all, &["NOT READY: ImageNotFound", "Ready, with nothing to report: 12 pools"]);
    let codes = [&["--exit-code"][..], &["--exit-code", "fine-0"]].map(|arguments| reader.run(arguments).status.code());
    assert_eq!(codes, [Some(1), Some(0)]);

    let pool = reader.json(&["stuck"])["pools"][0].take();
    assert_eq!(json!([pool["ready"], pool["causes"][0]["scope"]]), json!([false, "runner"]));
    let waiting = reader.json(&[&podless])["pools"][0]["waiting"][0].take();
    assert_eq!(waiting["since"], api.get("EphemeralRunner", &podless).unwrap()["metadata"]["creationTimestamp"]);
    assert_has(text(&waiting["reason"]), &["pod has not been created"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_says_when_clean_up_will_act_by_the_settings_in_force() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"transient": "2h"}}}));
    ScaleSet::new(&env.api, "throttled", 1, &json!({})).reconcile(kubelet::throttled);
    env.churn_until_paused(&ScaleSet::new(&env.api, "paused", 4, &json!({})));
    env.await_report("throttled", &json!({"blocked": 1}));
    let reader = Reader::new(&env.api, &["*"]);
    let time = |value: &Value| text(value).parse::<Timestamp>().unwrap();

    let answer = reader.json(&["throttled"]);
    let runner = &answer["pools"][0]["causes"][0]["runners"][0];
    assert_eq!(time(&runner["cleanupAt"]).duration_since(time(&runner["since"])), SignedDuration::from_hours(2));

    let answer = reader.json(&["paused"]);
    let pool = &answer["pools"][0];
    assert!(time(&pool["cleanupPausedUntil"]) > time(&answer["time"]));
    assert_eq!(pool["causes"][0]["runners"][0]["cleanupAt"], pool["cleanupPausedUntil"]);
    assert_has(&reader.text(&["paused"]), &["Clean-up is paused", "EphemeralRunner"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_missing_permission_narrows_the_answer_and_is_named() {
    let api = Cluster::shared().namespace("runners");
    ScaleSet::new(&api, "linux", 1, &json!({})).reconcile(kubelet::image_missing);
    let reader = Reader::new(&api, &["pods"]);

    assert_has(&reader.text(&[]), &["ImageNotFound", "linux-runner-0", "incomplete", "events", "ephemeralrunners"]);
    let unread = |arguments| reader.json(arguments)["unread"].take();
    assert!(items(&unread(&[])).contains(&json!("events")) && !items(&unread(&[])).contains(&json!("pods")));
    assert!(items(&unread(&["-A"])).contains(&json!("pods")));
    assert_eq!(
        reader.run(&["-A", "--exit-code"]).status.code(),
        Some(2),
        "it saw no pool, and has no right to see one"
    );
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_finds_a_run_that_never_had_a_pod_by_its_own_name_and_by_its_pipelines() {
    let api = Cluster::shared().namespace("runners");
    let pipeline = json!({"kind": "PipelineRun", "metadata": {"name": "ci"}, "spec": {"pipelineRef": {"name": "ci"}}});
    let run = json!({"kind": "TaskRun", "metadata": {"name": "ci-build"}, "spec": {"taskRef": {"name": "build"}}});
    api.create(&owned_by(&api.create(&pipeline), run));
    let message =
        r#"failed to create task run pod "ci-build": translating TaskSpec to Pod: serviceaccounts "nope" not found"#;
    let failed = json!({"type": "Succeeded", "status": "False", "reason": "PodCreationFailed", "message": message});
    let status = json!({"podName": "", "conditions": [failed], "completionTime": seconds_ago(3600)});
    api.patch_status("TaskRun", "ci-build", &status);

    let reader = Reader::new(&api, &["*"]);
    for name in ["ci-build", "ci"] {
        assert_has(&reader.text(&[name]), &["0 blocked", "DependencyMissing", "serviceaccounts \"nope\" not found"]);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn with_only_the_view_role_it_answers_from_the_reports_and_invents_no_pool() {
    let env = TestEnv::new(&json!({"cleanup": {"mode": "off"}}));
    ScaleSet::new(&env.api, "stuck", 2, &json!({})).reconcile(kubelet::image_missing);
    ScaleSet::new(&env.api, "fine", 1, &json!({})).reconcile(kubelet::start);
    env.await_condition("RunnerReport", "stuck", "Ready", "False");
    env.await_report("fine", &json!({"working": 1}));
    let reader = Reader::new(&env.api, &["pods", "events", "jobs", "statefulsets", "runnerreports"]);

    let pools = reader.json(&[])["pools"].take();
    assert_eq!(names(&pools), ["fine", "stuck"]);
    assert_eq!(json!([pools[0]["ready"], pools[1]["ready"], pools[1]["blocked"]]), json!([true, false, 2]));
    assert_has(&reader.text(&["stuck"]), &["NOT READY: ImageNotFound", "Check the image's name", "RunnerReport"]);
    assert_has(&reader.text(&["stuck-runner-1"]), &["/stuck ", "runners:  stuck-runner-1", "clean-up: not known"]);
    assert_eq!(reader.run(&["--exit-code"]).status.code(), Some(1));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_does_not_take_the_word_of_a_report_whose_watcher_has_gone() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    env.gate.signal("KILL");
    env.gate.wait();
    env.install.home.delete("Lease", &env.install.name);
    set.reconcile(kubelet::image_missing);

    let reader = Reader::new(&env.api, &["*"]);
    reader.allow(&env.install.home, &["*"]);
    assert_has(&reader.text(&[]), &["NOT READY: ImageNotFound", "clean-up: none", "has gone"]);
    let pool = reader.json(&[])["pools"][0].take();
    assert_eq!(json!([pool["watched"], pool["causes"][0]["runners"][0]["cleanupAt"]]), json!([false, null]));
    assert_has(&reader.history(&[]), &["Nothing is watching now"]);

    reader.proxy.inject(Fault::Status(403), |call| call.path.ends_with("/ephemeralrunners"));
    assert_has(&reader.text(&[]), &["Not known to be ready", "out of date"]);
    assert_eq!(reader.run(&["--exit-code"]).status.code(), Some(2));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_announces_no_clean_up_where_the_namespaces_mode_forbids_it() {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({}));
    env.api.patch("Namespace", &env.api.namespace, &json!({"metadata": {"labels": {"runner-gate.io/mode": "warn"}}}));
    env.start(&[]);
    ScaleSet::new(&env.api, "linux", 1, &json!({})).reconcile(kubelet::image_missing);
    env.await_event("AutoscalingRunnerSet", "linux", "WouldCleanUp", &[]);
    env.await_report("linux", &json!({"blocked": 1}));

    let reader = Reader::new(&env.api, &["*"]);
    assert_has(&reader.text(&[]), &["clean-up: none", "only reports here"]);
    assert_eq!(reader.json(&[])["pools"][0]["causes"][0]["runners"][0]["cleanupAt"], Value::Null);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn across_many_pools_it_reads_in_full_only_the_namespaces_with_something_to_report() {
    let cluster = Cluster::private();
    let mut env = TestEnv::empty(&cluster, &json!({"namespaces": [], "cleanup": {"mode": "off"}}));
    let calm = cluster.namespace("calm");
    for index in 0..11 {
        ScaleSet::new(&calm, &format!("fine-{index}"), 1, &json!({})).reconcile(takes_job);
    }
    ScaleSet::new(&env.api, "stuck", 1, &json!({})).reconcile(kubelet::image_missing);
    env.start(&[]);
    env.await_condition("RunnerReport", "stuck", "Ready", "False");
    eventually("the others are ready", || {
        calm.list("RunnerReport").iter().filter(|it| condition(it, "Ready")["status"] == "True").count() == 11
    });
    let reader = Reader::of_everything(&env);

    let all = reader.text(&["-A"]);
    assert_has(&all, &["NOT READY: ImageNotFound", "stuck-runner-0", "nothing to report: 11 pools, with 11 working"]);
    let lists = reader.proxy.calls(|call| call.path.ends_with("/ephemeralrunners") || call.path.ends_with("/events"));
    assert!(!lists.is_empty() && lists.iter().all(|call| call.path.contains(&env.api.namespace)), "{lists:?}");

    // A job that runs is in no report, and is found all the same.
    assert_eq!(items(&reader.json(&["9"])["jobs"]).len(), 11);
}
