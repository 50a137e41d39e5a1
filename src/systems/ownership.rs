//! What the watcher gets from a system: where a runner belongs, and how it may be ended.

use std::sync::Arc;

use crate::model::kind::Kind;
use crate::model::observed::{Meta, Owner};
use crate::model::text;

/// What a person manages, or all the runners of one system in a namespace that have no lasting owner.
#[derive(Clone, Debug)]
pub struct Pool {
    pub namespace: String,
    /// Also the name of its RunnerReport.
    pub name: String,
    pub system: &'static str,
    pub object: Option<Arc<Owner>>,
}

impl Pool {
    pub fn of(system: &'static str, owner: &Arc<Owner>) -> Self {
        let id = &owner.meta.id;
        // Pools of different kinds may share a name. The commonest kind keeps it plain.
        let mut name = match id.kind {
            Kind::AutoscalingRunnerSet => id.name.clone(),
            kind => format!("{}.{}", id.name, kind.name().to_lowercase()),
        };
        if name.len() > 253 {
            name = format!("{}-{}", name[..name.floor_char_boundary(200)].trim_end_matches('.'), text::digest(&name));
        }
        Self { namespace: id.namespace.clone(), name, system, object: Some(Arc::clone(owner)) }
    }

    pub fn loose(system: &'static str, runner: &Meta) -> Self {
        Self {
            namespace: runner.id.namespace.clone(),
            name: format!("{}.runners", system.to_lowercase()),
            system,
            object: None,
        }
    }

    pub fn key(&self) -> (String, String) {
        (self.namespace.clone(), self.name.clone())
    }
}

/// The owner's own mechanism for ending a runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalMethod {
    /// Its finalizer deregisters the runner, then removes the pod.
    DeleteOwner,
    DeletePod,
    CancelRun,
    /// It is only reported, for this reason.
    None(&'static str),
}

impl RemovalMethod {
    /// What is done, for a sentence.
    pub fn verb(self) -> &'static str {
        match self {
            Self::DeleteOwner => "delete the EphemeralRunner",
            Self::DeletePod => "delete the pod",
            Self::CancelRun => "cancel the TaskRun",
            Self::None(_) => "only report it",
        }
    }
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Ownership {
    pub pool: Pool,
    /// The object that stands for this runner, once it is certain that the pod is that object's.
    pub owner: Option<Arc<Owner>>,
    /// The object whose template a replacement would be made from.
    pub template_owner: Option<Arc<Owner>>,
    pub removal: RemovalMethod,
    /// If removing it brings a replacement: what it shares with that replacement and with no other runner of the pool.
    pub replacement_group: Option<String>,
    /// The container that its controller treats as the runner, whatever an annotation says.
    pub runner_container: Option<&'static str>,
    /// The pod is also ended when only sidecars are left.
    pub ends_finished: bool,
    /// Its controller keeps quiet when it cannot create the pod, so a dry run has to find out.
    pub needs_probe: bool,
    /// The owner is this one runner, and not a source of many pods.
    pub owner_is_runner: bool,
    /// It serves the pool without being one of its runners.
    pub helper: bool,
}

impl Ownership {
    /// A runner that is never removed.
    pub fn reported(pool: Pool, why: &'static str) -> Self {
        Self::ended(pool, RemovalMethod::None(why))
    }

    pub fn ended(pool: Pool, removal: RemovalMethod) -> Self {
        Self {
            pool,
            owner: None,
            template_owner: None,
            removal,
            replacement_group: None,
            runner_container: None,
            ends_finished: false,
            needs_probe: false,
            owner_is_runner: false,
            helper: false,
        }
    }

    /// A pod whose owner is absent, or does not bear its claim out.
    pub fn unverified(system: &'static str, pod: &Meta) -> Self {
        let why = if pod.controller.is_some() {
            "its owner cannot be verified"
        } else {
            "it has no owner through which to end it"
        };
        Self::reported(Pool::loose(system, pod), why)
    }

    /// The owner, the owner of its template and the pool, as far as they exist.
    pub fn lineage(&self) -> impl Iterator<Item = &Arc<Owner>> {
        [&self.owner, &self.template_owner, &self.pool.object].into_iter().flatten()
    }
}
