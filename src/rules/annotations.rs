//! Reads and checks runner-gate's own annotations.

use super::At;
use crate::config::RestartPolicy;
pub use crate::model::annotations::{CLEANUP, CONTAINER, DRY_RUN, IGNORE, RESTART_POLICY, RUNNER_LABEL};
use crate::model::annotations::{KEEP_LOG_TEXT, PROTECT_JOBS, TRIAL};
use crate::model::catalog::Rule;
use crate::model::pod::{Metadata, Pod};
use crate::model::text::{self, quote};

const KNOWN: [&str; 8] = [IGNORE, CONTAINER, RESTART_POLICY, CLEANUP, DRY_RUN, TRIAL, PROTECT_JOBS, KEEP_LOG_TEXT];
/// What a pool switches on with the value `true`.
const POOL_SWITCHES: [&str; 3] = [TRIAL, PROTECT_JOBS, KEEP_LOG_TEXT];

fn ignored_ids(metadata: &Metadata) -> impl Iterator<Item = &str> {
    metadata.annotation(IGNORE).unwrap_or_default().split(',').map(str::trim).filter(|id| !id.is_empty())
}

/// The rules that this pod opts out of.
pub fn ignored(metadata: &Metadata) -> Vec<Rule> {
    let mut rules: Vec<Rule> = ignored_ids(metadata).filter_map(Rule::from_id).collect();
    rules.sort();
    rules.dedup();
    rules
}

/// The restartPolicy that this pod should default to.
pub fn restart_policy(metadata: &Metadata, configured: RestartPolicy) -> RestartPolicy {
    metadata.annotation(RESTART_POLICY).and_then(RestartPolicy::from_name).unwrap_or(configured)
}

/// Checks the annotations of a pod or pod template. `at` is the pod.
pub fn on_pod(at: At<'_>, pod: &Pod) {
    each(at, &pod.metadata, |at, key, value| match key {
        IGNORE => {
            for id in ignored_ids(&pod.metadata).filter(|id| Rule::from_id(id).is_none()).take(10) {
                at.report(format!("no rule is named {}", quote(id)), text::did_you_mean(Rule::nearest(id)));
            }
        }
        RESTART_POLICY => _ = at.one_of(value, &RestartPolicy::CHOICES.map(|(name, _)| name)),
        CONTAINER if pod.spec.containers.iter().all(|container| container.name != value) => {
            at.unknown_name(
                "container",
                value,
                pod.spec.containers.iter().map(|container| container.name.as_str()),
                "name a regular container",
            );
        }
        _ if POOL_SWITCHES.contains(&key) => at.report("has no effect here", "move it to the pool's own annotations"),
        _ => {}
    });
}

/// Checks the annotations of an object whose pod template lies at `template`. `at` is the object.
pub fn on_pool(at: At<'_>, metadata: &Metadata, template: &str) {
    each(at, metadata, |at, key, _| {
        if [IGNORE, CONTAINER, RESTART_POLICY].contains(&key) {
            at.report("has no effect here", format!("move it to the pod template, {template}.metadata.annotations"));
        }
    });
}

fn each(at: At<'_>, metadata: &Metadata, visit: impl Fn(At<'_>, &str, &str)) {
    let at = at.rule(Rule::GateAnnotation);
    let at = at.key("metadata");
    let at = at.key("annotations");
    for (key, value) in metadata.annotations.iter().filter(|(key, _)| key.starts_with("runner-gate.io/")) {
        if !KNOWN.contains(&key.as_str()) {
            at.key(key).unknown_name("annotation", key, KNOWN, "remove it");
        } else if key == CLEANUP && !matches!(value.as_str(), "on" | "off") {
            at.key(key).report(format!("{} is taken as \"off\"", quote(value)), "write \"off\" or \"on\"");
        } else if POOL_SWITCHES.contains(&key.as_str()) && !matches!(value.as_str(), "true" | "false") {
            at.key(key).report(format!("{} is taken as \"false\"", quote(value)), "write \"true\" or \"false\"");
        } else {
            visit(at.key(key), key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pod;
    use crate::rules::Sink;
    use crate::rules::testing::yaml;

    #[test]
    fn a_pools_switch_must_be_on_the_pool_and_say_true_or_false() {
        let annotated = |value: &str| -> Pod {
            pod::parse(&yaml(&format!("metadata: {{annotations: {{{TRIAL}: '{value}'}}}}"))).unwrap()
        };
        let of_pool = |value| Sink::collect(|at| on_pool(at, &annotated(value).metadata, "spec.template")).len();
        assert_eq!(["true", "false", "yes"].map(of_pool), [0, 0, 1]);
        assert_eq!(Sink::collect(|at| on_pod(at, &annotated("true")))[0].message, "has no effect here");
    }
}
