//! Parsing a stored object without its `managedFields`, which are most of the work. They are kept only for a runner
//! that has a job, since nothing else says when it got that.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub fn parse(json: &str) -> serde_json::Result<Value> {
    Without(&["metadata", "managedFields"]).deserialize(&mut serde_json::Deserializer::from_str(json))
}

/// Reads a map, and leaves out the field at this path.
struct Without(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Without {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Without {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = match self.0 {
                [last] if key == *last => {
                    let written = entries.next_value::<&RawValue>()?.get();
                    if !written.contains("\"f:jobId\"") && !written.contains("\"f:jobRequestId\"") {
                        continue;
                    }
                    let writes: Vec<&RawValue> = serde_json::from_str(written).unwrap_or_default();
                    let of_job = writes.iter().map(|write| write.get()).filter(|write| write.contains("\"f:job"));
                    of_job.filter_map(|write| serde_json::from_str::<Value>(write).ok()).collect()
                }
                [first, rest @ ..] if key == *first => entries.next_value_seed(Without(rest))?,
                _ => entries.next_value()?,
            };
            fields.insert(key, value);
        }
        Ok(Value::Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_the_objects_own_managed_fields_are_left_out() {
        let metadata = json!({"name": "a", "managedFields": [{"manager": "m"}]});
        let object = json!({"metadata": metadata, "spec": {"metadata": metadata}}).to_string();
        assert_eq!(super::parse(&object).unwrap(), json!({"metadata": {"name": "a"}, "spec": {"metadata": metadata}}));
    }
}
