//! Tests providers that each accept one encoding of a client secret with reserved characters.

use super::harness::{OIDC_ISSUER, SignInHarness};
use crate::mock_host::ORIGIN;
use host_tests::TestResponse;
use serde_json::json;

const ENCODED_BASIC: &str = "us:a%2Bb%2Fc%3D";
const RAW_BASIC: &str = "us:a+b/c=";
const POST: &str = "&client_id=us&client_secret=a%2Bb%2Fc%3D";

fn create_harness(
    expected_credentials: &'static str,
    consumes_code_on_rejection: bool,
) -> SignInHarness {
    let harness = SignInHarness::with_providers(|providers| {
        let methods = ["client_secret_basic", "client_secret_post"];
        providers.discovery = json!({ "token_endpoint_auth_methods_supported": methods });
        providers.expected_credentials = expected_credentials;
        providers.consumes_code_on_rejection = consumes_code_on_rejection;
    });
    harness.deploy(&[("DOORWARD_OIDC_CLIENT_SECRET", "a+b/c=")]);
    harness
}

/// Signs in and follows each redirect to the provider. Returns the last response and the number of
/// those redirects.
fn sign_in_with_restarts(harness: &SignInHarness) -> (TestResponse, usize) {
    let mut response = harness.open_url(&harness.start_sign_in("oidc", "/agent/setup"));
    let mut restart_count = 0;
    while response.header("location").starts_with(OIDC_ISSUER) {
        restart_count += 1;
        assert!(restart_count <= 2 && response.get_redirect_parameter("prompt").is_none());
        response = harness.open_url(&harness.authorize_at_provider(response.header("location")));
    }
    (response, restart_count)
}

#[test]
fn each_accepted_encoding_signs_in_and_is_sent_first_afterwards() {
    for consumes_code in [false, true] {
        for (rejection_count, credentials) in
            [ENCODED_BASIC, RAW_BASIC, POST].into_iter().enumerate()
        {
            let harness = create_harness(credentials, consumes_code);
            let (response, restart_count) = sign_in_with_restarts(&harness);
            assert_eq!(response.header("location"), format!("{ORIGIN}/agent/setup"));
            assert_eq!(restart_count, if consumes_code { rejection_count } else { 0 });
            assert!(harness.is_signed_in() && !harness.format_cookie_header().contains("attempt"));

            harness.host.fetched_urls.take();
            harness.sign_in("oidc").assert_status(303);
            assert_eq!(harness.count_fetches("/token"), 1, "{credentials}");
        }
    }
}

#[test]
fn cached_encoding_that_stops_working_is_replaced() {
    let harness = create_harness(RAW_BASIC, true);
    sign_in_with_restarts(&harness);
    harness.providers.borrow_mut().expected_credentials = ENCODED_BASIC;
    assert_eq!(
        sign_in_with_restarts(&harness).0.header("location"),
        format!("{ORIGIN}/agent/setup")
    );
}

#[test]
fn wrong_secret_reports_bad_credentials_after_every_encoding() {
    for consumes_code in [false, true] {
        let harness = create_harness("another secret", consumes_code);
        harness.assert_sign_in_error(
            sign_in_with_restarts(&harness).0,
            502,
            "client id or secret",
            "invalid_client",
        );
    }
}

#[test]
fn code_is_not_resent_after_a_server_error_or_invalid_grant() {
    for (status, error) in [(500, "server_error"), (400, "invalid_grant")] {
        let harness = create_harness(RAW_BASIC, false);
        harness.providers.borrow_mut().inject_response("/token", status, json!({ "error": error }));
        assert_eq!((sign_in_with_restarts(&harness).1, harness.count_fetches("/token")), (0, 1));
    }
}
