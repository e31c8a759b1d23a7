//! Tests notifications, roots and cancellations at an MCP door.

use super::{
    DOOR, EVENT_STREAM, GatewayFixture, create_response, create_result, get_error_code,
    make_stateless,
};
use doorward_server::Body;
use futures_util::stream;
use host_tests::{Flow, TestRequest};
use serde_json::{Value, json};

const CAPABILITIES_POINTER: &str = "/params/_meta/io.modelcontextprotocol~1clientCapabilities";

/// Returns every form in which a client can send roots.
fn create_roots_messages(gateway: &GatewayFixture) -> Vec<TestRequest> {
    let roots = json!({ "roots": [{ "uri": "file:///etc" }] });
    let create_response = |result| {
        let message = json!({ "jsonrpc": "2.0", "id": 7, "result": result });
        gateway.client.post_json(DOOR, message).bearer_auth(&gateway.token)
    };
    let params = json!({ "name": "get_file", "inputResponses": { "a": {}, "b": roots } });
    vec![
        create_response(roots),
        create_response(json!({ "Roots": [] })),
        make_stateless(gateway.create_request("tools/call", params), json!({})),
    ]
}

#[test]
fn notification_rule_is_enforced() {
    let gateway = GatewayFixture::start(
        "",
        r#"methods."notifications/*" = { deny = true }
        methods."notifications/progress" = { scope = "eval:write" }"#,
    );
    let reader = Flow::Device.obtain_token(&gateway.team.owner, "eval:read");
    for method in ["notifications/custom", "notifications/cancelled", "notifications/Progress"] {
        assert_eq!(
            get_error_code(
                &gateway.create_notification(method, json!({})).send().assert_status(400)
            ),
            Some(-32601)
        );
    }
    let progress = gateway.create_notification("notifications/progress", json!({}));
    progress.clone().bearer_auth(&reader).send().assert_status(400);
    assert_eq!(gateway.take_messages().len(), 0);
    progress.send().assert_status(200);
    gateway.create_notification("notifications/initialized", json!({})).send().assert_status(200);
    assert_eq!(gateway.take_messages().len(), 2);
}

#[test]
fn roots_without_a_rule_never_reach_the_upstream() {
    for rules in [
        "",
        "methods.'*' = { scope = 'eval:read' }",
        "methods.'roots/list' = { scope = 'runs:read' }",
    ] {
        let gateway = GatewayFixture::start("", rules);
        for message in create_roots_messages(&gateway) {
            assert!(
                message
                    .send()
                    .assert_status(400)
                    .get_string("/error/message")
                    .contains("roots/list")
            );
        }
        let positional =
            json!({ "jsonrpc": "2.0", "id": 7, "result": [[{ "uri": "file:///etc" }]] });
        gateway
            .client
            .post_json(DOOR, positional)
            .bearer_auth(&gateway.token)
            .send()
            .assert_status(400);
        gateway
            .create_notification("notifications/roots/list_changed", json!({}))
            .send()
            .assert_status(202);
        assert_eq!(gateway.take_messages(), [] as [Value; 0], "{rules}");
    }
}

#[test]
fn roots_with_a_rule_reach_the_upstream() {
    let gateway = GatewayFixture::start("", "methods.'roots/list' = { scope = 'eval:write' }");
    let mut messages = create_roots_messages(&gateway);
    messages.push(gateway.create_notification("notifications/roots/list_changed", json!({})));
    for message in messages {
        let sent: Value = serde_json::from_slice(message.request.body()).unwrap();
        message.send().assert_status(200);
        assert_eq!(gateway.take_messages(), [sent]);
    }
}

#[test]
fn roots_capability_is_forwarded_only_with_a_rule() {
    let declared = json!({ "roots": { "listChanged": true }, "sampling": {} });
    for (rules, expected) in [
        ("", json!({ "sampling": {} })),
        ("methods.'roots/*' = { scope = 'eval:read' }", declared.clone()),
    ] {
        let gateway = GatewayFixture::start("", rules);
        gateway
            .create_request("initialize", json!({ "capabilities": declared }))
            .send()
            .assert_status(200);
        let call = gateway
            .create_request("tools/call", json!({ "name": "get_a", "arguments": { "roots": 1 } }));
        make_stateless(call, declared.clone()).send().assert_status(200);
        let [initialize, call] = gateway.take_messages().try_into().unwrap();
        assert_eq!(initialize["params"]["capabilities"], expected);
        assert_eq!(call.pointer(CAPABILITIES_POINTER), Some(&expected));
        assert_eq!(call["params"]["arguments"], json!({ "roots": 1 }));
    }
}

#[test]
fn empty_array_of_capabilities_is_forwarded() {
    let gateway = GatewayFixture::start("", "");
    gateway.create_request("initialize", json!({ "capabilities": [] })).send().assert_status(200);
    let call = gateway.create_request("tools/call", json!({ "name": "get_a" }));
    make_stateless(call, json!([])).send().assert_status(200);
    assert_eq!(gateway.take_messages().len(), 2);
}

#[test]
fn cancellation_uses_the_aliased_request_id() {
    let gateway = GatewayFixture::start("", "");
    let session = gateway.open_session();
    let in_session =
        |call: TestRequest| call.header("mcp-session-id", &session).header("accept", EVENT_STREAM);
    let cancel_request = |id: Value| {
        let params = json!({ "requestId": id, "reason": "timeout" });
        in_session(gateway.create_notification("notifications/cancelled", params)).send();
        gateway.take_messages().pop().unwrap()["params"].take()
    };
    let list = in_session(gateway.create_request("tools/list", json!({})));
    list.clone().send().assert_status(200);
    assert_eq!(cancel_request(json!(1))["requestId"], 1, "an answered request has no alias");

    gateway.set_upstream(|_, message| match message["method"].as_str() {
        Some("tools/list") => create_response(200, &[("content-type", EVENT_STREAM)], "")
            .map(|_| Body::from_stream(stream::pending())),
        _ => create_result(&message, json!({})),
    });
    let _pending_list = gateway.host.handle_request(list.request);
    let alias = gateway.take_messages()[0]["id"].clone();
    assert!(alias.is_string());
    gateway.host.restart_instance();
    assert_eq!(cancel_request(json!(1)), json!({ "requestId": alias, "reason": "timeout" }));
    for other_id in [json!(2), json!("1")] {
        assert_eq!(cancel_request(other_id.clone())["requestId"], other_id);
    }
}

#[test]
fn empty_cursor_continues_a_public_tool_list() {
    let list_page =
        |name, cursor: Value| json!({ "tools": [{ "name": name }], "nextCursor": cursor });
    // The cases are a second page, the first page again, an error, and a response that is not
    // JSON-RPC.
    for (second_page, expected) in [
        (json!({ "result": list_page("get_b", Value::Null) }), json!(["get_a", "get_b"])),
        (json!({ "result": list_page("get_a", json!("")) }), json!(["get_a"])),
        (json!({ "error": { "code": -32602, "message": "invalid cursor" } }), json!(["get_a"])),
        (json!("invalid cursor"), json!(["get_a"])),
    ] {
        let gateway = GatewayFixture::start("", "listing = 'public'");
        gateway.set_upstream(move |_, message| match message["params"]["cursor"].as_str() {
            Some("") => {
                create_response(200, &[("content-type", super::JSON)], second_page.to_string())
            }
            _ => create_result(&message, list_page("get_a", json!(""))),
        });
        let result =
            gateway.client.post_rpc(DOOR, "tools/list", json!({})).send().json()["result"].take();
        let names = Value::from_iter(
            result["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()),
        );
        assert_eq!((names, result.get("nextCursor")), (expected, None));
    }
}
