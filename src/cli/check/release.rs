//! One release of ARC's chart to its findings: its values are rendered, checked as an object, and traced back.

use std::collections::HashSet;

use serde_json::Value;

use super::pass::{Defined, Pass};
use super::report::Identity;
use super::validate::{self, Subject};
use crate::manifest::release::{Extent, Release};
use crate::manifest::{Located, Node, fields, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::{Finding, Severity};
use crate::model::text;
use crate::systems::chart::{self, Install, Registration, Rendered};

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

impl Pass<'_> {
    pub async fn release(&mut self, release: &Release, all: &[Release]) {
        let (installer, files) = (&release.installer, &self.inventory.files);
        let is_known = |text: &&str| !placeholder::is_in(text);
        let own_namespace = release.values.text("namespaceOverride").filter(|_| release.version.is_at_least(11, 0));
        let namespace = self.validator.namespace(own_namespace.or(installer.namespace.as_deref()).filter(is_known));
        let name =
            Some(installer.name.as_str()).filter(|name| !name.is_empty()).or(release.values.text("runnerScaleSetName"));
        let identity = Identity::new(installer.kind, &namespace, name.filter(is_known).unwrap_or_default());
        let install = Install {
            version: release.version,
            name: installer.release.as_deref().filter(is_known),
            namespace: &namespace,
            kube_minor: self.validator.config.kube_minor,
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
        let Some(found) = self.findings(&subject).await else {
            self.report.skipped += 1;
            return self.report.note(&installer.file, &format!("{identity}: skipped, since the config leaves it out"));
        };
        let faults = chart::faults(&values.json, &install);
        let (mut found, has_open) = traced(found, &faults, &rendered, &values.json);
        if has_open || !open.is_empty() {
            notes.push("what depends on a placeholder is not checked".to_owned());
        }
        let withheld = self.allow_for_layers(&mut found, &values, all);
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
        own.extend(release.findings.iter().cloned());
        let own = self.validator.by_config(own, &validate::ignored(Rendered::KIND, &rendered.object));
        self.report.checked += 1;
        self.report.add(files, &identity, self.validator.in_mode(validate::joined(located, own)), true);
        if !notes.is_empty() {
            self.report.note(&installer.file, &format!("{identity}: {}", notes.join("; ")));
        }
        self.define_release(&values, &rendered);
    }

    fn define_release(&mut self, values: &Values<'_>, rendered: &Rendered) {
        let is_named = values.install.name.is_some() || values.node.text("runnerScaleSetName").is_some();
        // Another layer may rename it, unless this one gives both the name and the URL.
        let is_final = values.extent <= Extent::Presumed && !values.release.is_disabled;
        let Some((registration, _)) =
            Registration::of(Rendered::KIND, &rendered.object).filter(|_| is_named && is_final)
        else {
            return;
        };
        let at = Located::new(
            &values.node,
            Finding::new(Rule::DuplicateScaleSet, FieldPath::parse("runnerScaleSetName"), "", ""),
        );
        // Releases that share the file which names them, such as an umbrella chart's environments, are alternatives.
        let installer = &values.release.installer;
        let origin = if installer.is_unknown() { at.span.start } else { values.release.origin };
        self.define(Defined {
            registration,
            object: values.identity.clone(),
            at,
            origin,
            is_rendered: false,
            is_values: true,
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
    fn allow_for_layers(&self, found: &mut Vec<Finding>, values: &Values<'_>, all: &[Release]) -> usize {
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
        for mut layer in neighbours(values.release, all)
            .filter(|_| !is_part && !resolvable.is_empty())
            .take(NEIGHBOURS)
            .map(Node::to_value)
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
            namespace: self.install.namespace,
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
        values.extent == Extent::Whole && !values.release.installer.is_unknown() && !values.release.is_disabled;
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

/// The values in and around the release's parent folder that can only be layers of another.
fn neighbours<'a>(release: &'a Release, all: &'a [Release]) -> impl Iterator<Item = &'a Node> {
    let folder = release.installer.file.folder();
    let is_near = move |other: &&Release| other.installer.file.path.starts_with(folder.parent().unwrap_or(folder));
    let is_layer =
        |values: &&Node| values.get("githubConfigUrl").is_none() && values.get("githubConfigSecret").is_none();
    all.iter().filter(is_near).map(|other| &other.values).filter(is_layer)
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
