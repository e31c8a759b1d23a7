//! Tests of the requests that a door forwards, and of the upstream's responses and failures.

use super::{PRIVATE_DOORS, Session, parse_result};
use crate::deployment::{Deployment, HTTP_AGENT, UPSTREAM_TOKEN, short_timeout_config};
use crate::upstream::mcp::SESSION_ID;
use host_tests::{Browser, Flow};
use serde_json::json;
use std::io::{BufRead, BufReader};

#[test]
fn upstream_receives_message_and_session_but_no_token() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "eval:read");
    for door in PRIVATE_DOORS {
        let session = Session::open(&client, door, &token);
        let params = json!({ "name": "get_eval", "arguments": { "Name": "é", "name": [1, null] } });
        let request = session.attach_headers(client.post_rpc(
            &format!("{door}?access_token={token}"),
            "tools/call",
            params.clone(),
        ));
        let request = request
            .header("content-type", "application/json; charset=utf-7")
            .header("mcp_session_id", "other")
            .header("origin", &client.origin);
        let response = owner.with_cookie(request).send().assert_status(200);
        assert!(
            !response.text.contains("dw_")
                && !response.text.contains("other")
                && !response.text.contains("origin"),
            "{}",
            response.text
        );
        let echo = parse_result(&response);
        assert_eq!(
            (&echo["received"]["params"], &echo["url"]),
            (&params, &json!(door.replace("tools", "mcp")))
        );
        let header = |name: &str| echo["headers"][name].as_str().unwrap();
        let expected = [
            SESSION_ID,
            &format!("Bearer {UPSTREAM_TOKEN}"),
            "gateway-key",
            &owner.email,
            "application/json",
        ];
        assert_eq!(
            ["mcp-session-id", "authorization", "x-gateway-key", "doorward-email", "content-type"]
                .map(header),
            expected
        );
        for message in [
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
            json!({ "jsonrpc": "2.0", "id": 7, "result": {} }),
        ] {
            session.attach_headers(client.post_json(door, message)).send().assert_status(202);
        }
    }
}

#[test]
fn upstream_failure_returns_gateway_error_without_challenge() {
    let (_server, client) = Deployment::start(&short_timeout_config());
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let session = Session::open(&client, "/tools/json", &token);
    for (tool, expected) in [
        ("get_401", "secret"),
        ("get_403", "secret"),
        ("get_500", "500"),
        ("get_moved", "307"),
        ("get_html", "invalid response"),
        ("get_broken", "invalid response"),
    ] {
        let response = session.call_tool(tool).assert_error(502, "BAD_GATEWAY", expected);
        assert_eq!((response.header("www-authenticate"), response.header("location")), ("", ""));
    }
    assert_eq!(
        session
            .call_tool("get_429")
            .assert_error(429, "RATE_LIMITED", "its own")
            .header("retry-after"),
        "7"
    );
    let malformed = session.post_rpc("tools/list", json!({ "name": "get_mangled" })).send().text;
    assert!(
        malformed.starts_with("event: ping\n")
            && malformed.contains("-32603")
            && !malformed.contains("get_secrets"),
        "{malformed}"
    );
    session.call_tool("get_late").assert_error(504, "GATEWAY_TIMEOUT", "3 seconds");
    assert_eq!(
        parse_result(&session.call_tool("get_large"))["text"].as_str().unwrap().len(),
        5 << 20
    );
}

/// The complete stream takes longer than the client's timeout, so buffering it would fail the test.
#[test]
fn first_event_arrives_before_stream_ends() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let session = Session::open(&client, "/tools/events", &token);
    for method in ["tools/call", "tools/list"] {
        let request = session.post_rpc(method, json!({ "name": "get_endless" })).request;
        let mut lines =
            BufReader::new(HTTP_AGENT.run(request).unwrap().into_body().into_reader()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "data: {}");
    }
}
