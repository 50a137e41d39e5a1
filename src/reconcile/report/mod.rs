//! The RunnerReport: one for each pool. Every later release reads what this one stores, so fields are only ever added.

mod crd;
pub mod failures;
pub mod history;
pub mod readiness;
mod status;
pub mod stored;
mod summary;
pub mod template;

pub use self::crd::crd;
pub use self::status::{Failure, Status};
pub use self::stored::{ReportChange, StoredReport, frame};
pub use self::summary::Counts;
pub use super::budget::Budget;
