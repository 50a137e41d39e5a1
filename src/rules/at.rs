//! The cursor through which rules report: it knows the current field and rule.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::versions::{Applies, NEWEST, OLDEST, Versions};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::pod::{Amount, Map, Quantity, Syntax, Text};
use crate::model::text;

/// Findings kept for one rule. Further ones are only counted.
const KEPT_PER_RULE: usize = 1000;
/// Searches for a similar name in one pod. Each reads every candidate, so a bound keeps the total linear.
const SUGGESTIONS: usize = 20;

/// Collects the findings of one pod.
#[derive(Default)]
pub struct Sink {
    findings: RefCell<Vec<Finding>>,
    /// For each rule, how many findings are kept and where the last one is.
    kept: RefCell<BTreeMap<Rule, (usize, usize)>>,
    suggestions: Cell<usize>,
}

impl Sink {
    /// What `rules` report, starting at the root.
    pub fn collect(rules: impl FnOnce(At<'_>)) -> Vec<Finding> {
        let sink = Self::default();
        rules(sink.root());
        sink.into_findings()
    }

    pub fn root(&self) -> At<'_> {
        At { sink: self, rule: Rule::Malformed, versions: Versions::ALL, parent: None, step: None }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings.into_inner()
    }

    pub fn extend(&self, findings: Vec<Finding>) {
        for finding in findings {
            self.keep(finding.rule, 1 + finding.more, || finding);
        }
    }

    fn keep(&self, rule: Rule, stands_for: usize, finding: impl FnOnce() -> Finding) {
        let (mut findings, mut kept) = (self.findings.borrow_mut(), self.kept.borrow_mut());
        let (count, last) = kept.entry(rule).or_default();
        if *count < KEPT_PER_RULE {
            (*count, *last) = (*count + 1, findings.len());
            findings.push(finding());
        } else {
            findings[*last].more += stands_for;
        }
    }
}

#[derive(Clone, Copy)]
enum Borrowed<'a> {
    Key(&'a str),
    Index(usize),
}

/// A place in a pod. Cursors chain on the stack, so a path is only built for a finding.
#[derive(Clone, Copy)]
pub struct At<'a> {
    sink: &'a Sink,
    rule: Rule,
    versions: Versions,
    parent: Option<&'a At<'a>>,
    step: Option<Borrowed<'a>>,
}

impl<'a> At<'a> {
    /// The same place, reporting under another rule.
    pub fn rule(self, rule: Rule) -> Self {
        Self { rule, ..self }
    }

    /// The same place, in a cluster of this minor version.
    pub fn for_version(self, cluster: Option<u32>) -> Self {
        Self { versions: Versions { cluster, ..self.versions }, ..self }
    }

    /// The cluster's minor version, if it is given and not older than those that the rules know.
    pub fn version(&self) -> Option<u32> {
        self.versions.cluster.filter(|minor| *minor >= OLDEST)
    }

    /// The same place, for faults that only exist from this minor version on.
    pub fn since(self, minor: u32) -> Self {
        Self { versions: Versions { first: minor.max(self.versions.first), ..self.versions }, ..self }
    }

    /// The same place, for faults that exist up to and including this minor version.
    pub fn until(self, minor: u32) -> Self {
        let last = Some(self.versions.last.map_or(minor, |last| last.min(minor)));
        Self { versions: Versions { last, ..self.versions }, ..self }
    }

    /// The same place, for what the newest known version still keeps behind a feature gate.
    pub fn until_released(self) -> Self {
        self.until(NEWEST)
    }

    pub fn key(&'a self, key: &'a str) -> Self {
        Self { parent: Some(self), step: Some(Borrowed::Key(key)), ..*self }
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self { parent: Some(self), step: Some(Borrowed::Index(index)), ..*self }
    }

    /// Visits each item of the list at `key`.
    pub fn each<'i, T>(&self, key: &str, items: &'i [T], mut visit: impl FnMut(At<'_>, &'i T)) {
        let list = self.key(key);
        for (index, item) in items.iter().enumerate() {
            visit(list.index(index), item);
        }
    }

    /// Visits the value at `key`, if there is one.
    pub fn some<T>(&self, key: &str, value: Option<T>, visit: impl FnOnce(At<'_>, T)) {
        if let Some(value) = value {
            visit(self.key(key), value);
        }
    }

    pub fn path(&self) -> FieldPath {
        let mut path = self.parent.map(At::path).unwrap_or_default();
        path.0.extend(self.step.map(|step| match step {
            Borrowed::Key(key) => Step::Key(key.to_owned()),
            Borrowed::Index(index) => Step::Index(index),
        }));
        path
    }

    #[cold]
    pub fn report(&self, message: impl Into<String>, fix: impl Into<String>) {
        self.report_with(message, fix, None);
    }

    /// `replacement` is the value that belongs here, if there is one right answer.
    #[cold]
    pub fn report_with(&self, message: impl Into<String>, fix: impl Into<String>, replacement: Option<String>) {
        let applies = self.versions.applies();
        if applies == Applies::No {
            return;
        }
        self.sink.keep(self.rule, 1, || {
            let mut finding = Finding { replacement, ..Finding::new(self.rule, self.path(), message, fix) };
            if let Some(versions) = self.versions.describe() {
                finding.message = format!("{} ({versions})", finding.message);
            }
            if applies == Applies::Maybe { finding.into_warning() } else { finding }
        });
    }

    /// Reports a value for which `guess` was meant, or else what to do `otherwise`.
    pub fn report_slip(&self, message: impl Into<String>, guess: Option<&str>, otherwise: &str) {
        self.report_with(
            message,
            guess.map_or_else(|| otherwise.to_owned(), text::did_you_mean),
            guess.map(str::to_owned),
        );
    }

    /// The nearest of `known`, while the searches for this pod last.
    pub fn nearest<'k>(&self, name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
        let searches = self.sink.suggestions.replace(self.sink.suggestions.get() + 1);
        (searches < SUGGESTIONS).then(|| text::nearest(name, known)).flatten()
    }

    /// Reports an empty `value`, and says whether it is set.
    pub fn required(&self, value: &str, what: &str) -> bool {
        if value.is_empty() {
            self.report("is missing", format!("set it to {what}"));
        }
        !value.is_empty()
    }

    /// Reports a `value` that breaks `syntax`, and says whether it is valid.
    pub fn syntax(&self, value: &str, syntax: Syntax) -> bool {
        syntax.explain(value).map(|(problem, fix)| self.report(problem, fix)).is_none()
    }

    /// Like [`Self::syntax`], for a field that may be left empty.
    pub fn optional(&self, value: &str, syntax: Syntax) {
        if !value.is_empty() {
            self.syntax(value, syntax);
        }
    }

    /// Reports a `value` that is not in `allowed`, and says whether it is. An empty choice stands for "unset".
    pub fn one_of(&self, value: &str, allowed: &[&str]) -> bool {
        let known = allowed.contains(&value);
        if !known {
            self.not_one_of(value, allowed);
        }
        known
    }

    #[cold]
    fn not_one_of(&self, value: &str, allowed: &[&str]) {
        let named: Vec<&str> = allowed.iter().copied().filter(|choice| !choice.is_empty()).collect();
        let problem = match text::hard_to_see(value) {
            _ if value.is_empty() => "is missing".to_owned(),
            Some(character) => format!("{} holds {character}", text::quote(value)),
            None => format!("{} is not a known value", text::quote(value)),
        };
        let guess = text::nearest(value, named.iter().copied()).filter(|_| !value.is_empty());
        self.report_slip(problem, guess, &format!("use {}", text::alternatives(&named)));
    }

    /// Like [`Self::one_of`], for the value at `key` if there is one.
    pub fn choice(&self, key: &str, value: Option<&Text>, allowed: &[&str]) {
        if let Some(value) = value {
            self.key(key).one_of(value, allowed);
        }
    }

    pub fn within(&self, value: impl Into<i64>, range: RangeInclusive<i64>) {
        let value = value.into();
        if !range.contains(&value) {
            let fix = match range.into_inner() {
                (least, i64::MAX) => format!("use {least} or more"),
                (least, most) => format!("use {least} to {most}"),
            };
            self.report(format!("{value} is out of range"), fix);
        }
    }

    /// Reports that nothing of the kind `what` is called `name`, offering the nearest of `known`.
    pub fn unknown_name<'k>(&self, what: &str, name: &str, known: impl IntoIterator<Item = &'k str>, otherwise: &str) {
        let hidden = text::hard_to_see(name).map(|character| format!(", which holds {character}")).unwrap_or_default();
        let problem = format!("no {what} is named {}{hidden}", text::quote(name));
        match self.nearest(name, known) {
            // A name that is only a part of the value, or the key, is not the replacement for that value.
            Some(guess) if !self.holds_name() => self.report(problem, text::did_you_mean(guess)),
            guess => self.report_slip(problem, guess, otherwise),
        }
    }

    fn holds_name(&self) -> bool {
        matches!(self.step, Some(Borrowed::Key("name" | "containerName" | "volumeName" | "port")))
    }

    /// Reports `value` as taken unless it is the `first` of its kind.
    pub fn unique(&self, first: bool, value: &str) {
        if !first {
            self.report(format!("{} is used more than once", text::quote(value)), "change or remove one of them");
        }
    }

    /// Reports unless exactly one of `options` is set.
    pub fn exactly_one(&self, options: &[(&str, bool)]) {
        if options.iter().any(|(_, set)| *set) {
            self.at_most_one(options);
        } else {
            let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
            self.report("has none of the fields that it needs", format!("set one of {}", text::alternatives(&names)));
        }
    }

    pub fn at_most_one(&self, options: &[(&str, bool)]) {
        let set = options.iter().filter(|(_, set)| *set).map(|(name, _)| *name);
        if set.clone().count() > 1 {
            self.report(format!("sets {}", set.collect::<Vec<_>>().join(" and ")), "keep only one of them");
        }
    }

    pub fn labels(&self, labels: &Map) {
        for (key, value) in labels {
            self.key(key).syntax(key, Syntax::QualifiedName);
            self.key(key).syntax(value, Syntax::LabelValue);
        }
    }

    /// The amount of a quantity that parses and is not negative. Any other is reported.
    pub fn quantity(&self, quantity: &Quantity) -> Option<Amount> {
        match quantity.amount() {
            Some(amount) if amount >= Amount::ZERO => return Some(amount),
            Some(_) => self.report(format!("{quantity} is negative"), "use 0 or more"),
            None => {
                let (number, unit) = quantity.parts();
                let prefix = unit.trim().trim_end_matches(['b', 'B']).trim_end_matches(['i', 'I']).to_ascii_uppercase();
                let is_size = matches!(prefix.as_str(), "K" | "M" | "G" | "T") && (1..20).contains(&number.len());
                let size = is_size.then(|| format!("{number}{prefix}i")).filter(|size| Amount::parse(size).is_some());
                let fix = format!("write {}", size.as_deref().unwrap_or("it like 2, 500m or 4Gi"));
                self.report_with(format!("{} is not a quantity", text::quote(&quantity.0)), fix, size);
            }
        }
        None
    }

    pub fn no_parent_steps(&self, path: &str) {
        if !path.is_empty() && path.split(['/']).any(|step| step == "..") {
            self.report(format!("{} has a \"..\" step", text::quote(path)), "write the path without it");
        }
    }

    /// A path that stays inside its volume.
    pub fn relative_path(&self, path: &str) {
        if path.starts_with('/') {
            self.report(format!("{} is absolute", text::quote(path)), "remove the leading '/'");
        }
        self.no_parent_steps(path);
    }
}
