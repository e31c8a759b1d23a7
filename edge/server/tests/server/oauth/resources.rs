//! Tests `resource` (RFC 8707) in the first request and in the token request of every flow.

use crate::mock_host::{MockHost, StorageFailure};
use host_tests::{Browser, Client, Flow, FlowAttempt, TestRequest};
use serde_json::{Value, json};

const SCOPES: &str = "eval:read runs:read";
const LISTED_URL: &str = "https://api.example.com";

/// Adds `resource` to a form or a JSON body.
fn add_resource(mut call: TestRequest, resource: &str) -> TestRequest {
    let Ok(mut body) = serde_json::from_slice::<Value>(call.request.body()) else {
        return call.with_fields(&[("resource", resource)]);
    };
    body["resource"] = resource.into();
    *call.request.body_mut() = body.to_string().into();
    call
}

fn start_flow(flow: Flow, user: &Browser, resource: &str) -> FlowAttempt {
    if flow == Flow::Code {
        return flow.start(user, SCOPES).with_parameters(&[("resource", resource)]);
    }
    let request =
        add_resource(flow.build_start_request(&user.client, &user.email, SCOPES), resource);
    flow.parse_start_response(user.client.clone(), request.send(), SCOPES)
}

/// Returns the statuses of a call with `token` at the doors `/private` and `/api/mcp`.
fn get_door_statuses(client: &Client, token: &str) -> [u16; 2] {
    let params = json!({ "name": "project_plan" });
    ["/private", "/api/mcp"].map(|door| {
        client.post_rpc(door, "tools/call", params.clone()).bearer_auth(token).send().status
    })
}

#[track_caller]
fn assert_invalid_target(flow: Flow, call: TestRequest) {
    let code = if flow == Flow::Handoff { "INVALID_TARGET" } else { "invalid_target" };
    call.send().assert_error(400, code, "resource");
}

#[test]
fn resource_with_or_without_query_restricts_every_flow() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for flow in Flow::ALL {
        for path in ["/private", "/private?toolsets=core&a=%20", "/private/?a"] {
            let resource = client.url(path);
            let attempt = start_flow(flow, &owner, &resource);
            attempt
                .open_consent_page(&owner)
                .assert_text_contains(&format!("Works at{}Deny", client.url("/private")));
            let token = attempt.approve(&owner, &[]).redeem().get_token();
            assert_eq!(get_door_statuses(&client, &token), [200, 401], "{flow:?} {path}");

            let attempt = start_flow(flow, &owner, &resource).approve(&owner, &[]);
            add_resource(attempt.build_redeem_request(), &resource).send().assert_status(200);
        }
        assert_eq!(get_door_statuses(&client, &flow.obtain_token(&owner, SCOPES)), [200, 200]);
    }
}

#[test]
fn unknown_or_unapproved_resource_returns_invalid_target_and_consumes_nothing() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for flow in Flow::WITH_USER_CODE {
        let start_request = flow.build_start_request(&client, &owner.email, SCOPES);
        assert_invalid_target(flow, add_resource(start_request, &client.url("/unknown")));
        let attempt = start_flow(flow, &owner, &client.url("/private")).approve(&owner, &[]);
        for resource in
            [&client.url("/api/mcp"), &client.url("/unknown"), &client.origin, LISTED_URL]
        {
            assert_invalid_target(flow, add_resource(attempt.build_redeem_request(), resource));
        }
        assert_eq!(get_door_statuses(&client, &attempt.redeem().get_token()), [200, 401]);
    }
}

#[test]
fn resource_in_a_poll_restricts_a_broader_approval() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for flow in Flow::WITH_USER_CODE {
        for attempt in [flow.start(&owner, SCOPES), start_flow(flow, &owner, &client.origin)] {
            let poll = add_resource(
                attempt.approve(&owner, &[]).build_redeem_request(),
                &client.url("/api"),
            );
            assert_eq!(get_door_statuses(&client, &poll.send().get_token()), [401, 200]);
        }
        let token =
            add_resource(flow.start_and_approve(&owner, SCOPES).build_redeem_request(), LISTED_URL)
                .send()
                .get_token();
        assert_eq!(client.get_me(&token).json()["credential"]["scopes"], json!(["eval:read"]));
        assert_eq!(get_door_statuses(&client, &token), [401, 401]);
    }
}

#[test]
fn poll_with_resource_rejects_broader_credential_of_interrupted_poll() {
    let (host, client) = MockHost::new();
    let attempt = Flow::Device.start_and_approve(&Browser::new_owner(&client), SCOPES);
    host.fail_storage_call(1, StorageFailure { commits: true, is_transient: false });
    attempt.poll().assert_status(503);
    assert_invalid_target(
        Flow::Device,
        add_resource(attempt.build_redeem_request(), &client.url("/private")),
    );
    attempt.redeem();
}

#[test]
fn assertion_exchange_rejects_a_resource_outside_the_audience() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let attempt = Flow::ServiceAuth.start_and_approve(&owner, SCOPES);
    let token_response = add_resource(attempt.build_redeem_request(), &client.url("/api")).send();
    let exchange_assertion = |path| {
        add_resource(
            client.post_jwt_bearer(&token_response.get_string("/identity_assertion")),
            &client.url(path),
        )
    };
    assert_eq!(exchange_assertion("/api/mcp").send().get_token(), token_response.get_token());
    assert_invalid_target(Flow::ServiceAuth, exchange_assertion("/private"));
}
