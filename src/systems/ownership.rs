//! What the watcher gets from a system: where a runner belongs, and how it may be ended.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use serde_json::Value;

use crate::model::observed::{Meta, Owner, Uid};
use crate::model::text;

/// A pool's namespace and name, which are also those of its RunnerReport.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PoolKey {
    pub namespace: CompactString,
    pub name: CompactString,
}

/// What a person manages, or all the runners of one system in a namespace that have no lasting owner.
#[derive(Clone, Debug)]
pub struct Pool {
    pub key: PoolKey,
    pub system: &'static str,
    pub object: Option<Arc<Owner>>,
}

impl Pool {
    /// Pools of different kinds may share a name, so the kind is part of the key.
    pub fn of(owner: &Arc<Owner>) -> Self {
        let id = &owner.meta.id;
        let has_plain_name = owner.pool.as_ref().is_some_and(|pool| pool.has_plain_name);
        let mut name = if has_plain_name {
            id.name.clone()
        } else {
            format_compact!("{}.{}", id.name, id.kind.name().to_lowercase())
        };
        if name.len() > 253 {
            let stem = name[..name.floor_char_boundary(200)].trim_end_matches('.');
            name = format_compact!("{stem}-{}", text::digest(&name));
        }
        let key = PoolKey { namespace: id.namespace.clone(), name };
        Self { key, system: owner.system, object: Some(Arc::clone(owner)) }
    }

    pub fn loose(system: &'static str, runner: &Meta) -> Self {
        let name = format_compact!("{}.runners", system.to_lowercase());
        Self { key: PoolKey { namespace: runner.id.namespace.clone(), name }, system, object: None }
    }
}

/// The owner's own mechanism for ending a runner.
#[derive(Clone, Copy, Debug)]
pub enum RemovalMethod {
    /// The owner's finalizer deregisters the runner, then removes the pod.
    DeleteOwner,
    DeletePod,
    /// A merge patch asks the owner's controller to end it.
    PatchOwner {
        /// What that does, such as "cancel the TaskRun".
        verb: &'static str,
        /// Makes the patch from a sentence that says why.
        patch: fn(&str) -> Value,
    },
    /// It is only reported, for this reason.
    None(&'static str),
}

/// What a pod does for its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Runner,
    /// It brings the pool its jobs.
    Listener,
    /// It runs a part of a runner's job.
    JobHelper,
}

/// What the exit of a runner container means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exits {
    /// It runs one piece of work, whose result is its exit code.
    WithItsWork,
    /// It waits for a job, and its owner shows when it has one. Any exit before that is a failure.
    AfterKnownJob,
    /// It waits for a job, and nothing shows for certain whether it had one. Only a code other than 0 is a failure.
    AfterUnknownJob,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Ownership {
    pub pool: Pool,
    /// A link to its pool is missing, so `pool` is a guess that a later object may correct.
    pub provisional: bool,
    /// The object that stands for this runner, once it is certain that the pod is that object's.
    pub owner: Option<Arc<Owner>>,
    /// The object whose template a replacement would be made from.
    pub template_owner: Option<Arc<Owner>>,
    /// A larger piece of work that it is a part of, and that gets its Events too. For a job's helper, that is the runner.
    pub part_of: Option<Arc<Owner>>,
    pub removal: RemovalMethod,
    /// If removing it brings a replacement: what it shares with that replacement and with no other runner of the pool.
    pub replacement_group: Option<Uid>,
    /// The container that its controller treats as the runner, whatever an annotation says.
    pub runner_container: Option<&'static str>,
    /// The containers without which its job cannot run, where there is no one runner container.
    pub essential_containers: &'static [&'static str],
    /// Its pod was made for one job, which is lost with it.
    pub is_one_job: bool,
    pub duty: Duty,
    pub exits: Exits,
    /// The pod is also ended when only sidecars are left.
    pub ends_finished: bool,
    /// Its controller keeps quiet when it cannot create the pod, so a dry run has to find out.
    pub needs_dry_run: bool,
    /// The owner is this one runner across all its pods, and holds a place in the pool even while its pod is dead.
    pub owner_is_runner: bool,
    /// The owner may lack a pod while it has others.
    pub owner_has_many_pods: bool,
}

impl Ownership {
    /// A runner that is never removed.
    pub fn reported(pool: Pool, why: &'static str) -> Self {
        Self::ended(pool, RemovalMethod::None(why))
    }

    pub fn ended(pool: Pool, removal: RemovalMethod) -> Self {
        Self {
            pool,
            provisional: false,
            owner: None,
            template_owner: None,
            part_of: None,
            removal,
            replacement_group: None,
            runner_container: None,
            essential_containers: &[],
            is_one_job: false,
            duty: Duty::Runner,
            exits: Exits::WithItsWork,
            ends_finished: false,
            needs_dry_run: false,
            owner_is_runner: false,
            owner_has_many_pods: false,
        }
    }

    /// An object whose owner is absent, or does not bear its claim out.
    pub fn unverified(system: &'static str, object: &Meta) -> Self {
        let claims_owner = object.controller.is_some();
        let why = if claims_owner { "its owner cannot be verified" } else { "it has no owner through which to end it" };
        Self { provisional: claims_owner, ..Self::reported(Pool::loose(system, object), why) }
    }

    /// The owner, the owner of its template, what it is a part of and the pool, as far as they exist.
    pub fn lineage(&self) -> impl Iterator<Item = &Arc<Owner>> {
        [&self.owner, &self.template_owner, &self.part_of, &self.pool.object].into_iter().flatten()
    }

    /// What a removal does, for a sentence.
    pub fn verb(&self) -> String {
        match (self.removal, &self.owner) {
            (RemovalMethod::DeleteOwner, Some(owner)) => format!("delete the {}", owner.meta.id.kind.name()),
            (RemovalMethod::DeletePod, _) => "delete the pod".to_owned(),
            (RemovalMethod::PatchOwner { verb, .. }, _) => verb.to_owned(),
            _ => "only report it".to_owned(),
        }
    }
}
