//! What a pod asks of a node, and what keeps one Node or NodePool from giving it. In doubt, nothing does.

use std::collections::BTreeSet;
use std::fmt;

use crate::model::capacity::{Candidate, Taint, is_label};
use crate::model::field::FieldPath;
use crate::model::pod::{Amount, Container, PodSpec, Quantity, Requirement, Text, Toleration};
use crate::model::text;

/// Labels, tolerations and requests of one pod. Each is compared with every node, so a pod with more is not judged.
const MOST_PARTS: usize = 200;
/// Parts of the domains of labels that Karpenter's providers set, and that a NodePool does not show.
const PROVIDER_DOMAINS: [&str; 9] =
    ["karpenter", "kubernetes", "k8s", "aws", "azure", "google", "gke", "cloud", "topology"];

/// One demand on a node's label, or on its name.
#[derive(Debug)]
pub struct Constraint<'a> {
    pub key: &'a str,
    pub operator: &'a str,
    pub values: &'a [Text],
    pub field: FieldPath,
    is_on_name: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Obstacle<'a> {
    Label(&'a Constraint<'a>),
    Taint(&'a Taint),
    Request(&'a str, Amount),
}

#[derive(Debug)]
pub struct Needs<'a> {
    selector: Vec<Constraint<'a>>,
    /// One of them must hold beside the selector. There is always one.
    terms: Vec<Vec<Constraint<'a>>>,
    /// `None` if more may be added to the pod.
    pub tolerations: Option<&'a [Toleration]>,
    pub requests: Vec<(&'a str, Amount)>,
}

impl<'a> Needs<'a> {
    /// `None` if the pod holds too much, or a label that is none, such as a placeholder.
    pub fn of(spec: &'a PodSpec) -> Option<Self> {
        let at = FieldPath::parse("spec.nodeSelector");
        let selector = spec.node_selector.iter().take(MOST_PARTS + 1).map(|(key, value)| Constraint {
            key,
            operator: "In",
            values: std::slice::from_ref(value),
            field: at.key(key),
            is_on_name: false,
        });
        let needs = Self {
            selector: selector.collect(),
            terms: terms(spec),
            tolerations: Some(&spec.tolerations),
            requests: requests(spec)?,
        };
        let constraints = || needs.selector.iter().chain(needs.terms.iter().flatten());
        let parts = constraints().map(|constraint| constraint.values.len().max(1)).sum::<usize>();
        let is_judged = parts + needs.terms.len() + spec.tolerations.len() <= MOST_PARTS
            && constraints().all(Constraint::is_legible)
            && spec.tolerations.iter().all(|it| it.key.is_empty() || is_label(&it.key, &it.value));
        is_judged.then_some(needs)
    }

    /// The constraints, if every node that takes the pod must meet them all.
    pub fn without_alternatives(&self) -> Option<impl Iterator<Item = &Constraint<'a>> + Clone> {
        let [term] = self.terms.as_slice() else { return None };
        Some(self.selector.iter().chain(term))
    }

    /// Empty if the candidate may take the pod.
    pub fn obstacles<'s>(&'s self, candidate: &'s Candidate) -> Vec<Obstacle<'s>> {
        let of_terms = self.terms.iter().map(|term| unmet(&self.selector.iter().chain(term), candidate));
        let labels = of_terms.min_by_key(Vec::len).unwrap_or_default().into_iter().map(Obstacle::Label);
        let taints = candidate.taints.iter().filter(|taint| !self.tolerates(taint)).map(Obstacle::Taint);
        let requests = self.requests.iter().filter(|(name, amount)| exceeds(name, *amount, candidate));
        labels.chain(taints).chain(requests.map(|(name, amount)| Obstacle::Request(name, *amount))).collect()
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        let covers = |toleration: &Toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && (!matches!(toleration.operator.as_str(), "" | "Equal") || toleration.value == taint.value)
        };
        // Clouds add a toleration for each extended resource that a pod requests.
        self.tolerations.is_none_or(|tolerations| tolerations.iter().any(covers))
            || self.requests.iter().any(|(name, _)| name.contains('/') && taint.key == *name)
    }
}

fn terms(spec: &PodSpec) -> Vec<Vec<Constraint<'_>>> {
    let required = spec.affinity.as_ref().and_then(|affinity| affinity.node.required.as_ref());
    let Some(required) = required.filter(|required| !required.node_selector_terms.is_empty()) else {
        return vec![Vec::new()];
    };
    let at =
        FieldPath::parse("spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    let mut terms = Vec::new();
    for (position, term) in required.node_selector_terms.iter().enumerate().take(MOST_PARTS + 1) {
        let mut constraints = Vec::new();
        for (list, requirements) in [("matchExpressions", &term.match_expressions), ("matchFields", &term.match_fields)]
        {
            for (index, Requirement { key, operator, values }) in requirements.iter().enumerate().take(MOST_PARTS + 1) {
                let field = at.index(position).key(list).index(index);
                constraints.push(Constraint { key, operator, values, field, is_on_name: list == "matchFields" });
            }
        }
        terms.push(constraints);
    }
    terms
}

/// A container's request defaults to its limit.
pub fn request_of(container: &Container, name: &str) -> Amount {
    let resources = &container.resources;
    resources.requests.get(name).or(resources.limits.get(name)).and_then(Quantity::amount).unwrap_or_default()
}

/// What the scheduler sets aside: the pod's own request, or else the most that its containers need at one time.
fn requests(spec: &PodSpec) -> Option<Vec<(&str, Amount)>> {
    let lists = spec.all_containers().flat_map(|it| [&it.resources.requests, &it.resources.limits]);
    let own = spec.resources.as_ref().map(|resources| &resources.requests);
    let names: BTreeSet<&str> = lists.chain(own).flat_map(|list| list.keys().map(Text::as_str)).collect();
    let total = |name| {
        let (mut running, mut peak) = (Amount::ZERO, Amount::ZERO);
        let init = spec.init_containers.iter().map(|container| (container, container.is_sidecar()));
        for (container, stays) in init.chain(spec.containers.iter().map(|container| (container, true))) {
            let together = running.plus(request_of(container, name));
            (running, peak) = (if stays { together } else { running }, peak.max(together));
        }
        let overhead = spec.overhead.get(name).and_then(Quantity::amount).unwrap_or_default();
        (name, own.and_then(|own| own.get(name)?.amount()).unwrap_or(peak).plus(overhead))
    };
    (names.len() <= MOST_PARTS).then(|| names.into_iter().map(total).filter(|(_, it)| *it > Amount::ZERO).collect())
}

/// A NodePool shows no sizes, but no node of it is larger than its limits. A node that reports nothing is still starting.
fn exceeds(name: &str, amount: Amount, candidate: &Candidate) -> bool {
    let is_known_to_lack = !candidate.is_pool && !candidate.resources.is_empty();
    candidate.resources.get(name).map_or(is_known_to_lack, |most| amount > *most)
}

/// The constraints that the candidate cannot meet, each given the earlier ones on the same label.
fn unmet<'c>(
    all: &(impl Iterator<Item = &'c Constraint<'c>> + Clone),
    candidate: &Candidate,
) -> Vec<&'c Constraint<'c>> {
    let mut unmet = Vec::new();
    for key in all.clone().map(|constraint| constraint.key).collect::<BTreeSet<_>>() {
        let on_key: Vec<&Constraint<'_>> = all.clone().filter(|constraint| constraint.key == key).collect();
        if !can_meet(&on_key, key, candidate) {
            let first = (0..on_key.len()).find(|last| !can_meet(&on_key[..=*last], key, candidate));
            unmet.extend(first.map(|first| on_key[first]));
        }
    }
    unmet
}

/// Whether one value of the label, or its absence, meets them all.
fn can_meet(constraints: &[&Constraint<'_>], key: &str, candidate: &Candidate) -> bool {
    let meets = |value: Option<&str>| constraints.iter().all(|it| holds(it.operator, it.values, value));
    if constraints.iter().any(|constraint| constraint.is_on_name) {
        return candidate.is_pool || meets(Some(&candidate.name));
    }
    let label = candidate.labels.get(key);
    if label.is_some() || !candidate.is_pool {
        return meets(label.map(Text::as_str));
    }
    let offered: Vec<&Requirement> = candidate.requirements.iter().filter(|offer| offer.key == key).collect();
    if offered.is_empty() {
        // Karpenter makes up a value for a label of which the pod only excludes some.
        let has = |operator| constraints.iter().any(|constraint| constraint.operator == operator);
        return is_set_by_provider(key) || meets(None) || (has("NotIn") && !has("In"));
    }
    // If any value will do, one of these will: one that is named, the number beside it, or one that nothing names.
    let named = offered.iter().flat_map(|offer| &offer.values).chain(constraints.iter().flat_map(|it| it.values));
    let numbers = named.clone().filter_map(|value| value.parse::<i64>().ok());
    let beside = numbers.flat_map(|it| [it.saturating_sub(1), it.saturating_add(1)]).map(|it| it.to_string().into());
    let values = named.cloned().chain(beside).chain(["?".into()]).map(Some);
    values.chain([None]).any(|value: Option<Text>| {
        let value = value.as_deref();
        offered.iter().all(|offer| holds(&offer.operator, &offer.values, value)) && meets(value)
    })
}

pub fn is_set_by_provider(key: &str) -> bool {
    key == "agentpool"
        || key.split_once('/').is_some_and(|(domain, _)| PROVIDER_DOMAINS.iter().any(|part| domain.contains(part)))
}

/// `Gte` and `Lte` are Karpenter's own.
fn holds(operator: &str, values: &[Text], label: Option<&str>) -> bool {
    let is_listed = || label.is_some_and(|label| values.iter().any(|value| value == label));
    let order = || Some(label?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match operator {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        "Gt" => order().is_some_and(std::cmp::Ordering::is_gt),
        "Gte" => order().is_some_and(std::cmp::Ordering::is_ge),
        "Lt" => order().is_some_and(std::cmp::Ordering::is_lt),
        "Lte" => order().is_some_and(std::cmp::Ordering::is_le),
        _ => true,
    }
}

impl Constraint<'_> {
    fn is_legible(&self) -> bool {
        self.is_on_name || (is_label(self.key, "") && self.values.iter().all(|value| is_label(self.key, value)))
    }

    /// The one value that it takes, if there is just one.
    pub fn only_value(&self) -> Option<&str> {
        if let ("In", [value]) = (self.operator, self.values) { Some(value) } else { None }
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(constraint @ Constraint { key, operator, values, .. }) => match constraint.only_value() {
                Some(value) => write!(f, "{key}={}", text::excerpt(value, 80)),
                None if values.is_empty() => write!(f, "{key} {}", text::excerpt(operator, 20)),
                None => write!(f, "{key} {} [{}]", text::excerpt(operator, 20), text::excerpt(&values.join(", "), 80)),
            },
            Self::Taint(Taint { key, value, effect }) => {
                let taint = format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" });
                write!(f, "the taint {}", text::excerpt(&taint, 160))
            }
            Self::Request(name, amount) => write!(f, "the request for {amount} {}", text::excerpt(name, 80)),
        }
    }
}
