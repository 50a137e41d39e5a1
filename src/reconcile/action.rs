//! What a plan can ask for.

use serde_json::Value;

use super::dry_run::DryRun;
use super::facts::logs::LogRequest;
use super::facts::runner::Runner;
use super::notices::Notice;
use super::report::stored::ReportChange;
use crate::model::observed::Id;

#[derive(Debug)]
pub enum Action {
    ReadLog(LogRequest),
    /// The status to store is the pool state's.
    Report(ReportChange),
    /// `pool` is the pool's object, or else its report.
    Record {
        notice: Box<Notice>,
        pool: Option<Id>,
    },
    PatchStatus {
        object: Id,
        patch: Value,
    },
    DryRun(DryRun),
    Remove(Box<Runner>),
}
