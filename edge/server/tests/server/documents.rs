//! Tests Client ID Metadata Documents. The mock host serves every fetch, so no request leaves the
//! process.

use crate::mock_host::MockHost;
use doorward_policy::time::duration_from_days;
use doorward_server::{Body, InternalError};
use host_tests::{Browser, CALLBACK, Flow, Page};
use serde_json::{Value, json};
use std::time::Duration;

const CLIENT_ID: &str = "https://client.example.com/oauth/client.json";

fn build_document(overrides: Value) -> String {
    let mut document = json!({ "client_id": CLIENT_ID, "client_name": "Example client", "redirect_uris": [CALLBACK] });
    document.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    document.to_string()
}

fn open_authorize_page<'a>(user: &'a Browser, id: &str) -> Page<'a> {
    user.open_page(&user.client.build_authorize_url(id, &[]))
}

#[test]
fn client_listing_private_key_jwt_and_none_uses_pkce() {
    let (host, client) = MockHost::new();
    let methods = json!({ "token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["private_key_jwt", "none"] });
    host.set_fetch_response(200, &build_document(methods));
    assert_eq!(open_authorize_page(&Browser::new(&client, ""), CLIENT_ID).path, "/auth/sign-in");
    assert_eq!(
        host.fetched_urls.borrow().len(),
        0,
        "a request without a session must not cause a fetch"
    );
    let owner = Browser::new_owner(&client);
    let page = open_authorize_page(&owner, CLIENT_ID)
        .assert_text_contains("Example client Unverified name")
        .assert_text_contains("comes from client.example.com");
    let code = page.submit_form(&[("decision", "approve")]).get_redirect_parameter("code").unwrap();
    client
        .get_me(&Flow::Code.build_redeem_request(&client, CLIENT_ID, &code).send().get_token())
        .assert_status(200);
    owner
        .open_page(
            &client.build_authorize_url(CLIENT_ID, &[("redirect_uri", "https://example.com/cb")]),
        )
        .assert_status(400);
    assert_eq!(*host.fetched_urls.borrow(), [CLIENT_ID]);
}

#[test]
fn stale_document_is_used_for_seven_days_of_failures() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    host.set_fetch_response(200, &build_document(json!({})));
    open_authorize_page(&owner, CLIENT_ID).assert_status(200);
    host.set_fetch_response(403, "");
    host.advance_clock(duration_from_days(7) - Duration::from_millis(1));
    open_authorize_page(&owner, CLIENT_ID).assert_status(200);
    host.advance_clock(Duration::from_millis(1));
    assert_eq!(
        open_authorize_page(&owner, CLIENT_ID)
            .assert_status(400)
            .assert_text_contains("pin the client")
            .header("location"),
        ""
    );
    assert_eq!(host.fetched_urls.borrow().len(), 3);
}

#[test]
fn withdrawn_document_is_not_served_from_cache() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for (status, expected) in [(200, 200), (404, 400), (503, 400)] {
        host.set_fetch_response(status, &build_document(json!({})));
        open_authorize_page(&owner, CLIENT_ID).assert_status(expected);
        host.advance_clock(Duration::from_mins(5));
    }
}

#[test]
fn invalid_document_returns_400_and_is_not_cached() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for (status, text, expected_message) in [
        (
            200,
            build_document(json!({ "client_id": "https://other.example.com/client.json" })),
            "another client_id",
        ),
        (200, build_document(json!({ "token_endpoint_auth_method": "private_key_jwt" })), "none"),
        (200, build_document(json!({ "client_secret": "s" })), "no secret"),
        (200, build_document(json!({ "redirect_uris": ["javascript:1"] })), "HTTPS"),
        (200, build_document(json!({ "padding": "x".repeat(17_000) })), "16 KiB"),
        (200, json!([CLIENT_ID, "name", [CALLBACK], null, null, null]).to_string(), "JSON object"),
        (302, build_document(json!({})), "did not return"),
    ] {
        host.set_fetch_response(status, &text);
        open_authorize_page(&owner, CLIENT_ID)
            .assert_status(400)
            .assert_text_contains(expected_message);
    }
    assert_eq!(host.cache.borrow().len(), 0);
}

#[test]
fn only_public_https_client_id_is_fetched() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for id in [
        "http://client.example.com/c",
        "https://client.example.com",
        "https://client.example.com/",
        "https://client.example.com:8443/c",
        "https://client.example.com/a/../c",
        "https://client.example.com/c#a",
        "https://a@client.example.com/c",
        "https://localhost/c",
        "https://localhost./c",
        "https://a.localhost/c",
        "https://db.internal/c",
        "https://intranet/c",
        "https://127.0.0.1/c",
        "https://0x7f.1/c",
        "https://[::1]/c",
    ] {
        open_authorize_page(&owner, id).assert_status(400).assert_text_contains("public host name");
    }
    assert_eq!(host.fetched_urls.borrow().len(), 0);
}

const CLAUDE_CODE_ID: &str = "https://claude.ai/oauth/claude-code-client-metadata";

#[test]
fn unavailable_document_of_claude_or_codex_uses_the_fallback() {
    let codex_callback_id = "https://chatgpt.com/oauth/codex/a-b_c0123456/client.json";
    for (id, name, redirect_uri) in [
        (
            "https://claude.ai/oauth/mcp-oauth-client-metadata",
            "Claude",
            "https://claude.ai/api/mcp/auth_callback",
        ),
        (CLAUDE_CODE_ID, "Claude Code", "http://localhost:53682/callback"),
        ("https://chatgpt.com/oauth/codex/client.json", "Codex", "http://127.0.0.1:1455/callback"),
        (codex_callback_id, "Codex", "http://127.0.0.1:1455/callback/a-b_c0123456"),
    ] {
        for status in [Some(403), Some(429), Some(503), Some(302), Some(200), None] {
            let (host, client) = MockHost::new();
            match status {
                Some(status) => {
                    host.set_fetch_response(status, "<html>Checking your browser</html>")
                }
                None => drop(
                    host.fetch_handler
                        .replace(Some(Box::new(|_| Err(InternalError::new("no route"))))),
                ),
            }
            let owner = Browser::new_owner(&client);
            let open_consent =
                |uri| owner.open_page(&client.build_authorize_url(id, &[("redirect_uri", uri)]));
            let approval = open_consent(redirect_uri)
                .assert_text_contains(name)
                .submit_form(&[("decision", "approve")]);
            let redemption = Flow::Code.build_redeem_request(
                &client,
                id,
                &approval.get_redirect_parameter("code").unwrap(),
            );
            client
                .get_me(
                    &redemption.with_fields(&[("redirect_uri", redirect_uri)]).send().get_token(),
                )
                .assert_status(200);
            open_consent("https://example.com/callback")
                .assert_status(400)
                .assert_text_contains("redirect_uri");
            assert_eq!(*host.fetched_urls.borrow(), [id]);
            assert!(host.log.take().contains("using the shipped fallback document"));
        }
    }
}

#[test]
fn published_or_withdrawn_document_overrides_the_fallback() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let published = build_document(json!({ "client_id": CLAUDE_CODE_ID }));
    for (status, expected_text) in [
        (403, "Claude Code"),
        (404, "missing"),
        (403, "did not return"),
        (200, "Example client"),
        (403, "Example client"),
    ] {
        host.set_fetch_response(status, &published);
        open_authorize_page(&owner, CLAUDE_CODE_ID).assert_text_contains(expected_text);
        host.advance_clock(Duration::from_mins(5));
    }
}

/// Opens the consent page for the Codex client id that has `index` as its callback id.
fn open_codex_page(user: &Browser, index: usize) -> Page<'_> {
    let client_id = format!("https://chatgpt.com/oauth/codex/{index:012}/client.json");
    let redirect_uri = format!("http://127.0.0.1/callback/{index:012}");
    user.open_page(&user.client.build_authorize_url(&client_id, &[("redirect_uri", &redirect_uri)]))
}

/// Responds to every fetch of a Codex client id with `status` and a valid document.
fn serve_codex_documents(host: &MockHost, status: u16) {
    host.fetch_handler.replace(Some(Box::new(move |request| {
        let callback_id = request.uri().path().split('/').nth(3).unwrap();
        let document = build_document(json!({
            "client_id": request.uri().to_string(),
            "redirect_uris": [format!("http://127.0.0.1/callback/{callback_id}")],
        }));
        Ok(http::Response::builder().status(status).body(Body::Buffered(document.into())).unwrap())
    })));
}

#[test]
fn one_user_creates_at_most_fifty_cache_entries_per_day() {
    for (fetch_status, expected_status) in [(403, 200), (404, 400), (200, 200)] {
        let (host, client) = MockHost::new();
        let [user, other_user] = [(); 2].map(|()| Browser::new_owner(&client));
        serve_codex_documents(&host, fetch_status);
        for index in 0..60 {
            open_codex_page(&user, index).assert_status(expected_status);
        }
        assert_eq!(open_codex_page(&Browser::new(&client, ""), 60).path, "/auth/sign-in");
        assert_eq!(host.cache.borrow().len(), 50, "fetch status {fetch_status}");

        open_codex_page(&other_user, 61).assert_status(expected_status);
        host.advance_clock(duration_from_days(1));
        open_codex_page(&user, 62).assert_status(expected_status);
        assert_eq!(host.cache.borrow().len(), 52, "fetch status {fetch_status}");
    }
}

#[test]
fn withdrawal_is_cached_after_the_user_reaches_the_write_limit() {
    let (host, client) = MockHost::new();
    let user = Browser::new_owner(&client);
    serve_codex_documents(&host, 200);
    for index in 0..50 {
        open_codex_page(&user, index).assert_status(200);
    }
    host.advance_clock(Duration::from_mins(5));
    for fetch_status in [404, 503] {
        serve_codex_documents(&host, fetch_status);
        open_codex_page(&user, 0).assert_status(400);
    }
}
