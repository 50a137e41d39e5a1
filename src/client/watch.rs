//! `kube::runtime`'s watcher, with what it leaves to its caller: time-outs, a bound on lists, and word of a watch that is open.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use http::{Request, Response};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::client::Body;
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use super::api::{Api, Error, TIMEOUT};
use super::list::{PAGE, PAGE_TIMEOUT};
use super::{Query, RateLimiter, object};

/// The API server is asked to end each watch after this many seconds, and it is then resumed. Nothing else tells a quiet
/// watch from a connection that was dropped silently: bookmarks come once a minute at best, and a proxy answers
/// keep-alives by itself. The spread keeps many watches from ending together.
const WATCH_SECONDS: std::ops::Range<u32> = 35..45;
/// A watch that has neither delivered anything nor been resumed for this long is not up to date.
pub const SILENCE: Duration = Duration::from_secs(52);

/// An object as text. It is parsed only when its turn comes, so one that does not parse stops no list or watch.
#[derive(Clone, Debug)]
pub struct RawObject {
    /// Only its `resourceVersion`, from which a watch resumes.
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl RawObject {
    pub fn parse(&self) -> serde_json::Result<Value> {
        object::parse(self.json.get())
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let resource_version =
            serde_json::from_str(json.get()).ok().and_then(|object: Object| object.metadata.resource_version);
        Ok(Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, json })
    }
}

impl kube::Resource for RawObject {
    type DynamicType = ApiResource;
    type Scope = <DynamicObject as kube::Resource>::Scope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Error {
    /// Whether a watch that ended with this cannot resume. After any other error it does, and misses nothing.
    pub fn needs_new_list(&self) -> bool {
        self.code() == Some(410) || self.to_string().contains("Too large resource version")
    }
}

impl Api {
    /// Lists, then watches, and resumes from the last version after an error. The caller pauses after an error.
    /// Each call takes one of `turns` until it is answered, and `opened` is notified whenever a watch has begun.
    pub fn watch(
        &self,
        query: &Query,
        api_version: &str,
        turns: Arc<Semaphore>,
        opened: Arc<Notify>,
    ) -> impl Stream<Item = Result<Event<RawObject>, Error>> + Send + use<> {
        // The watcher opens the next watch as soon as one ends, so one that ends at once would spin.
        let (client, reopening) = (self.kube_client(), RateLimiter::new(Duration::from_secs(1), 2));
        let service = tower::service_fn(move |request: Request<Body>| {
            let (client, reopening, turns, opened) =
                (client.clone(), reopening.clone(), Arc::clone(&turns), Arc::clone(&opened));
            async move {
                if !request.uri().query().is_some_and(|query| query.split('&').any(|option| option == "watch=true")) {
                    let _turn = turns.acquire().await?;
                    return timeout(PAGE_TIMEOUT, whole_page(&client, request)).await?;
                }
                reopening.wait().await;
                let _turn = turns.acquire().await?;
                let response = timeout(TIMEOUT, client.send(request)).await??;
                if response.status().is_success() {
                    opened.notify_one();
                }
                Ok(response)
            }
        });
        let (kind, client) = (query.kind, kube::Client::new(service, ""));
        let resource = ApiResource {
            group: kind.group().to_owned(),
            version: api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            api_version: api_version.to_owned(),
            kind: kind.name().to_owned(),
            plural: kind.plural().to_owned(),
        };
        let objects = match query.namespace.as_str() {
            "" => kube::Api::all_with(client, &resource),
            namespace => kube::Api::namespaced_with(client, namespace, &resource),
        };
        let selector = |text: &String| (!text.is_empty()).then(|| text.clone());
        let config = watcher::Config {
            label_selector: selector(&query.labels),
            field_selector: selector(&query.fields),
            page_size: Some(PAGE),
            timeout: Some(fastrand::u32(WATCH_SECONDS)),
            ..watcher::Config::default()
        };
        watcher::watcher(objects, config).map_err(|error| match error {
            watcher::Error::WatchError(status)
            | watcher::Error::InitialListFailed(kube::Error::Api(status))
            | watcher::Error::WatchStartFailed(kube::Error::Api(status))
            | watcher::Error::WatchFailed(kube::Error::Api(status)) => {
                Error::Status { code: status.code, message: status.message, causes: Vec::new() }
            }
            other => Error::transport(&other),
        })
    }
}

async fn whole_page(client: &kube::Client, request: Request<Body>) -> Result<Response<Body>, tower::BoxError> {
    let (head, body) = client.send(request).await?.into_parts();
    Ok(Response::from_parts(head, Body::from(body.collect_bytes().await?)))
}
