//! A bound on the rate of calls.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Lets a burst through at once, and after that one call in each interval, in the order in which they asked.
#[derive(Clone, Debug)]
pub struct RateLimiter {
    interval: Duration,
    burst: u32,
    /// When the next call would be due if there were no burst.
    next: Arc<Mutex<Instant>>,
}

impl RateLimiter {
    pub fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, next: Arc::new(Mutex::new(Instant::now())) }
    }

    pub async fn wait(&self) {
        let now = Instant::now();
        let turn = self.reserve(now);
        if turn > now {
            sleep_until(turn).await;
        }
    }

    fn reserve(&self, now: Instant) -> Instant {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        let due = now.max(*next);
        *next = due + self.interval;
        due.checked_sub(self.interval * self.burst.saturating_sub(1)).map_or(now, |early| early.max(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_at_once_and_the_rest_is_spread() {
        let limiter = RateLimiter::new(Duration::from_millis(100), 3);
        let start = Instant::now() + Duration::from_secs(1);
        let waits = |at: Instant| [(); 5].map(|()| (limiter.reserve(at) - at).as_millis());
        assert_eq!(waits(start), [0, 0, 0, 100, 200]);
        assert_eq!(waits(start + Duration::from_mins(1)), [0, 0, 0, 100, 200], "a long rest earns no larger burst");
    }
}
