//! Which objects the webhook would be sent.

use serde_json::Value;

use crate::config::Config;
use crate::manifest::{Node, Object, objects};
use crate::model::kind::Kind;
use crate::model::text;
use crate::rules::annotations::RUNNER_LABEL;
use crate::systems::{self, Admission};

pub enum Selection {
    Checked(Kind),
    Skipped,
    /// Skipped, although it looks like one of ours. This says why.
    NearMiss(String),
}

/// A Pod that `is_alone` in a named file is what the user wants checked, so it needs no label.
pub fn select(object: &Object, json: &Value, is_alone: bool, config: &Config) -> Selection {
    let admitted = || systems::enabled(config).flat_map(Admission::admitted).copied().chain([Kind::Pod]);
    let is_same = |kind: &Kind| {
        let is_older =
            kind.older_version().is_some_and(|older| object.api_version == format!("{}/{older}", kind.group()));
        kind.name() == object.kind && (kind.api_version() == object.api_version || is_older)
    };
    let is_runner = |template: &Value| {
        // An unquoted `true` is an error that deserves its finding.
        let label = |key: &str| template["metadata"]["labels"].get(key).map(|value| value.as_str().unwrap_or("true"));
        systems::recognise(config, label).is_some()
    };
    let is_labelled = |template: &Value| {
        let label = &template["metadata"]["labels"][RUNNER_LABEL];
        label == "true" || *label == true
    };
    match admitted().find(is_same) {
        Some(Kind::Pod) if !is_alone && !is_runner(json) => Selection::Skipped,
        Some(Kind::Job) if !is_labelled(json) && !is_labelled(&json["spec"]["template"]) => Selection::Skipped,
        Some(kind) => Selection::Checked(kind),
        None if let Some(note) = odd_kind(&object.kind) => Selection::NearMiss(note),
        None => admitted().find(|kind| resembles(object, *kind)).map_or(Selection::Skipped, |kind| {
            let (written, version) = (text::quote(&object.kind), text::quote(&object.api_version));
            Selection::NearMiss(format!(
                "skipped {written} of {version}; what is checked is {} of {}",
                kind.name(),
                kind.api_version()
            ))
        }),
    }
}

/// The objects that a Tekton `TriggerTemplate` or a KEDA `ScaledJob` makes. `None` for other kinds.
pub fn embedded(object: &Object) -> Option<Vec<Object>> {
    let root = &object.root;
    if object.is("triggers.tekton.dev", "TriggerTemplate") {
        let templates =
            ["spec.resourcetemplates", "spec.resourceTemplates"].into_iter().flat_map(|list| root.list_at(list));
        return Some(templates.flat_map(objects::unpack).flatten().collect());
    }
    let mut spec = root.at("spec.jobTargetRef").filter(|_| object.is("keda.sh", "ScaledJob"))?.clone();
    // KEDA sets a policy that a Job takes.
    if spec.at("template.spec").is_some_and(|pod| pod.is_map() && pod.get("restartPolicy").is_none()) {
        spec = spec.with_at("template.spec.restartPolicy", Node::scalar(&spec.heading(), "Never".into()));
    }
    Some(vec![Object {
        api_version: Kind::Job.api_version(),
        kind: Kind::Job.name().to_owned(),
        root: root.with_at("spec", spec),
    }])
}

/// Whether a text that cannot be read names the API group of a custom kind that is checked.
pub fn is_mentioned_in(text: &str, config: &Config) -> bool {
    let groups = systems::enabled(config).flat_map(Admission::admitted).map(|kind| kind.group());
    groups.filter(|group| group.contains('.')).any(|group| text.contains(&format!("{group}/v")))
        || text.contains(RUNNER_LABEL)
}

/// A slip in the kind or the group, another version, or the group of ARC's other generation.
fn resembles(object: &Object, kind: Kind) -> bool {
    let is_close = |written, known| text::closest(written, [known], 2).is_some();
    let group = object.group();
    let is_arc = |group: &str| group.starts_with("actions.");
    (group == kind.group() && is_close(&object.kind, kind.name()))
        || (object.kind == kind.name() && (is_close(group, kind.group()) || (is_arc(group) && is_arc(kind.group()))))
}

/// A note if no kind could have this name.
fn odd_kind(kind: &str) -> Option<String> {
    let at = kind.find(|c: char| !c.is_ascii_alphanumeric() && c != '-')?;
    Some(format!("skipped the kind {}, which holds {}", text::quote(kind), text::describe_char(kind, at)))
}
