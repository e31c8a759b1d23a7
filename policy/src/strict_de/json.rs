//! Parses JSON into a [`StrictValue`].

use super::StrictValue;
use alloc::vec::Vec;
use core::fmt;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

impl StrictValue {
    /// Parses JSON `text`. The parser rejects nesting beyond 127 levels, which bounds every
    /// recursion over the result.
    pub fn from_json(text: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(text)
    }
}

impl<'de> Deserialize<'de> for StrictValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = StrictValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<StrictValue, E> {
        Ok(StrictValue::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<StrictValue, E> {
        Ok(StrictValue::Boolean(value))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<StrictValue, E> {
        Ok(StrictValue::from_integer(number))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<StrictValue, E> {
        Ok(StrictValue::from_integer(number))
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<StrictValue, E> {
        Ok(StrictValue::Unsupported)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<StrictValue, E> {
        Ok(StrictValue::String(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<StrictValue, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(StrictValue::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<StrictValue, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = table.next_entry()? {
            members.push(member);
        }
        Ok(StrictValue::Object(members))
    }
}
