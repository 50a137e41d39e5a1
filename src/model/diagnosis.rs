//! What state a runner is in, and what is wrong with a runner or a pool.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;

use crate::model::cause::Cause;
use crate::model::evidence::Evidence;
use crate::model::logs::KnownFailure;
use crate::model::observed::Job;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Working,
    /// On its way.
    Starting(Wait),
    /// Held back on purpose, by a scheduling gate or a queue.
    Queued(Wait),
    /// It has run, or is being deleted.
    Done,
    Blocked(Box<Diagnosis>),
}

/// What a runner waits for, as a clause such as "it waits for the scheduler".
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: Cow<'static, str>,
    pub since: Timestamp,
    /// Something slow is known to be under way: a node, a pull or an init container.
    pub is_advancing: bool,
    /// What to do if it lasts.
    pub advice: Option<&'static str>,
}

impl Wait {
    pub fn new(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self { reason: reason.into(), since, is_advancing: false, advice: None }
    }
}

impl State {
    pub fn starting(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self::Starting(Wait::new(reason, since))
    }

    pub fn advancing(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self::Starting(Wait { is_advancing: true, ..Wait::new(reason, since) })
    }

    pub fn queued(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self::Queued(Wait::new(reason, since))
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        if let Self::Blocked(diagnosis) = self { Some(diagnosis) } else { None }
    }

    pub fn wait(&self) -> Option<&Wait> {
        if let Self::Starting(wait) | Self::Queued(wait) = self { Some(wait) } else { None }
    }
}

impl From<Diagnosis> for State {
    fn from(diagnosis: Diagnosis) -> Self {
        Self::Blocked(Box::new(diagnosis))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub cause: Cause,
    /// The container that it is about, if any.
    pub container: Option<CompactString>,
    pub evidence: Evidence,
    /// Where a runner died, and the job that it had.
    pub node: Option<CompactString>,
    pub job: Option<Arc<Job>>,
    pub known_failure: Option<KnownFailure>,
    /// When it began, if anything says so. That may be another machine's word.
    pub since: Option<Timestamp>,
    /// Since when it has held by the API server's stamps or our own sight. A grace runs from this and nothing else.
    pub certain_since: Option<Timestamp>,
    /// Why it may be about to end by itself.
    pub progress: Option<&'static str>,
    /// A healthy pool shows this too, for a moment. It is listed, but draws no Event and leaves the pool ready.
    pub tentative: bool,
    /// It tells of work that is over. It is recorded, and blocks nothing.
    pub is_past: bool,
    /// Takes the place of the cause's own advice.
    pub advice: Option<String>,
}

impl Diagnosis {
    pub fn new(cause: Cause, evidence: impl Into<Evidence>, since: Option<Timestamp>) -> Self {
        Self {
            cause,
            container: None,
            evidence: evidence.into(),
            node: None,
            job: None,
            known_failure: None,
            since,
            certain_since: None,
            progress: None,
            tentative: false,
            is_past: false,
            advice: None,
        }
    }

    /// For a `since` that the API server stamped, or that is our own first sight.
    pub fn certain(cause: Cause, evidence: impl Into<Evidence>, since: Option<Timestamp>) -> Self {
        Self { certain_since: since, ..Self::new(cause, evidence, since) }
    }

    pub fn in_container(self, name: &str) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    pub fn advising(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// What happened and where, without the job.
    pub fn summary(&self) -> String {
        let container = self.container.as_deref().map(container_prefix).unwrap_or_default();
        let node = self.node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
        let log = self.known_failure.map(|failure| format!("; {failure}")).unwrap_or_default();
        format!("{container}{}{node}{log}", self.evidence)
    }

    /// All the evidence, after the name of its container. A pod's condition stores this.
    pub fn message(&self) -> String {
        match &self.job {
            Some(job) => format!("{}; it had {job}", self.summary()),
            None => self.summary(),
        }
    }

    pub fn advice(&self) -> &str {
        let of_log = self.known_failure.map(|failure| failure.advice);
        self.advice.as_deref().or(of_log).unwrap_or(self.cause.advice())
    }
}

/// How a stored message about this container begins.
pub fn container_prefix(name: &str) -> String {
    format!("container {name}: ")
}
