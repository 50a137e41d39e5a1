//! Records the webhook's denials of runner pods, off the request path.
//!
//! Any replica may be the one that denies. It writes an Event on the pod's owner, and the leader, which watches
//! `FailedCreate` Events, takes that to the pool and its report.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;

use super::Context;
use super::events::{Note, Reason, Recorder};
use crate::client::Error;
use crate::model::kind::Kind;
use crate::model::observed::{DENY_ACTION, Id};
use crate::model::pod::Metadata;
use crate::model::text;
use crate::systems;

const QUEUE: usize = 256;

struct Denial {
    /// It was never stored, so it has no uid.
    pod: Id,
    owner: Option<Id>,
    /// The pod's labels that tell its system and pool.
    labels: Value,
    message: String,
}

pub struct Denials {
    queue: mpsc::Sender<Denial>,
    context: Context,
}

impl Denials {
    pub fn start(context: Context) -> Self {
        let (queue, mut waiting) = mpsc::channel(QUEUE);
        let denials = Self { queue, context: context.clone() };
        tokio::spawn(async move {
            let recorder = Arc::new(Recorder::new(context.clone()));
            let mut failing = false;
            loop {
                match tokio::time::timeout(Duration::from_secs(1), waiting.recv()).await {
                    Ok(Some(denial)) => {
                        let error = record(&context, &recorder, denial).await.err();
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
        });
        denials
    }

    /// Never waits: when the queue is full, the denial is only counted.
    pub fn push(&self, namespace: &str, pod: &Metadata, message: &str) {
        let config = &self.context.config;
        if namespace.is_empty() || systems::recognise(config, |key| pod.label(key)).is_none() {
            return;
        }
        let id = |kind, name: &str, uid: &str| Id {
            kind,
            namespace: text::cut(namespace, 63),
            name: text::cut(name, 253),
            uid: text::cut(uid, 64),
        };
        let owner = pod
            .controller()
            .and_then(|owner| Some(id(Kind::of(&owner.api_version, &owner.kind)?, &owner.name, &owner.uid)));
        let denial = Denial {
            pod: id(Kind::Pod, if pod.name.is_empty() { &pod.generate_name } else { &pod.name }, ""),
            owner: owner.filter(|owner| systems::watching(config, owner.kind).is_some()),
            labels: pod
                .labels
                .iter()
                .filter(|(key, _)| systems::is_link(config, key))
                .map(|(key, value)| (key.clone(), text::cut(value, 63)))
                .collect(),
            message: text::cut(message, 1024),
        };
        if self.queue.try_send(denial).is_err() {
            self.context.metrics.denials_dropped.inc();
        }
    }
}

async fn record(context: &Context, recorder: &Recorder, denial: Denial) -> Result<(), Error> {
    let mut about = denial.pod.clone();
    // An EphemeralRunner or Runner has one pod, with its own name.
    let plausible =
        |owner: &Id| !matches!(owner.kind, Kind::EphemeralRunner | Kind::Runner) || owner.name == denial.pod.name;
    if let Some(owner) = denial.owner.filter(plausible)
        && context.api.get_same(&owner).await?.is_some()
    {
        about = owner;
    }
    let text = format!("runner-gate denied the request to create the pod: {}", denial.message);
    recorder
        .record(&about, &Note { action: DENY_ACTION, labels: denial.labels, ..Note::new(Reason::FailedCreate, &text) })
        .await
}
