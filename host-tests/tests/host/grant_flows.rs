//! Tests of behavior that all flows share, or that the three flows with a user code share.

use crate::deployment::Deployment;
use host_tests::{Browser, Flow};
use serde_json::json;
use std::time::SystemTime;

#[test]
fn each_flow_issues_its_kind_for_90_days() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let kinds = [
        ("oauth_client", "dw_oauth_"),
        ("cli_session", "dw_cli_"),
        ("api_key", "dw_key_"),
        ("service_auth", "dw_svc_"),
    ];
    for (flow, (kind, prefix)) in Flow::ALL.into_iter().zip(kinds) {
        let redemption = flow.start_and_approve(&owner, "runs:read eval:write").redeem();
        assert_eq!(redemption.header("cache-control"), "no-store");
        assert!(redemption.get_token().starts_with(prefix));
        let (body, me) =
            (redemption.json(), client.get_me(&redemption.get_token()).assert_status(200).json());
        assert_eq!(me["user"]["email"], owner.email);
        assert_eq!(
            me["organization"],
            json!({ "id": owner.list_organization_ids()[0], "name": "Acme", "role": "owner" })
        );
        assert_eq!(me["project"], json!({ "id": "default", "name": "default" }));
        assert_eq!(me["credential"]["kind"], kind);
        assert_eq!(me["credential"]["scopes"], json!(["eval:read", "eval:write", "runs:read"]));
        let expiry =
            humantime::parse_rfc3339(me["credential"]["expires_at"].as_str().unwrap()).unwrap();
        assert_eq!(expiry.duration_since(SystemTime::now()).unwrap().as_secs() / 3600, 90 * 24 - 1);
        if flow == Flow::Handoff {
            assert_eq!(
                (&body["scopes"], &body["expires_at"]),
                (&me["credential"]["scopes"], &me["credential"]["expires_at"])
            );
            assert_eq!(
                (&body["organization"]["id"], &body["project"]),
                (&me["organization"]["id"], &me["project"])
            );
        } else {
            assert_eq!(
                (&body["token_type"], &body["expires_in"]),
                (&json!("Bearer"), &json!(7_776_000))
            );
            assert_eq!(body["scope"], "eval:read eval:write runs:read");
            assert_eq!(body.get("refresh_token"), None);
        }
    }
}

#[test]
fn start_returns_user_code_valid_for_10_minutes() {
    let (_server, client) = Deployment::get_shared();
    for flow in [Flow::Device, Flow::Handoff] {
        let started = flow.build_start_request(&client, "", "eval:read").send().assert_status(200);
        let (body, code) = (started.json(), started.get_string("/user_code"));
        assert_eq!((&body["expires_in"], &body["interval"]), (&json!(600), &json!(5)));
        assert_eq!(body["verification_uri"], client.url("/agent/setup"));
        assert_eq!(
            body["verification_uri_complete"],
            client.url(&format!("/agent/setup?user_code={code}"))
        );
        assert_eq!(code.replace(|c: char| c.is_ascii_uppercase(), "X"), "XXXX-XXXX");
    }
}

#[test]
fn poll_reports_pending_slow_down_denied_and_consumed() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for flow in Flow::WITH_USER_CODE {
        let (denied, consumed) = (flow.start(&owner, ""), flow.start_and_approve(&owner, ""));
        let (pending, fast) = (denied.poll(), denied.poll());
        assert_eq!((fast.header("retry-after"), &fast.json()["interval"]), ("10", &json!(10)));
        denied
            .open_consent_page(&owner)
            .submit_form(&[("decision", "deny")])
            .assert_status(200)
            .assert_text_contains("Denied");
        denied
            .open_consent_page(&owner)
            .assert_status(409)
            .assert_text_contains("already answered");
        consumed.redeem();
        if flow == Flow::Handoff {
            assert_eq!(
                pending.assert_status(202).json(),
                json!({ "status": "pending", "interval": 5 })
            );
            fast.assert_error(429, "RATE_LIMITED", "10 seconds");
            denied.poll().assert_error(403, "FORBIDDEN", "denied");
            consumed.poll().assert_error(409, "CONSUMED", "already");
        } else {
            pending.assert_error(400, "authorization_pending", "waiting for approval");
            fast.assert_error(400, "slow_down", "10 seconds");
            denied.poll().assert_error(400, "access_denied", "denied");
            consumed.poll().assert_error(400, "invalid_grant", "already");
        }
    }
}

#[test]
fn code_rejected_by_other_flows_stays_valid() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for flow in Flow::ALL {
        let attempt = flow.start_and_approve(&owner, "");
        for other in Flow::ALL.into_iter().filter(|other| *other != flow) {
            let code = if other == Flow::Handoff { "INVALID_GRANT" } else { "invalid_grant" };
            other
                .build_redeem_request(&client, &attempt.client_id, &attempt.secret)
                .send()
                .assert_error(400, code, "issued");
        }
        client.post_jwt_bearer(&attempt.secret).send().assert_error(
            400,
            "invalid_grant",
            "not a JWT",
        );
        client.get_me(&attempt.secret).assert_status(401);
        let token = attempt.redeem().get_token();
        flow.build_redeem_request(&client, &attempt.client_id, &token).send().assert_status(400);
        client.get_me(&token).assert_status(200);
    }
}

#[test]
fn device_code_is_bound_to_its_client() {
    let (_server, client) = Deployment::get_shared();
    let attempt = Flow::Device.start_and_approve(&Browser::new_owner(&client), "");
    attempt
        .build_redeem_request()
        .with_fields(&[("client_id", "evalgate-agent")])
        .send()
        .assert_error(400, "invalid_grant", "this client");
    for request in
        [attempt.build_redeem_request(), Flow::Device.build_start_request(&client, "", "")]
    {
        request.with_fields(&[("resource", "https://other.example.com")]).send().assert_error(
            400,
            "invalid_target",
            "resource",
        );
    }
    attempt.redeem();
    let unknown_client =
        Flow::Device.build_start_request(&client, "", "").with_fields(&[("client_id", "stranger")]);
    unknown_client.send().assert_error(400, "invalid_client", "doorward-agent, evalgate-agent");
}

#[test]
fn only_cli_session_can_have_admin_scope() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    assert_eq!(
        client.get_me(&Flow::Device.obtain_token(&owner, "admin:keys")).json()["credential"]["scopes"],
        json!(["admin:keys"])
    );
    Flow::Handoff.build_start_request(&client, "", "admin:keys").send().assert_error(
        400,
        "INVALID_SCOPE",
        "admin scope",
    );
    Flow::ServiceAuth.build_start_request(&client, &owner.email, "admin:keys").send().assert_error(
        400,
        "invalid_scope",
        "admin scope",
    );
    assert_eq!(
        Flow::Code
            .start(&owner, "admin:keys")
            .open_consent_page(&owner)
            .get_redirect_parameter("error")
            .unwrap(),
        "invalid_scope"
    );
}

#[test]
fn revocation_affects_one_credential_and_always_returns_200() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let other_token = Flow::Device.obtain_token(&owner, "");
    for flow in Flow::ALL {
        let token = flow.obtain_token(&owner, "");
        client.get_me(&token).assert_status(200);
        for submitted in [&token, &token, "never-issued"] {
            assert_eq!(client.revoke_token(submitted).assert_status(200).text, "");
        }
        client.get_me(&token).assert_error(401, "UNAUTHORIZED", "revoked");
        client.get("/api/evals").bearer_auth(&token).send().assert_status(401);
    }
    client.get_me(&other_token).assert_status(200);
}

#[test]
fn token_with_any_character_changed_returns_401() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    for index in 0..token.len() {
        let mut altered = token.clone().into_bytes();
        altered[index] = if altered[index] == b'a' { b'b' } else { b'a' };
        client.get_me(str::from_utf8(&altered).unwrap()).assert_error(
            401,
            "UNAUTHORIZED",
            "did not issue",
        );
    }
    client.get_me(&token.replace("dw_cli_", "dw_key_")).assert_status(401);
    client
        .get("/api/me")
        .header("authorization", &format!("bearer   {token}"))
        .send()
        .assert_status(200);
    client.get("/api/me").header("authorization", &token).send().assert_error(
        401,
        "UNAUTHORIZED",
        "'Bearer <token>'",
    );
}
