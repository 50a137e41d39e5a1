//! Edits applied to the very bytes of a file.

use crate::check::report::Edit;
use crate::manifest::decode::{self, Saved};
use crate::manifest::documents;

/// `bytes` with the edits, each on its line, and the number that could be made.
pub fn edited(bytes: &[u8], mut edits: Vec<(usize, &Edit)>) -> (Vec<u8>, usize) {
    let mut file = Saved::read(bytes);
    let text = &file.utf8;
    let is_line_end = |at: &usize| text[*at] == b'\n' || (text[*at] == b'\r' && text.get(at + 1) != Some(&b'\n'));
    let first = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let line_starts: Vec<usize> =
        std::iter::once(first).chain((0..text.len()).filter(is_line_end).map(|at| at + 1)).collect();
    if file.bytes() != bytes || is_signed(bytes) {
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

/// SOPS signs the values that it leaves readable too, in YAML and in JSON.
fn is_signed(bytes: &[u8]) -> bool {
    let text = decode::text(bytes).unwrap_or_default();
    text.contains("sops")
        && (text.contains("\nsops:") || documents::read(&text).flatten().any(|root| root.get("sops").is_some()))
}
