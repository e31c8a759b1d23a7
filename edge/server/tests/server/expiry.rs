//! Each expiring record is valid in its last millisecond, and invalid in the next.

use crate::mock_host::{CONFIG, MockHost};
use doorward_policy::time::duration_from_days;
use host_tests::{Browser, Flow};
use serde_json::json;
use std::time::Duration;

const MILLISECOND: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_mins(1);

#[test]
fn pending_authorization_expires_after_ten_minutes() {
    for flow in Flow::WITH_USER_CODE {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let (timely, pending, approved) =
            (flow.start(&owner, ""), flow.start(&owner, ""), flow.start_and_approve(&owner, ""));
        let open_page = pending.open_consent_page(&owner);
        host.advance_clock(10 * MINUTE - MILLISECOND);
        timely.approve(&owner, &[]).redeem();
        host.advance_clock(MILLISECOND);
        open_page
            .submit_form(&[("decision", "approve")])
            .assert_status(400)
            .assert_text_contains("ten minutes");
        for attempt in [pending, approved] {
            let (status, code) =
                if flow == Flow::Handoff { (410, "EXPIRED") } else { (400, "expired_token") };
            attempt.poll().assert_error(status, code, "expired");
        }
    }
}

#[test]
fn renewal_does_not_extend_expiry() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let attempt = Flow::ServiceAuth.start(&owner, "");
    host.advance_clock(9 * MINUTE);
    assert_eq!(
        attempt.build_renewal_request(&owner.email).send().json()["claim_attempt"]["expires_in"],
        60
    );
    host.advance_clock(MINUTE);
    attempt.build_renewal_request(&owner.email).send().assert_error(
        410,
        "claim_expired",
        "start again",
    );
}

#[test]
fn polling_at_the_interval_avoids_slow_down() {
    let (host, client) = MockHost::new();
    let attempt = Flow::Device.start(&Browser::new(&client, ""), "");
    for (wait, error) in [
        (0, "authorization_pending"),
        (5, "authorization_pending"),
        (4, "slow_down"),
        (9, "slow_down"),
        (15, "authorization_pending"),
    ] {
        host.advance_clock(Duration::from_secs(wait));
        assert_eq!(attempt.poll().get_string("/error"), error);
    }
}

#[test]
fn code_expires_in_five_minutes_and_late_replay_revokes() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let (timely, late) =
        (Flow::Code.start_and_approve(&owner, ""), Flow::Code.start_and_approve(&owner, ""));
    host.advance_clock(5 * MINUTE - MILLISECOND);
    let token = timely.redeem().get_token();
    host.advance_clock(MILLISECOND);
    late.poll().assert_error(400, "invalid_grant", "expired");
    host.advance_clock(duration_from_days(80));
    client.get_me(&token).assert_status(200);
    timely.poll().assert_error(400, "invalid_grant", "already used");
    client.get_me(&token).assert_status(401);
}

#[test]
fn credential_expires_after_default_or_configured_lifetime() {
    for (config, lifetime) in [
        (CONFIG.into(), duration_from_days(90)),
        (CONFIG.replace("[limits]", "[limits]\ncredential_days = 2"), duration_from_days(2)),
    ] {
        let (host, client) = MockHost::new();
        host.deploy_config(&config, &[]);
        let owner = Browser::new_owner(&client);
        let tokens = Flow::ALL.map(|flow| flow.obtain_token(&owner, ""));
        let get_next_step = || {
            let call = client.post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" }));
            call.bearer_auth(&tokens[0]).send().json()["result"]["structuredContent"]["next"]
                .to_string()
        };
        assert_eq!(get_next_step(), "null");
        host.advance_clock(lifetime - MILLISECOND);
        assert!(get_next_step().contains("Get a new one"));
        assert_eq!(tokens.each_ref().map(|token| client.get_me(token).status), [200; 4]);
        for wait in [MILLISECOND, duration_from_days(400)] {
            host.advance_clock(wait);
            tokens.iter().for_each(|token| {
                drop(client.get_me(token).assert_error(401, "UNAUTHORIZED", "expired"))
            });
        }
    }
}

#[test]
fn assertion_expires_in_thirty_minutes_without_extending_credential() {
    let (host, client) = MockHost::new();
    let redemption = Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "").redeem();
    assert_eq!(redemption.get_string("/assertion_expires"), "2027-01-15T08:30:00.000Z");
    let exchange = client.post_jwt_bearer(&redemption.get_string("/identity_assertion"));
    host.advance_clock(30 * MINUTE - MILLISECOND);
    assert_eq!(exchange.clone().send().json()["expires_in"], 90 * 86_400 - 1800);
    host.advance_clock(MILLISECOND);
    exchange.send().assert_error(400, "invalid_grant", "expired");
    client.get_me(&redemption.get_token()).assert_status(200);
}

#[test]
fn sealed_token_is_deleted_at_redemption_or_expiry() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let count_sealed_tokens =
        || host.list_records("").iter().filter(|value| value.contains("sealed_token")).count();
    let attempts = Flow::ALL.map(|flow| flow.start_and_approve(&owner, ""));
    assert_eq!(
        count_sealed_tokens(),
        3,
        "the code flow must not generate its token before redemption"
    );
    attempts.iter().for_each(|attempt| drop(attempt.redeem()));
    assert_eq!(count_sealed_tokens(), 1, "only `service_auth` keeps a sealed token");
    Flow::Device.start_and_approve(&owner, "");
    host.advance_clock(30 * MINUTE);
    for _ in 0..100 {
        Flow::Device.start(&owner, "");
    }
    assert_eq!((count_sealed_tokens(), host.list_records("claim/").len()), (0, 100));
}

#[test]
fn only_unapproved_client_expires() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let (used, unused) = (Flow::Code.start_and_approve(&owner, ""), Flow::Code.start(&owner, ""));
    host.advance_clock(duration_from_days(7) - MILLISECOND);
    unused.open_consent_page(&owner).assert_status(200);
    host.advance_clock(MILLISECOND);
    unused.open_consent_page(&owner).assert_status(400).assert_text_contains("not registered");
    host.advance_clock(duration_from_days(1000));
    let owner = Browser::new_signed_in(&client, &owner.email);
    used.approve(&owner, &[]).redeem();
}

#[test]
fn browser_session_expires_after_fourteen_days() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    host.advance_clock(duration_from_days(14) - MILLISECOND);
    assert_eq!(owner.open_page("/console").path, "/console");
    host.advance_clock(MILLISECOND);
    assert_eq!(owner.open_page("/console").path, "/auth/sign-in");
}

#[test]
fn budget_resets_on_the_utc_minute() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nreads_per_minute = 2"), &[]);
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    host.advance_clock(Duration::from_millis(42_500));
    assert_eq!([(); 3].map(|()| client.get_me(&token).status), [200, 200, 429]);
    assert_eq!(client.get_me(&token).header("retry-after"), "18");
    host.advance_clock(Duration::from_millis(17_500) - MILLISECOND);
    assert_eq!(client.get_me(&token).header("retry-after"), "1");
    host.advance_clock(MILLISECOND);
    assert_eq!([(); 3].map(|()| client.get_me(&token).status), [200, 200, 429]);
}

#[test]
fn rate_limits_apply_per_address_and_ipv6_subnet() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("= 100000", "= 1"), &[]);
    let start_from = |address: &str| {
        host.client_ip.set(address.parse().ok());
        Flow::Device.build_start_request(&client, "", "").send().status
    };
    let addresses = [
        "192.0.2.1",
        "::ffff:192.0.2.1",
        "192.0.2.2",
        "2001:db8::1",
        "2001:db8::2",
        "2001:db8:0:1::1",
    ];
    assert_eq!(addresses.map(start_from), [200, 429, 200, 200, 429, 200]);
    host.advance_clock(MINUTE);
    assert_eq!(start_from("192.0.2.1"), 200);

    let submit_wrong_code = |user: &Browser| {
        user.with_cookie(client.post_form("/agent/setup", &[("user_code", "ZZZZ-ZZZZ")]))
            .send()
            .status
    };
    let users = [(); 121].map(|()| Browser::new_owner(&client));
    for (index, user) in users.iter().enumerate() {
        let expected_status = if index < 120 { 400 } else { 429 };
        assert_eq!([user; 10].map(submit_wrong_code), [expected_status; 10]);
    }
    host.advance_clock(9 * MINUTE);
    assert_eq!(submit_wrong_code(&users[0]), 400);
}
