//! What a cluster said of a template, and what follows from it.

use serde_json::Value;

use super::policy_fields;
use crate::model::capacity::Capacity;
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::lookup::{Found, Lookup};
use crate::model::refusal::{self, Refusal};
use crate::model::text::{self, quote};

/// Longest piece of the API server's own text in a finding, in bytes.
const EXCERPT: usize = 400;

/// The API server's answer to one dry run.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The pod as it would have been stored.
    Accepted(Value),
    /// `causes` pairs a field with what is wrong there.
    Refused { refusal: Refusal, message: String, causes: Vec<(String, String)> },
    /// The pod is valid. Pod Security refused it from us, and exempts its real sender.
    Exempt,
}

impl Answer {
    /// The object for want of which `pod` was refused.
    pub fn missing_object(&self, pod: &Value) -> Option<Lookup> {
        let Self::Refused { refusal, .. } = self else { return None };
        let (keys, _, kind) = absent(*refusal)?;
        Some(Lookup::Named(kind, reference(keys, pod).1.to_owned()))
    }
}

/// Empty when the cluster was not asked, or did not answer in time.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The first dry run and each [`retry`].
    pub answers: Vec<Answer>,
    /// What the look-ups found.
    pub found: Found,
    /// The Nodes and NodePools, if the template is a pool's and they were read.
    pub capacity: Option<Capacity>,
    /// The cluster's minor version.
    pub kube_minor: Option<u32>,
}

/// For a refusal over something that does not exist: the field that names it, the rule, and its kind.
fn absent(refusal: Refusal) -> Option<(&'static [&'static str], Rule, Kind)> {
    match refusal {
        Refusal::NoServiceAccount => {
            Some((&["serviceAccountName", "serviceAccount"], Rule::MissingServiceAccount, Kind::ServiceAccount))
        }
        Refusal::NoPriorityClass => Some((
            &["priorityClassName", "priority", "preemptionPolicy"],
            Rule::MissingPriorityClass,
            Kind::PriorityClass,
        )),
        Refusal::NoRuntimeClass => {
            Some((&["runtimeClassName", "overhead"], Rule::MissingRuntimeClass, Kind::RuntimeClass))
        }
        _ => None,
    }
}

/// Which of `keys` names the object in `pod`, and that name.
fn reference<'a>(keys: &[&'static str], pod: &'a Value) -> (&'static str, &'a str) {
    keys.iter().find_map(|key| Some((*key, pod["spec"][key].as_str()?))).unwrap_or((keys[0], "default"))
}

/// A missing object is reported before validation, and hides every other fault. This takes the reference out of
/// `pod`, and says whether another dry run is worth it.
pub fn retry(pod: &mut Value, answer: &Answer) -> bool {
    let Answer::Refused { refusal, .. } = answer else { return false };
    let (Some((keys, ..)), Some(spec)) = (absent(*refusal), pod.get_mut("spec").and_then(Value::as_object_mut)) else {
        return false;
    };
    keys.iter().filter(|key| spec.remove(**key).is_some()).count() > 0
}

impl Evidence {
    /// The pod as it came back, if it was accepted.
    pub fn created(&self) -> Option<&Value> {
        if let Some(Answer::Accepted(pod)) = self.answers.last() { Some(pod) } else { None }
    }

    fn last_refusal(&self) -> Option<Refusal> {
        if let Some(Answer::Refused { refusal, .. }) = self.answers.last() { Some(*refusal) } else { None }
    }

    fn passed_validation(&self) -> bool {
        matches!(self.answers.last(), Some(Answer::Accepted(_) | Answer::Exempt))
            || self.last_refusal().is_some_and(Refusal::follows_validation)
    }

    /// Whether the dry run got far enough to have shown a fault of this rule. The checks run in this order.
    pub fn covers(&self, rule: Rule) -> bool {
        match rule {
            Rule::ClusterInvalid => self.passed_validation() || self.last_refusal() == Some(Refusal::Invalid),
            Rule::PodSecurity => self.passed_validation() && self.last_refusal() != Some(Refusal::LimitRange),
            _ => self.passed_validation(),
        }
    }

    /// Our `predicted` `api/` findings, less those that the cluster contradicts, plus its own. Paths are in `pod`.
    /// `untried` are the fields of its `spec` that were never sent.
    pub fn weigh(&self, predicted: Vec<Finding>, pod: &Value, untried: &[&str]) -> Vec<Finding> {
        // A field that was taken out for a retry was never validated either.
        let removed = self.refusals().filter_map(|(refusal, ..)| absent(refusal)).flat_map(|(keys, ..)| keys);
        let untried: Vec<&str> = removed.chain(untried).copied().collect();
        let (unseen, mut predicted): (Vec<Finding>, Vec<Finding>) = predicted.into_iter().partition(
            |finding| matches!(finding.field.0.get(1), Some(Step::Key(key)) if untried.contains(&key.as_str())),
        );
        if self.passed_validation() {
            predicted.clear();
        }
        let mut found = Vec::new();
        for (refusal, message, causes) in self.refusals() {
            let message = refusal::without_pod_name(message);
            let whole_pod =
                |rule, fix| Finding::new(rule, FieldPath::parse("spec"), text::excerpt(message, EXCERPT), fix);
            match refusal {
                Refusal::Invalid if causes.is_empty() => {
                    found.push(whole_pod(Rule::ClusterInvalid, "correct the template"));
                }
                Refusal::Invalid => found.extend(invalid(causes, &mut predicted, pod)),
                // Pod Security can exempt a RuntimeClass, and this pod was sent without its own.
                Refusal::PodSecurity if untried.contains(&"runtimeClassName") => {
                    found.extend(policy_fields::pod_security(message, pod).into_iter().map(|mut finding| {
                        finding.message.push_str(", unless it exempts the pod's RuntimeClass");
                        finding.into_warning()
                    }));
                }
                Refusal::PodSecurity => found.extend(policy_fields::pod_security(message, pod)),
                Refusal::LimitRange => found.extend(policy_fields::limit_range(message, pod)),
                Refusal::QuotaFull => found.push(whole_pod(Rule::Quota, "runners will wait until there is room")),
                Refusal::QuotaUnspecified => {
                    found.push(whole_pod(Rule::Quota, "set them, or give the namespace a LimitRange with defaults"));
                }
                Refusal::Other => {
                    found.push(whole_pod(Rule::Refused, "check whether that also holds for the CI controller"));
                }
                Refusal::NoServiceAccount | Refusal::NoPriorityClass | Refusal::NoRuntimeClass => {
                    found.extend(self.missing(refusal, pod).filter(|missing| !found.contains(missing)));
                }
            }
        }
        predicted.into_iter().chain(unseen).chain(found).collect()
    }

    /// The finding for a refusal over a missing object, unless that object is on its way.
    fn missing(&self, refusal: Refusal, pod: &Value) -> Option<Finding> {
        let (keys, rule, kind) = absent(refusal)?;
        let (key, name) = reference(keys, pod);
        let is_at_hand =
            self.found.objects.get(&Lookup::Named(kind, name.to_owned())).is_some_and(|found| !found.is_empty());
        let problem = format!("{} {} does not exist", kind.name(), quote(name));
        (!is_at_hand).then(|| Finding::new(rule, FieldPath::parse("spec").key(key), problem, "create it"))
    }

    fn refusals(&self) -> impl Iterator<Item = (Refusal, &str, &[(String, String)])> {
        self.answers.iter().filter_map(|answer| match answer {
            Answer::Refused { refusal, message, causes } => Some((*refusal, message.as_str(), causes.as_slice())),
            Answer::Accepted(_) | Answer::Exempt => None,
        })
    }
}

/// The part of a pod that a path lies in: `spec.tolerations`, or for containers `spec.containers[0].env`.
/// The API server's paths are only reliable this far.
fn area(path: &FieldPath) -> &[Step] {
    let in_container = matches!(path.0.get(1), Some(Step::Key(key)) if key == "containers" || key == "initContainers");
    &path.0[..path.0.len().min(if in_container { 4 } else { 2 })]
}

/// Keeps the predictions, with their better wording, in the areas that the server faults too, and returns the server's other causes.
fn invalid(causes: &[(String, String)], predicted: &mut Vec<Finding>, pod: &Value) -> Vec<Finding> {
    let overlap = |a: &FieldPath, b: &FieldPath| area(a).starts_with(area(b)) || area(b).starts_with(area(a));
    let causes: Vec<(FieldPath, &String)> =
        causes.iter().take(200).map(|(field, message)| (FieldPath::parse(field), message)).collect();
    // The server disowns an invalid volume, and then faults each mount of it.
    let bad_volume = predicted.iter().any(|finding| finding.rule == Rule::Volume);
    let echo = |field: &FieldPath, message: &str| {
        bad_volume && message.starts_with("Not found") && field.to_string().contains(".volume")
    };
    let news: Vec<_> = causes
        .iter()
        .filter(|(field, message)| {
            !echo(field, message) && !predicted.iter().any(|finding| overlap(&finding.field, field))
        })
        .collect();
    // With nothing left over, every cause has a prediction, and the others are wrong.
    // Otherwise the server may just name a fault by another path than we do.
    if news.is_empty() && causes.len() < 200 {
        predicted.retain(|finding| causes.iter().any(|(field, _)| overlap(&finding.field, field)));
    }
    // What was uncertain for want of the cluster's version is certain now.
    for finding in predicted.iter_mut().filter(|finding| causes.iter().any(|(field, _)| overlap(&finding.field, field)))
    {
        finding.severity = Severity::Error;
    }
    let finding = |(field, message): &(FieldPath, &String)| {
        let written = (1..=field.0.len())
            .rev()
            .map(|length| FieldPath(field.0[..length].to_vec()))
            .find(|path| path.find(pod).is_some());
        let field = written.filter(|written| written.0.len() + 1 < field.0.len()).unwrap_or_else(|| field.clone());
        Finding::new(Rule::ClusterInvalid, field, text::excerpt(message, EXCERPT), "change it; this cluster refuses it")
    };
    news.into_iter().map(finding).collect()
}
