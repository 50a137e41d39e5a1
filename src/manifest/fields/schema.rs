//! Which fields each type has: Kubernetes' own from k8s-openapi, the custom kinds from a table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::{apps::v1::StatefulSetSpec, batch::v1::Job, core::v1::Pod};
use serde_json::Value;

use super::kinds;
use crate::yaml::node::{Data, Node};

pub type Fields = BTreeMap<String, Shape>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Any,
    String,
    Integer,
    Boolean,
    /// A quantity or a port.
    StringOrNumber,
    List(Box<Shape>),
    /// A map with free keys.
    Map(Box<Shape>),
    Struct(String),
}

static TYPES: LazyLock<BTreeMap<String, Fields>> = LazyLock::new(|| {
    let mut generator = schemars::SchemaGenerator::default();
    generator.subschema_for::<Pod>();
    generator.subschema_for::<Job>();
    generator.subschema_for::<StatefulSetSpec>();
    let mut types = BTreeMap::new();
    for (name, schema) in generator.definitions() {
        let properties = schema["properties"].as_object().into_iter().flatten();
        // A status is the cluster's to write.
        let shape = |key: &str, schema| if key == "status" { Shape::Any } else { Shape::from_schema(schema) };
        let fields = properties.map(|(key, schema)| (key.clone(), shape(key, schema))).collect();
        types.insert(short(name).to_owned(), fields);
    }
    for (name, _) in kinds::TYPES {
        types.insert((*name).to_owned(), custom(name, &types));
    }
    types
});

fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn custom(name: &str, known: &BTreeMap<String, Fields>) -> Fields {
    let Some((_, words)) = kinds::TYPES.iter().find(|(custom, _)| *custom == name) else {
        return known.get(name).cloned().unwrap_or_default();
    };
    let mut fields = Fields::new();
    for word in words.split_whitespace() {
        if let Some(other) = word.strip_prefix('+') {
            fields.extend(custom(other, known));
        } else {
            let (key, shape) = word.split_once(':').unwrap_or((word, "string"));
            fields.insert(key.to_owned(), Shape::named(shape));
        }
    }
    fields
}

impl Shape {
    /// Reads a type in the notation of [`kinds::TYPES`].
    pub fn named(name: &str) -> Self {
        let inner = || Box::new(Self::named(name.get(1..name.len() - 1).unwrap_or_default()));
        match name {
            "any" | "FieldsV1" => Self::Any,
            "string" | "Time" => Self::String,
            "int" | "integer" => Self::Integer,
            "bool" | "boolean" => Self::Boolean,
            "Quantity" | "IntOrString" => Self::StringOrNumber,
            _ if name.starts_with('[') => Self::List(inner()),
            _ if name.starts_with('{') => Self::Map(inner()),
            _ => Self::Struct(name.to_owned()),
        }
    }

    fn from_schema(schema: &Value) -> Self {
        match schema["$ref"].as_str().or(schema["type"].as_str()).unwrap_or("any") {
            "array" => Self::List(Box::new(Self::from_schema(&schema["items"]))),
            "object" => Self::Map(Box::new(Self::from_schema(&schema["additionalProperties"]))),
            name => Self::named(short(name)),
        }
    }

    /// The fields of a struct, or of the structs in a list.
    pub fn fields(&self) -> Option<&'static Fields> {
        match self {
            Self::Struct(name) => TYPES.get(name),
            Self::List(item) => item.fields(),
            _ => None,
        }
    }

    /// Whether `node` is of this type, judged by its outside alone.
    pub fn admits(&self, node: &Node) -> bool {
        match (self, &node.data) {
            (Self::Any, _)
            | (_, Data::Scalar(Value::Null))
            | (Self::String | Self::StringOrNumber, Data::Scalar(Value::String(_)))
            | (Self::StringOrNumber, Data::Scalar(Value::Number(_)))
            | (Self::Boolean, Data::Scalar(Value::Bool(_)))
            | (Self::List(_), Data::List(_))
            | (Self::Map(_) | Self::Struct(_), Data::Map(_)) => true,
            (Self::Integer, Data::Scalar(value)) => value.is_i64(),
            _ => false,
        }
    }

    /// In the words that [`crate::model::finding::Finding::wrong_type`] expects.
    pub fn description(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Boolean => "true or false",
            Self::StringOrNumber => "a string or a number",
            Self::List(_) => "a list",
            Self::Any | Self::Map(_) | Self::Struct(_) => "a map",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_that_is_named_exists() {
        for (name, fields) in TYPES.iter() {
            for (key, mut shape) in fields {
                while let Shape::List(inner) | Shape::Map(inner) = shape {
                    shape = inner;
                }
                assert!(!matches!(shape, Shape::Struct(_)) || shape.fields().is_some(), "{name}.{key}: {shape:?}");
            }
        }
        let words = kinds::TYPES.iter().flat_map(|(_, words)| words.split_whitespace());
        for included in words.filter_map(|word| word.strip_prefix('+')) {
            assert!(TYPES.contains_key(included), "{included}");
        }
    }
}
