//! Tests of the authorization code grant.

use crate::deployment::Deployment;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use host_tests::{Browser, CALLBACK, Client, Flow, VERIFIER};
use serde_json::json;

fn register_client(client: &Client, uri: &str) -> String {
    client
        .post_json("/oauth/register", json!({ "redirect_uris": [uri] }))
        .send()
        .assert_status(201)
        .get_string("/client_id")
}

#[test]
fn approval_and_denial_redirect_with_state_and_issuer() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (uri, id) = (
        "https://example.com/cb?tenant=1",
        register_client(&client, "https://example.com/cb?tenant=1"),
    );
    for (decision, error) in [("approve", None), ("deny", Some("access_denied"))] {
        let consent = owner
            .open_page(&client.build_authorize_url(&id, &[("redirect_uri", uri)]))
            .assert_text_contains("Access goes to example.com");
        let redirect = consent.submit_form(&[("decision", decision)]).assert_status(303);
        assert!(redirect.header("location").starts_with("https://example.com/cb?tenant=1&"));
        assert_eq!(
            (
                redirect.get_redirect_parameter("state").unwrap(),
                redirect.get_redirect_parameter("iss").unwrap()
            ),
            ("a b&c".into(), client.origin.clone())
        );
        assert_eq!(
            (
                redirect.get_redirect_parameter("error").as_deref(),
                redirect.get_redirect_parameter("code").is_some()
            ),
            (error, error.is_none())
        );
    }
}

#[test]
fn loopback_redirect_uri_may_differ_only_in_port() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for (registered, used) in [
        ("http://localhost/callback", "http://localhost:1/callback"),
        ("http://127.0.0.1:33418/", "http://127.0.0.1:2/"),
    ] {
        let id = register_client(&client, registered);
        let authorize =
            |uri: &str| owner.open_page(&client.build_authorize_url(&id, &[("redirect_uri", uri)]));
        let redirect = authorize(used).submit_form(&[("decision", "approve")]);
        assert!(redirect.header("location").starts_with(&format!("{used}?code=")));
        let redemption = Flow::Code.build_redeem_request(
            &client,
            &id,
            &redirect.get_redirect_parameter("code").unwrap(),
        );
        redemption.clone().with_fields(&[("redirect_uri", registered)]).send().assert_error(
            400,
            "invalid_grant",
            "redirect_uri",
        );
        redemption.with_fields(&[("redirect_uri", used)]).send().assert_status(200);
        for other in [
            format!("{used}x"),
            format!("{used}?x=1"),
            used.replace("http:", "https:"),
            "http://[::1]:1/callback".into(),
        ] {
            authorize(&other).assert_status(400).assert_text_contains("redirect_uri");
        }
    }
}

#[test]
fn unknown_client_or_redirect_uri_is_not_redirected() {
    let (_server, client) = Deployment::get_shared();
    let (browser, id) =
        (Browser::new(&client, ""), register_client(&client, "https://example.com/cb"));
    for (id, uri, expected) in [
        ("client_unknown", CALLBACK, "not registered"),
        ("doorward-agent", CALLBACK, "not registered"),
        (&id, "https://example.com:8443/cb", "redirect_uri"),
        (&id, "https://example.com/cb/", "redirect_uri"),
        (&id, "", "redirect_uri"),
    ] {
        let page = browser
            .open_page(&client.build_authorize_url(id, &[("redirect_uri", uri)]))
            .assert_status(400)
            .assert_text_contains(expected);
        assert_eq!(page.header("location"), "");
    }
}

#[test]
fn invalid_request_redirects_to_client_before_sign_in() {
    let (_server, client) = Deployment::get_shared();
    let id = register_client(&client, CALLBACK);
    for (field, value, error) in [
        ("code_challenge", "", "invalid_request"),
        ("code_challenge", "short", "invalid_request"),
        ("code_challenge_method", "plain", "invalid_request"),
        ("code_challenge_method", "", "invalid_request"),
        ("response_type", "token", "unsupported_response_type"),
        ("scope", "eval:read everything", "invalid_scope"),
        ("resource", "https://other.example.com", "invalid_target"),
    ] {
        let redirect = client
            .get(&client.build_authorize_url(&id, &[(field, value)]))
            .send()
            .assert_status(303);
        assert_eq!(
            (
                redirect.get_redirect_parameter("error").unwrap(),
                redirect.get_redirect_parameter("iss").unwrap()
            ),
            (error.into(), client.origin.clone())
        );
        assert_eq!(redirect.get_redirect_parameter("state").unwrap(), "a b&c");
        assert!(redirect.get_redirect_parameter("error_description").unwrap().contains(field));
    }
}

#[test]
fn error_response_is_not_an_open_redirect() {
    let (_server, client) = Deployment::get_shared();
    let (owner, uri) = (Browser::new_owner(&client), ("redirect_uri", "https://example.com/cb"));
    let id = register_client(&client, uri.1);
    let invalid_url = client.build_authorize_url(&id, &[uri, ("code_challenge", "")]);
    owner
        .open_page(&client.build_authorize_url(&id, &[uri]))
        .submit_form(&[("decision", "approve")])
        .assert_status(303);
    owner
        .open_page(&invalid_url)
        .assert_status(400)
        .assert_text_contains("invalid_request")
        .assert_text_contains("go back to example.com");
}

#[test]
fn openid_scopes_are_ignored_and_defaults_apply() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for (requested, granted) in [
        ("openid email profile", "eval:read"),
        ("offline_access", "eval:read"),
        ("", "eval:read"),
        ("openid runs:read offline_access", "runs:read"),
        (" runs:read,traces:write  runs:read", "runs:read traces:write"),
    ] {
        assert_eq!(
            Flow::Code.start_and_approve(&owner, requested).redeem().get_string("/scope"),
            granted
        );
    }
}

#[test]
fn invalid_token_request_does_not_consume_code() {
    let (_server, client) = Deployment::get_shared();
    let (owner, resource) = (Browser::new_owner(&client), client.url("/api/mcp"));
    let attempt = Flow::Code
        .start(&owner, "")
        .with_parameters(&[("resource", &resource)])
        .approve(&owner, &[]);
    for (field, value, error) in [
        ("resource", client.url("/api"), "invalid_target"),
        ("resource", "https://other.example.com".into(), "invalid_target"),
        ("code_verifier", VERIFIER.to_lowercase(), "invalid_grant"),
        ("code_verifier", "short".into(), "invalid_grant"),
        ("code_verifier", String::new(), "invalid_request"),
        ("client_id", register_client(&client, CALLBACK), "invalid_grant"),
        ("redirect_uri", "http://127.0.0.1:2/callback".into(), "invalid_grant"),
    ] {
        attempt
            .build_redeem_request()
            .with_fields(&[(field, &value)])
            .send()
            .assert_error(400, error, field);
    }
    attempt
        .build_redeem_request()
        .with_fields(&[("resource", &format!("{resource}/"))])
        .send()
        .assert_status(200);
}

#[test]
fn replay_revokes_token_only_with_valid_verifier() {
    let (_server, client) = Deployment::get_shared();
    let attempt = Flow::Code.start_and_approve(&Browser::new_owner(&client), "");
    let token = attempt.redeem().get_token();
    attempt
        .build_redeem_request()
        .with_fields(&[("code_verifier", &VERIFIER.to_lowercase())])
        .send()
        .assert_status(400);
    client.get_me(&token).assert_status(200);
    attempt.poll().assert_error(400, "invalid_grant", "already used");
    client.get_me(&token).assert_error(401, "UNAUTHORIZED", "revoked");
}

#[test]
fn token_is_valid_only_within_its_audience() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for (resource, shown, expected_statuses) in [
        (
            String::new(),
            format!(
                "{}Including /api, /api/a2a, /api/mcp, /others, /private, /relay, /tools/events, /tools/json, /tools/open",
                client.origin
            ),
            [200, 200, 200],
        ),
        (
            client.url("/api"),
            format!("{}/apiIncluding /api/a2a, /api/mcp", client.origin),
            [200, 200, 401],
        ),
        (client.url("/api/mcp"), client.url("/api/mcp"), [401, 200, 401]),
        ("https://api.example.com".into(), "https://api.example.com".into(), [401, 401, 401]),
    ] {
        let attempt =
            Flow::Code.start(&owner, "eval:read").with_parameters(&[("resource", &resource)]);
        attempt.open_consent_page(&owner).assert_text_contains(&format!("Works at{shown}Deny"));
        let token = attempt.approve(&owner, &[]).redeem().get_token();
        let requests = [
            client.get("/api/evals"),
            client.post_rpc("/api/mcp", "ping", json!({})),
            client.post_rpc("/private", "ping", json!({})),
        ];
        assert_eq!(
            requests.map(|request| request.bearer_auth(&token).send().status),
            expected_statuses,
            "{resource}"
        );
        client.get_me(&token).assert_status(200);
    }
}

#[test]
fn repeated_authorization_issues_distinct_valid_tokens() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let mut attempt = Flow::Code.start(&owner, "");
    let mut tokens = Vec::new();
    for _ in 0..3 {
        attempt = attempt.approve(&owner, &[]);
        tokens.push(attempt.redeem().get_token());
    }
    let mut ids: Vec<String> = tokens
        .iter()
        .map(|token| client.get_me(token).assert_status(200).get_string("/credential/id"))
        .collect();
    ids.dedup();
    assert_eq!(ids.len(), 3);
}

#[test]
fn token_request_accepts_basic_client_id_and_charset() {
    let (_server, client) = Deployment::get_shared();
    let attempt = Flow::Code.start_and_approve(&Browser::new_owner(&client), "");
    let basic = format!("Basic {}", STANDARD.encode(format!("{}:", attempt.client_id)));
    let request = attempt
        .build_redeem_request()
        .with_fields(&[("client_id", "")])
        .header("authorization", &basic);
    request
        .header("content-type", "application/x-www-form-urlencoded; charset=UTF-8")
        .send()
        .assert_status(200);
}

#[test]
fn token_for_listed_resource_has_only_its_scopes() {
    let (_server, client) = Deployment::get_shared();
    let (owner, listed) = (Browser::new_owner(&client), ("resource", "https://api.example.com"));
    let attempt =
        Flow::Code.start(&owner, "eval:write runs:read").with_parameters(&[listed, listed]);
    assert_eq!(attempt.approve(&owner, &[]).redeem().get_string("/scope"), "eval:read");
    for (scopes, second, error) in
        [("runs:read", listed.1, "invalid_scope"), ("eval:read", &client.origin, "invalid_target")]
    {
        let attempt =
            Flow::Code.start(&owner, scopes).with_parameters(&[listed, ("resource", second)]);
        assert_eq!(
            attempt.open_consent_page(&owner).get_redirect_parameter("error").unwrap(),
            error
        );
    }
}

#[test]
fn pinned_client_needs_no_registration_or_fetch() {
    let (_server, client) = Deployment::get_shared();
    let (owner, id) = (Browser::new_owner(&client), "https://pinned.example.com/client.json");
    let redirect = owner
        .open_page(&client.build_authorize_url(id, &[]))
        .assert_text_contains("Pinned client")
        .submit_form(&[("decision", "approve")]);
    Flow::Code
        .build_redeem_request(&client, id, &redirect.get_redirect_parameter("code").unwrap())
        .send()
        .assert_status(200);
    owner
        .open_page(&client.build_authorize_url(&client.url("/client.json"), &[]))
        .assert_status(400)
        .assert_text_contains("public host name");
}
