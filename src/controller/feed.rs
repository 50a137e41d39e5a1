//! Keeps the cache filled: one list-and-watch loop for each source, with back-off.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Context;
use super::cache::{Cache, Health};
use super::sources::{self, Source};
use crate::client::{Change, Cursor, Error};
use crate::model::json::Json;
use crate::model::kind::Kind;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(16);
/// How often to look for a kind that is not installed.
const ABSENT_RETRY: Duration = Duration::from_secs(15);

pub struct Informers {
    context: Context,
    cache: Mutex<Cache>,
    pub changed: Notify,
    /// Something suggests that a kind has just been installed.
    installed: Notify,
}

impl Informers {
    /// Starts the watches, and returns once each has been tried. They end when the set is dropped.
    pub async fn start(context: &Context) -> (Arc<Self>, JoinSet<()>) {
        let feed = Arc::new(Self {
            context: context.clone(),
            cache: Mutex::default(),
            changed: Notify::new(),
            installed: Notify::new(),
        });
        let namespaces =
            if context.config.namespaces.is_empty() { &[String::new()][..] } else { &context.config.namespaces };
        let objects: Vec<Source> =
            namespaces.iter().flat_map(|namespace| sources::objects(&context.config, namespace)).collect();
        let events = namespaces.iter().flat_map(|namespace| sources::events(namespace)).collect();
        let mut tasks = JoinSet::new();
        // Events come second: only those about a known object are kept.
        for stage in [objects, events] {
            for source in stage {
                let mut cache = feed.cache();
                cache.sources.push((source.clone(), Health::Starting));
                tasks.spawn(Arc::clone(&feed).follow(cache.sources.len() - 1, source));
            }
            while feed.cache().count(Health::Starting) > 0 {
                feed.changed.notified().await;
            }
        }
        (feed, tasks)
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the health that it had before.
    fn set_health(&self, index: usize, health: Health) -> Health {
        let mut cache = self.cache();
        let before = std::mem::replace(&mut cache.sources[index].1, health);
        self.context.metrics.watches_failing.set(i64::try_from(cache.count(Health::Failing)).unwrap_or(i64::MAX));
        self.changed.notify_one();
        before
    }

    async fn follow(self: Arc<Self>, index: usize, source: Source) {
        let query = &source.query;

        while source.is_job_pods() && !sources::needs_job_pods(&self.cache().store) {
            self.set_health(index, Health::Absent);
            sleep(FIRST_RETRY).await;
        }
        let (mut cursor, mut retry) = (None, FIRST_RETRY);
        loop {
            let started = Instant::now();
            let result = self.list_and_watch(index, &source, &mut cursor).await;
            if started.elapsed() > LAST_RETRY {
                retry = FIRST_RETRY;
            }
            match result {
                // Watches end on schedule, and go on from their cursor. One that ends at once must not spin.
                Ok(()) if started.elapsed() > FIRST_RETRY => continue,
                Ok(()) => {}
                Err(error) if error.code() == Some(404) => {
                    cursor = None;
                    self.cache().keep_only(index, &HashSet::new());
                    if self.set_health(index, Health::Absent) != Health::Absent && query.kind == Kind::RunnerReport {
                        tracing::warn!(
                            "the RunnerReport CRD is not installed: no reports, and no removals, until it is"
                        );
                    }
                    sleep(FIRST_RETRY).await;
                    let _ = timeout(ABSENT_RETRY, self.installed.notified()).await;
                    continue;
                }
                Err(error) => {
                    // After a gap, only a new list says for certain that the cache has caught up.
                    cursor = None;
                    // An outage breaks every watch, and one line says so. A missing permission is each watch's own.
                    let is_first = self.cache().count(Health::Failing) == 0;
                    let is_news = self.set_health(index, Health::Failing) != Health::Failing;
                    if is_news && error.code() != Some(410) && (is_first || error.code() == Some(403)) {
                        tracing::warn!(%error, resource = query.kind.plural(), namespace = query.namespace, "a watch is failing; what depends on it waits");
                    }
                }
            }
            sleep(retry.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            retry = (retry * 2).min(LAST_RETRY);
        }
    }

    async fn list_and_watch(&self, index: usize, source: &Source, cursor: &mut Option<Cursor>) -> Result<(), Error> {
        let (api, config, query) = (&self.context.api, &self.context.config, &source.query);
        let cursor = if let Some(cursor) = cursor {
            cursor
        } else {
            let mut listed = HashSet::new();
            let fresh = api.list(query, |object| {
                let mut cache = self.cache();
                // A kind that has just appeared is incomplete until its list ends.
                if cache.sources[index].1 == Health::Absent {
                    cache.sources[index].1 = Health::Starting;
                    self.installed.notify_waiters();
                }
                listed.extend((query.kind != Kind::Event).then(|| object["metadata"]["uid"].owned()));
                cache.put(index, object, config);
            });
            let fresh = fresh.await?;
            self.cache().keep_only(index, &listed);
            cursor.insert(fresh)
        };
        let mut watch = api.watch(query, cursor).await?;
        self.set_health(index, Health::Current);
        while let Some(change) = watch.next().await? {
            let mut cache = self.cache();
            match change {
                Change::Put(object) => {
                    let claimed = object["metadata"]["ownerReferences"]
                        .items()
                        .iter()
                        .filter_map(|owner| Kind::of(owner["apiVersion"].text(), owner["kind"].text()));
                    if claimed.into_iter().any(|kind| {
                        cache
                            .sources
                            .iter()
                            .any(|(source, health)| source.query.kind == kind && *health == Health::Absent)
                    }) {
                        self.installed.notify_waiters();
                    }
                    cache.put(index, object, config);
                }
                Change::Deleted(object) => {
                    let uid = object["metadata"]["uid"].owned();
                    // A pod's last state may be the first to show that it failed.
                    if query.kind == Kind::Pod && cache.came_from(index, &uid) {
                        cache.put(index, object, config);
                    }
                    cache.remove(index, &uid);
                }
            }
            self.changed.notify_one();
        }
        Ok(())
    }
}
