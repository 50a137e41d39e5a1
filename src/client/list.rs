//! Reading sets of objects, one object at a time so that a caller can trim each before the next is parsed.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::api::{Api, Error, Target};
use super::object;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::Id;

pub(super) const PAGE: u32 = 100;
/// To fill one page, the API server may have to go through every object of the kind.
pub(super) const PAGE_TIMEOUT: Duration = Duration::from_mins(1);

/// A set of objects. Empty strings select everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub kind: Kind,
    pub namespace: String,
    pub labels: String,
    pub fields: String,
    /// Whether a list may come from the API server's cache, which can be a moment behind. Otherwise a selector has the API
    /// server read every object of the kind from etcd, which takes seconds on a large cluster.
    pub is_from_cache: bool,
}

impl Query {
    pub fn new(kind: Kind, namespace: &str, labels: &str, fields: &str) -> Self {
        let (namespace, labels, fields) = (namespace.to_owned(), labels.to_owned(), fields.to_owned());
        Self { kind, namespace, labels, fields, is_from_cache: false }
    }

    pub fn cached(self) -> Self {
        Self { is_from_cache: true, ..self }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The versions in which a kind may be served, the preferred one first.
fn api_versions(kind: Kind) -> impl Iterator<Item = String> {
    std::iter::once(kind.api_version()).chain(kind.older_version().map(|older| format!("{}/{older}", kind.group())))
}

impl Api {
    /// Visits every object. Fails with 404 if the kind is not installed.
    pub async fn list(&self, query: &Query, mut visit: impl FnMut(Value)) -> Result<(), Error> {
        let mut result = Ok(());
        for api_version in api_versions(query.kind) {
            result = self.list_version(query, &api_version, &mut visit).await;
            if result.as_ref().err().and_then(Error::code) != Some(404) {
                break;
            }
        }
        result
    }

    async fn list_version(&self, query: &Query, api_version: &str, visit: &mut impl FnMut(Value)) -> Result<(), Error> {
        let (limit, mut next) = (PAGE.to_string(), String::new());
        loop {
            let version = if query.is_from_cache && next.is_empty() { "0" } else { "" }.to_owned();
            let options = [
                ("resourceVersion", &version),
                ("labelSelector", &query.labels),
                ("fieldSelector", &query.fields),
                ("limit", &limit),
                ("continue", &next),
            ];
            let target = Target::all(query.kind, &query.namespace).through(api_version);
            let url = target.url(&options.map(|(key, value)| (key, value.as_str())))?;
            let body = self.fetch_within(PAGE_TIMEOUT, Method::GET, url, None).await?;
            let page: Page<'_> = serde_json::from_slice(&body).map_err(|error| Error::transport(&error))?;
            // An object that is nested too deeply to parse must not hide the others.
            page.items.iter().flatten().filter_map(|item| object::parse(item.get()).ok()).for_each(&mut *visit);
            next = page.metadata["continue"].owned();
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    /// The `apiVersion` in which a kind is served, or `None` if it is not installed. Anyone may ask that.
    pub async fn served_version(&self, kind: Kind) -> Result<Option<String>, Error> {
        if kind.group().is_empty() {
            return Ok(Some(kind.api_version()));
        }
        for api_version in api_versions(kind) {
            let resources = match self.fetch(Method::GET, format!("/apis/{api_version}"), None).await {
                Err(error) if error.code() == Some(404) => continue,
                answer => serde_json::from_slice::<Value>(&answer?).map_err(|error| Error::transport(&error))?,
            };
            if resources["resources"].items().iter().any(|resource| resource["name"] == kind.plural()) {
                return Ok(Some(api_version));
            }
        }
        Ok(None)
    }

    /// Whether we may list and watch a kind in all namespaces at once.
    pub async fn may_watch_everywhere(&self, kind: Kind) -> Result<bool, Error> {
        for verb in ["watch", "list"] {
            if !self.may(verb, kind, "", "").await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether we have a permission. An empty `namespace` means all.
    pub async fn may(&self, verb: &str, kind: Kind, subresource: &str, namespace: &str) -> Result<bool, Error> {
        let attributes = json!({
            "verb": verb, "group": kind.group(), "resource": kind.plural(), "subresource": subresource, "namespace": namespace,
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let url = Target::all(Kind::SelfSubjectAccessReview, "").url(&[])?;
        Ok(self.call(Method::POST, url, Some(("application/json", &review))).await?["status"]["allowed"] == true)
    }

    /// The end of a container's log.
    pub async fn log_tail(&self, pod: &Id, container: &str) -> Result<String, Error> {
        let lines = crate::model::logs::TAIL_LINES.to_string();
        let url =
            Target::of(pod).log().url(&[("container", container), ("tailLines", &lines), ("limitBytes", "524288")])?;
        Ok(String::from_utf8_lossy(&self.fetch(Method::GET, url, None).await?).into_owned())
    }
}
