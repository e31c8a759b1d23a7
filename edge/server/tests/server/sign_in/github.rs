//! Tests sign-in with GitHub.

use super::harness::{ADA_EMAIL, SignInHarness};
use serde_json::{Value, json};

fn build_email_entry(email: &str, primary: bool, verified: bool) -> Value {
    json!({ "email": email, "primary": primary, "verified": verified })
}

#[test]
fn primary_address_on_any_page_is_selected() {
    let harness = SignInHarness::with_providers(|providers| {
        providers.github_pages = vec![
            json!([
                build_email_entry("old@example.com", false, true),
                build_email_entry("é@example.com", false, true)
            ]),
            json!([]),
            json!([build_email_entry("Ada@Example.com", true, true)]),
        ];
    });
    let user = harness.sign_in_and_get_user("github");
    assert_eq!([&user["email"], &user["name"]], [ADA_EMAIL, "ada-l"]);
    assert_eq!(harness.count_fetches("https://api.github.com/user/emails"), 3);
}

#[test]
fn unverified_github_address_is_ignored() {
    let unverified = build_email_entry(ADA_EMAIL, true, false);
    for page in [
        json!([unverified]),
        json!([unverified, build_email_entry("a@other.example", false, true)]),
    ] {
        SignInHarness::with_providers(|providers| providers.github_pages = vec![page])
            .assert_sign_in_denied("github");
    }
}

#[test]
fn pagination_stops_after_five_pages() {
    let pages = vec![json!([build_email_entry(ADA_EMAIL, false, true)]); 9];
    let harness = SignInHarness::with_providers(|providers| providers.github_pages = pages);
    harness.sign_in("github").assert_status(303);
    assert_eq!(harness.count_fetches("/emails"), 5);
}

#[test]
fn error_body_with_status_200_fails_sign_in() {
    for (body, status, expected_text, expected_log_text) in [
        (json!({ "error": "unverified_user_email" }), 403, "Verify it there", ""),
        (json!({ "error": "new", "access_token": "a" }), 502, "cannot accept", "returned new"),
        (json!({}), 502, "cannot accept", "no access_token"),
    ] {
        let harness = SignInHarness::with_providers(|providers| {
            providers.inject_response("/access_token", 200, body)
        });
        harness.assert_sign_in_error(
            harness.sign_in("github"),
            status,
            expected_text,
            expected_log_text,
        );
    }
    SignInHarness::with_providers(|providers| {
        providers.inject_response("/user", 200, json!({ "login": "ada" }))
    })
    .assert_bad_gateway("github", "missing field `id`");
}

#[test]
fn each_github_host_has_distinct_api_url_and_accounts() {
    let harness = SignInHarness::new();
    let mut ids = vec![harness.sign_in_and_get_user("github")["id"].clone()];
    for (url, api) in [
        ("https://git.example/", "https://git.example/api/v3/user"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com/user"),
    ] {
        harness.deploy(&[("DOORWARD_GITHUB_URL", url)]);
        let id = harness.sign_in_and_get_user("github")["id"].clone();
        assert!(!ids.contains(&id));
        assert_eq!(harness.count_fetches(api), 2);
        ids.push(id);
    }
}
