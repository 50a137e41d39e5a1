//! Keeping evictions off busy runners. No controller runs here, so `tests/controllers` shows a whole drain.

use serde_json::{Value, json};

use super::fakes::{ScaleSet, TestEnv, kubelet, pod, seconds_ago, template};
use crate::support::{Api, Cluster, Scratch, eventually};

const BUSY: &str = "runner-gate.io/busy";
const KARPENTER: &str = "karpenter.sh/do-not-disrupt";
const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn protecting(max_duration: &str) -> Value {
    json!({"protectJobs": {"enabled": true, "maxDuration": max_duration}})
}

fn ask(env: &TestEnv, value: &Value) {
    let annotations = json!({"runner-gate.io/protect-jobs": value});
    env.api.patch("AutoscalingRunnerSet", "linux", &json!({"metadata": {"annotations": annotations}}));
}

/// A pool that asks for protection, whose first runner has a job.
fn busy_pool(env: &TestEnv, runners: usize) -> ScaleSet {
    let set = ScaleSet::new(&env.api, "linux", runners, &json!({}));
    ask(env, &json!("true"));
    set.reconcile(kubelet::start);
    set.assign_job(&set.runner(0));
    set
}

fn marks(pod: &Value) -> Value {
    let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
    json!([labels[BUSY], annotations[KARPENTER], annotations[AUTOSCALER]])
}

#[track_caller]
fn await_protected(env: &TestEnv, pod: &str, is_protected: bool) {
    let expected = if is_protected { json!(["true", "true", "false"]) } else { json!([null, null, null]) };
    env.await_object("Pod", pod, |pod| marks(pod) == expected);
}

fn budget(env: &TestEnv) -> Option<Value> {
    let (namespace, name) = (&env.api.namespace, &env.install.name);
    let path = format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/{name}-protection");
    Some(env.api.client.get(&path)).filter(|reply| reply.code != 404).map(crate::support::Reply::ok)
}

fn may_evict(api: &Api, pod: &str) -> bool {
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    api.client.post(&format!("{}/{pod}/eviction?dryRun=All", api.path("Pod")), &eviction).is_success()
}

/// Returns once the watcher has had its chance to protect what it has seen so far.
fn barrier(env: &TestEnv, set: &ScaleSet, idle: usize) {
    set.assign_job(&set.runner(idle));
    await_protected(env, &set.runner(idle), true);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn only_a_runner_whose_job_runs_cannot_be_evicted() {
    let env = TestEnv::new(&protecting("1h"));
    let set = busy_pool(&env, 2);
    let [busy, idle] = [set.runner(0), set.runner(1)];
    env.api.create(&pod("workflow", &json!({"runner-pod": busy}), &json!({})));
    kubelet::start(&env.api, "workflow");
    let evictable = || [&busy, "workflow", &idle].map(|pod| may_evict(&env.api, pod));

    await_protected(&env, &busy, true);
    await_protected(&env, "workflow", true);
    let owner = &eventually("there is a budget", || budget(&env))["metadata"]["ownerReferences"][0];
    let role = env.api.get("Role", &format!("{}-protection", env.install.name)).unwrap();
    assert_eq!(owner["uid"], role["metadata"]["uid"], "the budget must go when protection does");
    assert_eq!(evictable(), [false, false, true]);

    kubelet::runner_exited(&env.api, &busy);
    await_protected(&env, "workflow", false);
    await_protected(&env, &busy, false);
    assert_eq!(evictable(), [true; 3]);

    barrier(&env, &set, 1);
    ask(&env, &Value::Null);
    await_protected(&env, &idle, false);
    eventually("the budget has gone", || budget(&env).is_none());
    assert_eq!(env.gate.count("runner_gate_write_failures_total", &[]), 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pod_that_was_made_anew_has_no_job_even_if_nobody_saw_that() {
    let mut env = TestEnv::empty(&Cluster::shared(), &protecting("1h"));
    let set = busy_pool(&env, 3);
    let renew = |env: &TestEnv, runner: &str| {
        env.api.delete("Pod", runner);
        set.create_pod(runner);
        kubelet::start(&env.api, runner);
    };
    let assigned = seconds_ago(0);
    eventually("the API server's stamps differ", || seconds_ago(0) != assigned);
    renew(&env, &set.runner(0));
    env.start(&[]);
    barrier(&env, &set, 1);
    renew(&env, &set.runner(1));
    barrier(&env, &set, 2);
    for runner in [set.runner(0), set.runner(1)] {
        assert_eq!(marks(&env.api.get("Pod", &runner).unwrap()), json!([null, null, null]), "{runner}");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn protection_ends_after_its_longest_duration() {
    let env = TestEnv::new(&protecting("3s"));
    let runner = busy_pool(&env, 1).runner(0);
    eventually("it has ended", || env.logged("a job that still runs is no longer protected") == 1);
    await_protected(&env, &runner, false);
    assert!(may_evict(&env.api, &runner));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn nothing_stays_blocked_after_it_is_switched_off_or_retired() {
    let env = TestEnv::empty(&Cluster::shared(), &protecting("1h"));
    let runner = busy_pool(&env, 1).runner(0);
    let dir = Scratch::new();
    let off = dir.write("off.yaml", format!("namespaces: [{}]", env.api.namespace));
    for is_retired in [true, false] {
        let leader = env.another_replica(&[]);
        await_protected(&env, &runner, true);
        eventually("there is a budget", || budget(&env));
        leader.gate.signal("TERM");
        leader.gate.wait();
        assert!(!may_evict(&env.api, &runner), "a job stays protected while runner-gate is down");

        let _successor = (!is_retired).then(|| env.another_replica(&["--config", off.to_str().unwrap()]));
        assert!(!is_retired || env.retire(&env.install.name).contains("protection of 1 pod "));
        await_protected(&env, &runner, false);
        eventually("the budget has gone", || budget(&env).is_none());
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_rights_for_protection_and_trials_serve_nothing_else() {
    let values = json!({"mode": "warn", "protectJobs": {"enabled": true}, "trials": {"enabled": true}});
    let env = TestEnv::empty(&Cluster::shared(), &values);
    let account = env.install.account.within(&env.api.namespace);
    env.api.create(&pod("web", &json!({"app": "web"}), &json!({})));
    let may_patch = |patch: Value| account.try_patch("Pod", "web?dryRun=All", &patch).is_success();
    let may_delete = |name: &str| {
        let path = format!("{}/{name}", account.path("Pod"));
        account.client.send("DELETE", &path, "application/json", json!({"dryRun": ["All"]}).to_string()).is_success()
    };
    let named = |labels: Value| template(&json!({"kind": "Pod", "metadata": {"generateName": "p-", "labels": labels}}));
    eventually("the policies hold", || {
        may_patch(json!({"metadata": {"labels": {BUSY: "true"}, "annotations": {KARPENTER: "true"}}}))
            && !may_patch(json!({"metadata": {"labels": {"app": null}}}))
            && !may_delete("web")
            && !account.try_create(&named(json!({}))).is_success()
    });
    assert!(!may_patch(json!({"metadata": {"annotations": {"a": "b"}}})));
    assert!(!may_patch(json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    assert!(!may_patch(json!([{"op": "replace", "path": "/spec/containers/0/image", "value": "other"}])));
    let trial = account.create(&named(json!({"runner-gate.io/trial-by": "watcher"})));
    assert!(may_delete(super::fakes::name_of(&trial)));
}
