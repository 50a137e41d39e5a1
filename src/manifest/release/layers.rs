//! The values of one install, built up in Helm's order, with a record of what could not be read.

use serde_json::Value;

use super::found::Extent;
use super::recognise::Chart;
use crate::manifest::files::{File, Files};
use crate::manifest::placeholder::Parsed;
use crate::manifest::{Fault, Located, Node, Problem, Span};
use crate::model::field::{FieldPath, Step};
use crate::model::text::quote;
use crate::yaml::limits::MAX_DEPTH;

#[derive(Clone)]
pub struct Layers<'a> {
    pub files: &'a Files<'a>,
    pub values: Node,
    pub extent: Extent,
    pub has_all_values: bool,
    pub is_disabled: bool,
    pub from_flags: Vec<usize>,
    pub notes: Vec<String>,
    pub unread: Vec<String>,
    pub findings: Vec<Located>,
    pub problems: Vec<Problem>,
    /// The offsets of the files and strings that were read.
    pub used: Vec<usize>,
}

impl<'a> Layers<'a> {
    pub fn new(files: &'a Files<'a>, heading: &Span) -> Self {
        let (extent, from_flags, notes, unread, findings, problems, used) = Default::default();
        let values = Node::map(heading, Vec::new());
        Self {
            files,
            values,
            extent,
            has_all_values: true,
            is_disabled: false,
            from_flags,
            notes,
            unread,
            findings,
            problems,
            used,
        }
    }

    /// Records that there are values which no repository would show, such as those in a Secret.
    pub fn lacks(&mut self, extent: Extent, note: String) {
        (self.extent, self.has_all_values) = (self.extent.max(extent), false);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Records that a part of the release's definition is not read.
    pub fn cannot_read(&mut self, extent: Extent, reason: String) {
        (self.extent, self.has_all_values) = (self.extent.max(extent), false);
        if !self.unread.contains(&reason) {
            self.unread.push(reason);
        }
    }

    /// The chart that a `Chart.yaml` describes. With `takes_defaults`, its own values become a layer.
    pub fn add_chart(&mut self, description: &File, takes_defaults: bool) -> Option<Chart> {
        if let Some(defaults) = self.files.open(&description.folder().join("values.yaml")).filter(|_| takes_defaults) {
            self.add_parsed(self.files.parse(&defaults), defaults.start);
        }
        Chart::described_in(self.files, description)
    }

    pub fn has_template_logic(&mut self) {
        self.cannot_read(
            Extent::Fragment,
            "what its template's conditions and loops enclose is not checked".to_owned(),
        );
    }

    /// Patches that change the rendered pod could mend anything in it.
    pub fn is_patched_by(&mut self, patches: &str) {
        let has_any = |words: &[&str]| words.iter().any(|word| patches.contains(word));
        let is_of_pod = has_any(&["/spec/template", "template:", "\"template\""]);
        if is_of_pod || has_any(&["githubConfig", "Runners", "runnerScaleSet", "runnerGroup", "listenerTemplate"]) {
            let (extent, has_all_values) =
                (if is_of_pod { Extent::Fragment } else { Extent::Layer }, self.has_all_values);
            self.cannot_read(extent, "the patches to what the chart renders are not applied".to_owned());
            self.has_all_values = has_all_values;
        }
    }

    /// Adds a map of values, or a string that holds one.
    pub fn add(&mut self, values: Option<&Node>) {
        match values {
            Some(string) if string.as_str().is_some() => {
                self.add_parsed(self.files.parse_string(string), string.span.start);
            }
            Some(values) => self.add_document(Ok(values.clone())),
            None => {}
        }
    }

    /// Adds the values file that is named as `written`, if it was found.
    pub fn add_file(&mut self, file: Option<&File>, written: &str) {
        match file {
            Some(file) => self.add_parsed(self.files.parse(file), file.start),
            None => {
                self.cannot_read(
                    Extent::Layer,
                    format!("the values file {} is not found, so it is not read", quote(written)),
                );
            }
        }
    }

    pub fn add_parsed(&mut self, parsed: Parsed, offset: usize) {
        self.used.push(offset);
        if parsed.has_gaps {
            self.has_template_logic();
        }
        parsed.documents.into_iter().for_each(|document| self.add_document(document));
    }

    fn add_document(&mut self, document: Result<Node, Problem>) {
        let is_open = |root: &Node| root.as_str().is_some_and(crate::manifest::placeholder::is_in);
        match document {
            Ok(root) if root.is_null() => {}
            Ok(root) if root.is_map() => self.values = self.values.layered(&root),
            Ok(root) if is_open(&root) => self.cannot_read(Extent::Layer, "a template fills in some values".to_owned()),
            Err(Problem { fault: Fault::Template, .. }) => {
                self.cannot_read(Extent::Layer, "some values are a template that cannot be read".to_owned());
            }
            other => {
                let problem = other.map_or_else(|problem| problem, |root| Fault::NotValues.at(root.span));
                (self.extent, self.has_all_values) = (self.extent.max(Extent::Layer), false);
                self.problems.push(Problem { is_sensitive: true, ..problem });
            }
        }
    }

    /// Sets one value, as `helm --set` does. `name` is the string that holds its path.
    pub fn set(&mut self, name: &Node, value: Node) {
        // A backslash makes a dot part of a key.
        let path = FieldPath::parse(&name.as_str().unwrap_or_default().replace("\\.", "\0")).0;
        let steps = path.into_iter().map(|step| match step {
            Step::Key(key) => Step::Key(key.replace('\0', ".")),
            index @ Step::Index(_) => index,
        });
        let path: Vec<Step> = steps.collect();
        if matches!(path.first(), Some(Step::Key(_))) && path.len() < MAX_DEPTH {
            self.from_flags.push(value.span.start);
            self.values = self.values.with(&path, Some(value), &name.span);
        }
    }

    /// Sets a value that is only known at install time.
    pub fn set_unknown(&mut self, name: &Node) {
        self.set(name, Node::scalar(&name.span, "${unknown}".into()));
    }
}

/// What `helm --set` makes of a string: a whole number, a boolean, null, a list in braces, or the string itself.
pub fn typed(value: &Node) -> Node {
    let scalar = |text: &str| {
        let number = text.parse::<i64>().ok().filter(|_| text == "0" || !text.starts_with('0'));
        let typed = match text.to_ascii_lowercase().as_str() {
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Null,
            _ => number.map_or_else(|| text.into(), Value::from),
        };
        Node::scalar(&value.span, typed)
    };
    let Some(text) = value.as_str() else { return value.clone() };
    match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|items| !items.starts_with('{')) {
        Some(items) => Node::list(&value.span, items.split(',').filter(|item| !item.is_empty()).map(scalar).collect()),
        None => Node { has_anchor: value.has_anchor, ..scalar(text) },
    }
}
