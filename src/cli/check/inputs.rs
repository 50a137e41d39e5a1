//! From arguments to files and their bytes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::check::inputs::{self, Form, Input, Inputs, MAX_RUN_BYTES, STDIN};
use crate::check::report::Failure;
use crate::manifest::Source;
use crate::manifest::files::{Opened, Provenance, normalized};
use crate::model::text;
use crate::yaml::limits::MAX_BYTES;

/// How much of a program or a hidden file is searched for signs of a pool.
const SEARCHED_BYTES: usize = 2 << 20;

#[derive(Clone, Default)]
pub struct Reader {
    pub inputs: Inputs,
    excluded: Vec<Pattern>,
    /// The real paths of [`Inputs::tops`]. A file that is only referred to, or linked to, must lie in one of them.
    roots: Vec<PathBuf>,
    /// The folders that were arguments.
    folders: Vec<PathBuf>,
    positions: HashMap<PathBuf, usize>,
    size: usize,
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

impl Reader {
    pub fn read(arguments: &[PathBuf], layers: &[PathBuf], excluded: &[Pattern]) -> Self {
        let mut reader = Self { excluded: excluded.to_vec(), ..Self::default() };
        for argument in arguments {
            let (failures, is_folder) = (reader.inputs.failures.len(), argument != "-" && argument.is_dir());
            reader.allow(argument, is_folder);
            let read = if is_folder {
                reader.folders.push(absolute(argument));
                reader.search(argument)
            } else if reader.is_excluded(&absolute(argument)) {
                continue;
            } else {
                reader.add_named(argument).into_iter().collect()
            };
            if reader.inputs.failures.len() == failures {
                let inputs = &mut reader.inputs;
                for file in read {
                    inputs.files[file].arguments.push(inputs.arguments.len());
                }
                inputs.arguments.push(name(argument));
            }
        }
        for layer in layers {
            reader.allow(layer, false);
            let read = reader.add_named(layer);
            reader.inputs.layers.extend(read);
        }
        if reader.size > MAX_RUN_BYTES {
            let message = format!("the files together are larger than the limit of {} MiB", MAX_RUN_BYTES >> 20);
            let failures = vec![Failure::new(None, &message, "check fewer folders at a time, or use --exclude")];
            reader.inputs = Inputs { failures, ..Inputs::default() };
        }
        reader
    }

    /// The same inputs, and after them the rest of their Git repositories, which may not be changed.
    pub fn with_surroundings(&self) -> Self {
        let mut wider = Self { excluded: Vec::new(), ..self.clone() };
        for top in self.inputs.tops.iter().filter(|top| top.join(".git").exists()) {
            wider.search(top);
        }
        wider.inputs.files.iter_mut().skip(self.inputs.files.len()).for_each(|input| input.is_editable = false);
        wider
    }

    /// Takes in the files of a folder, and gives their positions.
    fn search(&mut self, folder: &Path) -> Vec<usize> {
        let mut paths = Vec::new();
        self.walk(folder, &mut paths);
        paths.sort();
        let read = paths.iter().filter_map(|path| self.add_found(path, Form::of(path.strip_prefix(folder).ok()?)?));
        read.collect()
    }

    /// Leaves out links to folders, which could form a loop.
    fn walk(&mut self, folder: &Path, paths: &mut Vec<PathBuf>) {
        let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(_)
                if self.is_excluded(&absolute(folder))
                    || name(Path::new(folder.file_name().unwrap_or_default())).starts_with('.') =>
            {
                return;
            }
            Err(error) => return self.cannot_read(folder, &error),
        };
        for entry in entries {
            let path = entry.path();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && inputs::is_cache(&path) => {}
                Ok(kind) if kind.is_dir() => self.walk(&path, paths),
                Ok(kind) if kind.is_file() => paths.push(path),
                _ if Form::of(Path::new(&entry.file_name())) != Some(Form::Data) || path.is_dir() => {}
                _ if self.real_path(&path).is_some() => paths.push(path),
                _ => self
                    .inputs
                    .notes
                    .push(format!("{}: skipped, since it leads to no file of the repository", name(&path))),
            }
        }
    }

    /// A pattern is held against the path from the working directory, from a folder that was an argument and from the
    /// repository's top, and against each folder on the way. One without a slash is held against each name.
    fn is_excluded(&self, path: &Path) -> bool {
        if self.excluded.is_empty() {
            return false;
        }
        let here = absolute(Path::new("."));
        let starts = self.folders.iter().chain(&self.inputs.tops).chain([&here]);
        let mut parts = starts.filter_map(|start| path.strip_prefix(start).ok()).flat_map(Path::ancestors);
        let matches = |part: &Path, pattern: &Pattern| {
            pattern.matches_path(part)
                || (!pattern.as_str().contains('/')
                    && part.file_name().is_some_and(|name| pattern.matches_path(Path::new(name))))
        };
        parts.any(|part| self.excluded.iter().any(|pattern| matches(part, pattern)))
            || path.ancestors().any(|part| {
                self.excluded.iter().any(|pattern| pattern.as_str().starts_with('/') && pattern.matches_path(part))
            })
    }

    fn add_found(&mut self, written: &Path, form: Form) -> Option<usize> {
        let path = absolute(written);
        if self.size > MAX_RUN_BYTES || self.positions.contains_key(&path) {
            return self.positions.get(&path).copied();
        }
        let read = |limit| File::open(written).and_then(|file| bytes(file, limit));
        if self.is_excluded(&path) {
            let is_pool = || {
                read(SEARCHED_BYTES)
                    .is_ok_and(|bytes| Form::Hidden.is_wanted(|| String::from_utf8_lossy(&bytes).into_owned()))
            };
            self.inputs.has_excluded_pools = self.inputs.has_excluded_pools || is_pool();
            return None;
        }
        let bytes = match read(if matches!(form, Form::Data | Form::Template) { MAX_BYTES } else { SEARCHED_BYTES }) {
            Ok(bytes) => bytes,
            Err(error) => {
                if form == Form::Data {
                    self.cannot_read(written, &error);
                }
                return None;
            }
        };
        let text = || crate::manifest::decode::text(&bytes).unwrap_or_default();
        form.is_wanted(text).then(|| self.add(written, Provenance::Found, form, bytes))
    }

    /// The file's position, or `None` if the cause is among the failures. A file that is named twice is read once.
    fn add_named(&mut self, written: &Path) -> Option<usize> {
        if let Some(known) = self.positions.get(&absolute(written)) {
            let input = &mut self.inputs.files[*known];
            (input.provenance, input.form) = (Provenance::Named, Form::Data);
            return Some(*known);
        }
        if self.size > MAX_RUN_BYTES {
            return None;
        }
        let bytes = if written == "-" {
            bytes(io::stdin(), MAX_BYTES)
        } else {
            File::open(written).and_then(|file| bytes(file, MAX_BYTES))
        };
        let bytes = bytes.inspect_err(|error| self.cannot_read(written, error)).ok()?;
        Some(self.add(written, Provenance::Named, Form::Data, bytes))
    }

    fn add(&mut self, written: &Path, provenance: Provenance, form: Form, bytes: Vec<u8>) -> usize {
        let (path, position) = (absolute(written), self.inputs.files.len());
        let is_editable = !written.is_symlink() || self.real_path(written).is_some();
        self.size += bytes.len();
        self.positions.insert(path.clone(), position);
        self.inputs.files.push(Input {
            path,
            name: name(written),
            provenance,
            form,
            arguments: Vec::new(),
            bytes: bytes.into(),
            is_editable,
        });
        position
    }

    fn cannot_read(&mut self, path: &Path, error: &io::Error) {
        let message = format!("cannot read it: {error}");
        self.inputs.failures.push(Failure::new(Some(&name(path)), &message, "check the path and its permissions"));
    }

    /// Lets an argument's files refer to those of its Git repository. Outside one, the working directory counts as
    /// the repository if it holds the argument, and the argument's own folder otherwise.
    fn allow(&mut self, argument: &Path, is_folder: bool) {
        let path = absolute(argument);
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        let Ok(real) = folder.canonicalize() else { return };
        if self.roots.iter().any(|root| real.starts_with(root)) {
            return;
        }
        let top = |folder: &Path| {
            let repository = folder.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned);
            let here =
                Path::new(".").canonicalize().ok().filter(|here| folder.starts_with(here) && here.parent().is_some());
            repository.or(here).unwrap_or(folder.to_owned())
        };
        self.inputs.remotes.extend(remotes(&top(&real)));
        self.inputs.tops.push(top(folder));
        self.roots.push(top(&real));
    }

    /// Where a file really is, if that is in one of the repositories.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let inside = self.roots.iter().find_map(|root| real.strip_prefix(root).ok())?;
        (!inside.starts_with(".git")).then_some(real)
    }

    /// A file that an input refers to. A pull request must not make `check` quote files from elsewhere on the machine,
    /// nor tell whether they exist.
    pub fn open(&self, path: &Path) -> Opened {
        let Some(real) = self.real_path(path).filter(|_| !self.is_excluded(path)) else {
            let nearest = path.ancestors().find_map(|above| above.canonicalize().ok());
            let is_inside = nearest.as_ref().is_some_and(|real| self.roots.iter().any(|root| real.starts_with(root)));
            // The folder of a submodule that is not checked out is empty.
            let is_empty = || {
                nearest
                    .as_ref()
                    .and_then(|real| real.read_dir().ok())
                    .is_some_and(|mut entries| entries.next().is_none())
            };
            return if is_inside && path.symlink_metadata().is_err() && !is_empty() {
                Opened::Missing
            } else {
                Opened::Withheld
            };
        };
        match File::open(&real)
            .and_then(|file| bytes(file, MAX_BYTES))
            .ok()
            .and_then(|bytes| Source::decode(&bytes).ok())
        {
            Some(source) => Opened::File(name(path.strip_prefix(absolute(Path::new("."))).unwrap_or(path)), source),
            None => Opened::Withheld,
        }
    }
}

/// The URLs in a repository's Git config. They may hold credentials, and are never shown.
fn remotes(top: &Path) -> Vec<String> {
    let read = |path: PathBuf| std::fs::read_to_string(path).ok();
    let of_worktree = || read(top.join(read(top.join(".git"))?.strip_prefix("gitdir: ")?.trim()).join("../../config"));
    let config = read(top.join(".git/config")).or_else(of_worktree).unwrap_or_default();
    let sections = config.split('[').filter(|section| section.starts_with("remote "));
    let urls =
        sections.flat_map(str::lines).filter_map(|line| line.trim().strip_prefix("url")?.trim().strip_prefix('='));
    urls.map(|url| url.trim().to_owned()).collect()
}

/// Stops one byte past the limit, so that endless input is refused too.
fn bytes(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
