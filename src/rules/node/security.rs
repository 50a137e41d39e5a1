//! Users, seccomp profiles and sysctls on Linux.

use crate::model::catalog::Rule;
use crate::model::pod::{Container, PodSpec, SecurityContext, image};
use crate::model::text::quote;
use crate::rules::{At, each_container};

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
    each_container(at, spec, |container_at, container| {
        user(at, container_at, spec, container);
        seccomp(container_at.key("securityContext"), container.security_context.as_deref());
    });
    let (at, Some(context)) = (at.key("securityContext"), spec.security_context.as_deref()) else { return };
    if spec
        .all_containers()
        .any(|container| container.security_context.as_ref().is_none_or(|own| own.seccomp_profile.is_none()))
    {
        seccomp(at, Some(context));
    }
    if context.run_as_group.is_some() && context.run_as_user.is_none() {
        at.rule(Rule::GroupWithoutUser).key("runAsGroup").report(
            "some containerd versions cannot start a pod that has a group and no user",
            "set runAsUser beside it, or move it to the containers",
        );
    }
    at.each("sysctls", &context.sysctls, |at, entry| sysctl(at.key("name"), &entry.name));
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
            );
        }
        None if image::is_stock_runner(&container.image) => at
            .rule(Rule::NamedUser)
            .key("securityContext")
            .key("runAsUser")
            .report("runAsNonRoot needs a numeric user, and this image has a named one", "set it to 1001"),
        _ => {}
    }
}

fn seccomp(at: At<'_>, context: Option<&SecurityContext>) {
    let profile = context.and_then(|context| context.seccomp_profile.as_ref());
    if profile.is_some_and(|profile| profile.r#type == "Localhost" && profile.localhost_profile.as_deref() == Some(""))
    {
        let at = at.rule(Rule::SeccompProfile);
        at.key("seccompProfile").key("localhostProfile").report("is empty", "name a profile, or use RuntimeDefault");
    }
}

fn sysctl(at: At<'_>, name: &str) {
    let dotted = name.replace('/', ".");
    if dotted.starts_with("vm.") || (dotted.starts_with("fs.") && !dotted.starts_with("fs.mqueue")) {
        at.rule(Rule::GlobalSysctl).report(format!("{} applies to the whole node", quote(name)), "set it on the nodes");
    } else if !SAFE_SYSCTLS.contains(&dotted.as_str()) {
        at.rule(Rule::UnsafeSysctl)
            .report(format!("{} is not a safe sysctl", quote(name)), "remove it, unless the kubelets allow it");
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
}
