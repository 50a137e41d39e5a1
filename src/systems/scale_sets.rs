//! ARC scale sets: AutoscalingRunnerSet, which owns an EphemeralRunnerSet, which owns EphemeralRunners, each with one pod.

use std::sync::Arc;

use serde_json::{Value, json};

use super::fingerprint;
use super::template::{append, fill, position};
use super::{Object, Ownership, PodLabel, Pool, RemovalMethod, Role, System, Template, template_root};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Owner};
use crate::store::Store;

const RUNNER_LABEL: &str = "actions-ephemeral-runner";
const WORKFLOW_LABEL: &str = "runner-pod";
/// The labels with which a listener names its scale set.
pub const POOL_LABELS: [&str; 2] = ["actions.github.com/scale-set-namespace", "actions.github.com/scale-set-name"];

pub struct ScaleSets;

impl System for ScaleSets {
    fn name(&self) -> &'static str {
        "scaleSets"
    }

    fn pod_labels(&self) -> &[PodLabel] {
        &[
            PodLabel { key: RUNNER_LABEL, value: Some("True"), role: Role::ScaleSetRunner },
            PodLabel {
                key: "app.kubernetes.io/component",
                value: Some("runner-scale-set-listener"),
                role: Role::Helper,
            },
            PodLabel { key: WORKFLOW_LABEL, value: None, role: Role::Helper },
        ]
    }

    fn admitted(&self) -> &'static [Kind] {
        &[Kind::AutoscalingRunnerSet, Kind::EphemeralRunnerSet, Kind::EphemeralRunner]
    }

    fn templates(&self, mut object: Object) -> Vec<Template> {
        let root = template_root(object.kind);
        let mut runner = Template::take(&mut object, root, Role::ScaleSetRunner);
        runner.label(RUNNER_LABEL, "True");
        if object.kind != Kind::AutoscalingRunnerSet {
            return vec![runner];
        }
        runner.findings.extend(name(&object.metadata.name, &runner.pod));
        let overlay = object.json["spec"].get("listenerTemplate").is_some();
        std::iter::once(runner).chain(overlay.then(|| listener(&mut object))).collect()
    }

    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[(Kind::AutoscalingRunnerSet, ""), (Kind::EphemeralRunnerSet, ""), (Kind::EphemeralRunner, "")]
    }

    fn describe(&self, object: &Value, owner: &mut Owner) {
        let template = FieldPath::parse(template_root(owner.meta.id.kind)).find(object).unwrap_or(&Value::Null);
        owner.template = fingerprint(&[&template["metadata"], &template["spec"]]);
        owner.overlay =
            object["spec"].get("listenerTemplate").map(|overlay| fingerprint(&[overlay])).unwrap_or_default();
        owner.meta.cleanup_off |= observed::stops_cleanup(&template["metadata"]);
        if owner.meta.id.kind != Kind::EphemeralRunner {
            return;
        }
        let status = &object["status"];
        let is_set = |key: &str| !status[key].is_null() && status[key] != 0 && status[key] != "";
        owner.busy = is_set("jobId") || is_set("jobRequestId");
        owner.unregistered = !is_set("runnerId");
        owner.note = Some((status["reason"].owned(), status["message"].message()));
        match status["phase"].text() {
            "Failed" => owner.failure = Some(format!("{}: {}", status["reason"].text(), status["message"].message())),
            "Succeeded" | "Outdated" => owner.finished = Some(owner.meta.created),
            _ => {}
        }
    }

    fn place_pod(&self, pod: &observed::Pod, role: Role, store: &Store) -> Ownership {
        if role == Role::Helper {
            let pool = helper_pool(pod, store).unwrap_or_else(|| Pool::loose(self.name(), &pod.meta));
            return Ownership {
                helper: true,
                ..Ownership::reported(pool, "listener and workflow pods are only reported")
            };
        }
        // A runner and its pod share one name, so no other pod can speak for it.
        let runner =
            store.controller(&pod.meta, Kind::EphemeralRunner).filter(|runner| runner.meta.id.name == pod.meta.id.name);
        runner
            .and_then(|runner| self.place_owner(runner, store))
            .unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    fn place_owner(&self, runner: &Arc<Owner>, store: &Store) -> Option<Ownership> {
        if runner.meta.id.kind != Kind::EphemeralRunner {
            return None;
        }
        let set = store.controller(&runner.meta, Kind::EphemeralRunnerSet);
        let top = set.map(|set| store.controller(&set.meta, Kind::AutoscalingRunnerSet).unwrap_or(set));
        let pool = top.map_or_else(|| Pool::loose(self.name(), &runner.meta), |top| Pool::of(self.name(), top));
        // With a link missing, the pool's budget and its opt-out cannot be known.
        let last = top.unwrap_or(runner);
        let broken = last.meta.id.kind != Kind::AutoscalingRunnerSet && last.meta.controller.is_some();
        Some(Ownership {
            owner: Some(Arc::clone(runner)),
            template_owner: set.cloned(),
            replacement_group: set.map(|_| String::new()),
            runner_container: Some(RUNNER),
            needs_probe: true,
            owner_is_runner: true,
            ..if broken {
                Ownership::unverified(self.name(), &runner.meta)
            } else {
                Ownership::ended(pool, RemovalMethod::DeleteOwner)
            }
        })
    }

    fn is_pool(&self, owner: &Owner) -> bool {
        match owner.meta.id.kind {
            Kind::EphemeralRunnerSet => owner.meta.controller.is_none(),
            kind => kind == Kind::AutoscalingRunnerSet,
        }
    }
}

fn helper_pool(pod: &observed::Pod, store: &Store) -> Option<Pool> {
    if let Some(runner) = pod.label(WORKFLOW_LABEL) {
        let runner = store.named(Kind::EphemeralRunner, &pod.meta.id.namespace, runner)?;
        return Some(ScaleSets.place_owner(runner, store)?.pool);
    }
    let [namespace, name] = POOL_LABELS.map(|key| pod.label(key));
    Some(Pool::of(ScaleSets.name(), store.named(Kind::AutoscalingRunnerSet, namespace?, name?)?))
}

fn name(name: &str, pod: &Value) -> Option<Finding> {
    let runner = pod["spec"]["containers"].items().iter().find(|container| container["name"] == RUNNER);
    let has_hooks =
        runner.is_some_and(|runner| position(&runner["env"], "name", "ACTIONS_RUNNER_CONTAINER_HOOKS").is_some());
    name_in_label(name).or_else(|| {
        let problem = "with a name this long, workflow pods of different runners may get the same name";
        (has_hooks && name.len() >= 40).then(|| {
            Finding::new(Rule::WorkflowPodName, FieldPath::parse("metadata.name"), problem, "use at most 39 characters")
        })
    })
}

/// For a pool whose name ARC puts into a label.
pub fn name_in_label(name: &str) -> Option<Finding> {
    let problem = || format!("has {} characters, and ARC puts it into a label", name.len());
    (name.len() > 63)
        .then(|| Finding::new(Rule::NameTooLong, FieldPath::parse("metadata.name"), problem(), "use at most 63"))
}

/// The listener's pod: the user's overlay, completed with what ARC supplies. That goes last, so positions stay the user's.
fn listener(object: &mut Object) -> Template {
    const ROOT: &str = "spec.listenerTemplate";
    const VOLUME: &str = "listener-config";
    const MOUNT: &str = "/etc/gha-listener";
    // The listener runs in the controller's namespace, which is not known here.
    let mut template = Template { triable: false, ..Template::take(object, ROOT, Role::Helper) };
    let at = FieldPath::parse(ROOT).key("spec");
    let Some(spec) = template.pod.get_mut("spec").filter(|spec| spec.is_object()) else { return template };
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|key, _| !matches!(key.as_str(), "serviceAccountName" | "serviceAccount" | "resources"));
    }
    fill(spec, "restartPolicy", "Never".into());
    match position(&spec["volumes"], "name", VOLUME) {
        Some(index) => {
            template.findings.push(collision(at.key("volumes").index(index).key("name"), "a volume named", VOLUME));
        }
        None => append(spec, "volumes", json!({"name": VOLUME})),
    }
    if position(&spec["containers"], "name", "listener").is_none() {
        append(spec, "containers", json!({"name": "listener"}));
    }
    for (index, container) in spec["containers"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, container)| container["name"] == "listener")
    {
        fill(container, "image", "listener".into());
        if let Some(mount) = position(&container["volumeMounts"], "mountPath", MOUNT) {
            let field = at.key("containers").index(index).key("volumeMounts").index(mount).key("mountPath");
            template.findings.push(collision(field, "a mount at", MOUNT));
        }
    }
    template
}

/// The finding for something that ARC adds a second time.
pub fn collision(field: FieldPath, what: &str, name: &str) -> Finding {
    Finding::new(
        Rule::Collision,
        field,
        format!("ARC adds {what} {} itself", crate::model::text::quote(name)),
        "remove or change this one",
    )
}
