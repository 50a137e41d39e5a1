//! Volume mounts and block devices.

use ahash::{HashMap, HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{Container, Mount, PodSpec, Text, Volume};
use crate::model::text::quote;
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    let volumes: HashMap<&str, &Volume> = spec.volumes.iter().map(|volume| (volume.name.as_str(), volume)).collect();
    let images: HashSet<&Text> =
        spec.volumes.iter().filter(|volume| volume.image.is_some()).map(|volume| &volume.name).collect();
    let find = |at: At<'_>, name: &str| {
        let volume = volumes.get(name).copied();
        if at.required(name, "the name of a volume") && volume.is_none() {
            at.unknown_name("volume", name, volumes.keys().copied(), "declare it under volumes");
        }
        volume
    };
    let mut paths = HashSet::with_capacity(8);
    each_container(at, spec, |at, container| {
        // Shrunk as well as cleared, or one large container would make every later clearing slow.
        paths.clear();
        paths.shrink_to(16);
        at.rule(Rule::VolumeMount).each("volumeMounts", &container.volume_mounts, |at, mount| {
            let at = if images.contains(&mount.name) { super::volumes::where_images_stay(at) } else { at };
            find(at.key("name"), &mount.name);
            if at.key("mountPath").required(&mount.path, "a path in the container") {
                at.key("mountPath").unique(paths.insert(&mount.path), &mount.path);
            }
            options(at, mount, container);
        });
        if container.volume_devices.is_empty() {
            return;
        }
        let mut names: HashSet<&Text> = container.volume_mounts.iter().map(|mount| &mount.name).collect();
        at.rule(Rule::VolumeDevice).each("volumeDevices", &container.volume_devices, |at, device| {
            if let Some(volume) = find(at.key("name"), &device.name) {
                at.key("name").unique(names.insert(&device.name), &device.name);
                if volume.persistent_volume_claim.is_none() && volume.ephemeral.is_none() {
                    at.key("name").report(
                        format!("{} cannot be a block device", quote(&device.name)),
                        "use a persistentVolumeClaim or ephemeral volume",
                    );
                }
            }
            if at.key("devicePath").required(&device.path, "a path in the container") {
                at.key("devicePath").unique(paths.insert(&device.path), &device.path);
                at.key("devicePath").no_parent_steps(&device.path);
            }
        });
    });
}

fn options(at: At<'_>, mount: &Mount, container: &Container) {
    at.key("subPath").relative_path(&mount.sub_path);
    at.key("subPathExpr").relative_path(&mount.sub_path_expr);
    at.at_most_one(&[("subPath", !mount.sub_path.is_empty()), ("subPathExpr", !mount.sub_path_expr.is_empty())]);
    at.choice("mountPropagation", mount.propagation.as_ref(), &["None", "HostToContainer", "Bidirectional"]);
    let propagation = mount.propagation.as_deref().unwrap_or("None");
    if propagation == "Bidirectional"
        && container.security_context.as_ref().is_none_or(|context| context.privileged != Some(true))
    {
        at.key("mountPropagation").report(
            "Bidirectional needs a privileged container",
            "use HostToContainer, or set securityContext.privileged",
        );
    }
    let at = at.since(31);
    at.choice("recursiveReadOnly", mount.recursive_read_only.as_ref(), &["Disabled", "IfPossible", "Enabled"]);
    if matches!(mount.recursive_read_only.as_deref(), Some("IfPossible" | "Enabled"))
        && (!mount.read_only || propagation != "None")
    {
        at.key("recursiveReadOnly")
            .report("needs a read-only mount without propagation", "set readOnly: true and remove mountPropagation");
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_mount_needs_its_volume() {
        let message = rejects(
            &container("volumeMounts: [{name: wrok, mountPath: /w}]"),
            "api/volume-mount spec.containers[0].volumeMounts[0].name",
        );
        assert_eq!(message, "no volume is named \"wrok\"; did you mean \"work\"? [api/volume-mount]");
    }

    #[test]
    fn a_device_needs_a_claim() {
        rejects(
            &container("volumeDevices: [{name: work, devicePath: /dev/x}]"),
            "api/volume-device spec.containers[0].volumeDevices[0].name",
        );
    }
}
