//! The time, as pure code gets it.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};

/// One moment. It remembers the earliest later time that anyone asked about, which is when a decision may change by itself.
#[derive(Debug)]
pub struct Clock {
    now: Timestamp,
    next_change: Cell<Option<Timestamp>>,
}

impl Clock {
    pub fn at(now: Timestamp) -> Self {
        Self { now, next_change: Cell::new(None) }
    }

    /// For recording when something was seen. To compare a time with it, use [`Clock::has_reached`].
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn has_reached(&self, time: Timestamp) -> bool {
        if time > self.now {
            self.next_change.set(Some(self.next_change.get().map_or(time, |known| known.min(time))));
        }
        time <= self.now
    }

    pub fn has_elapsed(&self, since: Timestamp, duration: SignedDuration) -> bool {
        self.has_reached(after(since, duration))
    }

    pub fn next_change(&self) -> Option<Timestamp> {
        self.next_change.get()
    }
}

/// `time + duration`, at the end of time if need be: timestamps come from objects that anyone may write.
pub fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Kubernetes writes times in whole seconds.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_remembers_the_first_time_that_has_not_come() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let clock = Clock::at(time(100));
        assert!(clock.has_reached(time(100)));
        assert_eq!(clock.next_change(), None);
        assert!(!clock.has_reached(time(130)) && !clock.has_elapsed(time(90), SignedDuration::from_secs(20)));
        assert_eq!(clock.next_change(), Some(time(110)));
    }
}
