//! The objects that ARC's chart creates with a finalizer which only ARC removes, and only while it deletes their scale set.
//!
//! If a release is uninstalled whose scale set was never created, they stay Terminating. The next install adopts them,
//! and the API server refuses the tokens of a ServiceAccount in that state.

use crate::model::kind::Kind;
use crate::model::pod::Syntax;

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

/// Those that a scale set's annotations name.
/// Names that are not plain DNS names are left out, since they end up in a command that people paste.
pub fn protected_objects<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Vec<(Kind, &'a str)> {
    let is_plain = |name: &&str| Syntax::DnsSubdomain.accepts(&name.replace('_', "-").to_ascii_lowercase());
    let named = |(key, kind): (&str, Kind)| {
        Some((kind, annotation(&format!("actions.github.com/cleanup-{key}")).filter(is_plain)?))
    };
    ANNOTATIONS.into_iter().filter_map(named).collect()
}

/// The command that lets the deletion of these objects finish. Its patch is YAML, because Helm escapes the quotes in a warning.
pub fn release_command(namespace: &str, objects: &[(Kind, &str)]) -> String {
    let objects: Vec<String> =
        objects.iter().map(|(kind, name)| format!("{}/{name}", kind.name().to_lowercase())).collect();
    let namespace = if Syntax::DnsLabel.accepts(namespace) { namespace } else { "NAMESPACE" };
    format!("kubectl -n {namespace} patch {} --type=merge -p 'metadata: {{finalizers: null}}'", objects.join(" "))
}
