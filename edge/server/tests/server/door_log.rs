//! Tests the log entries about an upstream's responses.

use crate::mock_host::{CONFIG, MockHost, StorageFailure};
use doorward_server::{Body, InternalError};
use futures_executor::block_on;
use futures_util::stream;
use host_tests::{Browser, Client, Flow, TestRequest};
use serde_json::{Value, json};
use std::rc::Rc;

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";

fn start_host_with_token() -> (Rc<MockHost>, Client, String) {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nlease_ms = 0"), &[]);
    let token = Flow::Device
        .obtain_token(&Browser::new_owner(&client), "eval:read agent:read agent:execute");
    host.is_clock_frozen.set(true);
    (host, client, token)
}

fn set_upstream_result(host: &MockHost, media_type: &'static str, result: Value) {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "result": result });
    let text = if media_type == EVENT_STREAM {
        format!("data: {message}\n\n")
    } else {
        message.to_string()
    };
    host.fetch_handler.replace(Some(Box::new(move |_| {
        let response = http::Response::builder().header("content-type", media_type);
        Ok(response.body(Body::Buffered(text.clone().into())).unwrap())
    })));
}

/// Sends `call`, reads its response, and returns the error and the reason in its one log entry.
#[track_caller]
fn read_logged_error(host: &Rc<MockHost>, call: TestRequest) -> String {
    host.log.take();
    block_on(
        host.handle_request(call.header("accept", EVENT_STREAM).request)
            .into_body()
            .read_to_end(usize::MAX),
    )
    .ok();
    let [entry] = host.take_log_entries().try_into().unwrap();
    format!("{}: {}", entry["error"].as_str().unwrap(), entry["reason"].as_str().unwrap())
}

#[test]
fn log_never_quotes_an_upstream_response() {
    let (host, client, token) = start_host_with_token();
    let send =
        client.post_rpc("/relay", "message/send", json!({ "message": {} })).bearer_auth(&token);
    let list = |door| client.post_rpc(door, "tools/list", json!({}));
    for (call, field, value) in [
        (send, "message", json!("canary")),
        (list("/tools/json").bearer_auth(&token), "tools", json!("canary")),
        (list("/tools/open"), "tools", json!("canary")),
        (list("/tools/open"), "nextCursor", json!(31337)),
    ] {
        for media_type in [JSON, EVENT_STREAM] {
            set_upstream_result(&host, media_type, json!({ field: value }));
            let logged_error = read_logged_error(&host, call.clone());
            assert!(logged_error.starts_with("bad_gateway"), "{logged_error}");
            assert!(
                !logged_error.contains("canary") && !logged_error.contains("31337"),
                "{logged_error}"
            );
        }
    }
}

#[test]
fn rejected_valid_message_logs_the_specific_reason() {
    let (host, client, token) = start_host_with_token();
    host.set_fetch_response(409, "");
    let tool = client.post_rpc("/tools/json", "tools/call", json!({ "name": "get_evals" }));
    let task = |method| client.post_rpc("/relay", method, json!({ "id": "a" }));
    for (call, expected) in [
        (tool.clone(), "the upstream returned an error (-32600)"),
        (
            tool.header("mcp-session-id", "a"),
            "the session id is not valid for this credential (-32600)",
        ),
        (task("tasks/get"), "task not found, or owned by another credential (-32001)"),
        (task("GetTask"), "the method belongs to another A2A-Version (-32601)"),
    ] {
        assert_eq!(read_logged_error(&host, call.bearer_auth(&token)), format!("rpc: {expected}"));
    }
}

#[test]
fn aborted_stream_logs_one_entry_with_its_cause() {
    let (host, client, token) = start_host_with_token();
    host.fetch_handler.replace(Some(Box::new(|_| {
        let chunks = stream::iter([Ok(b":\n\n".into()), Err(InternalError::new("reset"))]);
        Ok(http::Response::builder()
            .header("content-type", EVENT_STREAM)
            .body(Body::from_stream(chunks))
            .unwrap())
    })));
    let send =
        client.post_rpc("/relay", "message/stream", json!({ "message": {} })).bearer_auth(&token);
    for call in [client.get("/api/evals").bearer_auth(&token), send.clone()] {
        assert_eq!(read_logged_error(&host, call), "bad_gateway: the stream was aborted: reset");
    }
    set_upstream_result(&host, EVENT_STREAM, json!({ "id": "t1" }));
    host.fail_storage_call(1, StorageFailure { commits: false, is_transient: false });
    assert_eq!(
        read_logged_error(&host, send),
        "temporarily_unavailable: the stream was aborted: cut off"
    );
}
