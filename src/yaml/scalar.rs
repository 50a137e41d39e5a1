//! What a scalar means to kubectl, whose YAML is 1.1 with Go's number syntax.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::Fault;

const QUOTE_IT: &str = "put it in quotes, without a tag";

/// The value of a scalar without quotes or a tag.
pub fn plain(text: &str) -> Result<Value, Fault> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN") || matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => {
            return Err(Fault::yaml(format!("{text} is a number that Kubernetes cannot hold"), QUOTE_IT));
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// The value of a scalar with a tag. `name` is the tag without `!!`; other tags make a string.
pub fn tagged(text: &str, name: &str) -> Result<Value, Fault> {
    let value = match name {
        "null" => plain(text).ok().filter(Value::is_null),
        "bool" => plain(text).ok().filter(Value::is_boolean),
        "int" => integer(&text.replace('_', "")),
        "float" => number(text),
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace('\n', "")).ok();
            bytes.map(|bytes| String::from_utf8_lossy(&bytes).into())
        }
        _ => Some(text.into()),
    };
    value.ok_or_else(|| Fault::yaml(format!("the value does not fit its tag !!{name}"), QUOTE_IT))
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn number(text: &str) -> Option<Value> {
    let between_digits = |(at, _): (usize, &str)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit()) && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    match text.bytes().next()? {
        b'0'..=b'9' | b'+' | b'-' => {}
        b'.' if text.match_indices('_').all(between_digits) => {}
        _ => return None,
    }
    let digits = text.replace('_', "");
    integer(&digits).or_else(|| float(&digits))
}

fn integer(text: &str) -> Option<Value> {
    let (is_negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if is_negative { 0_i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

/// Go writes a whole float without a fraction, so `1.0` and `1e3` reach the API server as integers.
fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(number.to_string().parse::<i64>().map_or_else(|_| number.into(), Value::from))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::manifest::documents;

    /// `tests/cluster/check.rs` holds the same table against kubectl itself.
    #[test]
    fn values_mean_what_they_mean_to_kubectl() {
        for line in include_str!("../../tests/data/check/kubectl-values.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let text = format!("value: {}\n", case["yaml"].as_str().unwrap());
            let read = documents::read(&text).next().unwrap().ok().map(|root| root.to_value()["value"].take());
            assert_eq!(read.as_ref(), case.get("json"), "{text}");
        }
    }
}
