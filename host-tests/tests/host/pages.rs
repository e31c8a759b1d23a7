//! Tests of the pages for sign-in, organization creation, user code entry and consent.

use crate::deployment::{CONFIG, Deployment, send_concurrently, wait_for_window_capacity};
use host_tests::{Browser, Flow};
use serde_json::json;

#[test]
fn new_user_returns_to_consent_after_onboarding() {
    let (_server, client) = Deployment::get_shared();
    for (index, flow) in Flow::ALL.into_iter().enumerate() {
        let browser = Browser::new(&client, &format!("newcomer{index}@example.com"));
        let attempt = flow.start(&browser, "");
        let sign_in = browser.open_page(&attempt.link);
        assert_eq!(sign_in.path, "/auth/sign-in");
        let mut page = sign_in
            .submit_form(&[("email", &browser.email)])
            .assert_text_contains("Create an organization")
            .submit_form(&[("name", "First")]);
        if flow != Flow::Code {
            page = page.submit_form(&[("user_code", &attempt.user_code)]);
        }
        page.assert_status(200)
            .assert_text_contains("Approve this agent?")
            .assert_text_contains("First");
    }
}

#[test]
fn consent_shows_unverified_name_and_scope_descriptions() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let name = r#"<script>alert("x")</script>"#;
    let started = client
        .post_json(
            "/api/agent-setup/start",
            json!({ "client_name": name, "requested_scopes": ["eval:write"] }),
        )
        .send();
    let page = owner.open_page(&started.get_string("/verification_uri_complete")).submit_form(&[]);
    assert_eq!(page.select("script", |_| ()).len(), 0);
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"));
    assert_eq!(
        (page.header("cache-control"), page.header("referrer-policy")),
        ("no-store", "same-origin")
    );
    let page = page
        .assert_text_contains(&format!("{name} Unverified name"))
        .assert_text_contains("Read evaluations")
        .assert_text_contains("Create and edit evaluations");
    page.assert_text_contains("Acme")
        .assert_text_contains("default")
        .assert_text_contains(&started.get_string("/user_code"))
        .assert_text_contains("An API key")
        .assert_text_contains(&owner.email);
}

#[test]
fn approver_selects_organization_and_project() {
    let (_server, client) = Deployment::get_shared();
    let (owner, other) = (Browser::new_owner(&client), Browser::new_owner(&client));
    owner.create_organization("Second");
    let attempt = Flow::Device.start(&owner, "");
    for (field, value) in [
        ("organization", &*other.list_organization_ids()[0]),
        ("organization", "org_none"),
        ("project", "none"),
    ] {
        attempt
            .open_consent_page(&owner)
            .submit_form(&[("decision", "approve"), (field, value)])
            .assert_status(400)
            .assert_text_contains("Choose");
    }
    let attempt = attempt
        .approve(&owner, &[("organization", &owner.list_organization_ids()[1]), ("project", "*")]);
    let me = client.get_me(&attempt.redeem().get_token()).json();
    assert_eq!((&me["organization"]["name"], &me["project"]), (&json!("Second"), &json!(null)));
}

#[test]
fn user_code_ignores_case_and_spacing() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let code = Flow::Device.start(&owner, "").user_code;
    let submit_code =
        |input: &str| owner.open_page("/agent/setup").submit_form(&[("user_code", input)]);
    for input in [
        code.to_lowercase(),
        code.replace('-', ""),
        code.replace('-', " – "),
        format!(" “{code}”.\n"),
    ] {
        submit_code(&input).assert_status(200).assert_text_contains(&code);
    }
    submit_code("ABCD-1234").assert_status(400).assert_text_contains("eight letters");
}

#[test]
fn get_request_does_not_approve() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let attempt = Flow::Device.start(&owner, "");
    let form = attempt.open_consent_page(&owner).fill_form(&[("decision", "approve")]).request;
    owner
        .open_page(&attempt.start_response.get_string("/verification_uri_complete"))
        .assert_status(200);
    owner
        .open_page(&format!("/agent/setup?{}", str::from_utf8(form.body()).unwrap()))
        .assert_status(200);
    attempt.poll().assert_error(400, "authorization_pending", "waiting for approval");
}

#[test]
fn consent_form_is_bound_to_session_and_request() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (second_browser, other_user) =
        (Browser::new_signed_in(&client, &owner.email), Browser::new_owner(&client));
    let token = Flow::Device.obtain_token(&owner, "admin:keys");
    for flow in Flow::ALL {
        let attempt = flow.start(&owner, "");
        let form = attempt.open_consent_page(&owner).fill_form(&[("decision", "approve")]);
        let another = flow
            .start(&owner, "")
            .open_consent_page(&owner)
            .select("[name=form_token]", |field| field.attr("value").unwrap().to_owned());
        for forged in [
            second_browser.with_cookie(form.clone()),
            other_user.with_cookie(form.clone()),
            form.clone().header("cookie", "").bearer_auth(&token),
            form.clone().with_fields(&[("form_token", "")]),
            form.clone().with_fields(&[("form_token", &another[0])]),
            form.clone().header("origin", "https://other.example.com"),
            form.clone().header("origin", "null"),
        ] {
            forged.send().assert_status(403);
        }
        attempt.approve(&owner, &[]).redeem();
    }
}

#[test]
fn return_to_never_redirects_to_another_origin() {
    let (_server, client) = Deployment::get_shared();
    for address in [
        "https://example.com/",
        "//example.com",
        "/\\example.com",
        "@example.com",
        ".example.com",
        "/a\r\nb: c",
    ] {
        let response = client
            .post_form(
                "/auth/sign-in",
                &[("email", "wanderer@example.com"), ("return_to", address)],
            )
            .send()
            .assert_status(303);
        assert!(response.header("location").starts_with(&client.url("/")), "{address}");
    }
}

#[test]
fn local_sign_in_requires_loopback_host() {
    let (_server, client) = Deployment::get_shared();
    let sign_in = client.post_form("/auth/sign-in", &[("email", "tunnel@example.com")]);
    assert_eq!(
        sign_in
            .clone()
            .header("host", "tunnel.example.com")
            .send()
            .assert_status(403)
            .header("set-cookie"),
        ""
    );
    let cookie = sign_in.send().assert_status(303).header("set-cookie").to_owned();
    assert!(cookie.contains("; HttpOnly; SameSite=Lax"), "{cookie}");
    let by_name = client
        .get("/console")
        .header("host", &client.origin.replace("http://127.0.0.1", "localhost"));
    assert_eq!(by_name.send().assert_status(303).header("location"), client.url("/console"));
}

#[test]
fn sign_out_deletes_the_stored_session() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let cookie = owner.cookie.borrow().clone();
    assert_eq!(
        owner.navigate(owner.open_page("/console").fill_selected_form(".account", &[])).path,
        "/"
    );
    owner.cookie.replace(cookie);
    assert_eq!(owner.open_page("/console").path, "/auth/sign-in");
}

#[test]
fn invalid_form_shows_error_and_keeps_input() {
    let (_server, client) = Deployment::get_shared();
    let browser = Browser::new(&client, "");
    let page = browser
        .open_page("/auth/sign-up")
        .submit_form(&[("email", "typo.example.com")])
        .assert_status(400)
        .assert_text_contains("email address");
    assert!(page.text.contains(r#"value="typo.example.com""#));
    let page = page
        .submit_form(&[("email", " Founder@Example.COM ")])
        .assert_text_contains("founder@example.com");
    page.submit_form(&[("name", "  ")])
        .assert_status(400)
        .assert_text_contains("must not be empty");
    for index in 0..10 {
        browser
            .create_organization(&format!("Équipe {index}"))
            .assert_status(200)
            .assert_text_contains(&format!("Équipe {index}"));
    }
    browser.create_organization("One more").assert_status(400).assert_text_contains("at most 10");
}

#[test]
fn concurrent_wrong_codes_are_limited_per_user() {
    let (_server, client) = Deployment::start(CONFIG);
    let (guesser, other) = (Browser::new_owner(&client), Browser::new_owner(&client));
    let attempt = Flow::Device.start(&other, "");
    wait_for_window_capacity(600);
    for _ in 0..12 {
        attempt.open_consent_page(&guesser).assert_status(200);
    }
    let responses = send_concurrently(vec![
        guesser
            .open_page("/agent/setup")
            .fill_form(&[("user_code", "ZZZZ-ZZZZ")])
            .request;
        30
    ]);
    assert_eq!(
        [400, 429]
            .map(|status| responses.iter().filter(|response| response.status == status).count()),
        [10, 20]
    );
    assert_ne!(
        attempt
            .open_consent_page(&guesser)
            .assert_status(429)
            .assert_text_contains("wrong codes")
            .header("retry-after"),
        ""
    );
    attempt.approve(&other, &[]).redeem();
}
