//! A pod's metadata, its pod-level settings and its scheduling constraints.

use serde::de::IgnoredAny;

use super::{Container, Map, PodClaim, Quantity, Reference, References, Resources, SecurityContext, Volume};

model! {
    struct Pod {
        metadata: Metadata,
        spec: PodSpec,
    }

    struct Metadata {
        name: String,
        generate_name: String,
        namespace: String,
        labels: Map,
        annotations: Map,
        finalizers: Vec<String>,
        owner_references: Vec<OwnerReference>,
        deletion_timestamp: Option<IgnoredAny>,
    }

    #[derive(Clone, PartialEq, Eq)]
    struct OwnerReference {
        api_version: String,
        kind: String,
        name: String,
        uid: String,
        controller: bool,
    }

    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        ephemeral_containers: Vec<IgnoredAny>,
        volumes: Vec<Volume>,
        restart_policy: String,
        termination_grace_period_seconds: Option<i64>,
        active_deadline_seconds: Option<i64>,
        service_account_name: String,
        service_account: String,
        image_pull_secrets: References,
        security_context: Option<Box<SecurityContext>>,
        os: Option<Reference>,

        host_network: bool,
        #[serde(rename = "hostPID")]
        host_pid: bool,
        #[serde(rename = "hostIPC")]
        host_ipc: bool,
        host_users: Option<bool>,
        share_process_namespace: Option<bool>,
        hostname: String,
        subdomain: String,
        #[serde(rename = "setHostnameAsFQDN")]
        set_hostname_as_fqdn: bool,
        host_aliases: Vec<HostAlias>,
        dns_policy: String,
        dns_config: Option<DnsConfig>,

        node_name: String,
        node_selector: Map,
        affinity: Option<Box<Affinity>>,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<Spread>,
        scheduling_gates: References,
        readiness_gates: Vec<ReadinessGate>,
        priority_class_name: String,
        #[serde(rename = "priority")]
        _priority: i32,
        preemption_policy: Option<String>,
        runtime_class_name: Option<String>,

        resources: Option<Resources>,
        overhead: Map<Quantity>,
        resource_claims: Vec<PodClaim>,
    }

    struct HostAlias {
        ip: String,
        hostnames: Vec<String>,
    }

    struct DnsConfig {
        nameservers: Vec<String>,
        searches: Vec<String>,
        options: References,
    }

    struct ReadinessGate {
        condition_type: String,
    }

    struct Toleration {
        key: String,
        operator: String,
        value: String,
        effect: String,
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

    struct Requirement {
        key: String,
        operator: String,
        values: Vec<String>,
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
        namespaces: Vec<String>,
        topology_key: String,
        match_label_keys: Vec<String>,
        mismatch_label_keys: Vec<String>,
    }

    struct LabelSelector {
        match_labels: Map,
        match_expressions: Vec<Requirement>,
    }

    struct Spread {
        max_skew: i32,
        min_domains: Option<i32>,
        topology_key: String,
        when_unsatisfiable: String,
        node_affinity_policy: Option<String>,
        node_taints_policy: Option<String>,
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<String>,
    }
}

impl Metadata {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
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
