//! Tests of an MCP door with a built-in server.

use crate::deployment::Deployment;
use host_tests::{Browser, Client, Flow, TestRequest, TestResponse};
use serde_json::{Value, json};

const DOOR: &str = "/api/mcp";

/// Builds a request of the stateless protocol revision, with `version` in both its metadata and its
/// headers.
pub fn build_stateless_request(
    client: &Client,
    door: &str,
    version: &str,
    method: &str,
    mut params: Value,
) -> TestRequest {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {} });
    client
        .post_rpc(door, method, params)
        .header("mcp-protocol-version", version)
        .header("mcp-method", method)
}

/// Asserts a JSON-RPC error with `code`, in a response with `status`.
#[track_caller]
pub fn assert_rpc_error(response: TestResponse, status: u16, code: i32) {
    assert_eq!(response.assert_status(status).json()["error"]["code"], code);
}

#[test]
fn public_door_allows_anonymous_initialize_and_list() {
    let (_server, client) = Deployment::get_shared();
    for (requested, negotiated) in
        [("2025-03-26", "2025-03-26"), ("2025-11-25", "2025-11-25"), ("2024-11-05", "2025-11-25")]
    {
        let response = client
            .post_rpc(DOOR, "initialize", json!({ "protocolVersion": requested }))
            .send()
            .assert_status(200);
        assert_eq!(response.get_string("/result/protocolVersion"), negotiated);
    }
    client
        .post_json(DOOR, json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
        .send()
        .assert_status(202);
    client.get(DOOR).header("mcp-protocol-version", "2025-11-25").send().assert_status(405);
    let list = client.post(
        DOOR,
        "application/json; charset=utf-8",
        r#"{"jsonrpc":"2.0","id":12345678901234567890123,"method":"tools/list"}"#,
    );
    let list = list.send().assert_status(200);
    assert!(list.text.contains(r#""id":12345678901234567890123"#));
    assert_eq!(list.get_string("/result/tools/0/name"), "project_plan");
    assert_eq!(list.json()["result"]["tools"][0]["annotations"]["readOnlyHint"], true);
    assert_eq!(
        client
            .post_rpc(DOOR, "server/discover", json!({}))
            .send()
            .get_string("/result/supportedVersions/0"),
        "2026-07-28"
    );
    client.post_rpc(DOOR, "resources/list", json!({})).send().assert_status(401);
}

#[test]
fn project_plan_reflects_the_callers_credential() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let get_plan = |token: &str| {
        let response = client
            .post_rpc(DOOR, "tools/call", json!({ "name": "project_plan", "arguments": {} }))
            .bearer_auth(token)
            .send();
        let plan = response.json()["result"]["structuredContent"].clone();
        assert_eq!(
            serde_json::from_str::<Value>(&response.get_string("/result/content/0/text")).unwrap(),
            plan
        );
        assert_eq!(plan["credential"], client.get_me(token).json()["credential"]);
        plan
    };
    let ready = get_plan(&Flow::Device.obtain_token(&owner, "eval:write"));
    assert_eq!(ready["next"], Value::Null);
    let api = json!({
        "url": client.url("/api"),
        "upstream": true,
        "usable_scopes": ["eval:read", "eval:write"],
        "missing_scopes": ["admin:keys", "traces:write"],
    });
    assert_eq!(ready["doors"][0], api);
    assert!(!ready.to_string().contains("/others"));
    let all_projects_plan = get_plan(
        &Flow::Device.start(&owner, "").approve(&owner, &[("project", "*")]).redeem().get_token(),
    );
    assert!(all_projects_plan["next"].as_str().unwrap().contains("every project"));
    let audience_restricted_plan = get_plan(
        &Flow::Code
            .start(&owner, "")
            .with_parameters(&[("resource", &client.url(DOOR))])
            .approve(&owner, &[])
            .redeem()
            .get_token(),
    );
    assert!(
        audience_restricted_plan["next"]
            .as_str()
            .unwrap()
            .starts_with(&format!("To call {}", client.url("/api")))
    );
}

#[test]
fn public_door_names_scope_and_private_hides_tool() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (with_scope, without_scope) = (
        Flow::Device.obtain_token(&owner, "runs:read"),
        Flow::Device.obtain_token(&owner, "traces:write"),
    );
    let call_tool = |door, name, token| {
        client.post_rpc(door, "tools/call", json!({ "name": name })).bearer_auth(token).send()
    };
    let rejection =
        call_tool(DOOR, "project_plan", &without_scope).assert_error(403, "FORBIDDEN", "eval:read");
    assert!(
        rejection
            .header("www-authenticate")
            .ends_with(r#"scope="eval:read", error="insufficient_scope""#)
    );

    let list = |token| {
        build_stateless_request(&client, "/private", "2026-07-28", "tools/list", json!({}))
            .bearer_auth(token)
            .send()
            .json()["result"]
            .clone()
    };
    assert_eq!(
        (&list(&with_scope)["tools"][0]["name"], &list(&with_scope)["cacheScope"]),
        (&json!("project_plan"), &json!("private"))
    );
    assert_eq!(list(&without_scope)["tools"], json!([]));
    assert_eq!(
        call_tool("/private", "project_plan", &with_scope).json()["result"]["isError"],
        false
    );
    let (forbidden, missing) = (
        call_tool("/private", "project_plan", &without_scope),
        call_tool("/private", "no_such_tool", &without_scope),
    );
    assert_eq!(forbidden.text, missing.text);
    assert_rpc_error(forbidden, 200, -32602);
    client.post_rpc("/private", "tools/list", json!({})).send().assert_status(401);
}

#[test]
fn stateless_request_must_match_its_headers() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let request = |method, params| {
        build_stateless_request(&client, DOOR, "2026-07-28", method, params).bearer_auth(&token)
    };
    let list = request("tools/list", json!({})).send().json()["result"].clone();
    assert_eq!(
        [&list["resultType"], &list["cacheScope"], &list["ttlMs"]],
        [&json!("complete"), &json!("public"), &json!(60_000)]
    );
    let tool_call = request("tools/call", json!({ "name": "project_plan" }));
    for name in ["project_plan", "=?base64?cHJvamVjdF9wbGFu?="] {
        assert_eq!(
            tool_call.clone().header("mcp-name", name).send().get_string("/result/resultType"),
            "complete"
        );
    }
    let named = tool_call.clone().header("mcp-name", "project_plan");
    assert_rpc_error(tool_call.send(), 400, -32020);
    for (header, value) in [
        ("mcp-name", "other"),
        ("mcp-method", "tools/list"),
        ("mcp-protocol-version", "2025-11-25"),
    ] {
        assert_rpc_error(named.clone().header(header, value).send(), 400, -32020);
    }
    let future =
        build_stateless_request(&client, DOOR, "2099-01-01", "tools/list", json!({})).send();
    assert_eq!(future.get_string("/error/data/requested"), "2099-01-01");
    assert_rpc_error(future, 400, -32022);
    assert_rpc_error(
        client
            .post_rpc(DOOR, "tools/list", json!({}))
            .header("mcp-protocol-version", "2026-07-28")
            .send(),
        400,
        -32602,
    );
    assert_rpc_error(request("initialize", json!({})).send(), 404, -32601);
    assert_rpc_error(
        client.post_rpc(DOOR, "nothing", json!({})).bearer_auth(&token).send(),
        200,
        -32601,
    );
}

#[test]
fn ambiguous_message_returns_400() {
    let (_server, client) = Deployment::get_shared();
    for (body, code) in [
        ("{", -32700),
        ("", -32700),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["project_plan"]}"#, -32600),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, -32600),
        (r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}"#, -32600),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","name":"b"}}"#,
            -32602,
        ),
    ] {
        assert_rpc_error(client.post(DOOR, "application/json", body).send(), 400, code);
    }
}

#[test]
fn unlisted_origin_returns_403() {
    let (_server, client) = Deployment::get_shared();
    let ping_from =
        |origin| client.post_rpc(DOOR, "ping", json!({})).header("origin", origin).send();
    for origin in [client.origin.as_str(), "http://localhost:6274", "https://inspector.example.com"]
    {
        ping_from(origin).assert_status(200);
    }
    for origin in ["https://other.example.com", "http://localhost.example.com", "null"] {
        ping_from(origin).assert_error(403, "FORBIDDEN", "agents.origins");
    }
}
