//! The JSON-RPC 2.0 messages of the MCP and A2A doors.

pub mod alias;
mod edit;
mod endpoint;
mod error;
pub mod events;
mod object;
pub mod relay;
mod status;

pub use error::{GatewayError, INVALID_PARAMS, METHOD_NOT_FOUND, RpcError};
pub use object::RawObject;

use crate::Response;
use crate::context::RequestContext;
use crate::http::buffer::Buffer;
use crate::http::extract::{self, JSON};
use crate::http::response;
use doorward_policy::door::{Builtin, Door, Target};
use http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The maximum size of a message that is buffered.
pub const MAX_MESSAGE_BYTES: usize = crate::memory::MAX_BODY_BYTES;

/// The maximum length of an id, a method or a tool name, which a response stream keeps after the
/// message has been freed.
pub const MAX_NAME_BYTES: usize = 1024;

/// A request, a notification or a response that a client sent.
pub struct RpcMessage<'a> {
    /// The text that was parsed, which is also what is forwarded.
    pub bytes: &'a [u8],
    /// The top-level object.
    pub envelope: RawObject<'a>,
    /// The id as written, so that a number of any size is echoed exactly. A notification has none.
    pub id: Option<&'a RawValue>,
    /// `None` for the client's response to a request of the server's.
    pub method: Option<String>,
    pub params: RawObject<'a>,
}

impl<'a> RpcMessage<'a> {
    /// Parses `bytes`, and stores the message's id in `owned_id`.
    fn parse(bytes: &'a [u8], owned_id: &'a mut Option<Box<RawValue>>) -> Result<Self, RpcError> {
        if bytes.trim_ascii_start().starts_with(b"[") {
            let message = "batches are not supported; send one message in each request";
            return Err(RpcError::invalid_request(message));
        }
        let envelope = RawObject::parse(bytes).map_err(|error| match error.is_data() {
            true => RpcError::invalid_request(error),
            false => RpcError::new(error::PARSE_ERROR, error).with_status(StatusCode::BAD_REQUEST),
        })?;
        let to_rpc_error = |error: object::FieldError| RpcError::invalid_request(error);
        let version: Option<String> = envelope.get("jsonrpc").map_err(to_rpc_error)?;
        let method: Option<String> = envelope.get("method").map_err(to_rpc_error)?;
        let params = envelope.get_object_or_empty("params").map_err(to_rpc_error)?;
        let id = envelope.get_raw("id").map_err(to_rpc_error)?;
        let allowed_keys = match method {
            Some(_) => ["jsonrpc", "id", "method", "params"],
            None => ["jsonrpc", "id", "result", "error"],
        };
        let message = if version.as_deref() != Some("2.0")
            || envelope.keys().any(|key| !allowed_keys.contains(&key))
        {
            r#"a message has "jsonrpc": "2.0", an id, and either method and params, or a result or error"#
        } else if !id.is_none_or(is_valid_id) {
            "id must be a string or a number"
        } else if id
            .map(RawValue::get)
            .into_iter()
            .chain(method.as_deref())
            .any(|name| name.len() > MAX_NAME_BYTES)
        {
            "id and method may have up to 1024 bytes"
        } else if method.is_none() && !envelope.is_response() {
            "method is missing"
        } else {
            *owned_id = id.map(ToOwned::to_owned);
            return Ok(Self { id: owned_id.as_deref(), method, params, envelope, bytes });
        };
        Err(RpcError::invalid_request(message))
    }

    /// Returns whether the message expects a response, unlike a notification or a response.
    pub fn is_request(&self) -> bool {
        self.id.is_some() && self.method.is_some()
    }

    /// Returns the method, which is empty for a response.
    pub fn get_method(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    /// Returns the successful response to this request.
    pub fn create_response(&self, result: &impl Serialize) -> Response {
        response::create_json(
            StatusCode::OK,
            &RpcResponse { jsonrpc: "2.0", id: self.id, result: Some(result), error: None },
        )
    }
}

fn is_valid_id(value: &RawValue) -> bool {
    value.get().starts_with(|character: char| {
        character == '"' || character == '-' || character.is_ascii_digit()
    })
}

/// Returns the maximum size of a request to `door` from a caller with a credential.
pub fn get_max_request_bytes(door: &Door) -> usize {
    match door.target {
        Target::Upstream(_) => MAX_MESSAGE_BYTES,
        Target::Builtin(Builtin::Workspace) => doorward_workspace::limits::MAX_REQUEST_BYTES,
        Target::Builtin(_) => extract::MAX_OWN_BODY_BYTES,
    }
}

/// Owns the text that a request's [`RpcMessage`] borrows. It outlives the pipeline, so that an error
/// from any stage can be returned with the request's id.
#[derive(Default)]
pub struct MessageBuffer {
    body: Option<Buffer>,
    request_id: Option<Box<RawValue>>,
}

impl MessageBuffer {
    /// Reads and parses the request's body, which may have up to `max_bytes`.
    pub async fn read_message(
        &mut self,
        ctx: &RequestContext,
        max_bytes: usize,
    ) -> Result<RpcMessage<'_>, GatewayError> {
        let body = self.body.insert(extract::read_body(ctx, JSON, max_bytes).await?);
        Ok(RpcMessage::parse(&body.bytes, &mut self.request_id)?)
    }

    /// Returns the id of the message, if one was parsed and has an id.
    pub fn get_request_id(&self) -> Option<&RawValue> {
        self.request_id.as_deref()
    }
}

#[derive(Serialize)]
struct RpcResponse<'a, T> {
    jsonrpc: &'static str,
    id: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}
