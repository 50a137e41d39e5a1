//! Times, durations and starts, as `why` and `history` show them. Times of day are in UTC.

use jiff::Timestamp;

use crate::model::phase::Phase;
use crate::reconcile::report::history::{Episode, JobRecord};

/// `4s`, `3m58s`, `2h05m`.
pub fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// With its date, unless that is today's.
pub fn time_of_day(time: Timestamp, now: Timestamp) -> String {
    let is_today = time.as_second() / 86_400 == now.as_second() / 86_400;
    time.strftime(if is_today { "%H:%M" } else { "%Y-%m-%d %H:%M" }).to_string()
}

/// Such as `scheduling 4s, initializing 3m50s (warm-cache)`.
pub fn start_phases(record: &JobRecord) -> String {
    let phases = record.phases.spent().filter(|(phase, _)| *phase < Phase::Idle).map(|(phase, seconds)| {
        let is_named = phase == Phase::Initializing && !record.slowest_container.is_empty();
        let container = if is_named { format!(" ({})", record.slowest_container) } else { String::new() };
        format!("{} {}{container}", phase.name(), duration(seconds.into()))
    });
    phases.collect::<Vec<_>>().join(", ")
}

/// Such as `at its maximum`.
pub fn episode_state(episode: &Episode) -> String {
    match episode.kind.as_str() {
        Episode::AT_MAXIMUM => "at its maximum".to_owned(),
        Episode::NOT_WATCHED => "not watched".to_owned(),
        _ => format!("not ready ({})", episode.cause),
    }
}
