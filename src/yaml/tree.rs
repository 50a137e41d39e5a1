//! One document's parser events to a tree: anchors, merge keys, repeated keys and the limits.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::Value;

use super::limits::{MAX_DEPTH, MAX_VALUES};
use super::node::{Data, Entry, Replacement};
use super::{Fault, Node, Problem, Span, scalar, syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.1 as kubectl and Helm read it: `yes` and `on` are booleans, and `<<` overrides the keys above it.
    Kubectl,
    /// YAML 1.2, as GitHub's runner and its hooks read it.
    Core,
}

/// What a value costs beside its text, so that aliases of empty values count too.
const VALUE_BYTES: usize = 16;

/// A finished node, measured as if its aliases were written out.
#[derive(Clone)]
struct Built {
    node: Node,
    bytes: usize,
    depth: usize,
    is_merge_key: bool,
}

/// A map or list whose end has not come yet. A map's children are keys and values in turn.
struct Open {
    start: usize,
    anchor: usize,
    children: Vec<Built>,
}

/// Parses `text[range]`. `alias_budget` is the number of bytes that aliases may still expand to.
pub fn parse(text: &str, range: Span, dialect: Dialect, alias_budget: &mut usize) -> Result<Vec<Node>, Problem> {
    let (offset, text) = (range.start, &text[range]);
    let (mut roots, mut open) = (Vec::new(), Vec::<Open>::new());
    let mut anchors = HashMap::<usize, Built>::new();
    let options = granit_parser::options! { emit_comments: false };
    for (count, event) in Parser::new_from_str_with_options(text, options).enumerate() {
        let (event, span) = event.map_err(|error| syntax::problem(&error, text, offset))?;
        let span = span.byte_range().map_or(offset..offset, |span| offset + span.start..offset + span.end);
        let (mut built, anchor) = match event {
            _ if count > MAX_VALUES => return Err(Fault::TooManyValues.at(span)),
            Event::Scalar(text, style, anchor, tag) => (leaf(&text, style, tag.as_deref(), dialect, span)?, anchor),
            Event::Alias(anchor) => {
                let circular = || Fault::yaml("the alias is inside its own anchor", "move it out").at(span.clone());
                let built = anchors.get(&anchor).ok_or_else(circular)?;
                let Some(left) = alias_budget.checked_sub(built.bytes) else {
                    *alias_budget = 0;
                    return Err(Fault::AliasExpansion.at(span));
                };
                *alias_budget = left;
                let node = Node { span, data: built.node.data.clone(), has_anchor: false };
                (Built { node, ..*built }, 0)
            }
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if open.len() == MAX_DEPTH {
                    return Err(Fault::TooDeep.at(span));
                }
                open.push(Open { start: span.start, anchor, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { start, anchor, children }) = open.pop() else { continue };
                (collection(children, event == Event::MappingEnd, dialect, start..span.end)?, anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            built.node.has_anchor = true;
            anchors.insert(anchor, built.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(built),
            None => roots.push(built.node),
        }
    }
    Ok(roots)
}

fn leaf(text: &str, style: ScalarStyle, tag: Option<&Tag>, dialect: Dialect, span: Span) -> Result<Built, Problem> {
    let value = match tag {
        Some(tag) => scalar::tagged(text, &tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()),
        None if style == ScalarStyle::Plain => scalar::plain(text).map(|value| {
            let is_word = value.is_boolean() && !text.eq_ignore_ascii_case(&value.to_string());
            if is_word && dialect == Dialect::Core { text.into() } else { value }
        }),
        None => Ok(text.into()),
    };
    let data = Data::Scalar(value.map_err(|fault| fault.at(span.clone()))?);
    let is_merge_key = text == "<<" && style == ScalarStyle::Plain;
    Ok(Built { node: Node { span, data, has_anchor: false }, bytes: VALUE_BYTES + text.len(), depth: 0, is_merge_key })
}

fn collection(children: Vec<Built>, is_map: bool, dialect: Dialect, span: Span) -> Result<Built, Problem> {
    let bytes = VALUE_BYTES + children.iter().map(|child| child.bytes).sum::<usize>();
    let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
    if depth > MAX_DEPTH {
        return Err(Fault::TooDeep.at(span));
    }
    let has_anchor = children.iter().any(|child| child.node.has_anchor);
    let data = if is_map {
        map(children, dialect)?
    } else {
        Data::List(children.into_iter().map(|child| child.node).collect())
    };
    Ok(Built { node: Node { span, data, has_anchor }, bytes, depth, is_merge_key: false })
}

/// To kubectl, whatever comes later wins, be it a key or a merge.
fn map(children: Vec<Built>, dialect: Dialect) -> Result<Data, Problem> {
    let mut entries = Vec::<Entry>::with_capacity(children.len() / 2);
    // For each key, its position in `entries` and whether a merge put it there.
    let mut seen = HashMap::<String, (usize, bool)>::new();
    let mut set = |mut entry: Entry, is_merged: bool| {
        let Some((position, was_merged)) = seen.get_mut(&entry.key) else {
            seen.insert(entry.key.clone(), (entries.len(), is_merged));
            return entries.push(entry);
        };
        if !*was_merged && is_merged && dialect == Dialect::Core {
            return;
        }
        if !*was_merged {
            let by = if is_merged { Replacement::Merge } else { Replacement::RepeatedKey };
            entry.replaces = Some((entries[*position].key_span.clone(), by));
        }
        (entries[*position], *was_merged) = (entry, is_merged);
    };
    let mut children = children.into_iter();
    while let (Some(key), Some(Built { node: value, .. })) = (children.next(), children.next()) {
        if !key.is_merge_key {
            set(Entry { key: key_text(&key.node)?, key_span: key.node.span, value, replaces: None }, false);
            continue;
        }
        let sources = if let Data::List(items) = &value.data { items } else { std::slice::from_ref(&value) };
        for source in sources.iter().rev() {
            let Data::Map(merged) = &source.data else {
                return Err(Fault::yaml("<< needs a map or a list of maps", "write <<: *anchor").at(key.node.span));
            };
            merged.iter().for_each(|entry| set(entry.clone(), true));
        }
    }
    Ok(Data::Map(entries.into()))
}

fn key_text(key: &Node) -> Result<String, Problem> {
    match &key.data {
        Data::Scalar(Value::String(text)) => Ok(text.clone()),
        Data::Scalar(value) if !value.is_null() => Ok(value.to_string()),
        _ => Err(Fault::yaml("a key must be text", "put it in quotes").at(key.span.clone())),
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write as _;

    use super::*;

    fn fault(text: &str) -> Fault {
        parse(text, 0..text.len(), Dialect::Kubectl, &mut { crate::yaml::limits::MAX_ALIAS_BYTES }).unwrap_err().fault
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(&nested(MAX_DEPTH), 0..2 * MAX_DEPTH, Dialect::Kubectl, &mut 0).is_ok());
        assert_eq!(fault(&nested(MAX_DEPTH + 1)), Fault::TooDeep);
        assert_eq!(fault(&"{a: ".repeat(100_000)), Fault::TooDeep);
        assert_eq!(fault(&"- ".repeat(100_000)), Fault::TooDeep);
    }

    fn chain(links: usize, link: impl Fn(usize) -> String) -> String {
        (1..links).fold("a0: &a0 {k: x}\n".to_owned(), |mut text, n| {
            writeln!(text, "a{n}: &a{n} {}", link(n - 1)).unwrap();
            text
        })
    }

    #[test]
    fn aliases_cannot_get_around_the_limits() {
        assert_eq!(fault(&chain(200, |n| format!("[*a{n}]"))), Fault::TooDeep);
        assert_eq!(fault(&chain(40, |n| format!("[*a{n}, *a{n}]"))), Fault::AliasExpansion);
        assert_eq!(fault(&chain(40, |n| format!("{{<<: [*a{n}, *a{n}]}}"))), Fault::AliasExpansion);
        assert_eq!(fault(&format!("[&a {}{}]", "x".repeat(100_000), ", *a".repeat(100))), Fault::AliasExpansion);
    }
}
