//! What a container's log shows. No field can hold text from it: free text cannot be redacted safely.

use crate::model::runner_version::RunnerVersion;

/// How many lines are read from the end of a log.
pub const TAIL_LINES: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogFacts {
    pub version: Option<RunnerVersion>,
    pub connection: Connection,
    pub job: JobProgress,
    pub failure: Option<KnownFailure>,
}

/// The last that a runner said of its way to the CI service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Unknown,
    Made,
    Failing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobProgress {
    #[default]
    None,
    Begun,
    Completed,
}

/// A failure that was recognised, in our own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownFailure {
    /// It follows "its log shows that".
    pub meaning: &'static str,
    pub advice: &'static str,
    pub http_status: Option<u16>,
    /// The version that was refused.
    pub version: Option<RunnerVersion>,
    /// A runner says this too when its controller ends it on purpose.
    pub is_dismissal: bool,
}
