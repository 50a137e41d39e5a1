//! Records the webhook's denials of runner pods, off the request path.
//!
//! Any replica may be the one that denies. It writes an Event on the pod's owner, and the leader, which watches
//! `FailedCreate` Events, takes that to the pool and its report.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::client::{Api, Error, Note, Recorder};
use crate::config::Config;
use crate::metrics::Metrics;
use crate::model::kind::Kind;
use crate::model::observed::{DENY_ACTION, EventReason, Id};
use crate::model::pod::Metadata;
use crate::model::text;
use crate::systems;

const QUEUE: usize = 256;

struct Denial {
    /// It was never stored, so it has no uid.
    pod: Id,
    owner: Option<Id>,
    /// The pod's labels that tell its system and pool.
    labels: BTreeMap<String, String>,
    message: String,
}

pub struct Denials {
    queue: mpsc::Sender<Denial>,
    config: Arc<Config>,
    metrics: Arc<Metrics>,
}

impl Denials {
    /// Also returns the task that records them. `identity` names this replica.
    pub fn new(
        api: Api,
        identity: String,
        config: Arc<Config>,
        metrics: Arc<Metrics>,
    ) -> (Self, impl Future<Output = ()>) {
        let (queue, mut waiting) = mpsc::channel(QUEUE);
        let denials = Self { queue, config, metrics };
        let recording = async move {
            let recorder = Recorder::new(api.clone(), identity);
            let mut failing = false;
            loop {
                match tokio::time::timeout(Duration::from_secs(1), waiting.recv()).await {
                    Ok(Some(denial)) => {
                        let error = record(&api, &recorder, denial).await.err();
                        if let Some(error) = error.as_ref().filter(|_| !failing) {
                            tracing::warn!(%error, "cannot record a denial as an Event");
                        }
                        failing = error.is_some();
                    }
                    Ok(None) => return,
                    Err(_) => {}
                }
                recorder.flush().await;
            }
        };
        (denials, recording)
    }

    /// Never waits: when the queue is full, the denial is only counted.
    pub fn push(&self, namespace: &str, pod: &Metadata, message: &str) {
        let config = &self.config;
        if namespace.is_empty() || systems::recognise(config, |key| pod.label(key)).is_none() {
            return;
        }
        let id = |kind, name: &str, uid: &str| Id {
            kind,
            namespace: text::cut(namespace, 63).into(),
            name: text::cut(name, 253).into(),
            uid: text::cut(uid, 64).into(),
        };
        let owner = pod
            .controller()
            .and_then(|owner| Some(id(Kind::of(&owner.api_version, &owner.kind)?, &owner.name, &owner.uid)));
        let denial = Denial {
            pod: id(Kind::Pod, if pod.name.is_empty() { &pod.generate_name } else { &pod.name }, ""),
            owner: owner.filter(|owner| systems::is_watched(config, owner.kind)),
            labels: pod
                .labels
                .iter()
                .filter(|(key, _)| systems::link_label(config, key).is_some())
                .map(|(key, value)| (key.to_string(), text::cut(value, 63)))
                .collect(),
            message: text::cut(message, 1024),
        };
        if self.queue.try_send(denial).is_err() {
            self.metrics.denials_dropped.inc();
        }
    }
}

async fn record(api: &Api, recorder: &Recorder, denial: Denial) -> Result<(), Error> {
    let mut about = denial.pod.clone();
    let plausible = |owner: &Id| !systems::shares_name_with_pod(owner.kind) || owner.name == denial.pod.name;
    if let Some(owner) = denial.owner.filter(plausible)
        && api.get_same(&owner).await?.is_some()
    {
        about = owner;
    }
    let text = format!("runner-gate denied the request to create the pod: {}", denial.message);
    let note = Note { action: DENY_ACTION, labels: Some(denial.labels), ..Note::new(EventReason::FailedCreate, &text) };
    recorder.record(&about, &text, &note).await
}
