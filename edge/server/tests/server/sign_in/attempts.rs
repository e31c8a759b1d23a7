//! Tests the redirect and the callback, which all providers share.

use super::harness::{ADA_EMAIL, PROVIDERS, SignInHarness};
use crate::mock_host::ORIGIN;
use doorward_server::{Body, InternalError};
use futures_util::stream;
use serde_json::json;
use std::time::Duration;

#[test]
fn each_provider_creates_a_distinct_stable_account() {
    let harness = SignInHarness::new();
    let users = PROVIDERS.map(|provider| harness.sign_in_and_get_user(provider));
    for (index, provider) in PROVIDERS.into_iter().enumerate() {
        assert_eq!(users[index]["email"], ADA_EMAIL);
        assert_ne!(users[index]["id"], users[(index + 1) % 3]["id"]);
        assert_eq!(harness.sign_in_and_get_user(provider), users[index]);
    }
}

#[test]
fn starting_sign_in_with_cached_discovery_does_no_io() {
    let harness = SignInHarness::new();
    for provider in PROVIDERS {
        harness.start_sign_in(provider, "/");
    }
    let before = (harness.host.storage_call_count.get(), harness.count_fetches(""));
    for provider in PROVIDERS {
        let cookie = harness.post_sign_in_form(provider, "/").header("set-cookie").to_owned();
        assert!(
            ["HttpOnly", "SameSite=Lax", "Max-Age=900"]
                .iter()
                .all(|attribute| cookie.contains(attribute))
        );
    }
    assert_eq!((harness.host.storage_call_count.get(), harness.count_fetches("")), before);
}

#[test]
fn callback_requires_matching_browser_state_and_provider() {
    for (provider, other) in [("github", "oidc"), ("google", "github"), ("oidc", "google")] {
        let harness = SignInHarness::new();
        let callback = harness.start_sign_in(provider, "/console");
        let own_cookies = harness.cookies.take();
        harness.start_sign_in(provider, "/console");
        harness.assert_sign_in_error(harness.open_url(&callback), 400, "another browser", "");
        harness.cookies.replace(own_cookies);
        for changed in [
            format!("{callback}0"),
            callback.replace("&state=", "&other="),
            callback.replace("&state=", "&state=%C3%A9%0A"),
            callback.replace(provider, other),
        ] {
            harness.assert_sign_in_error(harness.open_url(&changed), 400, "another browser", "");
        }
        assert_eq!(harness.count_fetches("token"), 0);
        harness.open_url(&callback).assert_status(303);
    }
}

#[test]
fn replayed_callback_fails_even_with_copied_cookie() {
    for provider in PROVIDERS {
        let harness = SignInHarness::new();
        let callback = harness.start_sign_in(provider, "/console");
        let saved_cookies = harness.cookies.borrow().clone();
        harness.open_url(&callback).assert_status(303);
        harness.open_url(&callback).assert_status(400);
        assert_eq!(harness.count_fetches("token"), 1);
        harness.cookies.replace(saved_cookies);
        harness.assert_sign_in_error(harness.open_url(&callback), 400, "already used", "returned");
    }
}

#[test]
fn attempt_expires_after_fifteen_minutes() {
    let harness = SignInHarness::new();
    let [early, late] = [(); 2].map(|()| harness.start_sign_in("oidc", "/console"));
    harness.host.advance_clock(Duration::from_secs(899));
    harness.open_url(&early).assert_status(303);
    harness.cookies.borrow_mut().retain(|(name, _)| name.contains("attempt"));
    harness.host.advance_clock(Duration::from_secs(1));
    harness.assert_sign_in_error(harness.open_url(&late), 400, "took too long", "");
}

#[test]
fn return_to_is_preserved_and_stays_same_origin() {
    let harness = SignInHarness::new();
    let longest = format!("/{}", "%2F".repeat(5461));
    for path in ["/console?a=\"b\"&c=%20", "//evil.example", "/\\evil.example", &longest] {
        let response = harness.open_url(&harness.start_sign_in("github", path));
        assert_eq!(response.header("location"), format!("{ORIGIN}{path}"));
    }
    for address in ["https://evil.example", "@evil.example", ".evil.example", "/a\r\nb: c", "/a b"]
    {
        let response = harness.open_url(&harness.start_sign_in("github", address));
        assert_eq!(response.header("location"), format!("{ORIGIN}/console"));
    }
    harness.post_sign_in_form("github", &format!("{longest}a")).assert_status(414);
    assert!(!harness.format_cookie_header().contains("attempt"));
}

#[test]
fn cookie_size_limit_evicts_oldest_attempts() {
    for path in ["/short".into(), format!("/{}", "s".repeat(2400))] {
        let harness = SignInHarness::new();
        let callbacks: Vec<_> = (0..60).map(|_| harness.start_sign_in("github", &path)).collect();
        assert!(
            harness.format_cookie_header().len() <= 7500,
            "{}",
            harness.format_cookie_header().len()
        );
        let statuses = [0, 58, 59].map(|index| harness.open_url(&callbacks[index]).status);
        assert_eq!(statuses, [400, 303, 303]);
    }
}

#[test]
fn cookies_of_other_applications_do_not_affect_eviction() {
    let harness = SignInHarness::new();
    for _ in 0..60 {
        harness.start_sign_in("github", "/console");
    }
    let list_deleted_cookies = |other_cookies: &[u8]| {
        let header = [other_cookies, harness.format_cookie_header().as_bytes()].concat();
        let mut call = harness.client.post_form("/auth/sign-in/github", &[]);
        call.request.headers_mut().insert("cookie", header.try_into().unwrap());
        let response = call.send().assert_status(303);
        let set_cookies = response.headers.get_all("set-cookie").iter();
        let set_cookies = set_cookies.map(|value| value.to_str().unwrap().to_owned());
        Vec::from_iter(set_cookies.filter(|value| value.contains("Max-Age=0")))
    };
    let expected = list_deleted_cookies(b"");
    assert_eq!(expected.len(), 1);
    for other_cookies in [
        &b"latin1=caf\xe9; "[..],
        b"nameless; =; json={\"a\": [1, 2]}; ",
        b"last=doorward-attempt-00000000-0; doorward-attempt-00000000-0-otherapp=a; ",
    ] {
        assert_eq!(list_deleted_cookies(other_cookies), expected);
    }
}

#[test]
fn https_attempts_require_host_prefix_and_evict_oldest() {
    let (issuer, mut harness) = ("https://auth.example.com", SignInHarness::new());
    harness.deploy(&[("DOORWARD_ISSUER", issuer)]);
    harness.client = harness.host.create_client(issuer);
    let callbacks: Vec<_> = (0..40).map(|_| harness.start_sign_in("oidc", "/console")).collect();
    assert!(callbacks[39].starts_with("https://auth.example.com/auth/callback/oidc?"));
    let unprefixed_cookies = harness.format_cookie_header().replace("__Host-", "");
    harness
        .client
        .get(&callbacks[39])
        .header("cookie", &unprefixed_cookies)
        .send()
        .assert_status(400);
    assert_eq!([0, 39].map(|index| harness.open_url(&callbacks[index]).status), [400, 303]);
}

#[test]
fn cross_site_request_cannot_start_sign_in() {
    let harness = SignInHarness::new();
    let call = harness.client.post_form("/auth/sign-in/github", &[]);
    harness.send_with_cookies(call.header("origin", "https://evil.example")).assert_status(403);
    harness.open_url("/auth/sign-in/github").assert_status(405);
    assert_eq!(harness.format_cookie_header(), "");
}

#[test]
fn code_with_wrong_or_missing_iss_is_not_exchanged() {
    for (provider, own_issuer) in [
        ("github", "https://github.com/login/oauth"),
        ("google", "https://accounts.google.com"),
        ("oidc", "https://sso.example/realm"),
    ] {
        let harness = SignInHarness::new();
        let open_callback_with_iss = |iss: &str| {
            harness.open_url(&format!("{}&iss={iss}", harness.start_sign_in(provider, "/")))
        };
        harness.assert_sign_in_error(
            open_callback_with_iss(&format!("{own_issuer}/")),
            502,
            "cannot accept",
            "has iss",
        );
        assert_eq!(harness.count_fetches("token"), 0);
        open_callback_with_iss(own_issuer).assert_status(303);
    }
    let metadata = json!({ "authorization_response_iss_parameter_supported": true });
    SignInHarness::with_providers(|providers| providers.discovery = metadata)
        .assert_bad_gateway("oidc", "has no iss");
}

#[test]
fn callback_error_shows_message_and_keeps_return_to() {
    for (error, status, expected_text) in [
        ("access_denied", 403, "was cancelled"),
        ("temporarily_unavailable", 503, "is not answering"),
        ("redirect_uri_mismatch", 502, "cannot accept"),
    ] {
        let harness = SignInHarness::new();
        let callback = harness.start_sign_in("github", "/agent/setup").replace("?code=", "?was=");
        let response =
            harness.open_url(&format!("{callback}&error={error}&error_description=Call+555"));
        assert!(
            response.text.contains(r#"value="/agent/setup""#)
                && !response.text.contains("Call 555")
        );
        harness.assert_sign_in_error(
            response,
            status,
            expected_text,
            &format!("{error}: Call 555"),
        );
    }
}

#[test]
fn provider_outage_shows_message_and_retry_succeeds() {
    let stalled_response = || Ok(http::Response::new(Body::from_stream(stream::pending())));
    for (provider, url_fragment) in [
        ("github", "/access_token"),
        ("github", "/user"),
        ("github", "/emails"),
        ("oidc", "/openid-configuration"),
        ("oidc", "/token"),
        ("oidc", "/keys"),
        ("oidc", "/userinfo"),
    ] {
        let harness = SignInHarness::with_providers(|providers| {
            providers.claims = json!({ "email": null });
            providers.userinfo = json!({ "email": ADA_EMAIL, "email_verified": true });
        });
        let try_sign_in = || match url_fragment {
            "/openid-configuration" => harness.post_sign_in_form(provider, "/"),
            _ => harness.sign_in(provider),
        };
        let providers = || harness.providers.borrow_mut();
        providers().injected_failure =
            Some((url_fragment, Box::new(|| Err(InternalError::new("no route")))));
        harness.assert_sign_in_error(try_sign_in(), 503, "is not answering", "no route");
        providers().injected_failure = Some((url_fragment, Box::new(stalled_response)));
        harness.assert_sign_in_error(try_sign_in(), 503, "is not answering", "timed out");
        for (status, body, expected_status, expected_log_text) in [
            (500, "", 503, "returned 500"),
            (429, "", 503, "returned 429"),
            (302, "{}", 502, "returned 302"),
            (200, "<html>", 502, "JSON"),
            (200, &" ".repeat(256 * 1024 + 1), 502, "more than 262144 bytes"),
        ] {
            providers().inject_response(url_fragment, status, body);
            harness.assert_sign_in_error(
                try_sign_in(),
                expected_status,
                "role=\"alert\"",
                expected_log_text,
            );
        }
        providers().injected_failure = None;
        harness.sign_in(provider).assert_status(303);
    }
}

#[test]
fn wrong_client_secret_is_reported_but_not_logged() {
    let build_error_body =
        |error| json!({ "error": error, "error_description": "hunter2 is wrong" });
    for (provider, status, body, expected_log_text) in [
        (
            "github",
            200,
            build_error_body("incorrect_client_credentials"),
            "incorrect_client_credentials",
        ),
        ("google", 401, build_error_body("invalid_client"), "invalid_client"),
        ("oidc", 401, json!("Unauthorized"), "invalid_client"),
    ] {
        let harness = SignInHarness::with_providers(|providers| {
            providers.inject_response("token", status, body)
        });
        harness.assert_sign_in_error(
            harness.sign_in(provider),
            502,
            "client id or secret",
            expected_log_text,
        );
    }
}

#[test]
fn throttled_callback_sends_no_request_and_can_be_retried() {
    let harness = SignInHarness::new();
    let config = crate::mock_host::CONFIG.lines().map(|line| {
        if line.starts_with("starts_per_minute") { "starts_per_minute = 2" } else { line }
    });
    let config = config.collect::<Vec<_>>().join("\n") + "\n[sign_in]\nallow = [\"*\"]";
    let github = [("DOORWARD_GITHUB_CLIENT_ID", "us"), ("DOORWARD_GITHUB_CLIENT_SECRET", "s")];
    harness.host.deploy_config(&config, &github);
    let callbacks = [(); 3].map(|()| harness.start_sign_in("github", "/"));
    assert_eq!(callbacks.each_ref().map(|url| harness.open_url(url).status), [303, 303, 429]);
    assert_eq!(harness.count_fetches("token"), 2);
    harness.host.advance_clock(Duration::from_mins(1));
    harness.open_url(&callbacks[2]).assert_status(303);
}
