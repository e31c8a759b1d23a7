//! Tests the doors against a mock upstream, which records the requests that it receives.

mod a2a_cards;
mod a2a_lists;
mod charges;
mod mcp_rules;
mod mcp_tasks;
mod memory;
mod pipeline;
mod upstream_responses;

use crate::mock_host::{CONFIG, MockHost};
use doorward_server::{Body, Response};
use host_tests::{Client, Flow, Request, Team, TestRequest, TestResponse};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::rc::Rc;

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
/// An MCP door with tool rules only. A test appends its own rules.
const DOOR: &str = "/m";
const DOOR_CONFIG: &str = r#"
[doors."/m"]
kind = "mcp"
upstream = "http://127.0.0.1:1/mcp"
tools."get_*" = { scope = "eval:read", cost = "read" }
tools.create_eval = { scope = "eval:write" }
"#;
const ALL_SCOPES: &str = "eval:write agent:read agent:execute";

struct GatewayFixture {
    host: Rc<MockHost>,
    client: Client,
    team: Team,
    /// A token with [`ALL_SCOPES`].
    token: String,
    received: Rc<RefCell<Vec<Request>>>,
}

impl GatewayFixture {
    /// `limits` goes in the `[limits]` table, and `rules` in the table of [`DOOR`].
    fn start(limits: &str, rules: &str) -> Self {
        let (host, client) = MockHost::new();
        let config = CONFIG.replace("[limits]", &format!("[limits]\n{limits}"));
        host.deploy_config(&format!("{config}{DOOR_CONFIG}{rules}"), &[]);
        let team = Team::new(&client);
        let token = Flow::Device.obtain_token(&team.owner, ALL_SCOPES);
        host.is_clock_frozen.set(true);
        let gateway = Self { host, client, team, token, received: Rc::default() };
        gateway.set_result(|_| json!({}));
        gateway
    }

    fn set_upstream(&self, handler: impl Fn(&Request, Value) -> Response + 'static) {
        let received = self.received.clone();
        self.host.fetch_handler.replace(Some(Box::new(move |request| {
            received.borrow_mut().push(request.clone());
            Ok(handler(&request, serde_json::from_slice(request.body()).unwrap_or_default()))
        })));
    }

    /// Makes the upstream respond to each message with the result that `get_result` returns for it.
    fn set_result(&self, get_result: impl Fn(&Value) -> Value + 'static) {
        self.set_upstream(move |_, message| create_result(&message, get_result(&message)));
    }

    /// Returns the messages that the upstream has received since the last call.
    fn take_messages(&self) -> Vec<Value> {
        let parse = |request: Request| serde_json::from_slice(request.body()).unwrap_or_default();
        self.received.take().into_iter().map(parse).collect()
    }

    fn create_request(&self, method: &str, params: Value) -> TestRequest {
        self.client.post_rpc(DOOR, method, params).bearer_auth(&self.token)
    }

    fn create_notification(&self, method: &str, params: Value) -> TestRequest {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        self.client.post_json(DOOR, message).bearer_auth(&self.token)
    }

    fn create_a2a_request(&self, method: &str, params: Value) -> TestRequest {
        self.client
            .post_rpc("/relay", method, params)
            .bearer_auth(&self.token)
            .header("a2a-version", "1.0")
    }

    /// Returns the id of a new session of [`Self::token`].
    fn open_session(&self) -> String {
        let response = self.create_request("initialize", json!({})).send().assert_status(200);
        self.received.take();
        response.header("mcp-session-id").into()
    }

    /// Runs `operation` with the clock unfrozen, so that it can wait for leases to expire.
    fn run_with_clock<T>(&self, operation: impl FnOnce() -> T) -> T {
        self.host.is_clock_frozen.set(false);
        let output = operation();
        self.host.is_clock_frozen.set(true);
        output
    }

    fn count_trips(&self, operation: impl FnOnce()) -> usize {
        self.host.storage_call_count.set(0);
        operation();
        self.host.storage_call_count.get()
    }
}

fn create_response(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Response {
    let builder = http::Response::builder().status(status);
    let builder =
        headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
    builder.body(Body::Buffered(body.into())).unwrap()
}

fn create_result(request: &Value, result: Value) -> Response {
    let message = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
    create_response(200, &[("content-type", JSON), ("mcp-session-id", "s1")], message.to_string())
}

/// Adds the headers and the `_meta` of 2026-07-28 to the request `call`.
fn make_stateless(mut call: TestRequest, capabilities: Value) -> TestRequest {
    let mut message: Value = serde_json::from_slice(call.request.body()).unwrap();
    message["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    });
    *call.request.body_mut() = message.to_string().into();
    call.header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", message["method"].as_str().unwrap())
        .header("mcp-name", message["params"]["name"].as_str().unwrap_or_default())
}

fn get_error_code(response: &TestResponse) -> Option<i64> {
    response.json()["error"]["code"].as_i64()
}
