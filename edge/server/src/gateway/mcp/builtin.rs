//! Serves a built-in service over MCP. It is stateless, and responds with plain JSON.

use super::McpRequest;
use super::version::{self, LATEST_STATEFUL_VERSION, ProtocolMode, SUPPORTED_VERSIONS};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::gateway::jsonrpc::{GatewayError, RawObject};
use crate::http::{extract, response};
use crate::{InternalError, Response};
use async_trait::async_trait;
use doorward_policy::door::{Builtin, CALL_TOOL};
use doorward_store::authorization::Caller;
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// How long a client may cache a list.
const LIST_TTL_MS: u32 = 60_000;

/// The tools and resources of a built-in MCP service.
#[async_trait(?Send)]
pub trait ToolServer {
    /// Returns the `instructions` of the server's handshake.
    fn get_instructions(&self) -> &'static str;

    /// Returns the definition of every tool. The door filters them for each caller.
    fn list_tools(&self) -> Vec<Value>;

    /// Runs `tool`, and returns its structured result. `caller` is `None` at an anonymous door.
    async fn call_tool(
        &self,
        ctx: &RequestContext,
        tool: &str,
        arguments: &ToolArguments,
        caller: Option<&Caller>,
    ) -> Result<Value, ToolError>;

    /// Handles a `resources/` method. Returns `None` if the service has no such method.
    fn handle_resource_method(
        &self,
        _method: &str,
        _params: &RawObject,
    ) -> Option<Result<Value, GatewayError>> {
        None
    }
}

/// The reason why a built-in tool has no result.
pub enum ToolError {
    UnknownTool,
    /// The tool rejected its arguments. The model reads this text.
    Rejected(String),
    Internal(InternalError),
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self::Rejected(message)
    }
}

impl From<InternalError> for ToolError {
    fn from(error: InternalError) -> Self {
        Self::Internal(error)
    }
}

/// The arguments of a tool call, as JSON. Each error is a text for the model.
pub struct ToolArguments<'a>(&'a str);

impl ToolArguments<'_> {
    /// Returns an error if there are any arguments.
    pub fn check_empty(&self) -> Result<(), String> {
        if self.0 == "{}" {
            Ok(())
        } else {
            Err("Invalid arguments: this tool takes no arguments".into())
        }
    }

    /// Parses the arguments within the limits of a request body.
    pub fn parse_fields(&self) -> Result<Map<String, Value>, String> {
        extract::parse_json_object(self.0.as_bytes())
            .map_err(|error| format!("Invalid arguments: {error}"))
    }

    /// Deserializes the arguments. An error has the path of the invalid field.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.0))
            .map_err(|error| format!("Invalid arguments: {error}"))
    }
}

/// Returns the definition of a read-only tool. It has no `outputSchema`, because clients would then
/// reject the plain text result of a rate-limited call.
pub fn define_read_only_tool(
    name: &str,
    title: &str,
    description: &str,
    input_schema: Value,
) -> Value {
    let annotations = json!({ "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false });
    json!({ "name": name, "title": title, "description": description, "inputSchema": input_schema, "annotations": annotations })
}

/// Returns a tool result that consists of `text`.
pub fn create_text_result(text: &str, is_error: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}

/// Responds to `request` from the door's built-in service. `permit` is `None` for a public call.
pub(super) async fn handle_request(
    request: &McpRequest<'_>,
    permit: Option<&Permit<'_>>,
) -> Result<Response, GatewayError> {
    let McpRequest { ctx, rules, ref message, mode, .. } = *request;
    if !message.is_request() {
        return Ok(response::create_empty(StatusCode::ACCEPTED));
    }
    let (server, caller) = (request.create_tool_server(), permit.map(Permit::caller));
    let scopes = ctx.policy().scopes.build_set(caller.iter().flat_map(|caller| &caller.scopes));
    let get_capabilities = || {
        let is_offered = ctx.policy().is_method_visible(rules, "resources/list", &scopes);
        let resources = server
            .handle_resource_method("resources/list", &RawObject::default())
            .filter(|_| is_offered)
            .map(|_| "resources");
        Value::from_iter(resources.into_iter().chain(["tools"]).map(|name| (name, json!({}))))
    };
    let result = match (message.get_method(), mode) {
        ("initialize", ProtocolMode::Stateful) => json!({
            "protocolVersion": version::negotiate_version(message, LATEST_STATEFUL_VERSION),
            "capabilities": get_capabilities(),
            "serverInfo": request.get_server_info(),
            "instructions": server.get_instructions(),
        }),
        ("ping", ProtocolMode::Stateful) => json!({}),
        ("server/discover", _) => {
            json!({ "supportedVersions": SUPPORTED_VERSIONS, "capabilities": get_capabilities(), "instructions": server.get_instructions() })
        }
        ("tools/list", _) => {
            let is_listed = |tool: &Value| {
                tool["name"]
                    .as_str()
                    .is_some_and(|name| ctx.policy().is_tool_visible(rules, name, &scopes))
            };
            json!({ "tools": Vec::from_iter(server.list_tools().into_iter().filter(is_listed)) })
        }
        (CALL_TOOL, _) => {
            let arguments =
                serde_json::to_string(&message.params.get_object_or_empty("arguments")?)
                    .map_err(InternalError::new)?;
            let arguments = ToolArguments(&arguments);
            let tool = message.params.get_string("name")?.unwrap_or_default();
            match server.call_tool(ctx, &tool, &arguments, caller).await {
                Ok(value) => {
                    json!({ "content": [{ "type": "text", "text": value.to_string() }], "structuredContent": value, "isError": false })
                }
                Err(ToolError::Rejected(message)) => {
                    ctx.log.record_rejection("tool", &"the tool rejected its arguments");
                    create_text_result(&message, true)
                }
                Err(ToolError::UnknownTool) => return Err(request.create_unknown_error()),
                Err(ToolError::Internal(error)) => return Err(error.into()),
            }
        }
        (method, _) => server
            .handle_resource_method(method, &message.params)
            .ok_or_else(|| request.create_unknown_error())??,
    };
    Ok(request.create_response(result))
}

impl McpRequest<'_> {
    /// Rejects a request for a tool or a method that the built-in service does not have.
    pub(super) fn check_builtin_method(
        &self,
        builtin: Builtin,
        tool: Option<&str>,
    ) -> Result<(), GatewayError> {
        let exists = match (self.message.get_method(), self.mode) {
            _ if !self.message.is_request() => true,
            ("initialize" | "ping", mode) => mode == ProtocolMode::Stateful,
            ("server/discover" | "tools/list", _) => true,
            (CALL_TOOL, _) => tool.is_some_and(|tool| builtin.list_tools().contains(&tool)),
            (method, _) => self
                .create_tool_server()
                .handle_resource_method(method, &RawObject::default())
                .is_some(),
        };
        if exists { Ok(()) } else { Err(self.create_unknown_error()) }
    }

    /// Returns a response that Doorward itself originates, with the result fields that 2026-07-28
    /// requires.
    pub(super) fn create_response(&self, mut result: Value) -> Response {
        let method = self.message.get_method();
        if let Some(fields) = result
            .as_object_mut()
            .filter(|_| self.mode == ProtocolMode::Stateless || method == "server/discover")
        {
            fields.insert("resultType".into(), json!("complete"));
            fields.insert(
                "_meta".into(),
                json!({ "io.modelcontextprotocol/serverInfo": self.get_server_info() }),
            );
            if method != CALL_TOOL {
                let scope =
                    if self.rules.allows_anonymous_method(method) { "public" } else { "private" };
                fields.extend([
                    ("ttlMs".into(), json!(LIST_TTL_MS)),
                    ("cacheScope".into(), json!(scope)),
                ]);
            }
        }
        self.message.create_response(&result)
    }

    fn create_tool_server(&self) -> Box<dyn ToolServer + '_> {
        self.builtins.create_tool_server(&self.ctx.settings, self.door)
    }

    fn get_server_info(&self) -> Value {
        json!({ "name": self.ctx.policy().name, "version": env!("CARGO_PKG_VERSION") })
    }
}
