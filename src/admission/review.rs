//! The AdmissionReview request. Its objects stay unparsed until it is known what they are, but for the usual Pod.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::pod::Pod;
use crate::model::text;

/// The longest review whose Pod is parsed along with it. That is too short to hold too many maps.
const ONE_PASS_BYTES: usize = 64 << 10;
/// The answer repeats the uid, which the API server makes 36 bytes long.
const UID_BYTES: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the body is not an AdmissionReview: {0}")]
    Json(String),
    #[error("the body is not an AdmissionReview: its kind is {0}")]
    OtherKind(String),
    #[error("the body is not an AdmissionReview: it has no \"request\"")]
    NoRequest,
    #[error("the body is not an AdmissionReview: its uid is longer than {UID_BYTES} bytes")]
    LongUid,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Envelope<'a, O = &'a RawValue> {
    #[serde(borrow)]
    api_version: Option<Cow<'a, str>>,
    #[serde(borrow)]
    kind: Option<Cow<'a, str>>,
    #[serde(borrow)]
    request: Option<Review<'a, O>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a request object")]
pub struct Review<'a, O = Object<'a>> {
    pub uid: String,
    kind: GroupKind,
    pub operation: Operation,
    pub name: Option<String>,
    pub namespace: Option<String>,
    sub_resource: Option<String>,
    dry_run: Option<bool>,
    pub object: Option<O>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    /// The answer must be in the version of the question.
    #[serde(skip)]
    pub beta: bool,
}

#[derive(Debug)]
pub enum Object<'a> {
    Text(&'a RawValue),
    /// It has a container, and so a `spec`.
    Pod(Arc<Pod>),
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

impl<'a, O> Envelope<'a, O> {
    fn open(self, wrap: impl FnOnce(O) -> Object<'a>) -> Result<Review<'a>, Error> {
        if let Some(kind) = self.kind.filter(|kind| kind != "AdmissionReview") {
            return Err(Error::OtherKind(text::quote(&kind)));
        }
        let Review { uid, kind, operation, name, namespace, sub_resource, dry_run, object, old_object, .. } =
            self.request.ok_or(Error::NoRequest)?;
        if uid.len() > UID_BYTES {
            return Err(Error::LongUid);
        }
        let (object, beta) = (object.map(wrap), self.api_version.as_deref() == Some("admission.k8s.io/v1beta1"));
        Ok(Review { uid, kind, operation, name, namespace, sub_resource, dry_run, object, old_object, beta })
    }
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Error> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let body = std::str::from_utf8(body).map_err(|error| Error::Json(format!("it is not UTF-8: {error}")))?;
        if let Some(review) = Self::parse_with_pod(body) {
            return Ok(review);
        }
        let envelope: Envelope<'a> = serde_json::from_str(body).map_err(|error| {
            // Parsed again only to learn the path, which is too slow for every review.
            let traced =
                serde_path_to_error::deserialize::<_, Envelope<'a>>(&mut serde_json::Deserializer::from_str(body));
            Error::Json(text::excerpt(
                &traced.err().filter(|_| error.is_data()).map_or(error.to_string(), |traced| traced.to_string()),
                300,
            ))
        })?;
        envelope.open(Object::Text)
    }

    /// Nearly every review is of a well-formed Pod, and passing over its text twice would be a third of its cost.
    /// The API server names the kind first, so the opening says whether this is worth a try.
    fn parse_with_pod(body: &'a str) -> Option<Self> {
        if body.len() > ONE_PASS_BYTES || !body[..body.floor_char_boundary(300)].contains("\"Pod\"") {
            return None;
        }
        let review = serde_json::from_str::<Envelope<'a, Arc<Pod>>>(body).ok()?.open(Object::Pod).ok()?;
        let has_container = matches!(&review.object, Some(Object::Pod(pod)) if !pod.spec.containers.is_empty());
        (has_container && review.kind() == Some(Kind::Pod)).then_some(review)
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

/// The object without its `status` and `managedFields`, which can be most of it.
pub(super) fn parse_object(text: &str) -> Option<Value> {
    fn fields(text: &str) -> Option<std::collections::BTreeMap<String, &RawValue>> {
        serde_json::from_str(text).ok()
    }
    let parse = |(key, raw): (String, &RawValue)| Some((key, serde_json::from_str::<Value>(raw.get()).ok()?));
    let mut top = fields(text)?;
    let metadata = top.get("metadata").and_then(|raw| fields(raw.get()));
    top.retain(|key, _| key == "spec" || (key == "metadata" && metadata.is_none()));
    let mut object: serde_json::Map<String, Value> = top.into_iter().map(parse).collect::<Option<_>>()?;
    if let Some(mut metadata) = metadata {
        metadata.remove("managedFields");
        object.insert("metadata".to_owned(), Value::Object(metadata.into_iter().map(parse).collect::<Option<_>>()?));
    }
    Some(Value::Object(object))
}
