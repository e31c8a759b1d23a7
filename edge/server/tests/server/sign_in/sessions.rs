//! Tests several sign-ins in one browser.

use super::harness::SignInHarness;
use host_tests::{Browser, TestRequest};
use serde_json::json;

/// Returns a browser with a copy of the current cookies.
fn copy_browser(harness: &SignInHarness) -> Browser {
    let browser = Browser::new(&harness.client, "");
    browser.cookie.replace(harness.format_cookie_header());
    browser
}

fn has_session(browser: &Browser) -> bool {
    browser.open_page("/console/account").path == "/console/account"
}

fn get_sign_out_form(harness: &SignInHarness) -> TestRequest {
    copy_browser(harness).open_page("/console/account").fill_selected_form("form.account", &[])
}

#[test]
fn second_sign_in_ends_the_first_session_and_either_tab_can_sign_out() {
    for (second_subject, sign_out_tab) in [("7", 0), ("7", 1), ("8", 0), ("8", 1)] {
        let harness = SignInHarness::new();
        let callbacks = [(); 2].map(|()| harness.start_sign_in("oidc", "/console"));
        harness.open_url(&callbacks[0]).assert_status(303);
        let (first_session, first_form) = (copy_browser(&harness), get_sign_out_form(&harness));
        harness.providers.borrow_mut().claims = json!({ "sub": second_subject });
        harness.open_url(&callbacks[1]).assert_status(303);
        let second_session = copy_browser(&harness);
        assert_eq!([&first_session, &second_session].map(has_session), [false, true]);

        let forms = [first_form, get_sign_out_form(&harness)];
        harness.send_with_cookies(forms[sign_out_tab].clone()).assert_status(303);
        assert!(!has_session(&second_session));
        assert_eq!(harness.host.list_records("session/").len(), 0);
    }
}

#[test]
fn sign_out_ends_concurrently_opened_sessions_and_none_of_another_browser() {
    let harness = SignInHarness::new();
    harness.open_url("/auth/sign-in").assert_status(200);
    harness.sign_in("oidc").assert_status(303);
    let (other_browser, other_form) = (copy_browser(&harness), get_sign_out_form(&harness));
    // This browser has only the cookie of a session that has ended.
    harness.cookies.take();
    harness.sign_in("oidc").assert_status(303);
    let mut ended_cookies = harness.cookies.borrow().clone();
    ended_cookies.retain(|(name, _)| !name.contains("browser"));
    harness.send_with_cookies(get_sign_out_form(&harness)).assert_status(303);
    harness.cookies.replace(ended_cookies);

    harness.open_url("/auth/sign-in").assert_status(200);
    let callbacks = [(); 2].map(|()| harness.start_sign_in("oidc", "/console"));
    // Both callbacks are sent before either response has set a session cookie.
    let request_cookies = harness.cookies.borrow().clone();
    let tabs = callbacks.map(|callback| {
        harness.cookies.replace(request_cookies.clone());
        harness.open_url(&callback).assert_status(303);
        copy_browser(&harness)
    });
    harness.send_with_cookies(other_form).assert_status(403);
    assert_eq!(tabs.each_ref().map(has_session), [true, true]);
    harness.send_with_cookies(get_sign_out_form(&harness)).assert_status(303);
    assert_eq!([&tabs[0], &tabs[1], &other_browser].map(has_session), [false, false, true]);
}
