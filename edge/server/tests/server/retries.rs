//! A command commits, its output is lost, and the server decides whether to send it again.

use crate::mock_host::{CONFIG, MockHost, StorageFailure};
use host_tests::{Browser, Flow, Team, TestRequest, TestResponse};
use std::time::Duration;

/// Sends `request`, and loses the output of the first command called `name`.
fn send_losing_output(host: &MockHost, request: TestRequest, name: &str) -> TestResponse {
    let partitions = host.partitions.borrow().clone();
    host.restart_instance();
    host.command_names.take();
    request.clone().send();
    let call_index = host.command_names.take().iter().position(|sent| sent == name).unwrap();
    host.partitions.replace(partitions);
    host.restart_instance();
    host.fail_storage_call(call_index, StorageFailure { commits: true, is_transient: true });
    request.send()
}

#[test]
fn retried_sign_in_at_session_limit_evicts_one_session() {
    let (host, client) = MockHost::new();
    let request = client.post_form("/auth/sign-in", &[("email", "ada@example.com")]);
    for _ in 0..50 {
        request.clone().send().assert_status(303);
        host.advance_clock(Duration::from_secs(1));
    }
    send_losing_output(&host, request, "CreateSession").assert_status(303);
    assert_eq!(host.list_records("session/").len(), 50);
}

#[test]
fn retried_registration_is_counted_and_indexed_once() {
    // With the first limit a second count would be rejected, and with the other it would be a burst.
    for limit in ["= 1", "= 20"] {
        let (host, client) = MockHost::new();
        host.deploy_config(&CONFIG.replace("= 100000", limit), &[]);
        let request = Flow::Code.build_start_request(&client, "", "");
        send_losing_output(&host, request, "RegisterClient").assert_status(201);
        assert_eq!(host.list_records("place/").len(), 1);
    }
}

#[test]
fn self_revocation_with_lost_output_returns_503() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "admin:keys");
    let id = client.get_me(&token).get_string("/credential/id");
    let request = client.request("DELETE", &format!("/api/admin/keys/{id}")).bearer_auth(&token);
    send_losing_output(&host, request, "RevokeCredentialAsCaller").assert_status(503);
    client.get_me(&token).assert_status(401);
}

#[test]
fn console_list_is_retried_after_transient_failure() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    let request = team.owner.with_cookie(client.get(&team.build_path("/members")));
    let response = send_losing_output(&host, request, "ListMembers").assert_status(200);
    assert!(response.text.contains(&team.owner.email));
}
