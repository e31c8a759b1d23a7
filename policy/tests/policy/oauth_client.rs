//! Tests the validation of another authorization server's metadata and responses.

use doorward_policy::oauth_client::ClientAuthMethod::{EncodedBasic, Post, RawBasic};
use doorward_policy::oauth_client::{
    MetadataError, ResponseIssuerError, ServerMetadata, normalize_issuer,
};
use doorward_policy::origin::UrlError;
use serde_json::{Value, json};

const ISSUER: &str = "https://sso.example/realm";

fn parse_metadata(issuer: &str, overrides: Value) -> Result<ServerMetadata, MetadataError> {
    let mut document = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize?tenant=1"),
        "token_endpoint": format!("{issuer}/token"),
        "jwks_uri": format!("{issuer}/keys"),
    });
    document.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    ServerMetadata::parse(&document, issuer)
}

#[test]
fn issuer_variants_normalize_to_one_value() {
    for (text, expected) in [
        ("https://SSO.example:443/realm/", Ok(ISSUER)),
        ("https://sso.example/realm/.well-known/openid-configuration", Ok(ISSUER)),
        ("http://sso.example", Err(UrlError::Insecure)),
        ("mailto:a@sso.example", Err(UrlError::Malformed)),
        ("https://a@sso.example", Err(UrlError::Credentials)),
        ("https://:b@sso.example", Err(UrlError::Credentials)),
        ("https://sso.example?a", Err(UrlError::Query)),
        ("https://sso.example#a", Err(UrlError::Fragment)),
    ] {
        assert_eq!(normalize_issuer(text), expected.map(String::from), "{text}");
    }
}

#[test]
fn metadata_requires_matching_issuer_and_secure_endpoints() {
    let get_error = |overrides| parse_metadata(ISSUER, overrides).err();
    assert_eq!(get_error(json!({ "issuer": format!("{ISSUER}/") })), None);
    assert_eq!(
        get_error(json!({ "issuer": "https://sso.example" })),
        Some(MetadataError::WrongIssuer("https://sso.example".into(), ISSUER.into()))
    );
    assert!(matches!(get_error(json!({ "jwks_uri": 1 })), Some(MetadataError::Malformed(_))));
    let (insecure_url, loopback_url) = ("http://sso.example/a", "http://127.0.0.1/a");
    for member in ["authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"] {
        assert_eq!(
            get_error(json!({ member: insecure_url })),
            Some(MetadataError::InsecureUrl(insecure_url.into(), UrlError::Insecure))
        );
        assert_eq!(
            get_error(json!({ member: loopback_url })),
            Some(MetadataError::LoopbackEndpoint(loopback_url.into()))
        );
    }
    assert!(parse_metadata("http://127.0.0.1:1", json!({})).is_ok());
}

#[test]
fn unlisted_scopes_are_allowed_but_unlisted_prompts_are_not() {
    for (listed, expected) in
        [(Value::Null, [true, false]), (json!(["a", "b"]), [true; 2]), (json!(["b"]), [false; 2])]
    {
        let overrides = json!({ "scopes_supported": listed, "prompt_values_supported": listed });
        let metadata = parse_metadata(ISSUER, overrides).unwrap();
        assert_eq!([metadata.allows_scope("a"), metadata.supports_prompt("a")], expected);
    }
}

#[test]
fn response_iss_must_match_and_is_required_if_declared() {
    let mismatch = || Err(ResponseIssuerError::Mismatch("other".into(), ISSUER.into()));
    for (is_declared, iss, is_error_response, expected) in [
        (true, Some(ISSUER), false, Ok(())),
        (false, Some("other"), false, mismatch()),
        (false, Some("other"), true, mismatch()),
        (false, None, false, Ok(())),
        (true, None, false, Err(ResponseIssuerError::Missing)),
        (true, None, true, Ok(())),
    ] {
        let overrides = json!({ "authorization_response_iss_parameter_supported": is_declared });
        let metadata = parse_metadata(ISSUER, overrides).unwrap();
        assert_eq!(metadata.check_response_issuer(iss, is_error_response), expected);
    }
}

#[test]
fn auth_methods_follow_metadata_and_default_to_basic() {
    let both = json!(["client_secret_post", "client_secret_basic"]);
    for (advertised, has_reserved_characters, expected) in [
        (Value::Null, false, &[EncodedBasic][..]),
        (json!(["private_key_jwt"]), true, &[EncodedBasic, RawBasic]),
        (json!(["client_secret_post"]), true, &[Post]),
        (both.clone(), false, &[EncodedBasic, Post]),
        (both, true, &[EncodedBasic, RawBasic, Post]),
    ] {
        let overrides = json!({ "token_endpoint_auth_methods_supported": advertised });
        let metadata = parse_metadata(ISSUER, overrides).unwrap();
        assert_eq!(metadata.list_auth_methods(has_reserved_characters), expected);
    }
    assert_eq!(
        json!([EncodedBasic, RawBasic, Post]),
        json!(["encoded_basic", "raw_basic", "post"])
    );
}
