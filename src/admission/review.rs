//! The AdmissionReview request. Its objects stay unparsed until it is known what they are.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::config::Config;
use crate::kind::Kind;
use crate::text;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the body is not an AdmissionReview: {0}")]
    Json(String),
    #[error("the body is not an AdmissionReview: its kind is {0}")]
    OtherKind(String),
    #[error("the body is not an AdmissionReview: it has no \"request\"")]
    NoRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Envelope<'a> {
    #[serde(borrow)]
    api_version: Option<Cow<'a, str>>,
    #[serde(borrow)]
    kind: Option<Cow<'a, str>>,
    #[serde(borrow)]
    request: Option<Review<'a>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a request object")]
pub struct Review<'a> {
    pub uid: String,
    kind: GroupKind,
    pub operation: Operation,
    pub name: Option<String>,
    pub namespace: Option<String>,
    sub_resource: Option<String>,
    dry_run: Option<bool>,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    /// The answer must be in the version of the question.
    #[serde(skip)]
    pub beta: bool,
}

#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with group, version and kind")]
struct GroupKind {
    group: Option<String>,
    kind: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Error> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let body = std::str::from_utf8(body).map_err(|error| Error::Json(format!("it is not UTF-8: {error}")))?;
        let envelope: Envelope<'a> = serde_json::from_str(body).map_err(|error| {
            // Parsed again only to learn the path, which is too slow for every review.
            let traced =
                serde_path_to_error::deserialize::<_, Envelope<'a>>(&mut serde_json::Deserializer::from_str(body));
            Error::Json(text::excerpt(
                &traced.err().filter(|_| error.is_data()).map_or(error.to_string(), |traced| traced.to_string()),
                300,
            ))
        })?;
        if let Some(kind) = envelope.kind.filter(|kind| kind != "AdmissionReview") {
            return Err(Error::OtherKind(text::quote(&kind)));
        }
        let beta = envelope.api_version.as_deref() == Some("admission.k8s.io/v1beta1");
        envelope.request.map(|review| Self { beta, ..review }).ok_or(Error::NoRequest)
    }

    pub fn kind(&self) -> Option<Kind> {
        Kind::find(self.kind.group.as_deref(), &self.kind.kind)
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    /// The kind, if this request is one that we judge at all.
    pub fn in_scope(&self, config: &Config) -> Option<Kind> {
        let kind = self.kind()?;
        let hooked = self.operation == Operation::Create || (self.operation == Operation::Update && kind != Kind::Pod);
        let covered =
            self.namespace.as_deref().is_none_or(|namespace| namespace.is_empty() || config.covers(namespace));
        (hooked && covered && self.sub_resource.as_deref().is_none_or(str::is_empty)).then_some(kind)
    }
}
