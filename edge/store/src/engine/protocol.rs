//! The text that a sender and a partition exchange.
//!
//! A message is the protocol version, the command's name and its arguments in JSON. An output is
//! the milliseconds that the sender must wait, and JSON. Single spaces separate the parts.

use super::{InternalError, codec};
use serde::Serialize;
use std::borrow::Cow;
use std::time::Duration;

/// The version of the commands, which a sender and a partition must share.
///
/// The number changes by hand, when a command's meaning changes and its schema does not. The rest
/// is a digest of every command's name, arguments and output: a test computes it, and fails with
/// the new value. Version 1 had no version field.
pub const PROTOCOL_VERSION: &str = "2-c6bee947";

/// Encodes the protocol version, the command's `name` and its `arguments` as one message.
pub fn encode_message(name: &str, arguments: &impl Serialize) -> Result<String, InternalError> {
    codec::encode_prefixed(&[PROTOCOL_VERSION, name], arguments)
}

/// Returns the command's name and its arguments, if `message` has this protocol version.
pub fn decode_message(message: &str) -> Result<(&str, &str), InternalError> {
    match message.split_once(' ').unwrap_or_default() {
        (PROTOCOL_VERSION, command) => Ok(command.split_once(' ').unwrap_or_default()),
        (version, _) => Err(InternalError::new(format!(
            "the message starts with {version:.32}, but the partition has protocol version \
             {PROTOCOL_VERSION}"
        ))),
    }
}

/// Encodes the revocation `delay` in milliseconds, followed by the command's `output` as JSON.
pub fn encode_output(delay: Duration, output: &impl Serialize) -> Result<String, InternalError> {
    let delay_ms: Cow<str> =
        if delay.is_zero() { "0".into() } else { delay.as_millis().to_string().into() };
    codec::encode_prefixed(&[&delay_ms], output)
}

/// Removes the delay from the start of `output`, which leaves the JSON.
pub fn take_delay(output: &mut String) -> Result<Duration, InternalError> {
    let prefix = output.drain(..output.find(' ').unwrap_or(0));
    let delay_ms = prefix.as_str().parse().ok();
    delay_ms
        .map(Duration::from_millis)
        .ok_or_else(|| InternalError::new("the partition's output does not start with a delay"))
}
