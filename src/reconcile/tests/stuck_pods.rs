//! Diagnosis and clean-up decisions, on pods recorded from a real kubelet.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::config::Config;
use crate::model::cause::Cause;
use crate::model::clock::Clock;
use crate::model::diagnosis::State;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::reconcile::{CleanupDecision, DryRun, DryRunOutcome, DryRunPurpose, DryRunResult, PoolState, Runner};
use crate::store::Store;
use crate::systems;

fn at(time: &str) -> Timestamp {
    format!("2026-12-25T{time}Z").parse().unwrap()
}

/// A recorded pod, under an EphemeralRunner.
struct PodFixture {
    pod: Value,
    events: Vec<Value>,
    runner: Value,
    class: String,
    config: Config,
}

impl PodFixture {
    fn load(name: &str) -> Self {
        let recording: Value =
            serde_json::from_slice(&std::fs::read(super::data(&format!("stuck-pods/{name}.json"))).unwrap()).unwrap();
        let mut pod = recording["pod"].clone();
        let metadata = json!({"name": pod["metadata"]["name"], "namespace": "runners", "uid": "runner", "creationTimestamp": at("05:11:00")});
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "actions.github.com/v1alpha1", "kind": "EphemeralRunner", "name": metadata["name"], "uid": "runner", "controller": true}]);
        let runner = json!({"metadata": metadata, "status": {"runnerId": 1}});
        Self {
            pod,
            events: recording["events"].items().to_vec(),
            runner,
            class: recording["class"].owned(),
            config: Config::default(),
        }
    }

    fn event(&mut self, reason: &str, message: &str, time: &str) {
        let about = json!({"uid": self.pod["metadata"]["uid"], "fieldPath": "spec.containers{runner}"});
        self.events.push(json!({"metadata": {"name": format!("{reason}{time}")}, "involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at(time)}));
    }

    fn runner_at(&self, now: Timestamp, state: &mut PoolState) -> Runner {
        let mut store = Store::complete(Arc::new(self.config.clone()));
        let pod = (!self.pod.is_null()).then_some((Kind::Pod, &self.pod));
        let events = self.events.iter().map(|event| (Kind::Event, event));
        for (kind, object) in [(Kind::EphemeralRunner, &self.runner)].into_iter().chain(pod).chain(events) {
            store.put(systems::observe(&self.config, kind, object).unwrap(), now);
        }
        let snapshots = store.pool_keys().filter_map(|key| store.snapshot(key));
        let runners = snapshots.flat_map(|snapshot| state.diagnose(&snapshot, &self.config, &Clock::at(now)).runners);
        runners.max_by_key(|runner| runner.pod().is_some()).unwrap()
    }

    fn runner(&self, time: &str) -> Runner {
        self.runner_at(at(time), &mut PoolState::default())
    }

    fn state(&self, time: &str) -> State {
        self.runner(time).state
    }

    fn decision(&self, time: &str) -> CleanupDecision {
        self.runner(time).cleanup_decision(&self.config.cleanup, at(time))
    }

    fn cause(&self, time: &str) -> Option<Cause> {
        self.runner(time).diagnosis().map(|diagnosis| diagnosis.cause)
    }
}

#[test]
fn every_recording_gets_its_cause() {
    let expected = [
        ("command-not-found", Some(Cause::StartError)),
        ("env-secret-key-missing", Some(Cause::KeyMissing)),
        ("env-secret-missing", Some(Cause::SecretMissing)),
        ("healthy", None),
        ("image-http-401", Some(Cause::ImagePullDenied)),
        ("image-http-404", Some(Cause::ImageNotFound)),
        ("image-http-429", Some(Cause::RegistryThrottled)),
        ("image-name-invalid", Some(Cause::InvalidImageName)),
        ("image-never-pull", Some(Cause::ImageNeverPull)),
        ("image-registry-down", Some(Cause::RegistryUnavailable)),
        ("init-still-running", None),
        ("memory-limit-in-millibytes", Some(Cause::StartError)),
        ("memory-limit-without-unit", Some(Cause::StartError)),
        ("native-sidecar-crash-loop", Some(Cause::InitCrashLoop)),
        ("non-root-with-uid-0", Some(Cause::RunAsNonRoot)),
        ("pvc-missing", Some(Cause::VolumeClaimMissing)),
        ("pvc-unbound", Some(Cause::Unschedulable)),
        ("runner-exited-0-restart-always", Some(Cause::RunnerRestartLoop)),
        ("runner-exited-0-sidecar-running", Some(Cause::RunnerExitedEarly)),
        ("scheduler-absent", Some(Cause::SchedulerAbsent)),
        ("scheduling-gated", None),
        ("sidecar-image-http-404-runner-running", Some(Cause::ImageNotFound)),
        ("subpath-not-created", Some(Cause::SubPathFailed)),
        ("sysctl-forbidden", Some(Cause::RejectedByNode)),
        ("unschedulable-cpu", Some(Cause::Unschedulable)),
        ("unschedulable-selector", Some(Cause::Unschedulable)),
        ("volume-secret-missing", Some(Cause::SecretMissing)),
    ];
    let found = super::stems("stuck-pods").into_iter().map(|name| {
        let cause = PodFixture::load(&name).cause("05:16:30");
        (name, cause)
    });
    assert_eq!(found.collect::<Vec<_>>(), expected.map(|(name, cause)| (name.to_owned(), cause)));
}

#[test]
fn every_recording_gets_its_class() {
    for name in super::stems("stuck-pods") {
        let mut fixture = PodFixture::load(&name);
        if fixture.class == "finished" {
            fixture.runner["status"]["jobRequestId"] = 7.into();
        }
        assert_eq!(
            fixture.cause("05:16:30").map_or("not a failure", |cause| cause.class().name()),
            fixture.class,
            "{name}"
        );
    }
}

#[test]
fn every_runtime_error_gets_its_class() {
    let lines = std::fs::read_to_string(super::data("runtime-errors.jsonl")).unwrap();
    let mut wrong = Vec::new();
    for error in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let mut fixture = PodFixture::load("image-name-invalid");
        fixture.events.clear();
        fixture.pod["spec"]["containers"][0]["image"] = "reg.example.com/ci/runner:1".into();
        fixture.pod["status"]["containerStatuses"][0]["state"]["waiting"] = error.clone();
        let cause = fixture.cause("05:16:30").unwrap();
        let class = cause.class().name();
        if error["class"] != class && (error["class"] != "likely" || class != "permanent") {
            wrong.push((error["name"].owned(), cause));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn the_grace_runs_from_the_first_report_of_the_cause() {
    let mut fixture = PodFixture::load("image-http-404");
    fixture.pod["metadata"]["creationTimestamp"] = json!(at("01:00:00"));
    let CleanupDecision::Due { at: due, held: None } = fixture.decision("05:16:30") else {
        panic!("{:?}", fixture.decision("05:16:30"))
    };
    assert!(due.duration_since(at("05:16:20")).abs() < SignedDuration::from_secs(5), "{due}");

    // An older kubelet's back-off message has no cause, and the state flips.
    let waiting = "/status/containerStatuses/0/state/waiting";
    *fixture.pod.pointer_mut(waiting).unwrap() =
        json!({"reason": "ImagePullBackOff", "message": "Back-off pulling image \"127.0.0.1:5001/s404/runner:1\""});
    assert_eq!(fixture.decision("05:16:30"), CleanupDecision::Due { at: due, held: None });

    // Its Events have expired, and our condition remembers.
    fixture.events.clear();
    assert_eq!(fixture.cause("07:00:00"), Some(Cause::ImagePullFailed));
    let ours = json!({"type": crate::model::observed::STARTING, "status": "False", "reason": "ImageNotFound", "message": "container runner: not found", "lastTransitionTime": at("05:00:00")});
    fixture.pod["status"]["conditions"].as_array_mut().unwrap().push(ours);
    assert_eq!(fixture.decision("07:00:00"), CleanupDecision::Due { at: at("05:05:00"), held: None });
}

#[test]
fn a_pull_that_began_after_the_last_failure_holds_the_removal() {
    let mut fixture = PodFixture::load("image-http-429");
    assert!(
        !fixture.decision("06:00:00").is_now(at("06:00:00")) && fixture.decision("06:30:00").is_now(at("06:30:00"))
    );
    fixture.event("Pulling", "Pulling image", "06:00:00");
    assert!(matches!(fixture.decision("06:30:00"), CleanupDecision::Due { held: Some(_), .. }));
    fixture.event("BackOff", "Back-off pulling image", "06:29:00");
    assert!(fixture.decision("06:30:00").is_now(at("06:30:00")));
}

#[test]
fn a_later_step_ends_a_mount_failure() {
    let mut fixture = PodFixture::load("volume-secret-missing");
    fixture.event(
        "FailedMount",
        "Unable to attach or mount volumes: unmounted volumes=[v]: timed out waiting for the condition",
        "05:16:00",
    );
    assert_eq!(fixture.cause("05:17:00"), Some(Cause::SecretMissing));
    fixture.event("Pulling", "Pulling image", "05:16:30");
    assert!(matches!(fixture.state("05:17:00"), State::Starting(_)));
}

#[test]
fn what_is_never_removed() {
    let kept = |name: &str, edit: fn(&mut PodFixture)| {
        let mut fixture = PodFixture::load(name);
        edit(&mut fixture);
        let CleanupDecision::Kept(why) = fixture.decision("23:00:00") else { panic!("{name} would be removed") };
        why
    };
    assert!(PodFixture::load("image-name-invalid").decision("23:00:00").is_now(at("23:00:00")));
    assert_eq!(kept("sidecar-image-http-404-runner-running", |_| {}), "its runner container is running");
    assert_eq!(
        kept("sidecar-image-http-404-runner-running", |fixture| fixture.pod["metadata"]["annotations"] =
            json!({"runner-gate.io/container": "dind"})),
        "its runner container is running"
    );
    assert_eq!(
        kept("image-name-invalid", |fixture| fixture.runner["status"]["jobRequestId"] = 7.into()),
        "it has a job"
    );
    assert_eq!(
        kept("image-name-invalid", |fixture| fixture.runner["metadata"]["uid"] = "other".into()),
        "its owner cannot be verified"
    );
    assert_eq!(
        kept("image-name-invalid", |fixture| fixture.pod["metadata"]["name"] = "other".into()),
        "its owner cannot be verified"
    );
    assert_eq!(
        kept("image-name-invalid", |fixture| fixture.pod["metadata"]["annotations"] =
            json!({"runner-gate.io/cleanup": "Off"})),
        "an annotation switches clean-up off"
    );
    assert_eq!(kept("scheduling-gated", |_| {}), "this cause is only reported");
    assert_eq!(kept("unschedulable-cpu", |_| {}), "the grace for this cause is `never`");
    assert_eq!(kept("command-not-found", |_| {}), "a failed pod is left to whoever created it");
    assert_eq!(kept("runner-exited-0-sidecar-running", |_| {}), "this cause is only reported");
}

#[test]
fn an_autoscaler_holds_an_unschedulable_runner() {
    let mut fixture = PodFixture::load("unschedulable-cpu");
    fixture.config = Config::parse("cleanup: {grace: {unschedulable: 1m}}").unwrap();
    assert!(fixture.decision("05:20:00").is_now(at("05:20:00")));
    fixture.event("TriggeredScaleUp", "pod triggered scale-up", "05:12:00");
    assert!(matches!(fixture.decision("05:20:00"), CleanupDecision::Kept(_)));
    assert!(matches!(fixture.decision("05:30:00"), CleanupDecision::Due { held: Some(_), .. }));
}

#[test]
fn a_released_pods_clock_starts_at_its_release() {
    let mut fixture = PodFixture::load("scheduling-gated");
    fixture.pod["spec"]["schedulingGates"] = Value::Null;
    assert_eq!(fixture.state("09:00:00"), State::starting("it waits for the scheduler", at("09:00:00")));
}

#[test]
fn runners_without_a_pod() {
    let mut fixture = PodFixture::load("healthy");
    (fixture.pod, fixture.runner["status"]) = (Value::Null, json!({}));
    assert!(fixture.runner("05:11:29").dry_run_of.is_none());
    let dry_run = DryRun { purpose: DryRunPurpose::Pod, owner: fixture.runner("05:11:30").dry_run_of.unwrap() };
    assert_eq!((fixture.cause("05:12:59"), fixture.cause("05:13:00")), (None, Some(Cause::NotRegistered)));

    let now = at("06:00:00");
    let decision = |fixture: &PodFixture, result| {
        let mut state = PoolState::default();
        state.dry_run_ended(&dry_run, DryRunOutcome { result: Some(result), ..DryRunOutcome::default() }, now);
        fixture.runner_at(now, &mut state).cleanup_decision(&fixture.config.cleanup, now)
    };
    let full = DryRunResult::Refused(Cause::QuotaExceeded, "exceeded quota".to_owned());
    assert_eq!(decision(&fixture, full.clone()), CleanupDecision::Kept("it may still get its pod"));
    fixture.runner["status"] =
        json!({"phase": "Failed", "reason": "InvalidPod", "message": "Failed to create the pod"});
    assert_eq!(fixture.cause("06:00:00"), Some(Cause::InvalidPod));
    assert!(!decision(&fixture, full.clone()).is_now(now) && decision(&fixture, DryRunResult::Accepted).is_now(now));

    // A runner that was marked Failed over a full quota holds its slot even when there is room again.
    fixture.runner["status"]["message"] = "Failed to create the pod: pods \"a\" is forbidden: exceeded quota: q".into();
    assert_eq!(fixture.cause("06:00:00"), Some(Cause::QuotaExceeded));
    assert!(!decision(&fixture, full).is_now(now) && decision(&fixture, DryRunResult::Accepted).is_now(now));
}
