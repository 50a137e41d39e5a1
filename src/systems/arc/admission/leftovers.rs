//! What admission says of the protected objects of a scale set's release.

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::{Lookups, Presence};
use crate::model::pod::Metadata;
use crate::model::text::quote;
use crate::systems::Install;
use crate::systems::arc::release::{protected_objects, release_command};

pub fn install(scale_set: &Metadata, namespace: &str) -> Option<Install> {
    let objects = protected_objects(|key| scale_set.annotation(key));
    let by_flux = scale_set.label("helm.toolkit.fluxcd.io/name").is_some();
    let by_helm = by_flux || scale_set.annotation("meta.helm.sh/release-name").is_some();
    let how_to_retry = by_helm.then(|| {
        let retry = "correct the values and run helm upgrade --install, and do not uninstall first, which leaves objects Terminating";
        if objects.is_empty() {
            retry.to_owned()
        } else {
            format!("{retry}. If it was uninstalled, as --atomic does, first run: {}", release_command(namespace, &objects))
        }
    });
    (by_helm || !objects.is_empty()).then_some(Install { uninstalls_on_failure: by_flux, how_to_retry })
}

pub fn check(scale_set: &Metadata, lookups: &Lookups<'_>) -> Option<Finding> {
    let (mut terminating, mut unseen) = (Vec::new(), Vec::new());
    for (kind, name) in protected_objects(|key| scale_set.annotation(key)) {
        match lookups.named(kind, name) {
            Presence::Present(object) if !object["metadata"]["deletionTimestamp"].is_null() => {
                terminating.push((kind, name));
            }
            Presence::Unknown => unseen.push((kind, name)),
            _ => {}
        }
    }
    let (kind, name) = *terminating.first()?;
    let consequence = if kind == Kind::ServiceAccount { ", so the API server refuses its tokens" } else { "" };
    // They were deleted together, so one that could not be seen is Terminating too.
    terminating.append(&mut unseen);
    Some(Finding::new(
        Rule::Terminating,
        FieldPath::parse("metadata.name"),
        format!("{} {} is still Terminating from an earlier release{consequence}", kind.name(), quote(name)),
        format!(
            "run {}, and then upgrade the release to create them anew",
            release_command(lookups.namespace(), &terminating)
        ),
    ))
}
