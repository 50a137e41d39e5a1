//! The `node/` rules: pods that the API server accepts and a node cannot start.

use std::collections::HashMap;

use super::{At, each_container};
use crate::catalog::Rule;
use crate::pod::{Amount, Container, PodSpec, Quantity, Resources, image};
use crate::text::{self, quote};

/// runc itself uses about 2.4 MiB before the container's process starts.
const LEAST_MEMORY: Amount = Amount::units(2 << 20);
/// Some runtimes refuse a lower limit, and little can run in one.
const LOW_MEMORY: Amount = Amount::units(6 << 20);

/// The sysctls that a kubelet allows unasked.
const SAFE_SYSCTLS: &[&str] = &[
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

pub fn check(at: At<'_>, spec: &PodSpec) {
    // Windows nodes have other users and paths. A pod need not declare its system to run on one.
    let os = spec.os.as_ref().map(|os| &os.name).or_else(|| spec.node_selector.get("kubernetes.io/os"));
    let linux = os.is_none_or(|os| os != "windows");
    each_container(at, spec, |container_at, container| {
        image_reference(container_at.key("image").rule(Rule::ImageReference), &container.image);
        sizes(container_at.key("resources"), &container.resources);
        sub_path_variables(container_at.rule(Rule::SubPathVariable), container);
        if linux {
            user(at, container_at, spec, container);
            working_dir(container_at.key("workingDir").rule(Rule::WorkingDir), &container.working_dir);
        }
    });
    at.some("resources", spec.resources.as_ref(), sizes);
    at.each("volumes", &spec.volumes, |at, volume| {
        at.rule(Rule::StorageMedium).some("emptyDir", volume.empty_dir.as_ref(), |at, dir| {
            if !dir.medium.starts_with("HugePages-") {
                at.key("medium").one_of(&dir.medium, &["", "Memory", "HugePages"]);
            }
        });
    });
    at.rule(Rule::UnsafeSysctl).some("securityContext", spec.security_context.as_ref(), |at, context| {
        at.each("sysctls", &context.sysctls, |at, sysctl| {
            if !SAFE_SYSCTLS.contains(&sysctl.name.replace('/', ".").as_str()) {
                at.key("name").report(
                    format!("{} is not a safe sysctl", quote(&sysctl.name)),
                    "remove it, unless the kubelets allow it",
                );
            }
        });
    });
}

fn image_reference(at: At<'_>, reference: &str) {
    // An absent or padded image is the API server's business.
    let reference = reference.trim();
    if let Some(error) = image::repository(reference).err().filter(|_| !reference.is_empty()) {
        at.report(format!("{} {error}", quote(reference)), error.fix());
    }
}

fn user(pod_at: At<'_>, at: At<'_>, spec: &PodSpec, container: &Container) {
    if spec.effective(container, |context| context.run_as_non_root) != Some(true) {
        return;
    }
    let own = container.security_context.as_ref().is_some_and(|context| context.run_as_user.is_some());
    match spec.effective(container, |context| context.run_as_user) {
        Some(0) => {
            (if own { at } else { pod_at }).rule(Rule::RunAsRoot).key("securityContext").key("runAsUser").report(
                format!("container {} has runAsNonRoot, but would run as user 0", quote(&container.name)),
                "choose another user, or set runAsNonRoot: false on the container",
            )
        }
        None if image::is_stock_runner(&container.image) => at
            .rule(Rule::NamedUser)
            .key("securityContext")
            .key("runAsUser")
            .report("runAsNonRoot needs a numeric user, and this image has a named one", "set it to 1001"),
        _ => {}
    }
}

fn sizes(at: At<'_>, resources: &Resources) {
    for (list, quantities) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        for name in ["memory", "ephemeral-storage"] {
            // A limit of 0 means none.
            let Some((quantity, amount)) =
                quantities.get(name).and_then(|quantity| Some((quantity, quantity.amount()?)))
            else {
                continue;
            };
            let rule = match (list, name) {
                _ if amount <= Amount::ZERO => continue,
                ("limits", "memory") if amount < LEAST_MEMORY => Rule::MemoryTooSmall,
                ("limits", "memory") if amount < LOW_MEMORY => Rule::MemoryUnit,
                _ if amount <= Amount::units(1 << 16) && matches!(quantity.parts().1, "" | "m") => Rule::MemoryUnit,
                _ => continue,
            };
            let (problem, fix) = too_small(quantity, amount);
            at.rule(rule).key(list).key(name).report(problem, fix);
        }
    }
}

fn too_small(quantity: &Quantity, amount: Amount) -> (String, String) {
    let (number, unit) = quantity.parts();
    let number = text::cut(number, 20);
    match unit {
        "m" if amount < Amount::units(1) => (format!("{quantity} is less than one byte"), format!("write {number}Mi")),
        "m" => (format!("{quantity} counts thousandths of a byte"), format!("write {number}Mi")),
        "" if amount <= Amount::units(64) => (format!("{quantity} counts bytes"), format!("write {number}Gi")),
        "" if amount <= Amount::units(1 << 16) => (format!("{quantity} counts bytes"), format!("write {number}Mi")),
        _ => (format!("{quantity} is too little to run a container"), "use at least 6Mi".to_owned()),
    }
}

fn sub_path_variables(at: At<'_>, container: &Container) {
    if !container.env_from.is_empty() || container.volume_mounts.iter().all(|mount| mount.sub_path_expr.is_empty()) {
        return;
    }
    let is_set: HashMap<&str, bool> =
        container.env.iter().map(|env| (env.name.as_str(), env.value.is_set || env.value_from.is_some())).collect();
    let from_service = |name: &str| name.contains("_SERVICE_") || name.contains("_PORT");
    at.each("volumeMounts", &container.volume_mounts, |at, mount| {
        for name in variables(&mount.sub_path_expr) {
            match is_set.get(name) {
                Some(false) => {
                    at.key("subPathExpr").report(format!("the variable {} is empty", quote(name)), "give it a value")
                }
                None if !from_service(name) => at.key("subPathExpr").unknown_name(
                    "variable",
                    name,
                    is_set.keys().copied(),
                    "set it in this container's env",
                ),
                _ => {}
            }
        }
    });
}

/// The names in `$(NAME)` references. `$$` is an escaped dollar sign.
fn variables(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.split_once('$')?.1;
            if let Some(reference) = rest.strip_prefix('(') {
                let name;
                (name, rest) = reference.split_once(')')?;
                return Some(name);
            }
            rest = rest.strip_prefix('$').unwrap_or(rest);
        }
    })
}

fn working_dir(at: At<'_>, dir: &str) {
    if !dir.is_empty() && !dir.starts_with('/') && !dir.contains([':', '\\']) {
        at.report(format!("{} is not absolute", quote(dir)), "start it with '/'");
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn the_effective_user_counts() {
        let pod = |own: &str| {
            spec(&format!(
                "securityContext: {{runAsNonRoot: true, runAsUser: 0}}, containers: [{{name: a, image: a, securityContext: {{{own}}}}}]"
            ))
        };
        accepts(&pod("runAsUser: 1"));
        accepts(&pod("runAsNonRoot: false"));
        rejects(&pod(""), "node/run-as-root spec.securityContext.runAsUser");
        rejects(&pod("runAsUser: 0"), "node/run-as-root spec.containers[0].securityContext.runAsUser");
        rejects(
            &container("image: ghcr.io/actions/actions-runner, securityContext: {runAsNonRoot: true}"),
            "node/named-user spec.containers[0].securityContext.runAsUser",
        );
    }

    #[test]
    fn memory_is_judged_by_value_not_by_unit() {
        let limit = |memory: &str| container(&format!("resources: {{limits: {{memory: '{memory}'}}}}"));
        for memory in ["0", "1288490188800m", "536870912", "6Mi"] {
            accepts(&limit(memory));
        }
        for memory in ["512m", "512"] {
            assert!(
                rejects(&limit(memory), "node/memory-too-small spec.containers[0].resources.limits.memory")
                    .contains("write 512Mi")
            );
        }
        rejects(&limit("4Mi"), "node/memory-unit spec.containers[0].resources.limits.memory");
    }

    #[test]
    fn sub_path_variables_must_be_set() {
        let mount = |expr: &str, more: &str| {
            container(&format!("volumeMounts: [{{name: work, mountPath: /w, subPathExpr: '{expr}'}}]{more}"))
        };
        accepts(&mount("$(POD)", ", env: [{name: POD, value: a}]"));
        accepts(&mount("$(POD)", ", envFrom: [{secretRef: {name: a}}]"));
        accepts(&mount("$$(POD)/$(open", ""));
        rejects(&mount("a/$(POD)", ""), "node/subpath-variable spec.containers[0].volumeMounts[0].subPathExpr");
    }

    #[test]
    fn what_only_the_node_checks() {
        rejects(&container("image: ghcr.io/Acme/runner"), "node/image-reference spec.containers[0].image");
        rejects(&container("workingDir: work"), "node/working-dir spec.containers[0].workingDir");
        rejects(
            &spec("volumes: [{name: a, emptyDir: {medium: memory}}]"),
            "node/storage-medium spec.volumes[0].emptyDir.medium",
        );
        rejects(
            &spec("securityContext: {sysctls: [{name: net.core.somaxconn}]}"),
            "node/unsafe-sysctl spec.securityContext.sysctls[0].name",
        );
    }
}
