//! The output for programs. `docs/check.md` describes its keys, which only ever grow in number.

use serde_json::{Value, json};

use crate::check::report::{Diagnostic, Failure, Report};
use crate::model::text;

pub fn render(report: &Report) -> String {
    pretty(&json!({
        "checked": report.checked,
        "pools": report.pools,
        "skipped": report.skipped,
        "errors": report.errors,
        "warnings": report.warnings,
        "findings": report.diagnostics.iter().map(finding).collect::<Value>(),
        "failures": report.failures.iter().map(failure).collect::<Value>(),
        "unread": report.unread.iter().map(|(file, unread)| json!({"file": file, "reason": unread.reason(), "instead": unread.instead})).collect::<Value>(),
        "notes": report.notes,
    }))
}

fn finding(Diagnostic { file, place, object, finding, edit, .. }: &Diagnostic) -> Value {
    json!({
        "file": file,
        "line": place.line,
        "column": place.column,
        "endColumn": place.end_column,
        "object": object,
        "rule": finding.rule.id(),
        "severity": finding.severity,
        "field": finding.field.to_string(),
        "message": text::plain(&finding.message),
        "fix": text::plain(&finding.fix),
        "edit": edit.as_ref().map(|edit| if edit.is_safe { "safe" } else { "unsafe" }),
    })
}

fn failure(Failure { file, place, message, fix }: &Failure) -> Value {
    let (line, column) = place.as_ref().map(|place| (place.line, place.column)).unzip();
    json!({"file": file, "line": line, "column": column, "message": message, "fix": fix})
}

/// Spells `##` so that a CI log does not take it for a command, and a JSON parser reads it unchanged.
pub fn pretty(json: &Value) -> String {
    format!("{json:#}\n").replace("##", "#\\u0023")
}
