//! What logs have shown, for as long as their pods are known.

use std::collections::HashMap;

use compact_str::CompactString;
use jiff::Timestamp;

use crate::model::logs::LogFacts;
use crate::model::observed::{Id, Uid};
use crate::model::text;
use crate::systems::{self, Duty};

const KEPT_LINES: usize = 5;
const KEPT_LINE_BYTES: usize = 200;

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct LogRequest {
    pub pod: Id,
    pub container: CompactString,
    pub system: &'static str,
    pub duty: Duty,
    /// The container has ended, so its log may be there for only a moment more.
    pub has_ended: bool,
    /// Nothing is known to be wrong with the pool.
    pub is_routine: bool,
    /// Its pod was made from the pool's present template.
    pub is_current: bool,
    /// Whether the pool's annotation asks for the last lines.
    pub keeps_text: bool,
}

#[derive(Clone, Debug, Default)]
pub struct LogRead {
    /// `None` if the log could not be read.
    pub facts: Option<LogFacts>,
    pub last_lines: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct LogEntry {
    pub read: LogRead,
    pub at: Timestamp,
    pub has_ended: bool,
}

/// By the uid of the pod.
pub type LogCache = HashMap<Uid, LogEntry>;

impl LogRequest {
    /// All that is kept of a log. `None` stands for one that could not be read.
    pub fn digest(&self, log: Option<&str>) -> LogRead {
        // The kubelet answers in this way, and with 200, once the container has been removed.
        let log = log.filter(|log| !log.starts_with("unable to retrieve container logs"));
        let lines = log.filter(|_| self.keeps_text).into_iter().flat_map(str::lines).filter(|it| !it.trim().is_empty());
        let mut last_lines: Vec<String> =
            lines.rev().take(KEPT_LINES).map(|line| text::excerpt(line, KEPT_LINE_BYTES)).collect();
        last_lines.reverse();
        let facts = systems::named(self.system).zip(log).map(|(system, log)| system.read_log(self.duty, log));
        LogRead { facts, last_lines }
    }
}
