//! Security contexts of pods and containers.

use ahash::{HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{PodSpec, Profile, SecurityContext, Syntax, WindowsOptions};
use crate::model::text::quote;
use crate::rules::{At, each_container};

const IDS: std::ops::RangeInclusive<i64> = 0..=2_147_483_647;

pub fn check(at: At<'_>, spec: &PodSpec) {
    let at = at.rule(Rule::SecurityContext);
    at.some("securityContext", spec.security_context.as_deref(), |at, context| {
        shared(at, context);
        pod_level(at, context, spec);
    });
    each_container(at, spec, |at, container| {
        at.some("securityContext", container.security_context.as_deref(), |at, context| {
            shared(at, context);
            container_level(at, context, spec);
        });
    });
}

fn shared(at: At<'_>, context: &SecurityContext) {
    at.some("runAsUser", context.run_as_user, |at, id| at.within(id, IDS));
    at.some("runAsGroup", context.run_as_group, |at, id| at.within(id, IDS));
    at.some("seccompProfile", context.seccomp_profile.as_ref(), |at, seccomp| {
        if let Some(path) = local_profile(at, seccomp) {
            at.key("localhostProfile").relative_path(path);
        }
    });
    at.some("appArmorProfile", context.app_armor_profile.as_ref(), |at, apparmor| {
        if local_profile(at, apparmor).is_some() && !is_valid_apparmor(apparmor) {
            at.key("localhostProfile").report("is empty, padded or too long", "give the name of a profile on the node");
        }
    });
    at.some("windowsOptions", context.windows_options.as_ref(), windows);
}

/// Checks a profile's type, and returns the name of a `Localhost` one.
fn local_profile<'p>(at: At<'_>, profile: &'p Profile) -> Option<&'p str> {
    if at.key("type").one_of(&profile.r#type, &["RuntimeDefault", "Unconfined", "Localhost"]) {
        match (profile.r#type == "Localhost", &profile.localhost_profile) {
            (true, Some(name)) => return Some(name),
            (true, None) => at.key("localhostProfile").report("is missing", "set it; type Localhost needs it"),
            (false, Some(_)) => {
                at.key("localhostProfile").report("is only for type Localhost", "remove it, or change the type");
            }
            (false, None) => {}
        }
    }
    None
}

pub fn is_valid_apparmor(profile: &Profile) -> bool {
    profile.localhost_profile.as_ref().is_none_or(|name| (1..4096).contains(&name.len()) && name.trim() == name)
}

fn container_level(at: At<'_>, context: &SecurityContext, spec: &PodSpec) {
    at.since(33).choice("procMount", context.proc_mount.as_ref(), &["Default", "Unmasked"]);
    if context.proc_mount.as_deref() == Some("Unmasked") && spec.host_users != Some(false) {
        at.since(33).key("procMount").report("Unmasked needs a user namespace", "set hostUsers: false on the pod");
    }
    if context.allow_privilege_escalation == Some(false) {
        let admin = context
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| capabilities.add.iter().any(|name| name == "CAP_SYS_ADMIN"));
        for (other, _) in [("privileged: true", context.privileged == Some(true)), ("CAP_SYS_ADMIN", admin)]
            .iter()
            .filter(|(_, set)| *set)
        {
            at.key("allowPrivilegeEscalation").report(format!("false contradicts {other}"), "remove one of them");
        }
    }
}

fn pod_level(at: At<'_>, context: &SecurityContext, spec: &PodSpec) {
    at.some("fsGroup", context.fs_group, |at, id| at.within(id, IDS));
    at.each("supplementalGroups", &context.supplemental_groups, |at, id| at.within(*id, IDS));
    at.choice("fsGroupChangePolicy", context.fs_group_change_policy.as_ref(), &["OnRootMismatch", "Always"]);
    at.since(33).choice("supplementalGroupsPolicy", context.supplemental_groups_policy.as_ref(), &["Merge", "Strict"]);
    let policy = context.se_linux_change_policy.as_ref();
    let refusing = if policy.is_some_and(|policy| policy == "MountOption") { at.until(36) } else { at };
    refusing.since(33).choice("seLinuxChangePolicy", policy, &["Recursive"]);
    let mut names = HashSet::new();
    at.each("sysctls", &context.sysctls, |at, sysctl| {
        let (at, name) = (at.key("name"), &sysctl.name);
        let word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(word) && part.ends_with(word) && part.chars().all(|c| word(c) || c == '-' || c == '_')
        };
        if name.len() > 253 || !name.split(['.', '/']).all(is_part) {
            return at.report(
                format!("{} is not the name of a sysctl", quote(name)),
                "write it like net.ipv4.ip_local_port_range",
            );
        }
        at.unique(names.insert(name), name);
        let dotted = name.replace('/', ".");
        let ipc = dotted.starts_with("fs.mqueue.")
            || dotted.strip_prefix("kernel.").is_some_and(|name| {
                matches!(
                    name,
                    "sem"
                        | "shm"
                        | "msg"
                        | "shmall"
                        | "shmmax"
                        | "shmmni"
                        | "shm_rmid_forced"
                        | "msgmax"
                        | "msgmnb"
                        | "msgmni"
                )
            });
        for (setting, _) in
            [("hostNetwork", spec.host_network && dotted.starts_with("net.")), ("hostIPC", spec.host_ipc && ipc)]
                .iter()
                .filter(|(_, clash)| *clash)
        {
            at.report(format!("{} would change the node, because of {setting}", quote(name)), "remove one of them");
        }
    });
}

fn windows(at: At<'_>, options: &WindowsOptions) {
    at.some("gmsaCredentialSpecName", options.gmsa_credential_spec_name.as_ref(), |at, name| {
        _ = at.syntax(name, Syntax::DnsSubdomain);
    });
    if options.gmsa_credential_spec.as_ref().is_some_and(|spec| !(1..=64 * 1024).contains(&spec.len())) {
        at.key("gmsaCredentialSpec").report("is empty or over 64 KiB", "remove or correct it");
    }
    if let Some(name) = options.run_as_user_name.as_ref().filter(|name| !is_windows_user(name)) {
        at.key("runAsUserName")
            .report(format!("{} is not a Windows user name", quote(name)), "write USER or DOMAIN\\USER");
    }
}

fn is_windows_user(name: &str) -> bool {
    let (domain, user) = name.split_once('\\').map_or((None, name), |(domain, user)| (Some(domain), user));
    let is_domain = |domain: &str| {
        let net_bios = (1..=15).contains(&domain.chars().count())
            && !domain.starts_with('.')
            && !domain.contains(|c| "/:*?\"<>|".contains(c));
        net_bios
            || (domain.len() < 256
                && domain.split('.').all(|label| Syntax::DnsLabel.accepts(&label.to_ascii_lowercase())))
    };
    !name.contains(|c: char| c.is_ascii_control())
        && domain.is_none_or(is_domain)
        && user.len() <= 104
        && !user.chars().all(|c| c == '.' || c == ' ')
        && !user.contains(|c| "\"/\\:;|=,+*?<>@[]".contains(c))
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn windows_user_names() {
        let user = |name: &str| spec(&format!("securityContext: {{windowsOptions: {{runAsUserName: {name:?}}}}}"));
        accepts(&user("NT AUTHORITY\\SYSTEM"));
        for name in ["a\t", "a\\b\\c", "a@b"] {
            rejects(&user(name), "api/security-context spec.securityContext.windowsOptions.runAsUserName");
        }
    }

    #[test]
    fn contradictions() {
        rejects(
            &container("securityContext: {privileged: true, allowPrivilegeEscalation: false}"),
            "api/security-context spec.containers[0].securityContext.allowPrivilegeEscalation",
        );
        rejects(
            &spec("securityContext: {seccompProfile: {type: Localhost}}"),
            "api/security-context spec.securityContext.seccompProfile.localhostProfile",
        );
        accepts(&container("securityContext: {capabilities: {add: [SYS_ADMIN]}, allowPrivilegeEscalation: false}"));
    }
}
