//! Storage failures, and input that must not reach storage.

use crate::mock_host::{MockHost, StorageFailure};
use host_tests::{Browser, Flow};
use serde_json::json;

/// Returns the number of commands in a redemption. A pending authorization needs three: poll, issue
/// and consume.
fn count_redemption_commands(flow: Flow) -> usize {
    if flow == Flow::Code { 1 } else { 3 }
}

#[test]
fn memory_partitions_satisfy_storage_contract() {
    host_tests::partition_contract::check_contract(&MockHost::new().1);
}

#[test]
fn failed_redemption_returns_503_and_delivers_at_most_once() {
    for (flow, step, commits) in Flow::ALL.into_iter().flat_map(|flow| {
        (0..count_redemption_commands(flow))
            .flat_map(move |step| [(flow, step, false), (flow, step, true)])
    }) {
        let (host, client) = MockHost::new();
        let attempt = flow.start_and_approve(&Browser::new_owner(&client), "");
        host.fail_storage_call(step, StorageFailure { commits, is_transient: false });
        let failed = attempt.poll().assert_status(503);
        assert_eq!(failed.header("retry-after"), "1");
        assert!(
            !failed.text.contains("cut off")
                && host.log.borrow().contains(failed.header("x-request-id"))
        );
        let retry = attempt.poll();
        if (step, commits) == (count_redemption_commands(flow) - 1, true) {
            assert!(
                [400, 409].contains(&retry.status),
                "{flow:?} was delivered after it was consumed"
            );
        } else {
            client.get_me(&retry.get_token()).assert_status(200);
        }
        assert_eq!(host.list_records("credential/").len(), 1);
    }
}

#[test]
fn internal_retry_of_redemption_is_idempotent() {
    for flow in Flow::ALL {
        for step in usize::from(flow != Flow::Code)..count_redemption_commands(flow) {
            let (host, client) = MockHost::new();
            let attempt = flow.start_and_approve(&Browser::new_owner(&client), "");
            host.fail_storage_call(step, StorageFailure { commits: true, is_transient: true });
            let redemption = attempt.redeem();
            client.get_me(&redemption.get_token()).assert_status(200);
            if flow == Flow::ServiceAuth {
                client
                    .post_jwt_bearer(&redemption.get_string("/identity_assertion"))
                    .send()
                    .assert_status(200);
            }
            assert_ne!(attempt.poll().status, 200);
        }
    }
}

#[test]
fn storage_failure_returns_503_without_challenge() {
    let (host, client) = MockHost::new();
    let redemption = Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "").redeem();
    let token = redemption.get_token();
    for call in [
        client.get("/api/me").bearer_auth(&token),
        client.get("/api/evals").bearer_auth(&token),
        client
            .post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" }))
            .bearer_auth(&token),
        client.post_jwt_bearer(&redemption.get_string("/identity_assertion")),
        client.post_form("/oauth/revoke", &[("token", &token)]),
    ] {
        host.fail_storage_call(0, StorageFailure { commits: false, is_transient: false });
        assert_eq!(call.clone().send().assert_status(503).header("www-authenticate"), "");
        call.send().assert_status(200);
    }
}

#[test]
fn guarded_call_costs_one_command_and_forged_token_none() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let forged = format!("dw_cli_{}", "A".repeat(token.len() - 7));
    host.storage_call_count.set(0);
    client.get_me(&forged).assert_status(401);
    client.revoke_token(&forged).assert_status(200);
    for flow in Flow::ALL {
        flow.build_redeem_request(&client, "doorward-agent", &forged).send().assert_status(400);
    }
    for flow in Flow::WITH_USER_CODE {
        flow.build_start_request(&client, "a@example.com", "nothing").send().assert_status(400);
    }
    assert_eq!(host.storage_call_count.get(), 0);
    client.get("/api/evals").bearer_auth(&token).send().assert_status(200);
    assert_eq!(host.storage_call_count.get(), 1);
}

#[test]
fn anonymous_input_uses_fixed_shards_and_expires() {
    let (host, client) = MockHost::new();
    for index in 0..300 {
        host.client_ip.set(Some([192, 0, 2, index as u8].into()));
        for flow in Flow::ALL {
            flow.start(&Browser::new(&client, "a@example.com"), "");
        }
    }
    let partitions = host.partitions.borrow();
    assert_eq!(partitions.len(), 2 * 16, "expected only the shards of `claims` and `starts`");
    assert!(
        partitions
            .values()
            .flat_map(|partition| partition.rows.values())
            .all(|row| row.expires_at.is_some())
    );
}

#[test]
fn public_door_does_not_cache_transient_upstream_error() {
    let (host, client) = MockHost::new();
    for status in [429, 409, 500] {
        host.set_fetch_response(status, "");
        client.post_rpc("/tools/open", "initialize", json!({})).send();
    }
    assert_eq!((host.fetched_urls.borrow().len(), host.cache.borrow().len()), (3, 0));
}
