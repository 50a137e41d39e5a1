//! A parser's error in the writer's terms. The cause often lies a line above the place where parsing stopped.

use granit_parser::{ErrorKind, ScanError};

use super::{Fault, Problem, Span};
use crate::model::text;

/// `error` is in `text`, which begins at `offset` of its file.
pub fn problem(error: &ScanError, text: &str, offset: usize) -> Problem {
    let stop = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let here = stop..text.ceil_char_boundary(stop + 1);
    let (fault, span) = match error.kind() {
        ErrorKind::RecursionLimitExceeded => (Fault::TooDeep, here),
        ErrorKind::UnknownAnchor => {
            let fix = "define the anchor above it in the same document, or put a value that starts with * in quotes";
            (Fault::yaml("the alias has no anchor", fix), here)
        }
        _ => nearby_slip(text, stop).unwrap_or_else(|| {
            let fix = "check the indentation, quotes and colons on this line and the one above";
            (Fault::yaml(text::excerpt(&error.info(), 200), fix), here)
        }),
    };
    fault.at(offset + span.start..offset + span.end)
}

/// Looks at the line of `stop`, at its neighbours, and at the first line.
fn nearby_slip(text: &str, stop: usize) -> Option<(Fault, Span)> {
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
    let own = line_start(stop);
    let above = line_start(text[..own].trim_end().len());
    let below = text[stop..].find('\n').map_or(own, |end| stop + end + 1);
    let first = line_start(text.len() - text.trim_start().len());
    [own, above, below, first].into_iter().find_map(|start| {
        let (fault, span) = slip(text[start..].lines().next()?)?;
        Some((fault, start + span.start..start + span.end))
    })
}

fn slip(line: &str) -> Option<(Fault, Span)> {
    let content = line.trim_start();
    let whole = |cause: &str, fix| Some((Fault::yaml(cause, fix), line.len() - content.len()..line.len()));
    let character = |place: &str, at: usize| {
        let cause = format!("{place} {}", text::describe_char(line, at));
        Some((Fault::yaml(cause, "use plain spaces"), at..line.ceil_char_boundary(at + 1)))
    };
    if line.starts_with("```") {
        return whole("this is a Markdown code fence", "remove the lines with ```");
    }
    if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        return whole("the file holds a merge conflict", "resolve it");
    }
    if content.starts_with("//") || content.starts_with("/*") {
        return whole("neither YAML nor JSON has this kind of comment", "remove it, or in YAML start it with #");
    }
    if content.trim_end() == "..." && content.len() < line.len() {
        return whole("\"...\" stands for something left out", "fill it in or remove it");
    }
    if let Some(at) = line[..line.len() - content.len()].find(|c| c != ' ').filter(|_| !content.is_empty()) {
        return character("the line is indented with", at);
    }
    let after = line
        .find(':')
        .map(|colon| colon + 1)
        .filter(|at| line[*at..].starts_with(|c: char| (c.is_whitespace() || text::is_hidden(c)) && !c.is_ascii()))?;
    character("the colon is followed by", after)
}

#[cfg(test)]
mod tests {
    use crate::manifest::documents;

    #[test]
    fn names_causes_that_are_hard_to_see() {
        for (text, cause, marked) in [
            ("a:\n\tb: 1\n", "the line is indented with a tab", "\t"),
            ("a: 1\n\tb: 1\n", "the line is indented with a tab", "\t"),
            ("a:\u{a0}1\nb: 2\n", "the colon is followed by a no-break space (U+00A0)", "\u{a0}"),
            ("a: 1\n<<<<<<< HEAD\nb: 2\n", "the file holds a merge conflict", "<<<<<<< HEAD"),
            ("```yaml\na: 1\n```\n", "this is a Markdown code fence", "```yaml"),
            ("// note\n{\n\"a\": 1}\n", "neither YAML nor JSON has this kind of comment", "// note"),
            ("a:\n  b: 1\n  ...\nc: 1\n", "\"...\" stands for something left out", "..."),
            ("a: *.example.com\n", "the alias has no anchor", "*"),
        ] {
            let problem = documents::read(text).next().unwrap().unwrap_err();
            assert_eq!((problem.fault.to_string(), &text[problem.span]), (format!("not valid YAML: {cause}"), marked));
        }
    }
}
