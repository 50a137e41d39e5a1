//! A finding: one thing that is wrong, where, and what to do.

use std::fmt;

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
pub use crate::model::severity::Severity;
use crate::model::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub field: FieldPath,
    /// What is wrong. It names no list position and no other candidate, so that it is the
    /// same for the same fault before and after an update.
    pub message: String,
    pub fix: String,
    /// How many more findings of this rule were counted but not kept.
    pub more: usize,
    /// The new text of the scalar at `field`, where there is one right answer.
    pub replacement: Option<String>,
    /// Set when the fault lies in a document that `field` only points to.
    pub embedded: Option<Box<Embedded>>,
}

/// A field of a YAML document that a ConfigMap holds. A finding's `replacement` is then for this field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Embedded {
    pub config_map: String,
    pub key: String,
    pub field: FieldPath,
}

impl Finding {
    pub fn new(rule: Rule, field: FieldPath, message: impl Into<String>, fix: impl Into<String>) -> Self {
        let (message, fix) = (message.into(), fix.into());
        Self { rule, severity: rule.severity(), field, message, fix, more: 0, replacement: None, embedded: None }
    }

    pub fn replace_with(self, text: impl Into<String>) -> Self {
        Self { replacement: Some(text.into()), ..self }
    }

    /// The same finding as a warning, for a fault that may not be one here.
    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Everything but the field: `message; fix [rule]`.
    pub fn explanation(&self) -> String {
        let place = self.embedded.as_deref().map(|Embedded { config_map, key, field }| {
            let at = if field.0.is_empty() { String::new() } else { format!(", at {field}") };
            format!("in ConfigMap {}, key {}{at}: ", text::quote(config_map), text::quote(key))
        });
        format!("{}{}; {} [{}]", place.unwrap_or_default(), self.message, self.fix, self.rule.id())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.0.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.explanation())
    }
}

/// How many findings these stand for.
pub fn total<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> usize {
    findings.into_iter().map(|finding| 1 + finding.more).sum()
}

/// The first error in full and a count of the others, for a status or an Event.
pub fn summary(findings: &[Finding]) -> Option<String> {
    let errors = || findings.iter().filter(|finding| finding.is_error());
    let first = errors().next()?;
    Some(match total(errors()) - 1 {
        0 => first.to_string(),
        others => format!("{first} (and {})", text::count(others, "more error")),
    })
}
