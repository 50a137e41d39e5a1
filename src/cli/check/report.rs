//! All that one run found, in a form that every output can print.

use std::fmt;

use serde::Serialize;

use crate::manifest::{Place, Problem, Source, Span};
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::text;

/// Findings that are shown for one file, and unreadable documents likewise. The rest are counted.
const SHOWN_FINDINGS: usize = 1000;
const SHOWN_FAILURES: usize = 10;

/// Which object a finding is in. Either name may be empty.
#[derive(Clone, Debug, Serialize)]
pub struct Identity {
    kind: &'static str,
    namespace: String,
    name: String,
}

impl Identity {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind: kind.name(), namespace: text::excerpt(namespace, 63), name: text::excerpt(name, 253) }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => f.write_str(self.kind),
            ("", name) => write!(f, "{} {name}", self.kind),
            (namespace, name) => write!(f, "{} {namespace}/{name}", self.kind),
        }
    }
}

/// A finding and its place.
#[derive(Debug)]
pub struct Diagnostic {
    pub file: String,
    pub place: Place,
    pub object: Identity,
    pub finding: Finding,
}

impl Diagnostic {
    /// For outputs that have one text per finding.
    pub fn sentence(&self) -> String {
        let Finding { field, message, fix, .. } = &self.finding;
        let separator = if field.0.is_empty() { "" } else { ", " };
        text::plain(&format!("{}{separator}{field}: {message}; {fix}", self.object))
    }
}

/// Something that could not be checked.
#[derive(Debug)]
pub struct Failure {
    pub file: Option<String>,
    pub place: Option<Place>,
    pub message: String,
    pub fix: &'static str,
}

#[derive(Debug, Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
    pub checked: usize,
    pub skipped: usize,
    /// These two include the findings that are not shown.
    pub errors: usize,
    pub warnings: usize,
    /// The cluster left a question unanswered.
    has_gaps: bool,
}

impl Report {
    pub fn file<'a>(&'a mut self, name: &'a str, source: &'a Source) -> FileReport<'a> {
        FileReport { report: self, name, source, findings: 0, failures: 0 }
    }

    pub fn fail(&mut self, file: Option<&str>, message: &str, fix: &'static str) {
        self.failures.push(Failure { file: file.map(str::to_owned), place: None, message: text::plain(message), fix });
    }

    /// Grows with each object and each failure.
    pub fn progress(&self) -> usize {
        self.checked + self.skipped + self.failures.len()
    }

    pub fn summary(&self) -> String {
        let skipped = if self.skipped > 0 { format!(" and skipped {}", self.skipped) } else { String::new() };
        let (errors, warnings) = (text::count(self.errors, "error"), text::count(self.warnings, "warning"));
        let left_out = match self.errors + self.warnings - self.diagnostics.len() {
            0 => String::new(),
            count => format!(" ({count} not shown)"),
        };
        let incomplete = if self.failures.is_empty() { "" } else { " The check is incomplete." };
        format!("Checked {}{skipped}: {errors}, {warnings}{left_out}.{incomplete}", text::count(self.checked, "object"))
    }

    pub fn exit_code(&self, strict: bool) -> u8 {
        if self.failures.is_empty() {
            u8::from(self.errors > 0 || (strict && (self.warnings > 0 || self.has_gaps)))
        } else {
            2
        }
    }
}

/// The report, while one file is being read.
pub struct FileReport<'a> {
    report: &'a mut Report,
    name: &'a str,
    source: &'a Source,
    findings: usize,
    failures: usize,
}

impl FileReport<'_> {
    /// Records a checked object. Its findings are shown in the order of the file.
    pub fn add(&mut self, object: &Identity, mut findings: Vec<(Finding, Span)>) {
        self.report.checked += 1;
        findings.sort_by_key(|(_, span)| span.start);
        for (finding, span) in findings {
            let count = if finding.is_error() { &mut self.report.errors } else { &mut self.report.warnings };
            // Past the limit, the first error is still shown, since it decides the exit code.
            let is_shown = self.findings < SHOWN_FINDINGS || *count == 0;
            *count += 1 + finding.more;
            if is_shown {
                self.findings += 1;
                let (file, place) = (self.name.to_owned(), self.source.place(&span));
                self.report.diagnostics.push(Diagnostic { file, place, object: object.clone(), finding });
            }
        }
    }

    pub fn skip(&mut self) {
        self.report.skipped += 1;
    }

    pub fn refuse(&mut self, problem: &Problem) {
        self.failures += 1;
        if self.failures > SHOWN_FAILURES {
            return self.note(&format!("more than {SHOWN_FAILURES} documents cannot be read"));
        }
        let mut place = self.source.place(&problem.span);
        place.excerpt.take_if(|_| problem.is_sensitive);
        let (message, fix) = (text::plain(&problem.fault.to_string()), problem.fault.fix());
        self.report.failures.push(Failure { file: Some(self.name.to_owned()), place: Some(place), message, fix });
    }

    pub fn note(&mut self, note: &str) {
        let note = text::plain(&format!("{}: {note}", self.name));
        if self.report.notes.last() != Some(&note) {
            self.report.notes.push(note);
        }
    }

    pub fn gap(&mut self, gap: &str) {
        self.report.has_gaps = true;
        self.note(gap);
    }
}

/// GitHub Actions and Azure Pipelines obey `##[…]` and `##vso[…]` anywhere in a line of a log.
pub fn disarm(output: &str) -> String {
    output.replace("##[", "## [").replace("##vso[", "##vso [")
}
