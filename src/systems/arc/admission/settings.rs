//! A scale set's own settings, as far as they can be judged with no other object.

use serde_json::Value;

use super::config_url;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;

pub fn check(spec: &Value) -> Vec<Finding> {
    [url(spec), runner_counts(spec), listener_containers(&spec["listenerTemplate"])].into_iter().flatten().collect()
}

fn url(spec: &Value) -> Option<Finding> {
    let field = FieldPath::parse("spec.githubConfigUrl");
    match &spec["githubConfigUrl"] {
        Value::String(url) => config_url::check(url),
        // An object with neither setting is a base that an overlay completes.
        Value::Null => spec.get("githubConfigSecret").map(|_| {
            Finding::new(Rule::ConfigUrl, field, "is missing", "set it to your organization's or repository's URL")
                .into_warning()
        }),
        other => Some(Finding { rule: Rule::ConfigUrl, ..Finding::wrong_type(field, "a string", other) }),
    }
}

fn runner_counts(spec: &Value) -> Option<Finding> {
    let (least, most) = (spec["minRunners"].as_i64(), spec["maxRunners"].as_i64());
    let finding = |key: &str, problem: &str, fix: &str| {
        Some(Finding::new(Rule::RunnerCount, FieldPath::parse("spec").key(key), problem, fix))
    };
    match (least, most) {
        (Some(..0), _) => finding("minRunners", "is negative", "use 0 or more"),
        (_, Some(..0)) => finding("maxRunners", "is negative", "use 0 or more"),
        (Some(least), Some(most)) if least > most => finding(
            "minRunners",
            "is over maxRunners, so the listener refuses to start",
            &format!("use at most {most}, or raise maxRunners"),
        ),
        _ => None,
    }
}

/// The CRDs require `containers` in any pod `spec`. An overlay with no `spec` passes, and then ARC cannot create its listener.
fn listener_containers(overlay: &Value) -> Option<Finding> {
    let spec = &overlay["spec"];
    (overlay.is_object() && (spec.is_null() || spec.is_object()) && spec["containers"].is_null()).then(|| {
        let field = FieldPath::parse("spec.listenerTemplate.spec.containers");
        Finding::new(
            Rule::ListenerTemplate,
            field,
            "is missing, and ARC's CRD requires it",
            "set it to [{name: listener}]",
        )
    })
}
