//! MCP's protocol versions, and the headers that mirror a message's fields in 2026-07-28.

use crate::context::RequestContext;
use crate::gateway::jsonrpc::{GatewayError, METHOD_NOT_FOUND, RpcError, RpcMessage};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde_json::json;

/// The protocol version that has no handshake and no sessions.
pub const STATELESS_VERSION: &str = "2026-07-28";
/// The latest protocol version that has the `initialize` handshake.
pub const LATEST_STATEFUL_VERSION: &str = "2025-11-25";
/// The versions that Doorward negotiates, the newest first.
pub const SUPPORTED_VERSIONS: [&str; 4] =
    [STATELESS_VERSION, LATEST_STATEFUL_VERSION, "2025-06-18", "2025-03-26"];
/// The header with the protocol version of a request.
pub const VERSION_HEADER: &str = "mcp-protocol-version";
/// The key of the protocol version in a stateless request's `_meta`.
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// The key of the client's capabilities in a stateless request's `_meta`.
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
/// An upstream may negotiate this version, and the client then sends it with each request.
const OLDEST_VERSION: &str = "2024-11-05";

const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

/// Whether a request belongs to a version with a handshake, or to the stateless version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProtocolMode {
    Stateful,
    Stateless,
}

impl ProtocolMode {
    /// Returns the mode of the request. Fails if a mirroring header differs from the body, or is
    /// missing although 2026-07-28 requires it.
    pub fn from_request(ctx: &RequestContext, message: &RpcMessage) -> Result<Self, GatewayError> {
        let (meta, version) =
            (message.params.get_object_or_empty("_meta")?, ctx.request.get_header(VERSION_HEADER));
        let body_version = meta.get_string(VERSION_KEY)?;
        if body_version.is_some() && body_version.as_deref() != version {
            return Err(create_mismatch_error("MCP-Protocol-Version"));
        }
        if let Some(requested) = version
            .filter(|version| !SUPPORTED_VERSIONS.contains(version) && *version != OLDEST_VERSION)
        {
            // A client that sends its version in the body can retry only with a stateless version.
            let supported: &[&str] =
                if body_version.is_some() { &[STATELESS_VERSION] } else { &SUPPORTED_VERSIONS };
            let data = json!({ "supported": supported, "requested": requested });
            let reason = "unsupported protocol version";
            let body = json!({ "code": UNSUPPORTED_VERSION, "message": reason, "data": data });
            return Err(RpcError { status: StatusCode::BAD_REQUEST, body, reason }.into());
        }
        let requires_headers = version == Some(STATELESS_VERSION) && message.id.is_some();
        if requires_headers && (body_version.is_none() || !meta.contains_key(CAPABILITIES_KEY)) {
            let text = format!("params._meta must hold {VERSION_KEY} and {CAPABILITIES_KEY}");
            return Err(RpcError::invalid_params(text).with_status(StatusCode::BAD_REQUEST).into());
        }
        let name = match message.get_method() {
            "tools/call" | "prompts/get" => message.params.get("name")?,
            "resources/read" => message.params.get("uri")?,
            _ => None,
        };
        for (header, body_value) in
            [("Mcp-Method", Some(message.get_method().to_owned())), ("Mcp-Name", name)]
        {
            let Some(body_value) = body_value else { continue };
            let mut values = ctx.request.headers.get_all(header).iter().peekable();
            if (requires_headers && values.peek().is_none())
                || values.any(|value| {
                    decode_header_value(value.as_bytes()).as_deref() != Some(body_value.as_bytes())
                })
            {
                return Err(create_mismatch_error(header));
            }
        }
        Ok(if version == Some(STATELESS_VERSION) { Self::Stateless } else { Self::Stateful })
    }

    /// Returns "method not found". Its status is 200 in stateful mode, where a 404 means that the
    /// session has ended.
    pub fn create_unknown_method_error(self) -> RpcError {
        let status = if self == Self::Stateless { StatusCode::NOT_FOUND } else { StatusCode::OK };
        RpcError::new(METHOD_NOT_FOUND, "method not found").with_status(status)
    }
}

/// Returns whether an upstream's `error` means that it does not support the request's protocol
/// mode.
pub fn is_unsupported_mode_error(error: &RpcError) -> bool {
    error.status == StatusCode::BAD_REQUEST
        || matches!(error.get_code(), Some(METHOD_NOT_FOUND | UNSUPPORTED_VERSION))
}

/// Returns the version for the result of `initialize`, given the server's `latest_version`.
pub fn negotiate_version<'a>(message: &RpcMessage, latest_version: &'a str) -> &'a str {
    let requested_version =
        message.params.get_string("protocolVersion").ok().flatten().unwrap_or_default();
    SUPPORTED_VERSIONS
        .into_iter()
        .find(|version| *version == requested_version && *version <= latest_version)
        .unwrap_or(latest_version)
}

/// Decodes the Base64 form in which a mirroring header carries text that is not plain ASCII.
fn decode_header_value(value: &[u8]) -> Option<Vec<u8>> {
    match value.strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?=")) {
        Some(encoded) => STANDARD.decode(encoded).ok(),
        None => Some(value.into()),
    }
}

fn create_mismatch_error(header: &str) -> GatewayError {
    let message = format!("the {header} header is missing or differs from the body");
    RpcError::new(HEADER_MISMATCH, message).with_status(StatusCode::BAD_REQUEST).into()
}
