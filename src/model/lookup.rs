//! Look-ups as data: rules ask about other objects and judge the answers, and `lookup/` only resolves them.
//!
//! A rule runs twice. The first time nothing is known, and [`Lookups`] notes what it asks. The second time it gets the answers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Map, Value, json};

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod::Syntax;
use crate::model::text::quote;

/// Questions noted for one object. It bounds the search for repeats.
const MOST_QUESTIONS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// A class, or an object in the namespace of the one under review. Of its data, only the keys are kept.
    Named(Kind, String),
    /// A ConfigMap in that namespace, with its values.
    Content(String),
    /// The objects of this name in all namespaces.
    Namesakes(Kind, String),
    /// The objects in all namespaces that match this label selector.
    Labelled(Kind, &'static str),
}

impl Lookup {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Named(kind, _) | Self::Namesakes(kind, _) | Self::Labelled(kind, _) => *kind,
            Self::Content(_) => Kind::ConfigMap,
        }
    }

    /// What a rule may read of an object that was found. A Secret's values go no further, nor do the annotations that can repeat them.
    pub fn trim(&self, object: &Value) -> Value {
        let entries =
            ["data", "binaryData", "stringData"].iter().filter_map(|field| object[field].as_object()).flatten();
        let value = |value: &Value| if matches!(self, Self::Content(_)) { value.clone() } else { Value::Null };
        let data: Map<String, Value> = entries.map(|(key, text)| (key.clone(), value(text))).collect();
        let metadata =
            ["name", "namespace", "labels", "deletionTimestamp"].map(|key| (key, object["metadata"][key].clone()));
        let spec = if matches!(self, Self::Named(..) | Self::Content(_)) { &Value::Null } else { &object["spec"] };
        json!({"metadata": Value::from_iter(metadata), "data": data, "spec": spec})
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(_, name) | Self::Content(name) => f.write_str(name),
            Self::Namesakes(kind, _) | Self::Labelled(kind, _) => write!(f, "{} in all namespaces", kind.plural()),
        }
    }
}

/// The answers. A look-up with no entry is unknown, and one with an empty list found nothing.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// That of the object under review. Empty if it is not known.
    pub namespace: String,
    pub objects: BTreeMap<Lookup, Vec<Value>>,
}

/// What is known of one object.
#[derive(Clone, Copy, Debug)]
pub enum Presence<'a> {
    Unknown,
    Absent,
    Present(&'a Value),
}

/// What a rule asks its questions of.
pub struct Lookups<'a> {
    found: &'a Found,
    asked: RefCell<Vec<Lookup>>,
}

impl<'a> Lookups<'a> {
    pub fn new(found: &'a Found) -> Self {
        Self { found, asked: RefCell::default() }
    }

    /// The questions that `rules` ask, in their order.
    pub fn asked_by(rules: impl FnOnce(&Lookups<'_>)) -> Vec<Lookup> {
        let nothing = Found::default();
        let lookups = Lookups::new(&nothing);
        rules(&lookups);
        lookups.asked.into_inner()
    }

    pub fn namespace(&self) -> &'a str {
        &self.found.namespace
    }

    /// The objects that match, or `None` if that is not known.
    pub fn all(&self, lookup: Lookup) -> Option<&'a [Value]> {
        let answer = self.found.objects.get(&lookup);
        let mut asked = self.asked.borrow_mut();
        if answer.is_none() && asked.len() < MOST_QUESTIONS && !asked.contains(&lookup) {
            asked.push(lookup);
        }
        answer.map(Vec::as_slice)
    }

    pub fn named(&self, kind: Kind, name: &str) -> Presence<'a> {
        self.one(name, |name| Lookup::Named(kind, name))
    }

    pub fn content(&self, config_map: &str) -> Presence<'a> {
        self.one(config_map, Lookup::Content)
    }

    /// A name that no object can have is another rule's business, or a variable.
    fn one(&self, name: &str, lookup: impl FnOnce(String) -> Lookup) -> Presence<'a> {
        if !Syntax::DnsSubdomain.accepts(name) {
            return Presence::Unknown;
        }
        match self.all(lookup(name.to_owned())) {
            None => Presence::Unknown,
            Some([]) => Presence::Absent,
            Some([object, ..]) => Presence::Present(object),
        }
    }
}

impl Rule {
    /// The rule for a missing object of this kind, or a missing key in it.
    pub fn of_missing(kind: Kind) -> Self {
        match kind {
            Kind::Secret => Self::MissingSecret,
            Kind::PersistentVolumeClaim => Self::MissingClaim,
            Kind::StorageClass => Self::MissingStorageClass,
            _ => Self::MissingConfigMap,
        }
    }
}

/// The finding for an object that `field` names and that does not exist.
pub fn missing(kind: Kind, name: &str, field: FieldPath) -> Finding {
    let fix = if kind.is_class() { "create it, or name another" } else { "create it in this namespace" };
    Finding::new(Rule::of_missing(kind), field, format!("{} {} does not exist", kind.name(), quote(name)), fix)
}

/// The keys of a ConfigMap or Secret that was found.
pub fn keys(object: &Value) -> impl Iterator<Item = &str> + Clone {
    object["data"].as_object().into_iter().flat_map(|data| data.iter().map(|(key, _)| key.as_str()))
}

pub fn has_key(object: &Value, key: &str) -> bool {
    object["data"].get(key).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_keeps_only_its_keys() {
        let secret = json!({
            "metadata": {"name": "a", "annotations": {"last-applied": "hunter2"}},
            "data": {"a": "hunter2"}, "stringData": {"b": "hunter2"},
        });
        let trimmed = Lookup::Named(Kind::Secret, "a".to_owned()).trim(&secret);
        assert_eq!(keys(&trimmed).collect::<Vec<_>>(), ["a", "b"]);
        assert!(!trimmed.to_string().contains("hunter2"));
    }

    #[test]
    fn each_question_is_noted_once_and_impossible_names_never() {
        let asked = Lookups::asked_by(|lookups| {
            for name in ["b", "a", "b", "$(params.name)", ""] {
                lookups.named(Kind::Secret, name);
            }
        });
        assert_eq!(asked, ["b", "a"].map(|name| Lookup::Named(Kind::Secret, name.to_owned())));
    }
}
