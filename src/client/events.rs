//! Recording Events: cut to the API's limits, with repeats merged into a series.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::{Event, EventSeries};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use serde_json::json;

use super::{Api, Error, Target};
use crate::model::kind::Kind;
use crate::model::observed::{COMPONENT, EventReason, Id};
use crate::model::text;

/// The API server refuses a longer note.
const NOTE_BYTES: usize = 1024;
/// A repeat after this long is a new Event, since the old one may have expired.
const SERIES_LIFE: SignedDuration = SignedDuration::from_mins(30);
/// A series is written at most this often. Repeats in between are counted.
const SERIES_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const SERIES_KEPT: usize = 4096;
const SERIES_PER_FLUSH: usize = 8;

pub struct Note<'a> {
    pub reason: EventReason,
    pub action: &'a str,
    pub text: &'a str,
    pub labels: Option<BTreeMap<String, String>>,
}

impl<'a> Note<'a> {
    pub fn new(reason: EventReason, text: &'a str) -> Self {
        Self { reason, action: reason.action(), text, labels: None }
    }
}

#[derive(Clone)]
struct Series {
    namespace: CompactString,
    name: String,
    count: i32,
    written_count: i32,
    written: Timestamp,
}

pub struct Recorder {
    api: Api,
    /// This replica.
    instance: String,
    series: Mutex<HashMap<String, Series>>,
}

fn event_name(about: &Id, suffix: &str) -> String {
    format!("{}.{suffix}", about.name[..about.name.floor_char_boundary(200)].trim_end_matches(['.', '-']))
}

impl Recorder {
    pub fn new(api: Api, instance: String) -> Self {
        Self { api, instance, series: Mutex::default() }
    }

    fn series(&self) -> MutexGuard<'_, HashMap<String, Series>> {
        self.series.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records an Event whose name follows from `id`, unless any replica has done so. Says whether it is new.
    pub async fn record_once(&self, about: &Id, id: &str, note: &Note<'_>) -> Result<bool, Error> {
        match self.create(about, event_name(about, &text::digest(&format!("{} {id}", about.uid))), note).await {
            Err(error) if error.code() == Some(409) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Notes about one object with the same reason and topic are one series, shown with the first one's text.
    pub async fn record(&self, about: &Id, topic: &str, note: &Note<'_>) -> Result<(), Error> {
        let now = self.api.now();
        let key = text::digest(&format!("{about:?} {} {topic}", note.reason.name()));
        let name = event_name(about, &format!("{:016x}", fastrand::u64(..)));
        {
            let mut all = self.series();
            if let Some(series) = all.get_mut(&key).filter(|series| now.duration_since(series.written) < SERIES_LIFE) {
                series.count = series.count.saturating_add(1);
                return Ok(());
            }
            if all.len() >= SERIES_KEPT {
                let oldest = all.iter().min_by_key(|(_, series)| series.written).map(|(key, _)| key.clone());
                all.remove(&oldest.unwrap_or_default());
            }
            let (namespace, name) = (about.namespace.clone(), name.clone());
            all.insert(key.clone(), Series { namespace, name, count: 1, written_count: 1, written: now });
        }
        self.create(about, name, note).await.inspect_err(|_| drop(self.series().remove(&key)))
    }

    async fn create(&self, about: &Id, name: String, note: &Note<'_>) -> Result<(), Error> {
        let event = Event {
            metadata: ObjectMeta { name: Some(name), labels: note.labels.clone(), ..ObjectMeta::default() },
            event_time: Some(MicroTime(self.api.now())),
            type_: Some(note.reason.event_type().to_owned()),
            reason: Some(note.reason.name().to_owned()),
            action: Some(note.action.to_owned()),
            note: Some(text::excerpt(note.text, NOTE_BYTES)),
            regarding: Some(ObjectReference {
                api_version: Some(about.kind.api_version()),
                kind: Some(about.kind.name().to_owned()),
                namespace: Some(about.namespace.to_string()),
                name: Some(about.name.to_string()),
                uid: Some(about.uid.to_string()),
                ..ObjectReference::default()
            }),
            reporting_controller: Some(COMPONENT.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        };
        let events = Target::all(Kind::Event, &about.namespace).through(Event::API_VERSION);
        self.api.create(events, &json!(event)).await.map(drop)
    }

    /// Writes the counts of some series that have grown.
    pub async fn flush(&self) {
        let now = self.api.now();
        let due: Vec<(String, Series)> = {
            let mut all = self.series();
            all.retain(|_, series| now.duration_since(series.written) < SERIES_LIFE);
            let is_due = |series: &Series| {
                series.count > series.written_count && now.duration_since(series.written) >= SERIES_PAUSE
            };
            let grown = all.iter_mut().filter(|(_, series)| is_due(series)).take(SERIES_PER_FLUSH);
            let take = |(key, series): (&String, &mut Series)| {
                series.written = now;
                (key.clone(), series.clone())
            };
            grown.map(take).collect()
        };
        for (key, series) in due {
            let target = Target::named(Kind::Event, &series.namespace, &series.name).through(Event::API_VERSION);
            let patch = json!({"series": EventSeries { count: series.count, last_observed_time: MicroTime(now) }});
            match self.api.merge(target, &patch).await {
                Ok(_) => drop(self.series().entry(key).and_modify(|known| known.written_count = series.count)),
                Err(error) if error.is_final() => drop(self.series().remove(&key)),
                Err(_) => {}
            }
        }
    }
}
