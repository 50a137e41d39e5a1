//! A text of one document to its JSON, for readers that need no places.

use serde_json::Value;

use super::node::Replacement;
use super::{Dialect, Fault, Node, Problem, Span, tree};

/// The document, or null if there is none. Its aliases may expand to `alias_budget` bytes.
pub fn value(text: &str, dialect: Dialect, mut alias_budget: usize) -> Result<Value, Problem> {
    let mut roots = tree::parse(text, 0..text.len(), dialect, &mut alias_budget)?;
    roots.retain(|root| !root.is_null());
    match roots.as_slice() {
        [] => Ok(Value::Null),
        [root] => match repeated_key(root) {
            Some(span) => Err(Fault::yaml("a key is set twice", "keep one").at(span)),
            None => Ok(root.to_value()),
        },
        [_, second, ..] => Err(Fault::yaml("there is more than one document", "keep one").at(second.span.clone())),
    }
}

fn repeated_key(node: &Node) -> Option<Span> {
    let in_entries = node.entries().iter().find_map(|entry| match entry.replaces {
        Some((_, Replacement::RepeatedKey)) => Some(entry.key_span.clone()),
        _ => repeated_key(&entry.value),
    });
    in_entries.or_else(|| node.items().iter().find_map(repeated_key))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_dialects_differ_in_their_booleans_and_merges() {
        let text = "a: &a {b: on, c: true}\nd: {b: own, <<: *a}\n---\n";
        let read = |dialect| value(text, dialect, 1000).unwrap()["d"].take();
        assert_eq!(read(Dialect::Kubectl), json!({"b": true, "c": true}));
        assert_eq!(read(Dialect::Core), json!({"b": "own", "c": true}));
        assert_eq!(value("on", Dialect::Core, 0).unwrap(), "on");
    }

    #[test]
    fn nothing_is_lost_in_silence() {
        for (text, line) in [("a: [{b: 1,\n b: 2}]", 2), ("a: 1\n---\nb: 2", 3), ("a: &a b\nc: *a", 2)] {
            assert_eq!(value(text, Dialect::Kubectl, 0).unwrap_err().line_in(text), line, "{text}");
        }
    }
}
