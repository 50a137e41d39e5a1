//! What shows that something is wrong, as data, and the one place where that is put into words.

use std::fmt::{self, Display, Formatter};

use compact_str::CompactString;

use crate::model::logs::KnownFailure;
use crate::model::observed::Exit;
use crate::model::phase::Phase;
use crate::model::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// The words of whoever saw it: the kubelet, the API server, a controller, or ourselves.
    Said(String),
    Exited(Box<Exit>, Sequel),
    NoNode {
        scheduler: String,
        autoscaler: Option<String>,
        is_node_overdue: bool,
    },
    Stalled {
        phase: Phase,
        waiting_for: String,
    },
}

/// What else there is to say about an exit.
#[derive(Clone, Debug, PartialEq)]
pub enum Sequel {
    None,
    WithoutJob,
    /// Only its log shows that it had one.
    InJob,
    AfterRestarts(u32),
    KeptAliveBy(CompactString),
}

impl Evidence {
    pub fn exited(exit: &Exit, sequel: Sequel) -> Self {
        Self::Exited(Box::new(exit.clone()), sequel)
    }

    pub fn exit(&self) -> Option<&Exit> {
        if let Self::Exited(exit, _) = self { Some(exit) } else { None }
    }

    /// Someone's own words, if that is what this is.
    pub fn said(&self) -> &str {
        if let Self::Said(words) = self { words } else { "" }
    }
}

impl<T: Into<String>> From<T> for Evidence {
    fn from(words: T) -> Self {
        Self::Said(words.into())
    }
}

impl Display for Evidence {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said(words) => out.write_str(words),
            Self::Exited(exit, sequel) => write!(out, "{exit}{sequel}"),
            Self::NoNode { scheduler, autoscaler, is_node_overdue } => {
                if let Some(autoscaler) = autoscaler {
                    write!(out, "The autoscaler says: {autoscaler} The scheduler says: ")?;
                }
                let overdue = if *is_node_overdue { " A node has been on its way for over 10 minutes." } else { "" };
                write!(out, "{scheduler}{overdue}")
            }
            Self::Stalled { phase, waiting_for } => {
                write!(out, "it does not get past the phase {}: {waiting_for}", phase.name())
            }
        }
    }
}

impl Display for Exit {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.is_out_of_memory(), self.memory_limit.as_str()) {
            _ if !self.message.is_empty() => out.write_str(&self.message),
            (true, "") => out.write_str("ran out of memory, with no limit of its own"),
            (true, limit) => write!(out, "ran out of memory at its limit of {limit}"),
            // The runtime does not always notice that it was the kernel that killed it.
            (false, limit) if self.code == 137 && !limit.is_empty() => {
                write!(out, "exited with 137 ({}), as it would at its memory limit of {limit}", self.reason)
            }
            (false, _) => write!(out, "exited with {} ({})", self.code, self.reason),
        }
    }
}

impl Display for Sequel {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::WithoutJob => out.write_str(" without a job"),
            Self::InJob => out.write_str(" in a job"),
            Self::AfterRestarts(count) => write!(out, ", after {}", text::count(*count as usize, "restart")),
            Self::KeptAliveBy(container) => write!(out, ", while {container} keeps the pod alive"),
        }
    }
}

impl Display for KnownFailure {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "its log shows that {}", self.meaning)?;
        match (self.version, self.http_status) {
            (Some(version), _) => write!(out, " ({version})"),
            (None, Some(status)) => write!(out, " (HTTP {status})"),
            (None, None) => Ok(()),
        }
    }
}
