//! All that one run found, in a form that every output can print.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::manifest::files::{File, Files};
use crate::manifest::{Located, Place, Problem, Span, secrets};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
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
    pub fn new(kind: &'static str, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: text::excerpt(namespace, 63), name: text::excerpt(name, 253) }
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
    pub edit: Option<Edit>,
    offset: usize,
}

/// New text for the stretch that a diagnostic's place marks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub path: PathBuf,
    /// Bytes of the place's line, in UTF-8.
    pub bytes: Span,
    pub old: String,
    pub new: String,
    /// No output may show the line.
    pub is_secret: bool,
}

impl Diagnostic {
    fn new(file: &File, object: &Identity, located: Located, in_values: bool) -> Self {
        let (source, span) = (&file.source, file.local(&located.span));
        let mut place = source.place(&span);
        let (line_start, line) = source.line(place.line);
        let old = source.text().get(span.clone()).unwrap_or_default();
        // A long line is reduced to the marked part anyway, and is too costly to search for each of its findings.
        let is_long = line.len() > 1000;
        // A value that starts its line may be a block scalar, where quotes would become part of the text.
        let is_safe = |new: &String| {
            line.get(..span.start.wrapping_sub(line_start))
                .is_some_and(|before| !before.trim().is_empty() || old.starts_with('"') || !new.starts_with('"'))
        };
        let edit = located.edit(old).filter(is_safe).map(|new| Edit {
            path: file.path.clone(),
            bytes: span.start - line_start..span.end - line_start,
            old: old.to_owned(),
            is_secret: located.is_secret || secrets::scrub(&new) != new || (!is_long && secrets::is_in_line(line)),
            new,
        });
        let Located { mut finding, is_secret, .. } = located;
        if in_values && (is_long || finding.rule == Rule::UnknownField || secrets::may_be_in_line(line)) {
            place = source.discreet_place(&span);
        }
        let is_stray_text =
            in_values && finding.rule == Rule::Malformed && edit.is_none() && secrets::may_be_in_line(line);
        place.excerpt =
            place.excerpt.filter(|_| !is_secret && !is_stray_text).map(|(line, mark)| (secrets::scrub(&line), mark));
        (finding.message, finding.fix) = (secrets::scrub(&finding.message), secrets::scrub(&finding.fix));
        for step in &mut finding.field.0 {
            if let Step::Key(key) = step {
                *key = secrets::scrub(key);
            }
        }
        Self { file: file.name.clone(), place, object: object.clone(), finding, edit, offset: file.start + span.start }
    }

    /// For outputs that have one text per finding.
    pub fn sentence(&self) -> String {
        let Finding { field, message, fix, .. } = &self.finding;
        let separator = if field.0.is_empty() { "" } else { ", " };
        text::plain(&format!("{}{separator}{field}: {message}; {fix}", self.object))
    }
}

/// Something that could not be checked.
#[derive(Clone, Debug)]
pub struct Failure {
    pub file: Option<String>,
    pub place: Option<Place>,
    pub message: String,
    pub fix: &'static str,
}

impl Failure {
    pub fn new(file: Option<&str>, message: &str, fix: &'static str) -> Self {
        Self { file: file.map(str::to_owned), place: None, message: text::plain(message), fix }
    }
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
    /// Several releases and overlays may share a file, and each would repeat what is wrong in it.
    seen_findings: HashSet<(Rule, usize, FieldPath, String)>,
    seen_failures: HashSet<usize>,
    seen_notes: HashSet<String>,
    /// By the offset of a file, how many of its findings and failures there have been.
    findings_in: HashMap<usize, usize>,
    failures_in: HashMap<usize, usize>,
}

impl Report {
    /// Records an object's findings. Those `in_values` are shown without whatever on their lines may be secret.
    pub fn add(&mut self, files: &Files<'_>, object: &Identity, mut findings: Vec<Located>, in_values: bool) {
        findings.sort_by_key(|located| located.span.start);
        for located in findings {
            let finding = &located.finding;
            if !self.seen_findings.insert((
                finding.rule,
                located.span.start,
                finding.field.clone(),
                finding.message.clone(),
            )) {
                continue;
            }
            let file = files.holding(&located.span);
            let shown = self.findings_in.entry(file.start).or_default();
            let count = if finding.is_error() { &mut self.errors } else { &mut self.warnings };
            // Past the limit, the first error is still shown, since it decides the exit code.
            let is_shown = *shown < SHOWN_FINDINGS || *count == 0;
            *count += 1 + finding.more;
            if is_shown {
                *shown += 1;
                self.diagnostics.push(Diagnostic::new(&file, object, located, in_values));
            }
        }
    }

    pub fn refuse(&mut self, files: &Files<'_>, problem: &Problem) {
        if !self.seen_failures.insert(problem.span.start) {
            return;
        }
        let file = files.holding(&problem.span);
        let count = self.failures_in.entry(file.start).or_default();
        *count += 1;
        if *count > SHOWN_FAILURES {
            return self.note(&file, &format!("more than {SHOWN_FAILURES} documents cannot be read"));
        }
        let mut place = file.source.place(&file.local(&problem.span));
        place.excerpt.take_if(|(line, _)| problem.is_sensitive || secrets::is_in_line(line));
        let failure = Failure::new(Some(&file.name), &problem.fault.to_string(), problem.fault.fix());
        self.failures.push(Failure { place: Some(place), ..failure });
    }

    pub fn note(&mut self, file: &File, note: &str) {
        let note = secrets::scrub(&text::plain(&format!("{}: {note}", file.name)));
        if self.seen_notes.insert(note.clone()) {
            self.notes.push(note);
        }
    }

    pub fn gap(&mut self, file: &File, gap: &str) {
        self.has_gaps = true;
        self.note(file, gap);
    }

    /// Puts the findings in the order of the files.
    pub fn finish(&mut self) {
        self.diagnostics.sort_by_key(|found| found.offset);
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
            u8::from(self.errors > 0 || (strict && (self.warnings > 0 || self.has_gaps || self.checked == 0)))
        } else {
            2
        }
    }
}

/// GitHub Actions and Azure Pipelines obey `##[…]` and `##vso[…]` anywhere in a line of a log.
pub fn disarm(output: &str) -> String {
    output.replace("##[", "## [").replace("##vso[", "##vso [")
}
