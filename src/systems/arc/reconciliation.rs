//! ARC scale sets: what their objects say, who owns what, and how a runner is ended.

use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value;

use super::details::{self, Listener, ReleaseObject};
use super::{POOL_LABELS, ScaleSets, WORKFLOW_LABEL, logs, outline};
use crate::model::annotations::RUNNER;
use crate::model::kind::Kind;
use crate::model::logs::LogFacts;
use crate::model::observed::{Owner, Pod, Uid};
use crate::systems::reconciliation::place_orphan;
use crate::systems::{
    Duty, Exits, Objects, Ownership, Pool, PoolOutline, Reconciliation, RemovalMethod, Role, System, Watched,
};

impl Reconciliation for ScaleSets {
    fn watched(&self) -> &[Watched] {
        const {
            &[
                Watched::pools(Kind::AutoscalingRunnerSet),
                Watched::all(Kind::EphemeralRunnerSet),
                Watched::all(Kind::EphemeralRunner).sharing_name_with_pod(),
                Watched::all(Kind::AutoscalingListener).optional(),
                Watched::labelled(Kind::ServiceAccount, POOL_LABELS[1]).optional(),
                Watched::labelled(Kind::RoleBinding, POOL_LABELS[1]).optional(),
            ]
        }
    }

    fn link_labels(&self) -> &'static [&'static str] {
        &POOL_LABELS
    }

    fn describe(&self, object: &Value, owner: &mut Owner) {
        details::describe(object, owner);
    }

    fn listeners(&self, namespace: &str) -> Vec<(Kind, String)> {
        let served =
            if namespace.is_empty() { POOL_LABELS[0].to_owned() } else { format!("{}={namespace}", POOL_LABELS[0]) };
        let labels = self.pod_labels().iter().filter(|label| label.role == Role::Helper && label.value.is_some());
        let pods = labels.map(|label| (Kind::Pod, format!("{},{served}", label.selector())));
        pods.chain([(Kind::AutoscalingListener, served.clone())]).collect()
    }

    fn place_pod(&self, pod: &Pod, role: Role, objects: &dyn Objects) -> Ownership {
        if role == Role::Helper {
            return self.place_helper(pod, objects);
        }
        // A runner and its pod share one name, so no other pod can speak for it.
        let runner = objects
            .controller(&pod.meta, Kind::EphemeralRunner)
            .filter(|runner| runner.meta.id.name == pod.meta.id.name);
        let placed = runner.and_then(|runner| self.place_owner(runner, objects));
        placed.unwrap_or_else(|| place_orphan(self.name(), pod, labelled_pool(pod, objects)))
    }

    fn place_owner(&self, runner: &Arc<Owner>, objects: &dyn Objects) -> Option<Ownership> {
        if runner.meta.id.kind != Kind::EphemeralRunner {
            return None;
        }
        let set = objects.controller(&runner.meta, Kind::EphemeralRunnerSet);
        let top = set.map(|set| self.parent(set, objects).unwrap_or(set));
        // With a link missing, the pool's budget and its opt-out cannot be known.
        let last = top.unwrap_or(runner);
        let placed = if last.meta.id.kind != Kind::AutoscalingRunnerSet && last.meta.controller.is_some() {
            Ownership::unverified(self.name(), &runner.meta)
        } else {
            let pool = top.map_or_else(|| Pool::loose(self.name(), &runner.meta), Pool::of);
            Ownership::ended(pool, RemovalMethod::DeleteOwner)
        };
        Some(Ownership {
            owner: Some(Arc::clone(runner)),
            template_owner: set.cloned(),
            replacement_group: set.map(|_| Uid::default()),
            runner_container: Some(RUNNER),
            exits: Exits::AfterKnownJob,
            needs_dry_run: true,
            owner_is_runner: true,
            ..placed
        })
    }

    fn is_pool(&self, owner: &Owner) -> bool {
        match owner.meta.id.kind {
            Kind::EphemeralRunnerSet => owner.meta.controller.is_none(),
            kind => kind == Kind::AutoscalingRunnerSet,
        }
    }

    fn has_plain_name(&self, kind: Kind) -> bool {
        kind == Kind::AutoscalingRunnerSet
    }

    fn parent<'a>(&self, owner: &Owner, objects: &'a dyn Objects) -> Option<&'a Arc<Owner>> {
        if let Some(listener) = owner.details::<Listener>() {
            return objects.named(Kind::AutoscalingRunnerSet, &listener.pool_namespace, &listener.pool_name);
        }
        match owner.details::<ReleaseObject>() {
            Some(object) => {
                objects.named(Kind::AutoscalingRunnerSet, &owner.meta.id.namespace, &object_name(&object.label))
            }
            None => objects.controller(&owner.meta, Kind::AutoscalingRunnerSet),
        }
    }

    fn refusal_in<'a>(&self, failure: &'a str) -> Option<&'a str> {
        failure.strip_prefix("InvalidPod: ")
    }

    fn outline(&self, pool: &Arc<Owner>, owners: &[&Arc<Owner>]) -> PoolOutline {
        outline::outline(pool, owners)
    }

    fn read_log(&self, duty: Duty, log: &str) -> LogFacts {
        if duty == Duty::Listener { logs::read_listener_log(log) } else { logs::read_runner_log(log) }
    }
}

impl ScaleSets {
    fn place_helper(&self, pod: &Pod, objects: &dyn Objects) -> Ownership {
        let (duty, pool, runner) = match pod.label(WORKFLOW_LABEL) {
            Some(runner) => {
                let runner = objects.named(Kind::EphemeralRunner, &pod.meta.id.namespace, runner);
                let placed = runner.and_then(|runner| self.place_owner(runner, objects));
                (Duty::JobHelper, placed.filter(|placed| !placed.provisional).map(|placed| placed.pool), runner)
            }
            None => (Duty::Listener, labelled_pool(pod, objects), None),
        };
        let provisional = pool.is_none();
        let pool = pool.unwrap_or_else(|| Pool::loose(self.name(), &pod.meta));
        Ownership {
            provisional,
            duty,
            part_of: runner.cloned(),
            is_one_job: runner.is_some(),
            runner_container: (duty == Duty::Listener).then_some("listener"),
            ..Ownership::reported(pool, "listener and workflow pods are only reported")
        }
    }
}

fn labelled_pool(pod: &Pod, objects: &dyn Objects) -> Option<Pool> {
    let [namespace, name] = POOL_LABELS.map(|key| pod.label(key));
    objects.named(Kind::AutoscalingRunnerSet, namespace?, &object_name(name?)).map(Pool::of)
}

/// The chart labels its objects with the name that GitHub shows, in which an underscore may stand.
fn object_name(label: &str) -> CompactString {
    label.replace('_', "-").into()
}
