//! An MCP door forwards the request that it checked, and no parser finds a forbidden call in it.
//!
//! The input is a request's headers and body. It is sent without a session, and then in a session
//! whose upstream responds with an event stream.

use crate::Target;
use crate::deployment::{Deployment, SCOPES, get_message_body};
use crate::lenient_json::{find_strings, find_values, is_equivalent_name, parse_members};
use crate::memory_host::{create_json_response, create_response};
use doorward_server::{Body, Response};
use host_tests::Request;
use serde_json::json;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_a","arguments":{"b":1e999}}}"#,
        r#"{"jsonrpc":"2.0","id":123456789012345678901234567890,"method":"tools/list"}"#,
        r#"{"jsonrpc":"2.0","id":"doorward-alias-a 2","method":"initialize","params":{}}"#,
        r#"{"jsonrpc":"2.0","id":-1.0,"method":"prompts/get","params":{"name":"a"}}"#,
        r#"{"jsonrpc":"2.0","id":1e999,"method":"tools/list"}"#,
        r#"{"jsonrpc":"2.0","id":"\ud800","method":"initialize"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
        "doorward_scopes: write\n\u{FEFF}{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\"}",
        r#"mcp-protocol-version: 2026-07-28
mcp-method: tools/call
mcp-name: get_a
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_a","_meta":{
"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}"#,
    ],
    rejected_seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_Keys "}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_a","name":"erase"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"prompts/../tools/call","params":{"name":"erase"}}"#,
        r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#,
    ],
};

thread_local! {
    static SESSION: (Deployment, String) = {
        let deployment = Deployment::new();
        deployment.host.set_upstream(respond_with_json);
        let initialize_response = deployment.client.post_rpc("/tools", "initialize", json!({})).bearer_auth(&deployment.token).send();
        let session_id = initialize_response.header("mcp-session-id").to_owned();
        (deployment, session_id)
    };
}

/// A mock upstream that responds to every message with an empty result.
pub fn respond_with_json(request: &Request) -> Response {
    let mut response = create_json_response(format_empty_result(request));
    response.headers_mut().insert("mcp-session-id", "1".parse().unwrap());
    response
}

fn respond_with_event(request: &Request) -> Response {
    create_event_response(&format_empty_result(request))
}

fn format_empty_result(request: &Request) -> String {
    let id = find_values(request.body(), &["id"]).pop().unwrap_or("null".into());
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#)
}

fn create_event_response(data: &str) -> Response {
    create_response("text/event-stream", Body::Buffered(format!("data: {data}\n\n").into()))
}

/// Returns whether the fixture's credential may call `tool`, independently of the policy crate.
pub fn is_tool_allowed(tool: &str) -> bool {
    tool.starts_with("get_") && !is_equivalent_name(tool, "get_keys")
}

fn run(input: &[u8]) -> bool {
    SESSION.with(|(deployment, session_id)| {
        let call = deployment.build_post_request("/tools", input);
        let request_body = get_message_body(&call);
        let send_and_check = |call, upstream: fn(&Request) -> Response| {
            deployment.host.set_upstream(upstream);
            let mut response = deployment.send(call);
            assert!(response.upstream_requests.len() <= 1);
            let forwarded = response.upstream_requests.pop().inspect(assert_allowed);
            if let Some(data) = response.body.strip_prefix(b"data: ") {
                response.body = data.into();
            }
            // A forwarded notification or response gets no JSON-RPC response.
            if forwarded.is_none()
                || find_strings(&request_body, &["method"])
                    .iter()
                    .any(|text| !text.starts_with('n'))
            {
                response.assert_valid_rpc_response(&request_body);
            }
            forwarded.map(Request::into_body)
        };
        let sessionless_body = send_and_check(call.clone(), respond_with_json);
        let call = call.header("mcp-session-id", session_id).header("accept", "text/event-stream");
        let session_body = send_and_check(call, respond_with_event);
        assert!(sessionless_body.as_ref().is_none_or(|body| *body == request_body));
        let members_without_id = |body: &[u8]| {
            Vec::from_iter(parse_members(body).unwrap().into_iter().filter(|(key, _)| key != "id"))
        };
        session_body
            .inspect(|body| assert_eq!(members_without_id(body), members_without_id(&request_body)))
            .is_some()
    })
}

fn assert_allowed(request: &Request) {
    let get_header_values = |expected_name: &str| {
        let matching_headers = request
            .headers()
            .iter()
            .filter(|(name, _)| is_equivalent_name(name.as_str(), expected_name));
        Vec::from_iter(matching_headers.map(|(_, value)| String::from_utf8_lossy(value.as_bytes())))
    };
    assert_eq!(get_header_values("doorward-scopes"), [SCOPES]);
    assert_eq!(get_header_values("authorization"), [format!("Bearer {:*<32}", "UPSTREAM_TOKEN")]);
    let assert_header_matches = |name, value: &str| {
        assert!(
            get_header_values(name)
                .iter()
                .all(|text| text == value || text.starts_with("=?base64?")),
            "{name}"
        );
    };
    let methods = find_strings(request.body(), &["method"]);
    assert!(methods.len() <= 1, "{methods:?}");
    let Some(method) = methods.first() else { return };
    assert_header_matches("mcp-method", method);
    match method.as_str() {
        "initialize" | "server/discover" | "ping" | "tools/list" => {}
        "tools/call" => {
            let names = find_strings(request.body(), &["params", "name"]);
            assert!(names.len() == 1 && is_tool_allowed(&names[0]), "{names:?}");
            assert_header_matches("mcp-name", &names[0]);
        }
        _ => {
            assert!(method.starts_with("notifications/") || method.starts_with("prompts/"));
            assert!(
                !is_equivalent_name(method, "prompts/set") && !method.contains("/."),
                "{method}"
            );
        }
    }
}

#[test]
fn resumed_stream_restores_only_valid_ids_from_aliases() {
    SESSION.with(|(deployment, session_id)| {
        for (alias_payload, id) in [("7", "7"), (r"[\r]", r#""doorward-alias-a [\r]""#)] {
            let data = format!(r#"{{"id":"doorward-alias-a {alias_payload}","result":{{}}}}"#);
            deployment.host.set_upstream(move |_| create_event_response(&data));
            let response = deployment
                .send(deployment.client.get("/tools").header("mcp-session-id", session_id));
            assert_eq!(find_values(response.body.strip_prefix(b"data:").unwrap(), &["id"]), [id]);
        }
    });
}
