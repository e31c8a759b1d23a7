//! Tests of how a door maps its callers to the upstream's sessions.

use super::{PRIVATE_DOORS, Session, parse_tool_names};
use crate::deployment::{CONFIG, Deployment};
use crate::upstream::mcp::SESSION_ID;
use host_tests::{Browser, Flow};
use serde_json::json;

#[test]
fn session_is_bound_to_credential_and_door() {
    let (server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (token, other) =
        (Flow::Device.obtain_token(&owner, ""), Flow::Device.obtain_token(&owner, ""));
    let session = Session::open(&client, "/tools/json", &token);
    for request in [
        client.post_rpc(session.door, "ping", json!({})),
        client.get(session.door),
        client.request("DELETE", session.door),
    ] {
        let foreign =
            session.attach_headers(request.clone()).bearer_auth(&other).send().assert_status(404);
        assert_eq!(
            session.attach_headers(request).header("mcp-session-id", SESSION_ID).send().text,
            foreign.text
        );
    }
    session
        .attach_headers(client.post_rpc("/tools/events", "ping", json!({})))
        .send()
        .assert_status(404);
    client.get(session.door).bearer_auth(&token).send().assert_status(405);
    assert_eq!(server.upstream.list_methods_by(&owner.email), ["initialize"]);
    session.attach_headers(client.request("DELETE", session.door)).send().assert_status(200);
}

#[test]
fn request_without_handshake_uses_ephemeral_session() {
    let (server, client) = Deployment::get_shared();
    for door in PRIVATE_DOORS {
        let owner = Browser::new_owner(&client);
        let response = client
            .post_rpc(door, "tools/list", json!({}))
            .bearer_auth(&Flow::Device.obtain_token(&owner, ""))
            .send()
            .assert_status(200);
        assert_eq!(
            (response.header("content-type"), response.header("mcp-session-id")),
            ("application/json", "")
        );
        assert_eq!(parse_tool_names(&response), ["get_eval"]);
        assert_eq!(
            server.upstream.list_methods_by(&owner.email),
            ["tools/list", "initialize", "notifications/initialized", "tools/list", "DELETE"]
        );
    }
}

#[test]
fn call_to_sessionless_upstream_is_not_retried() {
    let (server, client) = Deployment::start(&CONFIG.replace("mcp/json", "mcp/sessionless"));
    let owner = Browser::new_owner(&client);
    client
        .post_rpc("/tools/json", "tools/call", json!({ "name": "get_eval" }))
        .bearer_auth(&Flow::Device.obtain_token(&owner, ""))
        .send()
        .assert_status(400);
    assert_eq!(
        server.upstream.list_methods_by(&owner.email),
        ["tools/call", "initialize", "notifications/initialized"]
    );
}
