//! From arguments to files, and from files to text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::report::Report;
use crate::manifest::{MAX_BYTES, Source};
use crate::model::text;

pub const STDIN: &str = "<stdin>";

pub struct Input {
    path: PathBuf,
    pub name: String,
    /// It was an argument itself, and was not found in a folder.
    pub is_named: bool,
}

/// A path as the output shows it.
pub fn name(path: &Path) -> String {
    if path == "-" {
        return STDIN.to_owned();
    }
    let path = path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path);
    text::plain(&path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

/// The files that one argument stands for.
pub fn list(argument: &Path, report: &mut Report) -> Vec<Input> {
    let is_named = argument == "-" || !argument.is_dir();
    let mut paths = Vec::new();
    if is_named {
        paths.push(argument.to_owned());
    } else {
        walk(argument, &mut paths, report);
        paths.sort();
    }
    paths.into_iter().map(|path| Input { name: name(&path), path, is_named }).collect()
}

/// Leaves out hidden entries, and links to folders, which could form a loop.
fn walk(folder: &Path, paths: &mut Vec<PathBuf>, report: &mut Report) {
    let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(entries) => entries,
        Err(error) => return cannot_read(&name(folder), &error, report),
    };
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, paths, report);
        } else if ["yaml", "yml", "json"].into_iter().any(ends_in) && (path.is_file() || !path.exists()) {
            paths.push(path);
        }
    }
}

fn cannot_read(name: &str, error: &io::Error, report: &mut Report) {
    report.fail(Some(name), &format!("cannot read it: {error}"), "check the path and its permissions");
}

impl Input {
    /// `None` if the cause is in the report.
    pub fn read(&self, report: &mut Report) -> Option<Source> {
        let bytes = self.bytes().inspect_err(|error| cannot_read(&self.name, error, report)).ok()?;
        Source::decode(&bytes).inspect_err(|fault| report.fail(Some(&self.name), &fault.to_string(), fault.fix())).ok()
    }

    /// Stops one byte past the limit, so that endless input is refused too.
    fn bytes(&self) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> =
            if self.path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) };
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
