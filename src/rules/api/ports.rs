//! Container and host ports.

use ahash::{HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{Container, PodSpec, Syntax};
use crate::rules::{At, each_container};

pub const PORTS: std::ops::RangeInclusive<i64> = 1..=65535;

pub fn check(at: At<'_>, spec: &PodSpec) {
    if spec.all_containers().all(|container| container.ports.is_empty()) {
        return;
    }
    let at = at.rule(Rule::Port);
    each_container(at, spec, |at, container| {
        let mut names = HashSet::new();
        at.each("ports", &container.ports, |at, port| {
            if !port.name.is_empty() && at.key("name").syntax(&port.name, Syntax::PortName) {
                at.key("name").unique(names.insert(&port.name), &port.name);
            }
            at.key("containerPort").within(port.container_port, PORTS);
            if port.host_port != 0 {
                at.key("hostPort").within(port.host_port, PORTS);
            }
            at.key("protocol").one_of(&port.protocol, &["", "TCP", "UDP", "SCTP"]);
        });
    });
    let mut taken = HashSet::new();
    at.each("containers", &spec.containers, |at, container| {
        host_ports(at, container, spec.host_network, &mut taken);
        at.each("ports", &container.ports, |at, port| {
            if spec.host_network && port.host_port != 0 && port.host_port != port.container_port {
                at.key("hostPort").report(
                    "differs from containerPort, but the pod uses hostNetwork",
                    "remove it, or make them equal",
                );
            }
        });
    });
    // Init containers run one at a time, so each is compared only with itself.
    at.each("initContainers", &spec.init_containers, |at, container| {
        host_ports(at, container, spec.host_network, &mut HashSet::new());
    });
}

fn host_ports<'p>(
    at: At<'_>,
    container: &'p Container,
    host_network: bool,
    taken: &mut HashSet<(&'p str, &'p str, i32)>,
) {
    at.each("ports", &container.ports, |at, port| {
        let (key, number) = if host_network && port.host_port == 0 {
            ("containerPort", port.container_port)
        } else {
            ("hostPort", port.host_port)
        };
        let protocol = if port.protocol.is_empty() { "TCP" } else { &port.protocol };
        if number != 0 && !taken.insert((protocol, &port.host_ip, number)) {
            at.key(key).report(format!("port {number} of the host is used more than once"), "change one of them");
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn host_network_turns_container_ports_into_host_ports() {
        let mut pod = container("ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP}]");
        accepts(&pod);
        pod["spec"]["hostNetwork"] = true.into();
        rejects(&pod, "api/port spec.containers[0].ports[1].containerPort");
    }
}
