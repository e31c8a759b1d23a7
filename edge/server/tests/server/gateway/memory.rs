//! Tests the limits on buffered bodies. `host-tests/clients/memory.test.ts` measures the memory
//! itself.

use super::{ALL_SCOPES, DOOR, GatewayFixture, create_result};
use doorward_server::{Body, Response};
use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use host_tests::{Flow, Team, TestRequest};
use serde_json::json;
use std::cell::Cell;
use std::rc::Rc;

const MAX_BODY_BYTES: usize = 4 << 20;

/// A request whose body stops after its first 100 kB.
struct Upload {
    response: LocalBoxFuture<'static, Response>,
    /// The number of chunks that the server has read.
    read_count: Rc<Cell<usize>>,
}

fn start_upload(gateway: &GatewayFixture, mut call: TestRequest, length: Option<usize>) -> Upload {
    let read_count = Rc::new(Cell::new(0));
    let counter = read_count.clone();
    let chunks = stream::repeat_with(|| Ok(vec![b' '; 4000]))
        .take(length.map_or(25, |length| (length / 8000).min(25)));
    let chunks =
        chunks.inspect(move |_| counter.update(|count| count + 1)).chain(stream::pending());
    if let Some(length) = length {
        call = call.header("content-length", &length.to_string());
    }
    let mut response =
        gateway.host.start_request(call.request.map(|_| Body::from_stream(chunks))).boxed_local();
    if let Some(early_response) = (&mut response).now_or_never() {
        response = async { early_response }.boxed_local();
    }
    Upload { response, read_count }
}

fn count_active_uploads(uploads: &[Upload]) -> usize {
    uploads.iter().filter(|upload| upload.read_count.get() > 1).count()
}

#[test]
fn revoked_key_is_rejected_before_its_body_is_read() {
    let gateway = GatewayFixture::start("", "");
    gateway.run_with_clock(|| gateway.client.revoke_token(&gateway.token).assert_status(200));
    for call in [
        gateway.create_request("ping", json!({})),
        gateway.create_a2a_request("SendMessage", json!({})),
        gateway.client.post_json("/api/evals", json!({})).bearer_auth(&gateway.token),
    ] {
        for length in [Some(MAX_BODY_BYTES), None] {
            let Upload { response, read_count } = start_upload(&gateway, call.clone(), length);
            assert_eq!(
                (response.now_or_never().unwrap().status().as_u16(), read_count.get()),
                (401, 0)
            );
        }
    }
}

#[test]
fn large_bodies_are_limited_per_credential_and_instance() {
    let gateway = GatewayFixture::start("", "");
    let start_uploads = |token: &String| {
        let call = gateway.create_request("ping", json!({})).bearer_auth(token);
        [(); 5].map(|()| start_upload(&gateway, call.clone(), Some(MAX_BODY_BYTES)))
    };
    // Two credentials of one organization, and one each of two others.
    let others = [(); 2].map(|()| Team::new(&gateway.client).owner);
    let approvers = [&gateway.team.owner, &gateway.team.owner, &others[0], &others[1]];
    let tokens = approvers.map(|approver| Flow::Device.obtain_token(approver, ALL_SCOPES));
    let [first, second, third, fourth] = tokens.each_ref().map(start_uploads);
    assert_eq!(
        [&first, &second, &third, &fourth].map(|uploads| count_active_uploads(uploads)),
        [2, 1, 2, 0]
    );
    gateway.create_request("ping", json!({})).bearer_auth(&tokens[0]).send().assert_status(200);
    gateway
        .create_request("ping", json!({ "text": "x".repeat(100_000) }))
        .send()
        .assert_status(200);

    let large = gateway.create_request("ping", json!({ "text": "x".repeat(300_000) }));
    let rejected = gateway.run_with_clock(|| large.clone().send().assert_status(503));
    assert_eq!(rejected.header("retry-after"), "1");
    drop(first);
    large.send().assert_status(200);
}

#[test]
fn unknown_length_bodies_leave_memory_for_one_upload() {
    let gateway = GatewayFixture::start("", "");
    let call = gateway.create_request("ping", json!({}));
    let uploads = Vec::from_iter((0..100).map(|_| start_upload(&gateway, call.clone(), None)));
    assert!(
        (10..32).contains(&count_active_uploads(&uploads)),
        "{}",
        count_active_uploads(&uploads)
    );
    let other = Flow::Device.obtain_token(&gateway.team.owner, ALL_SCOPES);
    gateway
        .create_request("ping", json!({ "text": "x".repeat(4_000_000) }))
        .bearer_auth(&other)
        .send()
        .assert_status(200);
}

#[test]
fn uploads_at_an_http_door_are_limited() {
    let gateway = GatewayFixture::start("", "");
    let call = gateway.client.post_json("/api/evals", json!({})).bearer_auth(&gateway.token);
    let uploads =
        Vec::from_iter((0..500).map(|_| start_upload(&gateway, call.clone(), Some(60_000))));
    assert!(
        (100..150).contains(&count_active_uploads(&uploads)),
        "{}",
        count_active_uploads(&uploads)
    );
}

#[test]
fn anonymous_upload_memory_is_isolated_per_address() {
    let gateway = GatewayFixture::start("", "");
    let call = gateway.client.post_json("/oauth/register", json!({}));
    let start_uploads = |address: &str| {
        gateway.host.client_ip.set(address.parse().ok());
        Vec::from_iter((0..40).map(|_| start_upload(&gateway, call.clone(), Some(64 << 10))))
    };
    let uploads = ["192.0.2.1", "2001:db8::1", "2001:db8::2"].map(start_uploads);
    assert_eq!(uploads.each_ref().map(|uploads| count_active_uploads(uploads)), [16, 16, 0]);
    gateway
        .create_request("ping", json!({ "text": "x".repeat(4_000_000) }))
        .send()
        .assert_status(200);
}

#[test]
fn unread_large_responses_are_limited_until_they_are_dropped() {
    let gateway = GatewayFixture::start("", "");
    gateway.set_upstream(|_, message| {
        create_result(&message, json!({ "text": "x".repeat(4_000_000) }))
    });
    let list = gateway.create_request("tools/list", json!({}));
    let unread = [(); 2].map(|()| gateway.host.handle_request(list.clone().request));
    gateway.run_with_clock(|| list.clone().send().assert_status(503));
    let call = gateway.create_request("tools/call", json!({ "name": "get_a" })).send();
    assert_eq!(
        call.get_string("/result/text").len(),
        4_000_000,
        "a result that is only forwarded needs no memory"
    );
    drop(unread);
    assert_eq!(list.send().get_string("/result/text").len(), 4_000_000);
}

#[test]
fn long_id_or_name_is_rejected_and_not_echoed() {
    let gateway = GatewayFixture::start("", "");
    let long_name = format!("get_{}", " ".repeat(2000));
    let with_long_id = json!({ "jsonrpc": "2.0", "id": long_name, "method": "ping" });
    for call in [
        gateway.client.post_json(DOOR, with_long_id).bearer_auth(&gateway.token),
        gateway.create_request(&"a".repeat(2000), json!({})),
        gateway
            .create_request("tools/call", json!({ "name": format!("get_{}", "a".repeat(2000)) })),
        gateway.create_a2a_request("SendMessage", json!({ "message": { "contextId": long_name } })),
    ] {
        let response = call.send();
        assert!(
            response.json()["error"].is_object() && response.text.len() < 200,
            "{}",
            response.text
        );
    }
    assert_eq!(gateway.take_messages().len(), 0);
}
