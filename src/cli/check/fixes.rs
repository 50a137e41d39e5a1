//! `--fix` and `--diff`: makes or shows the edits of a plan.

use super::inputs::Reader;
use super::write;
use crate::check::fix::{self, Plan};
use crate::check::report::{Edit, Failure, Report};
use crate::check::{self, Offline, Settings};
use crate::model::text;

/// The plan takes in all of the repository, since any of it may read a file that is changed. It asks no cluster.
fn plan(reader: &Reader, settings: &Settings, is_wanted: &dyn Fn(&Edit) -> bool) -> Plan {
    let wider = reader.with_surroundings();
    fix::plan(&wider.inputs, &|inputs| check::run(inputs, settings, &Offline(|path: &_| wider.open(path))), is_wanted)
}

/// Rewrites the files, on disk and among the inputs.
pub fn write(reader: &mut Reader, settings: &Settings, takes_unsafe: bool) {
    let Plan { changes, notes } = plan(reader, settings, &|edit| edit.is_safe || takes_unsafe);
    let inputs = &mut reader.inputs;
    for (position, change) in changes {
        let input = &mut inputs.files[position];
        match write::replace(&input.path, &input.bytes, &change.bytes) {
            Ok(()) => {
                inputs.notes.push(format!("{}: fixed {}", input.name, text::count(change.edits, "finding")));
                input.bytes = change.bytes;
            }
            Err(error) => {
                let fix = "it is unchanged; check its and its folder's permissions";
                inputs.failures.push(Failure::new(Some(&input.name), &format!("cannot write it: {error}"), fix));
            }
        }
    }
    inputs.notes.extend(notes);
}

/// What [`write`] would change, as a unified diff. Lines with secrets are left out, and counted in a note.
pub fn diff(reader: &Reader, settings: &Settings, takes_unsafe: bool, report: &mut Report) -> String {
    let is_wanted = |edit: &Edit| edit.is_safe || takes_unsafe;
    let Plan { changes, notes } = plan(reader, settings, &|edit| is_wanted(edit) && !edit.is_secret);
    let mut hidden = edits(report).filter(|edit| is_wanted(edit) && edit.is_secret).count();
    let mut output = String::new();
    for (position, change) in changes {
        let input = &reader.inputs.files[position];
        match fix::diff(&input.name, &input.bytes, &change.bytes) {
            Some(diff) => output.push_str(&diff),
            None => hidden += change.edits,
        }
    }
    report.notes.extend(notes);
    if hidden > 0 {
        report.notes.push(format!(
            "the diff leaves out the fixes of {}, whose lines may hold secrets",
            text::count(hidden, "finding")
        ));
    }
    output
}

fn edits(report: &Report) -> impl Iterator<Item = &Edit> {
    report.diagnostics.iter().filter_map(|found| found.edit.as_ref())
}

/// Says why findings that have a fix are still in the report. With `has_written`, it is the report after `--fix`.
pub fn explain_the_rest(report: &mut Report, takes_unsafe: bool, has_written: bool) {
    let guesses = edits(report).filter(|edit| !edit.is_safe && !takes_unsafe).count();
    let left = edits(report).count() - guesses;
    if guesses > 0 {
        report.notes.push(format!(
            "the fixes of {} are guesses; --unsafe-fixes makes those too",
            text::count(guesses, "finding")
        ));
    }
    if left > 0 && has_written && report.failures.is_empty() {
        let why = "the file is no input, is unread, lies outside the repository or is signed by SOPS, or the fix would do harm";
        report.notes.push(format!("{} with a fix stayed: {why}", text::count(left, "finding")));
    }
}
