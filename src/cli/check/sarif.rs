//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json::pretty;
use crate::check::report::{Diagnostic, Failure, Report};
use crate::manifest::Place;
use crate::model::catalog::Rule;
use crate::model::text;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

pub fn render(report: &Report) -> String {
    let rules: BTreeSet<Rule> = report.diagnostics.iter().map(|found| found.finding.rule).collect();
    let notes = report.notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
    let unread = report.unread.iter().map(|(file, unread)| {
        json!({"level": "warning", "message": message(&unread.sentence()), "locations": [location(file, None)]})
    });
    pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "runner-gate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_iter().map(rule).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.failures.is_empty(),
                "toolExecutionNotifications": report.failures.iter().map(failure).chain(unread).chain(notes).collect::<Value>(),
            }],
            "results": report.diagnostics.iter().map(result).collect::<Value>(),
        }],
    }))
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule.id(),
        "shortDescription": message(rule.summary()),
        "fullDescription": message(rule.details()),
        "help": message(rule.details()),
        "defaultConfiguration": {"level": rule.severity()},
    })
}

fn result(found: &Diagnostic) -> Value {
    let mut result = json!({
        "ruleId": found.finding.rule.id(),
        "level": found.finding.severity,
        "message": message(&found.sentence()),
        "locations": [location(&found.file, Some(&found.place))],
    });
    if let Some(edit) = found.edit.as_ref().filter(|edit| edit.is_safe && !edit.is_secret) {
        let place = &result["locations"][0]["physicalLocation"];
        let replacement = json!({"deletedRegion": place["region"], "insertedContent": {"text": edit.new}});
        result["fixes"] = json!([{
            "description": message(&text::plain(&found.finding.fix)),
            "artifactChanges": [{"artifactLocation": place["artifactLocation"], "replacements": [replacement]}],
        }]);
    }
    result
}

fn failure(failure: &Failure) -> Value {
    json!({
        "level": "error",
        "message": message(&format!("{}; {}", failure.message, failure.fix)),
        "locations": failure.file.iter().map(|file| location(file, failure.place.as_ref())).collect::<Value>(),
    })
}

/// In SARIF, `[text](target)` is a link and `{0}` a placeholder, neither of which a quoted value must become.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

fn location(file: &str, place: Option<&Place>) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let mut physical = json!({"artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(file, ESCAPED))}});
    if let Some(place) = place {
        physical["region"] =
            json!({"startLine": place.line, "startColumn": place.column, "endColumn": place.end_column});
    }
    json!({"physicalLocation": physical})
}
