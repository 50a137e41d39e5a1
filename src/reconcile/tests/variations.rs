//! The objects that a recording leaves, for tests that change them.

use jiff::Timestamp;
use serde_json::Value;

use super::simulation::Simulation;
use crate::model::json::Json;

pub struct Variation {
    now: Timestamp,
    pub objects: Vec<Value>,
}

impl Variation {
    pub fn of(recording: &str) -> Self {
        let text = std::fs::read_to_string(super::data(&format!("recordings/{recording}.jsonl"))).unwrap();
        let mut variation = Self { now: Timestamp::UNIX_EPOCH, objects: Vec::new() };
        for line in text.lines() {
            let mut change: Value = serde_json::from_str(line).unwrap();
            variation.now = change["at"].time().unwrap();
            variation.objects.retain(|known| known["metadata"]["uid"] != change["object"]["metadata"]["uid"]);
            if change["type"] != "DELETED" {
                variation.objects.push(change["object"].take());
            }
        }
        variation
    }

    /// The first object of this kind.
    pub fn object(&self, kind: &str) -> &Value {
        self.objects.iter().find(|object| object["kind"] == kind).unwrap()
    }

    /// Merges `changes` into every object of this kind.
    pub fn with(mut self, kind: &str, changes: &Value) -> Self {
        for object in self.objects.iter_mut().filter(|object| object["kind"] == kind) {
            json_patch::merge(object, changes);
        }
        self
    }

    pub fn without(mut self, kind: &str) -> Self {
        self.objects.retain(|object| object["kind"] != kind);
        self
    }

    /// A watcher that starts at the recording's end.
    pub fn start(&self, config: &str) -> Simulation {
        let mut simulation = Simulation::new(config, self.now);
        self.objects.iter().for_each(|object| simulation.put(object));
        simulation.run_for(0);
        simulation
    }
}

impl Simulation {
    /// The runners that `why` shows as blocked, each as `name cause`, sorted.
    pub fn blocked(&self, pool: &str) -> Vec<String> {
        let (view, _) = self.why(pool);
        let mut blocked: Vec<String> =
            view.blocked().map(|(runner, it)| format!("{} {}", runner.meta().id.name, it.cause.name())).collect();
        blocked.sort();
        blocked
    }

    /// What clean-up decides for the pool's oldest runner that has a diagnosis.
    pub fn decision(&self, pool: &str) -> String {
        let (view, _) = self.why(pool);
        let runner = view.runners.iter().find(|runner| runner.diagnosis().is_some()).unwrap();
        match runner.cleanup_decision(&crate::config::Config::default().cleanup, self.now) {
            crate::reconcile::CleanupDecision::Kept(why) => format!("kept: {why}"),
            crate::reconcile::CleanupDecision::Due { .. } => runner.ownership.verb(),
        }
    }
}
