//! The GET requests of the OCI distribution protocol: a registry's challenge, its token service and its redirects.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use http::{Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt as _, Limited};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::model::text;

/// The largest answer that is read. A real manifest or config has a few kilobytes.
const BODY_LIMIT: usize = 4 << 20;
const REDIRECTS: usize = 5;
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*";

/// The proxy that leads to a server, if any.
pub type ProxyChooser = fn(&Uri) -> Result<Option<Uri>, &'static str>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    NotFound,
    Refused,
    Status(StatusCode),
    Unreachable(String),
    Unusable(String),
}

/// kube's client is an HTTPS client with the system's roots and with proxies, for one server at a time.
pub struct Distribution {
    proxy: ProxyChooser,
    clients: HashMap<String, kube::Client>,
    /// By a repository's URL, the last `Authorization` that it asked for.
    authorizations: HashMap<String, String>,
}

impl Distribution {
    pub fn new(proxy: ProxyChooser) -> Self {
        Self { proxy, clients: HashMap::new(), authorizations: HashMap::new() }
    }

    /// The JSON at `path` of a repository. `origin` is the registry's scheme and host.
    pub async fn get(
        &mut self,
        origin: &str,
        repository: &str,
        path: &str,
        login: Option<&(String, String)>,
    ) -> Result<Value, Error> {
        let base = format!("{origin}/v2/{repository}");
        let url = format!("{base}/{path}");
        let mut response = self.follow(&url, self.authorizations.get(&base).cloned()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = header_text(&response, &header::WWW_AUTHENTICATE).to_owned();
            let authorization = self.authorize(&challenge, origin, repository, login).await?;
            self.authorizations.insert(base, authorization.clone());
            response = self.follow(&url, Some(authorization)).await?;
        }
        let body = serde_json::from_slice::<Value>(response.body());
        let has_code = |codes: &[&str]| {
            let errors = body.as_ref().ok().and_then(|body| body["errors"].as_array());
            errors.into_iter().flatten().any(|error| codes.iter().any(|code| error["code"] == *code))
        };
        match response.status() {
            status if status.is_success() => body.map_err(|_| Error::Unusable("it is no JSON".to_owned())),
            // A bare 404 may come from any web server or proxy.
            status if status.is_client_error() && has_code(&["MANIFEST_UNKNOWN", "NAME_UNKNOWN", "NOT_FOUND"]) => {
                Err(Error::NotFound)
            }
            status => Err(failure(status)),
        }
    }

    async fn authorize(
        &mut self,
        challenge: &str,
        origin: &str,
        repository: &str,
        login: Option<&(String, String)>,
    ) -> Result<String, Error> {
        let basic =
            login.map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
        if !challenge.to_ascii_lowercase().starts_with("bearer") {
            return basic.ok_or(Error::Refused);
        }
        let is_safe = |realm: &&str| realm.starts_with("https://") || origin.starts_with("http://");
        let realm = parameter(challenge, "realm")
            .filter(is_safe)
            .ok_or_else(|| Error::Unusable("it names no token service with TLS".to_owned()))?;
        let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let service =
            parameter(challenge, "service").map(|service| format!("&service={}", encoded(service))).unwrap_or_default();
        let separator = if realm.contains('?') { '&' } else { '?' };
        let url = format!("{realm}{separator}scope={}{service}", encoded(&format!("repository:{repository}:pull")));
        let response = self.follow(&url, basic).await?;
        if !response.status().is_success() {
            return Err(failure(response.status()));
        }
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let token = body["token"].as_str().or(body["access_token"].as_str());
        token
            .map(|token| format!("Bearer {token}"))
            .ok_or_else(|| Error::Unusable("its token service gave no token".to_owned()))
    }

    /// Credentials go to the first server only, since a blob is often served by another.
    async fn follow(&mut self, url: &str, mut authorization: Option<String>) -> Result<Response<Bytes>, Error> {
        let mut url = url.to_owned();
        for _ in 0..=REDIRECTS {
            let uri: Uri =
                url.parse().map_err(|_| Error::Unusable("it leads to something that is no URL".to_owned()))?;
            let origin = format!(
                "{}://{}",
                uri.scheme_str().unwrap_or_default(),
                uri.authority().map_or("", |host| host.as_str())
            );
            let response = self.send(&origin, uri, authorization.as_deref()).await?;
            url = match header_text(&response, &header::LOCATION) {
                location if location.is_empty() || !response.status().is_redirection() => return Ok(response),
                location if location.starts_with('/') => format!("{origin}{location}"),
                location => location.to_owned(),
            };
            authorization.take_if(|_| !url.starts_with(&format!("{origin}/")));
        }
        Err(Error::Unusable("it redirects too often".to_owned()))
    }

    async fn send(&mut self, origin: &str, uri: Uri, authorization: Option<&str>) -> Result<Response<Bytes>, Error> {
        let unusable = |error: &dyn std::fmt::Display| Error::Unusable(text::excerpt(&error.to_string(), 200));
        if !self.clients.contains_key(origin) {
            let mut config = kube::Config::new(origin.parse().map_err(|error| unusable(&error))?);
            (config.proxy_url, config.default_retry) = ((self.proxy)(&uri).map_err(|error| unusable(&error))?, false);
            self.clients.insert(
                origin.to_owned(),
                kube::Client::try_from(config).map_err(|error| Error::Unreachable(root_cause(&error)))?,
            );
        }
        let user_agent = concat!("runner-gate/", env!("CARGO_PKG_VERSION"));
        let mut request = Request::get(uri).header(header::ACCEPT, ACCEPT).header(header::USER_AGENT, user_agent);
        if let Some(authorization) = authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.body(kube::client::Body::empty()).map_err(|error| unusable(&error))?;
        let response =
            self.clients[origin].send(request).await.map_err(|error| Error::Unreachable(root_cause(&error)))?;
        let (parts, body) = response.into_parts();
        let body = Limited::new(body, BODY_LIMIT).collect().await.map_err(|error| unusable(&error))?;
        Ok(Response::from_parts(parts, body.to_bytes()))
    }
}

fn failure(status: StatusCode) -> Error {
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        Error::Refused
    } else {
        Error::Status(status)
    }
}

fn header_text<'a>(response: &'a Response<Bytes>, name: &header::HeaderName) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A parameter of a challenge such as `Bearer realm="https://example.com/token",service=example.com`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}="))?;
    rest.strip_prefix('"').map_or_else(|| rest.split(',').next(), |quoted| quoted.split('"').next())
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    text::excerpt(&root.to_string(), 200)
}
