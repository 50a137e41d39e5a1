//! What the watcher costs the API server.

use std::time::Duration;

use serde_json::json;

use super::fakes::{Call, Fault, ScaleSet, TestEnv, job_pod, kubelet, labelled_job};
use crate::support::{Cluster, eventually, merged, text};

/// An environment that also lists twenty empty namespaces, and has no replica yet.
fn with_many_namespaces(watch_cluster_wide: bool) -> TestEnv {
    let cluster = Cluster::shared();
    let api = cluster.namespace("runners");
    let others = (0..20).map(|_| cluster.namespace("team").namespace);
    let namespaces: Vec<String> = others.chain([api.namespace.clone()]).collect();
    TestEnv::covering(&cluster, api, &json!({"namespaces": namespaces, "watchClusterWide": watch_cluster_wide}))
}

fn is_namespaced_list(call: &Call) -> bool {
    call.is_list() && call.path.contains("/namespaces/")
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_slow_start_has_few_lists_under_way_and_keeps_its_lease() {
    let env = with_many_namespaces(false);
    let replica =
        env.another_replica_with(&["--lease-duration", "6s"], |proxy| proxy.inject(Fault::Hold, is_namespaced_list));
    replica.proxy.await_held();
    let renewals = || replica.proxy.calls(|call| call.is_lease() && call.method == "PUT" && call.code == 200).len();
    eventually("the Lease is renewed for longer than its duration", || renewals() > 6);
    assert!(replica.proxy.calls(is_namespaced_list).len() <= 4);

    replica.proxy.heal();
    replica.await_watching();
    assert_eq!(replica.logged("leading"), 1);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn one_set_of_watches_serves_all_namespaces_where_that_is_allowed() {
    let mut env = with_many_namespaces(true);
    let elsewhere = env.install.cluster.namespace("uncovered");
    ScaleSet::new(&elsewhere, "linux", 1, &json!({})).reconcile(kubelet::image_missing);
    elsewhere.create(&labelled_job("build", &json!({})));
    env.start(&[]);
    let lists = env.proxy.calls(is_namespaced_list);
    assert!(lists.is_empty(), "{lists:?}");
    env.barrier();
    let calls = env.proxy.calls(|call| call.path.contains(&format!("/{}/", elsewhere.namespace)));
    assert!(calls.is_empty(), "{calls:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn report_mode_reads_nothing_and_the_calls_for_many_stuck_runners_are_paced() {
    let mut env = TestEnv::empty(&Cluster::shared(), &json!({"cleanup": {"mode": "report"}}));
    let set = ScaleSet::new(&env.api, "linux", 40, &json!({}));
    set.reconcile(kubelet::image_missing);
    env.start(&[]);
    eventually("each runner is named", || {
        let events = env.api.list("Event");
        events.iter().filter(|it| it["reason"] == "WouldCleanUp" && it["involvedObject"]["kind"] == "Pod").count() == 40
    });
    let reads = env.proxy.calls(|call| call.method == "GET" && format!("{}{}", call.path, call.query).contains("uid"));
    assert!(reads.is_empty(), "{reads:?}");
    let writes = env.proxy.calls(Call::is_write);
    let report = writes.iter().position(|call| call.path.ends_with("/runnerreports")).unwrap();
    assert!(report < 8, "the report is among the first eight writes, which are sent together, and not number {report}");
    let span = writes[149].at - writes[0].at;
    assert!(span > Duration::from_secs(3), "150 writes in {span:?}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_whose_removal_is_held_costs_no_read() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.spare(true);
    set.reconcile(kubelet::image_missing);
    kubelet::pull_again(&env.api, &set.runner(0));
    env.barrier();
    set.spare(false);
    env.barrier();
    let uid = env.api.get("Pod", &set.runner(0)).unwrap()["metadata"]["uid"].take();
    assert!(env.proxy.calls(|call| call.query.contains(text(&uid))).is_empty());
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_job_that_is_labelled_only_on_itself_brings_in_no_other_jobs_pods() {
    let env = TestEnv::new(&json!({}));
    let other = env.api.create(&merged(labelled_job("other", &json!({})), &json!({"metadata": {"labels": null}})));
    env.api.create(&job_pod(&other, "other-a"));
    let job = env.api.create(&labelled_job("build", &json!({})));
    env.api.create(&job_pod(&job, "build-a"));
    kubelet::throttled(&env.api, "build-a");
    env.await_event("Pod", "build-a", "StartBlocked", &["RegistryThrottled"]);
    let by_job = env.proxy.calls(|call| call.query.contains("controller-uid"));
    assert!(
        !by_job.is_empty() && by_job.iter().all(|call| call.query.contains(text(&job["metadata"]["uid"]))),
        "{by_job:?}"
    );
}
