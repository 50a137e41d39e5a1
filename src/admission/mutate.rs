//! Defaulting of `restartPolicy`, as a JSON Patch against the raw object.

use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Size;
use super::review::{Object, Operation, Review, parse_object};
use crate::config::{Config, RestartPolicy};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::pod::{self, Metadata, Pod};
use crate::rules::annotations;
use crate::systems::{self, Defaulting};

#[derive(Debug)]
pub struct Mutation {
    pub patch: Value,
    /// Set when `Always` was replaced.
    pub warning: Option<Finding>,
}

/// Whether the pod's controller is one that only works with `Always`.
pub fn must_restart(metadata: &Metadata) -> bool {
    metadata.controller().is_some_and(|owner| {
        matches!(owner.kind.as_str(), "ReplicaSet" | "StatefulSet" | "DaemonSet" | "ReplicationController")
    })
}

/// The policy that this runner pod should get in place of an unset one or `Always`.
pub fn new_policy(pod: &Pod, config: &Config) -> Option<RestartPolicy> {
    let wanted = annotations::restart_policy(&pod.metadata, config.restart_policy);
    // `Never` would make a pod invalid that asks to be restarted on a resize.
    let resizes = || {
        pod.spec
            .all_containers()
            .flat_map(|container| &container.resize_policy)
            .any(|policy| policy.restart_policy == "RestartContainer")
    };
    let open = matches!(pod.spec.restart_policy.as_str(), "" | "Always") && !must_restart(&pod.metadata);
    (open && wanted != RestartPolicy::Always && !(wanted == RestartPolicy::Never && resizes())).then_some(wanted)
}

/// `None` if nothing is to change. Whatever does not parse is left alone, for validation to report.
pub fn mutate(review: &Review<'_>, config: &Config) -> Option<Mutation> {
    let kind = review.in_scope(config)?;
    let root = FieldPath::parse(systems::template_root(kind));
    let (pod, wanted) = match review.object.as_ref()? {
        Object::Pod(pod) => runner_pod(Arc::clone(pod), config)?,
        Object::Text(raw) if Size::of(raw.get().as_bytes()).is_too_large(kind, config) => return None,
        Object::Text(raw) if kind == Kind::Pod => runner_pod(parse_pod(parse_object(raw.get())?)?, config)?,
        Object::Text(raw) => runner_template(review, raw.get(), kind, &root, config)?,
    };
    let replaced = pod.spec.restart_policy == "Always";
    let field = root.key("spec").key("restartPolicy");
    let level = config.rules.get(&Rule::RestartPolicy).copied().unwrap_or(Some(Severity::Warning));
    let warns = replaced && level.is_some() && !annotations::ignored(&pod.metadata).contains(&Rule::RestartPolicy);
    // `add` also replaces, so one operation fits an absent, null, empty or set field.
    let patch =
        json!([{"op": "add", "path": format!("/{}", field.to_string().replace('.', "/")), "value": wanted.name()}]);
    let problem = format!("was Always or unset, and is now {}", wanted.name());
    Some(Mutation {
        patch,
        warning: warns.then(|| Finding::new(Rule::RestartPolicy, field, problem, "set it yourself")),
    })
}

fn parse_pod(mut json: Value) -> Option<Arc<Pod>> {
    pod::drop_nulls(&mut json);
    // A patch must apply, so the field's parent has to be there.
    json.get("spec").filter(|spec| spec.is_object())?;
    pod::parse(&json).ok()
}

fn runner_pod(pod: Arc<Pod>, config: &Config) -> Option<(Arc<Pod>, RestartPolicy)> {
    systems::recognise(config, |key| pod.metadata.label(key)).filter(|(_, label)| label.role.has_own_policy())?;
    let wanted = new_policy(&pod, config)
        .filter(|_| pod.metadata.namespace.is_empty() || config.covers(&pod.metadata.namespace))?;
    Some((pod, wanted))
}

fn runner_template(
    review: &Review<'_>,
    text: &str,
    kind: Kind,
    root: &FieldPath,
    config: &Config,
) -> Option<(Arc<Pod>, RestartPolicy)> {
    systems::admitting_kind(config, kind).find_map(|system| system.defaulting(kind))?;
    let object = parse_object(text)?;
    let system = systems::admitting(config, kind, &object)?;
    let (metadata, template) = (&object["metadata"], root.find(&object)?);
    let covered = metadata["namespace"].as_str().is_none_or(|namespace| config.covers(namespace));
    if !covered || !metadata["deletionTimestamp"].is_null() {
        return None;
    }
    let pod = parse_pod(template.clone())?;
    let applies = match system.defaulting(kind)? {
        Defaulting::WhenUnset => pod.spec.restart_policy.is_empty(),
        Defaulting::OnCreate => review.operation == Operation::Create,
    };
    if !applies {
        return None;
    }
    let configured = new_policy(&pod, config)?;
    let wanted = system.required_policy(&object).unwrap_or(configured);
    if review.operation == Operation::Update {
        // A changed template starts a roll-out, so only one that changes anyway is touched. A controller's updates
        // rewrite the template with empty fields added, which is no change.
        let new = systems::fingerprint(&[template]);
        drop(object);
        let old = parse_object(
            review.old_object.map(RawValue::get).filter(|old| !Size::of(old.as_bytes()).is_too_large(kind, config))?,
        )?;
        if systems::fingerprint(&[root.find(&old).unwrap_or(&Value::Null)]) == new {
            return None;
        }
    }
    Some((pod, wanted))
}
