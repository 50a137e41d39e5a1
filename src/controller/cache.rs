//! A trimmed copy of the cluster, and how far each part of it can be trusted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

use super::sources::{Source, Trimmed};
use crate::config::Config;
use crate::model::clock::after;
use crate::model::kind::Kind;
use crate::model::observed::{Observed, Owner, Uid};
use crate::reconcile::report::StoredReport;
use crate::store::{PoolSnapshot, Store};
use crate::systems::{self, Objects, Pool, PoolKey};

/// How long a watch may fail before the pools that depend on it are said to be unknown.
const OUTAGE: SignedDuration = SignedDuration::from_secs(30);

pub type SourceId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    Current,
    /// The kind is not installed, or the watch is not needed now.
    Absent,
    Failing,
}

#[derive(Debug)]
pub enum Change {
    /// The source exists from now on, and is starting.
    Added(Source),
    /// It has no objects left, or others have taken its place.
    Removed,
    Health(Health),
    Put(Trimmed),
    Deleted(Trimmed),
    /// A list has ended, with these objects.
    Listed(HashSet<Uid>),
}

/// Whether a pool's objects are up to date.
#[derive(Debug, PartialEq, Eq)]
pub enum Freshness {
    Current,
    /// They will probably be so in a moment.
    Behind,
    /// These resources have not been readable for a while.
    Unread(String),
}

struct Followed {
    source: Source,
    uids: HashSet<Uid>,
}

/// A namespace, and the label that holds an owner's uid on its pods.
pub type UnmarkedKey = (CompactString, &'static str);

pub struct Cache {
    pub store: Store,
    reports: HashMap<PoolKey, Box<StoredReport>>,
    changed_reports: HashSet<PoolKey>,
    sources: HashMap<SourceId, Followed>,
    /// The sources that are not current, each since when.
    behind: HashMap<SourceId, (Health, Timestamp)>,
    /// The unfinished owners whose pods have no label that marks them, and the groups of those that have changed.
    unmarked: BTreeMap<UnmarkedKey, BTreeSet<Uid>>,
    changed_unmarked: BTreeSet<UnmarkedKey>,
}

impl Cache {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            store: Store::new(config),
            reports: HashMap::new(),
            changed_reports: HashSet::new(),
            sources: HashMap::new(),
            behind: HashMap::new(),
            unmarked: BTreeMap::new(),
            changed_unmarked: BTreeSet::new(),
        }
    }

    pub fn apply(&mut self, id: SourceId, change: Change, now: Timestamp) {
        match change {
            Change::Added(source) => {
                self.sources.insert(id, Followed { source, uids: HashSet::new() });
                self.behind.insert(id, (Health::Starting, now));
            }
            Change::Removed => {
                self.sources.remove(&id);
                self.behind.remove(&id);
            }
            Change::Health(Health::Current) => drop(self.behind.remove(&id)),
            Change::Health(health) if self.behind.get(&id).is_some_and(|(known, _)| *known == health) => {}
            Change::Health(health) => drop(self.behind.insert(id, (health, now))),
            Change::Put(trimmed) => {
                if let Some((followed, uid)) = self.sources.get_mut(&id).zip(trimmed.uid()) {
                    followed.uids.insert(Uid::clone(uid));
                }
                self.put(trimmed, now);
            }
            Change::Deleted(trimmed) => {
                let Some(uid) = trimmed.uid().cloned() else { return };
                // An object's last state may be the first to show that it failed, or that it had a job.
                if matches!(trimmed, Trimmed::Object(_)) {
                    self.put(trimmed, now);
                }
                self.remove(id, &uid, now);
            }
            Change::Listed(listed) => {
                let known = self.sources.get(&id).map(|followed| &followed.uids);
                let gone: Vec<Uid> =
                    known.into_iter().flatten().filter(|uid| !listed.contains(*uid)).cloned().collect();
                for uid in &gone {
                    self.remove(id, uid, now);
                }
            }
        }
    }

    /// Also takes what was read once, and the answers to our own writes, which may be ahead of the watch.
    pub fn put(&mut self, trimmed: Trimmed, now: Timestamp) {
        match trimmed {
            Trimmed::Report(mut report) => {
                let key = report.key();
                if let Some(known) = self.reports.get(&key) {
                    report.status.history.share_with(&known.status.history);
                }
                if self.reports.get(&key).is_none_or(|known| {
                    known.meta.version != report.meta.version && !report.meta.is_older_than(&known.meta)
                }) {
                    self.changed_reports.insert(key.clone());
                    self.reports.insert(key, report);
                }
            }
            Trimmed::Object(observed) => {
                if let Observed::Owner(owner) = &observed {
                    self.note_unmarked(owner, owner.finished.is_none());
                }
                self.store.put(observed, now);
            }
        }
    }

    fn remove(&mut self, id: SourceId, uid: &Uid, now: Timestamp) {
        let Some(followed) = self.sources.get_mut(&id) else { return };
        followed.uids.remove(uid);
        let kind = followed.source.query.kind;
        if kind == Kind::RunnerReport {
            self.changed_reports
                .extend(self.reports.extract_if(|_, report| report.meta.id.uid == *uid).map(|(key, _)| key));
            return;
        }
        // An object that has only left one selector may still match another.
        if !self.sources.values().any(|other| other.source.query.kind == kind && other.uids.contains(uid)) {
            if let Some(owner) = self.store.owner(uid).cloned() {
                self.note_unmarked(&owner, false);
            }
            self.store.remove(uid, now);
        }
    }

    fn note_unmarked(&mut self, owner: &Owner, is_wanted: bool) {
        let Some(label) = systems::named(owner.system).and_then(|system| system.unmarked_pods(owner)) else { return };
        let (key, uid) = ((owner.meta.id.namespace.clone(), label), &owner.meta.id.uid);
        let owners = self.unmarked.entry(key.clone()).or_default();
        // A watch need not start anew to stop following an owner that has no more pods, unless that was the last.
        let has_changed =
            if is_wanted { owners.insert(Uid::clone(uid)) } else { owners.remove(uid) && owners.is_empty() };
        if has_changed {
            self.changed_unmarked.insert(key);
        }
    }

    pub fn touch_unmarked(&mut self) {
        self.changed_unmarked.extend(self.unmarked.keys().cloned());
    }

    /// The groups of owners with unmarked pods that have changed since the last call.
    pub fn take_unmarked(&mut self) -> Vec<(UnmarkedKey, BTreeSet<Uid>)> {
        let changed = std::mem::take(&mut self.changed_unmarked).into_iter();
        let groups = changed.map(|key| (key.clone(), self.unmarked.get(&key).cloned().unwrap_or_default())).collect();
        self.unmarked.retain(|_, owners| !owners.is_empty());
        groups
    }

    /// The pools whose objects or report have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<PoolKey> {
        let of_objects = self.store.take_changed().into_iter().map(Arc::unwrap_or_clone);
        of_objects.chain(self.changed_reports.drain()).collect()
    }

    pub fn pool_keys(&self) -> BTreeSet<PoolKey> {
        self.store.pool_keys().chain(self.reports.keys()).cloned().collect()
    }

    pub fn reports(&self) -> impl Iterator<Item = &StoredReport> {
        self.reports.values().map(Box::as_ref)
    }

    pub fn report(&self, key: &PoolKey) -> Option<&StoredReport> {
        self.reports.get(key).map(Box::as_ref)
    }

    pub fn snapshot(&self, key: &PoolKey) -> Option<PoolSnapshot<'_>> {
        self.store.snapshot(key).or_else(|| Some(self.store.empty_snapshot(self.report(key)?.loose_pool()?)))
    }

    /// The sources for a namespace that are not current.
    fn behind_in(&self, namespace: &str) -> impl Iterator<Item = (&Source, Health, Timestamp)> {
        let behind = self
            .behind
            .iter()
            .filter_map(|(id, (health, since))| Some((&self.sources.get(id)?.source, *health, *since)));
        behind.filter(move |(source, ..)| source.query.namespace.is_empty() || source.query.namespace == namespace)
    }

    pub fn freshness(&self, pool: &Pool, now: Timestamp) -> Freshness {
        let own = self.behind_in(&pool.key.namespace).filter(|(source, ..)| source.system == Some(pool.system));
        let missing: Vec<_> = own.filter(|(_, health, _)| *health != Health::Absent).collect();
        let is_lasting = |(_, health, since): &&(&Source, Health, Timestamp)| {
            *health == Health::Failing && now.duration_since(*since) >= OUTAGE
        };
        let unread: BTreeSet<&str> =
            missing.iter().filter(is_lasting).map(|(source, ..)| source.query.kind.plural()).collect();
        match (missing.is_empty(), unread.is_empty()) {
            (true, _) => Freshness::Current,
            (false, true) => Freshness::Behind,
            (false, false) => Freshness::Unread(Vec::from_iter(unread).join(" and ")),
        }
    }

    /// Whether Events are seen, or have failed only for a moment.
    pub fn has_events(&self, namespace: &str, now: Timestamp) -> bool {
        let mut behind = self.behind_in(namespace).filter(|(source, ..)| source.query.kind == Kind::Event);
        !behind.any(|(_, health, since)| health == Health::Failing && now.duration_since(since) >= OUTAGE)
    }

    /// When the outage of a watch of Events will have lasted, if that is still to come.
    pub fn next_outage_of_events(&self, now: Timestamp) -> Option<Timestamp> {
        let behind = self.behind.iter().filter(|(id, (health, _))| {
            *health == Health::Failing && self.sources.get(id).is_some_and(|it| it.source.query.kind == Kind::Event)
        });
        behind.map(|(_, (_, since))| after(*since, OUTAGE)).filter(|at| *at > now).min()
    }

    pub fn has_reports(&self, namespace: &str) -> bool {
        self.behind_in(namespace).all(|(source, ..)| source.query.kind != Kind::RunnerReport)
    }

    /// Whether the pods of a namespace are watched. The empty name asks about all namespaces.
    pub fn sees(&self, namespace: &str) -> bool {
        let covers = |source: &Source| source.query.namespace.is_empty() || source.query.namespace == namespace;
        let is_watched = |(id, followed): (&SourceId, &Followed)| {
            let source = &followed.source;
            source.query.kind == Kind::Pod && source.system.is_some() && covers(source) && !self.behind.contains_key(id)
        };
        self.sources.iter().any(is_watched)
    }

    /// Whether this change ends the outage of a source that a pool's plan depends on.
    pub fn is_recovery(&self, id: SourceId, change: &Change) -> bool {
        let is_needed =
            |source: &Source| source.system.is_some() || matches!(source.query.kind, Kind::RunnerReport | Kind::Event);
        let was_behind =
            self.behind.contains_key(&id) && self.sources.get(&id).is_some_and(|followed| is_needed(&followed.source));
        was_behind && matches!(change, Change::Health(Health::Current) | Change::Removed)
    }

    pub fn count(&self, wanted: Health) -> usize {
        self.behind.values().filter(|(health, _)| *health == wanted).count()
    }
}
