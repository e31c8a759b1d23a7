//! Tests of an HTTP door in front of the mock upstream.

use crate::deployment::{Deployment, HTTP_AGENT, UPSTREAM_TOKEN, short_timeout_config};
use host_tests::{Browser, Flow};
use serde_json::json;
use std::io::{BufRead, BufReader};

#[test]
fn upstream_receives_identity_headers_but_no_caller_secrets() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let token = Flow::Handoff.obtain_token(&owner, "traces:write runs:read");
    let forged = [
        "doorward-organization",
        "doorward_email",
        "doorward-admin",
        "x-http-method-override",
        "x_http_method",
        "x-original-url",
        "x-forwarded-host",
        "x-gateway-key",
        "x_gateway_key",
    ];
    let request = client
        .post("/api/projects/default/traces?a=%2F&b=%C3%A9", "text/plain", "héllo")
        .bearer_auth(&token);
    let request = forged.into_iter().fold(request, |request, name| request.header(name, "forged"));
    let echo = owner
        .with_cookie(request.header("x-api-key", &token).header("idempotency-key", "7"))
        .send()
        .assert_status(200);
    assert!(!echo.text.contains("dw_") && !echo.text.contains("forged"), "{}", echo.text);
    let (echo, me) = (echo.json(), client.get_me(&token).json());
    assert_eq!(
        [&echo["method"], &echo["url"], &echo["body"]],
        ["POST", "/v1/projects/default/traces?a=%2F&b=%C3%A9", "héllo"]
    );
    for (name, value) in [
        ("authorization", &json!(format!("Bearer {UPSTREAM_TOKEN}"))),
        ("x-gateway-key", &json!("gateway-key")),
        ("doorward-organization", &me["organization"]["id"]),
        ("doorward-project", &json!("default")),
        ("doorward-subject", &me["user"]["id"]),
        ("doorward-email", &json!(owner.email)),
        ("doorward-credential", &me["credential"]["id"]),
        ("doorward-scopes", &json!("runs:read traces:write")),
        ("content-length", &json!("6")),
        ("idempotency-key", &json!("7")),
    ] {
        assert_eq!(&echo["headers"][name], value, "{name}");
    }
}

#[test]
fn request_without_matching_rule_is_not_forwarded() {
    let (server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "eval:read");
    let send_request = |method, path: &str| client.request(method, path).bearer_auth(&token).send();
    let forbidden = send_request("POST", "/api/evals").assert_error(403, "FORBIDDEN", "eval:write");
    assert!(
        forbidden
            .header("www-authenticate")
            .ends_with(r#"scope="eval:write eval:read traces:write", error="insufficient_scope""#)
    );
    send_request("GET", "/others").assert_error(403, "FORBIDDEN", "organization");
    for (method, path) in [
        ("GET", "/api/unlisted"),
        ("DELETE", "/api/evals"),
        ("GET", "/api/files/sealed"),
        ("GET", "/api"),
        ("GET", "/apix"),
    ] {
        send_request(method, path).assert_error(404, "NOT_FOUND", "no route");
    }
    for spelling in [
        "private",
        "%70rivate",
        "PRIVATE",
        "private/",
        "/private",
        "./private",
        "x/../private",
        "x/%2e%2e/private",
        "x%2F..%2Fprivate",
        "x%5C..%5Cprivate",
        "x/..;/private",
        "private;x",
        "private%00",
        "private%20",
        "%2570rivate",
        "../../v1/files/private",
        "a?_method=DELETE",
        &format!("a?access_token={token}"),
    ] {
        let status = send_request("GET", &format!("/api/files/{spelling}")).status;
        assert!([400, 403, 404].contains(&status), "{spelling} returned {status}");
    }
    let mut with_body = client.get("/api/evals").bearer_auth(&token);
    *with_body.request.body_mut() = b"{}".into();
    with_body.send().assert_error(400, "INVALID_REQUEST", "cannot have a body");
    assert_eq!(server.upstream.count_calls_by(&owner.email), 0);
    assert_eq!(
        send_request("GET", "/api/%66iles/a%20b/c%2Bd.txt").get_string("/url"),
        "/v1/files/a%20b/c%2Bd.txt"
    );
}

#[test]
fn foreign_and_missing_resources_return_identical_404() {
    let (_server, client) = Deployment::get_shared();
    let (owner, other) = (Browser::new_owner(&client), Browser::new_owner(&client));
    for project in ["default", "*"] {
        let token = Flow::Device
            .start(&owner, "eval:read traces:write")
            .approve(&owner, &[("project", project)])
            .redeem()
            .get_token();
        let organization =
            |id: &str| client.get(&format!("/api/organizations/{id}")).bearer_auth(&token).send();
        assert_eq!(
            organization(&owner.list_organization_ids()[0]).get_string("/headers/doorward-project"),
            "default"
        );
        let traces =
            client.post_json("/api/projects/other/traces", json!({})).bearer_auth(&token).send();
        let [foreign, missing, project] =
            [organization(&other.list_organization_ids()[0]), organization("org_none"), traces]
                .map(|response| {
                    let response = response.assert_error(404, "NOT_FOUND", "no such");
                    response.text.replace(response.header("x-request-id"), "")
                });
        assert_eq!([&missing, &project], [&foreign; 2]);
    }
}

#[test]
fn upstream_response_is_forwarded_without_origin_privileges() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let request_behavior =
        |behavior| client.get(&format!("/api/act/{behavior}")).bearer_auth(&token).send();
    let teapot = request_behavior("teapot").assert_status(418);
    assert_eq!((teapot.header("x-brew"), teapot.text.as_str()), ("green", "short and stout"));
    request_behavior("empty").assert_status(204);
    assert_eq!(
        request_behavior("accents").assert_status(200).headers["content-disposition"],
        "attachment; filename=café.txt"
    );
    let links = request_behavior("links").assert_status(200);
    assert_eq!(
        links.header("link"),
        format!("<{}/api/evals?page=2>; rel=next, <https://example.com/>; rel=help", client.origin)
    );
    assert_eq!(
        (links.header("content-location"), links.header("location")),
        (client.url("/api/act/a").as_str(), "")
    );
    let page = request_behavior("page").assert_status(200);
    assert_eq!(
        ["set-cookie", "clear-site-data", "content-security-policy"].map(|name| page.header(name)),
        ["", "", "sandbox; default-src 'none'"]
    );
    assert_eq!(
        request_behavior("inward").assert_status(302).header("location"),
        client.url("/api/evals?page=2")
    );
    assert_eq!(
        request_behavior("outward").assert_status(307).header("location"),
        "http://127.0.0.1:1/signed"
    );
}

#[test]
fn upstream_failure_returns_gateway_error_without_challenge() {
    let (server, client) = Deployment::start(
        &short_timeout_config()
            .replace("127.0.0.1:1/others", "localhost:1")
            .replace(r#"["org_000000000000000000000000"]"#, r#""any""#),
    );
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let get = |path| client.get(path).bearer_auth(&token).send();
    assert_eq!(
        get("/api/act/unauthorized")
            .assert_error(502, "BAD_GATEWAY", "secret")
            .header("www-authenticate"),
        ""
    );
    get("/api/act/garbage").assert_error(502, "BAD_GATEWAY", "an invalid response");
    get("/api/act/beyond").assert_error(502, "BAD_GATEWAY", "an invalid response");
    get("/others").assert_error(502, "BAD_GATEWAY", "an invalid response");
    get("/api/act/late").assert_error(504, "GATEWAY_TIMEOUT", "3 seconds");
    assert!(server.read_log().contains("check the secret of the door /api"));
    assert!(!server.read_log().contains(UPSTREAM_TOKEN) && !server.read_log().contains(&token));
}

#[test]
fn large_body_is_forwarded_intact_in_both_directions() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let body: String = (0..500_000).map(|number| format!("{number} ")).collect();
    let echo = client
        .post("/api/evals/search", "text/plain", body.clone())
        .bearer_auth(&token)
        .send()
        .assert_status(200);
    assert!(echo.get_string("/body") == body);
    assert_eq!(echo.header("content-length"), echo.text.len().to_string());
}

/// The upstream sends one event per second for 90 seconds.
#[test]
fn stream_is_unbuffered_and_aborts_after_revocation() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
    let response = HTTP_AGENT
        .run(client.get("/api/act/events").bearer_auth(&token).request.map(drop))
        .unwrap();
    let mut lines = BufReader::new(response.into_body().into_reader()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "data: tick");
    client.revoke_token(&token).assert_status(200);
    // Each event is two lines. The stream must end with an error, so that a client can detect the
    // truncation.
    let error_index =
        lines.position(|line| line.is_err()).expect("the stream ended as if it were complete");
    assert!(error_index / 2 < 60, "{} events came after the revocation", error_index / 2);
}
