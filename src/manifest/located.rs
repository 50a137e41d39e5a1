//! A finding with its place, and the edit that fixes it where there is one right answer.

use serde_json::Value;

use super::{safety, secrets};
use crate::model::catalog::Rule;
use crate::model::field::Step;
use crate::model::finding::Finding;
use crate::yaml::node::Data;
use crate::yaml::{Node, Span, scalar};

#[derive(Clone, Debug)]
pub struct Located {
    pub finding: Finding,
    pub span: Span,
    /// The key or scalar that the finding is about, if `span` is its place and nothing else depends on it.
    pub written: Option<Value>,
    /// The value must not be shown.
    pub is_secret: bool,
    /// What was written cannot work, and the replacement is the one thing that can be meant.
    pub is_safe: bool,
}

impl Located {
    /// At the finding's field in `root`, or at the nearest thing written.
    pub fn new(root: &Node, finding: Finding) -> Self {
        let span = root.locate(&finding.field);
        Self::at(root, finding, span)
    }

    pub fn at(root: &Node, finding: Finding, span: Span) -> Self {
        let node = root.find(&finding.field).filter(|node| node.span == span);
        let written = match (finding.field.0.last(), node) {
            (Some(Step::Key(key)), _) if finding.rule == Rule::UnknownField => Some(key.as_str().into()),
            // The aliases of an anchor would change with it.
            (_, Some(Node { data: Data::Scalar(value), has_anchor: false, .. })) => Some(value.clone()),
            _ => None,
        };
        let is_secret = secrets::is_at(root, &finding.field);
        let is_safe = written.as_ref().is_some_and(|written| safety::is_safe(&finding, written, root));
        Self { finding, span, written, is_secret, is_safe }
    }

    /// What to put in place of `text`, which is what the file has at [`Self::span`]. The style of quotes stays.
    pub fn edit(&self, text: &str) -> Option<String> {
        let new = self.finding.replacement.as_deref()?;
        let is_word = |text: &str| !text.contains(['"', '\'', '\\']) && !text.contains(char::is_control);
        if !is_word(new) {
            return None;
        }
        let quote = ['"', '\''].into_iter().find(|quote| text.starts_with(*quote));
        let inside = quote.map_or(Some(text), |quote| text.strip_prefix(quote)?.strip_suffix(quote))?;
        let read = if quote.is_some() { inside.into() } else { scalar::plain(inside).ok()? };
        if Some(&read) != self.written.as_ref() || !is_word(inside) {
            return None;
        }
        // A replacement that repeats the value asks for the other type.
        let is_same = read.as_str().map_or_else(|| read.to_string(), str::to_owned) == new;
        Some(match quote {
            Some(_) if is_same => new.to_owned(),
            Some(quote) => format!("{quote}{new}{quote}"),
            None if is_same && read.is_string() => return None,
            None if is_same => format!("\"{text}\""),
            // The file may be JSON, where only a number has no quotes.
            None if read.is_string() && is_plain_string(new) => new.to_owned(),
            None => format!("\"{new}\""),
        })
    }
}

/// Whether `text` reads as this string without quotes, in a block and within brackets alike.
fn is_plain_string(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || c == '$')
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@$".contains(c))
        && scalar::plain(text).is_ok_and(|value| value.is_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::documents;
    use crate::model::field::FieldPath;

    fn edit(written: &str, replacement: &str) -> Option<String> {
        let text = format!("z: &z 512m\na: {written}");
        let root = documents::read(&text).next().unwrap().unwrap();
        let finding = Finding::new(Rule::Malformed, FieldPath::parse("a"), "", "").replace_with(replacement);
        let located = Located::new(&root, finding);
        located.edit(&text[located.span.clone()])
    }

    #[test]
    fn an_edit_keeps_the_style_and_the_type() {
        for (written, replacement, edited) in [
            ("512m", "512Mi", "512Mi"),
            ("'512m'", "512Mi", "'512Mi'"),
            ("512", "512Mi", "\"512Mi\""),
            ("x", "on", "\"on\""),
            ("yes", "true", "\"yes\""),
            ("1.10", "1.1", "\"1.10\""),
            ("\"3\"", "3", "3"),
        ] {
            assert_eq!(edit(written, replacement).as_deref(), Some(edited), "{written}");
        }
    }

    #[test]
    fn what_is_shared_or_not_written_simply_is_left_alone() {
        for written in ["*z", "&b 512m", "\"512\\x6d\"", "{b: 512m}", ""] {
            assert_eq!(edit(written, "512Mi"), None, "{written}");
        }
    }
}
