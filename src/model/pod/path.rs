//! Paths inside a Linux container, and the mounts that they lead into.

use super::{Container, Mount};

/// The names in a path. `/var/run` counts as `/run`, to which nearly every image links it.
pub fn steps(path: &str) -> impl Iterator<Item = &str> + Clone {
    let linked = path.strip_prefix("/var").filter(|rest| *rest == "/run" || rest.starts_with("/run/"));
    linked.unwrap_or(path).split(['/']).filter(|step| !matches!(*step, "" | "."))
}

pub fn is_same(a: &str, b: &str) -> bool {
    steps(a).eq(steps(b))
}

/// The rest of `path` below `folder`, if it is that folder or lies in it.
pub fn below<'p>(path: &'p str, folder: &str) -> Option<impl Iterator<Item = &'p str> + use<'p>> {
    let mut rest = steps(path);
    steps(folder).all(|step| rest.next() == Some(step)).then_some(rest)
}

impl Container {
    /// The innermost mount that holds `path`, and its position.
    pub fn mount_over(&self, path: &str) -> Option<(usize, &Mount)> {
        let mounts = self.volume_mounts.iter().enumerate();
        mounts
            .filter(|(_, mount)| !mount.path.is_empty() && below(path, &mount.path).is_some())
            .max_by_key(|(_, mount)| steps(&mount.path).count())
    }

    pub fn mounts(&self, volume: &str) -> bool {
        self.volume_mounts.iter().any(|mount| mount.name == volume)
    }
}

impl Mount {
    /// Where the container's `path` lies in the volume. `None` if a variable decides that.
    pub fn in_volume(&self, path: &str) -> Option<String> {
        let rest = below(path, &self.path)?;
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
        assert!(below("/home/runner-2", "/home/runner").is_none());
        assert!(below("/home/runner/bin", "/home/").unwrap().eq(["runner", "bin"]));
    }
}
