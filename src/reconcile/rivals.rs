//! Which of two installs acts on a pool that both cover.

use jiff::Timestamp;

use super::timings::{CLAIM, YIELD};
use crate::model::clock::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Ours,
    /// Only the report is written, until the other install has had its time to answer.
    Made,
    Yielded,
}

#[derive(Debug, Default)]
pub struct Rivalry(Option<Rival>);

/// Another install of runner-gate that has written this pool's report.
#[derive(Debug)]
struct Rival {
    name: String,
    seen: Timestamp,
    /// It has overwritten a write of ours, so it is running.
    is_alive: bool,
}

impl Rivalry {
    /// Of two installs that are both running, the one whose name sorts first keeps the pool. `writer` wrote the report last.
    pub fn claim(&mut self, writer: &str, install: &str, has_written: bool, clock: &Clock) -> Claim {
        let is_yielding =
            |rival: &Rival| rival.is_alive && *rival.name < *install && !clock.has_elapsed(rival.seen, YIELD);
        if !self.0.as_ref().is_some_and(is_yielding) && !writer.is_empty() && writer != install {
            self.0 = Some(Rival { name: writer.to_owned(), seen: clock.now(), is_alive: has_written });
        }
        self.0.take_if(|rival| clock.has_elapsed(rival.seen, YIELD + YIELD));
        match &self.0 {
            Some(rival) if is_yielding(rival) => Claim::Yielded,
            Some(rival) if !clock.has_elapsed(rival.seen, CLAIM) => Claim::Made,
            _ => Claim::Ours,
        }
    }

    pub fn rival(&self) -> Option<&str> {
        self.0.as_ref().filter(|rival| rival.is_alive).map(|rival| rival.name.as_str())
    }
}
