//! What goes wrong with a scale set that was once right: its runner ages, and its labels are edited.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::config_url;
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::pod::image;
use crate::model::runner_version::{RunnerVersion, WARN_FROM_DAYS};
use crate::systems::template::position;

const LABELS: &str = "runnerScaleSetLabels";

/// `pod` is the runner's template. GitHub Enterprise Server has a minimum version of its own, which may be older.
pub fn runner_age(spec: &Value, pod: &Value, now: Option<Timestamp>) -> Option<Finding> {
    let containers = &pod["spec"]["containers"];
    let index = position(containers, "name", RUNNER)?;
    let minor = image::stock_runner_release(containers[index]["image"].text())?;
    let version = RunnerVersion { minor, patch: 0 };
    let (days, qualifier) = match now {
        None => (version.least_age_days(), "at least "),
        Some(now) => (version.age_days(now), if version.has_known_date() { "" } else { "about " }),
    };
    (days >= WARN_FROM_DAYS && config_url::is_hosted(spec["githubConfigUrl"].text())).then(|| {
        Finding::new(
            Rule::RunnerVersion,
            FieldPath::parse("spec.template.spec.containers").index(index).key("image"),
            format!("runner 2.{minor} is {qualifier}{days} days old, and GitHub refuses a version after 3 to 4 months"),
            "use the newest release, and keep it up to date",
        )
    })
}

/// ARC sends the labels when it registers the scale set, and never again. GitHub ignores their order and case.
pub fn edited_labels(old_spec: &Value, new_spec: &Value) -> Option<Finding> {
    let labels = |spec: &Value| -> BTreeSet<String> {
        spec[LABELS].items().iter().map(|label| label.text().to_lowercase()).collect()
    };
    (labels(old_spec) != labels(new_spec)).then(|| {
        Finding::new(
            Rule::ScaleSetLabels,
            FieldPath::parse("spec").key(LABELS),
            "once a scale set is registered, a change of its scaleSetLabels never reaches GitHub",
            "uninstall the scale set and install it again",
        )
    })
}
