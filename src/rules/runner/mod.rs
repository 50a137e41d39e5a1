//! The `runner/` rules that read a pod: it starts, but cannot work as a runner.

mod docker;
mod externals;
mod hook_file;
mod runner_container;
mod stock_image;

pub use hook_file::{HookFile, hook_file};

use self::runner_container::{Runner, runner_of};
use super::At;
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::pod::{Pod, PodSpec, RestartPolicy, image};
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

/// What keeps the runner's own container from working.
pub fn container(at: At<'_>, pod: &Pod) {
    let Some((index, container)) = runner_of(pod) else { return };
    let list = at.key("containers");
    let runner = Runner { spec_at: at, at: list.index(index), spec: &pod.spec, container };
    let is_stock = image::is_stock_runner(&container.image);
    if is_stock {
        stock_image::check(&runner);
    }
    externals::check(at, &pod.spec);
    docker::check(&runner, is_stock && stock_image::runs_stock_script(container));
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

#[cfg(test)]
mod testing {
    use crate::model::pod::{self, Pod};
    use crate::rules::Sink;
    use crate::rules::testing::{places, spec, yaml};

    /// A pod that runs GitHub's image, with these fields in the container and in the `spec`.
    pub fn runner_pod(container: &str, fields: &str) -> Pod {
        let mut pod = spec(fields);
        let runner = &mut pod["spec"]["containers"][0];
        json_patch::merge(runner, &yaml("{image: ghcr.io/actions/actions-runner, command: [/home/runner/run.sh]}"));
        json_patch::merge(runner, &yaml(&format!("{{{container}}}")));
        pod::parse(&pod).unwrap()
    }

    pub fn found(container: &str, fields: &str) -> Vec<String> {
        places(&Sink::collect(|at| super::container(at.key("spec"), &runner_pod(container, fields))))
    }
}
