//! Which of a pool's pods have a job, and what is to be done to each. There is no I/O here.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::model::annotations::RUNNER;
use crate::model::clock::Clock;
use crate::model::json::Json;
use crate::model::observed::{ContainerState, Id, Owner, Pod, Uid};

/// The label with which a workflow pod names its runner.
const RUNNER_POD: &str = "runner-pod";

/// A pod's uid, and how often its runner container had restarted.
type Process = (Uid, u32);

/// A job as it was first seen. A runner keeps its job's fields when its pod is made anew, though the job is lost.
struct FirstSight {
    at: Timestamp,
    process: Option<Process>,
    is_lost: bool,
}

/// A job that is running.
#[derive(Clone, Debug)]
pub struct Job {
    pub runner: Id,
    pub pod_created: Timestamp,
    pub since: Timestamp,
}

#[derive(Clone, Debug)]
pub enum Step {
    Protect(Job),
    /// Its job has run for too long.
    Expire,
    Release,
}

/// What is known of one pool.
#[derive(Default)]
pub struct PoolJobs {
    /// By the uid of their runner.
    first_sights: HashMap<Uid, FirstSight>,
    /// The pods that are marked or have a job.
    pods: Vec<(Arc<Pod>, Option<Job>)>,
    pub asks_for_protection: bool,
}

fn running_process(pod: &Pod) -> Option<Process> {
    let runner = pod.containers.iter().find(|container| container.name == RUNNER)?;
    let is_running = matches!(runner.state, ContainerState::Running(_)) && !pod.has_ended();
    (is_running && pod.meta.deleting.is_none()).then(|| (Uid::clone(&pod.meta.id.uid), runner.restarts))
}

impl PoolJobs {
    /// Takes in the pool's present objects. Jobs are followed even before the pool asks, since later it is too late.
    pub fn update(&mut self, pods: &[&Arc<Pod>], owners: &[&Arc<Owner>], now: Timestamp) {
        let busy = owners.iter().filter(|owner| owner.is_busy() && owner.finished.is_none());
        let busy: HashMap<&Uid, &Id> = busy.map(|owner| (&owner.meta.id.uid, &owner.meta.id)).collect();
        self.first_sights.retain(|runner, _| busy.contains_key(runner));
        let mut jobs: HashMap<&str, Job> = HashMap::new();
        for pod in pods {
            let runner = pod.meta.controller.as_ref().and_then(|controller| busy.get(&controller.uid));
            // A runner and its pod share one name, so no other pod can speak for it.
            if let Some(runner) = runner.filter(|runner| runner.name == pod.meta.id.name) {
                jobs.extend(self.job_of(runner, pod, now).map(|job| (runner.name.as_str(), job)));
            }
        }
        let with_job = |pod: &&Arc<Pod>| {
            let runner = pod.label(RUNNER_POD).unwrap_or(&pod.meta.id.name);
            let job = jobs.get(runner).filter(|_| self.asks_for_protection && !pod.has_ended());
            let is_marked = pod.protection.is_labelled || pod.protection.record.is_some();
            (job.is_some() || is_marked).then(|| (Arc::clone(pod), job.cloned()))
        };
        // Nothing holds a pod that is being deleted.
        self.pods = pods.iter().filter(|pod| pod.meta.deleting.is_none()).filter_map(with_job).collect();
    }

    fn job_of(&mut self, runner: &Id, pod: &Pod, now: Timestamp) -> Option<Job> {
        let new = || FirstSight { at: now, process: None, is_lost: false };
        let first = self.first_sights.entry(Uid::clone(&runner.uid)).or_insert_with(new);
        let process = running_process(pod)?;
        if *first.process.get_or_insert_with(|| process.clone()) != process || first.is_lost {
            return None;
        }
        let since = pod.protection.record.as_ref().map_or(first.at, |record| record.since.min(first.at));
        Some(Job { runner: runner.clone(), pod_created: pod.meta.created, since })
    }

    /// The pool has gone, so no later update will mention its pods.
    pub fn abandon(&mut self) {
        (self.asks_for_protection, self.first_sights) = (false, HashMap::new());
        self.pods.retain(|(pod, _)| pod.protection.hold_pod());
        self.pods.iter_mut().for_each(|(_, job)| *job = None);
    }

    pub fn job_was_lost(&mut self, runner: &Uid) {
        self.first_sights.entry(Uid::clone(runner)).and_modify(|first| first.is_lost = true);
    }

    /// Nothing more is due for this version of a pod.
    pub fn settle(&mut self, settled: &Arc<Pod>) {
        self.pods.retain(|(pod, _)| !Arc::ptr_eq(pod, settled));
    }

    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.first_sights.is_empty() && !self.asks_for_protection
    }

    pub fn steps(&self, max_duration: SignedDuration, clock: &Clock) -> impl Iterator<Item = (Arc<Pod>, Step)> {
        self.pods.iter().filter_map(move |(pod, job)| {
            let marks = &pod.protection;
            let step = match job {
                None => Some(Step::Release),
                Some(job) if clock.has_elapsed(job.since, max_duration) => marks.hold_pod().then_some(Step::Expire),
                Some(job) if marks.record.is_none() => Some(Step::Protect(job.clone())),
                // Someone has taken the label off, to let a drain go on.
                Some(_) => (!marks.is_labelled && marks.hold_pod()).then_some(Step::Expire),
            };
            Some((Arc::clone(pod), step?))
        })
    }
}

/// Whether a runner got its job before its present pod was made, which may have been while no replica looked.
/// The API server notes in `managedFields` when the job's fields were written.
pub fn job_predates_pod(runner: &Value, pod_created: Timestamp) -> bool {
    let wrote_job = |entry: &&Value| {
        entry["fieldsV1"]["f:status"]
            .as_object()
            .is_some_and(|fields| fields.keys().any(|key| key.starts_with("f:job")))
    };
    let times = runner["metadata"]["managedFields"].items().iter().filter(wrote_job).filter_map(|it| it["time"].time());
    times.max().is_some_and(|assigned| assigned < pod_created)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::Config;
    use crate::model::kind::Kind;
    use crate::model::observed::Observed;

    const MAX: SignedDuration = SignedDuration::from_secs(100);

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn runner_pod(uid: &str, state: &str, restarts: u32) -> Value {
        let controller = json!({"name": "r", "uid": "runner", "controller": true});
        let labels = json!({"actions-ephemeral-runner": "True"});
        json!({
            "metadata": {"name": "r", "uid": uid, "labels": labels, "ownerReferences": [controller]},
            "spec": {"containers": [{"name": "runner"}]},
            "status": {"containerStatuses": [{"name": "runner", "state": {state: {}}, "restartCount": restarts}]},
        })
    }

    /// One runner and its pods, to which each step is applied as the API server would.
    struct Pool {
        jobs: PoolJobs,
        status: Value,
        pods: Vec<Value>,
    }

    impl Pool {
        fn busy() -> Self {
            let workflow = json!({"metadata": {"name": "r-workflow", "uid": "w", "labels": {RUNNER_POD: "r"}}});
            let jobs = PoolJobs { asks_for_protection: true, ..PoolJobs::default() };
            Self { jobs, status: json!({"jobId": "1"}), pods: vec![runner_pod("first", "running", 0), workflow] }
        }

        /// Returns how many pods are held afterwards.
        fn held_at(&mut self, second: i64) -> usize {
            let observe = |kind, object| crate::systems::observe(&Config::default(), kind, object).unwrap();
            let runner = json!({"metadata": {"name": "r", "uid": "runner"}, "status": self.status});
            let Observed::Owner(runner) = observe(Kind::EphemeralRunner, &runner) else { panic!() };
            let read = |pod| if let Observed::Pod(pod) = observe(Kind::Pod, pod) { Arc::from(pod) } else { panic!() };
            let pods: Vec<Arc<Pod>> = self.pods.iter().map(read).collect();
            self.jobs.update(&Vec::from_iter(&pods), &[&Arc::from(runner)], time(second));
            for (pod, step) in self.jobs.steps(MAX, &Clock::at(time(second))) {
                let patch = match step {
                    Step::Protect(job) => pod.protection.protecting("a/b", job.since),
                    Step::Expire => pod.protection.expiring(),
                    Step::Release => pod.protection.releasing(),
                };
                let stored = self.pods.iter_mut().find(|it| it["metadata"]["uid"] == *pod.meta.id.uid).unwrap();
                json_patch::merge(stored, &patch);
            }
            let is_held = |pod: &&Value| crate::model::protection::Marks::read(&pod["metadata"]).hold_pod();
            self.pods.iter().filter(is_held).count()
        }
    }

    #[test]
    fn a_runner_and_its_workflow_pod_are_held_only_while_it_has_a_job_and_the_pool_asks() {
        let mut pool = Pool { status: json!({}), ..Pool::busy() };
        assert_eq!(pool.held_at(1), 0);
        pool.status = json!({"jobRequestId": 7});
        for (asks, held) in [(true, 2), (false, 0), (true, 2)] {
            pool.jobs.asks_for_protection = asks;
            assert_eq!(pool.held_at(2), held);
        }
    }

    #[test]
    fn whatever_ends_the_job_ends_its_protection() {
        let endings: [fn(&mut Pool); 7] = [
            |pool| pool.status["phase"] = "Succeeded".into(),
            |pool| pool.status["phase"] = "Failed".into(),
            |pool| pool.pods[0]["status"] = runner_pod("first", "terminated", 0)["status"].take(),
            |pool| pool.pods[0]["status"] = runner_pod("first", "running", 1)["status"].take(),
            |pool| pool.pods[0]["status"]["phase"] = "Failed".into(),
            |pool| pool.pods[0] = runner_pod("made anew", "running", 0),
            |pool| drop(pool.pods.remove(0)),
        ];
        for (index, end) in endings.iter().enumerate() {
            let mut pool = Pool::busy();
            assert_eq!(pool.held_at(1), 2);
            end(&mut pool);
            assert_eq!(pool.held_at(2), 0, "ending {index}");
        }
    }

    #[test]
    fn no_new_leader_gives_a_job_more_time() {
        let mut pool = Pool::busy();
        for (second, held) in [(1, 2), (100, 2), (101, 0), (102, 0)] {
            pool.jobs = Pool::busy().jobs;
            assert_eq!(pool.held_at(second), held, "at {second}");
        }
    }

    #[test]
    fn a_pod_whose_label_was_taken_off_is_let_go() {
        let mut pool = Pool::busy();
        pool.held_at(1);
        json_patch::merge(&mut pool.pods[0], &json!({"metadata": {"labels": {"runner-gate.io/busy": null}}}));
        assert_eq!([pool.held_at(2), pool.held_at(3)], [1, 1]);
    }

    #[test]
    fn only_the_writer_of_the_job_dates_it() {
        let entry = |field: &str, second| json!({"time": time(second), "fieldsV1": {"f:status": {field: {}}}});
        let runner = json!({"metadata": {"managedFields": [entry("f:jobId", 10), entry("f:phase", 30)]}});
        assert_eq!([5, 10, 20].map(|created| job_predates_pod(&runner, time(created))), [false, false, true]);
        assert!(!job_predates_pod(&json!({}), time(20)));
    }
}
