//! The objects that ARC's chart creates with a finalizer which only ARC removes, and only while it deletes their scale set.
//!
//! If a release is uninstalled whose scale set was never created, they stay Terminating. The next install adopts them,
//! and the API server refuses the tokens of a ServiceAccount in that state.

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::{Lookups, Presence};
use crate::model::pod::{Metadata, Syntax};
use crate::model::text::quote;
use crate::systems::Install;

/// The annotations in which a scale set names them, after `actions.github.com/cleanup-`.
const ANNOTATIONS: [(&str, Kind); 7] = [
    ("no-permission-service-account-name", Kind::ServiceAccount),
    ("kubernetes-mode-service-account-name", Kind::ServiceAccount),
    ("kubernetes-mode-role-name", Kind::Role),
    ("kubernetes-mode-role-binding-name", Kind::RoleBinding),
    ("manager-role-name", Kind::Role),
    ("manager-role-binding", Kind::RoleBinding),
    ("github-secret-name", Kind::Secret),
];

/// Names that are not plain DNS names are left out, since they end up in a command that people paste.
fn of_release(scale_set: &Metadata) -> Vec<(Kind, &str)> {
    let is_plain = |name: &&str| Syntax::DnsSubdomain.accepts(&name.replace('_', "-").to_ascii_lowercase());
    let named = |(key, kind): (&str, Kind)| {
        Some((kind, scale_set.annotation(&format!("actions.github.com/cleanup-{key}")).filter(is_plain)?))
    };
    ANNOTATIONS.into_iter().filter_map(named).collect()
}

/// The command that lets the deletion of these objects finish. Its patch is YAML, because Helm escapes the quotes in a warning.
fn release_command(namespace: &str, objects: &[(Kind, &str)]) -> String {
    let objects: Vec<String> =
        objects.iter().map(|(kind, name)| format!("{}/{name}", kind.name().to_lowercase())).collect();
    let namespace = if Syntax::DnsLabel.accepts(namespace) { namespace } else { "NAMESPACE" };
    format!("kubectl -n {namespace} patch {} --type=merge -p 'metadata: {{finalizers: null}}'", objects.join(" "))
}

pub fn install(scale_set: &Metadata, namespace: &str) -> Option<Install> {
    let objects = of_release(scale_set);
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
    for (kind, name) in of_release(scale_set) {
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
