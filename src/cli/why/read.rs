//! One read of the cluster, with the user's credentials.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use crate::cli::Fatal;
use crate::client::{Api, Query};
use crate::config::Config;
use crate::controller::cache::Cache;
use crate::controller::sources::{self, Source, Trimmed};
use crate::model::kind::Kind;
use crate::systems;

/// More would only wait for each other in the API server, and run into their time-out.
const LISTS_AT_ONCE: usize = 3;

pub struct Reading {
    pub cache: Cache,
    /// When it began. An object that is newer may have been seen without its pod.
    pub began: Timestamp,
    /// What the user may not list.
    pub unread: Vec<Source>,
    /// Whether listeners were looked for in all namespaces.
    pub has_all_listeners: bool,
}

/// An empty `namespace` means all.
pub async fn read(api: &Api, namespace: &str, config: &Arc<Config>) -> Result<Reading, Fatal> {
    let cache = RefCell::new(Cache::new(Arc::clone(config)));
    let reader = Reader { api, config, cache: &cache };
    let began = Timestamp::now();
    // Pods come first: an owner that is read later cannot seem to have lost a pod that ended in the ordinary way.
    let within = |sources: Vec<Source>| sources.iter().map(|source| source.within(namespace)).collect();
    let mut unread = reader.list_all(within(sources::pods(config))).await?;
    unread.extend(reader.list_all(within(sources::owners(config))).await?);

    let unmarked = cache.borrow_mut().take_unmarked();
    let unmarked = unmarked.iter().filter(|(_, owners)| !owners.is_empty());
    let queries = unmarked.map(|((namespace, label), owners)| sources::unmarked_pods(namespace, label, owners.iter()));
    unread.extend(reader.list_all(queries.map(|query| Source { query, system: None }).collect()).await?);

    let mut has_all_listeners = namespace.is_empty();
    if !has_all_listeners {
        let selectors = systems::enabled(config).filter_map(|system| system.pods_elsewhere(namespace));
        let elsewhere = selectors.map(|labels| Source { query: Query::new(Kind::Pod, "", &labels, ""), system: None });
        has_all_listeners = reader.list_all(elsewhere.collect()).await?.is_empty();
    }
    unread.extend(reader.list_all(within(sources::events().into())).await?);
    let mut cache = cache.into_inner();
    cache.take_changed();
    Ok(Reading { cache, began, unread, has_all_listeners })
}

impl Reading {
    /// The resources that could not be listed, of all or only of those that this system cannot be judged without.
    pub fn unread_resources(&self, system: Option<&str>) -> Vec<&'static str> {
        let sources = self.unread.iter().filter(|source| system.is_none() || source.system == system);
        sources.map(|source| source.query.kind).collect::<BTreeSet<Kind>>().into_iter().map(Kind::plural).collect()
    }
}

struct Reader<'a> {
    api: &'a Api,
    config: &'a Config,
    cache: &'a RefCell<Cache>,
}

impl Reader<'_> {
    /// A kind that is not installed is empty. One that may not be read is returned. Any other failure ends the read.
    async fn list_all(&self, sources: Vec<Source>) -> Result<Vec<Source>, Fatal> {
        let list = async |source: Source| {
            let kind = source.query.kind;
            let take_in = |object| {
                let now = Timestamp::now();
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
