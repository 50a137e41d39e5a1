//! From arguments to files and their bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::report::Failure;
use crate::manifest::files::{Provenance, is_named_as_template, normalized};
use crate::manifest::{MAX_BYTES, Source};
use crate::model::text;
use crate::systems::chart;

pub const STDIN: &str = "<stdin>";

pub struct Input {
    /// Absolute. Standard input counts as a file in the working directory.
    pub path: PathBuf,
    pub name: String,
    pub provenance: Provenance,
    /// The positions in [`Inputs::arguments`] of those that stand for it.
    pub arguments: Vec<usize>,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Inputs {
    pub files: Vec<Input>,
    /// The arguments that could be read, as the output shows them.
    pub arguments: Vec<String>,
    /// The values files that are layers of one release, as positions in `files`.
    pub layers: Vec<usize>,
    pub failures: Vec<Failure>,
    /// The folders in which a file that is only referred to may lie.
    roots: Vec<PathBuf>,
    positions: std::collections::HashMap<PathBuf, usize>,
}

/// A path as the output shows it.
fn name(path: &Path) -> String {
    if path == "-" {
        return STDIN.to_owned();
    }
    let path = path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path);
    text::plain(&path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

fn absolute(path: &Path) -> PathBuf {
    normalized(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

impl Inputs {
    pub fn read(arguments: &[PathBuf], layers: &[PathBuf]) -> Self {
        let mut inputs = Self::default();
        for argument in arguments {
            let (failures, is_folder) = (inputs.failures.len(), argument != "-" && argument.is_dir());
            let mut paths = Vec::new();
            if is_folder {
                inputs.walk(argument, &mut paths);
                paths.sort();
            } else {
                paths.push(argument.clone());
            }
            let provenance = if is_folder { Provenance::Found } else { Provenance::Named };
            let read: Vec<usize> = paths.iter().filter_map(|path| inputs.add(path, provenance)).collect();
            inputs.allow(argument, is_folder);
            if inputs.failures.len() == failures {
                for file in read {
                    inputs.files[file].arguments.push(inputs.arguments.len());
                }
                inputs.arguments.push(name(argument));
            }
        }
        for layer in layers {
            let read = inputs.add(layer, Provenance::Named);
            inputs.layers.extend(read);
            inputs.allow(layer, false);
        }
        inputs
    }

    /// Leaves out hidden entries, and links to folders, which could form a loop.
    fn walk(&mut self, folder: &Path, paths: &mut Vec<PathBuf>) {
        let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return self.cannot_read(folder, &error),
        };
        for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry.path();
            let ends_in = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
            let is_data = ["yaml", "yml", "json"].into_iter().any(ends_in);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.walk(&path, paths);
            } else if (is_data && (path.is_file() || !path.exists())) || is_scale_set_template(&path) {
                paths.push(path);
            }
        }
    }

    /// The file's position, or `None` if the cause is among the failures. A file that is named twice is read once.
    fn add(&mut self, written: &Path, provenance: Provenance) -> Option<usize> {
        let path = absolute(written);
        if let Some(known) = self.positions.get(&path) {
            if provenance == Provenance::Named {
                self.files[*known].provenance = provenance;
            }
            return Some(*known);
        }
        let bytes = if written == "-" { bytes(io::stdin()) } else { File::open(written).and_then(bytes) };
        let bytes = bytes.inspect_err(|error| self.cannot_read(written, error)).ok()?;
        self.positions.insert(path.clone(), self.files.len());
        self.files.push(Input { path, name: name(written), provenance, arguments: Vec::new(), bytes });
        Some(self.files.len() - 1)
    }

    fn cannot_read(&mut self, path: &Path, error: &io::Error) {
        let message = format!("cannot read it: {error}");
        self.failures.push(Failure::new(Some(&name(path)), &message, "check the path and its permissions"));
    }

    /// Lets an argument's files refer to those of its Git repository. Outside one, the working directory counts as
    /// the repository if it holds the argument, and the argument's own folder otherwise.
    fn allow(&mut self, argument: &Path, is_folder: bool) {
        let path = absolute(argument);
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        let Ok(folder) = folder.canonicalize() else { return };
        if !self.roots.iter().any(|root| folder.starts_with(root)) {
            let repository = folder.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned);
            let here =
                Path::new(".").canonicalize().ok().filter(|here| folder.starts_with(here) && here.parent().is_some());
            self.roots.push(repository.or(here).unwrap_or(folder));
        }
    }

    /// A file that an input refers to. A pull request must not make `check` quote files from elsewhere on the machine.
    pub fn open(&self, path: &Path) -> Option<(String, Source)> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let inside = self.roots.iter().find_map(|root| real.strip_prefix(root).ok())?;
        if inside.starts_with(".git") {
            return None;
        }
        let source = Source::decode(&File::open(&real).and_then(bytes).ok()?).ok()?;
        Some((name(path.strip_prefix(absolute(Path::new("."))).unwrap_or(path)), source))
    }
}

/// Templates may hold any language, so only those that speak of a scale set are taken.
fn is_scale_set_template(path: &Path) -> bool {
    let read = || Source::decode(&File::open(path).and_then(bytes).ok()?).ok();
    is_named_as_template(path) && path.is_file() && read().is_some_and(|source| chart::is_configured_in(source.text()))
}

/// Stops one byte past the limit, so that endless input is refused too.
fn bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
