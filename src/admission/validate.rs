//! Which rules apply to a pod or a template, and which of their findings are the user's to fix.

use std::collections::HashSet;

use serde_json::Value;

use super::evidence::Evidence;
use super::{hook_template, mutate};
use crate::config::Config;
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::{Finding, Severity};
use crate::model::json::Json;
use crate::model::lookup::Lookups;
use crate::model::pod::{self, Metadata, Pod};
use crate::rules::{self, At, Sink, annotations, node_fit, references, runner};
use crate::systems::{self, Role, Template};

pub fn pod(pod: &Pod, evidence: &Evidence, config: &Config) -> Vec<Finding> {
    let role = systems::recognise(config, |key| pod.metadata.label(key)).map(|(_, label)| label.role);
    let findings = Sink::collect(|at| {
        let at = at.for_version(config.kube_minor.or(evidence.kube_minor));
        rules::api(at, pod);
        as_created(at, pod, role);
        as_written(at, pod, role, config);
    });
    opt_out(findings, &pod.metadata)
}

/// `of_settings` are findings in the rest of the object, to which this template's opt-outs apply.
pub fn template(template: &Template, of_settings: Vec<Finding>, evidence: &Evidence, config: &Config) -> Vec<Finding> {
    if template.findings.iter().any(|finding| finding.rule == Rule::Malformed) {
        return template.findings.clone();
    }
    let (pod, mut findings) = match pod::parse::<Pod>(&template.pod) {
        Err(finding) => (Pod::default(), vec![*finding]),
        Ok(pod) => {
            let findings = in_pod(template, &pod, evidence, config);
            (pod, findings)
        }
    };
    if template.role == Role::Managed {
        // Its controller adds env entries and containers that are not known here. The Pod itself is still checked.
        findings.retain(|finding| !matches!(finding.rule, Rule::SubPathVariable | Rule::UnknownContainer));
    }
    if template.has_variables {
        findings.retain(|finding| !has_variable(&finding.field, &template.pod));
    }
    // One field of a flattened spec can end up in several containers.
    let mut seen = HashSet::new();
    findings.retain_mut(|finding| {
        finding.field = template.origins.of(&finding.field);
        if template.warn_only.contains(&finding.rule) {
            finding.severity = Severity::Warning;
        }
        finding.embedded.is_some() || seen.insert((finding.rule, finding.field.clone(), finding.message.clone()))
    });
    findings.extend(template.findings.iter().cloned().chain(of_settings));
    opt_out(findings, &pod.metadata)
}

/// The findings in a template's `pod`, with paths in that pod.
fn in_pod(template: &Template, pod: &Pod, evidence: &Evidence, config: &Config) -> Vec<Finding> {
    let (role, kube_minor) = (Some(template.role), config.kube_minor.or(evidence.kube_minor));
    let collect = |rules: &dyn Fn(At<'_>)| Sink::collect(|at| rules(at.for_version(kube_minor)));
    let untried = Evidence::default();
    let tried = if template.triable { evidence } else { &untried };
    let mut findings = tried.weigh(collect(&|at| rules::api(at, pod)), &template.pod, template.untried);
    let created = tried.created().and_then(|json| Some((json, pod::parse::<Pod>(json).ok()?)));
    if let Some((json, created)) = &created {
        let found = collect(&|at| as_created(at, created, role));
        // What another webhook has added is not the user's to fix.
        findings.extend(found.into_iter().filter_map(|finding| {
            Some(Finding { field: counterpart(&finding.field, json, &template.pod)?, ..finding })
        }));
        // The pod that came back shows which fields this cluster drops, whatever its version and feature gates.
        let gated = Sink::collect(|at| rules::gated_fields(at, pod));
        findings.extend(gated.into_iter().filter(|finding| is_dropped(&finding.field, &template.pod, json)));
    } else {
        findings.extend(collect(&|at| {
            as_created(at, pod, role);
            rules::dropped_fields(at, pod);
        }));
    }
    findings.extend(collect(&|at| {
        as_written(at, pod, role, config);
        if template.role == Role::ScaleSetRunner {
            runner::reserved_env(at.key("spec"), &pod.spec);
        }
    }));
    // These rules name the same fault more exactly.
    let is_unplaceable = |it: &Finding| matches!(it.rule, Rule::NoNode | Rule::LabelValue | Rule::CpuUnit);
    if let Some(capacity) = tried.capacity.as_ref().filter(|_| !findings.iter().any(is_unplaceable)) {
        findings.extend(node_fit::check(pod, created.as_ref().map(|(_, created)| created), capacity, kube_minor));
    }
    if template.is_in_namespace {
        let lookups = Lookups::new(&evidence.found);
        let mut hook_file = None;
        findings.extend(Sink::collect(|at| hook_file = with_lookups(at, pod, &lookups)));
        let unasked = Evidence { kube_minor, ..Evidence::default() };
        let validate = |workflow_pod: &Template| self::template(workflow_pod, Vec::new(), &unasked, config);
        findings.extend(hook_file.iter().flat_map(|file| hook_template::check(file, validate)));
    }
    findings
}

/// Lets the rules put their questions about this template to `lookups`.
pub fn ask(template: &Template, lookups: &Lookups<'_>) {
    if let Some(pod) = template.is_in_namespace.then(|| pod::parse::<Pod>(&template.pod).ok()).flatten() {
        with_lookups(Sink::default().root(), &pod, lookups);
    }
}

/// The rules that ask about other objects. Returns the hook template, if the pod has one and it was found.
fn with_lookups<'a>(at: At<'_>, pod: &Pod, lookups: &Lookups<'a>) -> Option<runner::HookFile<'a>> {
    let hook_file = runner::hook_file(at.key("spec"), pod, lookups);
    references::check(at.key("spec"), &pod.spec, lookups);
    hook_file
}

/// The rules that judge the pod as the cluster would store it, after other webhooks have had their turn.
fn as_created(at: At<'_>, pod: &Pod, role: Option<Role>) {
    rules::node(at, pod);
    if role == Some(Role::ScaleSetRunner) {
        runner::arc_container(at.key("spec"), &pod.spec);
    }
    if role.is_some_and(Role::has_own_policy) {
        runner::container(at.key("spec"), pod);
    }
}

/// The rules that judge what the user wrote.
fn as_written(at: At<'_>, pod: &Pod, role: Option<Role>, config: &Config) {
    rules::container_restart_policies(at, pod);
    if role.is_some() {
        annotations::on_pod(at, pod);
    }
    if role.is_some_and(Role::has_own_policy) && !mutate::must_restart(&pod.metadata) {
        runner::restart_policy(
            at.key("spec"),
            &pod.spec,
            annotations::restart_policy(&pod.metadata, config.restart_policy),
        );
    }
}

pub(super) fn opt_out(mut findings: Vec<Finding>, metadata: &Metadata) -> Vec<Finding> {
    if !findings.is_empty() {
        let ignored = annotations::ignored(metadata);
        findings.retain(|finding| !ignored.contains(&finding.rule));
    }
    findings
}

/// The path in `to` of a field in `from`. Other webhooks may add list entries, so entries are matched by name.
fn counterpart(field: &FieldPath, mut from: &Value, mut to: &Value) -> Option<FieldPath> {
    let mut field = field.clone();
    for step in &mut field.0 {
        (from, to) = match step {
            Step::Key(key) => (&from[&*key], &to[&*key]),
            Step::Index(index) => {
                let item = &from[*index];
                let same = |other: &Value| ["name", "mountPath"].iter().all(|key| other[key] == item[key]);
                if !same(&to[*index]) {
                    *index = to.items().iter().position(same)?;
                }
                (item, &to[*index])
            }
        };
    }
    Some(field)
}

/// Whether a field that was `sent` is missing from the pod that was `created`, or has been reset.
fn is_dropped(field: &FieldPath, sent: &Value, created: &Value) -> bool {
    let kept = counterpart(field, sent, created).and_then(|field| field.find(created));
    kept.is_none_or(|kept| kept.is_string() && field.find(sent) != Some(kept))
}

/// Whether the field, or a key on the way to it, holds a `$(variable)`.
fn has_variable(field: &FieldPath, pod: &Value) -> bool {
    fn holds(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains("$("),
            Value::Array(items) => items.iter().any(holds),
            Value::Object(fields) => fields.iter().any(|(key, value)| key.contains("$(") || holds(value)),
            _ => false,
        }
    }
    field.0.iter().any(|step| matches!(step, Step::Key(key) if key.contains("$(")))
        || field.find(pod).is_some_and(holds)
}
