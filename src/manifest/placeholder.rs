//! Text that another tool fills in later: `${VAR}`, `{{ }}` and their like.

use super::{Fault, Node, Problem, Span, documents};
use crate::systems::chart;

/// The brackets of envsubst, Flux and Terraform, of Go templates and Jinja, and of GitHub's expressions.
const BRACKETS: [(&str, &str); 5] = [("${{", "}}"), ("{{", "}}"), ("{%", "%}"), ("${", "}"), ("%{", "}")];

/// Whether `text` holds `${VAR}`, which Flux and envsubst replace in any manifest.
pub fn has_variable(text: &str) -> bool {
    text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}

/// Whether `text` holds any placeholder that is common in Helm values, or a value that is encrypted or kept in a vault.
pub fn is_in(text: &str) -> bool {
    let is_between = |open: &str, close: &str| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    let is_shell_variable = |(at, _): (usize, &str)| {
        text[at + 1..].trim_start_matches('(').starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
    };
    BRACKETS.into_iter().chain([("<", ">"), ("__", "__"), ("#{", "}"), ("ENC[", "]")]).any(|(a, b)| is_between(a, b))
        || text.starts_with("ref+")
        || asks_to_be_replaced(text)
        || text.match_indices('$').any(is_shell_variable)
}

/// Words such as `REPLACE_ME`, which `--set`, `sed` or kustomize's replacements put something else in place of.
fn asks_to_be_replaced(text: &str) -> bool {
    let letters = text.to_ascii_lowercase().replace(['_', '-'], "");
    ["placeholder", "changeme", "replaceme", "replacewith"].iter().any(|word| letters.contains(word))
}

/// The documents of a text.
#[derive(Clone, Debug, Default)]
pub struct Parsed {
    pub documents: Vec<Result<Node, Problem>>,
    /// The text parses only with its placeholders masked. This is what is wrong with it as it stands.
    pub template: Option<Problem>,
    /// Conditions, loops or included text were left out.
    pub has_gaps: bool,
    /// What its aliases expand to.
    pub alias_bytes: usize,
}

/// Parses `text`. If placeholders keep it from parsing and it may define a scale set, it is parsed without them.
pub fn parse(text: &str) -> Parsed {
    let (documents, alias_bytes) = documents::read_counted(text);
    let is_syntax = |problem: &&Problem| matches!(problem.fault, Fault::Syntax { .. } | Fault::Template);
    let problem = documents.iter().find_map(|document| document.as_ref().err().filter(is_syntax));
    let may_be_values = || chart::is_mentioned_in(text) || text.contains("name: runner");
    if let Some(problem) = problem.filter(|_| may_be_values()) {
        let (masked, has_gaps) = mask(text);
        let (documents, alias_bytes) = documents::read_counted(&masked);
        if documents.iter().all(Result::is_ok) {
            let template = Some(Problem { fault: Fault::Template, ..problem.clone() });
            return Parsed { documents, template, has_gaps, alias_bytes };
        }
    }
    Parsed { documents, alias_bytes, ..Parsed::default() }
}

/// The text with every byte in its place, but with `__XX__` for each placeholder, and blanks for the lines of template
/// logic and all that they enclose. Also says whether there were any of those.
fn mask(text: &str) -> (String, bool) {
    let (mut masked, mut has_gaps) = (text.as_bytes().to_vec(), false);
    let mut blank = |span: Span, filler: u8| {
        masked[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = filler);
    };
    // The start of the outermost block that is open, and how many are.
    let (mut block_start, mut depth) = (0, 0_usize);
    for (span, content) in actions(text) {
        let word = content.trim_start_matches(['-', '~', '+', ' ']).split(|c: char| !c.is_ascii_alphabetic()).next();
        let is_logic = !text[span.clone()].starts_with('$');
        let is_own_line = text[..span.start].trim_end_matches(' ').bytes().next_back().is_none_or(|byte| byte == b'\n')
            && text[span.end..].trim_start_matches(' ').bytes().next().is_none_or(|byte| byte == b'\n');
        match word.unwrap_or_default() {
            "if" | "range" | "with" | "for" | "define" if is_logic => {
                block_start = if depth == 0 { span.start } else { block_start };
                depth += 1;
            }
            "end" | "endif" | "endfor" if is_logic && depth > 0 => {
                depth -= 1;
                let block = block_start..span.end;
                if depth == 0 && text[block.clone()].contains('\n') {
                    has_gaps = true;
                    blank(block, b' ');
                } else if depth == 0 {
                    blank(block.clone(), b'_');
                    blank(block.start + 2..block.end - 2, b'X');
                }
            }
            _ if is_own_line => {
                has_gaps |= !content.contains("/*");
                blank(span, b' ');
            }
            _ => {
                blank(span.clone(), b'_');
                blank(span.start + 2..(span.end - 2).max(span.start + 2), b'X');
            }
        }
    }
    (String::from_utf8_lossy(&masked).into_owned(), has_gaps)
}

/// Each placeholder's place, and the text between its brackets.
fn actions(text: &str) -> impl Iterator<Item = (Span, &str)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + text[from..].find(['$', '{', '%'])?;
            from = start + 1;
            let Some((open, close)) = BRACKETS.into_iter().find(|(open, _)| text[start..].starts_with(open)) else {
                continue;
            };
            // The bound keeps the search linear where brackets are never closed.
            let inside = &text[start + open.len()..text.floor_char_boundary(start + 1000)];
            if let Some(length) = inside.find(close) {
                from = start + open.len() + length + close.len();
                return Some((start..from, &inside[..length]));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_read_around_their_placeholders() {
        let text = "minRunners: {{ .min }}\na: {b: ${B}}\n{{- if .x }}\nc: 1\n{{- else }}\nc: 2\n{{- end }}\nd: 3\n";
        let mut parsed = parse(text);
        let values = parsed.documents.remove(0).unwrap().to_value();
        assert_eq!(values, json!({"minRunners": "__XXXXXX__", "a": {"b": "____"}, "d": 3}));
        assert!(parsed.has_gaps && is_in("____"));
        assert!(!parse("minRunners: {{ if .a }}1{{ else }}2{{ end }}").has_gaps);
    }

    #[test]
    fn a_fault_of_its_own_is_still_reported() {
        assert!(parse("minRunners: ${MIN}\n\tmaxRunners: 1").documents[0].is_err());
    }

    #[test]
    fn ordinary_values_hold_no_placeholder() {
        for text in ["ghcr.io/Acme/runner:1", "$job", "512m", "a_b", "100%"] {
            assert!(!is_in(text), "{text}");
        }
    }
}
