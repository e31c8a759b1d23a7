//! Tests leases and quota reservations on a virtual clock.

use crate::mock_host::{CONFIG, MockHost};
use doorward_server::Host;
use host_tests::{Flow, Team, TestRequest};
use serde_json::json;
use std::time::Duration;

const OPERATOR_SECRET: &str = "an-operator's-secret-of-enough-length";

fn create_lease_config(millis: u32) -> String {
    CONFIG.replace("[limits]", &format!("[limits]\nlease_ms = {millis}"))
}

fn count_trips(host: &MockHost, calls: impl IntoIterator<Item = TestRequest>) -> usize {
    host.storage_call_count.set(0);
    calls.into_iter().for_each(|call| drop(call.send()));
    host.storage_call_count.get()
}

fn measure_wait_ms(host: &MockHost, call: TestRequest) -> u128 {
    let start = host.now();
    assert!(call.send().status < 500);
    start.duration_until(host.now()).as_millis()
}

#[test]
fn leases_reduce_storage_trips_of_repeated_calls() {
    for (lease_ms, expected) in [(1000, 40..70), (0, 2000..2001)] {
        let (host, client) = MockHost::new();
        host.deploy_config(&create_lease_config(lease_ms), &[]);
        let team = Team::new(&client);
        let call = client.get("/api/me").bearer_auth(&team.create_key(&team.owner, &[]));
        let calls = (0..2000).map(|_| {
            host.advance_clock(Duration::from_millis(2));
            call.clone()
        });
        let trip_count = count_trips(&host, calls);
        assert!(expected.contains(&trip_count), "{trip_count}");
    }
}

#[test]
fn access_revoking_requests_wait_even_when_repeated() {
    let (host, client) = MockHost::new();
    host.deploy_config(CONFIG, &[("DOORWARD_OPERATOR_SECRET", OPERATOR_SECRET)]);
    let team = Team::new(&client);
    team.add_project("old").assert_status(200);
    let (member, leaving_member, suspended) =
        (team.add_member("member"), team.add_member("member"), team.add_member("member"));
    let (key, admin) =
        (team.create_key(&team.owner, &[]), Flow::Device.obtain_token(&team.owner, "admin:keys"));
    let id = client.get_me(&key).get_string("/credential/id");
    let redeemed = Flow::Code.start_and_approve(&team.owner, "");
    redeemed.redeem();
    let calls = [
        team.build_revocation(&team.owner, &key),
        client.post_form("/oauth/revoke", &[("token", &key)]),
        client.post_form("/oauth/revoke", &[("token", "no token")]),
        client.request("DELETE", &format!("/api/admin/keys/{id}")).bearer_auth(&admin),
        redeemed.build_redeem_request(),
        team.build_role_change(&team.owner, &member, "viewer"),
        team.build_removal(&team.owner, &member),
        team.build_removal(&leaving_member, &leaving_member),
        team.open_page("/projects/old/delete").fill_form(&[("id", "old")]),
        client
            .post_json("/api/admin/suspensions", json!({ "email": suspended.email }))
            .bearer_auth(OPERATOR_SECRET),
    ];
    for call in calls {
        let path = call.request.uri().path().to_owned();
        assert_eq!(
            [measure_wait_ms(&host, call.clone()), measure_wait_ms(&host, call)],
            [1100, 1100],
            "{path}"
        );
    }
}

#[test]
fn lowering_lease_ms_still_waits_for_issued_leases() {
    let (host, client) = MockHost::new();
    host.deploy_config(&create_lease_config(8000), &[]);
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[]);
    client.get_me(&key).assert_status(200);
    host.deploy_config(&create_lease_config(0), &[]);
    let revoke = client.post_form("/oauth/revoke", &[("token", &key)]);
    assert_eq!([measure_wait_ms(&host, revoke.clone()), measure_wait_ms(&host, revoke)], [8100, 0]);
}

#[test]
fn lease_hides_neither_expiry_nor_a_new_project() {
    let (host, client) = MockHost::new();
    host.deploy_config(&create_lease_config(10_000), &[]);
    let team = Team::new(&client);
    let key = team
        .create_key(&team.owner, &[("days", "1"), ("project", "*"), ("scopes[]", "traces:write")]);
    let trace = client.post_json("/api/projects/new/traces", json!({})).bearer_auth(&key);
    trace.clone().send().assert_status(404);
    team.add_project("new").assert_status(200);
    trace.clone().send().assert_status(200);

    host.advance_clock(Duration::from_hours(24) - Duration::from_millis(1));
    trace.clone().send().assert_status(200);
    host.advance_clock(Duration::from_millis(1));
    host.storage_call_count.set(0);
    trace.send().assert_error(401, "UNAUTHORIZED", "expired");
    assert_eq!(host.storage_call_count.get(), 0);
}

#[test]
fn exhausted_budget_is_cached_until_the_window_ends() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nreads_per_minute = 500"), &[]);
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[]);
    let allowed = (0..520).filter(|_| client.get_me(&key).status == 200).count();
    assert_eq!((allowed, count_trips(&host, [client.get("/api/me").bearer_auth(&key)])), (500, 0));
    host.advance_clock(Duration::from_millis(59_999));
    assert_eq!(client.get_me(&key).assert_status(429).header("retry-after"), "1");
    host.advance_clock(Duration::from_millis(1));
    client.get_me(&key).assert_status(200);
}

#[test]
fn rejected_calls_consume_no_reserved_quota() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nreads_per_minute = 500"), &[]);
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[]);
    let allowed = (0..520).filter(|_| {
        client.get("/api/files/private").bearer_auth(&key).send().assert_status(403);
        client.get_me(&key).status == 200
    });
    assert_eq!(allowed.count(), 500);
}
