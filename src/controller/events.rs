//! Recording Events: cut to the API's limits, with repeats merged into a series.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Context;
use crate::client::{Error, Target};
use crate::model::kind::Kind;
use crate::model::observed::{COMPONENT, Id};
use crate::model::text;

const API_VERSION: &str = "events.k8s.io/v1";
/// The API server refuses a longer note.
const NOTE_BYTES: usize = 1024;
/// A repeat after this long is a new Event, since the old one may have expired.
const SERIES_LIFE: SignedDuration = SignedDuration::from_mins(30);
/// A series is written at most this often. Repeats in between are counted.
const SERIES_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const SERIES_KEPT: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    FailedCreate,
    StartBlocked,
    Recovered,
    CleanedUp,
    WouldCleanUp,
    CleanupPaused,
    DeregistrationStalled,
    RolloutBlocked,
}

impl Reason {
    #[cfg(test)]
    pub const ALL: &[Self] = &[
        Self::FailedCreate,
        Self::StartBlocked,
        Self::Recovered,
        Self::CleanedUp,
        Self::WouldCleanUp,
        Self::CleanupPaused,
        Self::DeregistrationStalled,
        Self::RolloutBlocked,
    ];

    /// The Event's `reason`, which is public.
    pub fn name(self) -> &'static str {
        match self {
            Self::FailedCreate => "FailedCreate",
            Self::StartBlocked => "StartBlocked",
            Self::Recovered => "Recovered",
            Self::CleanedUp => "CleanedUp",
            Self::WouldCleanUp => "WouldCleanUp",
            Self::CleanupPaused => "CleanupPaused",
            Self::DeregistrationStalled => "DeregistrationStalled",
            Self::RolloutBlocked => "RolloutBlocked",
        }
    }
}

pub struct Note<'a> {
    pub reason: Reason,
    pub action: &'a str,
    pub text: &'a str,
    /// Notes about one object with the same reason and topic are one series, shown with the first one's text.
    pub topic: &'a str,
    pub labels: Value,
}

impl<'a> Note<'a> {
    pub fn new(reason: Reason, text: &'a str) -> Self {
        let action = match reason {
            Reason::FailedCreate => "Create",
            Reason::StartBlocked | Reason::Recovered | Reason::RolloutBlocked => "Start",
            _ => "CleanUp",
        };
        Self { reason, action, text, topic: text, labels: Value::Null }
    }
}

#[derive(Clone)]
struct Series {
    namespace: String,
    name: String,
    count: i64,
    written_count: i64,
    written: Timestamp,
}

pub struct Recorder {
    context: Context,
    series: Mutex<HashMap<String, Series>>,
}

fn micro_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string()
}

impl Recorder {
    pub fn new(context: Context) -> Self {
        Self { context, series: Mutex::default() }
    }

    fn series(&self) -> MutexGuard<'_, HashMap<String, Series>> {
        self.series.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn record(&self, about: &Id, note: &Note<'_>) -> Result<(), Error> {
        let now = Timestamp::now();
        let key = text::digest(&format!("{about:?} {:?} {}", note.reason, note.topic));
        let stem = about.name[..about.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:016x}", fastrand::u64(..));
        {
            let mut all = self.series();
            if let Some(series) = all.get_mut(&key).filter(|series| now.duration_since(series.written) < SERIES_LIFE) {
                series.count += 1;
                return Ok(());
            }
            if all.len() >= SERIES_KEPT {
                let oldest = all.iter().min_by_key(|(_, series)| series.written).map(|(key, _)| key.clone());
                all.remove(&oldest.unwrap_or_default());
            }
            all.insert(
                key.clone(),
                Series {
                    namespace: about.namespace.clone(),
                    name: name.clone(),
                    count: 1,
                    written_count: 1,
                    written: now,
                },
            );
        }
        let event = json!({
            "apiVersion": API_VERSION,
            "kind": "Event",
            "metadata": {"name": name, "labels": note.labels},
            "eventTime": micro_time(now),
            "type": if matches!(note.reason, Reason::Recovered | Reason::CleanedUp | Reason::WouldCleanUp) { "Normal" } else { "Warning" },
            "reason": note.reason.name(),
            "action": note.action,
            "note": text::excerpt(note.text, NOTE_BYTES),
            "regarding": {"apiVersion": about.kind.api_version(), "kind": about.kind.name(), "namespace": about.namespace, "name": about.name, "uid": about.uid},
            "reportingController": COMPONENT,
            "reportingInstance": self.context.identity,
        });
        let created =
            self.context.api.create(Target::all(Kind::Event, &about.namespace).through(API_VERSION), &event).await;
        created.map(drop).inspect_err(|_| drop(self.series().remove(&key)))
    }

    /// Writes the counts of the series that have grown.
    pub async fn flush(&self) {
        let now = Timestamp::now();
        let due: Vec<(String, Series)> = {
            let mut all = self.series();
            all.retain(|_, series| now.duration_since(series.written) < SERIES_LIFE);
            let grown = all.iter_mut().filter(|(_, series)| {
                series.count > series.written_count && now.duration_since(series.written) >= SERIES_PAUSE
            });
            grown
                .take(16)
                .map(|(key, series)| {
                    (series.written, series.written_count) = (now, series.count);
                    (key.clone(), series.clone())
                })
                .collect()
        };
        let writes = due.iter().map(|(key, series)| async move {
            let target = Target::named(Kind::Event, &series.namespace, &series.name).through(API_VERSION);
            let patch = json!({"series": {"count": series.count, "lastObservedTime": micro_time(now)}});
            if self.context.api.merge(target, &patch).await.is_err() {
                self.series().remove(key);
            }
        });
        futures::future::join_all(writes).await;
    }
}
