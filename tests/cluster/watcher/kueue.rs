//! Kueue: waiting in a queue is no failure, and a runner's failures reach its Workload.

use serde_json::{Value, json};

use super::fakes::{TestEnv, job_pod, kubelet, labelled_job, labelled_pod, name_of, owned_by, seconds_ago, template};
use crate::support::{Api, items, text};

/// The Workload of a stored Job or Pod, under the same name.
fn workload(api: &Api, member: &Value) {
    let spec = json!({"queueName": "ci", "podSets": [{"name": "main", "count": 1, "template": template(&json!({}))}]});
    api.create(&owned_by(member, json!({"kind": "Workload", "metadata": {"name": name_of(member)}, "spec": spec})));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_queued_runner_is_no_failure_and_its_clock_starts_at_its_release() {
    let env = TestEnv::new(&json!({"cleanup": {"grace": {"unschedulable": "1s"}}}));
    let api = &env.api;
    env.proxy.age("pods", 3600);
    let gated = json!({
        "metadata": {"labels": {"kueue.x-k8s.io/managed": "true"}},
        "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]},
    });
    workload(api, &api.create(&labelled_pod("gated", &gated)));
    workload(api, &api.create(&labelled_job("suspended", &json!({"suspend": true}))));
    env.barrier();
    env.await_report("labelled.runners", &json!({"queued": 2, "blocked": 0}));

    // Had its hour in the queue counted, the scheduler would now seem to be absent.
    api.patch("Pod", "gated", &json!({"spec": {"schedulingGates": null}}));
    env.await_report("labelled.runners", &json!({"queued": 1, "starting": 1}));
    kubelet::start(api, "gated");
    env.await_report("labelled.runners", &json!({"queued": 1, "working": 1}));
    let mut events = api.list("Event");
    events.retain(|event| ["gated", "suspended"].contains(&text(&event["involvedObject"]["name"])));
    assert_eq!(events, [Value::Null; 0]);
    assert_eq!(env.removed(), [""; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn failures_reach_the_workload_and_a_failed_provisioning_the_report() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    let [blocked, refused, _] =
        [("blocked", false), ("refused", false), ("unprovisioned", true)].map(|(name, suspend)| {
            let job = api.create(&labelled_job(name, &json!({"suspend": suspend})));
            workload(api, &job);
            job
        });
    workload(api, &api.create(&labelled_pod("bare", &json!({}))));
    let message = r#"Error creating ProvisioningRequest "unprovisioned-capacity-1": podSets is invalid"#;
    let check =
        json!({"name": "capacity", "state": "Pending", "message": message, "lastTransitionTime": seconds_ago(0)});
    api.patch_status("Workload", "unprovisioned", &json!({"admissionChecks": [check]}));
    env.await_object("RunnerReport", "labelled.runners", |report| {
        items(&report["status"]["recentFailures"]).iter().any(|failure| {
            failure["cause"] == "ProvisioningFailed" && text(&failure["message"]).contains("podSets is invalid")
        })
    });

    kubelet::throttled(api, "bare");
    api.create(&job_pod(&blocked, "blocked-a"));
    kubelet::sub_path_failed(api, "blocked-a");
    kubelet::warn(
        api,
        &refused,
        "FailedCreate",
        r#"Error creating: pods "refused-a" is forbidden: exceeded quota: ci"#,
    );
    env.await_event("Workload", "bare", "StartBlocked", &["RegistryThrottled"]);
    env.await_event("Workload", "blocked", "StartBlocked", &["SubPathFailed"]);
    env.await_event("Workload", "refused", "FailedCreate", &["QuotaExceeded"]);
    let causes = json!({"ProvisioningFailed": 1, "QuotaExceeded": 1, "RegistryThrottled": 1, "SubPathFailed": 1});
    env.await_report("labelled.runners", &json!({"blocked": 4, "causes": causes}));
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn work_that_is_never_admitted_and_a_stuck_member_of_a_pod_group_are_only_reported() {
    let env = TestEnv::new(&json!({}));
    let api = &env.api;
    workload(api, &api.create(&labelled_job("lost", &json!({"suspend": true}))));
    let condition = json!({
        "type": "QuotaReserved", "status": "False", "reason": "Misconfigured",
        "message": "LocalQueue ci doesn't exist", "lastTransitionTime": seconds_ago(0),
    });
    api.patch_status("Workload", "lost", &json!({"conditions": [condition]}));
    let labels = json!({"kueue.x-k8s.io/managed": "true", "kueue.x-k8s.io/pod-group-name": "group"});
    api.create(&labelled_pod("member", &json!({"metadata": {"labels": labels}})));
    kubelet::image_missing(api, "member");

    for kind in ["Job", "Workload"] {
        env.await_event(kind, "lost", "StartBlocked", &["NotAdmissible", "LocalQueue ci doesn't exist"]);
    }
    env.await_event("Pod", "member", "StartBlocked", &["ImageNotFound"]);
    env.barrier();
    assert_eq!(env.removed(), [""; 0]);
}
