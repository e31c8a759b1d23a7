//! The encoding of commands, outputs and records: a prefix, a space, and JSON.

use super::InternalError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns each of `prefixes` with a space after it, and then the JSON of `value`.
pub fn encode_prefixed(prefixes: &[&str], value: &impl Serialize) -> Result<String, InternalError> {
    let mut text = create_buffer(prefixes);
    let write_result = serde_json::to_writer(&mut text, value);
    finish_buffer(text, write_result)
}

/// Parses `json`. An error names `subject`.
pub fn decode_json<T: DeserializeOwned>(subject: &str, json: &str) -> Result<T, InternalError> {
    serde_json::from_str(json).map_err(|error| create_decode_error(subject, error))
}

// The remaining functions are not generic, so that hundreds of types share one copy of them.

fn create_buffer(prefixes: &[&str]) -> Vec<u8> {
    let mut text = Vec::with_capacity(512);
    for prefix in prefixes {
        text.extend(prefix.as_bytes());
        text.push(b' ');
    }
    text
}

fn finish_buffer(
    text: Vec<u8>,
    write_result: serde_json::Result<()>,
) -> Result<String, InternalError> {
    write_result.map_err(InternalError::new)?;
    String::from_utf8(text).map_err(InternalError::new)
}

/// Omits serde's message, which could copy a stored value into the log.
fn create_decode_error(subject: &str, error: serde_json::Error) -> InternalError {
    InternalError::new(format!("cannot deserialize {subject} at byte {}", error.column()))
}
