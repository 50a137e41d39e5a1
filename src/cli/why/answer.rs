//! What `why` answers. These types are the JSON output, so fields are only ever added.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::cause::{Cause, Class};
use crate::model::phase::Phase;
use crate::reconcile::report::Failure;
use crate::reconcile::report::history::{Episode, JobRecord};

#[derive(Serialize)]
pub struct Answer {
    pub time: Timestamp,
    pub pools: Vec<Pool>,
    /// The jobs of the run or runner that was asked about.
    pub jobs: Vec<Job>,
    /// The resources that could not be listed for want of permission.
    pub unread: Vec<&'static str>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub namespace: String,
    pub name: String,
    /// `None` for runners that have no lasting owner.
    pub kind: Option<&'static str>,
    pub system: &'static str,
    /// Whether it can run jobs. `None` if something could not be seen, or is not settled yet.
    pub ready: Option<bool>,
    /// The reason and message of the `Ready` condition.
    pub reason: String,
    pub message: String,
    pub working: usize,
    pub idle: usize,
    pub busy: usize,
    pub starting: usize,
    pub queued: usize,
    pub blocked: usize,
    pub waiting_jobs: usize,
    /// Since when it has served none of them, or been at its maximum.
    pub waiting_since: Option<Timestamp>,
    /// Whether a watcher keeps its RunnerReport.
    pub watched: bool,
    /// Whether all this is its report's word, and its runners were not read.
    pub from_report: bool,
    pub template_error: Option<String>,
    /// `None` until a runner or a trial of its template has worked or failed.
    pub template_proven: Option<bool>,
    /// When its template was changed and in which fields, if no runner has worked since.
    pub template_change: Option<String>,
    pub runner_version: Option<String>,
    /// Given where the CI service refuses old runners.
    pub runner_version_age_days: Option<i64>,
    pub rollout_blocked: Option<String>,
    pub cleanup_paused_until: Option<Timestamp>,
    pub causes: Vec<Group>,
    /// Runners that are neither working nor blocked.
    pub waiting: Vec<Waiting>,
    pub busy_runners: Vec<Busy>,
    pub recent_failures: Vec<Failure>,
    pub recent_jobs: Vec<Arc<JobRecord>>,
    pub episodes: Vec<Arc<Episode>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Pool,
    Runner,
}

/// A cause, with the runners of one pool that share it.
#[derive(Serialize)]
pub struct Group {
    pub cause: Cause,
    pub scope: Scope,
    pub class: Class,
    pub meaning: &'static str,
    pub advice: String,
    /// For a cause of the pool: what shows it.
    pub evidence: Option<String>,
    /// For a cause of the pool, or the one for which it is not ready: when it began.
    pub since: Option<Timestamp>,
    pub runners: Vec<Blocked>,
    /// The last lines of one of those runners, read with the caller's rights.
    pub log: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocked {
    pub name: String,
    pub since: Option<Timestamp>,
    pub evidence: String,
    /// Whether it had a job, which this has interrupted.
    pub interrupted: bool,
    /// What clean-up will do, in words.
    pub cleanup: String,
    /// The earliest time for that, if it will do anything.
    pub cleanup_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Waiting {
    pub name: String,
    pub phase: Phase,
    pub reason: String,
    pub since: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Busy {
    pub name: String,
    pub job: Option<String>,
    /// When it took the job, or where nothing says so, when its pod was made.
    pub since: Timestamp,
}

/// One job, and what its pool was doing while it waited.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub namespace: String,
    pub pool: String,
    #[serde(flatten)]
    pub record: JobRecord,
    pub median_start_seconds: Option<u32>,
    pub episodes: Vec<Arc<Episode>>,
}
