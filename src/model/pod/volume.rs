//! Volumes and their sources.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{FieldRef, LabelSelector, Map, Metadata, Quantity, Reference, ResourceFieldRef, Resources, Text};

model! {
    struct Volume {
        name: Text,
        empty_dir: Option<EmptyDir>,
        host_path: Option<Box<HostPath>>,
        secret: Option<Box<Files>>,
        config_map: Option<Box<Files>>,
        #[serde(rename = "downwardAPI")]
        downward_api: Option<Box<Files>>,
        projected: Option<Box<Projected>>,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<Box<Ephemeral>>,
        image: Option<IgnoredAny>,
        /// The rarer sources, which are checked from their JSON.
        #[serde(flatten)]
        other: Map<Value>,
    }

    struct EmptyDir {
        medium: Text,
        size_limit: Option<Quantity>,
    }

    struct HostPath {
        path: Text,
        r#type: Text,
    }

    /// A Secret, ConfigMap or downward API source, as a volume or inside a projected one.
    struct Files {
        name: Text,
        secret_name: Text,
        optional: bool,
        /// Parsed by the rule: inside a projected volume it is an unknown field, which may hold anything.
        default_mode: Option<Value>,
        items: Vec<FileItem>,
    }

    struct FileItem {
        key: Text,
        path: Text,
        mode: Option<i32>,
        field_ref: Option<FieldRef>,
        resource_field_ref: Option<ResourceFieldRef>,
    }

    struct Projected {
        default_mode: Option<i32>,
        sources: Vec<Projection>,
    }

    struct Projection {
        secret: Option<Files>,
        config_map: Option<Files>,
        #[serde(rename = "downwardAPI")]
        downward_api: Option<Files>,
        service_account_token: Option<Token>,
        #[serde(rename = "podCertificate")]
        _pod_certificate: Option<PodCertificate>,
    }

    /// Behind a feature gate. The API server drops it, but only after it has parsed.
    struct PodCertificate {
        #[serde(rename = "maxExpirationSeconds")]
        _max_expiration_seconds: i32,
    }

    struct Token {
        expiration_seconds: Option<i64>,
        path: Text,
    }

    struct ClaimSource {
        claim_name: Text,
    }

    struct Ephemeral {
        volume_claim_template: Option<ClaimTemplate>,
    }

    struct ClaimTemplate {
        metadata: Metadata,
        spec: ClaimSpec,
    }

    struct ClaimSpec {
        access_modes: Vec<Text>,
        selector: Option<LabelSelector>,
        resources: Resources,
        storage_class_name: Text,
        volume_attributes_class_name: Text,
        volume_mode: Option<Text>,
        data_source: Option<DataSource>,
        data_source_ref: Option<DataSource>,
    }

    struct DataSource {
        api_group: Option<Text>,
        kind: Text,
        name: Text,
        namespace: Text,
    }

    struct PodClaim {
        name: Text,
        resource_claim_name: Option<Text>,
        resource_claim_template_name: Option<Text>,
    }
}

/// A list of objects by name, such as `imagePullSecrets`.
pub type References = Vec<Reference>;
