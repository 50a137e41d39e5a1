//! A RunnerReport as the cluster has it, and what it takes to bring that up to date.

use compact_str::CompactString;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::status::{Spec, Status};
use crate::model::clock::Clock;
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::reconcile::timings::HISTORY;
use crate::systems::{self, Pool, PoolKey};

/// One of our own writes of a report.
#[derive(Debug)]
pub struct Written {
    pub version: CompactString,
    /// What was sent, if the API server stored something else, as it does under an older CRD.
    pub sent: Option<Box<Status>>,
}

#[derive(Debug)]
pub struct StoredReport {
    pub meta: Meta,
    spec: Spec,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportChange {
    /// Something is wrong, or no longer is.
    Urgent,
    /// The pool is well, and its report is new or lacks news of its template.
    Routine,
    /// Only the numbers of healthy runners, or its history, lag.
    Counts,
    Delete,
}

impl Spec {
    fn of(pool: &Pool) -> Self {
        let id = pool.object.as_ref().map(|object| &object.meta.id);
        Self {
            system: pool.system.to_owned(),
            kind: id.map(|id| id.kind.name().to_owned()),
            name: id.map(|id| id.name.to_string()),
        }
    }
}

/// A pool's report without its status.
pub fn frame(pool: &Pool) -> Value {
    let owners = pool.object.as_ref().map(|object| {
        let id = &object.meta.id;
        json!([{"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "name": id.name, "uid": id.uid, "controller": true}])
    });
    let metadata = json!({"name": pool.key.name, "ownerReferences": owners});
    let kind = Kind::RunnerReport;
    json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "spec": Spec::of(pool)})
}

impl StoredReport {
    pub fn read(report: &Value, now: Timestamp) -> Self {
        Self {
            meta: Meta::read(Kind::RunnerReport, report),
            spec: Spec::deserialize(&report["spec"]).unwrap_or_default(),
            status: Status::read(&report["status"], now),
        }
    }

    pub fn key(&self) -> PoolKey {
        PoolKey { namespace: self.meta.id.namespace.clone(), name: self.meta.id.name.clone() }
    }

    /// The CI system, kind and name of its pool.
    pub fn system(&self) -> Option<&'static str> {
        Some(systems::named(&self.spec.system)?.name())
    }

    pub fn pool_kind(&self) -> Option<Kind> {
        Kind::find(None, self.spec.kind.as_deref()?)
    }

    pub fn pool_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    /// Whether it was made for this very pool, and not for an earlier one of its name.
    pub fn belongs_to(&self, pool: &Pool) -> bool {
        let owner = self.meta.controller.as_ref();
        owner.is_none_or(|owner| pool.object.as_ref().is_some_and(|object| owner.uid == object.meta.id.uid))
    }

    /// Whether all but its status is as it should be.
    pub fn is_framed_for(&self, pool: &Pool) -> bool {
        self.spec == Spec::of(pool) && self.belongs_to(pool) && self.meta.controller.is_some() == pool.object.is_some()
    }

    /// The pool, if it is one of runners with no lasting owner. Its report outlives them, and must stop counting them.
    pub fn loose_pool(&self) -> Option<Pool> {
        let pool = Pool::loose(self.system()?, &self.meta);
        (self.spec.kind.is_none() && pool.key == self.key()).then_some(pool)
    }
}

impl ReportChange {
    /// `None` if the report is as it should be.
    pub(in crate::reconcile) fn between(
        stored: Option<&StoredReport>,
        pool: &Pool,
        status: &Status,
        written: Option<&Written>,
        clock: &Clock,
    ) -> Option<Self> {
        let is_well = status.cause.is_none() && status.readiness().is_none_or(|it| it.ready != Some(false));
        // No garbage collector takes a report without an owner.
        let last_failure = status.recent_failures.first().map(|failure| failure.time);
        let last_job = status.history.recent_jobs.first().map(|job| job.ended_at.unwrap_or(job.started_at));
        let has_expired = || last_failure.max(last_job).is_none_or(|last| clock.has_elapsed(last, HISTORY));
        if pool.object.is_none() && is_well && has_expired() {
            return stored.map(|_| Self::Delete);
        }
        let Some(stored) = stored.filter(|stored| stored.is_framed_for(pool)) else {
            let is_leaving = pool.object.as_ref().is_some_and(|object| object.meta.deleting.is_some());
            return match (is_well && status.recent_failures.is_empty(), is_leaving) {
                (true, true) => None,
                (true, false) => Some(Self::Routine),
                (false, _) => Some(Self::Urgent),
            };
        };
        let written = written.filter(|written| written.version == stored.meta.version);
        let stored = written.and_then(|written| written.sent.as_deref()).unwrap_or(&stored.status);
        if stored == status || stored.differs_only_in_hours(status) {
            return None;
        }
        Some(match stored.differs_only_in_routine(status) {
            true if (&stored.checked_template, &stored.template) == (&status.checked_template, &status.template) => {
                Self::Counts
            }
            true => Self::Routine,
            false => Self::Urgent,
        })
    }
}
