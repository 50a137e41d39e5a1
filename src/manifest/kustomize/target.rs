//! Which objects a patch is meant for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;

use regex::{Regex, RegexBuilder};

use super::variant::Variant;
use crate::manifest::Node;
use crate::manifest::selector::Selector;

const SPECIAL: [char; 14] = ['.', '*', '+', '?', '(', ')', '[', ']', '{', '}', '|', '^', '$', '\\'];

/// A regular expression that must match a whole text.
#[derive(Clone)]
pub enum Pattern {
    Any,
    Literal(String),
    /// With the text that every match starts with.
    Expression(String, Regex),
}

/// Expressions are costly to compile, and a component repeats its own in every overlay.
#[derive(Default)]
pub struct Patterns(HashMap<String, Option<Pattern>>);

impl Patterns {
    fn get(&mut self, text: Option<&str>) -> Option<Pattern> {
        let Some(text) = text else { return Some(Pattern::Any) };
        let Some(special) = text.find(SPECIAL) else { return Some(Pattern::Literal(text.to_owned())) };
        let compile = || {
            let mut start = if text.contains('|') { String::new() } else { text[..special].to_owned() };
            if text[special..].starts_with(['*', '?', '{']) {
                start.pop();
            }
            let expression = RegexBuilder::new(&format!("^(?:{text})$")).size_limit(1 << 18).build().ok()?;
            Some(Pattern::Expression(start, expression))
        };
        self.0.entry(text.to_owned()).or_insert_with(compile).clone()
    }
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(own) => own == text,
            Self::Expression(_, expression) => expression.is_match(text),
        }
    }
}

pub struct Target {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Selector,
    annotations: Selector,
}

impl Target {
    /// `None` if an expression or a selector in it cannot be read.
    pub fn read(target: &Node, patterns: &mut Patterns) -> Option<Self> {
        let mut pattern = |key| patterns.get(target.text(key));
        let selector = |key| Selector::parse(target.text(key).unwrap_or_default());
        Some(Self {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            labels: selector("labelSelector")?,
            annotations: selector("annotationSelector")?,
        })
    }

    pub fn takes_kind(&self, kind: &str) -> bool {
        self.kind.matches(kind)
    }

    /// A name or a namespace may be the object's first or its present one.
    pub fn selects(&self, object: &Variant) -> bool {
        let api_version = object.root.text("apiVersion").unwrap_or_default();
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let first = object.earlier.first().map(|(name, namespace)| (name.as_str(), namespace.as_str()));
        let mut ids = first.into_iter().chain([(object.name(), object.namespace())]);
        let has = |selector: &Selector, field: &str| {
            selector.matches(|key| object.root.get("metadata")?.get(field)?.get(key)?.as_str())
        };
        self.kind.matches(object.kind())
            && self.group.matches(group)
            && self.version.matches(version)
            && ids.clone().any(|(name, _)| self.name.matches(name))
            && ids.any(|(_, namespace)| self.namespace.matches(or_default(namespace)))
            && has(&self.labels, "labels")
            && has(&self.annotations, "annotations")
    }
}

fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

/// Whether a patch without a target is for this object: its version, its kind, and any name and namespace that it has had.
pub fn is_named_by(patch: &Node, object: &Variant) -> bool {
    let own = |key| patch.text_at(key).unwrap_or_default();
    let earlier = object.earlier.iter().map(|(name, namespace)| (name.as_str(), namespace.as_str()));
    let mut ids = earlier.chain([(object.name(), object.namespace())]);
    ["apiVersion", "kind"].iter().all(|key| patch.text(key) == object.root.text(key))
        && ids.any(|(name, namespace)| {
            name == own("metadata.name") && or_default(namespace) == or_default(own("metadata.namespace"))
        })
}

/// The positions of objects by all that they have been called and labelled, so that a patch need not try each of them.
#[derive(Default)]
pub struct Index {
    names: BTreeMap<String, BTreeSet<usize>>,
    /// By `kind=`, `namespace=`, and each label and annotation as `key=value`.
    marks: HashMap<String, BTreeSet<usize>>,
    count: usize,
}

impl Index {
    pub fn of(objects: &[Variant]) -> Self {
        let mut index = Self { count: objects.len(), ..Self::default() };
        objects.iter().enumerate().for_each(|(position, object)| index.note(position, object));
        index
    }

    pub fn note(&mut self, position: usize, object: &Variant) {
        let earlier = object.earlier.iter().map(|(name, namespace)| (name.as_str(), namespace.as_str()));
        let mut marks = vec![format!("kind={}", object.kind())];
        for (name, namespace) in earlier.chain([(object.name(), object.namespace())]) {
            self.names.entry(name.to_owned()).or_default().insert(position);
            marks.push(format!("namespace={}", or_default(namespace)));
        }
        let entries =
            ["metadata.labels", "metadata.annotations"].into_iter().flat_map(|map| object.root.entries_at(map));
        marks.extend(entries.map(|entry| format!("{}={}", entry.key, entry.value.as_str().unwrap_or_default())));
        for mark in marks {
            self.marks.entry(mark).or_default().insert(position);
        }
    }

    /// Those that may be the object which a patch names, and the others of that name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = usize> {
        self.names.get(name).into_iter().flatten().copied()
    }

    /// Those that have had this name in this namespace, and perhaps some more.
    pub fn named_in(&self, name: &str, namespace: &str) -> Vec<usize> {
        let both = self.names.get(name).zip(self.marks.get(&format!("namespace={}", or_default(namespace))));
        both.map(|(named, inside)| named.intersection(inside).copied().collect()).unwrap_or_default()
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.marks.get(&format!("kind={kind}")).into_iter().flatten().copied()
    }

    /// All that `target` selects, and perhaps some more.
    pub fn candidates(&self, target: &Target) -> Vec<usize> {
        let (none, started): (BTreeSet<usize>, BTreeSet<usize>);
        none = BTreeSet::new();
        let by_name = match &target.name {
            Pattern::Literal(name) => Some(self.names.get(name).unwrap_or(&none)),
            Pattern::Expression(start, _) if !start.is_empty() => {
                let from = self.names.range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded));
                let names = from.take_while(|(name, _)| name.starts_with(start));
                started =
                    names.filter(|(name, _)| target.name.matches(name)).flat_map(|(_, all)| all).copied().collect();
                Some(&started)
            }
            _ => None,
        };
        let literals =
            [("kind", &target.kind), ("namespace", &target.namespace)].into_iter().filter_map(|(key, pattern)| {
                if let Pattern::Literal(value) = pattern { Some(format!("{key}={value}")) } else { None }
            });
        let marks = literals.chain(target.labels.required()).chain(target.annotations.required());
        let fewest =
            marks.map(|mark| self.marks.get(&mark).unwrap_or(&none)).chain(by_name).min_by_key(|some| some.len());
        fewest.map_or_else(|| (0..self.count).collect(), |some| some.iter().copied().collect())
    }
}
