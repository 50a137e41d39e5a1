//! The leader's trimmed copy of the cluster, and how far each part of it can be trusted.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::sources::Source;
use crate::config::Config;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::reconcile::PoolKey;
use crate::store::Store;
use crate::systems::{self, Pool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    Current,
    /// The kind is not installed, or the watch is not needed yet.
    Absent,
    Failing,
}

#[derive(Default)]
pub struct Cache {
    pub store: Store,
    pub reports: HashMap<PoolKey, Value>,
    pub sources: Vec<(Source, Health)>,
    /// The source that each object came from last, so that another one does not remove it.
    homes: HashMap<String, usize>,
}

fn report_key(report: &Value) -> PoolKey {
    (report["metadata"]["namespace"].owned(), report["metadata"]["name"].owned())
}

impl Cache {
    pub fn put(&mut self, source: usize, mut object: Value, config: &Config) {
        let kind = self.sources[source].0.query.kind;
        if kind != Kind::Event {
            self.homes.insert(object["metadata"]["uid"].owned(), source);
        }
        if kind == Kind::RunnerReport {
            self.put_report(object.take());
        } else {
            systems::learn(&mut self.store, config, kind, &object, Timestamp::now());
        }
    }

    /// Also takes the answers to our own writes, which may be ahead of the watch.
    pub fn put_report(&mut self, mut report: Value) {
        if let Some(metadata) = report.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let version = |report: &Value| report["metadata"]["resourceVersion"].text().parse::<u128>().ok();
        let key = report_key(&report);
        if self.reports.get(&key).is_none_or(|known| version(known) <= version(&report)) {
            self.reports.insert(key, report);
        }
    }

    pub fn came_from(&self, source: usize, uid: &str) -> bool {
        self.homes.get(uid) == Some(&source)
    }

    pub fn remove(&mut self, source: usize, uid: &str) {
        if !self.came_from(source, uid) {
            return;
        }
        self.homes.remove(uid);
        if self.sources[source].0.query.kind == Kind::RunnerReport {
            self.reports.retain(|_, report| report["metadata"]["uid"] != uid);
        } else {
            self.store.remove(uid);
        }
    }

    /// After a list: removes what came from this source and is no longer there.
    pub fn keep_only(&mut self, source: usize, listed: &HashSet<String>) {
        let gone: Vec<String> = self
            .homes
            .iter()
            .filter(|(uid, home)| **home == source && !listed.contains(*uid))
            .map(|(uid, _)| uid.clone())
            .collect();
        for uid in gone {
            self.remove(source, &uid);
        }
    }

    fn covering(&self, namespace: &str) -> impl Iterator<Item = &(Source, Health)> {
        self.sources
            .iter()
            .filter(move |(source, _)| source.query.namespace.is_empty() || source.query.namespace == namespace)
    }

    /// Whether the pods and owners of this pool's system are up to date.
    pub fn is_current(&self, pool: &Pool) -> bool {
        let mut own = self.covering(&pool.namespace).filter(|(source, _)| source.system == Some(pool.system));
        own.all(|(_, health)| matches!(health, Health::Current | Health::Absent))
    }

    pub fn has_reports(&self, namespace: &str) -> bool {
        self.covering(namespace)
            .any(|(source, health)| source.query.kind == Kind::RunnerReport && *health == Health::Current)
    }

    pub fn count(&self, wanted: Health) -> usize {
        self.sources.iter().filter(|(_, health)| *health == wanted).count()
    }
}
