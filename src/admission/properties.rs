//! What must hold for any input. The seeded tests and the fuzz targets both call these, and a panic is a failure.

#![allow(clippy::unwrap_used)]

#[cfg(test)]
mod tests;

use serde_json::Value;

use super::{Outcome, Review, ValidationRequest, Verdict, mutate};
use crate::config::Config;
use crate::model::pod::{Amount, image};

/// The answers of `/validate` and `/mutate`, with the outcome of the first.
fn answers(body: &[u8], config: &Config) -> Option<(Outcome, [Vec<u8>; 2])> {
    let review = Review::parse(body).ok()?;
    let validation = ValidationRequest::of_review(&review, config);
    if let Some(pod) = validation.as_ref().and_then(|validation| validation.trial("ci", config)) {
        assert!(pod["kind"] == "Pod", "{pod}");
    }
    let verdict =
        Verdict::of_findings(validation.map(|validation| validation.findings(config)).unwrap_or_default(), config.mode);
    assert!(!verdict.message().contains(crate::model::text::is_hidden), "{:?}", verdict.message());
    let outcome = verdict.outcome;
    let answers = [verdict, Verdict::of_mutation(mutate(&review, config), config.mode)]
        .map(|verdict| verdict.to_json(&review, "name").unwrap());
    Some((outcome, answers))
}

fn patch(review: &Value, config: &Config) -> Option<json_patch::Patch> {
    let body = review.to_string();
    let mutation = mutate(&Review::parse(body.as_bytes()).ok()?, config)?;
    Some(serde_json::from_value(mutation.patch).unwrap())
}

/// Returns the outcome and whether there was a patch, or `None` if `body` is no review.
pub fn review(body: &[u8], config: &Config) -> Option<(Outcome, bool)> {
    let (outcome, given) = answers(body, config)?;
    let mut review: Value = serde_json::from_slice(body).ok()?;
    let object = review.pointer("/request/object").filter(|object| object.is_object())?.clone();

    // Leading space turns a Pod off the one-pass route, which must make no difference.
    let padded = answers(&[&[b' '; 300], body].concat(), config).unwrap().1;
    assert_eq!(given.map(String::from_utf8), padded.map(String::from_utf8));

    let mut unchanged = review.clone();
    unchanged["request"]["operation"] = "UPDATE".into();
    unchanged["request"]["oldObject"] = object;
    let (unchanged_outcome, _) = answers(unchanged.to_string().as_bytes(), config)?;
    assert_ne!(unchanged_outcome, Outcome::Denied, "an update that changes nothing is denied: {unchanged}");
    assert!(patch(&unchanged, config).is_none(), "an update that changes nothing is patched: {unchanged}");

    let first = patch(&review, config);
    if let Some(first) = &first {
        let applied = json_patch::patch(&mut review["request"]["object"], first);
        assert!(applied.is_ok(), "the patch does not apply to {review}");
        assert!(patch(&review, config).is_none(), "patched a second time: {review}");
    }
    Some((outcome, first.is_some()))
}

/// Returns whether `text` is a quantity.
pub fn quantity(text: &str) -> bool {
    let Some(amount) = Amount::parse(text) else { return false };
    assert_eq!(amount.to_milli().to_milli(), amount.to_milli(), "{text:?}");
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        assert!(amount.to_milli() >= amount, "{text:?}");
        assert_eq!(Amount::parse(&format!("+0{text}")), Some(amount), "{text:?}");
        assert_eq!(Amount::parse(&format!("-{text}")).map(|negated| negated.plus(amount)), Some(Amount::ZERO));
    }
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        assert_eq!(Amount::parse(&format!("{text}000m")), Some(amount), "{text:?}");
        if let Ok(number) = text.parse::<u32>() {
            assert_eq!(Amount::parse(&format!("{text}Gi")), Some(Amount::units(i64::from(number) << 30)));
        }
    }
    true
}

/// Returns whether `text` is an image reference.
pub fn image_reference(text: &str) -> bool {
    match image::repository(text) {
        Ok(name) => {
            let rest = text.strip_prefix(name).unwrap();
            assert!(text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-/:@[]".contains(&b)), "{text:?}");
            assert!(!text.contains("://"), "{text:?}");
            assert!(!name.is_empty() && (rest.is_empty() || rest.starts_with([':', '@'])), "{text:?}");
            assert_eq!(image::repository(&format!("{name}:1@sha256:{:064}", 0)), Ok(name), "{text:?}");
            true
        }
        Err(error) => {
            assert!(!error.to_string().contains(crate::model::text::is_hidden), "{text:?}");
            false
        }
    }
}
