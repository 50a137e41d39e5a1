//! Legacy ARC: who owns what, and how a runner is ended.

use std::sync::Arc;

use serde_json::Value;

use super::{LegacyArc, outline};
use crate::model::annotations::RUNNER;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::logs::LogFacts;
use crate::model::observed::{self, Job, Owner, Pod, Uid};
use crate::systems::reconciliation::place_orphan;
use crate::systems::{
    Duty, Exits, Objects, Ownership, Pool, PoolOutline, Reconciliation, RemovalMethod, Role, System, Watched,
    fingerprint, read_runner_log,
};

/// The labels that name a pod's pool, and in the same order the kinds that they name.
const POOL_LABELS: [&str; 2] = ["runner-deployment-name", "runnerset-name"];
const POOL_KINDS: [Kind; 2] = [Kind::RunnerDeployment, Kind::RunnerSet];

impl Reconciliation for LegacyArc {
    fn watched(&self) -> &[Watched] {
        const {
            &[
                Watched::pools(Kind::RunnerDeployment),
                Watched::all(Kind::RunnerReplicaSet),
                Watched::all(Kind::Runner).sharing_name_with_pod(),
                Watched::pools(Kind::RunnerSet),
                Watched::labelled(Kind::StatefulSet, "runner-template-hash"),
            ]
        }
    }

    fn link_labels(&self) -> &'static [&'static str] {
        &POOL_LABELS
    }

    fn describe(&self, object: &Value, owner: &mut Owner) {
        let (spec, status) = (&object["spec"], &object["status"]);
        match owner.meta.id.kind {
            Kind::Runner => {
                owner.template = fingerprint(&[spec]).into();
                if status["phase"] == "Running" {
                    owner.job = read_job(&status["workflow"]).map(Arc::new);
                }
                owner.unregistered = status["registration"]["token"].text().is_empty();
                owner.read_note(&status["reason"].message(), &status["message"].message());
            }
            Kind::StatefulSet => {}
            // Scaling changes the spec too, and must not pass for a new template.
            _ => {
                let settings = spec
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| !matches!(key.as_str(), "replicas" | "effectiveTime"));
                let settings = settings.map(|(key, value)| (key.clone(), value.clone())).collect();
                owner.template = fingerprint(&[&settings]).into();
                owner.details = Some(Arc::new(outline::read_scale(spec)));
            }
        }
    }

    fn describe_pod(&self, object: &Value, pod: &mut Pod) {
        pod.meta.deregisters |= observed::has_finalizer(object, "actions.summerwind.dev/runner-pod");
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        let name = pod.meta.id.name.as_str();
        let runner = objects.controller(&pod.meta, Kind::Runner).filter(|runner| runner.meta.id.name == name);
        let set = || {
            objects
                .controller(&pod.meta, Kind::StatefulSet)
                .filter(|set| name.strip_suffix("-0") == Some(&set.meta.id.name))
        };
        runner.or_else(set).and_then(|owner| self.place_owner(owner, objects)).unwrap_or_else(|| {
            let named = |(key, kind)| objects.named(kind, &pod.meta.id.namespace, pod.label(key)?);
            let pool = POOL_LABELS.into_iter().zip(POOL_KINDS).find_map(named).map(Pool::of);
            Ownership { exits: Exits::AfterUnknownJob, ..place_orphan(self.name(), pod, pool) }
        })
    }

    fn place_owner(&self, owner: &Arc<Owner>, objects: &dyn Objects) -> Option<Ownership> {
        let (top, replica_set) = match owner.meta.id.kind {
            Kind::StatefulSet => (Some(objects.controller(&owner.meta, Kind::RunnerSet)?), None),
            Kind::Runner => {
                let set = objects.controller(&owner.meta, Kind::RunnerReplicaSet);
                (set.map(|set| self.parent(set, objects).unwrap_or(set)), set)
            }
            _ => return None,
        };
        // A StatefulSet would bring its deleted pod back, after ARC had added a second StatefulSet in its place.
        let removal =
            if owner.meta.id.kind == Kind::StatefulSet { RemovalMethod::DeleteOwner } else { RemovalMethod::DeletePod };
        let placement = match top {
            Some(top) if self.is_pool(top) => {
                Ownership { replacement_group: Some(Uid::default()), ..Ownership::ended(Pool::of(top), removal) }
            }
            None if owner.meta.controller.is_none() => Ownership::reported(
                Pool::loose(self.name(), &owner.meta),
                "ARC would delete this hand-written Runner with its pod",
            ),
            _ => Ownership::unverified(self.name(), &owner.meta),
        };
        Some(Ownership {
            owner: Some(Arc::clone(owner)),
            template_owner: replica_set.cloned(),
            runner_container: Some(RUNNER),
            exits: Exits::AfterUnknownJob,
            ends_finished: true,
            needs_dry_run: owner.meta.id.kind == Kind::Runner,
            ..placement
        })
    }

    fn is_pool(&self, owner: &Owner) -> bool {
        match owner.meta.id.kind {
            Kind::RunnerReplicaSet => owner.meta.controller.is_none(),
            kind => matches!(kind, Kind::RunnerDeployment | Kind::RunnerSet),
        }
    }

    fn parent<'a>(&self, owner: &Owner, objects: &'a dyn Objects) -> Option<&'a Arc<Owner>> {
        objects.controller(&owner.meta, Kind::RunnerDeployment)
    }

    fn outline(&self, pool: &Arc<Owner>, owners: &[&Arc<Owner>]) -> PoolOutline {
        outline::outline(pool, owners)
    }

    fn read_log(&self, _duty: Duty, log: &str) -> LogFacts {
        read_runner_log(log)
    }
}

/// The runner's job hooks write this, where ARC's `runner.statusUpdateHook` is on.
fn read_job(workflow: &Value) -> Option<Job> {
    let [name, repository, title] = ["job", "repository", "name"].map(|key| Job::field(&workflow[key]));
    let run = workflow["runID"].text();
    (!run.is_empty()).then(|| Job { name, repository, workflow: title, run: run.parse().ok(), ..Job::default() })
}
