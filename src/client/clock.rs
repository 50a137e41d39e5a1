//! The API server's time. It stamps the objects, so their ages are right only by its clock.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use http::HeaderMap;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use crate::model::clock::after;

/// A `Date` header drops the fraction of its second.
const RESOLUTION: SignedDuration = SignedDuration::from_secs(1);
/// How far the clock may lie outside what a response allows before it is set. API servers differ a little too.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// Our monotonic clock, and the API server's time at one of its instants. Clones are the same clock.
#[derive(Clone, Debug, Default)]
pub(super) struct ServerClock(Arc<Mutex<Option<(Instant, Timestamp)>>>);

impl ServerClock {
    /// Our own wall clock stands in until the first response.
    pub fn at(&self, instant: Instant) -> Timestamp {
        let anchor = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        anchor.map_or_else(Timestamp::now, |(then, time)| after(time, between(then, instant)))
    }

    /// Learns from a response, which was dated at some moment between `sent` and `received`.
    pub fn learn(&self, headers: &HeaderMap, sent: Instant, received: Instant) {
        let date = headers.get(http::header::DATE).map(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()));
        let Some(Ok(date)) = date else { return };
        let own = self.at(received);
        let longest = between(sent, received) + RESOLUTION;
        let is_close = (-TOLERANCE..=longest + TOLERANCE).contains(&own.duration_since(date));
        // The date is the earliest time that it can be, so a clock that was set ends no grace early.
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((received, if is_close { own } else { date }));
    }
}

fn between(earlier: Instant, later: Instant) -> SignedDuration {
    later.saturating_duration_since(earlier).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn dated(date: &str) -> HeaderMap {
        HeaderMap::from_iter([(http::header::DATE, date.parse().unwrap())])
    }

    #[test]
    fn it_follows_the_api_server_and_moves_only_when_it_is_clearly_off() {
        let (clock, start) = (ServerClock::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        let learn = |time: &str, sent, received| {
            clock.learn(&dated(&format!("Mon, 01 Jan 2001 {time} GMT")), at(sent), at(received));
            clock.at(at(received)).strftime("%T%.f").to_string()
        };
        assert_eq!(learn("12:00:00", 0, 0), "12:00:00");
        assert_eq!(clock.at(at(60_000)), "2001-01-01T12:01:00Z".parse().unwrap());
        assert_eq!(learn("12:00:01", 400, 500), "12:00:00.5", "half a second behind");
        assert_eq!(learn("12:00:00", 1700, 1800), "12:00:01.8", "less than two seconds ahead");
        assert_eq!(learn("12:00:02", 2000, 11_000), "12:00:11", "a slow answer proves nothing");
        assert_eq!(learn("12:00:09", 12_000, 12_000), "12:00:09", "three seconds ahead");
        assert_eq!(learn("13:00:00", 13_000, 13_000), "13:00:00", "after a suspension");
    }

    #[test]
    fn without_a_date_it_is_our_own_clock() {
        let (clock, before) = (ServerClock::default(), Timestamp::now());
        for headers in [HeaderMap::new(), dated("yesterday")] {
            clock.learn(&headers, Instant::now(), Instant::now());
        }
        let told = clock.at(Instant::now());
        assert!((before..=Timestamp::now()).contains(&told));
    }
}
