//! Field types with their own way of parsing.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// A string that needs no allocation up to 24 bytes, which most in a pod stay under.
pub type Text = compact_str::CompactString;

pub type Map<T = Text> = BTreeMap<Text, T>;

/// Hands a struct's fields to its parser only as a map. Left alone, serde would also take them from a list, by position.
pub struct MapOnly<D>(pub D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for MapOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// An env value or a word of a command, which may hold a secret. It cannot be printed, so it reaches no message by accident.
#[derive(Default, serde::Deserialize)]
pub struct Private(Option<Text>);

impl Private {
    pub fn is_set(&self) -> bool {
        !self.reveal().is_empty()
    }

    /// The text, for a comparison.
    pub fn reveal(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Private")
    }
}

/// A port by number or by name.
#[derive(Debug)]
pub enum Port {
    Number(i64),
    Name(String),
}

impl Default for Port {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl Visitor<'_> for Either {
            type Value = Port;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a port's number or name")
            }
            fn visit_i64<E: Error>(self, number: i64) -> Result<Port, E> {
                Ok(Port::Number(number))
            }
            fn visit_u64<E: Error>(self, number: u64) -> Result<Port, E> {
                Ok(Port::Number(i64::try_from(number).unwrap_or(i64::MAX)))
            }
            fn visit_str<E: Error>(self, name: &str) -> Result<Port, E> {
                Ok(Port::Name(name.to_owned()))
            }
        }
        deserializer.deserialize_any(Either)
    }
}
