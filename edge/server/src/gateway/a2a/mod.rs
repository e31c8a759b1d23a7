//! The A2A door, which serves the JSON-RPC binding of versions 1.0 and 0.3. A task is private to the
//! credential that created it, and any other credential gets "task not found".

pub mod card;
mod card_rewrite;
mod interfaces;
pub mod list;
mod ownership;
mod protocol;
mod upstream;

use super::DoorRequest;
use super::jsonrpc::{GatewayError, MessageBuffer, RawObject, RpcMessage};
use super::tasks::TaskStore;
use crate::Response;
use crate::auth::{bearer, pipeline};
use crate::context::RequestContext;
use crate::error::{HttpError, method_not_allowed};
use crate::http::response::IntoResponse;
use crate::settings::Settings;
use async_trait::async_trait;
use doorward_policy::door::a2a::{CARD_PATH, Operation, Version};
use http::Method;
use protocol::A2aCall;
use serde_json::Value;
use url::form_urlencoded;

const VERSION_HEADER: &str = "a2a-version";
const TASK_NOT_FOUND: i32 = -32001;

/// A built-in A2A agent.
#[async_trait(?Send)]
pub trait Agent {
    /// Returns the agent's card, without the URLs and security schemes that the door adds.
    fn create_card(&self, settings: &Settings) -> RawObject<'static>;

    /// Returns the response to `request`.
    async fn handle_request(&self, request: A2aRequest<'_>) -> Result<Response, GatewayError>;
}

/// An authorized and charged message, all of whose tasks belong to the caller.
pub struct A2aRequest<'a> {
    pub ctx: &'a RequestContext,
    pub message: &'a RpcMessage<'a>,
    pub version: Version,
    pub operation: Operation,
    /// The caller's tasks at this door.
    pub store: TaskStore,
    /// The stored record of each task that the message names.
    pub tasks: Vec<Value>,
}

/// Handles a request for the door's endpoint, or for its card at `relative_path`.
pub(super) async fn handle_request(
    request: DoorRequest<'_>,
    relative_path: &str,
) -> Result<Response, HttpError> {
    let DoorRequest { ctx, door, .. } = request;
    if relative_path == CARD_PATH {
        if !ctx.request.method.is_safe() {
            return Err(method_not_allowed("GET"));
        }
        return Ok(card::load_card(request).await?.into_response());
    }
    if ctx.request.method != Method::POST {
        bearer::authenticate(ctx, Some(door))?;
        return Err(method_not_allowed("POST"));
    }
    let mut buffer = MessageBuffer::default();
    let result = pipeline::run_call::<A2aCall>(ctx, Some(door), (request, &mut buffer)).await;
    result.or_else(|error| error.into_response(ctx, buffer.get_request_id()))
}

/// Returns the version in the request's header or query, or `None` if it is not supported.
fn read_version(ctx: &RequestContext) -> Option<Version> {
    let read_from_query = || {
        form_urlencoded::parse(ctx.request.get_query().as_bytes())
            .find(|(name, _)| name.eq_ignore_ascii_case(VERSION_HEADER))
            .map(|(_, value)| value)
    };
    let text = ctx.request.get_header(VERSION_HEADER).map(Into::into).or_else(read_from_query);
    Version::parse(&text.unwrap_or_default())
}
