//! Detects a client's roots in a message. A file server exposes the directories that they name.

use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError, RpcMessage};
use serde_json::value::RawValue;

/// The name of the field, and of the client's capability.
pub const ROOTS: &str = "roots";

/// Returns whether `message` contains the result of a `roots/list` request, either as a JSON-RPC
/// response or in the `inputResponses` of 2026-07-28.
pub fn has_roots(message: &RpcMessage) -> Result<bool, GatewayError> {
    if message.method.is_none() {
        return message.envelope.get_raw("result")?.map_or(Ok(false), is_roots_result);
    }
    for result in message.params.get_object_or_empty("inputResponses")?.values() {
        if is_roots_result(result)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the error for roots that no rule allows.
pub fn create_roots_error() -> GatewayError {
    let reason = r#"this credential may not send roots; that requires a rule methods."roots/list""#;
    RpcError::invalid_request(reason).with_log_reason(reason).into()
}

fn is_roots_result(result: &RawValue) -> Result<bool, GatewayError> {
    if !result.get().starts_with(['{', '[']) {
        return Ok(false);
    }
    // This rejects an array, which some parsers read as an object's fields in order.
    let result = RawObject::parse(result.get().as_bytes()).map_err(|error| {
        RpcError::invalid_request(format!("a result must be an object: {error}"))
    })?;
    Ok(result.has_any_spelling(ROOTS))
}
