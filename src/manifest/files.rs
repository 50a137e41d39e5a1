//! The files of one run. Each has a range of offsets of its own, so a span names its file, and one tree can hold
//! values from several.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::placeholder::{self, Parsed};
use super::{Node, Problem, Source, Span};
use crate::model::text;

/// How a file came to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// It was an argument itself.
    Named,
    /// It lies in a folder that was an argument.
    Found,
    /// Another file names it.
    Referenced,
    /// One of the user's tools made it.
    Rendered,
}

/// What the aliases of all files together may expand to.
pub const MAX_RUN_ALIAS_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct File {
    /// As the output shows it.
    pub name: String,
    /// Absolute and [`normalized`].
    pub path: PathBuf,
    pub provenance: Provenance,
    pub source: Source,
    /// The offset of its first byte.
    pub start: usize,
}

impl File {
    /// The text of a span.
    pub fn text_of(&self, span: &Span) -> &str {
        self.source.text().get(self.local(span)).unwrap_or_default()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// A span as bytes of [`Self::source`].
    pub fn local(&self, span: &Span) -> Span {
        span.start.saturating_sub(self.start)..span.end.saturating_sub(self.start)
    }
}

/// Whether a file's ending says that Terraform, helmfile, Jinja or a script fills it in.
pub fn is_named_as_template(path: &Path) -> bool {
    let endings = ["tpl", "tftpl", "tmpl", "gotmpl", "template", "j2", "jinja", "jinja2", "envsubst"];
    path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
}

/// What lies at a path that a file names.
pub enum Opened {
    /// Its name and its text.
    File(String, Source),
    Missing,
    /// It is a folder or no text, or may not be read.
    Withheld,
}

pub type Opener<'a> = &'a dyn Fn(&Path) -> Opened;

pub struct Files<'a> {
    all: RefCell<Vec<Rc<File>>>,
    by_path: RefCell<HashMap<PathBuf, Option<Rc<File>>>>,
    missing: RefCell<HashSet<PathBuf>>,
    /// Many releases and overlays may share one file or string. Each is known by its offset and its text's digest.
    parsed: RefCell<HashMap<(usize, String), Parsed>>,
    alias_bytes: Cell<usize>,
    opener: Opener<'a>,
}

impl<'a> Files<'a> {
    pub fn new(opener: Opener<'a>) -> Self {
        let (all, by_path, missing, parsed, alias_bytes) = Default::default();
        Self { all, by_path, missing, parsed, alias_bytes, opener }
    }

    /// Whether the run is past [`MAX_RUN_ALIAS_BYTES`]. From then on, every text reads as empty.
    pub fn has_too_many_aliases(&self) -> bool {
        self.alias_bytes.get() > MAX_RUN_ALIAS_BYTES
    }

    fn parse_text(&self, text: &str, place: &impl Fn(&Span) -> Span) -> Parsed {
        if self.has_too_many_aliases() {
            return Parsed::default();
        }
        let parsed = placeholder::parse(text);
        self.alias_bytes.set(self.alias_bytes.get() + parsed.alias_bytes);
        parsed.relocated(place)
    }

    /// The documents of a file, of which nothing is kept here.
    pub fn parse_once(&self, file: &File) -> Parsed {
        self.parse_text(file.source.text(), &|span| file.start + span.start..file.start + span.end)
    }

    pub fn parse(&self, file: &File) -> Parsed {
        self.parsed.borrow_mut().entry((file.start, String::new())).or_insert_with(|| self.parse_once(file)).clone()
    }

    /// The first document of a file.
    pub fn root(&self, file: &File) -> Option<Node> {
        self.parse(file).documents.into_iter().next()?.ok()
    }

    /// Whether there is certainly nothing at `path`.
    pub fn is_missing(&self, path: &Path) -> bool {
        self.open(path).is_none() && self.missing.borrow().contains(&normalized(path))
    }

    pub fn add(&self, name: String, path: PathBuf, provenance: Provenance, source: Source) -> Rc<File> {
        let mut all = self.all.borrow_mut();
        // A fault may lie just past the end of a file.
        let start = all.last().map_or(0, |last| last.start + last.source.text().len() + 2);
        let file = Rc::new(File { name, path: path.clone(), provenance, source, start });
        all.push(Rc::clone(&file));
        self.by_path.borrow_mut().insert(path, Some(Rc::clone(&file)));
        file
    }

    /// The file at `path`, which need not be among the inputs.
    pub fn open(&self, path: &Path) -> Option<Rc<File>> {
        let path = normalized(path);
        if let Some(known) = self.by_path.borrow().get(&path) {
            return known.clone();
        }
        match (self.opener)(&path) {
            Opened::File(name, source) => return Some(self.add(name, path, Provenance::Referenced, source)),
            Opened::Missing => _ = self.missing.borrow_mut().insert(path.clone()),
            Opened::Withheld => {}
        }
        self.by_path.borrow_mut().insert(path, None);
        None
    }

    /// The file at a path that starts at the top of the repository which holds `from`.
    pub fn open_from_top(&self, from: &File, path: &Path) -> Option<Rc<File>> {
        let path = path.strip_prefix("/").unwrap_or(path);
        from.folder().ancestors().find_map(|top| self.open(&top.join(path)))
    }

    /// The file that holds `span`, which must come from one of these files.
    pub fn holding(&self, span: &Span) -> Rc<File> {
        let all = self.all.borrow();
        Rc::clone(&all[all.partition_point(|file| file.start <= span.start).saturating_sub(1)])
    }

    /// The YAML in a string. In a literal block each value keeps its own place; elsewhere all get the string's start.
    pub fn parse_string(&self, string: &Node) -> Parsed {
        let (file, inner) = (self.holding(&string.span), string.as_str().unwrap_or_default());
        let lines = line_offsets(file.source.text(), file.local(&string.span).start, inner);
        let place = |span: &Span| {
            let Some(lines) = &lines else { return string.span.start..string.span.start + 1 };
            let outer = |at: usize| {
                let (inner, outer) = lines[lines.partition_point(|(start, _)| *start <= at).saturating_sub(1)];
                file.start + outer + at.saturating_sub(inner)
            };
            outer(span.start)..outer(span.end)
        };
        let key = (string.span.start, text::digest(inner));
        self.parsed.borrow_mut().entry(key).or_insert_with(|| self.parse_text(inner, &place)).clone()
    }
}

/// For each line of `inner` that is not blank, where it starts in `inner` and in `outer`, if `outer` holds these very
/// lines one after another from the line of `start` on. Lines are compared by length, since either text may be masked.
fn line_offsets(outer: &str, start: usize, inner: &str) -> Option<Vec<(usize, usize)>> {
    fn lines(text: &str, from: usize) -> impl Iterator<Item = (usize, &str)> {
        let placed = text[from..].split_inclusive('\n').scan(from, |at, line| {
            *at += line.len();
            Some((*at - line.len(), line.trim_end_matches('\n')))
        });
        placed.filter(|(_, line)| !line.trim().is_empty())
    }
    let line_start = outer.get(..start)?.rfind('\n').map_or(0, |end| end + 1);
    let is_indented_by = |long: &str, short: &str| {
        let indent = long.len().checked_sub(short.len()).filter(|indent| *indent > 0)?;
        long.as_bytes()[..indent].iter().all(|byte| *byte == b' ').then_some(indent)
    };
    let mut outer_lines = lines(outer, line_start);
    let offsets = lines(inner, 0).map(|(at, short)| {
        let (outer_at, long) = outer_lines.next()?;
        Some((at, outer_at + is_indented_by(long, short)?))
    });
    offsets.collect::<Option<Vec<_>>>().filter(|offsets| !offsets.is_empty())
}

impl Parsed {
    fn relocated(self, place: &impl Fn(&Span) -> Span) -> Self {
        let documents = self.documents.into_iter().map(|document| match document {
            Ok(root) => Ok(root.relocated(place)),
            Err(problem) => Err(Problem { span: place(&problem.span), ..problem }),
        });
        let template = self.template.map(|problem| Problem { span: place(&problem.span), ..problem });
        Self { documents: documents.collect(), template, ..self }
    }
}

/// `path` without `.` and `..`, worked out from its text alone.
pub fn normalized(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = clean.pop(),
            other => clean.push(other),
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::field::FieldPath;

    #[test]
    fn values_in_a_literal_block_keep_their_lines() {
        for (string, expected) in [
            ("|\n  a:\n\n    b: here\n", (4, 8)),
            ("|2- # note\n\n  # é\n  a: {b: here}\n", (4, 10)),
            ("&anchor |\n    a:\n      b: here\n      c: {{ .x }}\nafter: 1", (3, 10)),
            ("\"a:\\n  b: here\"", (1, 7)),
        ] {
            let files = Files::new(&|_| Opened::Missing);
            let add = |text: &str| {
                files.add(String::new(), text.into(), Provenance::Named, Source::decode(text.as_bytes()).unwrap())
            };
            add("first: file");
            let file = add(&format!("text: {string}").replace("c: {{", "minRunners: {{"));
            let root = files.root(&file).unwrap();
            let inner = files.parse_string(root.get("text").unwrap()).documents.remove(0).unwrap();
            let span = inner.locate(&FieldPath::parse("a.b"));
            let place = files.holding(&span).source.place(&file.local(&span));
            assert_eq!((place.line, place.column), expected, "{string}");
        }
    }
}
