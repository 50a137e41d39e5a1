//! What is wrong with a trial's pod, by the watcher's own diagnosis, so that both give one cause and one advice.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::config::Config;
use crate::model::cause::Cause;
use crate::model::diagnosis::Diagnosis;
use crate::model::evidence::{Evidence, Sequel};
use crate::model::observed::{Container, Event, Exit, Observed, Pod};
use crate::reconcile::{PodInspection, inspect_pod};
use crate::store::Store;
use crate::systems;

/// Keeps the states of one pod, as the watcher would.
pub struct Diagnoser {
    config: Arc<Config>,
    store: Store,
}

impl Diagnoser {
    pub fn new(config: Arc<Config>) -> Self {
        Self { store: Store::complete(Arc::clone(&config)), config }
    }

    pub fn diagnose(&mut self, pod: &Pod, events: &[Value], now: Timestamp) -> PodInspection {
        self.store.put(Observed::Pod(Box::new(pod.clone())), now);
        for event in events.iter().filter_map(Event::read) {
            self.store.put(Observed::Event(event), now);
        }
        let stored = self.store.pod(&pod.meta.id.uid).map_or(pod, Arc::as_ref);
        inspect_pod(&self.store, stored, &self.config, now)
    }
}

pub fn read_pod(pod: &Value) -> Pod {
    Pod::read(pod, |_| None)
}

pub fn refused(cause: Cause, message: &str) -> Diagnosis {
    Diagnosis::new(cause, message, None)
}

pub fn sidecar_ended(sidecar: &Container, exit: &Exit) -> Diagnosis {
    let cause = if exit.is_start_error() { Cause::StartError } else { Cause::SidecarExited };
    Diagnosis::new(cause, Evidence::exited(exit, Sequel::None), None).in_container(&sidecar.name)
}

/// For a runner container whose `log` has no line with the version.
pub fn runner_ended(runner: &Container, exit: &Exit, log: &str) -> Diagnosis {
    let diagnosis = if exit.is_out_of_memory() {
        Diagnosis::new(Cause::RunnerOutOfMemory, Evidence::exited(exit, Sequel::None), None)
    } else {
        Diagnosis::new(Cause::RunnerExitedEarly, format!("{exit} before the runner printed its version"), None)
            .advising("Check that the container's command starts GitHub's runner, and passes its env on.")
    };
    match systems::read_runner_log(log).failure {
        Some(failure) => Diagnosis { known_failure: Some(failure), advice: None, ..diagnosis },
        None => diagnosis,
    }
    .in_container(&runner.name)
}
