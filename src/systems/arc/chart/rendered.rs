//! What the chart makes of some values, and the way from each of its fields back to a value.

use serde_json::Value;

use super::values::{Install, Mode};
use crate::model::field::{FieldPath, Step};
use crate::model::json::Json;
use crate::model::kind::Kind;

#[derive(Debug, Default)]
pub struct Rendered {
    pub object: Value,
    /// The kinds and names of the objects that the chart creates for the scale set to use.
    pub creates: Vec<(&'static str, String)>,
    origins: Vec<Origin>,
}

#[derive(Debug)]
struct Origin {
    in_object: FieldPath,
    in_values: FieldPath,
    /// The value is copied whole. Otherwise it only causes the chart to write something of its own.
    is_copy: bool,
}

impl Rendered {
    pub const KIND: Kind = Kind::AutoscalingRunnerSet;

    /// An object that no chart has made.
    pub fn of_object(object: Value) -> Self {
        Self { object, ..Self::default() }
    }

    /// The value behind a field of the object, and whether the field is a copy of it.
    pub fn origin(&self, field: &FieldPath) -> (FieldPath, bool) {
        let origins = self.origins.iter().filter(|origin| field.0.starts_with(&origin.in_object.0));
        match origins.max_by_key(|origin| origin.in_object.0.len()) {
            Some(origin) if origin.is_copy => (origin.in_values.join(&field.0[origin.in_object.0.len()..]), true),
            Some(origin) => (origin.in_values.clone(), false),
            None => (FieldPath::default(), false),
        }
    }

    /// The value that makes the chart add an entry of the very name that is written at `field`.
    pub fn adds_namesake(&self, field: &FieldPath) -> Option<FieldPath> {
        let name = field.find(&self.object).filter(|_| field.0.last() == Some(&Step::Key("name".to_owned())))?;
        let lists: &[&str] = match field.0.iter().rev().nth(2)? {
            Step::Key(list) if list == "volumes" => &["volumes"],
            Step::Key(list) if list == "containers" || list == "initContainers" => &["containers", "initContainers"],
            _ => return None,
        };
        let pod = FieldPath::parse("spec.template.spec");
        lists.iter().find_map(|list| {
            let items = pod.key(list).find(&self.object)?.items().iter().enumerate();
            let namesakes = items.filter(|(_, item)| item["name"] == *name);
            let mut origins = namesakes.map(|(index, _)| self.origin(&pod.key(list).index(index)));
            origins.find(|(_, is_copy)| !is_copy).map(|(cause, _)| cause)
        })
    }

    pub(super) fn trace(&mut self, in_object: &str, in_values: &str, is_copy: bool) {
        let (in_object, in_values) = (FieldPath::parse(in_object), FieldPath::parse(in_values));
        self.origins.push(Origin { in_object, in_values, is_copy });
    }
}

/// One rendering, while it is under way.
pub(super) struct Chart<'a> {
    pub values: &'a Value,
    pub install: &'a Install<'a>,
    pub mode: Mode,
    pub name: String,
    pub out: Rendered,
}

impl Chart<'_> {
    pub(super) fn since(&self, minor: u32) -> bool {
        self.install.version.is_at_least(minor, 0)
    }

    pub(super) fn create(&mut self, kind: &'static str, suffix: &str) -> Value {
        let name = format!("{}-gha-rs-{suffix}", self.name);
        self.out.creates.push((kind, name.clone()));
        name.into()
    }
}
