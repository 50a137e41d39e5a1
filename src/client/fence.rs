//! The time until which this replica may act.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

/// Checked immediately before every write, so that a leader that was frozen does nothing on waking.
/// Both clocks are kept: the monotonic one stands still while a machine is suspended.
#[derive(Clone, Debug, Default)]
pub struct Fence(Arc<Mutex<Option<(Instant, SystemTime)>>>);

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        let wall = SystemTime::now() + deadline.saturating_duration_since(Instant::now());
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((deadline, wall));
    }

    pub fn close(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn is_open(&self) -> bool {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_some_and(|(deadline, wall)| Instant::now() < deadline && SystemTime::now() < wall)
    }
}
