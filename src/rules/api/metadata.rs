//! Names, labels, annotations, finalizers and owners.

use serde_json::Value;

use super::{scheduling, security};
use crate::model::catalog::Rule;
use crate::model::pod::{Map, Metadata, Pod, Profile, Syntax, Toleration};
use crate::model::text::quote;
use crate::rules::At;

const APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";
const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";
const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";

pub fn check(at: At<'_>, pod: &Pod) {
    let metadata = &pod.metadata;
    let names = at.rule(Rule::Name);
    names.key("name").optional(&metadata.name, Syntax::DnsSubdomain);
    names.key("namespace").optional(&metadata.namespace, Syntax::DnsLabel);
    if !metadata.generate_name.is_empty() {
        let (at, prefix) = (names.key("generateName"), &metadata.generate_name);
        // The server keeps 58 characters, and adds five.
        if name_prefix(at, prefix) && metadata.name.is_empty() {
            at.syntax(&format!("{}xxxxx", prefix.get(..58).unwrap_or(prefix)), Syntax::DnsSubdomain);
        }
    }
    at.rule(Rule::Label).key("labels").labels(&metadata.labels);
    annotations(at.rule(Rule::Annotation).key("annotations"), &metadata.annotations);
    meaningful_annotations(at.rule(Rule::Annotation).key("annotations"), pod);
    ownership(at.rule(Rule::Metadata), metadata);
}

/// A subdomain that may end in a hyphen, because more will follow.
pub fn name_prefix(at: At<'_>, prefix: &str) -> bool {
    // The API server puts one letter in place of the hyphen and the character before it.
    let completed =
        prefix.strip_suffix('-').and_then(|stem| stem.get(..stem.len().checked_sub(1)?)).map(|stem| format!("{stem}a"));
    completed.is_some_and(|name| Syntax::DnsSubdomain.accepts(&name)) || at.syntax(prefix, Syntax::DnsSubdomain)
}

pub fn annotation_key(at: At<'_>, key: &str) {
    if !Syntax::QualifiedName.accepts(key) {
        at.syntax(&key.to_lowercase(), Syntax::QualifiedName);
    }
}

pub fn annotations(at: At<'_>, annotations: &Map) {
    for key in annotations.keys() {
        annotation_key(at.key(key), key);
    }
    if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > 256 * 1024 {
        at.report("hold more than 256 KiB together", "move the large values into a ConfigMap");
    }
}

/// The annotations that the API server reads.
fn meaningful_annotations(at: At<'_>, pod: &Pod) {
    let mut containers = None;
    for (key, value) in &pod.metadata.annotations {
        let at = at.key(key);
        let mut container = |name: &str| {
            let by_name: &std::collections::HashMap<&str, _> = containers.get_or_insert_with(|| {
                pod.spec.all_containers().map(|container| (container.name.as_str(), container)).collect()
            });
            by_name.get(name).copied()
        };
        if key == "controller.kubernetes.io/pod-deletion-cost" {
            let padded = value.starts_with('+') || (value.starts_with('0') && value != "0");
            if padded || value.parse::<i32>().is_err() {
                at.report(format!("{} is not a plain 32-bit integer", quote(value)), "write it like \"10\" or \"-10\"");
            }
        } else if key == "kubernetes.io/config.mirror" && pod.spec.node_name.is_empty() {
            at.report("marks a mirror pod, but the pod has no nodeName", "remove it");
        } else if key == "kubernetes.io/config.mirror" && !pod.spec.resource_claims.is_empty() {
            at.since(34).report("marks a mirror pod, which cannot have resourceClaims", "remove it");
        } else if key == "scheduler.alpha.kubernetes.io/tolerations" && !value.is_empty() {
            match old_tolerations(value) {
                Some(tolerations) => tolerations.iter().for_each(|toleration| scheduling::toleration(at, toleration)),
                None => at.report("is not a JSON list of tolerations", "use spec.tolerations"),
            }
        } else if key == POD_SECCOMP {
            seccomp(at, value, pod.spec.security_context.as_ref().and_then(|context| context.seccomp_profile.as_ref()));
        } else if let Some(name) = key.strip_prefix(CONTAINER_SECCOMP) {
            seccomp(
                at,
                value,
                container(name).and_then(|container| container.security_context.as_ref()?.seccomp_profile.as_ref()),
            );
        } else if let Some(name) = key.strip_prefix(APPARMOR) {
            let Some(container) = container(name) else {
                let names = pod.spec.all_containers().map(|container| container.name.as_str());
                at.unknown_name("container", name, names, "name one of the pod's containers");
                continue;
            };
            if !matches!(value.as_str(), "" | "runtime/default" | "unconfined") && !value.starts_with("localhost/") {
                at.report(
                    format!("{} is not an AppArmor profile", quote(value)),
                    "use runtime/default, unconfined or localhost/<name>",
                );
            } else if pod.spec.os.as_ref().is_none_or(|os| os.name != "windows") {
                // A usable annotation is copied to a container that has no profile of its own.
                let copied = profile_of(value).is_some_and(|profile| security::is_valid_apparmor(&profile));
                let own = container.security_context.as_ref().and_then(|context| context.app_armor_profile.as_ref());
                let inherited =
                    pod.spec.security_context.as_ref().and_then(|context| context.app_armor_profile.as_ref());
                agrees(at, value, own.or(inherited.filter(|_| !copied)));
            }
        }
    }
}

/// Read as Go reads JSON: keys match in any case, the last one wins, and null is unset.
fn old_tolerations(json: &str) -> Option<Vec<Toleration>> {
    const KEYS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    let read = |fields: Map<Value>| {
        let known = fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .filter_map(|(key, value)| Some((*KEYS.iter().find(|known| known.eq_ignore_ascii_case(&key))?, value)));
        serde_json::from_value(known.collect()).ok()
    };
    serde_json::from_str::<Option<Vec<Map<Value>>>>(json).ok()?.into_iter().flatten().map(read).collect()
}

fn seccomp(at: At<'_>, value: &str, field: Option<&Profile>) {
    match value.strip_prefix("localhost/") {
        Some(path) => at.relative_path(path),
        None if !at.one_of(value, &["runtime/default", "docker/default", "unconfined"]) => return,
        None => {}
    }
    agrees(at, if value == "docker/default" { "runtime/default" } else { value }, field);
}

fn profile_of(annotation: &str) -> Option<Profile> {
    let (kind, name) = match annotation {
        "runtime/default" => ("RuntimeDefault", None),
        "unconfined" => ("Unconfined", None),
        _ => ("Localhost", Some(annotation.strip_prefix("localhost/")?.into())),
    };
    Some(Profile { r#type: kind.into(), localhost_profile: name })
}

fn agrees(at: At<'_>, annotation: &str, field: Option<&Profile>) {
    if field.is_some_and(|field| profile_of(annotation).as_ref() != Some(field)) {
        at.report("differs from the profile in the securityContext", "remove the annotation");
    }
}

fn ownership(at: At<'_>, metadata: &Metadata) {
    at.each("finalizers", &metadata.finalizers, |at, name| {
        let standard = matches!(name.as_str(), "kubernetes" | "orphan" | "foregroundDeletion");
        if at.syntax(name, Syntax::QualifiedName) && !standard && !name.contains('/') {
            at.report(format!("{} has no domain", quote(name)), "write it like example.com/cleanup");
        }
    });
    let has = |name: &str| metadata.finalizers.iter().any(|finalizer| finalizer == name);
    at.key("finalizers").at_most_one(&[("orphan", has("orphan")), ("foregroundDeletion", has("foregroundDeletion"))]);
    at.each("ownerReferences", &metadata.owner_references, |at, owner| {
        if owner.api_version.is_empty()
            || owner.api_version.ends_with('/')
            || owner.api_version.matches('/').count() > 1
        {
            at.key("apiVersion").report("names no version", "write it like batch/v1");
        }
        for (key, value) in [("kind", &owner.kind), ("name", &owner.name), ("uid", &owner.uid)] {
            at.key(key).required(value, "that of the owner");
        }
        if owner.api_version == "v1" && owner.kind == "Event" {
            at.report("an Event cannot be an owner", "remove the reference");
        }
    });
    let controller = metadata.controller();
    // The server removes an entry that repeats another.
    if metadata.owner_references.iter().any(|owner| owner.controller && Some(owner) != controller) {
        at.key("ownerReferences").report("name more than one controller", "set controller: true on only one");
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    fn metadata(fields: &str) -> serde_json::Value {
        let mut pod = spec("");
        pod["metadata"] = yaml(fields);
        pod
    }

    #[test]
    fn a_mirror_pod_has_a_node_and_no_claims() {
        let mirror = |fields: &str| {
            let mut pod = spec(fields);
            pod["metadata"] = yaml("annotations: {kubernetes.io/config.mirror: a}");
            pod
        };
        accepts(&mirror("nodeName: a"));
        for fields in ["", "nodeName: a, resourceClaims: [{name: a, resourceClaimName: a}]"] {
            rejects(&mirror(fields), "api/annotation metadata.annotations[kubernetes.io/config.mirror]");
        }
    }

    #[test]
    fn labels_and_annotations() {
        accepts(&metadata("{generateName: ci-, labels: {a: ''}, annotations: {Example.com/A: 'any text'}}"));
        rejects(&metadata("labels: {team: 'a b'}"), "api/label metadata.labels.team");
        accepts(&metadata(
            r#"annotations: {scheduler.alpha.kubernetes.io/tolerations: '[{"Key": "a", "value": null}]'}"#,
        ));
        rejects(&metadata("name: CI"), "api/name metadata.name");
        rejects(&metadata("finalizers: [mine]"), "api/metadata metadata.finalizers[0]");
        let key = "container.apparmor.security.beta.kubernetes.io/runer";
        let message = rejects(
            &metadata(&format!("annotations: {{{key}: unconfined}}")),
            &format!("api/annotation metadata.annotations[{key}]"),
        );
        assert!(message.contains("did you mean \"runner\"?"));
    }
}
