//! The room that JSON takes once it is parsed, which can be a hundred times that of its text.

use std::ops::Add;

use crate::config::Config;
use crate::model::kind::Kind;
use crate::systems::{self, Admission};

/// This bounds the memory that one review can claim, at about 300 bytes for each value.
const MOST_VALUES: usize = 100_000;
const VALUES_PER_MAP: usize = 4;
/// Long strings are copied as they are parsed. Text beyond what that many values take anyway counts against them.
const FREE_BYTES: usize = 1 << 20;
const BYTES_PER_VALUE: usize = 64;

/// Brackets and commas are counted in strings too, so these are upper bounds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    maps: usize,
    values: usize,
    bytes: usize,
}

impl Size {
    pub fn of(json: &[u8]) -> Self {
        let mut size = Self { bytes: json.len(), ..Self::default() };
        // Sums that fit a byte let the compiler count many bytes with one instruction.
        for chunk in json.chunks(128) {
            let count = |wanted: u8| usize::from(chunk.iter().fold(0_u8, |sum, byte| sum + u8::from(*byte == wanted)));
            // A list starts with room for four values.
            size = size + Self { maps: count(b'{'), values: count(b',') + 4 * count(b'['), bytes: 0 };
        }
        // A field that is an empty map takes no room of its own, and `managedFields` has hundreds.
        size.maps -= json.windows(3).filter(|bytes| bytes == b":{}").count();
        size
    }

    pub fn is_too_large(self, kind: Kind, config: &Config) -> bool {
        // A pod that is built piece by piece takes more room than its object does.
        let factor = if systems::admitting_kind(config, kind).any(Admission::builds_pods) { 2 } else { 1 };
        let text = self.bytes.saturating_sub(FREE_BYTES) / BYTES_PER_VALUE;
        (self.maps * VALUES_PER_MAP + self.values + text) * factor > MOST_VALUES
    }

    /// An estimate, from the size of a B-tree's node and of a value with a short key.
    pub fn parsed_bytes(self) -> usize {
        self.maps * 640 + self.values * 96
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { maps: self.maps + other.maps, values: self.values + other.values, bytes: self.bytes + other.bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_weigh_more_than_values_and_empty_fields_do_not() {
        let too_large =
            |entry: &str, count, kind| Size::of(entry.repeat(count).as_bytes()).is_too_large(kind, &Config::default());
        for (entry, most, kind) in [
            (r#"{"a":0},"#, 20_000, Kind::AutoscalingRunnerSet),
            ("{},", 20_000, Kind::AutoscalingRunnerSet),
            (r#""f:a":{},"#, 100_000, Kind::AutoscalingRunnerSet),
            (r#"{"a":0},"#, 10_000, Kind::RunnerDeployment),
        ] {
            assert!(!too_large(entry, most, kind) && too_large(entry, most + 1, kind), "{entry}");
        }
    }

    #[test]
    fn long_text_leaves_less_room_for_values() {
        let too_large = |mib: usize, maps: usize| {
            let json = "a".repeat(mib << 20) + &"{},".repeat(maps);
            Size::of(json.as_bytes()).is_too_large(Kind::AutoscalingRunnerSet, &Config::default())
        };
        assert_eq!([too_large(7, 100), too_large(3, 13_000), too_large(3, 14_000)], [false, false, true]);
    }
}
