//! Runners that look stuck, and must never be removed.

use serde_json::json;

use super::fakes::{STARTING, ScaleSet, TestEnv};
use super::fakes::{condition, job_pod, kubelet, labelled_job, labelled_pod, name_of, owned_by, pod, with_sidecar};
use crate::support::merged;

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_that_works_or_waits_is_never_removed() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    ScaleSet::new(api, "running", 1, &with_sidecar()).reconcile(kubelet::sidecar_image_missing);
    let busy = ScaleSet::new(api, "busy", 1, &json!({}));
    busy.reconcile(kubelet::creating);
    busy.assign_job(&busy.runner(0));
    kubelet::image_missing(api, &busy.runner(0));
    let gates = json!({"spec": {"schedulingGates": [{"name": "example.com/queue"}]}});
    ScaleSet::new(api, "gated", 1, &gates).reconcile(|_, _| ());
    ScaleSet::new(api, "unschedulable", 1, &json!({})).reconcile(kubelet::no_node);
    let pod = api.get("Pod", "unschedulable-runner-0").unwrap();
    kubelet::inform(api, &pod, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached");
    ScaleSet::new(api, "pulling", 1, &json!({})).reconcile(kubelet::creating);
    // ARC itself ends a scale set's runner whose container has exited.
    ScaleSet::new(api, "finished", 1, &with_sidecar()).reconcile(kubelet::runner_exited);
    // No container is named `runner`, so any that runs may be the runner.
    let containers = ["agent", "cache"].map(|name| json!({"name": name, "image": "registry.invalid/agent:1"}));
    api.create(&labelled_pod("unnamed", &json!({"spec": {"containers": containers}})));
    kubelet::sidecar_image_missing(api, "unnamed");

    env.await_event("Pod", "unschedulable-runner-0", "StartBlocked", &["Unschedulable"]);
    env.await_report("gated", &json!({"queued": 1, "blocked": 0}));
    env.await_report("pulling", &json!({"starting": 1, "blocked": 0}));
    env.barrier();
    assert!(env.removal_calls().is_empty(), "{:?}", env.removal_calls());
    for pod in ["gated-runner-0", "pulling-runner-0"] {
        assert!(condition(&api.get("Pod", pod).unwrap(), STARTING).is_null());
        assert!(env.events("Pod", pod, "StartBlocked").is_empty());
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_forged_owner_reference_reaches_nobody() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    let set = ScaleSet::new(api, "victim", 1, &json!({}));
    set.reconcile(kubelet::start);
    let podless = set.add_runner();
    set.register(&podless);
    let [working, podless] = [set.runner(0), podless].map(|name| api.get("EphemeralRunner", &name).unwrap());
    let other_uid = json!({"metadata": {"uid": "11111111-2222-3333-4444-555555555555"}});
    let job = api.create(&labelled_job("build", &json!({})));

    let runner_pod = |name| pod(name, &json!({"actions-ephemeral-runner": "True"}), &json!({}));
    let forgeries = [
        owned_by(&working, runner_pod("right-uid")),
        owned_by(&merged(podless, &other_uid), runner_pod("victim-runner-1")),
        runner_pod("no-owner"),
    ];
    for forgery in &forgeries {
        let name = name_of(forgery);
        api.create(forgery);
        kubelet::image_missing(api, name);
        env.await_event("Pod", name, "StartBlocked", &["ImageNotFound"]);
    }
    // It names a runner Job, and does not match that Job's selector.
    let labels = json!({"metadata": {"labels": {"batch.kubernetes.io/controller-uid": "another"}}});
    api.create(&merged(job_pod(&job, "not-selected"), &labels));
    kubelet::image_missing(api, "not-selected");
    api.create(&pod("no-runner", &json!({}), &json!({})));
    kubelet::image_missing(api, "no-runner");

    env.barrier();
    assert!(env.removal_calls().is_empty(), "{:?}", env.removal_calls());
    env.await_report("victim", &json!({"working": 1, "blocked": 0}));
    let bystanders = [
        ("AutoscalingRunnerSet", "victim"),
        ("EphemeralRunner", "victim-runner-0"),
        ("EphemeralRunner", "victim-runner-1"),
        ("Job", "build"),
        ("Pod", "no-runner"),
    ];
    for (kind, name) in bystanders {
        assert!(env.events(kind, name, "StartBlocked").is_empty(), "{kind} {name}");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_long_pull_after_an_earlier_429_is_given_its_time() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"transient": "1s"}}}));
    let set = ScaleSet::new(&env.api, "linux", 2, &json!({}));
    set.spare(true);
    set.reconcile(kubelet::throttled);
    env.await_report("linux", &json!({"blocked": 2}));
    kubelet::pull_again(&env.api, &set.runner(0));
    set.spare(false);

    env.await_deletion("EphemeralRunner", &set.runner(1));
    env.barrier();
    kubelet::start(&env.api, &set.runner(0));
    env.await_event("Pod", &set.runner(0), "Recovered", &[]);
    assert_eq!(env.removed(), ["ephemeralrunners/linux-runner-1"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_step_forward_that_no_status_shows_yet_protects_a_runner() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 4, &json!({}));
    set.spare(true);
    set.reconcile(kubelet::image_missing);
    env.await_report("linux", &json!({"blocked": 4}));
    for (index, step) in ["Pulled", "Created", "Started"].into_iter().enumerate() {
        kubelet::step(&env.api, &set.runner(index), step);
    }
    set.spare(false);

    env.await_deletion("EphemeralRunner", &set.runner(3));
    env.barrier();
    assert_eq!(env.removed(), ["ephemeralrunners/linux-runner-3"]);
}
