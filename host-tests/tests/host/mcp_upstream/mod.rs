//! Tests of MCP doors in front of an upstream. `/tools/json` and `/tools/events` are private, and
//! `/tools/open` is public.

mod forwarding;
mod rules;
mod sessions;

use host_tests::{Client, TestRequest, TestResponse};
use serde_json::{Value, json};

const PRIVATE_DOORS: [&str; 2] = ["/tools/json", "/tools/events"];
const ACCEPT_JSON_AND_SSE: &str = "application/json, text/event-stream";

/// A client that has completed `initialize`.
struct Session<'a> {
    client: &'a Client,
    door: &'a str,
    token: &'a str,
    initialize_response: TestResponse,
}

impl<'a> Session<'a> {
    fn open(client: &'a Client, door: &'a str, token: &'a str) -> Self {
        let initialize_response = client
            .post_rpc(door, "initialize", json!({}))
            .bearer_auth(token)
            .header("accept", ACCEPT_JSON_AND_SSE)
            .send()
            .assert_status(200);
        Self { client, door, token, initialize_response }
    }

    fn attach_headers(&self, request: TestRequest) -> TestRequest {
        request
            .bearer_auth(self.token)
            .header("accept", ACCEPT_JSON_AND_SSE)
            .header("mcp-session-id", self.initialize_response.header("mcp-session-id"))
    }

    fn post_rpc(&self, method: &str, params: Value) -> TestRequest {
        self.attach_headers(self.client.post_rpc(self.door, method, params))
    }

    fn call_tool(&self, tool: &str) -> TestResponse {
        self.post_rpc("tools/call", json!({ "name": tool })).send()
    }
}

/// Returns the JSON-RPC result from a JSON response, or from the last event of an SSE response.
fn parse_result(response: &TestResponse) -> Value {
    let last_event =
        response.text.replace('\r', "").trim_end().rsplit("\n\n").next().unwrap().to_owned();
    let data: String = last_event.lines().filter_map(|line| line.strip_prefix("data:")).collect();
    let message: Value = if response.header("content-type") == "text/event-stream" {
        serde_json::from_str(&data).unwrap()
    } else {
        response.json()
    };
    message.get("result").unwrap_or_else(|| panic!("{message}")).clone()
}

fn parse_tool_names(response: &TestResponse) -> Vec<String> {
    parse_result(response)["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().into())
        .collect()
}
