//! The pod's operating system and its use of the host's namespaces.

use crate::model::catalog::Rule;
use crate::model::pod::{PodSpec, SecurityContext};
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    host_namespaces(at.rule(Rule::Host), spec);
    host_process(at.rule(Rule::Host), spec);
    let (at, Some(os)) = (at.rule(Rule::Os), &spec.os) else { return };
    if !at.key("os").key("name").one_of(&os.name, &["linux", "windows"]) {
        return;
    }
    let windows = os.name == "windows";
    let forbid = |at: At<'_>, fields: &[(&str, bool)]| {
        for (key, _) in fields.iter().filter(|(_, set)| *set) {
            let at = match *key {
                "hostUsers" | "supplementalGroupsPolicy" | "seLinuxChangePolicy" => at.since(33),
                "resources" => at.since(34),
                _ => at,
            };
            at.key(key).report(format!("cannot be set in a {} pod", os.name), "remove it");
        }
    };
    let context = |at: At<'_>,
                   context: Option<&SecurityContext>,
                   own_level: fn(&SecurityContext) -> Vec<(&'static str, bool)>| {
        at.some("securityContext", context, |at, context| {
            if windows {
                forbid(at, &linux_only(context));
                forbid(at, &own_level(context));
            } else {
                forbid(at, &[("windowsOptions", context.windows_options.is_some())]);
            }
        });
    };
    context(at, spec.security_context.as_deref(), linux_only_in_pods);
    each_container(at, spec, |at, container| {
        context(at, container.security_context.as_deref(), linux_only_in_containers);
    });
    if windows {
        forbid(
            at,
            &[
                ("hostUsers", spec.host_users.is_some()),
                ("hostPID", spec.host_pid),
                ("hostIPC", spec.host_ipc),
                ("shareProcessNamespace", spec.share_process_namespace.is_some()),
                ("resources", spec.resources.is_some()),
            ],
        );
    }
}

fn linux_only(context: &SecurityContext) -> [(&'static str, bool); 5] {
    [
        ("appArmorProfile", context.app_armor_profile.is_some()),
        ("seLinuxOptions", context.se_linux_options.is_some()),
        ("seccompProfile", context.seccomp_profile.is_some()),
        ("runAsUser", context.run_as_user.is_some()),
        ("runAsGroup", context.run_as_group.is_some()),
    ]
}

fn linux_only_in_pods(context: &SecurityContext) -> Vec<(&'static str, bool)> {
    vec![
        ("fsGroup", context.fs_group.is_some()),
        ("fsGroupChangePolicy", context.fs_group_change_policy.is_some()),
        ("sysctls", !context.sysctls.is_empty()),
        ("supplementalGroups", !context.supplemental_groups.is_empty()),
        ("supplementalGroupsPolicy", context.supplemental_groups_policy.is_some()),
        ("seLinuxChangePolicy", context.se_linux_change_policy.is_some()),
    ]
}

fn linux_only_in_containers(context: &SecurityContext) -> Vec<(&'static str, bool)> {
    vec![
        ("capabilities", context.capabilities.is_some()),
        ("readOnlyRootFilesystem", context.read_only_root_filesystem.is_some()),
        ("privileged", context.privileged.is_some()),
        ("allowPrivilegeEscalation", context.allow_privilege_escalation.is_some()),
        ("procMount", context.proc_mount.is_some()),
    ]
}

fn host_namespaces(at: At<'_>, spec: &PodSpec) {
    if spec.host_pid && spec.share_process_namespace == Some(true) {
        at.key("shareProcessNamespace").report("cannot be combined with hostPID", "remove one of them");
    }
    if spec.host_users != Some(false) {
        return;
    }
    let at = at.since(33);
    let clash = |at: At<'_>, set: bool| {
        if set {
            at.report("cannot be combined with hostUsers: false", "remove one of them");
        }
    };
    clash(at.until_released().key("hostNetwork"), spec.host_network);
    clash(at.key("hostPID"), spec.host_pid);
    clash(at.key("hostIPC"), spec.host_ipc);
    each_container(at.since(34), spec, |at, container| {
        clash(at.key("volumeDevices"), !container.volume_devices.is_empty());
    });
}

/// Windows host process containers: all or none, and only on the host's network.
fn host_process(at: At<'_>, spec: &PodSpec) {
    let setting = |context: &SecurityContext| context.windows_options.as_ref()?.host_process;
    let of_pod = spec.security_context.as_deref().and_then(setting);
    let any = spec.all_containers().any(|container| spec.effective(container, setting) == Some(true));
    if any && !spec.host_network {
        at.key("hostNetwork").report("hostProcess containers need the host's network", "set it to true");
    }
    each_container(at, spec, |at, container| {
        let own = spec.effective(container, setting);
        if (any && own != Some(true)) || (of_pod.is_some() && own != of_pod) {
            at.key("securityContext")
                .key("windowsOptions")
                .key("hostProcess")
                .report("differs from the rest of the pod", "set it once, on the pod");
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn fields_of_the_other_system_and_of_the_host() {
        accepts(&spec("os: {name: linux}, securityContext: {fsGroup: 1}"));
        rejects(&spec("os: {name: windows}, securityContext: {fsGroup: 1}"), "api/os spec.securityContext.fsGroup");
        rejects(&spec("hostUsers: false, hostNetwork: true"), "api/host spec.hostNetwork");
    }
}
