//! One read of the cluster, with the user's credentials.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::subject::Subject;
use crate::cli::output::Fatal;
use crate::client::{Api, Liveness, Query};
use crate::config::Config;
use crate::controller::cache::Cache;
use crate::controller::sources::{self, Source, Trimmed};
use crate::model::kind::Kind;
use crate::reconcile::report::StoredReport;
use crate::systems::{self, PoolKey, Reconciliation};

/// More would only wait for each other in the API server, and run into their time-out.
const LISTS_AT_ONCE: usize = 3;
/// With no more pools than this, or more namespaces with something to report, it is quicker to read everything.
const FEW_POOLS: usize = 10;
const MANY_NAMESPACES: usize = 100;

pub struct Reading {
    pub cache: Cache,
    /// When it began, on the API server's clock. An object that is newer may have been seen without its pod.
    pub began: Timestamp,
    /// What the user may not list.
    pub unread: Vec<Source>,
    /// Whether listeners were looked for in all namespaces.
    pub has_all_listeners: bool,
    /// The namespaces that were read in full, unless all were. In the others, reports say that nothing is wrong.
    detailed: Option<BTreeSet<String>>,
    /// The installs whose watcher is known to have gone.
    gone_installs: HashSet<String>,
}

/// An empty `namespace` means all.
pub async fn read(
    api: &Api,
    namespace: &str,
    subject: Option<&Subject>,
    config: &Arc<Config>,
) -> Result<Reading, Fatal> {
    let cache = RefCell::new(Cache::new(Arc::clone(config)));
    let reader = Reader { api, config, cache: &cache };
    let (reports, owners): (Vec<Source>, Vec<Source>) =
        sources::owners(config).into_iter().partition(|source| source.query.kind == Kind::RunnerReport);
    let mut unread = reader.list_all(reports.iter().map(|source| source.within(namespace)).collect()).await?;
    let mut gone_installs = HashSet::new();
    let installs: BTreeSet<String> = cache.borrow().reports().map(|report| report.status.managed_by.clone()).collect();
    for install in installs {
        if api.install_liveness(&install).await == Liveness::Gone {
            gone_installs.insert(install);
        }
    }
    let began = api.now();
    let detailed = if namespace.is_empty() { reader.namespaces_to_read(subject, &gone_installs).await? } else { None };
    let namespaces: Vec<&str> =
        detailed.as_ref().map_or(vec![namespace], |all| all.iter().map(String::as_str).collect());
    let within = |sources: &[Source]| -> Vec<Source> {
        namespaces.iter().flat_map(|namespace| sources.iter().map(|source| source.within(namespace))).collect()
    };

    // Pods come first: an owner that is read later cannot seem to have lost a pod that ended in the ordinary way.
    unread.extend(reader.list_all(within(&sources::pods(config))).await?);
    unread.extend(reader.list_all(within(&owners)).await?);
    let unmarked = cache.borrow_mut().take_unmarked();
    let unmarked = unmarked.iter().filter(|(_, owners)| !owners.is_empty());
    let queries = unmarked.map(|((namespace, label), owners)| sources::unmarked_pods(namespace, label, owners.iter()));
    unread.extend(reader.list_all(queries.map(|query| Source { query, system: None }).collect()).await?);

    let elsewhere = if namespaces.len() > LISTS_AT_ONCE { &[""] } else { namespaces.as_slice() };
    let listeners =
        elsewhere.iter().flat_map(|served| systems::enabled(config).flat_map(|system| system.listeners(served)));
    let listeners = listeners.filter(|_| namespaces != [""]);
    let listeners =
        listeners.map(|(kind, labels)| Source { query: Query::new(kind, "", &labels, "").cached(), system: None });
    let has_all_listeners =
        reader.list_all(listeners.collect()).await?.iter().all(|source| source.query.kind != Kind::Pod);
    unread.extend(reader.list_all(within(&sources::events())).await?);
    let mut cache = cache.into_inner();
    cache.take_changed();
    Ok(Reading { cache, began, unread, has_all_listeners, detailed, gone_installs })
}

impl Reading {
    /// The resources that could not be listed, of all or only of those that this system cannot be judged without.
    pub fn unread_resources(&self, system: Option<&str>) -> Vec<&'static str> {
        let sources = self.unread.iter().filter(|source| system.is_none() || source.system == system);
        sources.map(|source| source.query.kind).collect::<BTreeSet<Kind>>().into_iter().map(Kind::plural).collect()
    }

    pub fn lacks(&self, kind: Kind) -> bool {
        self.unread.iter().any(|source| source.query.kind == kind)
    }

    pub fn is_detailed(&self, key: &PoolKey) -> bool {
        self.detailed.as_ref().is_none_or(|namespaces| namespaces.contains(key.namespace.as_str()))
    }

    /// Whether anything keeps this report up to date, as far as the user can tell.
    pub fn is_kept(&self, report: &StoredReport) -> bool {
        !self.gone_installs.contains(&report.status.managed_by)
    }
}

struct Reader<'a> {
    api: &'a Api,
    config: &'a Config,
    cache: &'a RefCell<Cache>,
}

impl Reader<'_> {
    /// On a large cluster: the namespaces for which a report cannot answer. `None` stands for all.
    async fn namespaces_to_read(
        &self,
        subject: Option<&Subject>,
        gone_installs: &HashSet<String>,
    ) -> Result<Option<BTreeSet<String>>, Fatal> {
        if self.cache.borrow().reports().count() <= FEW_POOLS {
            return Ok(None);
        }
        let namespace_of = |report: &StoredReport| report.meta.id.namespace.to_string();
        if let Some(subject) = subject {
            let mentions = |report: &&StoredReport| {
                let mut jobs = report.status.history.recent_jobs.iter();
                report.meta.id.name == subject.name
                    || jobs.any(|it| subject.is_job(&it.runner, &it.repository, it.run_id))
            };
            let namespaces: BTreeSet<String> =
                self.cache.borrow().reports().filter(mentions).map(namespace_of).collect();
            return Ok((!namespaces.is_empty()).then_some(namespaces));
        }
        let has_news = |report: &&StoredReport| {
            let status = &report.status;
            let is_ready = status.readiness().is_some_and(|readiness| readiness.ready == Some(true));
            !is_ready
                || status.cause.is_some()
                || !status.suspected.is_empty()
                || gone_installs.contains(&status.managed_by)
        };
        let mut namespaces: BTreeSet<String> =
            self.cache.borrow().reports().filter(has_news).map(namespace_of).collect();
        // A pool that nothing watches has no report, and nor have runners without a pool while they are well.
        let is_summed_up = |source: &Source| {
            let system = source.system.and_then(systems::named);
            let watched = system.map(Reconciliation::watched).unwrap_or_default();
            watched.iter().any(|it| it.is_pool) && !watched.iter().any(|it| it.is_pool && it.kind == source.query.kind)
        };
        let sources = sources::owners(self.config).into_iter().chain(sources::pods(self.config));
        let sources = sources.filter(|source| source.system.is_some() && !is_summed_up(source));
        let sources = sources.map(|source| Source { query: source.query.cached(), ..source });
        let scout = RefCell::new(Cache::new(Arc::new(self.config.clone())));
        if !(Reader { cache: &scout, ..*self }).list_all(sources.collect()).await?.is_empty() {
            return Ok(None);
        }
        let (mut scout, cache) = (scout.into_inner(), self.cache.borrow());
        scout.take_changed();
        let is_reported = |key: &PoolKey| {
            let pool = scout.snapshot(key).map(|snapshot| snapshot.pool).filter(|pool| pool.object.is_some());
            pool.zip(cache.report(key)).is_some_and(|(pool, report)| report.belongs_to(&pool))
        };
        namespaces
            .extend(scout.pool_keys().iter().filter(|key| !is_reported(key)).map(|key| key.namespace.to_string()));
        // The garbage collector has yet to take the report of a pool that has gone.
        namespaces.extend(cache.reports().filter(|report| scout.snapshot(&report.key()).is_none()).map(namespace_of));
        Ok((namespaces.len() <= MANY_NAMESPACES).then_some(namespaces))
    }

    /// A kind that is not installed is empty. One that may not be read is returned. Any other failure ends the read.
    async fn list_all(&self, sources: Vec<Source>) -> Result<Vec<Source>, Fatal> {
        let list = async |source: Source| {
            let kind = source.query.kind;
            let take_in = |object| {
                let now = self.api.now();
                if let Some(trimmed) = Trimmed::read(self.config, kind, object, now) {
                    self.cache.borrow_mut().put(trimmed, now);
                }
            };
            match self.api.list(&source.query, take_in).await {
                // The API server checks the permission before it looks for the kind.
                Err(error) if error.code() == Some(403) => {
                    let is_absent = matches!(self.api.served_version(kind).await, Ok(None));
                    Ok((!is_absent).then_some(source))
                }
                Err(error) if error.code() != Some(404) => {
                    Err(Fatal(format!("cannot list {}: {error}", kind.plural())))
                }
                _ => Ok(None),
            }
        };
        let lists = futures::stream::iter(sources).map(list).buffer_unordered(LISTS_AT_ONCE);
        Ok(lists.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }
}
