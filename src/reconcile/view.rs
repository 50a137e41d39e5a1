//! A pool and its runners, as a survey finds them.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Diagnosis, Peer, State};
use crate::model::cause::Class;
use crate::model::kind::Kind;
use crate::model::observed::{Meta, Owner, Pod};
use crate::systems::{Ownership, Pool};

/// A pool's namespace and name.
pub type PoolKey = (String, String);

#[derive(Debug)]
pub struct PoolView {
    pub pool: Pool,
    /// The object that the pool's new runners are made from, where that is not the pool itself.
    pub template_owner: Option<Arc<Owner>>,
    /// Oldest first.
    pub runners: Vec<Runner>,
}

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Runner {
    pub place: Ownership,
    pub(super) subject: Subject,
    pub state: State,
    pub running: bool,
    pub has_run: bool,
    pub workload: Option<Arc<Owner>>,
    /// The object whose template should be tried in a dry run.
    pub probe: Option<Arc<Owner>>,
    /// ARC has given up on it, and its replacement's pod would be accepted.
    pub replaceable: bool,
    /// Its owner already has our Event about this failure, from the webhook.
    pub denied: bool,
}

#[derive(Debug)]
pub(super) enum Subject {
    Pod(Arc<Pod>),
    /// Deleted, or never stored.
    Gone(Arc<Pod>),
    Podless(Arc<Owner>),
}

impl Runner {
    pub(super) fn new(place: Ownership, subject: Subject, state: State) -> Self {
        Self {
            place,
            subject,
            state,
            running: false,
            has_run: false,
            workload: None,
            probe: None,
            replaceable: false,
            denied: false,
        }
    }

    /// Its pod, if that exists.
    pub fn pod(&self) -> Option<&Pod> {
        if let Subject::Pod(pod) = &self.subject { Some(pod) } else { None }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.subject, Subject::Gone(_))
    }

    /// Its pod, or else its owner.
    pub fn meta(&self) -> &Meta {
        match &self.subject {
            Subject::Pod(pod) | Subject::Gone(pod) => &pod.meta,
            Subject::Podless(owner) => &owner.meta,
        }
    }

    /// What stays the same across its pods.
    pub fn identity(&self) -> &Meta {
        self.place.owner.as_ref().filter(|_| self.place.owner_is_runner).map_or(self.meta(), |owner| &owner.meta)
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        if let State::Blocked(diagnosis) = &self.state { Some(diagnosis) } else { None }
    }

    pub fn is_busy(&self) -> bool {
        self.place.owner.as_ref().is_some_and(|owner| owner.busy)
    }

    /// Whether its controller has marked it as failed for good.
    pub fn is_abandoned(&self) -> bool {
        self.place.owner.as_ref().is_some_and(|owner| owner.failure.is_some())
    }

    /// Since when its deletion has been waiting for ARC to deregister it. That rightly waits while a job runs.
    pub fn deregistering_since(&self) -> Option<Timestamp> {
        let meta = self.identity();
        meta.deleting.filter(|_| {
            meta.deregisters && !self.is_gone() && !(self.running && (self.is_busy() || !self.place.owner_is_runner))
        })
    }
}

impl PoolView {
    pub fn new(pool: Pool) -> Self {
        Self { pool, template_owner: None, runners: Vec::new() }
    }

    /// The fingerprint of the template that replacements are made from.
    pub fn template(&self) -> &str {
        self.template_owner.as_ref().or(self.pool.object.as_ref()).map_or("", |owner| &owner.template)
    }

    pub fn diagnoses(&self) -> impl Iterator<Item = (&Runner, &Diagnosis)> {
        self.runners.iter().filter_map(|runner| Some((runner, runner.diagnosis()?)))
    }

    /// The runners that could be the replacement of a removed one.
    pub fn peers(&self) -> Vec<Peer<'_>> {
        let peers = self.runners.iter().filter_map(|runner| {
            let (meta, blocked) = (
                runner.identity(),
                runner.diagnosis().is_some_and(|diagnosis| diagnosis.cause.class() != Class::Finished),
            );
            let started = runner.is_busy() || (runner.has_run && !blocked);
            Some(Peer {
                uid: &meta.id.uid,
                created: meta.created,
                replacement_group: runner.place.replacement_group.as_deref()?,
                started,
                blocked,
            })
        });
        peers.collect()
    }

    /// The EphemeralRunnerSet, if stuck runners keep it on an old template. ARC only updates it once no runner is pending.
    pub fn lagging_set(&self) -> Option<&Owner> {
        let (set, scale_set) = (self.template_owner.as_deref()?, self.pool.object.as_ref()?);
        let held = self.diagnoses().any(|(runner, _)| {
            !runner.is_abandoned() && !runner.is_gone() && !runner.place.helper && !runner.is_busy()
        });
        (set.meta.id.kind == Kind::EphemeralRunnerSet && set.template != scale_set.template && held).then_some(set)
    }
}
