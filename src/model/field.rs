//! Paths to fields, and their translation from a pod to the object that a person wrote.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use crate::model::text;

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// The place of a field, shown as `spec.containers[0].resources.limits[example.com/gpu]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// Reads the notation that this type and the API server print.
    pub fn parse(mut rest: &str) -> Self {
        let mut steps = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let (key, after) = inside.split_once(']').unwrap_or((inside, ""));
                steps.push(key.parse().map_or_else(|_| Step::Key(key.to_owned()), Step::Index));
                rest = after;
            } else {
                let (key, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                if !key.is_empty() {
                    steps.push(Step::Key(key.to_owned()));
                }
                rest = after.strip_prefix('.').unwrap_or(after);
            }
        }
        Self(steps)
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(&[Step::Key(key.to_owned())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(&[Step::Index(index)])
    }

    pub fn join(&self, steps: &[Step]) -> Self {
        Self([&self.0, steps].concat())
    }

    /// The same path with every list position set to 0.
    pub fn without_positions(&self) -> Self {
        let blank = |step: &Step| if matches!(step, Step::Index(_)) { Step::Index(0) } else { step.clone() };
        Self(self.0.iter().map(blank).collect())
    }

    /// The value at this path.
    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            (1..=100).contains(&key.len()) && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
        };
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if !is_word(key) => write!(f, "[{}]", text::plain(&text::cut(key, 320)))?,
                Step::Key(key) if position == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// Where the parts of a pod came from in the user's object. Empty when the object is the pod.
#[derive(Clone, Debug, Default)]
pub struct Origins(HashMap<Vec<Step>, FieldPath>);

impl Origins {
    /// For a pod whose `metadata` and `spec` lie under `root`.
    pub fn under(root: &FieldPath) -> Self {
        let mut origins = Self::default();
        origins.add(FieldPath::default(), root.clone());
        origins
    }

    pub fn add(&mut self, in_pod: FieldPath, in_object: FieldPath) {
        self.0.insert(in_pod.0, in_object);
    }

    /// The user's path for a path in the pod, by the longest known prefix.
    pub fn of(&self, in_pod: &FieldPath) -> FieldPath {
        (0..=in_pod.0.len())
            .rev()
            .find_map(|len| self.0.get(&in_pod.0[..len]).map(|origin| origin.join(&in_pod.0[len..])))
            .unwrap_or_else(|| in_pod.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_what_it_parses() {
        for path in ["spec.containers[0].resources.limits[example.com/gpu]", "spec.resources.limits.memory", ""] {
            assert_eq!(FieldPath::parse(path).to_string(), path);
        }
    }

    #[test]
    fn the_longest_prefix_decides_the_origin() {
        let mut origins = Origins::under(&FieldPath::parse("spec.template"));
        origins.add(FieldPath::parse("spec.containers[1]"), FieldPath::parse("spec.sidecars[0]"));
        let origin = |path| origins.of(&FieldPath::parse(path)).to_string();
        assert_eq!(origin("spec.containers[1].name"), "spec.sidecars[0].name");
        assert_eq!(origin("spec.containers[0].name"), "spec.template.spec.containers[0].name");
    }
}
