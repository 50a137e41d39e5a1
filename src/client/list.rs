//! Listing and watching, one object at a time so that a caller can trim each before the next is parsed.

use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::{Api, Error, TIMEOUT, Target};
use crate::model::json::Json;
use crate::model::kind::Kind;

const PAGE: &str = "200";
/// The server ends each watch after this long. A connection that died in silence is noticed soon after.
const WATCH_SECONDS: u64 = 240;
/// The server sends a bookmark about once a minute on cached kinds, but none for Events.
const WATCH_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 20);

/// A set of objects. Empty strings select everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub kind: Kind,
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Query {
    pub fn new(kind: Kind, namespace: &str, labels: &str, fields: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), labels: labels.to_owned(), fields: fields.to_owned() }
    }

    fn url(&self, api_version: &str, more: &[(&str, &str)]) -> Result<String, Error> {
        let selectors = [("labelSelector", self.labels.as_str()), ("fieldSelector", self.fields.as_str())];
        Target::all(self.kind, &self.namespace).through(api_version).url(&[&selectors, more].concat())
    }
}

/// Where a watch goes on from.
#[derive(Debug)]
pub struct Cursor {
    api_version: String,
    version: String,
}

#[derive(Debug)]
pub enum Change {
    Put(Value),
    Deleted(Value),
}

pub struct Watch<'a> {
    body: Body,
    buffer: Vec<u8>,
    cursor: &'a mut Cursor,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Api {
    /// Visits every object. Fails with 404 if the kind is not installed.
    pub async fn list(&self, query: &Query, mut visit: impl FnMut(Value)) -> Result<Cursor, Error> {
        match (self.list_version(query, query.kind.api_version(), &mut visit).await, query.kind.older_version()) {
            (Err(error), Some(older)) if error.code() == Some(404) => {
                self.list_version(query, format!("{}/{older}", query.kind.group()), &mut visit).await
            }
            (result, _) => result,
        }
    }

    async fn list_version(
        &self,
        query: &Query,
        api_version: String,
        visit: &mut impl FnMut(Value),
    ) -> Result<Cursor, Error> {
        let mut next = String::new();
        loop {
            let body = self
                .fetch(Method::GET, query.url(&api_version, &[("limit", PAGE), ("continue", &next)])?, None)
                .await?;
            let page: Page<'_> = serde_json::from_slice(&body).map_err(|error| Error::transport(&error))?;
            // An object that is nested too deeply to parse must not hide the others.
            page.items.iter().flatten().filter_map(|item| serde_json::from_str(item.get()).ok()).for_each(&mut *visit);
            next = page.metadata["continue"].owned();
            if next.is_empty() {
                return Ok(Cursor { api_version, version: page.metadata["resourceVersion"].owned() });
            }
        }
    }

    /// Starts a watch, which moves `cursor` along.
    pub async fn watch<'a>(&self, query: &Query, cursor: &'a mut Cursor) -> Result<Watch<'a>, Error> {
        let seconds = WATCH_SECONDS.to_string();
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", &cursor.version),
        ];
        let opened = self.open(Method::GET, query.url(&cursor.api_version, &options)?, None);
        let response = tokio::time::timeout(TIMEOUT, opened).await.map_err(|_| Error::Timeout)??;
        Ok(Watch { body: response.into_body(), buffer: Vec::new(), cursor })
    }
}

impl Watch<'_> {
    /// The next change, or `None` when the server has ended the watch. Fails with 410 once the cursor is too old.
    pub async fn next(&mut self) -> Result<Option<Change>, Error> {
        while let Some(line) = self.line().await? {
            let Ok(mut event) = serde_json::from_slice::<Value>(&line) else { continue };
            let object = event.get_mut("object").map(Value::take).unwrap_or_default();
            if event["type"] == "ERROR" {
                let code = object["code"].as_u64().and_then(|code| u16::try_from(code).ok());
                return Err(Error::from_status(code.unwrap_or(500), &object));
            }
            if let Some(version) = object["metadata"]["resourceVersion"].as_str() {
                version.clone_into(&mut self.cursor.version);
            }
            match event["type"].text() {
                "ADDED" | "MODIFIED" => return Ok(Some(Change::Put(object))),
                "DELETED" => return Ok(Some(Change::Deleted(object))),
                _ => {}
            }
        }
        Ok(None)
    }

    async fn line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let rest = self.buffer.split_off(searched + end + 1);
                return Ok(Some(std::mem::replace(&mut self.buffer, rest)));
            }
            searched = self.buffer.len();
            let Some(frame) =
                tokio::time::timeout(WATCH_SILENCE, self.body.frame()).await.map_err(|_| Error::Timeout)?
            else {
                return Ok(None);
            };
            if let Some(data) = frame.map_err(|error| Error::transport(&error))?.data_ref() {
                self.buffer.extend_from_slice(data);
            }
        }
    }
}
