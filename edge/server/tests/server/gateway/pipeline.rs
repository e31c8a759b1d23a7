//! Tests that every protocol has the pipeline's precedence of errors, and its storage trips.

use super::{ALL_SCOPES, DOOR, DOOR_CONFIG, GatewayFixture};
use crate::mock_host::CONFIG;
use host_tests::{Flow, TestRequest};
use serde_json::json;

const LINK: &str = "/api/doorward/projects/default/link";

/// A call, and its status with a valid credential, its storage trips without leases, and its status
/// with a revoked credential.
type PipelineCase = (TestRequest, (u16, usize, u16));

fn list_cases(gateway: &GatewayFixture) -> Vec<PipelineCase> {
    let client = &gateway.client;
    let call_tool = |params| gateway.create_request("tools/call", params);
    let call_agent = |method, params| gateway.create_a2a_request(method, params);
    let padding = "x".repeat(20_000);
    let pin = |commit: &str| {
        client.post_json(LINK, json!({ "repository": "a/b", "root": ".", "commit": commit }))
    };
    let run_tests = |body| client.post_json("/api/doorward/gate", body);
    vec![
        // A call whose checks do not need the caller is authorized and charged in one trip.
        (client.get("/api/me"), (200, 1, 401)),
        (client.get("/api/evals"), (200, 1, 401)),
        (client.post_json("/api/evals", json!({})), (200, 1, 401)),
        (call_tool(json!({ "name": "get_a" })), (200, 1, 401)),
        (call_agent("GetExtendedAgentCard", json!({})), (502, 1, 401)),
        (run_tests(json!({ "organization": "a", "cases": [] })), (200, 1, 401)),
        // A large body is preceded by an authorization.
        (client.post_json("/api/evals", json!({ "a": padding })), (200, 2, 401)),
        (call_tool(json!({ "name": "get_a", "a": padding })), (200, 2, 401)),
        (run_tests(json!({ "organization": padding, "cases": [] })), (200, 2, 401)),
        // A check that needs the caller comes between two authorizations.
        (call_tool(json!({ "name": "get_a", "task": {} })), (200, 2, 401)),
        (call_agent("SendMessage", json!({ "message": { "contextId": "c" } })), (200, 4, 401)),
        (pin(&"a".repeat(40)), (200, 3, 401)),
        // A control message is counted in place of a charge.
        (gateway.create_notification("notifications/initialized", json!({})), (200, 2, 401)),
        // A request that cannot be parsed is rejected without authorization.
        (client.get("/api/evals?_method=DELETE"), (400, 0, 400)),
        (client.post_json(DOOR, json!([])), (400, 0, 400)),
        (client.post_json("/relay", json!([])), (400, 0, 400)),
        (client.request("PUT", DOOR), (405, 0, 405)),
        (client.get("/relay"), (405, 0, 405)),
        // Only a valid credential learns that no rule allows a call.
        (client.get("/api/missing"), (404, 1, 401)),
        (call_tool(json!({ "name": "missing" })), (200, 1, 401)),
        (call_agent("Missing", json!({})), (200, 1, 401)),
        // Only a valid credential learns that its arguments are invalid.
        (client.post_json("/api/evals", json!({ "_method": "DELETE" })), (400, 1, 401)),
        (call_tool(json!({ "name": "get_a" })).header("mcp-session-id", "forged"), (404, 1, 401)),
        (client.get(DOOR), (405, 1, 401)),
        (call_agent("GetTask", json!({})), (200, 1, 401)),
        (call_agent("GetTask", json!({ "id": "missing" })), (200, 2, 401)),
        (client.get(LINK), (400, 1, 401)),
        (pin("main"), (400, 1, 401)),
        (run_tests(json!({})), (400, 1, 401)),
        (client.get("/api/admin/keys?cursor=a&cursor=b"), (403, 1, 401)),
    ]
}

#[test]
fn each_protocol_has_the_expected_precedence_and_trips() {
    let gateway = GatewayFixture::start("", "");
    let config = CONFIG
        .replace("[limits]", "[limits]\nlease_ms = 0")
        .replace("[scopes]", "[scopes]\n'repo:link' = { description = 'Link repositories' }")
        .replace(r#"["admin:keys"]"#, r#"["admin:keys", "repo:link"]"#);
    gateway.host.deploy_config(&format!("{config}{DOOR_CONFIG}"), &[]);
    let scopes = format!("{ALL_SCOPES} repo:link");
    let create_token = || Flow::Device.obtain_token(&gateway.team.owner, &scopes);
    let revoked_token = create_token();
    gateway.run_with_clock(|| gateway.client.revoke_token(&revoked_token).assert_status(200));
    let (mut actual, mut expected) = (Vec::new(), Vec::new());
    for (index, (call, outcome)) in list_cases(&gateway).into_iter().enumerate() {
        let (token, mut status) = (create_token(), 0);
        // A new instance has no reserved quota and no record of earlier rejections.
        gateway.host.restart_instance();
        let trips = gateway.count_trips(|| status = call.clone().bearer_auth(&token).send().status);
        gateway.take_messages();
        actual.push((index, (status, trips, call.bearer_auth(&revoked_token).send().status)));
        expected.push((index, outcome));
        assert_eq!(gateway.take_messages().len(), 0, "case {index} forwarded a revoked call");
    }
    assert_eq!(actual, expected);
}

#[test]
fn leased_caller_is_authorized_again_for_each_call() {
    let gateway = GatewayFixture::start("", "");
    let token = Flow::Device.obtain_token(&gateway.team.owner, "eval:read");
    gateway.client.get_me(&token).assert_status(200);
    let trips = gateway.count_trips(|| {
        gateway
            .client
            .post_json("/api/evals", json!({}))
            .bearer_auth(&token)
            .send()
            .assert_status(403);
        gateway.client.get("/api/missing").bearer_auth(&token).send().assert_status(404);
    });
    assert_eq!((trips, gateway.take_messages().len()), (0, 0));
}
