//! The `runner/` rules that read a pod: it starts, but cannot work as a runner.

use super::At;
use crate::config::RestartPolicy;
pub use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::pod::{PodSpec, image};
use crate::model::text::quote;

/// Env entries that ARC appends to a scale set's runner container.
const ARC_ENV: [&str; 3] = [
    "ACTIONS_RUNNER_INPUT_JITCONFIG",
    "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT",
    "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE",
];

/// For a scale set's runner. `at` is the pod's `spec`, here and below.
pub fn arc_container(at: At<'_>, spec: &PodSpec) {
    if spec.containers.is_empty() || spec.containers.iter().any(|container| container.name == RUNNER) {
        return;
    }
    let names = || spec.containers.iter().map(|container| container.name.as_str());
    let fix =
        match crate::model::text::nearest(RUNNER, names()).or(names().next().filter(|_| spec.containers.len() == 1)) {
            Some(name) => format!("rename {}; ARC waits for that name forever", quote(name)),
            None => "rename the runner's container; ARC waits for that name forever".to_owned(),
        };
    at.rule(Rule::RunnerContainer).key("containers").report("no container is named \"runner\"", fix);
}

/// For a template to which ARC has not yet added its own env.
pub fn reserved_env(at: At<'_>, spec: &PodSpec) {
    at.rule(Rule::ReservedEnv).each("containers", &spec.containers, |at, container| {
        at.each("env", &container.env, |at, variable| {
            if container.name == RUNNER && ARC_ENV.contains(&variable.name.as_str()) {
                at.key("name").report(format!("ARC overrides {}", variable.name), "remove the entry");
            }
        });
    });
}

pub fn command(at: At<'_>, spec: &PodSpec, runner: &str) {
    at.rule(Rule::Command).each("containers", &spec.containers, |at, container| {
        if container.name == runner
            && container.command.is_empty()
            && container.args.is_empty()
            && image::is_stock_runner(&container.image)
        {
            at.key("command")
                .report("this image exits at once without a command", "set it to [\"/home/runner/run.sh\"]");
        }
    });
}

pub fn restart_policy(at: At<'_>, spec: &PodSpec, wanted: RestartPolicy) {
    let problem = match RestartPolicy::from_name(&spec.restart_policy) {
        _ if wanted == RestartPolicy::Always => return,
        Some(RestartPolicy::Always) => "Always restarts a finished runner with a spent token",
        Some(RestartPolicy::OnFailure) if wanted == RestartPolicy::Never => {
            "OnFailure can leave a finished runner NotReady"
        }
        _ => return,
    };
    at.rule(Rule::RestartPolicy).key("restartPolicy").report(problem, format!("use {}", wanted.name()));
}
