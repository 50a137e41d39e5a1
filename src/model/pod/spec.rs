//! A pod, its pod-level settings and its scheduling constraints.

use serde::de::IgnoredAny;

use super::{
    Container, LabelSelector, Map, Metadata, PodClaim, Quantity, Reference, Requirement, Resources, SecurityContext,
    Text, Volume,
};

model! {
    struct Pod {
        metadata: Metadata,
        spec: PodSpec,
    }

    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        ephemeral_containers: Vec<IgnoredAny>,
        volumes: Vec<Volume>,
        restart_policy: Text,
        termination_grace_period_seconds: Option<i64>,
        active_deadline_seconds: Option<i64>,
        service_account_name: Text,
        service_account: Text,
        image_pull_secrets: Vec<Reference>,
        security_context: Option<Box<SecurityContext>>,
        os: Option<Reference>,

        host_network: bool,
        #[serde(rename = "hostPID")]
        host_pid: bool,
        #[serde(rename = "hostIPC")]
        host_ipc: bool,
        host_users: Option<bool>,
        share_process_namespace: Option<bool>,
        hostname: Text,
        hostname_override: Option<Text>,
        subdomain: Text,
        #[serde(rename = "setHostnameAsFQDN")]
        set_hostname_as_fqdn: bool,
        host_aliases: Vec<HostAlias>,
        dns_policy: Text,
        dns_config: Option<DnsConfig>,

        node_name: Text,
        scheduler_name: Text,
        node_selector: Map,
        affinity: Option<Box<Affinity>>,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<Spread>,
        scheduling_gates: Vec<Reference>,
        readiness_gates: Vec<ReadinessGate>,
        priority_class_name: Text,
        #[serde(rename = "priority")]
        _priority: i32,
        preemption_policy: Option<Text>,
        runtime_class_name: Option<Text>,

        resources: Option<Resources>,
        overhead: Map<Quantity>,
        resource_claims: Vec<PodClaim>,
    }

    struct HostAlias {
        ip: Text,
        hostnames: Vec<Text>,
    }

    struct DnsConfig {
        nameservers: Vec<Text>,
        searches: Vec<Text>,
        options: Vec<Reference>,
    }

    struct ReadinessGate {
        condition_type: Text,
    }

    struct Toleration {
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
        #[serde(rename = "tolerationSeconds")]
        seconds: Option<i64>,
    }

    struct Affinity {
        #[serde(rename = "nodeAffinity")]
        node: NodeAffinity,
        #[serde(rename = "podAffinity")]
        pod: PodAffinity,
        #[serde(rename = "podAntiAffinity")]
        anti: PodAffinity,
    }

    struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<NodePreference>,
    }

    struct NodeSelector {
        node_selector_terms: Vec<NodeTerm>,
    }

    struct NodePreference {
        weight: i32,
        preference: NodeTerm,
    }

    struct NodeTerm {
        match_expressions: Vec<Requirement>,
        match_fields: Vec<Requirement>,
    }

    struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<PodTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<PodPreference>,
    }

    struct PodPreference {
        weight: i32,
        pod_affinity_term: PodTerm,
    }

    struct PodTerm {
        label_selector: Option<LabelSelector>,
        namespace_selector: Option<LabelSelector>,
        namespaces: Vec<Text>,
        topology_key: Text,
        match_label_keys: Vec<Text>,
        mismatch_label_keys: Vec<Text>,
    }

    struct Spread {
        max_skew: i32,
        min_domains: Option<i32>,
        topology_key: Text,
        when_unsatisfiable: Text,
        node_affinity_policy: Option<Text>,
        node_taints_policy: Option<Text>,
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<Text>,
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.iter().find(|volume| volume.name == name)
    }

    /// A security setting of `container`, or else of the pod.
    pub fn effective<T>(&self, container: &Container, setting: impl Fn(&SecurityContext) -> Option<T>) -> Option<T> {
        container
            .security_context
            .as_deref()
            .and_then(&setting)
            .or_else(|| self.security_context.as_deref().and_then(&setting))
    }
}
