//! Tests the error responses and redirects of real upstreams and platforms.

use super::{EVENT_STREAM, GatewayFixture, JSON, create_response, create_result};
use host_tests::TestRequest;
use serde_json::{Value, json};

fn create_tool_call(gateway: &GatewayFixture) -> TestRequest {
    gateway.create_request("tools/call", json!({ "name": "get_a" }))
}

/// Sends `call`, asserts `status`, and returns the reason in the one `fault` entry that it logs.
fn read_logged_error(gateway: &GatewayFixture, call: TestRequest, status: u16) -> String {
    gateway.host.log.take();
    call.send().assert_status(status);
    let [entry] = gateway.host.take_log_entries().try_into().unwrap();
    assert_eq!(entry["event"], "fault");
    entry["reason"].as_str().unwrap().into()
}

#[test]
fn json_rpc_error_with_5xx_keeps_the_request_id() {
    let gateway = GatewayFixture::start("", "");
    let session = gateway.open_session();
    let error =
        json!({ "code": -32603, "message": "the database is down", "data": { "retry": true } });
    for (status, echoes_id) in [(500, true), (500, false), (503, false)] {
        let sent = error.clone();
        gateway.set_upstream(move |_, message| {
            let id = if echoes_id { &message["id"] } else { &Value::Null };
            let body = json!({ "jsonrpc": "2.0", "id": id, "error": sent });
            create_response(status, &[("content-type", JSON)], body.to_string())
        });
        for call in [
            create_tool_call(&gateway),
            gateway.create_request("tools/list", json!({})).header("mcp-session-id", &session),
            gateway.create_a2a_request("SendMessage", json!({})),
        ] {
            assert_eq!(
                call.clone().send().json(),
                json!({ "jsonrpc": "2.0", "id": 1, "error": error })
            );
            assert!(read_logged_error(&gateway, call, 200).contains(&status.to_string()));
        }
        gateway.create_notification("notifications/progress", json!({})).send().assert_status(502);
    }
    gateway.set_upstream(|_, _| {
        create_response(500, &[("content-type", JSON)], r#"{"error":"a stack trace"}"#)
    });
    assert!(!create_tool_call(&gateway).send().assert_status(502).text.contains("stack"));
}

#[test]
fn trailing_slash_redirect_is_followed_and_cached() {
    for location in ["/mcp/", "http://127.0.0.1:1/mcp/", "https://127.0.0.1/mcp/?a=b"] {
        let gateway = GatewayFixture::start("", "");
        gateway.set_upstream(move |request, message| match request.uri().path() {
            "/mcp/" => create_result(&message, json!({ "isError": false })),
            _ => create_response(307, &[("location", location)], ""),
        });
        for _ in 0..2 {
            assert_eq!(create_tool_call(&gateway).send().json()["result"]["isError"], false);
        }
        let expected = ["/mcp", "/mcp/", "/mcp/"].map(|path| format!("http://127.0.0.1:1{path}"));
        assert_eq!(gateway.host.fetched_urls.take(), expected);
    }
}

#[test]
fn other_redirect_returns_502_and_logs_its_target() {
    for (location, target) in [
        ("/v2/mcp?key=secret", "http://127.0.0.1:1/v2/mcp;"),
        ("https://user:secret@other.example.com/mcp/", "https://other.example.com/mcp/;"),
    ] {
        let gateway = GatewayFixture::start("", "");
        gateway.set_upstream(move |_, _| create_response(307, &[("location", location)], ""));
        let reason = read_logged_error(&gateway, create_tool_call(&gateway), 502);
        assert!(reason.contains(target) && reason.contains("set upstream"), "{reason}");
        assert!(!reason.contains("secret"), "{reason}");
        assert_eq!(gateway.take_messages().len(), 1);
    }
}

#[test]
fn legacy_sse_upstream_logs_a_transport_hint() {
    let gateway = GatewayFixture::start("", "");
    let initialize = gateway.create_request("initialize", json!({}));
    for (status, media_type, call, expected_status) in [
        (405, "text/plain", initialize.clone(), 502),
        (404, "text/html", initialize.clone(), 502),
        (200, EVENT_STREAM, initialize.clone(), 502),
        (200, EVENT_STREAM, initialize.header("accept", EVENT_STREAM), 200),
    ] {
        let body = "event: endpoint\ndata: /messages?sessionId=1\n\n";
        gateway.set_upstream(move |_, _| {
            create_response(status, &[("content-type", media_type)], body)
        });
        let reason = read_logged_error(&gateway, call, expected_status);
        assert!(reason.contains("HTTP+SSE") && reason.contains("Streamable HTTP"), "{reason}");
    }
}

#[test]
fn cloudflare_origin_error_is_a_logged_502_or_504() {
    let gateway = GatewayFixture::start("", "");
    for status in 520..=530 {
        gateway.set_upstream(move |_, _| {
            create_response(status, &[], "error code: internal.example.com")
        });
        let expected = if matches!(status, 522 | 524) { 504 } else { 502 };
        for call in [
            gateway.client.get("/api/evals").bearer_auth(&gateway.token),
            create_tool_call(&gateway),
            gateway.create_a2a_request("SendMessage", json!({})),
        ] {
            assert!(!call.clone().send().text.contains("internal.example.com"));
            assert!(read_logged_error(&gateway, call, expected).contains(&status.to_string()));
        }
    }
}
