//! A JSON object whose fields are parsed on demand and otherwise kept as written. It borrows its
//! values from the text, so reading a large message copies none of it.
//!
//! Never put one, or any `RawValue`, in `json!`. That macro parses it completely, which takes many
//! times its size, and panics on what a `Value` cannot represent, such as `1e999`.

use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::borrow::Cow;
use std::fmt;

/// The maximum number of keys in an object that a door parses. A tool's arguments are not parsed.
const MAX_KEYS: usize = 256;

/// The fields of a JSON object in their original order, including repeated keys.
#[derive(Clone, Default)]
pub struct RawObject<'a>(Vec<(String, Cow<'a, RawValue>)>);

/// A field of a [`RawObject`] that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error("{0} is given more than once, or in another spelling")]
    Ambiguous(&'static str),
    #[error("{0}: {1}")]
    WrongType(&'static str, serde_json::Error),
}

impl<'a> RawObject<'a> {
    /// Parses `json`, which must be an object.
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    /// Converts `value`. A value that is not an object gives an empty object.
    pub fn from_value(value: &Value) -> Self {
        let mut object = Self::default();
        value.as_object().into_iter().flatten().for_each(|(name, value)| object.set(name, value));
        object
    }

    /// Copies the values, so that the object can outlive its text.
    pub fn into_owned(self) -> RawObject<'static> {
        RawObject(
            self.0.into_iter().map(|(key, value)| (key, Cow::Owned(value.into_owned()))).collect(),
        )
    }

    /// Returns the length of the object's JSON, if no key needs an escape.
    pub fn get_json_length(&self) -> usize {
        self.0.iter().map(|(key, value)| key.len() + value.get().len() + 4).sum::<usize>() + 2
    }

    /// Serializes the object into a buffer that is allocated once.
    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.get_json_length());
        serde_json::to_writer(&mut bytes, self).map(|()| bytes)
    }

    /// Returns the field `name` only if every common parser would find the same value. Parsers
    /// differ on which duplicate key wins, Go's ignores case, and protobuf's accepts `task_id` for
    /// `taskId`.
    fn find_value(&self, name: &'static str) -> Result<Option<&Cow<'a, RawValue>>, FieldError> {
        let mut matches = self.0.iter().filter(|(key, _)| is_equivalent_key(key, name));
        match (matches.next(), matches.next()) {
            (None, _) => Ok(None),
            (Some((key, value)), None) if key == name || *key == to_snake_case(name) => {
                Ok(Some(value))
            }
            _ => Err(FieldError::Ambiguous(name)),
        }
    }

    /// Returns the field `name` as it was written.
    pub fn get_raw(&self, name: &'static str) -> Result<Option<&RawValue>, FieldError> {
        Ok(self.find_value(name)?.map(AsRef::as_ref))
    }

    /// Deserializes the field `name`. Null counts as absent.
    pub fn get<T: DeserializeOwned>(&self, name: &'static str) -> Result<Option<T>, FieldError> {
        self.get_raw(name)?.map_or(Ok(None), |raw| {
            serde_json::from_str(raw.get()).map_err(|error| FieldError::WrongType(name, error))
        })
    }

    /// Returns the object in the field `name`. Null counts as absent.
    pub fn get_object(&self, name: &'static str) -> Result<Option<Self>, FieldError> {
        match self.find_value(name)? {
            None => Ok(None),
            Some(Cow::Borrowed(raw)) => serde_json::from_str(raw.get()),
            Some(Cow::Owned(raw)) => serde_json::from_str(raw.get())
                .map(|object: Option<RawObject>| object.map(RawObject::into_owned)),
        }
        .map_err(|error| FieldError::WrongType(name, error))
    }

    /// Returns the object in the field `name`, or an empty object if the field is absent.
    pub fn get_object_or_empty(&self, name: &'static str) -> Result<Self, FieldError> {
        Ok(self.get_object(name)?.unwrap_or_default())
    }

    /// Returns the array of objects in the field `name`. Null counts as absent.
    pub fn get_objects(
        &self,
        name: &'static str,
    ) -> Result<Option<Vec<RawObject<'_>>>, FieldError> {
        self.get_raw(name)?.map_or(Ok(None), |raw| {
            serde_json::from_str(raw.get()).map_err(|error| FieldError::WrongType(name, error))
        })
    }

    /// Returns the string in the field `name`. An empty string counts as absent, as in protobuf.
    pub fn get_string(&self, name: &'static str) -> Result<Option<String>, FieldError> {
        Ok(self.get::<String>(name)?.filter(|text| !text.is_empty()))
    }

    /// Returns every key, including repeated ones.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// Returns every value, including those of repeated keys.
    pub fn values(&self) -> impl Iterator<Item = &RawValue> {
        self.0.iter().map(|(_, value)| value.as_ref())
    }

    /// Returns whether any parser could find a field `name`, in whatever spelling.
    pub fn has_any_spelling(&self, name: &str) -> bool {
        self.keys().any(|key| is_equivalent_key(key, name))
    }

    /// Returns whether a key equals `name` exactly.
    pub fn contains_key(&self, name: &str) -> bool {
        self.keys().any(|key| key == name)
    }

    /// Returns whether the object has the `result` or the `error` of a JSON-RPC response.
    pub fn is_response(&self) -> bool {
        self.contains_key("result") || self.contains_key("error")
    }

    /// Replaces every spelling of the field `name` with `value`.
    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        if let Ok(value) = to_raw_value(value) {
            self.set_raw(name, value);
        }
    }

    /// Sets the field `name` to JSON that is already serialized.
    pub fn set_raw(&mut self, name: &str, value: Box<RawValue>) {
        self.remove(name);
        self.0.push((name.into(), Cow::Owned(value)));
    }

    /// Removes from the array `name` each object for which `should_keep` returns false.
    pub fn retain_objects(
        &mut self,
        name: &'static str,
        should_keep: impl FnMut(&RawObject) -> bool,
    ) -> Result<(), FieldError> {
        let Some(mut objects) = self.get_objects(name)? else { return Ok(()) };
        objects.retain(should_keep);
        let retained =
            to_raw_value(&objects).map_err(|error| FieldError::WrongType(name, error))?;
        self.set_raw(name, retained);
        Ok(())
    }

    /// Removes every spelling of the field `name`.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !is_equivalent_key(key, name));
    }
}

/// Returns whether a lenient parser reads `key` as `name`. Most keys differ in their first letter,
/// which is much cheaper to compare.
fn is_equivalent_key(key: &str, name: &str) -> bool {
    let get_first_letter =
        |text: &str| text.bytes().next().filter(u8::is_ascii).map(|byte| byte.to_ascii_lowercase());
    key == name
        || (get_first_letter(key).is_none_or(|letter| Some(letter) == get_first_letter(name))
            && normalize_key(key).eq(normalize_key(name)))
}

/// Returns the characters of `key` as the most lenient parser compares them. A C string ends at
/// NUL.
fn normalize_key(key: &str) -> impl Iterator<Item = char> {
    let characters = key
        .chars()
        .take_while(|character| *character != '\0')
        .enumerate()
        .filter(|(index, character)| *index == 0 || !"_-".contains(*character));
    characters.flat_map(|(_, character)| character.to_uppercase()).flat_map(char::to_lowercase)
}

fn to_snake_case(name: &str) -> String {
    name.chars()
        .flat_map(|character| {
            character
                .is_ascii_uppercase()
                .then_some('_')
                .into_iter()
                .chain([character.to_ascii_lowercase()])
        })
        .collect()
}

impl Serialize for RawObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for RawObject<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for RawObject<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            if self.0.len() == MAX_KEYS {
                return Err(A::Error::custom(format!("an object has more than {MAX_KEYS} keys")));
            }
            self.0.push((key, Cow::Borrowed(value)));
        }
        Ok(self)
    }
}
