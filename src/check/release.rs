//! One release of ARC's chart to its findings: its values are rendered, checked as an object, and traced back.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::Value;

use super::install;
use super::pass::Pass;
use super::pool::Pool;
use super::rendering::{Command, Renderer};
use super::report::Identity;
use super::validate::{self, Subject};
use crate::manifest::release::{Extent, Release, Tool};
use crate::manifest::{Located, Node, fields, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::{Finding, Severity};
use crate::model::text;
use crate::systems::chart::{self, Install, Rendered};

/// How many values files nearby are tried as a further layer.
const NEIGHBOURS: usize = 8;

/// A release, with the placeholders that stand for numbers, lists and maps taken out.
struct Values<'a> {
    release: &'a Release,
    node: Node,
    json: Value,
    extent: Extent,
    install: Install<'a>,
    identity: &'a Identity,
}

impl<'a> Pass<'a> {
    pub fn release(&mut self, release: &'a Release) {
        let installer = &release.installer;
        let is_known = |text: &&str| !placeholder::is_in(text);
        let own_namespace = release.values.text("namespaceOverride").filter(|_| release.version.is_at_least(11, 0));
        let namespace = self.settings.namespace(own_namespace.or(installer.namespace.as_deref()).filter(is_known));
        let name =
            Some(installer.name.as_str()).filter(|name| !name.is_empty()).or(release.values.text("runnerScaleSetName"));
        let identity = Identity::new(installer.tool.kind(), &namespace, name.filter(is_known).unwrap_or_default());
        if self.is_unread(release, &identity) {
            return;
        }
        let install = Install {
            version: release.version,
            name: installer.release.as_deref().filter(is_known),
            namespace: &namespace,
            kube_minor: self.settings.config.kube_minor,
        };
        let mut notes = release.notes.clone();
        let open = fields::open(&release.values, None, placeholder::is_in);
        let mut node = validate::without(&release.values, &open);
        if own_namespace.is_some_and(placeholder::is_in) {
            node = validate::without(&node, &[(FieldPath::parse("namespaceOverride"), false)]);
        }
        let mut values =
            Values { release, json: node.to_value(), node, extent: release.extent, install, identity: &identity };
        let mut own = lacking(&mut values, &mut notes);
        if open.iter().any(|(_, is_collection)| *is_collection)
            || chart::has_open_names(&values.json, placeholder::is_in)
        {
            values.extent = Extent::Fragment;
        } else if !open.is_empty() {
            values.extent = values.extent.max(Extent::Layer);
        }

        let rendered = chart::render(&values.json, &install);
        let subject = values.subject(&rendered);
        let Some(found) = self.findings(&subject) else {
            self.report.skipped += 1;
            return self.report.note_on(&installer.file, &identity, "skipped, since the config leaves it out");
        };
        let faults = chart::faults(&values.json, &install);
        let (mut found, has_open) = traced(found, &faults, &rendered, &values.json);
        if has_open || !open.is_empty() {
            notes.push("what depends on a placeholder is not checked".to_owned());
        }
        let withheld = self.allow_for_layers(&mut found, &values);
        if withheld > 0 {
            notes.push(format!(
                "left out {} that other layers or patches could resolve",
                text::count(withheld, "finding")
            ));
        }

        self.hook_template(&mut found, &subject);
        let (of_chart, of_rules): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|found| faults.iter().any(|fault| is_same(fault, found)));
        let located = of_rules.into_iter().map(|finding| locate(&values.node, finding)).collect();
        own.extend(of_chart.into_iter().map(|finding| locate(&values.node, finding)));
        own.extend(unknown_and_mistyped(&values, &faults));
        let of_install =
            install::faults(release).into_iter().filter(|fault| !faults.iter().any(|other| other.field == fault.field));
        let of_install = of_install.filter(|fault| !validate::is_open(&fault.field, &values.json, placeholder::is_in));
        own.extend(of_install.map(|fault| Located::new(&values.node, fault)));
        own.extend(release.findings.iter().cloned().chain(install::legacy_version(release)));
        let own = self.settings.by_config(own, &validate::ignored(Rendered::KIND, &rendered.object));
        self.report.checked += 1;
        self.report.pools += 1;
        self.add(&identity, validate::joined(located, own), true);
        for note in &notes {
            self.report.note_on(&installer.file, &identity, note);
        }
        if !release.is_disabled && !release.is_misplaced {
            self.record_pool(release, values, rendered, has_open || !open.is_empty());
        }
    }

    /// Lists what could not be read of a release, and says whether nothing of it can be judged.
    fn is_unread(&mut self, release: &Release, identity: &Identity) -> bool {
        let (installer, contents) = (&release.installer, self.contents);
        let variant = installer.variant.map(|position| &contents.overlays.variants[position]);
        if variant.is_some_and(|variant| self.is_in_doubt(variant, identity)) {
            return true;
        }
        let (instead, command) = match installer.tool {
            Tool::Helmfile => {
                let (path, sources) = (installer.file.path.clone(), vec![installer.file.path.clone()]);
                (
                    "use --render, or: helmfile template | runner-gate check -",
                    Some(Command { renderer: Renderer::Helmfile, path, sources }),
                )
            }
            Tool::Kustomize => ("run: kustomize build --enable-helm FOLDER | runner-gate check -", None),
            _ => ("pass all of its values with --values, or pipe what it renders to runner-gate check -", None),
        };
        let doubt = variant.and_then(|variant| variant.doubt.as_ref()).map(|doubt| &doubt.reason);
        for reason in release.unread.iter().filter(|reason| Some(*reason) != doubt) {
            self.report.unread(&installer.file, reason, instead, command.as_ref());
        }
        false
    }

    fn record_pool(&mut self, release: &'a Release, values: Values<'_>, rendered: Rendered, has_open: bool) {
        let installer = &release.installer;
        let own_name =
            values.node.get("runnerScaleSetName").filter(|name| name.as_str().is_some_and(|text| !text.is_empty()));
        // Another layer may rename it, but seldom does where this one gives the name.
        let has_name = own_name.map_or(values.install.name.is_some() && values.extent <= Extent::Presumed, |name| {
            !placeholder::is_in(name.as_str().unwrap_or_default())
        });
        // Releases that share the file which names them, such as an umbrella chart's environments, are alternatives.
        let origin =
            own_name.filter(|_| installer.tool == Tool::Unknown).map_or(release.origin, |name| name.span.start);
        self.pools.push(Pool {
            identity: values.identity.clone(),
            kind: Rendered::KIND,
            rendered,
            release: Some(release),
            file: Rc::clone(&installer.file),
            namespace: values.install.namespace.to_owned(),
            variant: installer.variant,
            build: installer.build,
            origin,
            has_name,
            is_whole: values.extent <= Extent::Presumed && release.unread.is_empty() && !has_open,
            root: values.node,
        });
    }

    /// The findings of the built-in rules for other values of the same release.
    fn findings_if(&self, json: &Value, values: &Values<'_>) -> HashSet<(Rule, FieldPath)> {
        let rendered = chart::render(json, &values.install);
        let found = self.built_in_findings(&values.subject(&rendered)).unwrap_or_default();
        let (found, _) = traced(found, &chart::faults(json, &values.install), &rendered, json);
        found.into_iter().map(|finding| (finding.rule, finding.field)).collect()
    }

    /// Takes out or softens what further layers could resolve, and says how many findings it took out.
    fn allow_for_layers(&self, found: &mut Vec<Finding>, values: &Values<'_>) -> usize {
        let count = found.len();
        if values.extent == Extent::Whole || count == 0 {
            return 0;
        }
        if values.extent == Extent::Fragment {
            found.retain(|finding| validate::stands_alone(finding, &values.json));
        }
        let is_part = values.extent > Extent::Presumed;
        let remaining = self.findings_if(&chart::completed(&values.json, is_part), values);
        let resolvable = &self.findings_if(&values.json, values) - &remaining;
        let mut resolved = HashSet::new();
        let folder = values.release.installer.file.folder();
        let count_tried = if is_part || resolvable.is_empty() { 0 } else { NEIGHBOURS };
        for mut layer in self
            .contents
            .layers
            .within(folder.parent().unwrap_or(folder))
            .take(count_tried)
            .map(|layer| layer.to_value())
        {
            json_patch::merge(&mut layer, &values.json);
            resolved.extend(&resolvable - &self.findings_if(&layer, values));
        }
        found.retain_mut(|finding| {
            let key = (finding.rule, finding.field.clone());
            // A slip of the pen is far likelier than a layer with that very name.
            let is_slip = finding.replacement.is_some();
            if !resolvable.contains(&key) {
                return !(is_part && finding.rule == Rule::ImageUser);
            }
            if finding.is_error() && (is_part || !is_slip) {
                (finding.severity, finding.replacement) = (Severity::Warning, None);
                finding.fix.push_str(" (unless another values file sees to it)");
            }
            !resolved.contains(&key) && (is_slip || !is_part)
        });
        count - found.len()
    }
}

impl Values<'_> {
    fn subject<'a>(&'a self, rendered: &'a Rendered) -> Subject<'a> {
        let (json, file, creates) = (&rendered.object, &*self.release.installer.file, rendered.creates.as_slice());
        Subject {
            kind: Rendered::KIND,
            json,
            site: self.release.installer.site(self.install.namespace),
            file,
            identity: self.identity,
            creates,
        }
    }
}

/// Values without a URL or credentials are one layer. Where all layers should be known, that deserves a warning.
fn lacking(values: &mut Values<'_>, notes: &mut Vec<String>) -> Vec<Located> {
    let lacking = chart::lacking(&values.json);
    if lacking.is_empty() {
        return Vec::new();
    }
    let should_be_whole =
        values.extent == Extent::Whole && values.release.installer.tool != Tool::Unknown && !values.release.is_disabled;
    values.extent = values.extent.max(Extent::Layer);
    if !should_be_whole {
        notes.push(format!("checked as one layer of several, since it has no {}", lacking.join(" and no ")));
        return Vec::new();
    }
    let finding = |key: &str| {
        let message = format!("the chart requires {key}, and no layer of this release sets it");
        Located::new(&values.node, Finding::new(Rule::ChartRequires, FieldPath::parse(key), message, "set it"))
    };
    lacking.into_iter().map(finding).collect()
}

/// The chart's `faults` and what else the rules found, all with paths in the values. Also says whether any finding
/// was left out because its value is yet to be filled in.
fn traced(found: Vec<Finding>, faults: &[Finding], rendered: &Rendered, values: &Value) -> (Vec<Finding>, bool) {
    let lacking = chart::lacking(values);
    let has_no_runner = faults.iter().any(|fault| fault.rule == Rule::RunnerContainer);
    let (mut traced, mut has_open) = (faults.to_vec(), false);
    for mut finding in found {
        let is_open = validate::is_open(&finding.field, &rendered.object, placeholder::is_in);
        let (field, is_copy) = rendered.origin(&finding.field);
        has_open |= is_open;
        let is_lacking = matches!(field.0.first(), Some(Step::Key(key)) if lacking.contains(&key.as_str()));
        if is_open || is_lacking || (has_no_runner && !is_copy) || faults.iter().any(|fault| explains(fault, &field)) {
            continue;
        }
        if matches!(finding.rule, Rule::ContainerName | Rule::Volume)
            && let Some(cause) = rendered.adds_namesake(&finding.field)
        {
            finding.fix =
                format!("the chart adds its own for {cause}; remove this one, or remove that and write it all");
        }
        if !is_copy {
            finding.replacement = None;
            if finding.field.0.contains(&Step::Key("template".to_owned())) {
                finding.message.push_str(", in what the chart makes of this");
            }
        }
        traced.push(Finding { field, ..finding });
    }
    let count = traced.len();
    traced.retain(|finding| !validate::is_open(&finding.field, values, placeholder::is_in));
    has_open |= count > traced.len();
    (traced, has_open)
}

/// Whether one of the chart's faults says all that there is to say about `field`.
fn explains(fault: &Finding, field: &FieldPath) -> bool {
    if fault.rule == Rule::RunnerContainer { *field == fault.field } else { field.0.starts_with(&fault.field.0) }
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    (one.rule, &one.field) == (other.rule, &other.field)
}

fn unknown_and_mistyped(values: &Values<'_>, faults: &[Finding]) -> Vec<Located> {
    let has_other_reader = values.install.version.is_newer || values.release.is_in_umbrella;
    let is_reported = |(finding, _): &(Finding, _)| {
        let entry = if let [Step::Key(key)] = finding.field.0.as_slice() { values.node.entry(key) } else { None };
        let is_for_another = has_other_reader && entry.is_some_and(|entry| !fields::may_be_chart_value(entry));
        let is_open = matches!(finding.field.0.last(), Some(Step::Key(key)) if placeholder::is_in(key));
        let is_dropped = faults.iter().any(|fault| fault.rule == Rule::ChartDrops && explains(fault, &finding.field));
        !is_for_another && !is_open && !is_dropped
    };
    let found = fields::check_values(&values.node).into_iter().filter(is_reported);
    found.map(|(finding, span)| Located::at(&values.node, finding, span)).collect()
}

/// Some findings are about something that is absent, and have a better place than the nearest key.
fn locate(values: &Node, finding: Finding) -> Located {
    let better = match (finding.rule, finding.field.0.split_last()) {
        (Rule::RunnerContainer, _) => Some(finding.field.index(0).key("name")),
        (Rule::Command, Some((_, container))) => Some(FieldPath(container.to_vec()).key("image")),
        (Rule::WorkVolume, _) if values.get("template").is_none() => Some(FieldPath::parse("containerMode.type")),
        _ => None,
    };
    let span = values.locate(better.as_ref().filter(|field| values.find(field).is_some()).unwrap_or(&finding.field));
    Located::at(values, finding, span)
}
