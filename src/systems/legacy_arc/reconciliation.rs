//! Legacy ARC: who owns what, and how a runner is ended.

use super::LegacyArc;
use crate::model::annotations::RUNNER;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{self, Owner};
use crate::store::Store;
use crate::systems::fingerprint;
use crate::systems::{Ownership, Pool, RemovalMethod, Role};
use crate::systems::{Reconciliation, System};
use serde_json::Value;
use std::sync::Arc;

impl Reconciliation for LegacyArc {
    fn watched(&self) -> &'static [(Kind, &'static str)] {
        &[
            (Kind::RunnerDeployment, ""),
            (Kind::RunnerReplicaSet, ""),
            (Kind::Runner, ""),
            (Kind::RunnerSet, ""),
            (Kind::StatefulSet, "runner-template-hash"),
        ]
    }

    fn describe(&self, object: &Value, owner: &mut Owner) {
        let (spec, status) = (&object["spec"], &object["status"]);
        match owner.meta.id.kind {
            Kind::Runner => {
                owner.template = fingerprint(&[spec]);
                owner.busy = !status["workflow"]["runID"].text().is_empty() && status["phase"] == "Running";
                owner.unregistered = status["registration"]["token"].text().is_empty();
                owner.note = Some((status["reason"].owned(), status["message"].message()));
            }
            Kind::StatefulSet => {}
            // Scaling changes the spec too, and must not pass for a new template.
            _ => {
                let settings = spec
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| !matches!(key.as_str(), "replicas" | "effectiveTime"));
                owner.template = fingerprint(&[&settings.map(|(key, value)| (key.clone(), value.clone())).collect()]);
            }
        }
    }

    fn place_pod(&self, pod: &observed::Pod, _role: Role, store: &Store) -> Ownership {
        let name = pod.meta.id.name.as_str();
        let runner = store.controller(&pod.meta, Kind::Runner).filter(|runner| runner.meta.id.name == name);
        let set = || {
            store
                .controller(&pod.meta, Kind::StatefulSet)
                .filter(|set| name.strip_suffix("-0") == Some(&set.meta.id.name))
        };
        runner
            .or_else(set)
            .and_then(|owner| self.place_owner(owner, store))
            .unwrap_or_else(|| Ownership::unverified(self.name(), &pod.meta))
    }

    fn place_owner(&self, owner: &Arc<Owner>, store: &Store) -> Option<Ownership> {
        let top = match owner.meta.id.kind {
            Kind::StatefulSet => Some(store.controller(&owner.meta, Kind::RunnerSet)?),
            Kind::Runner => store
                .controller(&owner.meta, Kind::RunnerReplicaSet)
                .map(|set| store.controller(&set.meta, Kind::RunnerDeployment).unwrap_or(set)),
            _ => return None,
        };
        let placement = match top {
            Some(top) if self.is_pool(top) => Ownership {
                replacement_group: Some(String::new()),
                ..Ownership::ended(Pool::of(self.name(), top), RemovalMethod::DeletePod)
            },
            None if owner.meta.controller.is_none() => Ownership::reported(
                Pool::loose(self.name(), &owner.meta),
                "ARC would delete this hand-written Runner with its pod",
            ),
            _ => Ownership::unverified(self.name(), &owner.meta),
        };
        Some(Ownership {
            owner: Some(Arc::clone(owner)),
            runner_container: Some(RUNNER),
            ends_finished: true,
            needs_probe: owner.meta.id.kind == Kind::Runner,
            ..placement
        })
    }

    fn is_pool(&self, owner: &Owner) -> bool {
        match owner.meta.id.kind {
            Kind::RunnerReplicaSet => owner.meta.controller.is_none(),
            kind => matches!(kind, Kind::RunnerDeployment | Kind::RunnerSet),
        }
    }
}
