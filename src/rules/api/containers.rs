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
        image(at.rule(Rule::Image), container, spec);
        policies(at.rule(Rule::ContainerPolicy), container, spec);
    });
    at.each("containers", &spec.containers, |at, container| restart_policy(at, container, false));
    at.each("initContainers", &spec.init_containers, |at, container| {
        restart_policy(at, container, true);
        init_container(at, container);
    });
}

fn image(at: At<'_>, container: &Container, spec: &PodSpec) {
    let image = container.image.as_str();
    if image.is_empty() {
        // An overlay whose container has a misspelt name adds a second container, which has no image.
        let others = spec.all_containers().filter(|other| !other.image.is_empty() && other.name != container.name);
        match at.nearest(&container.name, others.map(|other| other.name.as_str())) {
            Some(meant) => at.key("image").report(
                "is missing",
                format!("set it, or correct the container's name: {}", text::did_you_mean(meant)),
            ),
            None => _ = at.key("image").required(image, "the image to run"),
        }
    } else if image.trim().len() != image.len() {
        let offset = if image.starts_with(char::is_whitespace) { 0 } else { image.trim_end().len() };
        let problem = format!("{} holds {}", text::quote(image), text::describe_char(image, offset));
        at.key("image").report_with(problem, "remove it", Some(image.trim().to_owned()));
    }
}

/// A container's own `restartPolicy` and its rules. Kubernetes 1.34 drops what it cannot use.
fn restart_policy(at: At<'_>, container: &Container, is_init: bool) {
    // With no version, `node/container-restart-policy` speaks for all of them.
    let (at, Some(_)) = (at.rule(Rule::ContainerPolicy), at.version()) else { return };
    let is_sidecar = is_init && container.is_sidecar();
    if container.restart_policy.is_some() && !is_sidecar {
        at.until(33).key("restartPolicy").report("only Always on an init container is allowed", "remove it");
    }
    let at = at.since(35);
    at.choice("restartPolicy", container.restart_policy.as_ref(), &["Always", "OnFailure", "Never"]);
    let rules = &container.restart_policy_rules;
    if !rules.is_empty() && container.restart_policy.is_none() {
        at.key("restartPolicy").report("is missing", "set it; restartPolicyRules need it");
    } else if !rules.is_empty() && is_sidecar {
        at.until(35).key("restartPolicyRules").report("a sidecar cannot have restart rules", "remove them");
    } else if rules.len() > 20 {
        at.key("restartPolicyRules").report("has more than 20 entries", "remove some");
    }
    at.each("restartPolicyRules", rules, |at, rule| {
        let action = if rule.action == "RestartAllContainers" { at.until(35) } else { at };
        action.key("action").one_of(&rule.action, &["Restart"]);
        let operator = rule.exit_codes.as_ref().map_or("", |codes| &codes.operator);
        at.key("exitCodes").key("operator").one_of(operator, &["In", "NotIn"]);
    });
}

fn policies(at: At<'_>, container: &Container, spec: &PodSpec) {
    at.key("imagePullPolicy").one_of(&container.image_pull_policy, &["", "Always", "IfNotPresent", "Never"]);
    at.key("terminationMessagePolicy")
        .one_of(&container.termination_message_policy, &["", "File", "FallbackToLogsOnError"]);
    if container.resize_policy.is_empty() {
        return;
    }
    let mut resources = HashSet::new();
    at.since(33).each("resizePolicy", &container.resize_policy, |at, policy| {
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
    if container.is_sidecar() {
        return;
    }
    at.rule(Rule::ContainerPolicy).since(36).each("resizePolicy", &container.resize_policy, |at, policy| {
        if policy.restart_policy == "RestartContainer" {
            at.key("restartPolicy").report("a plain init container cannot be restarted", "use NotRequired");
        }
    });
    // From 1.33 on, `stopSignal` is dropped and takes a lifecycle that has nothing else with it.
    let is_kept = |own: &Lifecycle| own.stop_signal.is_none() || own.post_start.is_some() || own.pre_stop.is_some();
    let hooks = container.lifecycle.as_deref().map(|own| (if is_kept(own) { at } else { at.until(32) }, "lifecycle"));
    for (at, key) in container.probes().map(|(key, _)| (at, key)).chain(hooks) {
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
    fn a_container_with_no_image_may_be_a_misspelt_overlay() {
        let pod = spec("containers: [{name: runner, image: a}, {name: runer}]");
        assert!(rejects(&pod, "api/image spec.containers[1].image").contains("did you mean \"runner\"?"));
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
