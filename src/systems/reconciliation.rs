//! What reconciliation asks of a CI system: what to watch, who owns what, what is wrong, and how a runner is ended.

use std::sync::Arc;

use serde_json::Value;

use super::{Duty, Ownership, Pool, PoolOutline, Role, System};
use crate::model::annotations::RUNNER;
use crate::model::clock::Clock;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::kind::Kind;
use crate::model::logs::LogFacts;
use crate::model::observed::{Meta, Owner, Pod};

pub trait Reconciliation: System {
    /// The kinds that the watcher follows for it, besides its pods.
    fn watched(&self) -> &[Watched] {
        &[]
    }

    /// The keys of the pod labels that it reads, besides those that mark its pods.
    fn link_labels(&self) -> &'static [&'static str] {
        &[]
    }

    /// Fills in what an object of a watched kind says of itself.
    fn describe(&self, _object: &Value, _owner: &mut Owner) {}

    /// The same for a pod. Every system that is on is asked about every pod.
    fn describe_pod(&self, _object: &Value, _pod: &mut Pod) {}

    /// For an owner whose pods have no label that marks them: the key of the label that holds its uid on them.
    fn unmarked_pods(&self, _owner: &Owner) -> Option<&'static str> {
        None
    }

    /// The kinds of its listeners, each with a label selector for those that serve the pools of this namespace, or of any
    /// if the name is empty. They run in another namespace.
    fn listeners(&self, _namespace: &str) -> Vec<(Kind, String)> {
        Vec::new()
    }

    /// The pool and owner of one of its pods, and how that runner may be ended.
    fn place_pod(&self, pod: &Pod, _role: Role, _objects: &dyn Objects) -> Ownership {
        Ownership::reported(Pool::loose(self.name(), &pod.meta), "pods of this CI system are only reported")
    }

    /// The same for an object that should have a pod of its own. `None` for any other.
    fn place_owner(&self, _owner: &Arc<Owner>, _objects: &dyn Objects) -> Option<Ownership> {
        None
    }

    /// Whether `owner` is something that a person manages.
    fn is_pool(&self, _owner: &Owner) -> bool {
        false
    }

    /// Whether pools of this kind give their report their own name, with no suffix. Only one kind can.
    fn has_plain_name(&self, _kind: Kind) -> bool {
        false
    }

    /// For an object that is neither a pool nor a runner: the pool that it is a part of.
    fn parent<'a>(&self, _owner: &Owner, _objects: &'a dyn Objects) -> Option<&'a Arc<Owner>> {
        None
    }

    /// Has the last word on the state of one of its runners, or of a runner that it queues. `None` stands for an owner
    /// that has no pod and nothing to be said about it.
    fn diagnose_runner(&self, _runner: &RunnerFacts<'_>, state: Option<State>, _clock: &Clock) -> Option<State> {
        state
    }

    /// The API server's refusal of a pod, if that is what an owner's `failure` passes on.
    fn refusal_in<'a>(&self, _failure: &'a str) -> Option<&'a str> {
        None
    }

    /// What is asked of one of its pools, and how jobs reach it. `owners` are the pool's other objects that are not pods.
    fn outline(&self, _pool: &Arc<Owner>, _owners: &[&Arc<Owner>]) -> PoolOutline {
        PoolOutline::default()
    }

    /// Why a runner must be left alone although its cause allows a removal.
    fn spares(
        &self,
        _runner: &RunnerFacts<'_>,
        _diagnosis: &Diagnosis,
        _around: &Surroundings<'_>,
    ) -> Option<&'static str> {
        None
    }

    /// What the end of a runner's or listener's log shows.
    fn read_log(&self, _duty: Duty, _log: &str) -> LogFacts {
        LogFacts::default()
    }
}

/// A kind to follow.
#[derive(Clone, Copy, Debug)]
pub struct Watched {
    pub kind: Kind,
    /// Only objects with this label: `key` or `key=value`. Empty takes all.
    pub label: &'static str,
    /// Without it, nothing can be said of the system's pools. Otherwise it only adds detail.
    pub required: bool,
    /// Each object of the kind has one pod, with its own name.
    pub shares_name_with_pod: bool,
    /// People make objects of the kind, and each is a pool.
    pub is_pool: bool,
}

impl Watched {
    pub const fn all(kind: Kind) -> Self {
        Self::labelled(kind, "")
    }

    pub const fn labelled(kind: Kind, label: &'static str) -> Self {
        Self { kind, label, required: true, shares_name_with_pod: false, is_pool: false }
    }

    pub const fn pools(kind: Kind) -> Self {
        Self { is_pool: true, ..Self::all(kind) }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    pub const fn sharing_name_with_pod(self) -> Self {
        Self { shares_name_with_pod: true, ..self }
    }

    pub(super) fn selects(&self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        match self.label.split_once('=') {
            Some((key, value)) => labels[key] == value,
            None => self.label.is_empty() || labels.get(self.label).is_some(),
        }
    }
}

/// The owners that are known. One that went a moment ago is still found, marked as being deleted.
pub trait Objects {
    fn owner(&self, uid: &str) -> Option<&Arc<Owner>>;

    /// By name, for objects that have no owner reference.
    fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<Owner>>;

    /// Whether every owner was read directly, so that one that is absent does not exist.
    fn is_complete(&self) -> bool;

    /// The controller of `object`, if it is of this kind and its uid, name and namespace all bear the claim out.
    fn controller(&self, object: &Meta, kind: Kind) -> Option<&Arc<Owner>> {
        let claim = object.controller.as_ref().filter(|claim| claim.kind == Some(kind))?;
        self.owner(&claim.uid).filter(|owner| {
            let id = &owner.meta.id;
            id.kind == kind && id.name == claim.name && id.namespace == object.id.namespace
        })
    }
}

/// Where a runner's pod belongs if its owner is absent, or does not bear its claim out. A pod can outlive its owner, and
/// its labels still say whose it was. That is enough to report it in `labelled_pool`.
pub(super) fn place_orphan(system: &'static str, pod: &Pod, labelled_pool: Option<Pool>) -> Ownership {
    let unverified = Ownership::unverified(system, &pod.meta);
    let pool = labelled_pool.filter(|pool| pool.key.namespace == pod.meta.id.namespace);
    Ownership { pool: pool.unwrap_or(unverified.pool), runner_container: Some(RUNNER), ..unverified }
}

/// One runner, as a system is asked about it.
#[derive(Clone, Copy)]
pub struct RunnerFacts<'a> {
    pub ownership: &'a Ownership,
    /// Its pod, which may have gone a moment ago.
    pub pod: Option<&'a Pod>,
    pub pod_is_gone: bool,
    /// The entry under which a queue holds it.
    pub queue_entry: Option<&'a Owner>,
}

/// What else a decision about one runner may depend on.
pub struct Surroundings<'a> {
    pub objects: &'a dyn Objects,
    /// The state of the newest runner that another owner of the pool has.
    pub state_of: &'a dyn Fn(&Owner) -> Option<&'a State>,
    pub clock: &'a Clock,
}
