//! The truth, and how it reaches the watcher.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::scenario::{Fault, Scenario};
use crate::model::json::Json;
use crate::reconcile::tests::simulation::Simulation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Unscheduled,
    Creating,
    Pulling,
    BackingOff,
    Initializing,
    Running,
    Exited(u8),
}

/// What stops a pod from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Deleted,
    Evicted,
    Shutdown,
    NodeSilent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub uid: usize,
    pub created: i64,
    pub step: Step,
    /// When it took that step.
    pub since: i64,
    pub started: Option<i64>,
    /// The last error of its pull, when the first came, and how many there have been.
    pub pull_error: Option<(&'static str, i64, u32)>,
    pub stop: Option<(Stop, i64)>,
    pub is_connected: bool,
    pub log: String,
    pub keeps_log: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runner {
    pub name: String,
    pub set: usize,
    pub created: i64,
    pub registered: bool,
    /// GitHub has forgotten it.
    pub deregistered: bool,
    /// When its job ends, if it has or had one.
    pub job_ends: Option<i64>,
    /// When the listener writes the job's fields, and whether it has.
    pub job_shown: Option<(i64, bool)>,
    pub lost_job: bool,
    pub failures: Vec<i64>,
    pub deleting: Option<i64>,
    pub pod: Option<Pod>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunnerSet {
    pub number: usize,
    pub image: usize,
    pub created: i64,
    pub replicas: usize,
    pub patch_id: usize,
    /// The patch for which ARC has last made runners.
    pub answered: Option<usize>,
}

pub struct World {
    pub scenario: Scenario,
    pub random: Rng,
    pub now: i64,
    pub watcher: Simulation,
    /// The template's image, and the one that is wrong.
    pub image: usize,
    pub wrong_image: Option<usize>,
    pub min_runners: usize,
    /// ARC has yet to act on a change of the scale set.
    pub is_changing: bool,
    pub set: RunnerSet,
    pub runners: Vec<Runner>,
    pub listener: Option<Pod>,
    /// The number of the listener's last patch, when it sent that, and whether a job has begun or ended since.
    pub patches: (usize, i64, bool),
    /// The length of each job that waits, and when GitHub gives up on each that has lost its runner.
    pub queue: VecDeque<i64>,
    pub lost_jobs: Vec<i64>,
    pub last_taken: Option<i64>,
    pub last_lost: Option<i64>,
    pub last_promise: Option<i64>,
    pub next_uid: usize,
    pub is_watched: bool,
    /// If it is set, every change that a watch carries.
    pub transcript: Option<Vec<(bool, Value)>>,
    /// By uid: the last state that was written.
    written: BTreeMap<String, Value>,
    /// For each watch: when a change arrives, whether it is a deletion, and the object.
    watches: [VecDeque<(i64, bool, Value)>; 3],
}

pub fn time(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(1_800_000_000 + second)
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let scenario = Scenario::new(&mut random);
        Self {
            min_runners: scenario.min_runners,
            scenario,
            random,
            now: 0,
            watcher: Simulation::new("{}", time(0)),
            image: 0,
            wrong_image: None,
            is_changing: false,
            set: RunnerSet::default(),
            runners: Vec::new(),
            listener: None,
            patches: (0, 0, false),
            queue: VecDeque::new(),
            lost_jobs: Vec::new(),
            last_taken: None,
            last_lost: None,
            last_promise: None,
            next_uid: 0,
            is_watched: true,
            transcript: None,
            written: BTreeMap::new(),
            watches: Default::default(),
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        self.scenario.fault.as_ref().filter(|(_, period)| period.contains(&self.now)).map(|(fault, _)| *fault)
    }

    pub fn new_pod(&mut self) -> Pod {
        self.next_uid += 1;
        Pod {
            uid: self.next_uid,
            created: self.now,
            step: Step::Unscheduled,
            since: self.now,
            started: None,
            pull_error: None,
            stop: None,
            is_connected: false,
            log: String::new(),
            keeps_log: self.random.u8(..100) >= self.scenario.lost_logs,
        }
    }

    pub fn write(&mut self, object: Value) {
        if self.written.get(object["metadata"]["uid"].text()) != Some(&object) {
            self.written.insert(object["metadata"]["uid"].owned(), object.clone());
            self.send(false, object);
        }
    }

    pub fn erase(&mut self, uid: &str) {
        if let Some(object) = self.written.remove(uid) {
            self.watcher.logs.insert(uid.to_owned(), None);
            self.send(true, object);
        }
    }

    fn send(&mut self, is_deletion: bool, object: Value) {
        if let Some(transcript) = &mut self.transcript {
            transcript.push((is_deletion, object.clone()));
        }
        let watch = match object["kind"].text() {
            "Pod" => 0,
            "Event" => 2,
            _ => 1,
        };
        if self.is_watched {
            self.watches[watch].push_back((self.now + self.scenario.lags[watch], is_deletion, object));
        }
    }

    /// Gives the watcher what has arrived, and its second.
    pub fn deliver(&mut self) {
        for watch in [1, 0, 2] {
            while let Some((_, is_deletion, object)) = self.watches[watch].pop_front_if(|(at, ..)| *at <= self.now) {
                if is_deletion { self.watcher.delete(&object) } else { self.watcher.put(&object) }
            }
        }
        self.now += 1;
        self.watcher.run_until(time(self.now) - SignedDuration::from_nanos(1));
        self.watcher.now = time(self.now);
    }
}
