//! The machines that a cluster has, and those that Karpenter may add: what decides where a pod can run.

use std::sync::Arc;

use serde_json::Value;

use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod::{self, Amount, Map, Quantity, Requirement, Syntax, Text};

/// Karpenter gives each node the name of its NodePool.
pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";

/// Parts of the keys of taints that come and go while a node starts, is drained, or is unwell.
const PASSING_TAINTS: [&str; 10] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "cluster-autoscaler",
    "ClusterAutoscaler",
    "readiness",
    "not-ready",
    "startup",
    "termination",
    "kured",
];
/// Parts of the labels and annotations with which a provider or an autoscaler marks the nodes of a group.
const NODE_GROUP_MARKS: [&str; 4] =
    ["eks.amazonaws.com/", "cloud.google.com/", "kubernetes.azure.com/", "node.cloudprovider."];
const AUTOSCALER_MARKS: [&str; 6] = [
    "cluster-autoscaler",
    "cluster.x-k8s.io/",
    "machine.openshift.io/",
    "spotinst.io/",
    "cast.ai/",
    "doks.digitalocean",
];
/// The `providerID`s of machines that no cloud adds to.
const LOCAL_PROVIDERS: [&str; 3] = ["k3s://", "rke2://", "kind://"];

/// How much of the cluster's possible nodes a [`Capacity`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Nothing adds nodes but the NodePools.
    Complete,
    /// Another autoscaler runs or may run, and its node groups at zero cannot be seen.
    OtherAutoscaler,
    /// Only the NodePools among some files are known.
    Files,
}

#[derive(Clone, Debug)]
pub struct Capacity {
    pub candidates: Vec<Arc<Candidate>>,
    pub sight: Sight,
}

/// A Node, or a NodePool.
#[derive(Debug, Default)]
pub struct Candidate {
    pub name: Text,
    pub is_pool: bool,
    pub labels: Map,
    /// The values that a NodePool leaves open for its nodes' other labels.
    pub requirements: Vec<Requirement>,
    /// Those that keep pods away, and are there to stay.
    pub taints: Vec<Taint>,
    /// The keys of a NodePool's `startupTaints`.
    pub startup_taints: Vec<Text>,
    /// A node's allocatable resources, or the limits of a whole NodePool.
    pub resources: Map<Amount>,
    /// What may add more nodes like it.
    origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    Plain,
    Cloud,
    OtherAutoscaler,
}

#[derive(Debug)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

impl Capacity {
    /// Whether templates of this kind are compared with it. The others are made for one job, whose review must stay quick.
    pub fn is_compared_with(kind: Kind) -> bool {
        matches!(kind, Kind::AutoscalingRunnerSet | Kind::RunnerDeployment | Kind::RunnerSet)
    }

    /// `may_have_autoscaler` is false if cluster-autoscaler is known to keep no status in the cluster.
    pub fn of_cluster(mut nodes: Vec<Candidate>, pools: Vec<Candidate>, may_have_autoscaler: bool) -> Self {
        let has = |origin| nodes.iter().any(|node| node.origin == origin);
        // A provider's own autoscaler runs out of sight. Where Karpenter runs, it takes that one's place.
        let may_scale_unseen = pools.is_empty() && (nodes.is_empty() || has(Origin::Cloud));
        let is_partial = may_have_autoscaler || may_scale_unseen || has(Origin::OtherAutoscaler);
        for node in &mut nodes {
            node.taints.retain(|taint| !pools.iter().any(|pool| pool.startup_taints.contains(&taint.key)));
        }
        Self {
            candidates: pools.into_iter().chain(nodes).map(Arc::new).collect(),
            sight: if is_partial { Sight::OtherAutoscaler } else { Sight::Complete },
        }
    }
}

impl Candidate {
    pub fn node(node: &Value) -> Self {
        let (metadata, provider) = (&node["metadata"], node["spec"]["providerID"].text());
        let keys = ["labels", "annotations"].into_iter().filter_map(|field| metadata[field].as_object()).flatten();
        let is_marked = |marks: &[&str]| keys.clone().any(|(key, _)| marks.iter().any(|mark| key.contains(mark)));
        let is_local = provider.is_empty() || LOCAL_PROVIDERS.iter().any(|scheme| provider.starts_with(scheme));
        let origin = match () {
            () if is_marked(&AUTOSCALER_MARKS) => Origin::OtherAutoscaler,
            () if !is_local || is_marked(&NODE_GROUP_MARKS) => Origin::Cloud,
            () => Origin::Plain,
        };
        Self {
            name: metadata["name"].text().into(),
            labels: labels(metadata),
            taints: taints(&node["spec"]["taints"]),
            resources: amounts(&node["status"]["allocatable"]),
            origin,
            ..Self::default()
        }
    }

    /// `None` if it cannot be read, as when a file holds placeholders. It could then take any pod.
    pub fn node_pool(pool: &Value) -> Option<Self> {
        let (name, template) = (pool["metadata"]["name"].text(), &pool["spec"]["template"]);
        let spec = template.get("spec").filter(|spec| spec.is_object())?;
        let mut labels = labels(&template["metadata"]);
        labels.insert(NODE_POOL_LABEL.into(), name.into());
        let requirements = spec["requirements"].items().iter().map(|requirement| pod::parse(requirement).ok());
        let candidate = Self {
            name: name.into(),
            is_pool: true,
            labels,
            requirements: requirements.collect::<Option<_>>()?,
            taints: taints(&spec["taints"]),
            startup_taints: spec["startupTaints"].items().iter().map(|taint| taint["key"].text().into()).collect(),
            resources: amounts(&pool["spec"]["limits"]),
            origin: Origin::Plain,
        };
        let is_legible = candidate.label_values().all(|(key, value)| is_label(key, value))
            && candidate.requirements.iter().all(|requirement| is_label(&requirement.key, ""))
            && candidate.taints.iter().all(|taint| is_label(&taint.key, &taint.value));
        is_legible.then_some(candidate)
    }

    /// Each label that it has, or offers by name.
    pub fn label_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let offered = self.requirements.iter().filter(|requirement| requirement.operator == "In");
        let offered = offered.flat_map(|requirement| requirement.values.iter().map(|value| (&requirement.key, value)));
        self.labels.iter().chain(offered).map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

pub fn is_label(key: &str, value: &str) -> bool {
    Syntax::QualifiedName.accepts(key) && Syntax::LabelValue.accepts(value)
}

/// In a file, `true` and `8` may lack their quotes.
fn scalar(value: &Value) -> Text {
    match value {
        Value::Null | Value::String(_) => value.text().into(),
        other => other.to_string().into(),
    }
}

fn labels(metadata: &Value) -> Map {
    metadata["labels"].as_object().into_iter().flatten().map(|(key, value)| (key.into(), scalar(value))).collect()
}

fn taints(list: &Value) -> Vec<Taint> {
    let read = |taint: &Value| Taint {
        key: taint["key"].text().into(),
        value: scalar(&taint["value"]),
        effect: taint["effect"].text().into(),
    };
    let stays = |taint: &Taint| !PASSING_TAINTS.iter().any(|part| taint.key.contains(part));
    list.items().iter().map(read).filter(|taint| taint.effect != "PreferNoSchedule" && stays(taint)).collect()
}

fn amounts(quantities: &Value) -> Map<Amount> {
    let read = |(name, quantity): (&String, &Value)| Some((name.into(), Quantity(scalar(quantity).into()).amount()?));
    quantities.as_object().into_iter().flatten().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sight_is_complete_only_where_nothing_else_can_add_a_node() {
        let pool = || Candidate::node_pool(&json!({"metadata": {"name": "a"}, "spec": {"template": {"spec": {}}}}));
        let is_complete = |nodes: &[Value], has_pool: bool, may_have_autoscaler: bool| {
            let (nodes, pools) = (nodes.iter().map(Candidate::node).collect(), has_pool.then(pool).flatten());
            Capacity::of_cluster(nodes, Vec::from_iter(pools), may_have_autoscaler).sight == Sight::Complete
        };
        let (plain, cloud) = ([json!({})], [json!({"spec": {"providerID": "gce://a"}})]);
        let machine = [json!({"metadata": {"annotations": {"cluster.x-k8s.io/machine": "a"}}})];
        assert!(is_complete(&plain, false, false) && is_complete(&cloud, true, false) && is_complete(&[], true, false));
        assert!(!is_complete(&plain, true, true) && !is_complete(&machine, true, false));
        assert!(!is_complete(&cloud, false, false) && !is_complete(&[], false, false));
    }
}
