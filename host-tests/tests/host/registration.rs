//! Tests of dynamic client registration (RFC 7591), with metadata as real clients send it.

use crate::deployment::Deployment;
use host_tests::CALLBACK;
use serde_json::json;

#[test]
fn registration_returns_the_effective_metadata() {
    let (_server, client) = Deployment::get_shared();
    for method in ["none", "client_secret_post", "client_secret_basic"] {
        let metadata = json!({
            "client_name": "  Example\tclient ",
            "redirect_uris": ["cursor://anysphere.cursor-mcp/oauth/callback", "https://example.com/cb", "vscode://x/cb", CALLBACK],
            "grant_types": ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
            "logo_uri": null,
            "scope": "openid",
        });
        let request =
            client.post("/oauth/register", "application/json; charset=utf-8", metadata.to_string());
        let mut registered = request.send().assert_status(201).json();
        let fields = registered.as_object_mut().unwrap();
        assert!(
            fields.remove("client_id").unwrap().is_string()
                && fields.remove("client_id_issued_at").unwrap().is_u64()
        );
        let expected = json!({
            "client_name": "Example client",
            "redirect_uris": ["https://example.com/cb", "vscode://x/cb", CALLBACK],
            "grant_types": ["authorization_code"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        assert_eq!(registered, expected);
    }
}

#[test]
fn unsafe_or_unusable_redirect_uri_returns_400() {
    let (_server, client) = Deployment::get_shared();
    for (uris, expected) in [
        (json!(["cursor://anysphere.cursor-mcp/oauth/callback"]), "agents.redirect_schemes"),
        (json!([CALLBACK, "https://user:pass@example.com/cb"]), "password"),
        (json!([CALLBACK, "https://example.com/cb#part"]), "fragment"),
        (json!([CALLBACK, "javascript:alert(1)"]), "HTTPS"),
        (json!(["data:text/html,hello"]), "HTTPS"),
        (json!(["http://example.com/cb"]), "HTTPS"),
        (json!(["http://localhost.example.com/cb"]), "HTTPS"),
        (json!(["https://*.example.com/cb"]), "wildcard"),
        (json!(["/cb"]), "absolute"),
        (json!([]), "redirect_uris"),
        (json!(null), "redirect_uris"),
        (json!(vec![CALLBACK; 21]), "1 to 20"),
    ] {
        client.post_json("/oauth/register", json!({ "redirect_uris": uris })).send().assert_error(
            400,
            "invalid_redirect_uri",
            expected,
        );
    }
}

#[test]
fn unsupported_client_metadata_returns_400() {
    let (_server, client) = Deployment::get_shared();
    for (field, value) in [
        ("grant_types", json!(["client_credentials"])),
        ("response_types", json!(["token"])),
        ("client_name", json!("a".repeat(121))),
    ] {
        let request = client
            .post_json("/oauth/register", json!({ "redirect_uris": [CALLBACK], field: value }));
        request.send().assert_error(400, "invalid_client_metadata", field);
    }
}
