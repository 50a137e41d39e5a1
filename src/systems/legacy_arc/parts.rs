//! Pieces of a pod under construction, each of which remembers where the user wrote it.

use serde_json::{Map, Value};

use crate::model::field::{FieldPath, Origins};
use crate::model::json::Json;

/// A list entry, or the whole spec.
#[derive(Debug, Default)]
pub struct Part {
    pub json: Value,
    /// `None` for what ARC adds.
    pub origin: Option<FieldPath>,
    /// Fields that came from elsewhere in the user's object.
    borrowed: Vec<(FieldPath, FieldPath)>,
    /// Lists that are put together from several places.
    lists: Vec<(&'static str, Vec<Part>)>,
}

impl Part {
    pub fn written(json: Value, origin: FieldPath) -> Self {
        Self { json, origin: Some(origin), ..Self::default() }
    }

    pub fn added(json: Value) -> Self {
        Self { json, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        self.json["name"].text()
    }

    /// Where the user wrote this part's field `key`.
    pub fn field(&self, key: &str) -> Option<FieldPath> {
        self.origin.as_ref().map(|origin| origin.key(key))
    }

    /// Moves out the entries of the list at `key`.
    pub fn take_list(&mut self, key: &str) -> Vec<Part> {
        let origin = self.field(key).unwrap_or_default();
        let items = self.json.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        items.into_iter().enumerate().map(|(index, item)| Self::written(item, origin.index(index))).collect()
    }

    /// The list at `key`, open for more entries.
    pub fn list(&mut self, key: &'static str) -> &mut Vec<Part> {
        let at = self.lists.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            let own = self.take_list(key);
            self.lists.push((key, own));
            self.lists.len() - 1
        });
        &mut self.lists[at].1
    }

    /// Sets the dotted `path` to the value at `from` in `source`, if there is one. Unless `always`, only where it is empty.
    pub fn borrow(&mut self, path: &str, source: &Part, from: &str, always: bool) {
        let is_empty = |value: &Value| {
            *value == "" || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
        };
        let (in_part, from) = (FieldPath::parse(path), FieldPath::parse(from));
        let Some(value) = from.find(&source.json).filter(|value| !is_empty(value)) else { return };
        if !always && in_part.find(&self.json).is_some_and(|own| !is_empty(own)) {
            return;
        }
        let slot = path.split('.').try_fold(&mut self.json, |parent, key| {
            Some(parent.as_object_mut()?.entry(key).or_insert_with(|| Map::new().into()))
        });
        if let Some(slot) = slot {
            *slot = value.clone();
            self.borrowed.push((in_part, source.origin.clone().unwrap_or_default().join(&from.0)));
        }
    }

    /// The finished JSON. `at` is its place in the pod.
    pub fn finish(mut self, at: &FieldPath, origins: &mut Origins) -> Value {
        if let Some(origin) = self.origin {
            origins.add(at.clone(), origin);
        }
        for (path, origin) in self.borrowed {
            origins.add(at.join(&path.0), origin);
        }
        for (key, parts) in self.lists {
            let at = at.key(key);
            let items =
                parts.into_iter().enumerate().map(|(index, part)| part.finish(&at.index(index), origins)).collect();
            if let Some(fields) = self.json.as_object_mut() {
                fields.insert(key.to_owned(), items);
            }
        }
        self.json
    }
}
