//! From a value in a tool's output back to the line on which the user wrote it.

use std::collections::HashMap;

use super::rendering::Command;
use crate::manifest::files::Files;
use crate::manifest::{Located, Node, Span};
use crate::model::field::Step;

/// The keys and scalars of a command's sources, each with the keys above it, by its text.
#[derive(Default)]
pub struct Sources {
    keys: HashMap<String, Vec<Written>>,
    scalars: HashMap<String, Vec<Written>>,
}

struct Written {
    path: Vec<String>,
    span: Span,
}

impl Sources {
    pub fn of(command: &Command, files: &Files<'_>) -> Self {
        let mut sources = Self::default();
        for file in command.sources.iter().filter_map(|path| files.open(path)) {
            files.parse(&file).documents.iter().flatten().for_each(|root| sources.note(root, &mut Vec::new(), files));
        }
        sources
    }

    fn note(&mut self, node: &Node, path: &mut Vec<String>, files: &Files<'_>) {
        match node.scalar_text() {
            Some(text) if text.contains('\n') && path.len() < 10 => {
                files
                    .parse_string(node)
                    .documents
                    .iter()
                    .flatten()
                    .filter(|inner| inner.as_str().is_none())
                    .for_each(|inner| self.note(inner, path, files));
            }
            Some(text) => {
                self.scalars.entry(text).or_default().push(Written { path: path.clone(), span: node.span.clone() });
            }
            None => node.items().iter().for_each(|item| self.note(item, path, files)),
        }
        for entry in node.entries() {
            path.push(entry.key.clone());
            self.keys
                .entry(entry.key.clone())
                .or_default()
                .push(Written { path: path.clone(), span: entry.key_span.clone() });
            self.note(&entry.value, path, files);
            path.pop();
        }
    }

    /// The place of what a finding is about, where one stands out: by the keys above it, and then by being below or just
    /// after the `name` of its object.
    pub fn find(&self, located: &Located, name: &str) -> Option<Span> {
        let written = located.written.as_ref()?;
        let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
        let keys = || {
            located
                .finding
                .field
                .0
                .iter()
                .rev()
                .filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None })
        };
        let is_key = keys().next() == Some(&text) && self.keys.contains_key(&text);
        let candidates = if is_key { &self.keys } else { &self.scalars }.get(&text)?;
        let shared = |one: &Written| one.path.iter().rev().zip(keys()).take_while(|(own, key)| own == key).count();
        let most = candidates.iter().map(shared).max()?;
        let best: Vec<&Written> = candidates.iter().filter(|one| shared(one) == most).collect();
        if let [only] = best.as_slice() {
            // A short value under another key is too easily met by chance.
            return (most > 0 || text.len() > 3).then(|| only.span.clone());
        }
        let names = [&self.keys, &self.scalars].into_iter().filter_map(|all| all.get(name)).flatten();
        let distance =
            |one: &Written| names.clone().filter_map(|named| one.span.start.checked_sub(named.span.start)).min();
        best.into_iter()
            .filter_map(|one| Some((distance(one)?, one)))
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, one)| one.span.clone())
    }
}
