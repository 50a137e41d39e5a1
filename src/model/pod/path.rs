//! Paths inside a Linux container, and the mounts that they lead into.

use super::{Container, Mount};

/// Longer paths are taken to lie in no folder, which bounds the cost of comparing many.
const LONGEST: usize = 512;

/// `/var/run` counts as `/run`, to which nearly every image links it.
fn unlinked(path: &str) -> &str {
    path.strip_prefix("/var").filter(|rest| *rest == "/run" || rest.starts_with("/run/")).unwrap_or(path)
}

/// The names in a path.
pub fn steps(path: &str) -> impl Iterator<Item = &str> + Clone {
    unlinked(path).split(['/']).filter(|step| !matches!(*step, "" | "."))
}

pub fn is_same(a: &str, b: &str) -> bool {
    steps(a).eq(steps(b))
}

/// Whether `path` is `folder` or lies in it. Every pod's mounts are compared so, and bytes are quicker to split than text.
pub fn is_within(path: &str, folder: &str) -> bool {
    fn names(path: &str) -> impl Iterator<Item = &[u8]> {
        unlinked(path).as_bytes().split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."))
    }
    let mut rest = names(path);
    path.len() <= LONGEST
        && (1..=LONGEST).contains(&folder.len())
        && names(folder).all(|name| rest.next() == Some(name))
}

impl Container {
    /// The innermost mount that holds `path`, and its position.
    pub fn mount_over(&self, path: &str) -> Option<(usize, &Mount)> {
        let mounts = self.volume_mounts.iter().enumerate();
        mounts.filter(|(_, mount)| is_within(path, &mount.path)).max_by_key(|(_, mount)| steps(&mount.path).count())
    }

    pub fn mounts(&self, volume: &str) -> bool {
        self.volume_mounts.iter().any(|mount| mount.name == volume)
    }
}

impl Mount {
    /// Where a `path` within this mount lies in the volume. `None` if a variable decides that.
    pub fn in_volume(&self, path: &str) -> Option<String> {
        let rest = steps(path).skip(steps(&self.path).count());
        self.sub_path_expr.is_empty().then(|| steps(&self.sub_path).chain(rest).collect::<Vec<_>>().join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_compared_by_their_steps() {
        assert!(is_same("/var/run//docker.sock", "/run/./docker.sock"));
        assert!(!is_same("/var/running", "/running"));
        assert!(!is_within("/home/runner-2", "/home/runner"));
        assert!(is_within("/home/runner/bin", "/home/") && is_within("/run/a", "/var/run"));
    }
}
