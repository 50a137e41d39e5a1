//! An `Option<Timestamp>` in a third of the room. Each runner has nine, and a cluster may have tens of thousands of runners.

use jiff::Timestamp;

const NONE: i64 = i64::MIN;

/// Exact from the year 1678 to 2261. A time outside those becomes the nearest within.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionalTime(i64);

impl OptionalTime {
    pub const NONE: Self = Self(NONE);

    pub fn get(self) -> Option<Timestamp> {
        self.is_some().then(|| Timestamp::from_nanosecond(self.0.into()).ok()).flatten()
    }

    pub fn is_some(self) -> bool {
        self.0 != NONE
    }

    pub fn is_none(self) -> bool {
        !self.is_some()
    }
}

impl From<Option<Timestamp>> for OptionalTime {
    fn from(time: Option<Timestamp>) -> Self {
        let nanoseconds = time.map(|time| time.as_nanosecond().clamp((NONE + 1).into(), i64::MAX.into()));
        Self(nanoseconds.and_then(|it| it.try_into().ok()).unwrap_or(NONE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_comes_back_exactly_and_a_far_one_stays_far() {
        let round_trip = |time: Option<Timestamp>| OptionalTime::from(time).get();
        let time = |text: &str| Some(text.parse::<Timestamp>().unwrap());
        for exact in [None, time("1970-01-01T00:00:00Z"), time("2027-03-04T05:06:07.123456789Z")] {
            assert_eq!(round_trip(exact), exact);
        }
        assert!(round_trip(Some(Timestamp::MAX)) > time("2262-01-01T00:00:00Z"));
        assert!(round_trip(Some(Timestamp::MIN)).is_some_and(|early| Some(early) < time("1678-01-01T00:00:00Z")));
    }
}
