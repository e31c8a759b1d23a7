//! Tests of token introspection (RFC 7662).

use crate::deployment::{Deployment, RESOURCE_SECRET};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use host_tests::{Browser, Flow};
use serde_json::json;
use url::form_urlencoded::byte_serialize;

const PATH: &str = "/oauth/introspect";
const RESOURCE: &str = "https://api.example.com";

#[test]
fn introspection_requires_a_listed_resource_secret() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "admin:keys eval:read");
    let request = client.post_form(PATH, &[("token", &token)]);
    let basic = |password: &str| {
        request.clone().header(
            "authorization",
            &format!("Basic {}", STANDARD.encode(format!("{RESOURCE}:{password}"))),
        )
    };
    let encoded = String::from_iter(byte_serialize(RESOURCE_SECRET.as_bytes()));
    for request in [
        basic(RESOURCE_SECRET),
        basic(&encoded),
        request.clone().bearer_auth(RESOURCE_SECRET),
        request.clone().with_fields(&[("client_secret", RESOURCE_SECRET)]),
    ] {
        assert_eq!(request.send().assert_status(200).json()["active"], true);
    }
    for request in [basic(""), basic("wrong"), request.clone().bearer_auth(&token), request.clone()]
    {
        request.send().assert_error(401, "invalid_client", "[resources]");
    }
    request.with_fields(&[("token", "")]).bearer_auth(RESOURCE_SECRET).send().assert_error(
        400,
        "invalid_request",
        "token",
    );
}

#[test]
fn introspection_applies_effective_scopes_audience_and_project() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let introspect = |token: &str, project| {
        client
            .post_form(PATH, &[("token", token), ("project", project)])
            .bearer_auth(RESOURCE_SECRET)
            .send()
            .assert_status(200)
            .json()
    };
    let obtain_token_for = |resource: &str| {
        Flow::Code
            .start(&owner, "")
            .with_parameters(&[("resource", resource)])
            .approve(&owner, &[])
            .redeem()
            .get_token()
    };
    let key = Flow::Handoff.obtain_token(&owner, "eval:write");
    let (me, mut actual) = (client.get_me(&key).json(), introspect(&key, "default"));
    assert!(actual["exp"].take().is_u64());
    let expected = json!({
        "active": true, "scope": "eval:read", "token_type": "Bearer", "iss": client.origin, "aud": RESOURCE, "exp": null,
        "sub": me["user"]["id"], "username": owner.email, "organization": me["organization"]["id"], "project": "default",
        "credential": me["credential"]["id"], "kind": "api_key",
    });
    assert_eq!(actual, expected);
    assert_eq!(introspect(&obtain_token_for(RESOURCE), "")["active"], true);
    assert_eq!(introspect(&key, "other"), json!({ "active": false }));
    client.revoke_token(&key).assert_status(200);
    for token in
        [obtain_token_for(""), obtain_token_for(&client.url("/api/mcp")), key, "junk".into()]
    {
        assert_eq!(introspect(&token, ""), json!({ "active": false }));
    }
}
