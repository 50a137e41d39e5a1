//! The `node/` rules: pods that the API server accepts and a node cannot start.
//!
//! What the kubelet itself refuses is an error. What depends on the container runtime, on the node's settings
//! or on what other webhooks add is a warning.

mod containers;
pub mod labels;
mod placement;
mod security;
mod sizes;
mod volumes;

use std::cell::LazyCell;

use ahash::HashSet;

use super::{At, each_container};
use crate::model::catalog::Rule;
use crate::model::pod::{Files, PodSpec, ResourceFieldRef};

pub fn check(at: At<'_>, spec: &PodSpec) {
    // Windows nodes have other users and paths. A pod need not declare its system to run on one.
    let os = spec.os.as_ref().map(|os| &os.name).or_else(|| spec.node_selector.get(placement::OS_LABEL));
    let linux = os.is_none_or(|os| os != "windows");
    containers::check(at, spec, linux);
    each_container(at, spec, |at, container| sizes::check(at.key("resources"), &container.resources));
    at.some("resources", spec.resources.as_ref(), sizes::check);
    volumes::check(at, spec, linux);
    container_references(at.rule(Rule::UnknownContainer), spec);
    placement::check(at, spec);
    if linux {
        security::check(at, spec);
        host_name(at.rule(Rule::HostName), spec);
    }
}

fn host_name(at: At<'_>, spec: &PodSpec) {
    // `<hostname>.<subdomain>.<namespace>.svc.<domain>`, with the shortest namespace and no domain.
    let shortest = spec.hostname.len().max(1) + spec.subdomain.len() + "..n.svc.".len();
    if spec.set_hostname_as_fqdn && !spec.subdomain.is_empty() && !spec.host_network && shortest > 64 {
        at.key("setHostnameAsFQDN")
            .report("gives a host name of more than 64 characters", "remove it, or shorten hostname and subdomain");
    }
}

fn container_references(at: At<'_>, spec: &PodSpec) {
    let names =
        LazyCell::new(|| spec.all_containers().map(|container| container.name.as_str()).collect::<HashSet<_>>());
    let check = |at: At<'_>, reference: Option<&ResourceFieldRef>| {
        if let Some(name) = reference.map(|reference| reference.container_name.as_str())
            && !name.is_empty()
            && !names.contains(name)
        {
            let at = at.key("resourceFieldRef");
            at.key("containerName").unknown_name("container", name, names.iter().copied(), "name one of this pod");
        }
    };
    each_container(at, spec, |at, container| {
        at.each("env", &container.env, |at, variable| {
            at.some("valueFrom", variable.value_from.as_ref(), |at, from| check(at, from.resource_field_ref.as_ref()));
        });
    });
    let files = |at: At<'_>, files: &Files| {
        at.each("items", &files.items, |at, item| check(at, item.resource_field_ref.as_ref()));
    };
    at.each("volumes", &spec.volumes, |at, volume| {
        at.some("downwardAPI", volume.downward_api.as_deref(), files);
        at.some("projected", volume.projected.as_ref(), |at, projected| {
            at.each("sources", &projected.sources, |at, source| {
                at.some("downwardAPI", source.downward_api.as_ref(), files);
            });
        });
    });
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::rules::testing::*;

    #[test]
    fn agrees_with_a_kubelet() {
        for line in include_str!("../../../tests/data/node-verdicts.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let findings = findings(&case);
            assert_eq!(Value::from(places(&findings)), case["findings"], "{}", case["name"]);
            assert!(case["started"] == false || findings.iter().all(|finding| !finding.is_error()), "{}", case["name"]);
        }
    }

    #[test]
    fn windows_has_its_own_paths_and_users() {
        let mut pod = container("workingDir: work, securityContext: {runAsNonRoot: true, runAsUser: 0}");
        pod["spec"]["nodeSelector"] = yaml("kubernetes.io/os: windows");
        accepts(&pod);
        rejects(&container("image: ghcr.io/Acme/runner"), "node/image-reference spec.containers[0].image");
    }
}
