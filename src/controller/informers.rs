//! Keeps the cache filled: one watch for each source, in all namespaces at once where the permissions allow it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::cache::{Change, Health, SourceId, UnmarkedKey};
use super::sources::{self, Source, Trimmed};
use crate::client::{Api, Error, Query, RawObject, SILENCE};
use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::observed::{Observed, Uid};

/// Lists, and watches that are being opened, at any one time.
const AT_ONCE: usize = 4;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(16);
/// How often to look for a kind that is not installed.
const ABSENT_RETRY: Duration = Duration::from_secs(15);
/// How long a watch that has failed gets to deliver what it missed, before it counts as current.
const CATCH_UP: Duration = Duration::from_millis(500);

pub type Update = (SourceId, Change);

/// The watches end when this is dropped.
pub struct Informers {
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
    unmarked: HashMap<UnmarkedKey, watch::Sender<BTreeSet<Uid>>>,
}

struct Shared {
    api: Api,
    config: Arc<Config>,
    updates: mpsc::Sender<Update>,
    turns: Arc<Semaphore>,
    next_id: AtomicU32,
    /// The kinds that are not installed, and word that one of them seems to have come.
    absent: watch::Sender<HashSet<Kind>>,
    installed: Notify,
    /// Watches that are failing. An outage breaks them all, and one line says so.
    failing: AtomicU32,
}

impl Informers {
    pub fn new(api: Api, config: Arc<Config>, updates: mpsc::Sender<Update>) -> Self {
        let shared = Shared {
            api,
            config,
            updates,
            turns: Arc::new(Semaphore::new(AT_ONCE)),
            next_id: AtomicU32::new(0),
            absent: watch::Sender::default(),
            installed: Notify::new(),
            failing: AtomicU32::new(0),
        };
        Self { shared: Arc::new(shared), tasks: JoinSet::new(), unmarked: HashMap::new() }
    }

    /// Starts following `sources`. Returns the updates that announce them, which the caller applies at once.
    pub fn start(&mut self, sources: impl IntoIterator<Item = Source>) -> Vec<Update> {
        let start = |source: Source| {
            let id = self.shared.new_id();
            self.tasks.spawn(Arc::clone(&self.shared).follow_kind(id, source.clone()));
            (id, Change::Added(source))
        };
        sources.into_iter().map(start).collect()
    }

    /// Follows the pods of just these owners, in place of those that it was given before for this key.
    pub fn follow_unmarked(&mut self, key: UnmarkedKey, owners: BTreeSet<Uid>) {
        if owners.is_empty() {
            self.unmarked.remove(&key);
        } else if let Some(wanted) = self.unmarked.get(&key) {
            wanted.send_if_modified(|known| std::mem::replace(known, owners) != *known);
        } else {
            while self.tasks.try_join_next().is_some() {}
            let (wanted, receiver) = watch::channel(owners);
            self.tasks.spawn(Arc::clone(&self.shared).follow_unmarked(key.clone(), receiver));
            self.unmarked.insert(key, wanted);
        }
    }
}

/// Pauses that double, up to a limit, and begin anew after a while without one.
struct Backoff {
    pause: Duration,
    last: Instant,
}

impl Backoff {
    fn new() -> Self {
        Self { pause: FIRST_RETRY, last: Instant::now() }
    }

    async fn wait(&mut self) {
        if self.last.elapsed() > self.pause + FIRST_RETRY {
            self.pause = FIRST_RETRY;
        }
        sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        (self.pause, self.last) = ((self.pause * 2).min(LAST_RETRY), Instant::now());
    }
}

impl Shared {
    fn new_id(&self) -> SourceId {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    async fn send(&self, id: SourceId, change: Change) {
        // The controller has stopped only if this task is about to be dropped too.
        let _ = self.updates.send((id, change)).await;
    }

    /// Waits until a kind is installed, and then follows it in all namespaces or in each listed one.
    async fn follow_kind(self: Arc<Self>, id: SourceId, source: Source) {
        let (kind, mut backoff) = (source.query.kind, Backoff::new());
        let (api_version, everywhere) = loop {
            match self.find(kind).await {
                Ok(Some(found)) => break found,
                Ok(None) => {
                    if self.absent.send_if_modified(|absent| absent.insert(kind)) && kind == Kind::RunnerReport {
                        tracing::warn!(
                            "the RunnerReport CRD is not installed: no reports, and no removals, until it is"
                        );
                    }
                    self.send(id, Change::Health(Health::Absent)).await;
                    sleep(FIRST_RETRY).await;
                    let _ = timeout(ABSENT_RETRY, self.installed.notified()).await;
                }
                Err(error) => {
                    tracing::debug!(%error, resource = kind.plural(), "cannot find out how to watch");
                    self.send(id, Change::Health(Health::Failing)).await;
                    backoff.wait().await;
                }
            }
        };
        // Kinds are installed together, and one is incomplete without the others.
        if self.absent.send_if_modified(|absent| absent.remove(&kind)) {
            self.send(id, Change::Health(Health::Starting)).await;
            self.installed.notify_waiters();
        }
        if everywhere {
            return self.follow(id, &source.query, &api_version).await;
        }
        let mut watches = JoinSet::new();
        for namespace in &self.config.namespaces {
            let (shared, id, source, api_version) =
                (Arc::clone(&self), self.new_id(), source.within(namespace), api_version.clone());
            self.send(id, Change::Added(source.clone())).await;
            watches.spawn(async move { shared.follow(id, &source.query, &api_version).await });
        }
        self.send(id, Change::Removed).await;
        watches.join_all().await;
    }

    /// The version in which a kind is served, and whether to watch it in all namespaces at once.
    async fn find(&self, kind: Kind) -> Result<Option<(String, bool)>, Error> {
        let _turn = self.turns.acquire().await;
        let Some(api_version) = self.api.served_version(kind).await? else { return Ok(None) };
        let everywhere = self.config.namespaces.is_empty() || self.api.may_watch_everywhere(kind).await?;
        Ok(Some((api_version, everywhere)))
    }

    async fn follow_unmarked(
        self: Arc<Self>,
        (namespace, label): UnmarkedKey,
        mut wanted: watch::Receiver<BTreeSet<Uid>>,
    ) {
        let id = self.new_id();
        let query = |owners: &BTreeSet<Uid>| sources::unmarked_pods(&namespace, label, owners.iter());
        let source = Source { query: query(&BTreeSet::new()), system: None };
        self.send(id, Change::Added(source)).await;
        loop {
            let query = query(&wanted.borrow_and_update());
            // Each change costs a list, so those of one second are taken together.
            let changed = async {
                sleep(FIRST_RETRY).await;
                wanted.changed().await
            };
            tokio::select! {
                () = self.follow(id, &query, "v1") => {}
                changed = changed => if changed.is_err() { break },
            }
        }
        self.send(id, Change::Listed(HashSet::new())).await;
        self.send(id, Change::Removed).await;
    }

    /// Never returns.
    async fn follow(&self, id: SourceId, query: &Query, api_version: &str) {
        let (mut backoff, mut failure) = (Backoff::new(), None);
        loop {
            let opened = Arc::new(Notify::new());
            let mut events = Box::pin(self.api.watch(query, api_version, Arc::clone(&self.turns), Arc::clone(&opened)));
            let (mut listed, mut current_at, mut is_current) = (HashSet::new(), None, false);
            loop {
                let event = tokio::select! {
                    biased;
                    () = opened.notified() => {
                        current_at = (!is_current).then(|| Instant::now() + if failure.is_some() { CATCH_UP } else { Duration::ZERO });
                        continue;
                    }
                    () = sleep_until(current_at.unwrap_or_else(Instant::now)), if current_at.is_some() => {
                        (current_at, is_current, failure) = (None, true, None);
                        self.send(id, Change::Health(Health::Current)).await;
                        continue;
                    }
                    event = events.next() => event,
                    () = sleep(SILENCE), if is_current => Some(Err(Error::Timeout)),
                };
                let error = match event {
                    Some(Ok(event)) => {
                        self.pass_on(id, query.kind, event, &mut listed).await;
                        continue;
                    }
                    Some(Err(error)) => error,
                    None => break,
                };
                (current_at, is_current) = (None, false);
                if error.code() == Some(404) {
                    self.send(id, Change::Listed(HashSet::new())).await;
                    self.send(id, Change::Health(Health::Absent)).await;
                    sleep(ABSENT_RETRY).await;
                    break;
                }
                failure.get_or_insert_with(|| Failure::new(self, query, &error));
                self.send(id, Change::Health(Health::Failing)).await;
                backoff.wait().await;
                if error.needs_new_list() {
                    break;
                }
            }
        }
    }

    async fn pass_on(&self, id: SourceId, kind: Kind, event: Event<RawObject>, listed: &mut HashSet<Uid>) {
        let change = match event {
            Event::Init => return listed.clear(),
            Event::InitDone => Some(Change::Listed(std::mem::take(listed))),
            Event::InitApply(object) => {
                self.trim(kind, &object).inspect(|it| listed.extend(it.uid().cloned())).map(Change::Put)
            }
            Event::Apply(object) => self.trim(kind, &object).map(Change::Put),
            Event::Delete(_) if kind == Kind::Event => None,
            Event::Delete(object) => self.trim(kind, &object).map(Change::Deleted),
        };
        if let Some(change) = change {
            self.send(id, change).await;
        }
    }

    fn trim(&self, kind: Kind, object: &RawObject) -> Option<Trimmed> {
        let object =
            object.parse().inspect_err(|error| tracing::debug!(%error, resource = kind.plural(), "skipping an object"));
        let trimmed = Trimmed::read(&self.config, kind, object.ok()?, self.api.now())?;
        if let Trimmed::Object(Observed::Pod(pod)) = &trimmed
            && pod
                .meta
                .controller
                .as_ref()
                .and_then(|claim| claim.kind)
                .is_some_and(|kind| self.absent.borrow().contains(&kind))
        {
            self.installed.notify_waiters();
        }
        Some(trimmed)
    }
}

/// Counts one watch as failing for as long as it lives.
struct Failure<'a>(&'a AtomicU32);

impl<'a> Failure<'a> {
    fn new(shared: &'a Shared, query: &Query, error: &Error) -> Self {
        let is_first = shared.failing.fetch_add(1, Ordering::Relaxed) == 0;
        // A missing permission is each watch's own.
        if error.code() != Some(410) && (is_first || error.code() == Some(403)) {
            let (resource, namespace) = (query.kind.plural(), &query.namespace);
            tracing::warn!(%error, resource, namespace, "a watch is failing; what depends on it waits");
        }
        Self(&shared.failing)
    }
}

impl Drop for Failure<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
