//! What state a runner is in, and what is wrong with a runner or a pool.

use std::borrow::Cow;

use compact_str::CompactString;
use jiff::Timestamp;

use crate::model::cause::Cause;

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
}

impl State {
    pub fn starting(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self::Starting(Wait { reason: reason.into(), since })
    }

    pub fn queued(reason: impl Into<Cow<'static, str>>, since: Timestamp) -> Self {
        Self::Queued(Wait { reason: reason.into(), since })
    }

    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        if let Self::Blocked(diagnosis) = self { Some(diagnosis) } else { None }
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
    /// The words of whoever saw it.
    pub evidence: String,
    /// When it began, if anything says so.
    pub since: Option<Timestamp>,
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
    pub fn new(cause: Cause, evidence: impl Into<String>, since: Option<Timestamp>) -> Self {
        Self {
            cause,
            container: None,
            evidence: evidence.into(),
            since,
            progress: None,
            tentative: false,
            is_past: false,
            advice: None,
        }
    }

    pub fn in_container(self, name: &str) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    /// The evidence, after the name of its container. A pod's condition stores this.
    pub fn message(&self) -> String {
        self.container.as_deref().map(container_prefix).unwrap_or_default() + &self.evidence
    }

    pub fn advice(&self) -> &str {
        self.advice.as_deref().unwrap_or(self.cause.advice())
    }
}

/// How a stored message about this container begins.
pub fn container_prefix(name: &str) -> String {
    format!("container {name}: ")
}
