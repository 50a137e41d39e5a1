//! A document's tree, in which every key and value knows its place.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::model::field::{FieldPath, Step};

/// Bytes of a text, or offsets in the files of one run.
pub type Span = Range<usize>;

/// Cheap to clone: an alias shares the tree of its anchor.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub data: Data,
    /// This node, or one within it, carries an anchor.
    pub has_anchor: bool,
}

#[derive(Clone, Debug)]
pub enum Data {
    Scalar(Value),
    List(Arc<[Node]>),
    /// In the order written, each key once.
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
    /// An earlier key of this name whose value is lost, and what replaced it.
    pub replaces: Option<(Span, Replacement)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    RepeatedKey,
    /// To kubectl, a `<<` overrides the keys above it.
    Merge,
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        if let Data::Map(entries) = &self.data { entries } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Data::List(items) = &self.data { items } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The string under `key`, unless it is empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::Scalar(Value::String(text)) = &self.data { Some(text) } else { None }
    }

    /// A string, or a number as text.
    pub fn scalar_text(&self) -> Option<String> {
        match &self.data {
            Data::Scalar(Value::Number(number)) => Some(number.to_string()),
            _ => self.as_str().map(str::to_owned),
        }
    }

    /// The node below these keys, which are joined by dots.
    pub fn at(&self, keys: &str) -> Option<&Self> {
        keys.split('.').try_fold(self, |node, key| node.get(key))
    }

    pub fn list_at(&self, keys: &str) -> &[Self] {
        self.at(keys).map_or(&[], Self::items)
    }

    pub fn find(&self, path: &FieldPath) -> Option<&Self> {
        path.0.iter().try_fold(self, |node, step| match step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.items().get(*index),
        })
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Scalar(Value::Null))
    }

    /// The JSON that kubectl would send.
    pub fn to_value(&self) -> Value {
        match &self.data {
            Data::Scalar(value) => value.clone(),
            Data::List(items) => items.iter().map(Self::to_value).collect(),
            Data::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_value())).collect(),
        }
    }

    /// About how many bytes of memory the tree takes, with its aliases written out.
    pub fn weight(&self) -> usize {
        let of_entries = self.entries().iter().map(|entry| size_of::<Entry>() + entry.key.len() + entry.value.weight());
        let below: usize = of_entries.chain(self.items().iter().map(Self::weight)).sum();
        size_of::<Self>() + self.as_str().map_or(0, str::len) + below
    }

    pub fn is_true(&self) -> bool {
        matches!(self.data, Data::Scalar(Value::Bool(true)))
    }

    pub fn is_false(&self) -> bool {
        matches!(self.data, Data::Scalar(Value::Bool(false)))
    }

    /// The string below these keys, unless it is empty.
    pub fn text_at(&self, keys: &str) -> Option<&str> {
        self.at(keys)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn entries_at(&self, keys: &str) -> &[Entry] {
        self.at(keys).map_or(&[], Self::entries)
    }

    /// What to underline for `path`: a scalar itself, else the key that leads to it, else the nearest thing written.
    pub fn locate(&self, path: &FieldPath) -> Span {
        let (mut node, mut heading) = (self, self.heading());
        for step in &path.0 {
            let next = match step {
                Step::Key(key) => node.entry(key).map(|entry| (&entry.value, entry.key_span.clone())),
                Step::Index(index) => node.items().get(*index).map(|item| (item, item.heading())),
            };
            let Some(next) = next else { return heading };
            (node, heading) = next;
        }
        if matches!(node.data, Data::Scalar(_)) && !node.is_null() { node.span.clone() } else { heading }
    }

    /// What stands for a node that has no key: its own first key, if it is a map.
    pub fn heading(&self) -> Span {
        let own = self.entries().iter().find(|entry| self.span.contains(&entry.key_span.start));
        own.map_or(&self.span, |entry| &entry.key_span).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::documents;

    #[test]
    fn locates_a_value_or_the_nearest_thing_written() {
        let text = "base: &base {image: 'x y'}\nspec:\n  empty:\n  list:\n  - <<: *base\n    name: a # note\n";
        let root = documents::read(text).next().unwrap().unwrap();
        let marked = |path| &text[root.locate(&FieldPath::parse(path))];
        assert_eq!(marked("spec.list[0].name"), "a");
        assert_eq!(marked("spec.list[0].image"), "'x y'");
        assert_eq!(marked("spec.list[0].command"), "name");
        assert_eq!(marked("spec.list[7].name"), "list");
        assert_eq!(marked("spec.empty"), "empty");
        assert_eq!(marked("status"), "base");
    }
}
