//! Trees made of other trees, as Helm and kustomize make them. Every value keeps its place.

use serde_json::Value;

use super::node::{Data, Entry};
use super::{Node, Span};
use crate::model::field::{FieldPath, Step};

/// The longest list that a path may extend with empty entries.
const MAX_PADDING: usize = 1000;

impl Node {
    pub fn scalar(span: &Span, value: Value) -> Self {
        Self { span: span.clone(), data: Data::Scalar(value), has_anchor: false }
    }

    pub fn map(span: &Span, entries: Vec<Entry>) -> Self {
        Self { span: span.clone(), data: Data::Map(entries.into()), has_anchor: false }
    }

    pub fn list(span: &Span, items: Vec<Self>) -> Self {
        Self { span: span.clone(), data: Data::List(items.into()), has_anchor: false }
    }

    /// The same tree at other offsets.
    pub fn relocated(&self, place: &impl Fn(&Span) -> Span) -> Self {
        let entry = |entry: &Entry| Entry {
            key: entry.key.clone(),
            key_span: place(&entry.key_span),
            value: entry.value.relocated(place),
            replaces: entry.replaces.as_ref().map(|(span, by)| (place(span), *by)),
        };
        let data = match &self.data {
            Data::Scalar(_) => self.data.clone(),
            Data::List(items) => Data::List(items.iter().map(|item| item.relocated(place)).collect()),
            Data::Map(entries) => Data::Map(entries.iter().map(entry).collect()),
        };
        Self { span: place(&self.span), data, has_anchor: self.has_anchor }
    }

    /// `upper` laid over this, as Helm lays values over each other: maps merge, and all else is replaced.
    pub fn layered(&self, upper: &Self) -> Self {
        if !self.is_map() || !upper.is_map() {
            return upper.clone();
        }
        self.combined(upper, |below, above| {
            Some(below.map_or_else(|| above.value.clone(), |below| below.layered(&above.value)))
        })
    }

    /// The entries of two maps. `combine` gives the value for each entry of `upper`, or `None` to remove it.
    pub fn combined(&self, upper: &Self, mut combine: impl FnMut(Option<&Self>, &Entry) -> Option<Self>) -> Self {
        let mut below: std::collections::HashMap<&str, &Self> =
            self.entries().iter().map(|entry| (entry.key.as_str(), &entry.value)).collect();
        let above = upper.entries().iter().filter_map(|entry| {
            let value = combine(below.remove(entry.key.as_str()), entry)?;
            Some(Entry { value, ..entry.clone() })
        });
        let mut entries: Vec<Entry> = above.collect();
        entries.extend(self.entries().iter().filter(|entry| below.contains_key(entry.key.as_str())).cloned());
        Self { has_anchor: self.has_anchor || upper.has_anchor, ..Self::map(&upper.span, entries) }
    }

    /// This tree with `value` below these keys, which are joined by dots.
    pub fn with_at(&self, keys: &str, value: Self) -> Self {
        let written = value.span.clone();
        self.with(&FieldPath::parse(keys).0, Some(value), &written)
    }

    /// This tree with each scalar replaced by what `change` makes of it.
    pub fn with_scalars(&self, change: &impl Fn(&Self) -> Self) -> Self {
        let entry = |entry: &Entry| Entry { value: entry.value.with_scalars(change), ..entry.clone() };
        let data = match &self.data {
            Data::Scalar(_) => return change(self),
            Data::List(items) => Data::List(items.iter().map(|item| item.with_scalars(change)).collect()),
            Data::Map(entries) => Data::Map(entries.iter().map(entry).collect()),
        };
        Self { span: self.span.clone(), data, has_anchor: self.has_anchor }
    }

    /// This tree with `value` at `path`, or with nothing there. Keys that have to be added get the place `written`.
    pub fn with(&self, path: &[Step], value: Option<Self>, written: &Span) -> Self {
        let empty = || Self::scalar(written, Value::Null);
        let Some((step, rest)) = path.split_first() else { return value.unwrap_or_else(empty) };
        let changed = |old: Option<&Self>| match old {
            _ if rest.is_empty() => value,
            None if value.is_none() => None,
            old => Some(old.cloned().unwrap_or_else(empty).with(rest, value, written)),
        };
        let node = match step {
            Step::Key(key) => {
                let mut entries = self.entries().to_vec();
                match (entries.iter().position(|entry| entry.key == *key), changed(self.get(key))) {
                    (Some(at), Some(value)) => entries[at].value = value,
                    (Some(at), None) => _ = entries.remove(at),
                    (None, Some(value)) => {
                        entries.push(Entry { key: key.clone(), key_span: written.clone(), value, replaces: None });
                    }
                    (None, None) => return self.clone(),
                }
                Self::map(&self.span, entries)
            }
            Step::Index(index) => {
                let mut items = self.items().to_vec();
                match changed(items.get(*index)) {
                    Some(value) if *index <= items.len().max(MAX_PADDING) => {
                        items.resize_with(items.len().max(index + 1), empty);
                        items[*index] = value;
                    }
                    None if *index < items.len() => _ = items.remove(*index),
                    _ => return self.clone(),
                }
                Self::list(&self.span, items)
            }
        };
        Self { has_anchor: self.has_anchor, ..node }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::documents;

    fn node(text: &str) -> Node {
        documents::read(text).next().unwrap().unwrap()
    }

    #[test]
    fn maps_merge_and_lists_are_replaced() {
        let merged = node("{a: {b: 1, c: [1, 2]}, d: 1}").layered(&node("{a: {c: [3]}, d: null}"));
        assert_eq!(merged.to_value(), json!({"a": {"b": 1, "c": [3]}, "d": null}));
    }

    #[test]
    fn a_path_is_made_as_far_as_it_is_missing() {
        let with = |path, value: Option<&str>| {
            node("{a: [{b: 1}]}").with(&FieldPath::parse(path).0, value.map(node), &(0..0)).to_value()
        };
        assert_eq!(with("a[0].c.d", Some("2")), json!({"a": [{"b": 1, "c": {"d": 2}}]}));
        assert_eq!(with("a[1]", Some("2")), json!({"a": [{"b": 1}, 2]}));
        assert_eq!(with("a[0].b", None), json!({"a": [{}]}));
        for (path, value) in [("x.y", None), ("a[99999999]", Some("2"))] {
            assert_eq!(with(path, value), json!({"a": [{"b": 1}]}));
        }
    }
}
