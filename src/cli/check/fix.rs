//! `--fix` and `--diff`: the edits of a report, applied to the very bytes of the inputs.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::Path;

use similar::TextDiff;

use super::inputs::{Input, Inputs};
use super::pass;
use super::report::{Edit, Failure, Report, disarm};
use super::validate::Validator;
use crate::manifest::secrets;
use crate::model::text;

/// One fix can bring another finding to light, as when a misspelt key hid a wrong value.
const MAX_ROUNDS: usize = 20;

/// An input's bytes before any edit, and the number of edits since.
struct Change {
    before: Vec<u8>,
    edits: usize,
}

/// Rewrites the files, and reports on them as they are afterwards.
pub async fn write(inputs: &mut Inputs, validator: &mut Validator, report: Report) -> Report {
    let (changes, last) = settle(inputs, validator, &report, |_| true).await;
    let (mut report, mut notes, mut failures) = (last.unwrap_or(report), Vec::new(), Vec::new());
    for (position, change) in changes {
        let input = &mut inputs.files[position];
        match replace(&input.path, &change.before, &input.bytes) {
            Ok(()) => notes.push(format!("{}: fixed {}", input.name, text::count(change.edits, "finding"))),
            Err(error) => {
                let message = format!("cannot write it: {error}");
                failures.push(Failure::new(
                    Some(&input.name),
                    &message,
                    "it is unchanged; check its and its folder's permissions",
                ));
                input.bytes = change.before;
            }
        }
    }
    if !failures.is_empty() {
        report = pass::check(inputs, validator).await;
    }
    let left = report.diagnostics.iter().filter(|found| found.edit.is_some() && failures.is_empty()).count();
    if left > 0 {
        let why = "the file is no input, is signed by SOPS or is not valid UTF-8 there, or two fixes disagree";
        notes.push(format!("{} with a fix stayed: {why}", text::count(left, "finding")));
    }
    report.notes.append(&mut notes);
    report.failures.append(&mut failures);
    report
}

/// What [`write`] would change, as a unified diff. Lines with secrets are left out, and counted in a note.
pub async fn diff(inputs: &mut Inputs, validator: &mut Validator, report: &mut Report) -> String {
    let is_shown = |edit: &Edit| !edit.is_secret;
    let (changes, last) = settle(inputs, validator, report, is_shown).await;
    let edits = last.as_ref().unwrap_or(report).diagnostics.iter().filter_map(|found| found.edit.as_ref());
    let mut hidden = edits.filter(|edit| !is_shown(edit)).count();
    let mut output = String::new();
    for (position, change) in changes {
        let Input { name, bytes, .. } = &inputs.files[position];
        let [before, after] =
            [&change.before, bytes].map(|bytes| String::from_utf8_lossy(&Encoded::read(bytes).utf8).into_owned());
        let context = if secrets::may_be_in_file(&before) { 0 } else { 3 };
        let diff = TextDiff::from_lines(&before, &after).unified_diff().context_radius(context).to_string();
        // An edit does not know what else a very long line holds.
        if diff.lines().any(|line| secrets::is_in_line(line) && line.len() > 1000) {
            hidden += change.edits;
            continue;
        }
        let _ = write!(output, "--- a/{name}\n+++ b/{name}\n");
        for c in diff.chars() {
            if text::is_hidden(c) && !"\n\r\t\u{feff}".contains(c) {
                output.extend(c.escape_default());
            } else {
                output.push(c);
            }
        }
    }
    if hidden > 0 {
        report.notes.push(format!(
            "the diff leaves out the fixes of {}, whose lines may hold secrets",
            text::count(hidden, "finding")
        ));
    }
    disarm(&output)
}

/// Edits the inputs in memory until nothing is left to fix. If there was anything, also gives the last report.
async fn settle(
    inputs: &mut Inputs,
    validator: &mut Validator,
    first: &Report,
    is_wanted: impl Fn(&Edit) -> bool,
) -> (BTreeMap<usize, Change>, Option<Report>) {
    let (mut changes, mut last) = (BTreeMap::new(), None);
    for _ in 0..MAX_ROUNDS {
        let mut by_file: HashMap<&Path, Vec<(usize, &Edit)>> = HashMap::new();
        for found in &last.as_ref().unwrap_or(first).diagnostics {
            if let Some(edit) = found.edit.as_ref().filter(|edit| is_wanted(edit)) {
                by_file.entry(&edit.path).or_default().push((found.place.line, edit));
            }
        }
        let mut is_settled = true;
        for (position, input) in inputs.files.iter_mut().enumerate() {
            let Some((bytes, edits @ 1..)) =
                by_file.remove(input.path.as_path()).map(|edits| edited(&input.bytes, edits))
            else {
                continue;
            };
            let before = std::mem::replace(&mut input.bytes, bytes);
            changes.entry(position).or_insert(Change { before, edits: 0 }).edits += edits;
            is_settled = false;
        }
        if is_settled {
            break;
        }
        last = Some(pass::check(inputs, validator).await);
    }
    (changes, last)
}

/// A file's bytes in a form that edits apply to, and the way back.
struct Encoded {
    /// With its byte-order mark, its line ends and any invalid bytes.
    utf8: Vec<u8>,
    utf16_unit: Option<fn(u16) -> [u8; 2]>,
}

impl Encoded {
    fn read(bytes: &[u8]) -> Self {
        let (encoding, unit): (_, fn(u16) -> [u8; 2]) = match bytes {
            [0xff, 0xfe, ..] => (encoding_rs::UTF_16LE, u16::to_le_bytes),
            [0xfe, 0xff, ..] => (encoding_rs::UTF_16BE, u16::to_be_bytes),
            _ => return Self { utf8: bytes.to_vec(), utf16_unit: None },
        };
        Self { utf8: encoding.decode_without_bom_handling(bytes).0.into_owned().into(), utf16_unit: Some(unit) }
    }

    fn bytes(&self) -> Vec<u8> {
        let Some(unit) = self.utf16_unit else { return self.utf8.clone() };
        String::from_utf8_lossy(&self.utf8).encode_utf16().flat_map(unit).collect()
    }
}

/// `bytes` with the edits, each on its line, and the number that could be made.
fn edited(bytes: &[u8], mut edits: Vec<(usize, &Edit)>) -> (Vec<u8>, usize) {
    let mut file = Encoded::read(bytes);
    let text = &file.utf8;
    let is_line_end = |at: &usize| text[*at] == b'\n' || (text[*at] == b'\r' && text.get(at + 1) != Some(&b'\n'));
    let first = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let line_starts: Vec<usize> =
        std::iter::once(first).chain((0..text.len()).filter(is_line_end).map(|at| at + 1)).collect();
    // SOPS signs the values that it leaves readable too.
    if file.bytes() != bytes || line_starts.iter().any(|start| text[*start..].starts_with(b"sops:")) {
        return (Vec::new(), 0);
    }
    edits.sort_by_key(|(line, edit)| (*line, edit.bytes.start));
    let (mut result, mut copied, mut count) = (Vec::with_capacity(text.len()), 0, 0);
    for same_place in
        edits.chunk_by(|(line, one), (other_line, other)| (line, one.bytes.start) == (other_line, other.bytes.start))
    {
        let (line, edit) = same_place[0];
        let Some(line_start) = line_starts.get(line - 1) else { continue };
        let (start, end) = (line_start + edit.bytes.start, line_start + edit.bytes.end);
        // An invalid byte earlier on the line has another length in the text that the edit was made for.
        let is_in_place = text
            .get(*line_start..end)
            .and_then(|head| str::from_utf8(head).ok())
            .is_some_and(|head| head.ends_with(&edit.old));
        if is_in_place && start >= copied && same_place.iter().all(|(_, other)| other.new == edit.new) {
            result.extend_from_slice(&text[copied..start]);
            result.extend_from_slice(edit.new.as_bytes());
            (copied, count) = (end, count + 1);
        }
    }
    result.extend_from_slice(&text[copied..]);
    file.utf8 = result;
    (file.bytes(), count)
}

/// Replaces a file whole or not at all. A link stays a link, and the permissions stay.
fn replace(path: &Path, before: &[u8], after: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only, or no regular file"));
    }
    match std::fs::read(&path)? {
        // Two inputs are links to one file.
        now if now == after => return Ok(()),
        now if now != before => return Err(io::Error::other("it has changed since it was read")),
        _ => {}
    }
    let temporary = path.with_file_name(format!(".runner-gate-{:016x}", fastrand::u64(..)));
    let mut file = std::fs::File::create_new(&temporary)?;
    // Only root may give a file away, and only root needs to.
    #[cfg(unix)]
    let _ = {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(&file, Some(metadata.uid()), Some(metadata.gid()))
    };
    let written = file
        .set_permissions(metadata.permissions())
        .and_then(|()| file.write_all(after))
        .and_then(|()| file.sync_all());
    written.and_then(|()| std::fs::rename(&temporary, &path)).inspect_err(|_| _ = std::fs::remove_file(&temporary))
}
