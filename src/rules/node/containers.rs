//! What keeps one container from starting.

use ahash::HashMap;

use crate::model::catalog::Rule;
use crate::model::pod::{Container, PodSpec, Port, Syntax, image, path};
use crate::model::text::quote;
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec, linux: bool) {
    each_container(at, spec, |at, container| {
        image_reference(at.key("image").rule(Rule::ImageReference), &container.image);
        sub_path_variables(at.rule(Rule::SubPathVariable), container);
        if container.command.first().is_some_and(|program| !program.is_set()) {
            at.rule(Rule::EmptyCommand).key("command").index(0).report("is empty", "name the program to run");
        }
        if linux {
            super::volumes::absolute(at.key("workingDir").rule(Rule::WorkingDir), &container.working_dir);
            termination_message(
                at.key("terminationMessagePath").rule(Rule::MountPath),
                &container.termination_message_path,
            );
        }
    });
    at.rule(Rule::ProbePort).each("initContainers", &spec.init_containers, |at, container| {
        if container.is_sidecar() {
            startup_port(at, container);
        }
    });
}

/// The kubelet mounts a file at this path, which fails where the container has a folder.
fn termination_message(at: At<'_>, path: &str) {
    let mut steps = path::steps(path);
    let is_folder =
        matches!((steps.next(), steps.next()), (None | Some("dev" | "etc" | "proc" | "sys" | "tmp" | "var"), None));
    if is_folder && !path.is_empty() {
        at.report(format!("{} is a folder", quote(path)), "name a file, such as /dev/termination-log");
    }
}

fn image_reference(at: At<'_>, reference: &str) {
    // An absent or padded image is the API server's business.
    let reference = reference.trim();
    if let Some(error) = image::repository(reference).err().filter(|_| !reference.is_empty()) {
        at.report_with(format!("{} {error}", quote(reference)), error.fix(), image::repair(reference));
    }
}

/// The other containers wait for a sidecar's startup probe, which finds a named port only in its own container.
fn startup_port(at: At<'_>, sidecar: &Container) {
    let (at, Some(probe)) = (at.key("startupProbe"), &sidecar.startup_probe) else { return };
    let names = || sidecar.ports.iter().map(|port| port.name.as_str());
    for (key, endpoint) in [("httpGet", &probe.http_get), ("tcpSocket", &probe.tcp_socket)] {
        if let Some(Port::Name(name)) = endpoint.as_ref().map(|endpoint| &endpoint.port)
            && Syntax::PortName.accepts(name)
            && names().all(|known| known != name)
        {
            at.key(key).key("port").unknown_name("port of this container", name, names(), "use the port's number");
        }
    }
}

fn sub_path_variables(at: At<'_>, container: &Container) {
    if !container.env_from.is_empty() || container.volume_mounts.iter().all(|mount| mount.sub_path_expr.is_empty()) {
        return;
    }
    let is_set: HashMap<&str, bool> =
        container.env.iter().map(|env| (env.name.as_str(), env.value.is_set() || env.value_from.is_some())).collect();
    let from_service = |name: &str| name.contains("_SERVICE_") || name.contains("_PORT");
    at.each("volumeMounts", &container.volume_mounts, |at, mount| {
        for name in variables(&mount.sub_path_expr) {
            match is_set.get(name) {
                Some(false) => {
                    at.key("subPathExpr").report(format!("the variable {} is empty", quote(name)), "give it a value");
                }
                None if !from_service(name) => at.key("subPathExpr").unknown_name(
                    "variable",
                    name,
                    is_set.keys().copied(),
                    "set it in this container's env",
                ),
                _ => {}
            }
        }
    });
}

/// The names in `$(NAME)` references. `$$` is an escaped dollar sign.
fn variables(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.split_once('$')?.1;
            if let Some(reference) = rest.strip_prefix('(') {
                let name;
                (name, rest) = reference.split_once(')')?;
                return Some(name);
            }
            rest = rest.strip_prefix('$').unwrap_or(rest);
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn sub_path_variables_must_be_set() {
        let mount = |expr: &str, more: &str| {
            container(&format!("volumeMounts: [{{name: work, mountPath: /w, subPathExpr: '{expr}'}}]{more}"))
        };
        accepts(&mount("$(POD)", ", env: [{name: POD, value: a}]"));
        accepts(&mount("$(POD)", ", envFrom: [{secretRef: {name: a}}]"));
        accepts(&mount("$$(POD)/$(open", ""));
        rejects(&mount("a/$(POD)", ""), "node/subpath-variable spec.containers[0].volumeMounts[0].subPathExpr");
    }

    #[test]
    fn a_misspelled_sidecar_policy_is_pointed_out() {
        let pod = spec("initContainers: [{name: dind, image: a, restartPolicy: always}]");
        let message = rejects(&pod, "node/container-restart-policy spec.initContainers[0].restartPolicy");
        assert!(message.contains("did you mean \"Always\"?"));
    }
}
