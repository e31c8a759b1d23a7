//! Tests of malformed requests to the OAuth and handoff endpoints.

use crate::deployment::Deployment;
use host_tests::{Browser, Flow};
use serde_json::json;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";

#[test]
fn invalid_request_error_names_its_cause() {
    let (_server, client) = Deployment::get_shared();
    let (start, device) = ("/api/agent-setup/start", "/oauth/device/authorization");
    for (path, media_type, body, code, expected) in [
        ("/oauth/token", FORM, "", "invalid_request", "grant_type"),
        (
            "/oauth/token",
            FORM,
            "grant_type=refresh_token",
            "unsupported_grant_type",
            "authorization_code",
        ),
        (
            "/oauth/token",
            FORM,
            "grant_type=a&grant_type=b",
            "invalid_request",
            "grant_type is given",
        ),
        ("/oauth/token", FORM, "Call+us=a&Call+us=b", "invalid_request", "a field is given more"),
        ("/oauth/token", FORM, "grant_type=authorization_code", "invalid_request", "`code`"),
        ("/oauth/token", JSON, "{}", "invalid_request", FORM),
        ("/oauth/revoke", FORM, "token=", "invalid_request", "`token`"),
        (device, FORM, "scope=eval:read", "invalid_request", "client_id"),
        (
            device,
            FORM,
            "client_id=doorward-agent&scope=%22%C3%A9%5C",
            "invalid_scope",
            "no scope ''??'",
        ),
        ("/oauth/register", FORM, "{}", "invalid_client_metadata", JSON),
        (
            "/oauth/register",
            JSON,
            r#"{"redirect_uris":"https://example.com"}"#,
            "invalid_client_metadata",
            "redirect_uris",
        ),
        ("/oauth/claim", JSON, r#"{"claim_token":"x"}"#, "invalid_request", "email"),
        (start, JSON, "{'client_name':'x'}", "INVALID_REQUEST", "line 1 column 2"),
        (start, JSON, "[]", "INVALID_REQUEST", "object"),
        (start, JSON, r#"{"scopes":["runs:read"]}"#, "INVALID_REQUEST", "requested_scopes"),
        (start, JSON, r#"{"requested_scopes":[1]}"#, "INVALID_REQUEST", "requested_scopes[0]"),
        (start, JSON, r#"{"requested_scopes":["EVAL:READ"]}"#, "INVALID_SCOPE", "EVAL:READ"),
        (start, JSON, r#"{"client_name":"a\u202eb"}"#, "INVALID_REQUEST", "client_name"),
        (start, JSON, &"[".repeat(60_000), "INVALID_REQUEST", "recursion"),
    ] {
        client.post(path, media_type, body).send().assert_error(400, code, expected);
    }
    assert_eq!(
        client
            .get("/oauth/token")
            .send()
            .assert_error(405, "method_not_allowed", "POST")
            .header("allow"),
        "POST"
    );
    client.get("/nowhere").send().assert_error(404, "NOT_FOUND", "/openapi.json");
    assert!(
        client
            .get("/nowhere")
            .header("accept", "text/html,*/*")
            .send()
            .assert_status(404)
            .text
            .contains("<h1>There is no such page")
    );
}

#[test]
fn body_with_bom_and_crlf_is_accepted() {
    let (_server, client) = Deployment::get_shared();
    let body = "\u{FEFF}{\r\n  \"client_name\": null,\r\n  \"requested_scopes\": [\" runs:read \"]\r\n}\r\n";
    client
        .post("/api/agent-setup/start/", "Application/JSON; charset=\"UTF-8\"", body)
        .send()
        .assert_status(200);
    client
        .post(
            "/oauth/device/authorization",
            FORM,
            "\u{FEFF}scope=runs:read&client_id=doorward-agent\r\n",
        )
        .send()
        .assert_status(200);
}

#[test]
fn invalid_field_returns_4xx_and_changes_nothing() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let long = "é".repeat(3000);
    let invalid_values = [
        "\0",
        "é😀",
        "%",
        "../..",
        "' OR 1=1 --",
        "\r\nSet-Cookie: a=b",
        "dw_code_éééééééééééééééééééééééa",
        &long,
    ];
    for flow in Flow::ALL {
        let pending = flow.start(&owner, "");
        let consent = pending.open_consent_page(&owner).fill_form(&[("decision", "approve")]);
        let approved = flow.start_and_approve(&owner, "");
        for value in invalid_values {
            let mut requests = vec![
                flow.build_redeem_request(&client, &approved.client_id, value),
                client.post_jwt_bearer(value),
            ];
            for form in [consent.clone(), approved.build_redeem_request()] {
                let names = url::form_urlencoded::parse(form.request.body()).map(|(name, _)| name);
                requests.extend(names.map(|name| form.clone().with_fields(&[(&name, value)])));
            }
            requests.push(client.post_json(
                "/oauth/identity",
                json!({ "type": "service_auth", "login_hint": value }),
            ));
            for request in requests {
                let response = request.send();
                assert!(
                    (400..500).contains(&response.status)
                        && response.header("set-cookie").is_empty(),
                    "{response:?}"
                );
            }
        }
        approved.redeem();
        pending.approve(&owner, &[]).redeem();
    }
    client.post("/oauth/identity", JSON, [0xFF, 0xFE, b'{', 0]).send().assert_error(
        400,
        "invalid_request",
        "not JSON",
    );
    client.post("/oauth/token", "é", "a=b").send().assert_error(
        400,
        "invalid_request",
        "Content-Type",
    );
    client.get("/console").header("cookie", "=;;é=é; a").send().assert_status(303);
}
