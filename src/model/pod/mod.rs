//! The part of a pod that the rules read, and the small languages in its fields.
//!
//! These types stand in for k8s-openapi's because parsing is most of a review's cost: fields that no rule reads
//! (`managedFields`, `status`) are skipped without being built. As in Go, an absent string is empty.

/// Declares structs that deserialize from camelCase keys, all optional.
macro_rules! model {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(remote = "Self", default, rename_all = "camelCase", expecting = "a map")]
        #[allow(clippy::struct_field_names, reason = "the names are Kubernetes'")]
        pub struct $name { $($(#[$attribute])* pub $field: $type,)* }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize($crate::model::pod::scalars::MapOnly(deserializer))
            }
        }
    )*};
}

mod container;
pub mod image;
mod metadata;
mod parse;
pub mod path;
mod quantity;
mod restart_policy;
mod scalars;
mod spec;
mod syntax;
mod volume;

pub use container::{
    ClaimUse, Container, Endpoint, EnvFrom, EnvVar, Exec, FieldRef, FileKeyRef, Hook, Lifecycle, Mount, Probe, Profile,
    Reference, ResourceFieldRef, Resources, SecurityContext, WindowsOptions,
};
pub use metadata::{LabelSelector, Metadata, Requirement};
pub use parse::{drop_nulls, parse};
pub use quantity::{Amount, Quantity};
pub use restart_policy::RestartPolicy;
pub use scalars::{Map, Port, Private, Text};
pub use spec::{DnsConfig, NodeAffinity, NodeTerm, Pod, PodSpec, PodTerm, Spread, Toleration};
pub use syntax::Syntax;
pub use volume::{ClaimSpec, ClaimTemplate, DataSource, EmptyDir, FileItem, Files, PodClaim, Projected, Volume};
