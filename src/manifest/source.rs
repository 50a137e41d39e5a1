//! A file's text, and byte offsets as lines and columns.

use std::ops::Range;

use super::{Fault, Span, decode};
use crate::model::text;

/// The longest line that is shown whole, in bytes.
const LINE_LIMIT: usize = 200;

#[derive(Debug)]
pub struct Source {
    text: String,
    line_starts: Vec<usize>,
}

/// A stretch of one line. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    /// The column after the last character.
    pub end_column: usize,
    /// The line, safe to print, and the bytes of it to underline.
    pub excerpt: Option<(String, Range<usize>)>,
}

impl Source {
    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        let text = decode::text(bytes)?;
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Self { text, line_starts })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where `span` begins, up to the end of that line.
    pub fn place(&self, span: &Span) -> Place {
        self.place_with(span, excerpt)
    }

    /// The same for a line that may hold secrets. Its excerpt has only the marked part and the key before it.
    pub fn discreet_place(&self, span: &Span) -> Place {
        self.place_with(span, |before, marked, after| {
            let key = before.trim_start_matches([' ', '-']).trim_end().trim_end_matches(':');
            let is_only_key = key.chars().all(|c| c.is_ascii_alphanumeric() || "._-/\"".contains(c));
            let indent = &before[..before.len() - before.trim_start().len()];
            let before = if is_only_key { before.to_owned() } else { format!("{indent}... ") };
            let after = match after.trim() {
                "" | ":" => after,
                rest if rest.starts_with(':') => ": ...",
                _ => " ...",
            };
            excerpt(&before, marked, after)
        })
    }

    /// The line of an offset, which counts from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|line_start| *line_start <= offset)
    }

    /// The offset and the text of a line, which counts from 1.
    pub fn line(&self, line: usize) -> (usize, &str) {
        let start = self.line_starts[line - 1];
        (start, &self.text[start..self.line_starts.get(line).map_or(self.text.len(), |next| next - 1)])
    }

    fn place_with(&self, span: &Span, excerpt: impl Fn(&str, &str, &str) -> (String, Range<usize>)) -> Place {
        // A fault at the very end belongs to the last line that holds anything.
        let start = self.text.floor_char_boundary(span.start.min(self.text.trim_end().len()));
        let line = self.line_of(start);
        let line_start = self.line_starts[line - 1];
        let line_end = self.line_starts.get(line).map_or(self.text.len(), |next| next - 1);
        let end = self.text.floor_char_boundary(span.end.clamp(start, line_end));
        let (before, marked, after) =
            (&self.text[line_start..start], &self.text[start..end], &self.text[end..line_end]);
        let column = before.chars().count() + 1;
        Place {
            line,
            column,
            end_column: column + marked.chars().count(),
            excerpt: Some(excerpt(before, marked, after)),
        }
    }
}

/// A long line, such as a whole document of JSON, is reduced to the marked part.
fn excerpt(before: &str, marked: &str, after: &str) -> (String, Range<usize>) {
    let is_long = before.len() + marked.len() + after.len() > LINE_LIMIT;
    let side =
        |side: &str| if is_long && !side.is_empty() { "...".to_owned() } else { text::plain(&side.replace('\t', " ")) };
    let (before, marked) = (side(before), text::plain(&text::cut(marked, LINE_LIMIT)));
    let underline = before.len()..before.len() + marked.len();
    (before + &marked + &side(after), underline)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(text: &str, marked: &str) -> Place {
        let start = text.find(marked).unwrap();
        Source::decode(text.as_bytes()).unwrap().place(&(start..start + marked.len()))
    }

    #[test]
    fn columns_count_characters_and_stop_at_the_end_of_the_line() {
        let place = place("a: 1\né: |\n  text\n", "|\n  text");
        assert_eq!((place.line, place.column, place.end_column), (2, 4, 5));
    }

    #[test]
    fn the_excerpt_spells_out_escapes_and_keeps_the_underline_in_place() {
        assert_eq!(
            place("\u{1b}[2J: x # \u{202e}", "x").excerpt.unwrap(),
            ("\\u{1b}[2J: x # \\u{202e}".into(), 11..12)
        );
    }

    #[test]
    fn a_long_line_shows_only_the_marked_part() {
        let place = place(&format!("{0}here{0}", "-".repeat(500)), "here");
        assert_eq!((place.column, place.excerpt.unwrap()), (501, ("...here...".into(), 3..7)));
    }
}
