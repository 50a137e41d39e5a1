//! From JSON to the model, with a finding for what does not parse.

use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;

/// Removes null entries from every map: to Kubernetes, null means unset.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Parses `value`. The finding names the bad field and its type, never its value, which may be a secret.
pub fn parse<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Box<Finding>> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(Step::Index(*index)),
            Segment::Map { key } => Some(Step::Key(key.clone())),
            _ => None,
        });
        let field = FieldPath(steps.collect());
        let message = error.inner().to_string();
        let expected = match message.rsplit_once(", expected ").map_or("", |(_, expected)| expected) {
            "i32" => "a whole number of 32 bits",
            "i64" => "a whole number",
            "a sequence" => "a list",
            "a boolean" => "true or false",
            "" => "a map",
            expected => expected,
        };
        Box::new(Finding::wrong_type(field.clone(), expected, field.find(value).unwrap_or(&Value::Null)))
    })
}

impl Finding {
    /// An `api/malformed` finding for `found` where `expected` belongs.
    pub fn wrong_type(field: FieldPath, expected: &str, found: &Value) -> Self {
        let (kind, fix) = match (found, expected) {
            (Value::Bool(_), "a string") => {
                ("a boolean", "put it in quotes; YAML reads yes, no, on, off, true and false as booleans")
            }
            (Value::Number(_), "a string") => ("a number", "put it in quotes"),
            (Value::String(_), "true or false") => ("a string", "write true or false, without quotes"),
            (Value::String(_), _) if expected.starts_with("a whole") => {
                ("a string", "write digits only, without quotes")
            }
            (Value::Object(_), "a list") => ("a map", "start each entry with \"- \""),
            (Value::Array(_), "a map") => ("a list", "remove the \"- \" before its keys"),
            (Value::Null, _) => ("empty", "fill it in or remove it"),
            (Value::Bool(_), _) => ("a boolean", "correct the value"),
            (Value::Number(_), _) => ("this number", "correct the value"),
            (Value::String(_), _) => ("a string", "correct the value"),
            (Value::Array(_), _) => ("a list", "check the indentation"),
            (Value::Object(_), _) => ("a map", "check the indentation"),
        };
        Self::new(Rule::Malformed, field, format!("must be {expected}, not {kind}"), fix)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::pod::Pod;

    #[test]
    fn a_list_is_not_a_map() {
        let pod = json!({"spec": {"securityContext": [{"runAsUser": 1}]}});
        assert_eq!(
            parse::<Pod>(&pod).unwrap_err().to_string(),
            "spec.securityContext: must be a map, not a list; remove the \"- \" before its keys [api/malformed]"
        );
    }

    #[test]
    fn names_the_field_and_keeps_the_value_out() {
        let pod = json!({"spec": {"containers": [{"env": [{"name": "PIN", "value": 4711}]}]}});
        assert_eq!(
            parse::<Pod>(&pod).unwrap_err().to_string(),
            "spec.containers[0].env[0].value: must be a string, not a number; put it in quotes [api/malformed]"
        );
    }
}
