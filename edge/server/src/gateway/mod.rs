//! The gateway, which serves the configured doors. Each protocol parses its requests and formats its
//! responses here, and the [pipeline] authorizes and charges them.

pub mod a2a;
mod http;
pub mod jsonrpc;
pub mod mcp;
pub mod tasks;
mod upstream;

use crate::Response;
use crate::auth::pipeline;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::settings::Settings;
use doorward_policy::door::{Door, Listing, Protocol, Target};

/// The services that a door can name in `builtin`. They are in a higher layer than the gateway.
pub trait BuiltinServices {
    /// Returns the MCP service behind `door`, which has a built-in target.
    fn create_tool_server<'a>(
        &self,
        settings: &'a Settings,
        door: &'a Door,
    ) -> Box<dyn mcp::builtin::ToolServer + 'a>;

    /// Returns the A2A agent behind a door that has a built-in target.
    fn get_agent(&self) -> &dyn a2a::Agent;
}

/// A request, with the door that its path matches.
#[derive(Clone, Copy)]
struct DoorRequest<'a> {
    ctx: &'a RequestContext,
    door: &'a Door,
    builtins: &'a dyn BuiltinServices,
}

/// Handles a request that matches none of Doorward's own routes.
pub async fn handle_request(
    ctx: &RequestContext,
    builtins: &dyn BuiltinServices,
) -> Result<Response, HttpError> {
    let door_match = ctx.policy().match_door(ctx.request.uri.path());
    let (door, relative_path) = door_match.ok_or_else(pipeline::create_no_route_error)?;
    ctx.log.set_field("route", &door.path);
    let request = DoorRequest { ctx, door, builtins };
    // Unboxed, the largest of these futures would add its size to that of every other request.
    match (&door.protocol, &door.target) {
        (Protocol::Http(routes), Target::Upstream(upstream)) => {
            Box::pin(http::handle_request(request, routes, upstream, relative_path)).await
        }
        (Protocol::Mcp(rules), _) => Box::pin(mcp::handle_request(request, rules)).await,
        (Protocol::A2a, _) => Box::pin(a2a::handle_request(request, relative_path)).await,
        (Protocol::Http(_), Target::Builtin(_)) => Err(pipeline::create_no_route_error()),
    }
}

/// Returns whether a request for `path` reaches `door`. Doorward's own routes and doors with a
/// longer path take precedence.
pub fn is_routed_to_door(settings: &Settings, door: &Door, path: &str) -> bool {
    !settings.own_paths.contains(path)
        && settings.policy.match_door(path).is_some_and(|(matched, _)| matched.path == door.path)
}

/// Returns a one-line description of `door`, for `/openapi.json` and `/auth.md`.
pub fn describe_door(door: &Door) -> &'static str {
    match &door.protocol {
        Protocol::Http(_) => "An HTTP API",
        Protocol::A2a => {
            "An A2A agent, with its card at .well-known/agent-card.json under its path"
        }
        Protocol::Mcp(mcp) if mcp.is_anonymous => "An MCP server that needs no credential",
        Protocol::Mcp(mcp) if mcp.listing == Listing::Public => {
            "An MCP server. Anyone may list its tools, and a call needs a credential"
        }
        Protocol::Mcp(_) => "An MCP server. Every method needs a credential",
    }
}
