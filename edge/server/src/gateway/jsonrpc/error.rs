//! The errors of JSON-RPC doors, and their conversion to responses.

use super::RpcResponse;
use super::object::FieldError;
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::response;
use crate::memory::MemoryExhausted;
use http::StatusCode;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::fmt::Display;

/// The message is not JSON (JSON-RPC 2.0 section 5.1).
pub const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
/// The method does not exist, or the caller may not use it.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// A parameter is missing or invalid.
pub const INVALID_PARAMS: i32 = -32602;
/// The message could not be processed.
pub const INTERNAL_ERROR: i32 = -32603;

/// A JSON-RPC error, with the HTTP status of its response.
#[derive(Clone)]
pub struct RpcError {
    pub status: StatusCode,
    /// The `error` object of the response.
    pub body: Value,
    /// The reason that is logged. `body` is not logged, because it may quote the request or an
    /// upstream's data.
    pub reason: &'static str,
}

/// An error at a JSON-RPC door, which is reported either in JSON-RPC or in HTTP.
pub enum GatewayError {
    Rpc(RpcError),
    Http(HttpError),
}

impl GatewayError {
    /// Logs a JSON-RPC error and returns its response to the request `id`. An HTTP error is
    /// returned unchanged.
    pub fn into_response(
        self,
        ctx: &RequestContext,
        id: Option<&RawValue>,
    ) -> Result<Response, HttpError> {
        match self {
            Self::Rpc(error) => {
                let code = error.get_code().unwrap_or_default();
                ctx.log.record_rejection("rpc", &format_args!("{} ({code})", error.reason));
                let envelope =
                    RpcResponse::<()> { jsonrpc: "2.0", id, result: None, error: Some(error.body) };
                Ok(response::create_json(error.status, &envelope))
            }
            Self::Http(error) => Err(error),
        }
    }
}

impl RpcError {
    /// Returns an error with the status 200. `message` is truncated to 1,000 characters.
    pub fn new(code: i32, message: impl Display) -> Self {
        Self {
            status: StatusCode::OK,
            body: json!({ "code": code, "message": format!("{:.1000}", message.to_string()) }),
            reason: match code {
                PARSE_ERROR => "the message is not JSON",
                INVALID_REQUEST => "the message is not a valid request",
                METHOD_NOT_FOUND => "no rule allows the method",
                INVALID_PARAMS => "a parameter is missing or invalid",
                _ => "the message violates the door's protocol",
            },
        }
    }

    /// Wraps the `error` object of an upstream's response.
    pub fn from_upstream(status: StatusCode, body: Value) -> Self {
        Self { status, body, reason: "the upstream returned an error" }
    }

    /// Returns the error -32600 with the status 400.
    pub fn invalid_request(message: impl Display) -> Self {
        Self::new(INVALID_REQUEST, message).with_status(StatusCode::BAD_REQUEST)
    }

    /// Returns the error -32602 with the status 200.
    pub fn invalid_params(message: impl Display) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    /// Returns the JSON-RPC error code, or `None` if an upstream's error has no valid one.
    pub fn get_code(&self) -> Option<i32> {
        self.body.get("code")?.as_i64()?.try_into().ok()
    }

    /// Replaces the reason that is logged.
    pub fn with_log_reason(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    /// Replaces both the message and the logged reason with `reason`.
    pub fn with_message(self, reason: &'static str) -> Self {
        Self { body: json!({ "code": self.get_code(), "message": reason }), reason, ..self }
    }

    /// Replaces the HTTP status of the response.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<RpcError> for GatewayError {
    fn from(error: RpcError) -> Self {
        Self::Rpc(error)
    }
}

impl From<FieldError> for GatewayError {
    fn from(field_error: FieldError) -> Self {
        let error = RpcError::invalid_params(field_error).with_status(StatusCode::BAD_REQUEST);
        error.with_log_reason("a field has the wrong type, or is ambiguous").into()
    }
}

impl From<HttpError> for GatewayError {
    fn from(error: HttpError) -> Self {
        Self::Http(error)
    }
}

impl From<MemoryExhausted> for GatewayError {
    fn from(error: MemoryExhausted) -> Self {
        Self::Http(error.into())
    }
}

impl From<crate::InternalError> for GatewayError {
    fn from(error: crate::InternalError) -> Self {
        Self::Http(error.into())
    }
}
