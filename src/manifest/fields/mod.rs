//! What goes wrong before any webhook sees an object: fields that are dropped, and values of the wrong type.

mod intent;
mod kinds;
mod schema;

use intent::Level;
use schema::Shape;
use serde_json::Value;

use super::{Node, Object, Span};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::text::{self, quote};
use crate::yaml::node::{Data, Entry, Replacement};

/// Findings of one rule that are kept for one object. The rest are counted.
const KEPT_PER_RULE: usize = 100;

/// The findings in `object`, each with what to underline.
pub fn check(object: &Object) -> Vec<(Finding, Span)> {
    let mut walk = Walk { refuses_fractions: kinds::refuses_fractions(object.group()), ..Walk::default() };
    walk.value(&object.root, &shape_of(object), &object.root.span);
    walk.findings
}

/// The fields that a Flux `HelmRelease` or an Argo CD Application does not have, in the parts that lead to its values.
pub fn unknown_in_installer(object: &Object) -> Vec<(Finding, Span)> {
    let mut findings = if shape_of(object).fields().is_some() { check(object) } else { Vec::new() };
    findings.retain(|(finding, _)| finding.rule == Rule::UnknownField);
    findings
}

/// The findings in values for ARC's chart, with paths in those values.
pub fn check_values(values: &Node) -> Vec<(Finding, Span)> {
    let mut walk = Walk { refuses_fractions: true, is_values: true, ..Walk::default() };
    walk.value(values, &Shape::named(kinds::CHART_VALUES), &values.span);
    walk.findings
}

/// The fields that a pod, or a part of one, does not have.
pub fn unknown_in_pod(pod: &Node) -> Vec<(Finding, Span)> {
    let mut walk = Walk::default();
    walk.value(pod, &Shape::named("Pod"), &pod.span);
    walk.findings.retain(|(finding, _)| finding.rule == Rule::UnknownField);
    walk.findings
}

/// The placeholders that stand where no string belongs, in an object or else in the chart's values. Each comes with
/// whether a whole list or map is yet to be filled in.
pub fn open(root: &Node, object: Option<&Object>, is_open: fn(&str) -> bool) -> Vec<(FieldPath, bool)> {
    let mut walk = Walk { is_open: Some(is_open), ..Walk::default() };
    walk.value(root, &object.map_or_else(|| Shape::named(kinds::CHART_VALUES), shape_of), &root.span);
    walk.open
}

/// Whether a top-level entry is one of the chart's, a slip for one, or a pod's field in the wrong place.
pub fn may_be_chart_value(entry: &Entry) -> bool {
    let Some(known) = Shape::named(kinds::CHART_VALUES).fields() else { return false };
    known.contains_key(&entry.key)
        || is_for_other_tools(entry)
        || intent::home_in_values(&entry.key).is_some()
        || text::closest(&entry.key, known.keys().map(String::as_str), 2).is_some_and(|_| entry.key.len() > 6)
}

/// A top-level key that holds anchors, or is marked as an extension, is meant to be dropped.
fn is_for_other_tools(entry: &Entry) -> bool {
    entry.value.has_anchor || entry.key.starts_with("x-") || entry.key.starts_with(['.', '_'])
}

fn shape_of(object: &Object) -> Shape {
    let version = object.api_version.rsplit('/').next().unwrap_or_default();
    let versioned = Shape::named(&format!("{}.{version}", object.kind));
    if versioned.fields().is_some() { versioned } else { Shape::named(&object.kind) }
}

#[derive(Default)]
struct Walk<'a> {
    path: FieldPath,
    levels: Vec<Level<'a>>,
    findings: Vec<(Finding, Span)>,
    /// The schema takes a quantity as a string or a whole number only.
    refuses_fractions: bool,
    is_values: bool,
    /// If set, the walk only collects placeholders into `open`.
    is_open: Option<fn(&str) -> bool>,
    open: Vec<(FieldPath, bool)>,
}

impl<'a> Walk<'a> {
    /// `heading` is the key that leads to `node`.
    fn value(&mut self, node: &'a Node, shape: &Shape, heading: &Span) {
        if !shape.admits(node) {
            return self.wrong_type(node, shape, heading);
        }
        if let (Shape::StringOrNumber, Data::Scalar(number)) = (shape, &node.data)
            && number.is_f64()
            && self.refuses_fractions
        {
            return self.report(Rule::Malformed, &node.span, |walk| {
                let message = "must be a string or a whole number: the CRD refuses a fraction without quotes";
                Finding::new(Rule::Malformed, walk.path.clone(), message, "put it in quotes")
                    .replace_with(number.to_string())
            });
        }
        match (shape, shape.fields()) {
            (Shape::List(shape), _) => {
                for (index, item) in node.items().iter().enumerate() {
                    self.path.0.push(Step::Index(index));
                    self.value(item, shape, &item.heading());
                    self.path.0.pop();
                }
            }
            (Shape::Map(shape), _) => node.entries().iter().for_each(|entry| self.entry(entry, Some(shape))),
            (_, Some(fields)) => {
                self.levels.push(Level { node, fields, depth: self.path.0.len() });
                node.entries().iter().for_each(|entry| self.entry(entry, fields.get(&entry.key)));
                self.levels.pop();
            }
            _ => {}
        }
    }

    fn wrong_type(&mut self, node: &Node, shape: &Shape, heading: &Span) {
        if self.is_open.zip(node.as_str()).is_some_and(|(is_open, text)| is_open(text)) {
            return self
                .open
                .push((self.path.clone(), matches!(shape, Shape::List(_) | Shape::Map(_) | Shape::Struct(_))));
        }
        let is_leaf = node.entries().is_empty() && node.items().is_empty();
        // A chart's template passes over an empty list or map, whichever it expects.
        if self.is_values && is_leaf && !matches!(node.data, Data::Scalar(_)) {
            return;
        }
        self.report(Rule::Malformed, if is_leaf { &node.span } else { heading }, |walk| {
            let found = node.to_value();
            let replacement = match (shape, &found) {
                (Shape::String, Value::Bool(_) | Value::Number(_)) => Some(found.to_string()),
                (Shape::Boolean, Value::String(text)) if text == "true" || text == "false" => Some(text.clone()),
                // With a leading zero, the digits would be read as octal.
                (Shape::Integer, Value::String(text)) => {
                    text.parse::<i64>().ok().map(|n| n.to_string()).filter(|n| n == text)
                }
                _ => None,
            };
            Finding { replacement, ..Finding::wrong_type(walk.path.clone(), shape.description(), &found) }
        });
    }

    fn entry(&mut self, entry: &'a Entry, shape: Option<&Shape>) {
        self.path.0.push(Step::Key(entry.key.clone()));
        match shape {
            Some(shape) => {
                self.replaced(entry);
                self.value(&entry.value, shape, &entry.key_span);
            }
            None if self.path.0.len() == 1
                && (entry.value.has_anchor || self.is_values && is_for_other_tools(entry)) => {}
            None => self.report(Rule::UnknownField, &entry.key_span, |walk| {
                let oddity = text::hard_to_see(&entry.key).map(|what| format!(" (with {what})")).unwrap_or_default();
                let message = format!("{}{oddity} is not a field here, and would be dropped", quote(&entry.key));
                let (fix, replacement) = intent::fix(&walk.levels, &walk.path, entry, walk.is_values);
                Finding { replacement, ..walk.dropped(message, fix) }
            }),
        }
        self.path.0.pop();
    }

    fn replaced(&mut self, entry: &Entry) {
        let Some((span, replacement)) = &entry.replaces else { return };
        let (cause, fix) = match replacement {
            Replacement::RepeatedKey => {
                ("is set again further down", "keep one, or start a new list entry with \"- \"")
            }
            Replacement::Merge => ("is also set by the << below it", "move << above it"),
        };
        self.report(Rule::UnknownField, span, |walk| {
            walk.dropped(format!("{} {cause}, so this value would be dropped", quote(&entry.key)), fix.to_owned())
        });
    }

    fn dropped(&self, message: String, fix: String) -> Finding {
        Finding::new(Rule::UnknownField, self.path.clone(), message, fix)
    }

    fn report(&mut self, rule: Rule, span: &Span, finding: impl FnOnce(&Self) -> Finding) {
        if self.is_open.is_some() {
            return;
        }
        if let Some((last, _)) = self.findings.iter_mut().filter(|(kept, _)| kept.rule == rule).nth(KEPT_PER_RULE - 1) {
            last.more += 1;
        } else {
            self.findings.push((finding(self), span.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{Source, objects};

    fn findings(kind: &str, spec: &str) -> Vec<Finding> {
        let source = Source::decode(format!("apiVersion: v1\nkind: {kind}\nspec: {spec}").as_bytes()).unwrap();
        let object = objects(&source).next().unwrap().unwrap();
        check(&object).into_iter().map(|(finding, _)| finding).collect()
    }

    #[track_caller]
    fn suggests(kind: &str, spec: &str, field: &str, fix: &str) {
        let found = findings(kind, spec);
        let found: Vec<_> = found.iter().map(|one| (one.rule, one.field.to_string(), one.fix.as_str())).collect();
        assert_eq!(found, [(Rule::UnknownField, field.to_owned(), fix)]);
    }

    #[test]
    fn a_misspelled_field_gets_its_spelling() {
        for (written, meant) in [
            ("volumeMount", "volumeMounts"),
            ("ImagePullPolicy", "imagePullPolicy"),
            ("security_contxt", "securityContext"),
            ("entrypoint", "command"),
        ] {
            let field = format!("spec.containers[0].{written}");
            suggests("Pod", &format!("{{containers: [{{{written}: []}}]}}"), &field, &text::did_you_mean(meant));
        }
        suggests(
            "Pod",
            "{containers: [{image:ubuntu}]}",
            "spec.containers[0][image:ubuntu]",
            "put a space after the colon",
        );
        suggests("Pod", "{flavour: 1}", "spec.flavour", "remove it, or check its spelling and place");
    }

    #[test]
    fn a_field_indented_too_far_is_sent_out() {
        let spec = "{containers: [{env: [{name: A, resources: {}}]}]}";
        suggests(
            "Pod",
            spec,
            "spec.containers[0].env[0].resources",
            "it belongs in spec.containers[0]; indent it less",
        );
        let spec = "{containers: [{volumes: []}]}";
        suggests("Pod", spec, "spec.containers[0].volumes", "it belongs in spec; indent it less");
    }

    #[test]
    fn a_field_indented_too_little_is_sent_into_what_stands_above_it() {
        let spec = "{containers: [{resources: null, limits: {cpu: 1}}]}";
        suggests("Pod", spec, "spec.containers[0].limits", "it belongs in spec.containers[0].resources; move it there");
        let spec = "{containers: [{}], initContainers: [{}, {}], volumeMounts: []}";
        suggests("Pod", spec, "spec.volumeMounts", "it belongs in spec.initContainers[1]; move it there");
        let spec = "{template: {containers: []}}";
        suggests("Job", spec, "spec.template.containers", "it belongs in spec.template.spec; move it there");
    }

    #[test]
    fn a_containers_setting_on_the_pod_is_sent_across() {
        let spec = "{containers: [{}], securityContext: {privileged: true}}";
        let fix = "it belongs in spec.containers[0].securityContext; move it there";
        suggests("Pod", spec, "spec.securityContext.privileged", fix);
    }

    #[test]
    fn custom_kinds_have_their_own_fields() {
        suggests("AutoscalingRunnerSet", "{maxRunner: 3}", "spec.maxRunner", "did you mean \"maxRunners\"?");
        let spec = "{template: {spec: {env: []}}, labels: [linux]}";
        suggests("RunnerDeployment", spec, "spec.labels", "it belongs in spec.template.spec; move it there");
        suggests("Runner", "{hostNetwork: true}", "spec.hostNetwork", "remove it, or check its spelling and place");
        suggests(
            "RunnerSet",
            "{serviceName: a, repo: b, group: c}",
            "spec.repo",
            "remove it, or check its spelling and place",
        );
        let spec = "{podTemplate: {serviceAccountName: ci}, taskSpec: {anything: 1}}";
        suggests("TaskRun", spec, "spec.podTemplate.serviceAccountName", "it belongs in spec; indent it less");
    }

    #[test]
    fn a_value_that_a_later_key_replaces_is_dropped_too() {
        let fix = "keep one, or start a new list entry with \"- \"";
        suggests("Pod", "{containers: [{name: a, name: b}]}", "spec.containers[0].name", fix);
        suggests("Pod", "{hostname: a, <<: {hostname: b}}", "spec.hostname", "move << above it");
        assert_eq!(findings("Pod", "{<<: [{hostname: a}, {hostname: b}], hostname: c}"), []);
    }

    #[test]
    fn nulls_free_keys_anchors_and_statuses_pass() {
        let spec =
            "{volumes: null, nodeSelector: {any: thing}, overhead: {cpu: 0.5}}\nx-base: {a: &a 1}\nstatus: {new: 1}";
        assert_eq!(findings("Pod", spec), []);
    }

    #[test]
    fn every_value_of_the_wrong_type_is_found() {
        let found = findings("Pod", "{containers: [{args: [-p, 80], env: [{value: yes}], tty: 'true'}], volumes: {}}");
        let found: Vec<_> = found.iter().map(|one| format!("{}: {}", one.field, one.message)).collect();
        assert_eq!(
            found,
            [
                "spec.containers[0].args[1]: must be a string, not a number",
                "spec.containers[0].env[0].value: must be a string, not a boolean",
                "spec.containers[0].tty: must be true or false, not a string",
                "spec.volumes: must be a list, not a map",
            ]
        );
    }

    #[test]
    fn findings_beyond_the_limit_are_counted() {
        let found = findings("Pod", &format!("{{containers: [{}]}}", "{x: 1},".repeat(250)));
        assert_eq!((found.len(), crate::model::finding::total(&found)), (KEPT_PER_RULE, 250));
    }
}
