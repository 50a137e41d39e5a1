//! A `DOCKER_HOST` at which no dockerd listens. Its value stays out of the messages.

use super::runner_container::Runner;
use crate::model::catalog::Rule;
use crate::model::pod::{Container, Mount, Volume};

/// Sockets compared for one pod, each against every mount.
const MOST_HOSTS: usize = 8;

/// `has_no_daemon` says that the runner's own container is known to start none.
pub fn check(runner: &Runner<'_>, has_no_daemon: bool) {
    let Some((index, entry)) = runner.container.variable("DOCKER_HOST") else { return };
    let host = entry.value.reveal();
    let daemon =
        runner.spec.all_containers().find(|other| !std::ptr::eq(*other, runner.container) && is_dockerd(other));
    let listening: Vec<&str> = daemon.into_iter().flat_map(hosts).take(MOST_HOSTS).collect();
    if host.contains('$') || listening.iter().any(|host| host.contains('$')) {
        return;
    }
    let is_dead = match (host.strip_prefix("unix://"), daemon) {
        // With no flag, dockerd takes its sockets from a file that is not known here.
        (_, Some(_)) if listening.is_empty() => false,
        (Some(socket), _) => is_dead_socket(runner, socket, daemon, &listening, has_no_daemon),
        (None, Some(daemon)) => is_dead_port(runner, host, daemon, &listening),
        (None, None) => false,
    };
    if is_dead {
        let meant =
            daemon.and_then(|daemon| listening.iter().find_map(|host| reachable(runner.container, daemon, host)));
        let fix = if meant.is_some() {
            "name the socket in dockerd's --host, as the runner mounts it"
        } else {
            "share the socket's folder with a dockerd container through a volume"
        };
        let env = runner.at.key("env").rule(Rule::DockerHost);
        env.index(index).key("value").report_with("no dockerd in this pod listens at DOCKER_HOST", fix, meant);
    }
}

fn is_dockerd(container: &Container) -> bool {
    container.words().next().is_some_and(|program| program == "dockerd" || program.ends_with("/dockerd"))
}

/// The values of dockerd's `--host` and `-H`.
fn hosts(daemon: &Container) -> impl Iterator<Item = &str> {
    daemon.words().zip(daemon.words().skip(1)).filter_map(|(before, word)| match before {
        "--host" | "-H" => Some(word),
        _ => ["--host=", "-H=", "-H"].iter().find_map(|flag| word.strip_prefix(flag)).filter(|host| !host.is_empty()),
    })
}

/// The volume that holds a container's `socket`, and the socket's path in it.
fn place<'c>(container: &'c Container, socket: &str) -> Option<(&'c str, Option<String>)> {
    let (_, mount) = container.mount_over(socket)?;
    Some((&mount.name, mount.in_volume(socket)))
}

fn is_dead_socket(
    runner: &Runner<'_>,
    socket: &str,
    daemon: Option<&Container>,
    listening: &[&str],
    has_no_daemon: bool,
) -> bool {
    let Some(wanted) = place(runner.container, socket) else { return has_no_daemon || daemon.is_some() };
    // The node, or a container that is not known to be dockerd, may put a socket there.
    let is_closed = runner.spec.volume(wanted.0).is_some_and(Volume::is_empty_dir)
        && runner.sharing(wanted.0).all(|other| daemon.is_some_and(|daemon| std::ptr::eq(other, daemon)));
    let serves = |host: &&str| {
        let served = daemon.zip(host.strip_prefix("unix://")).and_then(|(daemon, socket)| place(daemon, socket));
        *host == "unix://"
            || served.is_some_and(|served| served.0 == wanted.0 && (served.1 == wanted.1 || served.1.is_none()))
    };
    is_closed && wanted.1.is_some() && (has_no_daemon || daemon.is_some()) && !listening.iter().any(serves)
}

fn is_dead_port(runner: &Runner<'_>, host: &str, daemon: &Container, listening: &[&str]) -> bool {
    let Some(port) = ["tcp://localhost:", "tcp://127.0.0.1:"].iter().find_map(|local| host.strip_prefix(local)) else {
        return false;
    };
    let lasting =
        runner.spec.containers.iter().chain(runner.spec.init_containers.iter().filter(|other| other.is_sidecar()));
    let is_alone = lasting.filter(|other| !std::ptr::eq(*other, daemon)).count() == 1 && !runner.spec.host_network;
    let may_serve = |host: &&str| {
        let own = host.rsplit(':').next().and_then(|own| own.parse::<u16>().ok());
        !host.starts_with("unix://") && own.is_none_or(|own| port.trim_end_matches('/').parse() == Ok(own))
    };
    is_alone && !listening.iter().any(may_serve)
}

/// The `DOCKER_HOST` by which the runner reaches the socket that dockerd knows as `host`.
fn reachable(runner: &Container, daemon: &Container, host: &str) -> Option<String> {
    let (volume, inside) = place(daemon, host.strip_prefix("unix://")?)?;
    let whole = |mount: &&Mount| mount.name == volume && mount.sub_path.is_empty() && mount.sub_path_expr.is_empty();
    let mount = runner.volume_mounts.iter().find(whole)?;
    Some(format!("unix://{}/{}", mount.path.trim_end_matches('/'), inside?))
}

#[cfg(test)]
mod tests {
    use crate::rules::Sink;
    use crate::rules::runner::container;
    use crate::rules::runner::testing::runner_pod;

    /// The replacement that each finding offers.
    fn judged(host: &str, mounted_at: &str, arguments: &str) -> Vec<Option<String>> {
        let own = format!(
            "env: [{{name: DOCKER_HOST, value: '{host}'}}], volumeMounts: [{{name: sock, mountPath: {mounted_at}}}]"
        );
        let fields = format!(
            "volumes: [{{name: sock}}], initContainers: [{{name: dind, restartPolicy: Always, args: [{arguments}], \
             volumeMounts: [{{name: sock, mountPath: /var/run}}]}}]"
        );
        let findings = Sink::collect(|at| container(at.key("spec"), &runner_pod(&own, &fields)));
        findings.into_iter().map(|finding| finding.replacement).collect()
    }

    const DOCKERD: &str = "dockerd, '--host=unix:///var/run/docker.sock'";

    #[test]
    fn the_socket_is_followed_through_both_mounts() {
        assert_eq!(judged("unix:///var/run/docker.sock", "/var/run", DOCKERD), []);
        assert_eq!(judged("unix:///run/docker.sock", "/var/run", DOCKERD), []);
        assert_eq!(judged("unix:///run/docker/docker.sock", "/run/docker", DOCKERD), []);
        let meant = [Some("unix:///var/run/docker.sock".to_owned())];
        assert_eq!(judged("unix:///run/docker/docker.sock", "/var/run", DOCKERD), meant);
        assert_eq!(judged("unix:///tmp/docker.sock", "/var/run", DOCKERD), meant);
        assert_eq!(judged("tcp://localhost:2375", "/var/run", DOCKERD), meant);
    }

    #[test]
    fn what_cannot_be_known_is_left_alone() {
        assert_eq!(judged("tcp://localhost:2375", "/var/run", "dockerd, -H, 'tcp://0.0.0.0:2375'"), []);
        assert_eq!(judged("tcp://docker.example.com:2376", "/var/run", DOCKERD), []);
        assert_eq!(judged("unix:///var/run/other.sock", "/var/run", "dockerd"), []);
        assert_eq!(judged("unix:///var/run/other.sock", "/var/run", "sh, -c, start"), []);
        assert_eq!(judged("unix://$(SOCKET)", "/var/run", DOCKERD), []);
    }
}
