//! A file's text to its documents: YAML between `---` lines, or JSON values one after another.

use serde::de::IgnoredAny;

use crate::model::text;
use crate::systems::chart;
use crate::yaml::limits::MAX_ALIAS_BYTES;
use crate::yaml::{Dialect, Fault, Node, Problem, Span, tree};

/// The documents that are not empty.
pub fn read(text: &str) -> impl Iterator<Item = Result<Node, Problem>> + use<> {
    read_counted(text).0.into_iter()
}

/// The same, and the number of bytes that their aliases expand to.
pub fn read_counted(text: &str) -> (Vec<Result<Node, Problem>>, usize) {
    let mut alias_budget = MAX_ALIAS_BYTES;
    let documents = sections(text).flat_map(|section| match read_section(text, &section, &mut alias_budget) {
        Ok(roots) => roots.into_iter().filter(|root| !root.is_null()).map(Ok).collect(),
        Err(problem) => vec![Err(explain(problem, text, &section))],
    });
    (documents.collect(), MAX_ALIAS_BYTES - alias_budget)
}

/// Splits by lines before parsing, as kubectl does, so that a syntax error spoils one document only.
fn sections(text: &str) -> impl Iterator<Item = Span> {
    let mut line_start = 0;
    let separators = text.split_inclusive('\n').filter_map(move |line| {
        let start = line_start;
        line_start += line.len();
        // Files joined with `cat` keep their byte-order marks.
        let line = line.trim_start_matches('\u{feff}');
        match line.strip_prefix("---") {
            Some(rest) if rest.chars().next().is_none_or(|c| " \t\n#".contains(c)) => {
                Some(start..line_start - rest.len())
            }
            _ => line.starts_with("%YAML ").then_some(start..line_start),
        }
    });
    separators
        .chain(std::iter::once(text.len()..text.len()))
        .scan(0, |start, separator| Some(std::mem::replace(start, separator.end)..separator.start))
}

fn read_section(text: &str, section: &Span, alias_budget: &mut usize) -> Result<Vec<Node>, Problem> {
    let content = &text[section.clone()];
    let is_json = content.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let json_problem = match is_json.then(|| json_values(text, section)) {
        // JSON is YAML too, and the YAML parser knows the place of each value.
        Some(Ok(values)) => {
            let roots: Result<Vec<_>, _> =
                values.into_iter().map(|at| tree::parse(text, at, Dialect::Kubectl, alias_budget)).collect();
            return roots.map(|roots| roots.concat());
        }
        Some(Err(problem)) => Some(problem),
        None => None,
    };
    let roots = match content.char_indices().find(|(_, c)| c.is_control() && !"\n\t\u{85}".contains(*c)) {
        Some((at, c)) => {
            let cause = format!("it holds a control character (U+{:04X})", u32::from(c));
            Err(Fault::yaml(cause, "remove it").at(section.start + at..section.start + at + c.len_utf8()))
        }
        None => tree::parse(text, section.clone(), Dialect::Kubectl, alias_budget)
            .or_else(|problem| with_alias_keys(content, section.start, alias_budget).unwrap_or(Err(problem))),
    };
    roots.map_err(|problem| json_problem.filter(|_| matches!(problem.fault, Fault::Syntax { .. })).unwrap_or(problem))
}

/// kubectl reads `*name: value` as a key, where YAML 1.2 takes the colon for a part of the name and needs a space
/// before it. `None` if `content`, which begins at `offset` of its file, has no such key.
fn with_alias_keys(content: &str, offset: usize, alias_budget: &mut usize) -> Option<Result<Vec<Node>, Problem>> {
    let (mut spaced, mut insertions) = (String::with_capacity(content.len()), Vec::new());
    for line in content.split_inclusive('\n') {
        let alias = line.trim_start_matches([' ', '-']).strip_prefix('*');
        let after = alias.map(|name| name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c)));
        let rest = after.filter(|rest| rest.starts_with(':')).unwrap_or_default();
        spaced.push_str(&line[..line.len() - rest.len()]);
        if !rest.is_empty() {
            insertions.push(spaced.len());
            spaced.extend([" ", rest]);
        }
    }
    let written = |at: usize| offset + at - insertions.partition_point(|space| *space < at);
    let place = |span: &Span| written(span.start)..written(span.end);
    (!insertions.is_empty()).then(|| match tree::parse(&spaced, 0..spaced.len(), Dialect::Kubectl, alias_budget) {
        Ok(roots) => Ok(roots.iter().map(|root| root.relocated(&place)).collect()),
        Err(problem) => Err(Problem { span: place(&problem.span), ..problem }),
    })
}

fn json_values(text: &str, section: &Span) -> Result<Vec<Span>, Problem> {
    let content = &text[section.clone()];
    let mut stream = serde_json::Deserializer::from_str(content).into_iter::<IgnoredAny>();
    let (mut values, mut start) = (Vec::new(), section.start);
    while let Some(value) = stream.next() {
        if let Err(error) = value {
            let line_start: usize =
                content.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let at = section.start + line_start + error.column().saturating_sub(1);
            let message = error.to_string();
            let cause = text::excerpt(message.split(" at line ").next().unwrap_or_default(), 200);
            let fix =
                if error.is_eof() { "the file may be cut short" } else { "check the commas, quotes and brackets" };
            return Err(Fault::Syntax { language: "JSON", cause, fix }.at(at..at + 1));
        }
        let end = section.start + stream.byte_offset();
        values.push(end - text[start..end].trim_start().len()..end);
        start = end;
    }
    Ok(values)
}

/// Recognises a template by its syntax error, and keeps the lines of a Secret out of the output.
fn explain(mut problem: Problem, text: &str, section: &Span) -> Problem {
    let content = &text[section.clone()];
    if let (Fault::Syntax { .. }, Some(action)) = (&problem.fault, template_action(content)) {
        problem = Fault::Template.at(section.start + action.start..section.start + action.end);
    }
    let is_secret =
        |(at, _): (usize, &str)| content[..at].trim_end_matches([' ', '\t', ':', '"', '\'']).ends_with("kind");
    problem.is_sensitive = content.match_indices("Secret").any(is_secret)
        || content.contains("github_")
        || chart::is_mentioned_in(content);
    problem
}

/// The first `{{ … }}` or `{% … %}` that stands where a line or a value begins.
fn template_action(content: &str) -> Option<Span> {
    let starts = content.match_indices('{').map(|(at, _)| at);
    let start = starts.filter(|at| content[at + 1..].starts_with(['{', '%'])).find(|at| {
        let before = content[..*at].trim_end_matches(' ');
        before.is_empty() || before.ends_with(['\n', ':', '-', '[', ','])
    })?;
    let length = content[start..].find("}}").or_else(|| content[start..].find("%}"))?;
    Some(start..start + length + 2)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn values(text: &str) -> Value {
        read(text)
            .map(|document| document.map_or_else(|bad| bad.fault.to_string().into(), |root| root.to_value()))
            .collect()
    }

    #[test]
    fn reads_streams_of_yaml_and_json() {
        for text in [
            "a: 1\n---\na: 2",
            "%YAML 1.1\n--- # one\na: 1\n...\n---\n# empty\n---\nnull\n\u{feff}---\n\u{feff}a: 2\n---",
            "{\"a\":1}{\"a\":2}",
            "{\n\t\"a\":\t1\n}\n{\"a\"\n:2.0}\n",
            "{\"a\": 1,}\n---\n{a: 2}",
        ] {
            assert_eq!(values(text), json!([{"a": 1}, {"a": 2}]), "{text}");
        }
    }

    #[test]
    fn json_strings_keep_their_meaning() {
        let text = "{\"<<\": \"\\ud83d\\ude00 \\/ yes \u{85}\u{2028} # x\"}";
        assert_eq!(values(text)[0], serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn an_alias_may_be_a_key_and_later_places_stay_right() {
        let text = "z: 0\n---\na: &app b\n*app:\n- *app: here\n";
        assert_eq!(values(text)[1], json!({"a": "b", "b": [{"b": "here"}]}));
        let root = read(text).nth(1).unwrap().unwrap();
        assert_eq!(&text[root.locate(&crate::model::field::FieldPath::parse("b[0].b"))], "here");
        assert_eq!(values("*app: 1"), json!(["not valid YAML: the alias has no anchor"]));
    }

    #[test]
    fn a_broken_document_spoils_only_itself() {
        let read = values("a: 1\n---\na: \"open\n---\na: 3\n");
        assert_eq!((&read[0], &read[2]), (&json!({"a": 1}), &json!({"a": 3})));
        assert!(read[1].as_str().unwrap().starts_with("not valid YAML"));
    }

    #[test]
    fn broken_json_is_called_json() {
        assert_eq!(values("{\"a\": \"1\" \"b\": 2}"), json!(["not valid JSON: expected `,` or `}`"]));
    }

    #[test]
    fn recognises_templates() {
        for text in
            ["name: {{ .Release.Name }}", "{{- if .Values.x }}\na: 1\n{{- end }}", "{% if x %}\na: 1\n{% endif %}"]
        {
            assert_eq!(values(text), json!(["this is an unrendered template"]), "{text}");
        }
        assert_eq!(values("run: echo ${{ x }}\n\tb: 1"), json!(["not valid YAML: the line is indented with a tab"]));
    }

    #[test]
    fn the_lines_of_a_secret_are_not_for_showing() {
        let is_sensitive = |text| read(text).next().unwrap().unwrap_err().is_sensitive;
        assert!(is_sensitive("kind: Secret\nstringData:\n  token: a: b\n"));
        assert!(!is_sensitive("kind: Pod\nimagePullSecrets: a: b\n"));
    }
}
