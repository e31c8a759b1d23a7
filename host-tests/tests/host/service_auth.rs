//! Tests of the `service_auth` flow and its identity assertion.

use crate::deployment::Deployment;
use host_tests::{Browser, Flow};
use serde_json::json;

#[test]
fn registration_response_has_no_credential() {
    let (_server, client) = Deployment::get_shared();
    let response = Flow::ServiceAuth
        .build_start_request(&client, "person@example.com", "runs:read eval:read")
        .send()
        .assert_status(200);
    let body = response.json();
    let fields = [
        "claim",
        "claim_token",
        "claim_token_expires",
        "claim_url",
        "post_claim_scopes",
        "registration_id",
        "registration_type",
    ];
    assert_eq!(Vec::from_iter(body.as_object().unwrap().keys()), fields);
    assert_eq!(
        (&body["registration_type"], &body["claim_url"]),
        (&json!("service_auth"), &json!(client.url("/oauth/claim")))
    );
    assert_eq!(body["post_claim_scopes"], json!(["eval:read", "runs:read"]));
    assert_eq!(
        (&body["claim"]["expires_in"], &body["claim"]["interval"]),
        (&json!(600), &json!(5))
    );
    let link = response.get_string("/claim/verification_uri");
    assert!(link.starts_with(&client.url("/agent/setup?claim_attempt_token=")));
    assert!(
        !link.contains(&response.get_string("/claim_token"))
            && !link.contains(&response.get_string("/claim/user_code"))
    );
}

#[test]
fn unsupported_type_or_invalid_hint_returns_400() {
    let (_server, client) = Deployment::get_shared();
    for (body, error, expected) in [
        (json!({ "type": "anonymous" }), "anonymous_not_enabled", "service_auth"),
        (
            json!({ "type": "identity_assertion", "assertion": "a.b.c" }),
            "issuer_not_enabled",
            "service_auth",
        ),
        (
            json!({ "type": "service_auth", "login_hint": "a@example.com", "scopes": ["runs:read"] }),
            "invalid_request",
            "requested_scopes",
        ),
        (json!({ "type": "other" }), "invalid_request", "service_auth"),
        (json!({ "type": "service_auth" }), "invalid_request", "login_hint"),
        (
            json!({ "type": "service_auth", "login_hint": "nobody" }),
            "invalid_login_hint",
            "email address",
        ),
    ] {
        let response =
            client.post_json("/oauth/identity", body).send().assert_error(400, error, expected);
        assert_eq!(response.get_string("/message"), response.get_string("/error_description"));
    }
}

#[test]
fn consent_requires_hinted_user_link_and_code() {
    let (_server, client) = Deployment::get_shared();
    let (owner, other) = (Browser::new_owner(&client), Browser::new_owner(&client));
    let attempt = Flow::ServiceAuth
        .start(&Browser::new(&client, &format!(" {} ", owner.email.to_uppercase())), "");
    let code = [("user_code", attempt.user_code.as_str())];
    let rejection = attempt
        .open_consent_page(&other)
        .assert_status(403)
        .assert_text_contains("for someone else");
    assert!(!rejection.text.contains(&owner.email) && !rejection.text.contains("Test agent"));
    owner
        .open_page("/agent/setup")
        .submit_form(&code)
        .assert_status(400)
        .assert_text_contains("No request matches");
    owner
        .open_page(&Flow::ServiceAuth.start(&owner, "").link)
        .submit_form(&code)
        .assert_status(400)
        .assert_text_contains("No request matches");
    assert!(
        !owner
            .open_page(&format!("{}&user_code={}", attempt.link, attempt.user_code))
            .text
            .contains(&attempt.user_code)
    );
    attempt.approve(&owner, &[]).redeem();
}

#[test]
fn renewal_replaces_code_and_link_but_not_expiry() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let mut attempt = Flow::ServiceAuth.start(&owner, "");
    attempt.build_renewal_request("other@example.com").send().assert_error(
        400,
        "invalid_login_hint",
        "email",
    );
    let stale = attempt.open_consent_page(&owner).assert_status(200);
    let renewed = attempt.build_renewal_request(&owner.email).send().assert_status(200);
    assert_eq!(renewed.get_string("/status"), "initiated");
    assert_eq!(
        renewed.get_string("/registration_id"),
        attempt.start_response.get_string("/registration_id")
    );
    assert_eq!(
        renewed.get_string("/expires_at"),
        attempt.start_response.get_string("/claim_token_expires")
    );
    let (link, code) = (
        renewed.get_string("/claim_attempt/verification_uri"),
        renewed.get_string("/claim_attempt/user_code"),
    );
    for (link, code) in
        [(&attempt.link, &attempt.user_code), (&attempt.link, &code), (&link, &attempt.user_code)]
    {
        owner
            .open_page(link)
            .submit_form(&[("user_code", code)])
            .assert_status(400)
            .assert_text_contains("No request matches");
    }
    stale
        .submit_form(&[("decision", "approve")])
        .assert_status(400)
        .assert_text_contains("No request matches");
    (attempt.link, attempt.user_code) = (link, code);
    let attempt = attempt.approve(&owner, &[]);
    attempt.build_renewal_request(&owner.email).send().assert_error(
        409,
        "claimed_or_in_flight",
        "already",
    );
    attempt.redeem();
    Flow::Device.start(&owner, "").build_renewal_request(&owner.email).send().assert_error(
        401,
        "invalid_claim_token",
        "claim_token",
    );
}

#[test]
fn assertion_returns_same_token_until_revoked() {
    let (_server, client) = Deployment::get_shared();
    let redemption =
        Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "runs:read").redeem();
    let exchange = client.post_jwt_bearer(&redemption.get_string("/identity_assertion"));
    for resource in [
        client.url("/api"),
        client.url("/"),
        client.url("/api/mcp"),
        "https://api.example.com".into(),
        String::new(),
    ] {
        let response = exchange
            .clone()
            .with_fields(&[("resource", &resource), ("scope", "eval:write")])
            .send()
            .assert_status(200);
        assert_eq!(
            (response.get_token(), response.get_string("/scope")),
            (redemption.get_token(), "runs:read".into())
        );
        assert_eq!(response.json().get("identity_assertion"), None);
    }
    exchange.clone().with_fields(&[("resource", "https://other.example.com")]).send().assert_error(
        400,
        "invalid_target",
        "resource",
    );
    client
        .post_jwt_bearer(&redemption.get_string("/identity_assertion").replacen(".e", ".f", 1))
        .send()
        .assert_error(400, "invalid_grant", "signed");
    client.get_me(&redemption.get_string("/identity_assertion")).assert_status(401);
    client.revoke_token(&redemption.get_token()).assert_status(200);
    exchange.send().assert_error(400, "invalid_grant", "revoked");
}

#[test]
fn revoking_assertion_revokes_its_credential() {
    let (_server, client) = Deployment::get_shared();
    let redemption = Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "").redeem();
    client.revoke_token(&redemption.get_string("/identity_assertion")).assert_status(200);
    client.get_me(&redemption.get_token()).assert_error(401, "UNAUTHORIZED", "revoked");
}
