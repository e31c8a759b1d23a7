//! Strict deserialization of parsed JSON or TOML.
//!
//! A derived `Deserialize` ignores unknown keys and accepts an array as a struct, so a typing error
//! could silently drop a rule or a condition. Deserializing through a [`StrictValue`] rejects both,
//! for every type. It also compiles to much less code than each format's own deserializer.

mod deserializer;
mod error;
mod json;

pub use error::{DeserializeError, DeserializeErrorKind, ExpectedType, PathSegment};

use alloc::string::String;
use alloc::vec::Vec;
use deserializer::StrictDeserializer;
use serde::de::DeserializeOwned;
use toml::de::DeValue;

/// The largest integer that every host language represents exactly.
pub const MAX_INTEGER: u64 = (1 << 53) - 1;

/// A parsed JSON or TOML value.
#[derive(Debug)]
pub enum StrictValue {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// An integer from 0 to [`MAX_INTEGER`].
    Integer(u64),
    /// A date, or a number that is negative, fractional or above [`MAX_INTEGER`]. No field accepts
    /// one.
    Unsupported,
    /// A string.
    String(String),
    /// An array.
    Array(Vec<StrictValue>),
    /// An object or a table. Duplicate keys are kept, so that deserialization can reject them.
    Object(Vec<(String, StrictValue)>),
}

/// Returns whether a key can be omitted, given the serde name of its struct and the key.
pub type IsOptional = fn(&str, &str) -> bool;

impl StrictValue {
    /// Deserializes a `T`. A struct's keys must be known and unique, and present unless
    /// `is_optional` accepts them.
    pub fn deserialize_into<T: DeserializeOwned>(
        &self,
        is_optional: IsOptional,
    ) -> Result<T, DeserializeError> {
        T::deserialize(StrictDeserializer { value: self, is_optional })
    }

    /// Returns the first member named `key`, or `None` if there is none or this is not an object.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Returns the members of an object, after checking that each is one of `keys`, that none is
    /// duplicated, and that only those which `is_optional` accepts are absent.
    pub fn check_members(
        &self,
        keys: &'static [&'static str],
        is_optional: &dyn Fn(&str) -> bool,
    ) -> Result<&[(String, Self)], DeserializeError> {
        let Self::Object(members) = self else {
            return Err(self.create_type_error(ExpectedType::Object));
        };
        if let Some((key, _)) = members.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            return Err(
                DeserializeError::from(DeserializeErrorKind::UnknownKey(keys)).with_parent_key(key)
            );
        }
        for key in keys {
            match members.iter().filter(|(name, _)| name == key).count() {
                0 if !is_optional(key) => {
                    return Err(DeserializeError::from(DeserializeErrorKind::MissingKey)
                        .with_parent_key(key));
                }
                0 | 1 => {}
                _ => {
                    return Err(DeserializeError::from(DeserializeErrorKind::DuplicateKey)
                        .with_parent_key(key));
                }
            }
        }
        Ok(members)
    }

    /// Converts `value` recursively. The caller must have bounded its depth.
    pub(crate) fn from_toml(value: &DeValue) -> Self {
        match value {
            DeValue::String(text) => Self::String(String::from(&**text)),
            DeValue::Boolean(value) => Self::Boolean(*value),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or(Self::Unsupported, Self::from_integer),
            DeValue::Float(_) | DeValue::Datetime(_) => Self::Unsupported,
            DeValue::Array(items) => {
                Self::Array(items.iter().map(|item| Self::from_toml(item.get_ref())).collect())
            }
            DeValue::Table(table) => {
                let members = table.iter().map(|(key, value)| {
                    (String::from(&**key.get_ref()), Self::from_toml(value.get_ref()))
                });
                Self::Object(members.collect())
            }
        }
    }

    fn from_integer(number: impl TryInto<u64>) -> Self {
        let number = number.try_into().ok().filter(|number| *number <= MAX_INTEGER);
        number.map_or(Self::Unsupported, Self::Integer)
    }

    fn create_type_error(&self, expected: ExpectedType) -> DeserializeError {
        let found = match self {
            Self::Null => "null",
            Self::Boolean(_) => "true or false",
            Self::Integer(_) => "a number",
            Self::Unsupported => "this value",
            Self::String(_) => "text",
            Self::Array(_) => "a list",
            Self::Object(_) => "a table",
        };
        DeserializeErrorKind::WrongType { found, expected }.into()
    }
}
