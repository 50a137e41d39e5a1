//! One pass over the inputs: read them all, check each object and release, and account for all the rest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::inputs::Inputs;
use super::report::{Failure, Identity, Report};
use super::select;
use super::validate::Validator;
use crate::config::Config;
use crate::manifest::files::{File, Files, Provenance, is_named_as_template};
use crate::manifest::inventory::Inventory;
use crate::manifest::{Fault, Located, Node, Problem, Source, kustomize, release};
use crate::model::catalog::Rule;
use crate::model::finding::Finding;
use crate::model::text::{self, quote};
use crate::systems::chart::{self, Registration};

/// A scale set that one of the inputs defines.
pub struct Defined {
    pub registration: Registration,
    pub object: Identity,
    /// A finding at the place of its name, whose rule and text are yet to be set.
    pub at: Located,
    /// The offset of what defines it. Its overlays are alternatives to each other.
    pub origin: usize,
    /// It is Helm's output, which may well stand beside its values.
    pub is_rendered: bool,
    pub is_values: bool,
}

/// What the text of a file that cannot be read says about it.
#[derive(Clone, Copy)]
struct Signs {
    is_ours: bool,
    has_logic: bool,
    is_manifest: bool,
}

impl Signs {
    fn of(file: &File, config: &Config) -> Self {
        let text = file.source.text();
        let is_logic = |line: &str| ["{{", "{%", "<%", "%{"].iter().any(|open| line.trim_start().starts_with(open));
        Self {
            is_ours: chart::is_mentioned_in(text) || select::is_mentioned_in(text, config),
            has_logic: text.lines().any(is_logic),
            is_manifest: text.contains("apiVersion"),
        }
    }
}

pub struct Pass<'a> {
    pub inventory: &'a Inventory<'a>,
    pub validator: &'a mut Validator,
    pub report: Report,
    pub defined: Vec<Defined>,
    /// The offsets of the files that the report speaks of, or that went into something that it speaks of.
    pub accounted: HashSet<usize>,
    /// The offsets of the files and strings that are hook templates.
    pub hook_files: HashSet<usize>,
    /// The files of other tools that a folder holds.
    foreign: BTreeSet<String>,
    signs: HashMap<usize, Signs>,
}

pub async fn check(inputs: &Inputs, validator: &mut Validator) -> Report {
    let mut report = Report::default();
    report.failures.clone_from(&inputs.failures);
    let opener = |path: &_| inputs.open(path);
    let mut inventory = Inventory::new(Files::new(&opener));
    let mut files = Vec::new();
    for input in &inputs.files {
        let source = Source::decode(&input.bytes).inspect_err(|fault| {
            report.failures.push(Failure::new(Some(&input.name), &fault.to_string(), fault.fix()));
        });
        let add = |source| inventory.files.add(input.name.clone(), input.path.clone(), input.provenance, source);
        files.push(source.ok().map(add));
    }
    files.iter().flatten().for_each(|file| inventory.read(file));
    let layers: Vec<Rc<File>> = inputs.layers.iter().filter_map(|position| files[*position].clone()).collect();
    let overlays = kustomize::apply(&inventory);
    let releases = release::find(&inventory, &overlays, &layers, validator.chart_version.as_deref());

    let mut accounted = overlays.patch_files.clone();
    accounted.extend(releases.used.iter().map(|offset| inventory.files.holding(&(*offset..*offset)).start));
    let mut pass = Pass {
        inventory: &inventory,
        validator,
        report,
        defined: Vec::new(),
        accounted,
        hook_files: HashSet::new(),
        signs: HashMap::new(),
        foreign: BTreeSet::new(),
    };
    for problem in &releases.problems {
        pass.report.refuse(&inventory.files, problem);
    }
    let mut skipped = BTreeSet::new();
    for variant in &overlays.variants {
        let is_release = releases.used.contains(&inventory.items[variant.item].object.root.span.start);
        if !is_release && !pass.object(variant).await {
            skipped.insert(variant.item);
        }
    }
    for release in &releases.all {
        pass.release(release, &releases.all).await;
    }
    for item in skipped.into_iter().map(|index| &inventory.items[index]) {
        if pass.holds_hook_template(item) {
            pass.report.checked += 1;
        } else {
            pass.report.skipped += 1;
        }
    }
    let is_skipped = |(_, root): &&(_, Node)| !releases.used.contains(&root.span.start);
    pass.report.skipped += inventory.kustomizations.iter().filter(is_skipped).count();
    for other in &inventory.others {
        let is_used = |offset| {
            releases.used.contains(&offset)
                || overlays.patch_files.contains(&offset)
                || pass.hook_files.contains(&offset)
        };
        if !is_used(other.file.start) && !other.root.as_ref().is_some_and(|root| is_used(root.span.start)) {
            pass.unreadable(&other.file, &other.problem);
        }
    }
    pass.duplicates();
    pass.leftovers(inputs, &files);
    pass.report.finish();
    pass.report
}

impl Pass<'_> {
    /// A document that cannot be checked. In a named file that is a failure, but a folder holds other tools' files too.
    pub fn unreadable(&mut self, file: &File, problem: &Problem) {
        let config = &self.validator.config;
        let Signs { is_ours, has_logic, is_manifest } =
            *self.signs.entry(file.start).or_insert_with(|| Signs::of(file, config));
        let is_syntax = matches!(problem.fault, Fault::Syntax { .. });
        let is_template =
            problem.fault == Fault::Template || (is_syntax && has_logic) || is_named_as_template(&file.path);
        let is_broken = !is_template && !problem.fault.is_foreign() && (is_ours || (is_syntax && is_manifest));
        if file.provenance == Provenance::Named || is_broken {
            self.report.refuse(&self.inventory.files, problem);
        } else if is_ours && is_template {
            self.report.note(file, &format!("not checked: {}; {}", Fault::Template, Fault::Template.fix()));
        } else {
            self.foreign.insert(file.name.clone());
            return;
        }
        self.accounted.insert(file.start);
    }

    fn duplicates(&mut self) {
        let mut earlier: HashMap<&Registration, Vec<&Defined>> = HashMap::new();
        for defined in &self.defined {
            let others = earlier.entry(&defined.registration).or_default();
            let is_other = |other: &&&Defined| {
                other.origin != defined.origin
                    && !(other.is_rendered && defined.is_values)
                    && !(other.is_values && defined.is_rendered)
            };
            if let Some(first) = others.iter().find(is_other) {
                let file = self.inventory.files.holding(&(first.origin..first.origin));
                let message = format!(
                    "{} also defines the scale set {} for this URL and runner group",
                    file.name,
                    quote(&defined.registration.name)
                );
                let fix = "give each its own runnerScaleSetName or runnerGroup";
                let mut located = defined.at.clone();
                located.finding = Finding::new(Rule::DuplicateScaleSet, located.finding.field, message, fix);
                let findings = self.validator.by_config(vec![located], &[]);
                self.report.add(
                    &self.inventory.files,
                    &defined.object,
                    self.validator.in_mode(findings),
                    defined.is_values,
                );
            }
            others.push(defined);
        }
    }

    /// Says what was passed over, so that nothing passes in silence.
    fn leftovers(&mut self, inputs: &Inputs, files: &[Option<Rc<File>>]) {
        for file in files.iter().flatten() {
            if !self.accounted.contains(&file.start) && chart::is_configured_in(file.source.text()) {
                self.foreign.remove(&file.name);
                self.accounted.insert(file.start);
                let note = "not checked: it seems to configure a scale set, in a form that is not known; \
                            check the rendered chart, or pass its values with --values";
                self.report.note(file, note);
            }
        }
        let with_objects = self.inventory.items.iter().map(|item| item.file.start);
        self.accounted.extend(with_objects.chain(self.inventory.kustomizations.iter().map(|(file, _)| file.start)));
        let has_content =
            |(_, file): &(_, &Option<Rc<File>>)| file.as_ref().is_none_or(|file| self.accounted.contains(&file.start));
        let filled: HashSet<&usize> =
            inputs.files.iter().zip(files).filter(has_content).flat_map(|(input, _)| &input.arguments).collect();
        for (_, argument) in inputs.arguments.iter().enumerate().filter(|(position, _)| !filled.contains(position)) {
            let fix = "give manifests or values in YAML or JSON; if a command writes them, see whether it failed";
            self.report.failures.push(Failure::new(Some(argument), "it holds no Kubernetes objects", fix));
        }
        if !self.foreign.is_empty() {
            let names: Vec<&str> = self.foreign.iter().take(3).map(String::as_str).collect();
            let more = if self.foreign.len() > names.len() { ", ..." } else { "" };
            let files = text::count(self.foreign.len(), "file");
            self.report
                .notes
                .push(format!("skipped {files} with templates or other tools' data: {}{more}", names.join(", ")));
        }
        if self.report.checked == 0 && self.report.failures.is_empty() {
            self.report.notes.push("nothing was checked: no input defines a runner in a form that is known".to_owned());
        }
    }
}
