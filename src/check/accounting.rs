//! Says what was passed over, so that no pool passes in silence.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::inputs::{Form, Input, Inputs};
use super::pass::{Contents, Pass};
use super::rendering::{Command, Renderer};
use super::report::Failure;
use super::{select, signs};
use crate::config::Config;
use crate::manifest::files::{File, Provenance, is_named_as_template};
use crate::manifest::inventory::Item;
use crate::manifest::{Fault, Problem, Source};
use crate::model::kind::Kind;
use crate::model::text;
use crate::systems::chart;

const UNKNOWN_FORM: &str = "it seems to configure a scale set, in a form that is not known";
const PIPE_IT: &str = "pipe the manifests that it makes to runner-gate check -, or pass its values with --values";

/// `skipped` are the items that were none to check, and `explained` the offsets of the files that need no other word.
pub fn list_the_rest(
    pass: &mut Pass<'_>,
    inputs: &Inputs,
    files: &[Option<Rc<File>>],
    skipped: &BTreeSet<usize>,
    explained: &HashSet<usize>,
) {
    let Contents { inventory, overlays, releases, .. } = *pass.contents;
    for installer in &releases.experimental {
        let instead = "run: helm template CHART -f FILE | runner-gate check -";
        pass.report.unread(&installer.file, "it is for ARC's experimental chart, which is not modelled", instead, None);
    }
    for file in overlays.unfinished.iter().map(|offset| inventory.files.holding(&(*offset..*offset))) {
        let instead = "run: kustomize build FOLDER | runner-gate check -";
        pass.report.unread(&file, "the overlays are too many or too deep to follow", instead, None);
    }
    for file in pass.unrendered.iter().filter(|file| !explained.contains(&file.start)) {
        pass.report.unread(file, &Fault::Template.to_string(), Fault::Template.fix(), None);
    }
    let mut signs_of = HashMap::new();
    let templates = inventory.items.iter().filter(|item| !releases.used.contains(&item.object.root.span.start));
    let templates = templates.filter_map(|item| Some((&item.file, item.template.as_ref()?, None)));
    for (file, problem, root) in
        inventory.others.iter().map(|other| (&other.file, &other.problem, other.root.as_ref())).chain(templates)
    {
        let is_used = |offset| {
            releases.used.contains(&offset)
                || overlays.patch_files.contains(&offset)
                || pass.hook_files.contains(&offset)
        };
        let is_explained = explained.contains(&file.start) && file.provenance != Provenance::Named;
        if !is_explained
            && !is_used(file.start)
            && !root.is_some_and(|root| is_used(root.span.start))
            && !pass.contents.is_rendered(file, None)
        {
            let signs = *signs_of.entry(file.start).or_insert_with(|| Signs::of(file, &pass.settings.config));
            unreadable(pass, file, problem, signs);
        }
    }
    for item in skipped.iter().map(|index| &inventory.items[*index]) {
        if !explained.contains(&item.file.start) && hides_pool(pass.contents, item) {
            pass.report.unread(&item.file, UNKNOWN_FORM, PIPE_IT, None);
        }
    }
    for (input, file) in inputs.files.iter().zip(files) {
        match file {
            Some(file) => not_parsed(pass, input, file),
            None => undecodable(pass, input),
        }
    }
    pass.report.settle_renderings(&inputs.renderings);
    empty_arguments(pass, inputs, files);
    if !pass.foreign.is_empty() {
        let names: Vec<&str> = pass.foreign.iter().take(3).map(String::as_str).collect();
        let more = if pass.foreign.len() > names.len() { ", ..." } else { "" };
        let files = text::count(pass.foreign.len(), "file");
        pass.report
            .notes
            .push(format!("skipped {files} with templates or other tools' data: {}{more}", names.join(", ")));
    }
    if pass.report.checked == 0 && pass.report.failures.is_empty() {
        pass.report.notes.push("nothing was checked: no input defines a runner in a form that is known".to_owned());
    }
}

/// What the text of a file that cannot be read says about it.
#[derive(Clone, Copy)]
struct Signs {
    /// It has something to do with runners.
    is_ours: bool,
    defines_pool: bool,
    has_logic: bool,
}

impl Signs {
    fn of(file: &File, config: &Config) -> Self {
        let text = file.source.text();
        let is_logic =
            |line: &str| ["{{", "{%", "<%", "%{", "#@", "$"].iter().any(|open| line.trim_start().starts_with(open));
        let defines_pool = signs::defines_pool(text);
        let has_own_key = || {
            text.lines().any(|line| {
                line.trim_start().split_once(':').is_some_and(|(key, _)| chart::is_own_key(key.trim_matches('"')))
            })
        };
        let is_ours =
            defines_pool || (!signs::is_crd(text) && (has_own_key() || select::is_mentioned_in(text, config)));
        Self { is_ours, defines_pool, has_logic: text.lines().any(is_logic) }
    }
}

/// A document that cannot be checked. In a named file that is a failure, but a folder holds other tools' files too.
fn unreadable(pass: &mut Pass<'_>, file: &File, problem: &Problem, signs: Signs) {
    let is_syntax = matches!(problem.fault, Fault::Syntax { .. });
    let is_template =
        problem.fault == Fault::Template || (is_syntax && signs.has_logic) || is_named_as_template(&file.path);
    let is_helmfile = file.source.text().lines().any(|line| line.starts_with("releases:"));
    if file.provenance == Provenance::Named || (signs.is_ours && !is_template && !problem.fault.is_foreign()) {
        pass.report.refuse(&pass.contents.inventory.files, problem);
    } else if is_helmfile && (signs.defines_pool || (signs.is_ours && is_template)) {
        let command =
            Command { renderer: Renderer::Helmfile, path: file.path.clone(), sources: vec![file.path.clone()] };
        pass.report.unread(
            file,
            "it is a helmfile that is not plain data",
            "use --render, or: helmfile template | runner-gate check -",
            Some(&command),
        );
    } else if signs.is_ours && is_template {
        pass.report.unread(file, &Fault::Template.to_string(), Fault::Template.fix(), None);
    } else if signs.defines_pool && !pass.accounted.contains(&file.start) {
        pass.report.unread(file, UNKNOWN_FORM, PIPE_IT, None);
    } else {
        if !pass.accounted.contains(&file.start) {
            pass.foreign.insert(file.name.clone());
        }
        return;
    }
    pass.accounted.insert(file.start);
}

/// Whether an object of a kind that is not checked, such as a Crossplane Release, seems to make a pool.
fn hides_pool(contents: &Contents<'_>, item: &Item) -> bool {
    let object = &item.object;
    let is_values =
        object.root.entries_at("data").iter().any(|entry| contents.releases.used.contains(&entry.value.span.start));
    // The config may leave a pool out on purpose.
    let is_known = Kind::of(&object.api_version, &object.kind)
        .is_some_and(|kind| object.group().starts_with("actions.") && kind.api_version() == object.api_version);
    let only_refers = object.group().ends_with(".toolkit.fluxcd.io") && object.kind != "HelmRelease";
    !is_values && !is_known && !only_refers && signs::defines_pool(item.file.text_of(&object.root.span))
}

/// A file in a language that is not read.
fn not_parsed(pass: &mut Pass<'_>, input: &Input, file: &File) {
    let (reason, instead) = match input.form {
        Form::Data | Form::Template => return,
        Form::Workflow if !signs::installs_pool(file.source.text()) => return,
        Form::Declaration => ("it seems to define a pool, in a language that is not read", PIPE_IT),
        Form::Script | Form::Workflow => (
            "it seems to install a pool with settings of its own",
            "put them in a values file, or pipe the same helm template to runner-gate check -",
        ),
        // A kustomization has led to it.
        Form::Hidden if pass.accounted.contains(&file.start) => return,
        Form::Hidden => (
            "it seems to define a pool, and hidden files are not checked",
            "name it as an argument, or leave it out with --exclude",
        ),
    };
    pass.accounted.insert(file.start);
    pass.report.unread(file, reason, instead, None);
}

/// A file that is too large or no text. In a folder, that only matters if it has to do with runners.
fn undecodable(pass: &mut Pass<'_>, input: &Input) {
    let Err(fault) = Source::decode(&input.bytes) else { return };
    let text = String::from_utf8_lossy(&input.bytes).replace('\0', "");
    if input.provenance == Provenance::Named || signs::defines_pool(&text) {
        pass.report.failures.push(Failure::new(Some(&input.name), &fault.to_string(), fault.fix()));
    } else if input.name.contains("runner") && input.name.contains("values") {
        pass.report.list_unread(
            &input.name,
            &format!("it may hold a pool's values, and is {fault}"),
            "decrypt it, or leave it out with --exclude",
            &[],
        );
    } else {
        pass.foreign.insert(input.name.clone());
    }
}

fn empty_arguments(pass: &mut Pass<'_>, inputs: &Inputs, files: &[Option<Rc<File>>]) {
    let inventory = pass.contents.inventory;
    pass.accounted.extend(inventory.items.iter().map(|item| item.file.start));
    pass.accounted.extend(inventory.kustomizations.iter().map(|(file, _)| file.start));
    let has_content =
        |(_, file): &(_, &Option<Rc<File>>)| file.as_ref().is_none_or(|file| pass.accounted.contains(&file.start));
    let filled: HashSet<&usize> =
        inputs.files.iter().zip(files).filter(has_content).flat_map(|(input, _)| &input.arguments).collect();
    for (_, argument) in inputs.arguments.iter().enumerate().filter(|(position, _)| !filled.contains(position)) {
        let fix = "give manifests or values in YAML or JSON; if a command writes them, see whether it failed";
        pass.report.failures.push(Failure::new(Some(argument), "it holds no Kubernetes objects", fix));
    }
}
