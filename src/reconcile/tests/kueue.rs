//! What the real Kueue did in the scenarios of `tests/controllers`, and variations on that.

use serde_json::json;

use super::simulation::{Simulation, assert_mentions};
use super::variations::Variation;
use crate::model::diagnosis::State;
use crate::model::observed::EventReason;
use crate::model::phase::Phase;

const CONFIG: &str = "cleanup: {grace: {permanent: 10s, likely: 10s, finished: 10s}}";
const POOL: &str = "labelled.runners";

fn replay(name: &str) -> Simulation {
    Simulation::replay(CONFIG, &format!("kueue-ff69552/{name}"), |_| {})
}

#[test]
fn work_that_can_never_be_admitted_is_blocked_and_never_removed() {
    let mut simulation = replay("never-admitted");
    simulation.run_for(7200);
    let expected = ["no-queue", "pod-no-queue", "pod-too-big", "too-big"].map(|name| format!("{name} NotAdmissible"));
    assert_eq!(simulation.blocked(POOL), expected);
    assert_eq!(simulation.ready(POOL), "False NotAdmissible");
    assert_mentions(&simulation.warnings().concat(), &["LocalQueue nope doesn't exist", "maximum capacity (500m)"]);
    assert!(simulation.removed.is_empty());

    let simulation = super::states::play("kueue-local-queue-missing");
    assert_eq!(simulation.blocked(POOL), ["agent NotAdmissible"]);
}

#[test]
fn waiting_and_preemption_are_no_failures() {
    for name in ["waits-for-quota", "preempted"] {
        let mut waits = Vec::new();
        let simulation = Simulation::replay(CONFIG, &format!("kueue-ff69552/{name}"), |simulation| {
            simulation.run_for(0);
            assert_eq!(simulation.blocked(POOL), [""; 0], "{name}");
            for runner in simulation.why(POOL).0.runners {
                if let State::Queued(wait) = runner.state {
                    waits.push(wait.reason);
                }
            }
        });
        assert_eq!(simulation.warnings(), [""; 0], "{name}");
        assert!(simulation.verdicts.iter().all(|(.., verdict)| verdict == "True Ready"), "{name}");
        if name == "waits-for-quota" {
            let jobs = &simulation.status(POOL).history.recent_jobs;
            assert_eq!(jobs.iter().map(|job| job.phases.slowest()).collect::<Vec<_>>(), [Some(Phase::Queued); 2]);
        }
        assert!(waits.iter().any(|reason| reason.contains("insufficient unused quota for cpu")), "{name}");
    }
}

#[test]
fn a_deactivated_workload_keeps_its_reason() {
    for (name, job, words) in
        [("check-rejected", "rejected", "the budget is spent"), ("deactivated", "never-ready", "re-queuing retries")]
    {
        let mut simulation = replay(name);
        simulation.run_for(3600);
        assert_eq!(simulation.blocked(POOL), [format!("{job} WorkloadDeactivated")]);
        assert_eq!(simulation.ready(POOL), "True Ready", "one job says nothing about the others");
        assert_mentions(simulation.status(POOL).message.as_ref().unwrap(), &[words]);
        let told = simulation.told(EventReason::StartBlocked);
        let told: Vec<&String> = told.iter().filter(|text| text.starts_with("WorkloadDeactivated")).collect();
        assert!(told.len() == 1 && told[0].contains(words), "{told:?}");
        assert_eq!(simulation.told(EventReason::FailedCreate), [""; 0]);
    }
}

#[test]
fn a_pod_that_kueue_deletes_on_deactivation_leaves_a_record() {
    let rejected = Variation::of("kueue-ff69552/check-rejected");
    let workload = rejected.object("Workload");
    let pods = Variation::of("kueue-ff69552/never-admitted").without("Job");
    let deleted = json!({"metadata": {"deletionTimestamp": pods.object("Pod")["metadata"]["creationTimestamp"]}});
    let deactivated = json!({"spec": workload["spec"], "status": workload["status"]});
    let simulation = pods.with("Pod", &deleted).with("Workload", &deactivated).start(CONFIG);
    assert_mentions(&simulation.warnings().concat(), &["WorkloadDeactivated", "the budget is spent", "pod again"]);
}

#[test]
fn work_in_a_stopped_queue_waits_for_ten_minutes() {
    let jobs = Variation::of("kueue-ff69552/never-admitted").without("Pod");
    let since = &jobs.object("Job")["metadata"]["creationTimestamp"];
    let stopped = json!({"status": {"conditions": [{
        "type": "QuotaReserved", "status": "False", "reason": "Suspended",
        "message": "ClusterQueue ci is inactive", "lastTransitionTime": since,
    }]}});
    let mut simulation = jobs.with("Workload", &stopped).start(CONFIG);
    simulation.run_for(590);
    assert_eq!(simulation.warnings(), [""; 0]);
    simulation.run_for(20);
    assert_mentions(&simulation.warnings().concat(), &["NotAdmissible", "is inactive", "Active condition"]);
}

#[test]
fn a_member_of_a_pod_group_is_not_removed_and_a_missing_one_is_reported() {
    let mut decisions = Vec::new();
    let mut simulation = Simulation::replay(CONFIG, "kueue-ff69552/pod-group", |simulation| {
        simulation.run_for(0);
        if !simulation.blocked(POOL).is_empty() {
            decisions.push(simulation.decision(POOL));
        }
    });
    assert_mentions(&decisions[0], &["kept", "pod group's quota"]);
    assert_eq!(simulation.blocked(POOL), [""; 0]);
    simulation.run_for(35);
    assert_eq!(simulation.blocked(POOL), ["grp-bad PodGroupIncomplete"]);
    assert_mentions(&simulation.warnings().concat(), &["pod group grp keeps its quota"]);
    assert!(simulation.removed.is_empty());
}
