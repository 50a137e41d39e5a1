//! ARC scale sets: who owns what, and how a runner is ended.

use super::{POOL_LABELS, ScaleSets, WORKFLOW_LABEL};
use crate::model::annotations::RUNNER;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Owner};
use crate::store::Store;
use crate::systems::fingerprint;
use crate::systems::{Ownership, Pool, RemovalMethod, Role, template_root};
use crate::systems::{Reconciliation, System};
use serde_json::Value;
use std::sync::Arc;

impl Reconciliation for ScaleSets {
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
