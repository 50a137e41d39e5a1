//! `check` beside the tools that it models, and beside a cluster's answers.

mod cluster;
mod helm;
mod kustomize;

use fastrand::Rng;
use serde_json::{Value, json};

/// One of `choices`, where null stands for a key that is not written.
fn pick(random: &mut Rng, choices: &Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

/// The API server makes no difference between null, an empty list and nothing.
fn pruned(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let written = fields.iter().filter(|(_, value)| !value.is_null() && **value != json!([]));
            written.map(|(key, value)| (key, pruned(value))).collect()
        }
        Value::Array(items) => items.iter().map(pruned).collect(),
        other => other.clone(),
    }
}
