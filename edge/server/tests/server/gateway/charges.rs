//! Tests the budget and the storage trips that rejected calls and control messages consume.

use super::{ALL_SCOPES, DOOR, GatewayFixture, get_error_code};
use host_tests::{Flow, TestRequest};
use serde_json::json;
use std::time::Duration;

/// The case name, the maximum number of storage trips, and a function that creates the call for an
/// index.
type RejectionCase<'a> = (&'a str, usize, &'a dyn Fn(usize) -> TestRequest);

fn count_successes(call: &TestRequest, attempts: usize) -> usize {
    (0..attempts).filter(|_| call.clone().send().status < 300).count()
}

#[test]
fn rejected_call_reserves_no_budget() {
    let gateway = GatewayFixture::start("", "");
    let (client, token) = (&gateway.client, &gateway.token);
    let other = Flow::Device.obtain_token(&gateway.team.owner, ALL_SCOPES);
    gateway.set_result(|_| json!({ "task": { "id": "t", "contextId": "taken" } }));
    gateway
        .create_a2a_request("SendMessage", json!({}))
        .bearer_auth(&other)
        .send()
        .assert_status(200);
    let viewer = Flow::Device.obtain_token(&gateway.team.owner, "runs:read");
    let (counters, _) = (gateway.host.list_records("meter/"), gateway.take_messages());
    let tool = gateway.create_request("tools/call", json!({ "name": "create_eval" }));
    for call in [
        tool.header("mcp-session-id", "forged"),
        client.get(DOOR).bearer_auth(token),
        gateway.create_request("tasks/get", json!({ "taskId": "missing" })),
        gateway.create_request("tasks/get", json!({})),
        gateway.create_request(
            "tools/call",
            json!({ "name": "get_a", "inputResponses": { "a": { "roots": [] } } }),
        ),
        client
            .post_rpc("/private", "tools/call", json!({ "name": "project_missing" }))
            .bearer_auth(&viewer),
        gateway.create_a2a_request("GetTask", json!({ "id": "t" })),
        gateway.create_a2a_request("GetTask", json!({})),
        gateway.create_a2a_request("ListTasks", json!({ "status": "bogus" })),
        gateway.create_a2a_request("ListTasks", json!({ "pageToken": "t" })),
        gateway.create_a2a_request("SendMessage", json!({ "message": { "taskId": "t" } })),
        gateway.create_a2a_request("SendMessage", json!({ "message": { "contextId": "taken" } })),
        client.get("/api/doorward/projects/default/link?repository=a@b&root=.").bearer_auth(token),
        client.get("/api/doorward/projects/default/link").bearer_auth(token),
    ] {
        let description =
            format!("{} {}", call.request.uri(), String::from_utf8_lossy(call.request.body()));
        assert!(call.send().json()["error"].is_object(), "{description}");
        assert_eq!(gateway.host.list_records("meter/"), counters, "{description}");
    }
    assert_eq!(gateway.take_messages().len(), 0);
}

#[test]
fn over_budget_upstream_tool_returns_an_error_result() {
    let gateway = GatewayFixture::start("writes_per_minute = 0", "");
    let response = gateway.create_request("tools/call", json!({ "name": "create_eval" })).send();
    assert_eq!(response.json()["result"]["isError"], true);
    assert!(response.get_string("/result/content/0/text").contains("Retry in 60 seconds"));
}

#[test]
fn control_messages_use_own_limit_when_budget_is_exhausted() {
    let gateway = GatewayFixture::start("reads_per_minute = 3\nwrites_per_minute = 1", "");
    let session = gateway.open_session();
    assert_eq!(count_successes(&gateway.create_request("ping", json!({})), 5), 2);
    for (call, limit) in [
        (gateway.create_notification("notifications/initialized", json!({})), 3),
        (gateway.client.request("DELETE", DOOR).bearer_auth(&gateway.token), 3),
        (gateway.create_notification("notifications/cancelled", json!({ "requestId": 1 })), 4),
    ] {
        gateway.take_messages();
        let call = call.header("mcp-session-id", &session);
        let trips = gateway.count_trips(|| assert_eq!(count_successes(&call, 200), limit));
        assert_eq!(gateway.take_messages().len(), limit);
        assert!(trips <= 2 * limit + 1, "{trips}");
        gateway.host.restart_instance();
        assert_eq!(
            call.send().assert_status(429).header("retry-after"),
            "60",
            "the limit holds across instances"
        );
    }
    gateway.host.advance_clock(Duration::from_mins(1));
    gateway.create_notification("notifications/cancelled", json!({})).send().assert_status(200);
}

#[test]
fn task_cancellation_succeeds_when_budget_is_exhausted() {
    let gateway = GatewayFixture::start("reads_per_minute = 1\nwrites_per_minute = 2", "");
    gateway.set_result(|_| json!({ "task": { "id": "t", "taskId": "t" } }));
    gateway.create_a2a_request("SendMessage", json!({})).send().assert_status(200);
    gateway
        .create_request("tools/call", json!({ "name": "create_eval", "task": {} }))
        .send()
        .assert_status(200);
    gateway.client.get_me(&gateway.token).assert_status(200);
    gateway.create_a2a_request("SendMessage", json!({})).send().assert_status(429);
    assert_eq!(
        count_successes(&gateway.create_request("tasks/get", json!({ "taskId": "t" })), 50),
        0
    );
    for cancel in [
        gateway.create_a2a_request("CancelTask", json!({ "id": "t" })),
        gateway.create_request("tasks/cancel", json!({ "taskId": "t" })),
    ] {
        assert_eq!(get_error_code(&cancel.send().assert_status(200)), None);
    }
}

#[test]
fn thousand_rejected_calls_cost_few_storage_trips() {
    for lease_ms in [1000, 0] {
        let gateway = GatewayFixture::start(&format!("lease_ms = {lease_ms}"), "");
        let (client, team) = (&gateway.client, &gateway.team);
        let create_token = || Flow::Device.obtain_token(&team.owner, ALL_SCOPES);
        let (revoked, member) = (create_token(), team.add_member("member"));
        let demoted = Flow::Device.obtain_token(&member, "eval:write");
        let tokens = [(); 4].map(|()| create_token());
        let organization_key =
            team.create_key(&team.owner, &[("project", "*"), ("scopes[]", "traces:write")]);
        gateway.run_with_clock(|| {
            client.revoke_token(&revoked).assert_status(200);
            team.build_role_change(&team.owner, &member, "viewer").send().assert_status(303);
        });
        let create_trace =
            |index| client.post_json(&format!("/api/projects/p{index}/traces"), json!({}));
        let cases: [RejectionCase; 7] = [
            ("revoked", 1, &|index| create_trace(index).bearer_auth(&revoked)),
            ("above the role", 25, &|_| {
                client.post_json("/api/evals", json!({})).bearer_auth(&demoted)
            }),
            ("not granted", 25, &|_| client.get("/api/files/private").bearer_auth(&tokens[0])),
            ("not an admin", 25, &|_| client.get("/api/admin/keys").bearer_auth(&tokens[1])),
            ("missing projects", 45, &|index| create_trace(index).bearer_auth(&organization_key)),
            ("missing A2A tasks", 45, &|index| {
                gateway
                    .create_a2a_request("GetTask", json!({ "id": index.to_string() }))
                    .bearer_auth(&tokens[2])
            }),
            ("missing MCP tasks", 45, &|index| {
                gateway
                    .create_request("tasks/get", json!({ "taskId": index.to_string() }))
                    .bearer_auth(&tokens[3])
            }),
        ];
        // With no lease, a credential is checked in storage before a task can be looked up.
        for (name, max_trips, create_call) in &cases[..if lease_ms == 0 { 5 } else { 7 }] {
            let trips = gateway.count_trips(|| {
                for index in 0..1000 {
                    gateway.host.advance_clock(Duration::from_millis(2));
                    assert!(create_call(index).send().json()["error"].is_object(), "{name}");
                }
            });
            assert!(trips <= *max_trips, "{name}, lease_ms = {lease_ms}: {trips} trips");
        }
        for token in tokens.iter().chain([&demoted, &organization_key]) {
            client.get_me(token).assert_status(200);
        }
    }
}

#[test]
fn promotion_applies_within_a_second_despite_repeated_rejections() {
    let gateway = GatewayFixture::start("", "");
    let (team, member) = (&gateway.team, gateway.team.add_member("member"));
    let write = gateway
        .client
        .post_json("/api/evals", json!({}))
        .bearer_auth(&Flow::Device.obtain_token(&member, "eval:write"));
    let change_role = |role| {
        gateway.run_with_clock(|| {
            team.build_role_change(&team.owner, &member, role).send().assert_status(303)
        })
    };
    change_role("viewer");
    assert_eq!(count_successes(&write, 100), 0);
    change_role("member");
    write.send().assert_status(200);
}
