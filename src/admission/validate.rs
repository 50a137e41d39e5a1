//! Which rules apply to a pod or a template, and which of their findings are the user's to fix.

use std::collections::HashSet;

use serde_json::Value;

use super::evidence::Evidence;
use super::mutate;
use crate::config::Config;
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::pod::{self, Metadata, Pod};
use crate::rules::{self, At, Sink, annotations, runner};
use crate::systems::{self, Role, Template};

pub fn pod(pod: &Pod, config: &Config) -> Vec<Finding> {
    let role = systems::recognise(config, |key| pod.metadata.label(key)).map(|(_, label)| label.role);
    let findings = Sink::collect(|at| {
        rules::api(at, pod);
        as_created(at, pod, role);
        as_written(at, pod, role, config);
    });
    opt_out(findings, &pod.metadata)
}

pub fn template(template: &Template, evidence: Option<&Evidence>, config: &Config) -> Vec<Finding> {
    let (role, no_evidence) = (Some(template.role), Evidence::default());
    let evidence = evidence.unwrap_or(&no_evidence);
    if template.findings.iter().any(|finding| finding.rule == Rule::Malformed) {
        return template.findings.clone();
    }
    let (pod, mut findings) = match pod::parse::<Pod>(&template.pod) {
        Err(finding) => (Pod::default(), vec![*finding]),
        Ok(pod) => {
            let mut findings = evidence.weigh(Sink::collect(|at| rules::api(at, &pod)), &template.pod);
            findings.extend(match evidence.created().and_then(|json| Some((json, pod::parse::<Pod>(json).ok()?))) {
                Some((json, created)) => {
                    let found = Sink::collect(|at| as_created(at, &created, role));
                    found.into_iter().filter_map(|finding| written_by_user(finding, json, &template.pod)).collect()
                }
                None => Sink::collect(|at| as_created(at, &pod, role)),
            });
            findings.extend(Sink::collect(|at| {
                as_written(at, &pod, role, config);
                if template.role == Role::ScaleSetRunner {
                    runner::reserved_env(at.key("spec"), &pod.spec);
                }
            }));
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
        seen.insert((finding.rule, finding.field.clone(), finding.message.clone()))
    });
    findings.extend(template.findings.iter().cloned());
    opt_out(findings, &pod.metadata)
}

/// The rules that judge the pod as the cluster would store it, after other webhooks have had their turn.
fn as_created(at: At<'_>, pod: &Pod, role: Option<Role>) {
    rules::node(at, pod);
    if role == Some(Role::ScaleSetRunner) {
        runner::arc_container(at.key("spec"), &pod.spec);
    }
    if role.is_some_and(Role::has_own_policy) {
        runner::command(
            at.key("spec"),
            &pod.spec,
            pod.metadata.annotation(annotations::CONTAINER).unwrap_or(runner::RUNNER),
        );
    }
}

/// The rules that judge what the user wrote.
fn as_written(at: At<'_>, pod: &Pod, role: Option<Role>, config: &Config) {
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

fn opt_out(mut findings: Vec<Finding>, metadata: &Metadata) -> Vec<Finding> {
    if !findings.is_empty() {
        let ignored = annotations::ignored(metadata);
        findings.retain(|finding| !ignored.contains(&finding.rule));
    }
    findings
}

/// Moves a finding from the pod that came back to the pod that was sent. Other webhooks may have added list entries,
/// so entries are matched by name, and findings in added ones are dropped: the user cannot fix those.
fn written_by_user(mut finding: Finding, created: &Value, sent: &Value) -> Option<Finding> {
    let (mut created, mut sent) = (created, sent);
    for step in &mut finding.field.0 {
        (created, sent) = match step {
            Step::Key(key) => (&created[&*key], &sent[&*key]),
            Step::Index(index) => {
                let item = &created[*index];
                let same = |other: &Value| ["name", "mountPath"].iter().all(|key| other[key] == item[key]);
                if !same(&sent[*index]) {
                    *index = sent.items().iter().position(same)?;
                }
                (item, &sent[*index])
            }
        };
    }
    Some(finding)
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
