//! Kubernetes quantities, parsed exactly.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// A quantity as it was written.
#[derive(Debug, Default)]
pub struct Quantity(pub String);

/// A quantity's value in billionths, the finest step that Kubernetes keeps. Saturates beyond 10^29.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(i128);

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;

impl Amount {
    pub const ZERO: Self = Self(0);
    pub const ONE_MILLI: Self = Self(MILLI);

    pub const fn units(units: i64) -> Self {
        Self(units as i128 * UNIT)
    }

    /// Rounded away from zero to thousandths, as the API server stores requests and limits.
    pub fn to_milli(self) -> Self {
        self.round_up(MILLI)
    }

    pub fn is_whole(self) -> bool {
        self.0 % UNIT == 0
    }

    pub fn is_multiple_of(self, size: Self) -> bool {
        self.round_up(UNIT).0.checked_rem(size.0) == Some(0)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    fn round_up(self, step: i128) -> Self {
        match self.0 % step {
            0 => self,
            rest => Self((self.0 - rest).saturating_add(step * self.0.signum())),
        }
    }

    /// Reads `[sign]digits[.digits][suffix]`, rounding away from zero as Kubernetes does.
    pub fn parse(text: &str) -> Option<Self> {
        // The server trims before it unescapes, so a line break or a tab stays.
        let text = text.trim_matches(|c: char| c.is_whitespace() && c >= ' ');
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) = split_number(unsigned);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return None;
        }
        let (twos, tens) = scale(suffix)?;
        // Decimal digits, least significant first. Doubling them one by one keeps any length exact.
        let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
        for _ in 0..twos / 10 {
            let mut carry = 0_u16;
            digits.extend([0; 4]);
            for digit in &mut digits {
                carry += u16::from(*digit) * 1024;
                (*digit, carry) = ((carry % 10) as u8, carry / 10);
            }
        }
        let shift = i64::from(tens) + 9 - i64::try_from(fraction.len()).ok()?;
        let (below, kept) = digits.split_at(usize::try_from(-shift).unwrap_or(0).min(digits.len()));
        let mut nanos = kept
            .iter()
            .rev()
            .fold(0_i128, |sum, digit| sum.saturating_mul(10).saturating_add(i128::from(*digit)))
            .saturating_mul(10_i128.saturating_pow(u32::try_from(shift.clamp(0, 40)).ok()?))
            .saturating_add(i128::from(below.iter().any(|digit| *digit != 0)));
        if twos > 0 {
            nanos = nanos.min(Self::units(i64::MAX).0);
        }
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

/// In the largest binary unit that holds it exactly, or else as a plain or milli number.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = [(UNIT << 40, "Ti"), (UNIT << 30, "Gi"), (UNIT << 20, "Mi"), (UNIT, "")];
        let (step, suffix) = steps.into_iter().find(|(step, _)| self.0 % step == 0).unwrap_or((MILLI, "m"));
        write!(f, "{}{suffix}", self.to_milli().0 / step)
    }
}

fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [(&str, u32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];
    const DECIMAL: [(&str, i32); 10] =
        [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
    let binary = BINARY.iter().find(|(name, _)| *name == suffix).map(|(_, twos)| (*twos, 0));
    let decimal = || DECIMAL.iter().find(|(name, _)| *name == suffix).map(|(_, tens)| (0, *tens));
    binary.or_else(decimal).or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}

impl Quantity {
    pub fn amount(&self) -> Option<Amount> {
        Amount::parse(&self.0)
    }

    /// The digits and what follows them: `512` and `m`.
    pub fn parts(&self) -> (&str, &str) {
        split_number(self.0.trim())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::model::text::excerpt(&self.0, 40))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Written;
        impl Visitor<'_> for Written {
            type Value = String;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity")
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<String, E> {
                Ok(text.to_owned())
            }
            fn visit_i64<E: Error>(self, number: i64) -> Result<String, E> {
                Ok(number.to_string())
            }
            fn visit_u64<E: Error>(self, number: u64) -> Result<String, E> {
                Ok(number.to_string())
            }
            // The shortest decimal that reads back as the same float is the one that was written.
            fn visit_f64<E: Error>(self, number: f64) -> Result<String, E> {
                Ok(number.to_string())
            }
        }
        deserializer.deserialize_any(Written).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Amount {
        Amount::parse(text).unwrap()
    }

    #[test]
    fn equal_amounts_in_different_notations() {
        for (a, b) in [
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1e3", "1k"),
            ("1E", "1e18"),
            ("+.1", "100m"),
            ("5.", "5"),
            ("1Ki", "1024"),
        ] {
            assert_eq!(amount(a), amount(b), "{a} {b}");
        }
    }

    #[test]
    fn tells_apart_what_a_float_cannot() {
        assert!(amount("9007199254740993") > amount("9007199254740992"));
        assert!(amount("1.00000000000000000000000000000000000000001Gi") > amount("1Gi"));
        assert_eq!(amount("0.0001").to_milli(), amount("1m"));
        assert_eq!(amount("1e-2000000000"), amount("1n"));
        assert!(amount("1e2000000000") > amount("8Ei"));
        assert!(amount("-1n") < Amount::ZERO);
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in ["", "1GB", "1gi", "1K", "1 Gi", "1.2.3", "1e", "1e1.5", "1,5", "--1", "1\n", "１"] {
            assert_eq!(Amount::parse(text), None, "{text}");
        }
    }
}
