//! JSON calls to the API server, each with a time-out and none retried.

use std::error::Error as _;
use std::fmt::Write as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::clock::ServerClock;
use super::{Fence, RateLimiter};
use crate::metrics::{Metrics, start_at_zero};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{COMPONENT, Id};
use crate::model::text;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `causes` pairs a field with what is wrong there.
    #[error("the API server answered {code}: {}", text::excerpt(.message, 400))]
    Status { code: u16, message: String, causes: Vec<(String, String)> },
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    #[error("{0} is not an object's name")]
    Name(String),
    #[error("this replica is no longer the leader")]
    Fenced,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether the same call would fail again, whatever is repaired in between.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Name(_) | Self::Status { code: 400 | 404 | 422, .. })
    }

    /// Whether a write was lost to a fault. It was not if its object has changed or is going, or another replica leads.
    fn is_fault(&self) -> bool {
        match self {
            Self::Status { code: 404 | 409, .. } | Self::Fenced => false,
            Self::Status { message, .. } => !message.contains("because it is being terminated"),
            _ => true,
        }
    }

    pub(super) fn transport(error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
        Self::Transport(text::excerpt(&root.to_string(), 300))
    }

    pub(super) fn from_status(code: u16, status: &Value) -> Self {
        let causes = status["details"]["causes"]
            .items()
            .iter()
            .map(|cause| (cause["field"].owned(), cause["message"].message()));
        Self::Status { code, message: text::cut(status["message"].text(), 16 * 1024), causes: causes.collect() }
    }
}

/// One object, or with an empty name a collection. An empty namespace means all, or none.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    kind: Kind,
    namespace: &'a str,
    name: Option<&'a str>,
    subresource: &'a str,
    api_version: Option<&'a str>,
}

impl<'a> Target<'a> {
    pub fn all(kind: Kind, namespace: &'a str) -> Self {
        Self { kind, namespace, name: None, subresource: "", api_version: None }
    }

    pub fn named(kind: Kind, namespace: &'a str, name: &'a str) -> Self {
        Self { name: Some(name), ..Self::all(kind, namespace) }
    }

    pub fn of(id: &'a Id) -> Self {
        Self::named(id.kind, &id.namespace, &id.name)
    }

    pub fn status(self) -> Self {
        Self { subresource: "/status", ..self }
    }

    pub(super) fn log(self) -> Self {
        Self { subresource: "/log", ..self }
    }

    /// The same, through another group or version.
    pub fn through(self, api_version: &'a str) -> Self {
        Self { api_version: Some(api_version), ..self }
    }

    pub(super) fn url(&self, query: &[(&str, &str)]) -> Result<String, Error> {
        let segment = |name: &'a str| match name {
            "" | "." | ".." => Err(Error::Name(text::quote(name))),
            _ => Ok(utf8_percent_encode(name, RESERVED)),
        };
        let api_version = self.api_version.map_or_else(|| self.kind.api_version(), str::to_owned);
        let mut url = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        if !self.namespace.is_empty() {
            let _ = write!(url, "/namespaces/{}", segment(self.namespace)?);
        }
        let _ = write!(url, "/{}", self.kind.plural());
        if let Some(name) = self.name {
            let _ = write!(url, "/{}{}", segment(name)?, self.subresource);
        }
        for (position, (key, value)) in query.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
            let _ =
                write!(url, "{}{key}={}", if position == 0 { '?' } else { '&' }, utf8_percent_encode(value, RESERVED));
        }
        Ok(url)
    }
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    clock: ServerClock,
    fence: Option<Fence>,
    limiter: Option<RateLimiter>,
    metrics: Option<Arc<Metrics>>,
}

impl Api {
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // The client's own retries last minutes. Every caller has a better way to try again.
        config.default_retry = false;
        config.connect_timeout = Some(TIMEOUT);
        if let Ok(agent) = concat!("runner-gate/", env!("CARGO_PKG_VERSION")).parse() {
            config.headers.push((http::header::USER_AGENT, agent));
        }
        let client =
            kube::Client::try_from(config).map_err(|error| Error::transport(error.source().unwrap_or(&error)))?;
        Ok(Self { client, clock: ServerClock::default(), fence: None, limiter: None, metrics: None })
    }

    /// The API server's present time, to within about two seconds. It costs no call.
    pub fn now(&self) -> Timestamp {
        self.clock.at(Instant::now())
    }

    /// The namespace of the pod that this runs in, or of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// The client underneath, which has no time-out and no fence.
    pub(super) fn kube_client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A handle whose writes fail once `fence` is closed.
    pub fn behind(&self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// A handle whose calls wait for `limiter`.
    pub fn limited(self, limiter: RateLimiter) -> Self {
        Self { limiter: Some(limiter), ..self }
    }

    /// A handle that counts the writes that fail.
    pub fn counting_failures(self, metrics: Arc<Metrics>) -> Self {
        start_at_zero(&metrics.write_failures, Kind::ALL.iter().map(|kind| [("resource", kind.plural())]));
        Self { metrics: Some(metrics), ..self }
    }

    pub fn count_failure(&self, kind: Kind, error: &Error) {
        if let Some(metrics) = self.metrics.as_ref().filter(|_| error.is_fault()) {
            metrics.write_failures.get_or_create(&[("resource", kind.plural())]).inc();
        }
    }

    pub fn unlimited(&self) -> Self {
        Self { limiter: None, ..self.clone() }
    }

    /// Sends a request and waits for the head of a successful response.
    async fn open(&self, method: Method, url: String, body: Option<(&str, &Value)>) -> Result<Response<Body>, Error> {
        if method != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
            return Err(Error::Fenced);
        }
        let request = Request::builder().method(method).uri(url).header("accept", "application/json, */*");
        let request = match body {
            Some((content_type, json)) => {
                request.header("content-type", content_type).body(Body::from(json.to_string().into_bytes()))
            }
            None => request.body(Body::empty()),
        };
        let sent = Instant::now();
        let response = self
            .client
            .send(request.map_err(|error| Error::transport(&error))?)
            .await
            .map_err(|error| Error::transport(&error))?;
        self.clock.learn(response.headers(), sent, Instant::now());
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let body = read(response).await?;
        Err(Error::from_status(
            code,
            &serde_json::from_slice(&body).unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&body)})),
        ))
    }

    pub(super) async fn fetch(
        &self,
        method: Method,
        url: String,
        body: Option<(&str, &Value)>,
    ) -> Result<bytes::Bytes, Error> {
        self.fetch_within(TIMEOUT, method, url, body).await
    }

    pub(super) async fn fetch_within(
        &self,
        timeout: Duration,
        method: Method,
        url: String,
        body: Option<(&str, &Value)>,
    ) -> Result<bytes::Bytes, Error> {
        if let Some(limiter) = &self.limiter {
            limiter.wait().await;
        }
        tokio::time::timeout(timeout, async { read(self.open(method, url, body).await?).await })
            .await
            .map_err(|_| Error::Timeout)?
    }

    pub(super) async fn call(&self, method: Method, url: String, body: Option<(&str, &Value)>) -> Result<Value, Error> {
        serde_json::from_slice(&self.fetch(method, url, body).await?).map_err(|error| Error::transport(&error))
    }

    async fn write(
        &self,
        method: Method,
        target: Target<'_>,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let written = self.call(method, target.url(&[("fieldManager", COMPONENT)])?, Some((content_type, body))).await;
        written.inspect_err(|error| self.count_failure(target.kind, error))
    }

    /// `None` if the object does not exist.
    pub async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error> {
        match self.call(Method::GET, target.url(&[])?, None).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            result => result.map(Some),
        }
    }

    /// `None` unless the object still exists with this uid.
    pub async fn get_same(&self, id: &Id) -> Result<Option<Value>, Error> {
        Ok(self.get(Target::of(id)).await?.filter(|object| object["metadata"]["uid"] == *id.uid))
    }

    pub async fn create(&self, collection: Target<'_>, object: &Value) -> Result<Value, Error> {
        self.write(Method::POST, collection, "application/json", object).await
    }

    /// Runs all of admission and validation, and stores nothing.
    pub async fn try_pod(&self, namespace: &str, pod: &Value) -> Result<Value, Error> {
        let url = Target::all(Kind::Pod, namespace).url(&[
            ("dryRun", "All"),
            ("fieldValidation", "Ignore"),
            ("fieldManager", COMPONENT),
        ])?;
        self.call(Method::POST, url, Some(("application/json", pod))).await
    }

    /// Fails with 409 unless `object` has the current resourceVersion.
    pub async fn replace(&self, target: Target<'_>, object: &Value) -> Result<Value, Error> {
        self.write(Method::PUT, target, "application/json", object).await
    }

    /// A `metadata.uid` or `metadata.resourceVersion` in the patch acts as a precondition.
    pub async fn merge(&self, target: Target<'_>, patch: &Value) -> Result<Value, Error> {
        self.write(Method::PATCH, target, "application/merge-patch+json", patch).await
    }

    /// A server-side apply, which creates the object if there is none.
    pub async fn apply(&self, target: Target<'_>, object: &Value) -> Result<Value, Error> {
        self.write(Method::PATCH, target, "application/apply-patch+yaml", object).await
    }

    /// Merges lists by their keys. Only for built-in kinds.
    pub async fn merge_lists(&self, target: Target<'_>, patch: &Value) -> Result<Value, Error> {
        self.write(Method::PATCH, target, "application/strategic-merge-patch+json", patch).await
    }

    /// Deletes exactly this version of this object. Propagation is in the background: in the foreground,
    /// an EphemeralRunner's pod would be killed before ARC's finalizer has asked whether it has a job.
    pub async fn delete(&self, id: &Id, version: &str) -> Result<(), Error> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": {"uid": id.uid, "resourceVersion": version}});
        self.delete_with(id, &options).await
    }

    /// Deletes this object, whatever has been written to it since it was read.
    pub async fn delete_any_version(&self, id: &Id) -> Result<(), Error> {
        self.delete_with(id, &json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": id.uid}}))
            .await
    }

    async fn delete_with(&self, id: &Id, options: &Value) -> Result<(), Error> {
        let deleted = self.fetch(Method::DELETE, Target::of(id).url(&[])?, Some(("application/json", options))).await;
        deleted.map(drop).inspect_err(|error| self.count_failure(id.kind, error))
    }
}

async fn read(response: Response<Body>) -> Result<bytes::Bytes, Error> {
    response
        .into_body()
        .collect()
        .await
        .map(http_body_util::Collected::to_bytes)
        .map_err(|error| Error::transport(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        let url = |name| Target::named(Kind::Job, "ci", name).url(&[("a", "b=c"), ("empty", "")]).ok();
        assert_eq!(url("../secrets/a?b").unwrap(), "/apis/batch/v1/namespaces/ci/jobs/..%2Fsecrets%2Fa%3Fb?a=b%3Dc");
        assert_eq!((url(".."), url("")), (None, None));
    }
}
