//! All that one run found, in a form that every output can print.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::rendering::{Command, Rendering};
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
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Identity {
    kind: &'static str,
    namespace: String,
    name: String,
}

impl Identity {
    pub fn new(kind: &'static str, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: text::excerpt(namespace, 63), name: text::excerpt(name, 253) }
    }

    pub fn name(&self) -> &str {
        &self.name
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
    pub is_safe: bool,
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
        let can_stand = |new: &String| {
            line.get(..span.start.wrapping_sub(line_start))
                .is_some_and(|before| !before.trim().is_empty() || old.starts_with('"') || !new.starts_with('"'))
        };
        let edit = located.edit(old).filter(can_stand).map(|new| Edit {
            path: file.path.clone(),
            bytes: span.start - line_start..span.end - line_start,
            old: old.to_owned(),
            is_safe: located.is_safe,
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

/// A file that seems to define a pool, and was not judged, or not all of it.
#[derive(Debug)]
pub struct Unread {
    pub reasons: Vec<String>,
    /// What to run in its place.
    pub instead: &'static str,
    /// The commands whose output would settle it. `None` if there is a reason that none would.
    pub commands: Option<BTreeSet<Command>>,
}

impl Unread {
    pub fn reason(&self) -> String {
        self.reasons.join("; ")
    }

    /// For outputs that have one text for each.
    pub fn sentence(&self) -> String {
        format!("not read: {}; {}", self.reason(), self.instead)
    }
}

/// What a finding is known by from one pass to the next: its rule, file, line, object and message.
pub type Fingerprint = (Rule, String, usize, Identity, String);

#[derive(Debug, Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
    /// By the file's name.
    pub unread: BTreeMap<String, Unread>,
    /// How often each finding was made, with those that are repeated or not shown.
    pub fingerprints: HashMap<Fingerprint, usize>,
    pub checked: usize,
    /// Those among the checked objects that define runners.
    pub pools: usize,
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
    /// By their text, the notes on objects: the first file and object, and how many others there are.
    object_notes: BTreeMap<String, (String, HashSet<String>)>,
    /// By the offset of a file, how many of its findings and failures there have been.
    findings_in: HashMap<usize, usize>,
    failures_in: HashMap<usize, usize>,
}

impl Report {
    pub fn new(failures: Vec<Failure>, notes: Vec<String>) -> Self {
        Self { failures, notes, ..Self::default() }
    }

    /// Records an object's findings. Those `in_values` are shown without whatever on their lines may be secret.
    pub fn add(&mut self, files: &Files<'_>, object: &Identity, mut findings: Vec<Located>, in_values: bool) {
        findings.sort_by_key(|located| located.span.start);
        for located in findings {
            let (finding, file) = (&located.finding, files.holding(&located.span));
            let line = file.source.line_of(file.local(&located.span).start);
            let fingerprint = (finding.rule, file.name.clone(), line, object.clone(), finding.message.clone());
            *self.fingerprints.entry(fingerprint).or_default() += 1;
            if !self.seen_findings.insert((
                finding.rule,
                located.span.start,
                finding.field.clone(),
                finding.message.clone(),
            )) {
                continue;
            }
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

    /// A note that may hold for many objects, and is then given once.
    pub fn note_on(&mut self, file: &File, object: &Identity, note: &str) {
        let subject = format!("{}: {object}", file.name);
        self.object_notes.entry(note.to_owned()).or_insert_with(|| (subject.clone(), HashSet::new())).1.insert(subject);
    }

    pub fn gap(&mut self, file: &File, object: &Identity, gap: &str) {
        self.has_gaps = true;
        self.note_on(file, object, gap);
    }

    pub fn unread(&mut self, file: &File, reason: &str, instead: &'static str, command: Option<&Command>) {
        self.list_unread(&file.name, reason, instead, command.map_or(&[], std::slice::from_ref));
    }

    /// The output of all of the `commands` would settle this reason. With none, nothing would.
    pub fn list_unread(&mut self, name: &str, reason: &str, instead: &'static str, commands: &[Command]) {
        let new = || Unread { reasons: Vec::new(), instead, commands: Some(BTreeSet::new()) };
        let (unread, reason) =
            (self.unread.entry(name.to_owned()).or_insert_with(new), secrets::scrub(&text::plain(reason)));
        if !unread.reasons.contains(&reason) && unread.reasons.len() < SHOWN_FAILURES {
            unread.reasons.push(reason);
        }
        match &mut unread.commands {
            Some(known) if !commands.is_empty() => known.extend(commands.iter().cloned()),
            known => *known = None,
        }
    }

    /// Takes what the user's tools have rendered off the list, and says why the others failed.
    pub fn settle_renderings(&mut self, renderings: &[Rendering]) {
        let outputs: BTreeMap<_, _> = renderings.iter().map(|(command, output)| (command, output)).collect();
        self.unread.retain(|_, unread| {
            let Some(commands) = &unread.commands else { return true };
            let failure = commands.iter().find_map(|command| outputs.get(command)?.as_ref().err());
            unread.reasons.extend(failure.map(|failure| secrets::scrub(&text::plain(failure))));
            failure.is_some() || commands.iter().any(|command| !outputs.contains_key(command))
        });
    }

    /// Puts the findings in the order of the files.
    pub fn finish(&mut self) {
        self.diagnostics.sort_by_key(|found| found.offset);
        let notes = std::mem::take(&mut self.object_notes).into_iter().map(|(note, (first, all))| {
            let others = if all.len() > 1 { format!(" and {} more", all.len() - 1) } else { String::new() };
            secrets::scrub(&text::plain(&format!("{first}{others}: {note}")))
        });
        self.notes.splice(0..0, notes.collect::<BTreeSet<_>>());
    }

    pub fn summary(&self) -> String {
        let skipped = if self.skipped > 0 { format!(" and skipped {}", self.skipped) } else { String::new() };
        let (errors, warnings) = (text::count(self.errors, "error"), text::count(self.warnings, "warning"));
        let left_out = match self.errors + self.warnings - self.diagnostics.len() {
            0 => String::new(),
            count => format!(" ({count} not shown)"),
        };
        let incomplete = if self.failures.is_empty() { "" } else { " The check is incomplete." };
        let coverage = match self.unread.len() {
            0 => String::new(),
            count => format!("\n{} checked, {} not read.", text::count(self.pools, "pool"), text::count(count, "file")),
        };
        format!(
            "Checked {}{skipped}: {errors}, {warnings}{left_out}.{incomplete}{coverage}",
            text::count(self.checked, "object")
        )
    }

    pub fn exit_code(&self, strict: bool) -> u8 {
        if self.failures.is_empty() {
            let is_complete = !self.has_gaps && self.unread.is_empty() && self.checked > 0;
            u8::from(self.errors > 0 || (strict && (self.warnings > 0 || !is_complete)))
        } else {
            2
        }
    }
}
