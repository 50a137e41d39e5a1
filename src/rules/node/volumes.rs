//! Volumes that a kubelet cannot set up. It only sets up those that a container uses.

use std::cell::LazyCell;

use ahash::{HashMap, HashSet};

use crate::model::catalog::Rule;
use crate::model::pod::{EmptyDir, Files, PodSpec, Text, Volume, path};
use crate::model::text::quote;
use crate::rules::{At, each_container};

/// What the kernel has under `/sys`. Nothing can be added there.
const SYS_FOLDERS: [&str; 11] =
    ["block", "bus", "class", "dev", "devices", "firmware", "fs", "hypervisor", "kernel", "module", "power"];
/// Mounts inside others are found by comparing pairs, so only in pods with at most this many.
const MOST_MOUNTS: usize = 200;

pub fn check(at: At<'_>, spec: &PodSpec, linux: bool) {
    if linux {
        mount_paths(at.rule(Rule::MountPath), spec);
        nested_mounts(at.rule(Rule::MountPath), spec);
    }
    if spec.volumes.iter().any(|volume| volume.ephemeral.is_some()) {
        volume_modes(at.rule(Rule::VolumeMode), spec);
    }
    let mounted = LazyCell::new(|| {
        let mounts = spec.all_containers().flat_map(|container| &container.volume_mounts);
        mounts.map(|mount| &mount.name).collect::<HashSet<_>>()
    });
    let huge_pages = LazyCell::new(|| {
        let resources = spec.all_containers().map(|container| &container.resources).chain(&spec.resources);
        resources.flat_map(|own| own.limits.keys()).any(|name| name.starts_with("hugepages-"))
    });
    at.each("volumes", &spec.volumes, |at, volume| {
        let has_medium = volume.empty_dir.as_ref().is_some_and(|dir| !dir.medium.is_empty());
        let has_folders = has_folders(at, volume);
        if !(has_medium || has_folders || volume.host_path.is_some()) || !mounted.contains(&volume.name) {
            return;
        }
        at.rule(Rule::StorageMedium).some("emptyDir", volume.empty_dir.as_ref(), |at, dir| {
            medium(at.key("medium"), dir, || *huge_pages);
        });
        at.rule(Rule::MountPath).some("hostPath", volume.host_path.as_ref().filter(|_| linux), |at, host| {
            absolute(at.key("path"), &host.path);
        });
        if has_folders {
            files(at.rule(Rule::FilePath), volume);
        }
    });
}

fn medium(at: At<'_>, dir: &EmptyDir, has_huge_pages: impl Fn() -> bool) {
    if dir.medium != "HugePages" && !dir.medium.starts_with("HugePages-") {
        at.one_of(&dir.medium, &["", "Memory", "HugePages"]);
    } else if !has_huge_pages() {
        at.report("needs huge pages, but no container asks for any", "add a limit such as hugepages-2Mi");
    }
}

fn mount_paths(at: At<'_>, spec: &PodSpec) {
    // The node's own /proc and /dev may be mounted over the container's, and so may single files.
    let from_host = LazyCell::new(|| {
        let volumes = spec.volumes.iter().filter(|volume| volume.host_path.is_some());
        volumes.map(|volume| &volume.name).collect::<HashSet<_>>()
    });
    each_container(at, spec, |at, container| {
        let replaces_sys =
            LazyCell::new(|| container.volume_mounts.iter().any(|mount| path::is_same(&mount.path, "/sys")));
        at.each("volumeMounts", &container.volume_mounts, |at, mount| {
            let mut steps = steps(&mount.path);
            let hides = match (steps.next(), steps.next()) {
                (None, _) => !mount.path.is_empty(),
                (Some("proc" | "dev"), None) => true,
                (Some("sys"), Some(folder)) if !SYS_FOLDERS.contains(&folder) => {
                    if !*replaces_sys {
                        at.key("mountPath").report(
                            format!("no folder can be made for {}", quote(&mount.path)),
                            "choose a path outside /sys",
                        );
                    }
                    false
                }
                (Some("proc"), _) => mount.sub_path.is_empty() && mount.sub_path_expr.is_empty(),
                _ => false,
            };
            if hides && !from_host.contains(&mount.name) {
                at.key("mountPath")
                    .report(format!("the runtime needs {} for itself", quote(&mount.path)), "choose another path");
            }
        });
    });
}

/// The runtime makes the folder for a mount, which it cannot do in a read-only volume that nothing has filled.
fn nested_mounts(at: At<'_>, spec: &PodSpec) {
    let all_mounts = || spec.all_containers().flat_map(|container| &container.volume_mounts);
    if all_mounts().nth(MOST_MOUNTS).is_some() {
        return;
    }
    let stays_empty = |name: &Text| {
        spec.volume(name).is_some_and(Volume::is_empty_dir)
            && all_mounts().all(|mount| mount.name != name || mount.read_only)
    };
    each_container(at, spec, |at, container| {
        for outer in container.volume_mounts.iter().filter(|mount| mount.read_only && stays_empty(&mount.name)) {
            at.each("volumeMounts", &container.volume_mounts, |at, inner| {
                if path::is_within(&inner.path, &outer.path) && !path::is_same(&inner.path, &outer.path) {
                    at.key("mountPath").report(
                        format!("{} lies in the read-only emptyDir {}", quote(&inner.path), quote(&outer.name)),
                        "choose another path, or remove readOnly there",
                    );
                }
            });
        }
    });
}

fn volume_modes(at: At<'_>, spec: &PodSpec) {
    let modes = spec
        .volumes
        .iter()
        .filter_map(|volume| Some((&volume.name, volume.own_claim()?.volume_mode.as_deref().unwrap_or("Filesystem"))));
    let modes: HashMap<&Text, &str> = modes.collect();
    let refuse = |at: At<'_>, name: &Text, mode: &str, fix: &str| {
        if modes.get(name) == Some(&mode) {
            at.key("name").report(format!("the claim of {} has volumeMode {mode}", quote(name)), fix);
        }
    };
    each_container(at, spec, |at, container| {
        at.each("volumeMounts", &container.volume_mounts, |at, mount| {
            refuse(at, &mount.name, "Block", "use volumeDevices, or change the mode");
        });
        at.each("volumeDevices", &container.volume_devices, |at, device| {
            refuse(at, &device.name, "Filesystem", "use volumeMounts, or set volumeMode: Block");
        });
    });
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/']).filter(|step| !matches!(*step, "" | "."))
}

/// Whether any of the volume's files has a path that is more than a plain name.
fn has_folders(at: At<'_>, volume: &Volume) -> bool {
    let mut found = false;
    each_file(at, volume, &mut |_, path| found |= path == "." || path.bytes().any(|byte| byte == b'/'));
    found
}

/// A file cannot be the volume itself, nor the folder of another file.
fn files(at: At<'_>, volume: &Volume) {
    let mut all: Vec<Vec<&str>> = Vec::new();
    each_file(at, volume, &mut |_, path| all.push(steps(path).collect()));
    // Sorted, a path is followed at once by those inside it.
    all.sort_unstable();
    each_file(at, volume, &mut |at, path| {
        let own: Vec<&str> = steps(path).collect();
        let next = all.get(all.partition_point(|other| *other <= own));
        if own.is_empty() && path.starts_with('.') {
            at.report(format!("{} is the volume itself", quote(path)), "give the file a name");
        } else if !own.is_empty() && next.is_some_and(|next| next.starts_with(&own)) {
            at.report(format!("{} is both a file and the folder of another", quote(path)), "rename one of them");
        }
    });
}

/// Visits the paths of the files that are sure to be written.
fn each_file<'p>(at: At<'_>, volume: &'p Volume, visit: &mut dyn FnMut(At<'_>, &'p str)) {
    fn items<'p>(at: At<'_>, sources: [Option<&'p Files>; 3], visit: &mut dyn FnMut(At<'_>, &'p str)) {
        for (key, files) in ["secret", "configMap", "downwardAPI"].into_iter().zip(sources) {
            at.some(key, files.filter(|files| !files.optional), |at, files| {
                at.each("items", &files.items, |at, item| visit(at.key("path"), &item.path));
            });
        }
    }
    items(at, [&volume.secret, &volume.config_map, &volume.downward_api].map(Option::as_deref), visit);
    at.some("projected", volume.projected.as_deref(), |at, projected| {
        at.each("sources", &projected.sources, |at, source| {
            items(at, [&source.secret, &source.config_map, &source.downward_api].map(Option::as_ref), visit);
            let token = source.service_account_token.as_ref();
            at.some("serviceAccountToken", token, |at, token| visit(at.key("path"), &token.path));
        });
    });
}

/// Reports a relative `path`, unless it looks like one for Windows.
pub fn absolute(at: At<'_>, path: &str) {
    if !path.is_empty() && !path.starts_with('/') && !path.contains([':', '\\']) {
        at.report(format!("{} is not absolute", quote(path)), "start it with '/'");
    }
}
