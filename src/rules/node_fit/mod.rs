//! `cluster/no-node-fits`: no present Node and no Karpenter NodePool can take the pod.
//!
//! A working pool must never draw it, so whatever cannot be seen counts as a fit. `tests/controllers/node_fit.py` compares it with
//! the real scheduler and the real Karpenter.

mod near_miss;
mod needs;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::near_miss::is_slip;
use self::needs::{Needs, Obstacle, is_set_by_provider, request_of};
use crate::model::capacity::{Candidate, Capacity, NODE_POOL_LABEL, Sight};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::pod::{Pod, PodSpec};
use crate::model::text::{self, quote};

/// The obstacles that a message names.
const NAMED: usize = 3;
/// From this minor version on, a device driver may serve an extended resource that no node lists.
const DRIVERS_SERVE_RESOURCES: u32 = 36;
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// A candidate, and all that keeps it from taking the pod.
struct RuledOut<'a> {
    candidate: &'a Candidate,
    obstacles: Vec<Obstacle<'a>>,
}

/// `created` is the pod as a dry run returned it, with what the cluster adds. The finding's path is in `written`.
pub fn check(written: &Pod, created: Option<&Pod>, capacity: &Capacity, kube_minor: Option<u32>) -> Option<Finding> {
    let pod = created.unwrap_or(written);
    if !is_placed_as_it_is(pod) {
        return None;
    }
    let mut needs = Needs::of(&pod.spec)?;
    // A RuntimeClass, a namespace or a webhook can add tolerations. Files are taken at their word.
    let has_all_tolerations = match created {
        Some(created) => created.spec.runtime_class_name == written.spec.runtime_class_name,
        None => capacity.sight == Sight::Files && written.spec.runtime_class_name.is_none(),
    };
    if !has_all_tolerations {
        needs.tolerations = None;
    }
    if kube_minor.is_some_and(|minor| minor >= DRIVERS_SERVE_RESOURCES) {
        let is_listed = |name: &str| capacity.candidates.iter().any(|it| it.resources.contains_key(name));
        needs.requests.retain(|(name, _)| !name.contains('/') || is_listed(name));
    }
    let mut ruled_out = Vec::new();
    for candidate in &capacity.candidates {
        let obstacles = needs.obstacles(candidate);
        if obstacles.is_empty() {
            return None;
        }
        ruled_out.push(RuledOut { candidate, obstacles });
    }
    // The candidate that the author had in mind comes first: the one whose labels fit best.
    ruled_out.sort_by_key(|it| (it.unmet_labels(), it.obstacles.len()));
    near_miss(&needs, &ruled_out).or_else(|| match capacity.sight {
        Sight::Complete => no_fit("no node can take the pod", &ruled_out, &written.spec),
        Sight::OtherAutoscaler => None,
        Sight::Files => {
            ruled_out.retain(|it| is_selected(&needs, it));
            no_fit("the NodePool that it selects cannot take the pod", &ruled_out, &written.spec)
        }
    })
}

/// Another scheduler has its own rules, and a queue adds tolerations when it lets the pod go.
fn is_placed_as_it_is(pod: &Pod) -> bool {
    matches!(pod.spec.scheduler_name.as_str(), "" | "default-scheduler")
        && pod.spec.node_name.is_empty()
        && pod.spec.scheduling_gates.is_empty()
        && pod.metadata.label(QUEUE_LABEL).is_none()
}

impl RuledOut<'_> {
    fn unmet_labels(&self) -> usize {
        self.obstacles.iter().filter(|obstacle| matches!(obstacle, Obstacle::Label(_))).count()
    }
}

/// A slip in a label that the pod cannot do without, and that is all that keeps it from a candidate.
fn near_miss(needs: &Needs<'_>, ruled_out: &[RuledOut<'_>]) -> Option<Finding> {
    let _ = needs.without_alternatives()?;
    ruled_out.iter().find_map(|RuledOut { candidate, obstacles }| {
        let [obstacle @ Obstacle::Label(constraint)] = obstacles[..] else { return None };
        let (key, value) = (constraint.key, constraint.only_value()?);
        let (known_key, known_value) = candidate.label_values().find(|(known_key, known_value)| {
            (key == *known_key && is_slip(value, known_value)) || (value == *known_value && is_slip(key, known_key))
        })?;
        let problem =
            format!("nothing has the label {obstacle}, and {} has {known_key}={known_value}", name(candidate));
        let is_absent = ruled_out.iter().all(|it| it.candidate.label_values().all(|label| label != (key, value)));
        let fix = text::did_you_mean(if key == known_key { known_value } else { known_key });
        is_absent.then(|| Finding::new(Rule::NoNodeFits, constraint.field.clone(), problem, fix))
    })
}

/// Whether the pod is meant for this NodePool: it names it, or its labels all fit and one is the NodePool's own.
fn is_selected(needs: &Needs<'_>, ruled_out: &RuledOut<'_>) -> bool {
    let selects = |key: &str, value: &str| {
        let is_telling = key == NODE_POOL_LABEL || (!is_set_by_provider(key) && ruled_out.unmet_labels() == 0);
        is_telling && ruled_out.candidate.label_values().any(|label| label == (key, value))
    };
    let mut constraints = needs.without_alternatives().into_iter().flatten();
    constraints.any(|constraint| constraint.only_value().is_some_and(|value| selects(constraint.key, value)))
}

/// Says which obstacle rules out which candidates, and points at the one that stands before the closest.
fn no_fit(verdict: &str, ruled_out: &[RuledOut<'_>], written: &PodSpec) -> Option<Finding> {
    let mut groups: BTreeMap<String, (usize, Vec<&Candidate>)> = BTreeMap::new();
    for (rank, RuledOut { candidate, obstacles }) in ruled_out.iter().enumerate() {
        groups.entry(obstacles.first()?.to_string()).or_insert((rank, Vec::new())).1.push(candidate);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (rank, _))| *rank);
    let clause = |(obstacle, (_, candidates)): &(String, (usize, Vec<&Candidate>))| match candidates.len() - 1 {
        0 => format!("{obstacle} rules out {}", name(candidates[0])),
        others => format!("{obstacle} rules out {} and {others} more", name(candidates[0])),
    };
    let mut clauses: Vec<String> = groups.iter().take(NAMED).map(clause).collect();
    if groups.len() > NAMED {
        clauses.push("and other constraints the rest".to_owned());
    }
    let (field, fix) = match *ruled_out.first()?.obstacles.first()? {
        Obstacle::Label(constraint) => (constraint.field.clone(), "correct it, or add such a node".to_owned()),
        Obstacle::Taint(taint) => (FieldPath::parse("spec.tolerations"), format!("tolerate {}", quote(&taint.key))),
        Obstacle::Request(name, _) => (largest_request(written, name), "request less, or add larger nodes".to_owned()),
    };
    Some(Finding::new(Rule::NoNodeFits, field, format!("{verdict}: {}", clauses.join(", ")), fix))
}

fn name(candidate: &Candidate) -> String {
    format!("{} {}", if candidate.is_pool { "NodePool" } else { "node" }, text::excerpt(&candidate.name, 80))
}

/// The field that asks for the most of a resource.
fn largest_request(spec: &PodSpec, name: &str) -> FieldPath {
    let at = FieldPath::parse("spec");
    if spec.resources.as_ref().is_some_and(|own| own.requests.contains_key(name)) {
        return at.key("resources").key("requests").key(name);
    }
    let lists = [("initContainers", &spec.init_containers), ("containers", &spec.containers)];
    let containers = lists.into_iter().flat_map(|(key, list)| list.iter().enumerate().map(move |item| (key, item)));
    let Some((key, (index, container))) = containers.max_by_key(|(_, (_, it))| request_of(it, name)) else { return at };
    let list = if container.resources.limits.contains_key(name) && !container.resources.requests.contains_key(name) {
        "limits"
    } else {
        "requests"
    };
    at.key(key).index(index).key("resources").key(list).key(name)
}
