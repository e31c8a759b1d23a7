//! The MCP door (Streamable HTTP). A built-in service and an upstream have the same checks.

pub mod builtin;
mod filter;
pub mod project;
mod protocol;
mod public;
mod public_listing;
mod rewrite;
mod roots;
mod session;
mod session_request;
mod tasks;
mod upstream;
mod version;

use super::DoorRequest;
use super::jsonrpc::{GatewayError, MAX_NAME_BYTES, MessageBuffer, RpcError, RpcMessage};
use crate::Response;
use crate::auth::{bearer, pipeline};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError, method_not_allowed};
use doorward_policy::door::{CALL_TOOL, Door, Listing, McpRules, Target, is_notification};
use http::header::{CONTENT_TYPE, ORIGIN};
use http::{Method, StatusCode};
use protocol::McpCall;
use public::PublicMcpCall;
use session_request::SessionRequest;
use version::{ProtocolMode, VERSION_HEADER};

/// Selects the pipeline for a request to an MCP door, and formats a JSON-RPC error.
pub(super) async fn handle_request(
    request: DoorRequest<'_>,
    rules: &McpRules,
) -> Result<Response, HttpError> {
    let DoorRequest { ctx, door, .. } = request;
    check_origin(ctx)?;
    let mut buffer = MessageBuffer::default();
    let result = match (&ctx.request.method, is_anonymous_request(ctx, rules)) {
        (&Method::POST, false) => {
            pipeline::run_call::<McpCall>(ctx, Some(door), (request, rules, &mut buffer)).await
        }
        (&Method::POST, true) => {
            let request = (request, rules, &mut buffer);
            Box::pin(pipeline::run_public_call::<PublicMcpCall>(ctx, door, request)).await
        }
        (&Method::GET | &Method::DELETE, false) if matches!(door.target, Target::Upstream(_)) => {
            Box::pin(pipeline::run_call::<SessionRequest>(ctx, Some(door), request)).await
        }
        (_, is_anonymous) => {
            if !is_anonymous {
                bearer::authenticate(ctx, Some(door))?;
            }
            return Err(method_not_allowed("POST"));
        }
    };
    result.or_else(|error| error.into_response(ctx, buffer.get_request_id()))
}

/// Rejects a request from a web page that is not trusted, which prevents DNS rebinding.
fn check_origin(ctx: &RequestContext) -> Result<(), HttpError> {
    let is_trusted = |origin| ctx.policy().is_trusted_origin(&ctx.settings.issuer, origin);
    if !ctx.request.get_header(ORIGIN).is_none_or(is_trusted) {
        let message =
            "this Origin may not call the door; its operator can list it in agents.origins";
        return Err(HttpError::new(ErrorCode::Forbidden, message));
    }
    Ok(())
}

/// Returns whether the request is handled without a credential.
///
/// A probe with no MCP headers is challenged, even at a door with a public listing. A client that
/// requests an event stream after an anonymous handshake is not, because that would start a second
/// sign-in beside the one for its first tool call.
fn is_anonymous_request(ctx: &RequestContext, rules: &McpRules) -> bool {
    let has_header = |name| ctx.request.get_header(name).is_some();
    rules.is_anonymous
        || (rules.listing == Listing::Public
            && !bearer::has_authorization_header(ctx)
            && (has_header(CONTENT_TYPE.as_str()) || has_header(VERSION_HEADER)))
}

/// A well-formed message at an MCP door, from a caller with or without a credential.
struct McpRequest<'a> {
    ctx: &'a RequestContext,
    door: &'a Door,
    rules: &'a McpRules,
    builtins: &'a dyn super::BuiltinServices,
    message: RpcMessage<'a>,
    mode: ProtocolMode,
}

impl<'a> McpRequest<'a> {
    fn new(
        DoorRequest { ctx, door, builtins }: DoorRequest<'a>,
        rules: &'a McpRules,
        message: RpcMessage<'a>,
    ) -> Result<Self, GatewayError> {
        let mode = ProtocolMode::from_request(ctx, &message)?;
        Ok(Self { ctx, door, rules, builtins, message, mode })
    }

    /// Rejects a notification with an id, and any other message without one.
    fn check_id(&self) -> Result<(), RpcError> {
        if self.message.id.is_none() != is_notification(self.message.get_method()) {
            let message = "a notification has no id, and every other message has one";
            return Err(RpcError::invalid_request(message));
        }
        Ok(())
    }

    /// Returns the name in a `tools/call`, unless it is too long for any rule to match.
    fn read_tool_name(&self) -> Result<Option<String>, GatewayError> {
        if self.message.get_method() != CALL_TOOL {
            return Ok(None);
        }
        Ok(self.message.params.get_string("name")?.filter(|name| name.len() <= MAX_NAME_BYTES))
    }

    /// Returns the error for an unknown tool or method. It quotes no name, so that a forbidden one
    /// and a missing one get the same response.
    fn create_unknown_error(&self) -> GatewayError {
        match self.message.get_method() {
            CALL_TOOL => RpcError::invalid_params(self.ctx.explain_denial("unknown tool"))
                .with_log_reason("no rule allows the tool, or it does not exist")
                .into(),
            // A notification has no JSON-RPC response, so only the status can report the error.
            _ if self.message.id.is_none() => {
                self.mode.create_unknown_method_error().with_status(StatusCode::BAD_REQUEST).into()
            }
            _ => self.mode.create_unknown_method_error().into(),
        }
    }
}
