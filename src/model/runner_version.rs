//! The age of a release of GitHub's runner. GitHub refuses old ones, and ARC's runners do not update themselves.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, date};
use jiff::tz::Offset;

/// The age that draws a warning. Versions have been refused from three months on, and since 2024 a successor has
/// always come within 72 days.
pub const WARN_FROM_DAYS: i64 = 75;

/// The mean time between the releases below, from which the dates of all others are estimated.
const DAYS_BETWEEN_RELEASES: i64 = 37;
const FIRST_KNOWN: u32 = 300;
/// The dates of the tags of github.com/actions/runner, from 2.300.0 on. A patch counts as its minor release.
const RELEASES: [Date; 37] = [
    date(2022, 12, 14), // 2.300
    date(2023, 1, 18),  // 2.301
    date(2023, 2, 14),  // 2.302
    date(2023, 3, 10),  // 2.303
    date(2023, 4, 26),  // 2.304
    date(2023, 6, 14),  // 2.305
    date(2023, 7, 7),   // 2.306
    date(2023, 7, 24),  // 2.307
    date(2023, 8, 14),  // 2.308
    date(2023, 9, 7),   // 2.309
    date(2023, 10, 9),  // 2.310
    date(2023, 10, 23), // 2.311
    date(2024, 1, 16),  // 2.312
    date(2024, 2, 7),   // 2.313
    date(2024, 2, 26),  // 2.314
    date(2024, 3, 22),  // 2.315
    date(2024, 4, 23),  // 2.316
    date(2024, 5, 30),  // 2.317
    date(2024, 7, 26),  // 2.318
    date(2024, 8, 8),   // 2.319
    date(2024, 10, 3),  // 2.320
    date(2024, 11, 13), // 2.321
    date(2025, 1, 24),  // 2.322
    date(2025, 3, 19),  // 2.323
    date(2025, 5, 12),  // 2.324
    date(2025, 6, 2),   // 2.325
    date(2025, 7, 7),   // 2.326
    date(2025, 7, 22),  // 2.327
    date(2025, 8, 13),  // 2.328
    date(2025, 10, 14), // 2.329
    date(2025, 11, 19), // 2.330
    date(2026, 1, 9),   // 2.331
    date(2026, 2, 25),  // 2.332
    date(2026, 3, 18),  // 2.333
    date(2026, 4, 21),  // 2.334
    date(2026, 6, 8),   // 2.335
    date(2026, 7, 20),  // 2.336
];
const LAST_KNOWN: Date = RELEASES[RELEASES.len() - 1];

/// A version such as 2.336.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunnerVersion {
    pub minor: u32,
    pub patch: u32,
}

impl RunnerVersion {
    /// Reads `2.336.0` or `v2.336.0`. The minor number has three digits, which tells it from most other programs' versions.
    pub fn parse(text: &str) -> Option<Self> {
        let (minor, patch) = text.strip_prefix('v').unwrap_or(text).strip_prefix("2.")?.split_once('.')?;
        let version = Self { minor: minor.parse().ok()?, patch: patch.parse().ok()? };
        (100..1000).contains(&version.minor).then_some(version)
    }

    /// Whether its date is on record. The age of any other is an estimate.
    pub fn has_known_date(self) -> bool {
        self.minor.checked_sub(FIRST_KNOWN).is_some_and(|index| (index as usize) < RELEASES.len())
    }

    pub fn age_days(self, now: Timestamp) -> i64 {
        self.age_on(Offset::UTC.to_datetime(now).date())
    }

    /// Its age on the day of the newest known release, which needs no clock.
    pub fn least_age_days(self) -> i64 {
        self.age_on(LAST_KNOWN)
    }

    fn age_on(self, today: Date) -> i64 {
        let known = (FIRST_KNOWN..).zip(RELEASES).min_by_key(|(minor, _)| minor.abs_diff(self.minor));
        let (nearest, released) = known.unwrap_or((self.minor, LAST_KNOWN));
        let later = (i64::from(self.minor) - i64::from(nearest)) * DAYS_BETWEEN_RELEASES;
        (today.duration_since(released).as_hours() / 24 - later).max(0)
    }
}

impl fmt::Display for RunnerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "2.{}.{}", self.minor, self.patch)
    }
}

/// The days since `version` was released, or `None` if it is no version of the runner.
pub fn age_days(version: &str, now: Timestamp) -> Option<i64> {
    RunnerVersion::parse(version).map(|version| version.age_days(now))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_releases_have_their_date_and_others_follow_at_the_usual_pace() {
        let age = |version| age_days(version, "2026-10-28T23:00:00Z".parse().unwrap());
        assert_eq!(["2.336.0", "v2.335.1", "2.337.0", "2.338.0", "2.400.0"].map(age), [100, 142, 63, 26, 0].map(Some));
        assert_eq!(age("2.299.1"), age("2.300.0").map(|days| days + DAYS_BETWEEN_RELEASES));
        assert_eq!(["latest", "2.43.0", "3.336.0", "2.336", "2.336.0-rc", ""].map(age), [None; 6]);
    }

    #[test]
    fn the_pace_and_the_warning_follow_from_the_dates() {
        let days = |from: Date, to: Date| to.duration_since(from).as_hours() / 24;
        let gaps = || RELEASES.windows(2).map(|pair| (pair[0], days(pair[0], pair[1])));
        let mean = days(RELEASES[0], LAST_KNOWN) / i64::try_from(gaps().count()).unwrap();
        assert!(mean.abs_diff(DAYS_BETWEEN_RELEASES) <= 1, "{mean}");
        assert!(gaps().all(|(from, gap)| gap > 0 && (from.year() < 2024 || gap < WARN_FROM_DAYS)));
    }
}
