//! Containers' names, images and policies.

use ahash::{HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{Container, Lifecycle, PodSpec, Syntax};
use crate::model::text;
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    if spec.containers.is_empty() {
        at.rule(Rule::Containers).key("containers").report("the pod has no containers", "add one");
    }
    if !spec.ephemeral_containers.is_empty() {
        at.rule(Rule::Containers)
            .key("ephemeralContainers")
            .report("a pod cannot be created with ephemeral containers", "remove them");
    }
    let mut names = HashSet::new();
    each_container(at, spec, |at, container| {
        let name = at.key("name").rule(Rule::ContainerName);
        if name.syntax(&container.name, Syntax::DnsLabel) {
            name.unique(names.insert(&container.name), &container.name);
        }
        image(at.key("image").rule(Rule::Image), &container.image);
        policies(at.rule(Rule::ContainerPolicy), container, spec);
    });
    at.each("initContainers", &spec.init_containers, init_container);
}

fn image(at: At<'_>, image: &str) {
    if at.required(image, "the image to run") && image.trim().len() != image.len() {
        let offset = if image.starts_with(char::is_whitespace) { 0 } else { image.trim_end().len() };
        at.report(format!("{} holds {}", text::quote(image), text::describe_char(image, offset)), "remove it");
    }
}

fn policies(at: At<'_>, container: &Container, spec: &PodSpec) {
    at.key("imagePullPolicy").one_of(&container.image_pull_policy, &["", "Always", "IfNotPresent", "Never"]);
    at.key("terminationMessagePolicy")
        .one_of(&container.termination_message_policy, &["", "File", "FallbackToLogsOnError"]);
    let mut resources = HashSet::new();
    at.each("resizePolicy", &container.resize_policy, |at, policy| {
        if at.key("resourceName").one_of(&policy.resource_name, &["cpu", "memory"]) {
            at.key("resourceName").unique(resources.insert(&policy.resource_name), &policy.resource_name);
        }
        at.key("restartPolicy").one_of(&policy.restart_policy, &["NotRequired", "RestartContainer"]);
        if policy.restart_policy == "RestartContainer" && spec.restart_policy == "Never" {
            at.key("restartPolicy")
                .report("a pod with restartPolicy Never cannot restart a container", "use NotRequired");
        }
    });
}

fn init_container(at: At<'_>, container: &Container) {
    // Any other value of restartPolicy is dropped.
    if container.is_sidecar() {
        return;
    }
    // `stopSignal` is dropped too, and takes a lifecycle that has nothing else with it.
    let is_kept = |own: &&Lifecycle| own.stop_signal.is_none() || own.post_start.is_some() || own.pre_stop.is_some();
    let hooks = container.lifecycle.as_deref().filter(is_kept).map(|_| "lifecycle");
    for key in container.probes().map(|(key, _)| key).chain(hooks) {
        at.rule(Rule::InitContainer).key(key).report(
            "a plain init container cannot have this",
            "remove it, or make a sidecar with restartPolicy: Always",
        );
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn names_are_unique_across_both_lists() {
        rejects(&spec("initContainers: [{name: runner, image: a}]"), "api/container-name spec.initContainers[0].name");
        rejects(&spec("ephemeralContainers: [{name: a, image: a}]"), "api/containers spec.ephemeralContainers");
        rejects(&spec("containers: []"), "api/containers spec.containers");
    }

    #[test]
    fn only_sidecars_have_probes() {
        let init = |more| {
            spec(&format!("initContainers: [{{name: a, image: a, startupProbe: {{exec: {{command: [a]}}}}{more}}}]"))
        };
        accepts(&init(", restartPolicy: Always"));
        accepts(&spec("initContainers: [{name: a, image: a, lifecycle: {stopSignal: SIGINT}}]"));
        rejects(&init(""), "api/init-container spec.initContainers[0].startupProbe");
    }

    #[test]
    fn messages_show_the_slip() {
        assert!(
            rejects(&container("image: 'runner:1 '"), "api/image spec.containers[0].image")
                .contains("a trailing space")
        );
        let message =
            rejects(&container("imagePullPolicy: always"), "api/container-policy spec.containers[0].imagePullPolicy");
        assert!(message.contains("did you mean \"Always\"?"));
    }
}
