//! The claim template of an ephemeral volume.

use super::{affinity, metadata};
use crate::model::pod::{Amount, ClaimSpec, ClaimTemplate, DataSource, Syntax};
use crate::rules::At;

pub fn check(at: At<'_>, template: &ClaimTemplate) {
    let (meta, given) = (at.key("metadata"), &template.metadata);
    meta.key("labels").labels(&given.labels);
    metadata::annotations(meta.key("annotations"), &given.annotations);
    let others = [
        ("name", given.name.is_empty()),
        ("generateName", given.generate_name.is_empty()),
        ("namespace", given.namespace.is_empty()),
        ("finalizers", given.finalizers.is_empty()),
        ("ownerReferences", given.owner_references.is_empty()),
    ];
    for (key, _) in others.into_iter().filter(|(_, empty)| !empty) {
        meta.key(key).report("a claim template may only have labels and annotations", "remove it");
    }
    claim(at.key("spec"), &template.spec);
}

fn claim(at: At<'_>, spec: &ClaimSpec) {
    const MODES: &[&str] = &["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"];
    at.each("accessModes", &spec.access_modes, |at, mode| _ = at.one_of(mode, MODES));
    let exclusive = spec.access_modes.iter().filter(|mode| *mode == "ReadWriteOncePod").count();
    if spec.access_modes.is_empty() {
        at.key("accessModes").report("is missing", "add one, such as ReadWriteOnce");
    } else if exclusive > 0 && exclusive < spec.access_modes.len() {
        at.key("accessModes").report("ReadWriteOncePod cannot be combined with another mode", "keep only one of them");
    }
    let resources = at.key("resources");
    let requests = resources.key("requests");
    let storage = requests.key("storage");
    if spec.resources.requests.get("storage").is_none_or(|size| storage.quantity(size) == Some(Amount::ZERO)) {
        storage.report("is missing or 0", "set the volume's size, such as 10Gi");
    }
    // The other sizes need only parse.
    for (key, sizes) in [("limits", &spec.resources.limits), ("requests", &spec.resources.requests)] {
        for (name, size) in sizes.iter().filter(|(name, _)| key == "limits" || *name != "storage") {
            if size.amount().is_none() {
                resources.key(key).key(name).quantity(size);
            }
        }
    }
    at.some("selector", spec.selector.as_ref(), affinity::selector);
    at.key("storageClassName").optional(&spec.storage_class_name, Syntax::DnsSubdomain);
    at.since(34).key("volumeAttributesClassName").optional(&spec.volume_attributes_class_name, Syntax::DnsSubdomain);
    at.choice("volumeMode", spec.volume_mode.as_ref(), &["Filesystem", "Block"]);
    at.some("dataSource", spec.data_source.as_ref(), data_source);
    at.some("dataSourceRef", spec.data_source_ref.as_ref(), |at, source| {
        data_source(at, source);
        at.key("namespace").optional(&source.namespace, Syntax::DnsLabel);
    });
    if let (Some(a), Some(b)) = (&spec.data_source, &spec.data_source_ref)
        && (!b.namespace.is_empty() || (&a.api_group, &a.kind, &a.name) != (&b.api_group, &b.kind, &b.name))
    {
        at.key("dataSource").report("differs from dataSourceRef", "keep only dataSourceRef");
    }
}

fn data_source(at: At<'_>, source: &DataSource) {
    at.key("name").required(&source.name, "the name of the source");
    let group = source.api_group.as_deref().unwrap_or_default();
    if group.is_empty() {
        at.key("kind").one_of(&source.kind, &["PersistentVolumeClaim"]);
    } else {
        at.key("kind").required(&source.kind, "the kind of the source");
        at.key("apiGroup").syntax(group, Syntax::DnsSubdomain);
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_claim_needs_a_size() {
        let claim = |more: &str| {
            spec(&format!(
                "volumes: [{{name: a, ephemeral: {{volumeClaimTemplate: {{spec: {{accessModes: [ReadWriteOnce]{more}}}}}}}}}]"
            ))
        };
        accepts(&claim(", resources: {requests: {storage: 1Gi}}"));
        rejects(&claim(""), "api/volume spec.volumes[0].ephemeral.volumeClaimTemplate.spec.resources.requests.storage");
    }
}
