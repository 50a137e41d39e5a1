//! Fingerprints of templates, which are the same whether or not a Go controller has written the template back.
//!
//! Go leaves out some zero values, adds some empty ones, and rewrites quantities. Nothing else is ignored:
//! `runAsNonRoot: false` and `runAsUser: 0` are changes. Budgets store these, so a change here ends every pause once.

use std::sync::Arc;

use serde_json::Value;

use crate::model::json::Json;
use crate::model::pod::Amount;
use crate::model::text;

/// Fields for which `false`, `0` or `{}` is the same as absent.
const ZERO_IS_ABSENT: &[&str] = &[
    "",
    "divisor",
    "failureThreshold",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "metadata",
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "limits",
    "requests",
    "partition",
    "periodSeconds",
    "readOnly",
    "resources",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "timeoutSeconds",
    "tty",
];
const MOST_FIELDS: usize = 128;
/// Fields that hold a quantity, or a map of them.
const QUANTITIES: &[&str] = &["divisor", "limits", "overhead", "requests", "sizeLimit"];

pub fn fingerprint(parts: &[&Value]) -> String {
    let digests: Vec<String> = parts.iter().map(|part| digest("", part, false).unwrap_or_default()).collect();
    text::digest(&digests.join(","))
}

/// The path of each field of a pool's template, down to those of its containers, with a hash of its value.
pub fn field_hashes(template: &Value) -> Box<[(Arc<str>, u64)]> {
    fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.as_object().into_iter().flatten()
    }
    let mut hashes = Vec::new();
    let mut add = |path: String, key: &str, value: &Value| {
        let hash = digest(key, value, false).and_then(|digest| u64::from_str_radix(&digest, 16).ok());
        hashes.extend(hash.map(|hash| (text::excerpt(&path, 100).into(), hash)));
    };
    for (key, value) in fields(&template["metadata"]).chain(fields(&template["spec"])) {
        if !matches!(key.as_str(), "containers" | "initContainers") {
            add(key.clone(), key, value);
            continue;
        }
        for container in value.items() {
            for (field, value) in fields(container).filter(|(field, _)| *field != "name") {
                add(format!("{key}[{}].{field}", container["name"].text()), field, value);
            }
        }
    }
    hashes.truncate(MOST_FIELDS);
    hashes.into()
}

/// `None` for a value that is as good as absent.
fn digest(key: &str, value: &Value, quantity: bool) -> Option<String> {
    let quantity = quantity || QUANTITIES.contains(&key);
    let (text, zero) = match value {
        Value::Null => return None,
        Value::String(text) if text.is_empty() => return None,
        Value::Array(items) if items.is_empty() => return None,
        Value::Array(items) => {
            (items.iter().map(|item| digest("-", item, quantity).unwrap_or_default() + ",").collect(), false)
        }
        Value::Object(fields) => {
            let entry = |(key, value): (&String, &Value)| Some(text::digest(key) + &digest(key, value, quantity)?);
            let text: String = fields.iter().filter_map(entry).collect();
            let empty = text.is_empty();
            (text, empty)
        }
        scalar => {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            match Amount::parse(&text).filter(|_| quantity) {
                Some(amount) => (format!("{amount:?}"), amount == Amount::ZERO),
                None => (text, *scalar == 0 || *scalar == false),
            }
        }
    };
    (!zero || !ZERO_IS_ABSENT.contains(&key)).then(|| text::digest(&text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::yaml;

    fn same(a: &str, b: &str) -> bool {
        fingerprint(&[&yaml(a)]) == fingerprint(&[&yaml(b)])
    }

    #[test]
    fn a_round_trip_through_go_is_no_change() {
        assert!(same("resources: {limits: {cpu: 1, memory: 1024Mi}}", "resources: {limits: {cpu: '1', memory: 1Gi}}"));
        assert!(same(
            "{tty: false, args: [], probe: {initialDelaySeconds: 0}}",
            "{resources: {}, probe: {}, metadata: {creationTimestamp: null}}"
        ));
        assert!(same(
            "resourceFieldRef: {resource: limits.cpu}",
            "resourceFieldRef: {resource: limits.cpu, divisor: '0'}"
        ));
    }

    #[test]
    fn a_zero_that_means_something_is_a_change() {
        for field in ["runAsNonRoot: false", "runAsUser: 0", "livenessProbe: {}", "env: [{}]"] {
            assert!(!same("{name: a}", &format!("{{name: a, {field}}}")), "{field}");
        }
        assert!(!same("value: '1.10'", "value: '1.1'"));
    }
}
