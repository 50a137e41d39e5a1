//! Volumes and their sources.

use serde_json::Value;

use super::{FieldRef, LabelSelector, Map, Metadata, Quantity, ResourceFieldRef, Resources, Text};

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
        image: Option<Box<ImageSource>>,
        /// The rarer sources, which are checked from their JSON.
        #[serde(flatten)]
        other: Map<Value>,
    }

    struct EmptyDir {
        medium: Text,
        size_limit: Option<Quantity>,
    }

    struct ImageSource {
        reference: Text,
        pull_policy: Text,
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

impl Volume {
    /// A volume with no source is an `emptyDir` too.
    pub fn is_empty_dir(&self) -> bool {
        let has_files = self.secret.is_some() || self.config_map.is_some() || self.downward_api.is_some();
        let has_claim = self.persistent_volume_claim.is_some() || self.ephemeral.is_some();
        let has_other = self.host_path.is_some() || self.projected.is_some() || self.image.is_some();
        self.empty_dir.is_some() || !(has_files || has_claim || has_other || !self.other.is_empty())
    }

    /// The claim that is made for an ephemeral volume.
    pub fn own_claim(&self) -> Option<&ClaimSpec> {
        Some(&self.ephemeral.as_ref()?.volume_claim_template.as_ref()?.spec)
    }
}
