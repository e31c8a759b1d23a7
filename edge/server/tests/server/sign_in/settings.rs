//! Tests the validation of provider settings, and their effect on the sign-in page.

use super::harness::{OIDC_ISSUER, SignInHarness};
use crate::mock_host::{CONFIG, MockHost, load_service};

#[test]
fn incomplete_provider_settings_name_the_missing_setting() {
    for (present, missing) in [
        (&["GITHUB_CLIENT_ID"][..], "GITHUB_CLIENT_SECRET"),
        (&["GITHUB_URL"], "GITHUB_CLIENT_ID"),
        (&["GOOGLE_CLIENT_SECRET"], "GOOGLE_CLIENT_ID"),
        (&["OIDC_NAME"], "OIDC_CLIENT_ID"),
        (&["OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET"], "OIDC_ISSUER"),
    ] {
        let names: Vec<_> = present.iter().map(|name| format!("DOORWARD_{name}")).collect();
        let settings: Vec<_> = names.iter().map(|name| (name.as_str(), "hunter2")).collect();
        let error = load_service(CONFIG, &settings).err().unwrap();
        assert!(error.starts_with(&format!("DOORWARD_{missing} is not set")), "{error}");
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn invalid_setting_error_names_the_setting() {
    let valid_settings = [
        ("DOORWARD_GITHUB_CLIENT_ID", "a"),
        ("DOORWARD_GITHUB_CLIENT_SECRET", "b"),
        ("DOORWARD_OIDC_CLIENT_ID", "c"),
        ("DOORWARD_OIDC_CLIENT_SECRET", "d"),
        ("DOORWARD_OIDC_ISSUER", OIDC_ISSUER),
    ];
    for (name, value, expected_message) in [
        ("DOORWARD_GITHUB_URL", "http://git.example", "must use HTTPS"),
        ("DOORWARD_GITHUB_URL", "https://git.example/api/v3", "no path"),
        ("DOORWARD_OIDC_ISSUER", "http://sso.example", "must use HTTPS"),
        ("DOORWARD_OIDC_ISSUER", "local", "absolute URL"),
        ("DOORWARD_OIDC_ISSUER", "https://a:hunter2@sso.example", "password"),
        ("DOORWARD_OIDC_ISSUER", "https://sso.example?a", "query"),
        ("DOORWARD_OIDC_NAME", "a\u{7}", "control characters"),
        ("DOORWARD_OIDC_TRUSTED_DOMAINS", "example.com,*", "without wildcards"),
        ("DOORWARD_OPERATOR_SECRET", "hunter2", "at least 32 characters"),
    ] {
        let error =
            load_service(CONFIG, &[&valid_settings[..], &[(name, value)]].concat()).err().unwrap();
        assert!(error.starts_with(name) && error.contains(expected_message), "{error}");
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn sign_in_page_lists_only_configured_providers() {
    let harness = SignInHarness::new();
    let page = harness.open_url("/auth/sign-in").assert_status(200).text;
    assert!(["GitHub", "Google", "&lt;Acme&gt; SSO"].iter().all(|name| page.contains(name)));
    assert!(!page.contains("name=\"email\"") && !page.contains("For the operator"));

    let (_host, client) = MockHost::new();
    assert!(!client.get("/auth/sign-in").send().text.contains("Continue with"));
    client.post_form("/auth/sign-in/github", &[]).send().assert_status(404);
    client.get("/auth/callback/oidc?code=a&state=b").send().assert_status(404);
}
