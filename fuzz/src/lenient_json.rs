//! Reads JSON as any lenient parser might: with either of two duplicate keys, in any spelling.

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

/// Returns the keys of an object with their raw values, or `None` if `json` is not an object.
pub fn parse_members(json: &[u8]) -> Option<Vec<(String, String)>> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    parser.deserialize_map(MembersVisitor).ok().filter(|_| parser.end().is_ok())
}

/// Returns every value that some parser would find at `path`. The segment `*` selects each item of
/// an array.
pub fn find_values(json: &[u8], path: &[&str]) -> Vec<String> {
    let Some((segment, rest)) = path.split_first() else {
        return vec![String::from_utf8_lossy(json).into()];
    };
    let values: Vec<String> = if *segment == "*" {
        let items: Vec<&RawValue> = serde_json::from_slice(json).unwrap_or_default();
        items.into_iter().map(|item| item.get().into()).collect()
    } else {
        let members = parse_members(json).into_iter().flatten();
        members.filter(|(key, _)| is_equivalent_key(key, segment)).map(|(_, value)| value).collect()
    };
    values.iter().flat_map(|value| find_values(value.as_bytes(), rest)).collect()
}

/// Returns the values at `path` that are strings.
pub fn find_strings(json: &[u8], path: &[&str]) -> Vec<String> {
    find_values(json, path).iter().filter_map(|value| serde_json::from_str(value).ok()).collect()
}

/// Returns whether some parser would read `key` as `name`. Go ignores case, protobuf accepts
/// `task_id` for `taskId`, and a C string ends at NUL.
pub fn is_equivalent_key(key: &str, name: &str) -> bool {
    let normalize = |text: &str| {
        let text = text.split('\0').next().unwrap().to_uppercase().to_lowercase();
        (text.starts_with(['_', '-']), text.replace(['_', '-'], ""))
    };
    normalize(key) == normalize(name)
}

/// Returns whether two names are equal after trimming, ignoring case and punctuation.
pub fn is_equivalent_name(left: &str, right: &str) -> bool {
    let normalize = |name: &str| {
        name.trim().to_uppercase().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
    };
    normalize(left) == normalize(right)
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Vec<(String, String)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            members.push((key, value.get().into()));
        }
        Ok(members)
    }
}
