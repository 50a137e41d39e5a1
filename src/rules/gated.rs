//! Fields that older API servers drop without a word, because their feature gate is off.

use super::{At, each_container};
use crate::model::catalog::Rule;
use crate::model::pod::Pod;
use crate::model::text::{self, quote};

/// Reports the fields that the cluster's version is known to drop. `at` is the pod, here and below.
pub fn dropped_fields(at: At<'_>, pod: &Pod) {
    if let Some(minor) = at.version() {
        each_gated(at, pod, &|at, since| {
            if minor < since {
                report(at, since);
            }
        });
    }
}

/// Reports every field that some version drops, for comparison with the pod that a dry run returned.
pub fn gated_fields(at: At<'_>, pod: &Pod) {
    each_gated(at, pod, &report);
}

fn report(at: At<'_>, since: u32) {
    at.rule(Rule::DroppedField)
        .report("this cluster drops the field", format!("remove it, or use Kubernetes 1.{since} or later"));
}

/// Visits each field that changes how the pod runs, with the first version that keeps it.
fn each_gated(at: At<'_>, pod: &Pod, visit: &dyn Fn(At<'_>, u32)) {
    let (at, spec) = (at.key("spec"), &pod.spec);
    let field = |at: At<'_>, key: &str, is_set: bool, since: u32| {
        if is_set {
            visit(at.key(key), since);
        }
    };
    field(at, "hostUsers", spec.host_users == Some(false), 33);
    field(at, "resourceClaims", !spec.resource_claims.is_empty(), 34);
    field(
        at,
        "resources",
        spec.resources.as_ref().is_some_and(|own| !own.limits.is_empty() || !own.requests.is_empty()),
        34,
    );
    field(at, "hostnameOverride", spec.hostname_override.is_some(), 35);
    at.each("volumes", &spec.volumes, |at, volume| field(at, "image", volume.image.is_some(), 35));
    each_container(at, spec, |at, container| {
        let proc_mount = container.security_context.as_ref().and_then(|context| context.proc_mount.as_deref());
        field(at.key("securityContext"), "procMount", proc_mount == Some("Unmasked"), 33);
    });
}

/// Kubernetes 1.34 drops a container's own `restartPolicy` unless it makes a sidecar. Other versions have an `api/` rule for it.
pub fn container_restart_policies(at: At<'_>, pod: &Pod) {
    if at.version().is_some_and(|minor| minor != 34) {
        return;
    }
    let at = at.key("spec").rule(Rule::IgnoredRestartPolicy);
    at.each("containers", &pod.spec.containers, |at, container| {
        at.some("restartPolicy", container.restart_policy.as_ref(), |at, _| {
            at.report(
                "has no effect on a regular container before Kubernetes 1.35",
                "set it on the pod, or move a sidecar to initContainers",
            );
        });
    });
    at.each("initContainers", &pod.spec.init_containers, |at, container| {
        at.some(
            "restartPolicy",
            container.restart_policy.as_ref().filter(|_| !container.is_sidecar()),
            |at, policy| {
                at.report_slip(
                    format!("{} makes no sidecar, so the pod waits for this container to end", quote(policy)),
                    text::nearest(policy, ["Always"]),
                    "remove it, or use Always",
                );
            },
        );
    });
}
