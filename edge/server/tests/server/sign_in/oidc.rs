//! Tests sign-in with OpenID Connect: discovery, ID tokens and verified addresses.

use super::harness::{ADA_EMAIL, GOOGLE_ISSUER, OIDC_ISSUER, SignInHarness, merge_json};
use super::keys::TestSigningKey;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use doorward_server::Host;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use std::time::Duration;

const INVALID_SIGNATURE_MESSAGE: &str = "no signature by a key";

fn create_harness_with_claims(claims: Value) -> SignInHarness {
    SignInHarness::with_providers(|providers| providers.claims = claims)
}

fn create_harness_with_key(key: TestSigningKey) -> SignInHarness {
    SignInHarness::with_providers(|providers| {
        (providers.published_keys, providers.signing_key) = (vec![key.to_jwk()], key)
    })
}

#[test]
fn id_token_with_invalid_claim_is_rejected() {
    let now = SignInHarness::new().host.now().as_seconds();
    for (claims, expected_log_text) in [
        (json!({ "iss": "https://sso.example/other" }), "wrong iss"),
        (json!({ "iss": "sso.example/realm" }), "wrong iss"),
        (json!({ "iss": null }), "wrong iss"),
        (json!({ "aud": "them" }), "wrong aud"),
        (json!({ "aud": [] }), "wrong aud"),
        (json!({ "aud": null }), "wrong aud"),
        (json!({ "aud": ["us", "them"] }), "wrong azp"),
        (json!({ "azp": "them" }), "wrong azp"),
        (json!({ "nonce": "another" }), "wrong nonce"),
        (json!({ "nonce": null }), "wrong nonce"),
        (json!({ "exp": now - 60 }), "exp"),
        (json!({ "exp": null }), "exp"),
        (json!({ "nbf": now + 61 }), "nbf"),
        (json!({ "sub": "" }), "sub"),
        (json!({ "sub": 7 }), "sub"),
        (json!({ "sub": "7".repeat(256) }), "sub"),
    ] {
        for provider in ["google", "oidc"] {
            create_harness_with_claims(claims.clone())
                .assert_bad_gateway(provider, expected_log_text);
        }
    }
}

#[test]
fn id_token_claim_variants_of_real_providers_are_accepted() {
    let now = SignInHarness::new().host.now().as_seconds();
    for claims in [
        json!({ "aud": ["us"] }),
        json!({ "aud": ["them", "us"], "azp": "us" }),
        json!({ "exp": now as f64 - 59.5, "nbf": now + 60 }),
        json!({ "email_verified": "true", "name": null }),
    ] {
        create_harness_with_claims(claims).sign_in("oidc").assert_status(303);
    }
    create_harness_with_claims(json!({ "iss": "accounts.google.com" }))
        .sign_in("google")
        .assert_status(303);
}

#[test]
fn id_token_requires_signature_by_published_key() {
    for key in [|| TestSigningKey::p256(1), TestSigningKey::rsa_2048] {
        create_harness_with_key(key()).sign_in("oidc").assert_status(303);
        let invalid_signers: [fn(&str) -> Vec<u8>; 4] = [
            |_| Vec::new(),
            |_| vec![0; 64],
            |message| TestSigningKey::p256(2).sign_message(message),
            |message| TestSigningKey::rsa_2048().sign_message(&format!("{message}.")),
        ];
        for invalid_signer in invalid_signers {
            let harness = create_harness_with_key(key());
            harness.providers.borrow_mut().signature_override = Some(invalid_signer);
            harness.assert_bad_gateway("oidc", INVALID_SIGNATURE_MESSAGE);
        }
    }
    create_harness_with_key(TestSigningKey::rsa_1024())
        .assert_bad_gateway("oidc", INVALID_SIGNATURE_MESSAGE);
}

#[test]
fn weak_algorithm_or_embedded_jwk_is_rejected() {
    SignInHarness::with_providers(|providers| {
        providers.header = json!({ "alg": "none" });
        providers.signature_override = Some(|_| Vec::new());
    })
    .assert_bad_gateway("oidc", "unsupported alg");
    SignInHarness::with_providers(|providers| {
        providers.header = json!({ "alg": "HS256" });
        providers.signature_override = Some(|message| {
            let mac = Hmac::<Sha256>::new_from_slice(super::harness::CLIENT_SECRET.as_bytes());
            mac.unwrap().chain_update(message).finalize().into_bytes().to_vec()
        });
    })
    .assert_bad_gateway("oidc", "unsupported alg");
    for (header, expected_log_text) in [
        (json!({ "alg": "RS256" }), INVALID_SIGNATURE_MESSAGE),
        (json!({ "crit": ["b64"] }), "critical"),
    ] {
        SignInHarness::with_providers(|providers| providers.header = header)
            .assert_bad_gateway("oidc", expected_log_text);
    }
    SignInHarness::with_providers(|providers| {
        providers.signing_key = TestSigningKey::p256(2);
        providers.header = json!({ "jwk": providers.signing_key.to_jwk(), "kid": null });
    })
    .assert_bad_gateway("oidc", INVALID_SIGNATURE_MESSAGE);
}

#[test]
fn unusable_jwk_is_skipped_without_hiding_valid_key() {
    let key = TestSigningKey::rsa_2048();
    let unusable_keys = [
        json!({ "use": "enc" }),
        json!({ "alg": "PS256" }),
        json!({ "kty": "OKP" }),
        json!({ "n": "" }),
        json!({ "n": "AAAA" }),
        json!({ "e": "AQ" }),
        json!({ "e": key.to_jwk()["n"] }),
    ]
    .map(|change| merge_json(key.to_jwk(), &change));
    let harness = SignInHarness::with_providers(|providers| {
        (providers.published_keys, providers.signing_key) = (unusable_keys.into(), key)
    });
    harness.providers.borrow_mut().header = json!({ "kid": null });
    harness.assert_bad_gateway("oidc", INVALID_SIGNATURE_MESSAGE);
    harness.providers.borrow_mut().published_keys.push(TestSigningKey::rsa_2048().to_jwk());
    harness.sign_in("oidc").assert_status(303);
}

#[test]
fn jwks_cache_refreshes_on_new_key_and_expires_hourly() {
    let harness = SignInHarness::new();
    let fetches_after_sign_in = || {
        harness.sign_in("oidc").assert_status(303);
        [harness.count_fetches("openid-configuration"), harness.count_fetches("/keys")]
    };
    assert_eq!([(); 2].map(|()| fetches_after_sign_in()), [[1, 1]; 2]);
    harness.providers.borrow_mut().signing_key = TestSigningKey::p256(2);
    harness.providers.borrow_mut().published_keys.push(TestSigningKey::p256(2).to_jwk());
    assert_eq!([(); 2].map(|()| fetches_after_sign_in()), [[1, 2]; 2]);

    harness.providers.borrow_mut().published_keys.pop();
    harness.host.advance_clock(Duration::from_hours(1));
    harness.cookies.take();
    harness.assert_bad_gateway("oidc", INVALID_SIGNATURE_MESSAGE);
}

#[test]
fn address_without_email_verified_is_denied() {
    for verified in [json!(false), json!("false"), json!(1), Value::Null] {
        for provider in ["google", "oidc"] {
            create_harness_with_claims(json!({ "email_verified": verified }))
                .assert_sign_in_denied(provider);
        }
    }
}

#[test]
fn google_address_requires_gmail_or_hosted_domain() {
    let gmail = create_harness_with_claims(json!({ "email": "ada@gmail.com", "hd": null }));
    assert_eq!(gmail.sign_in_and_get_user("google")["email"], "ada@gmail.com");
    let external_domain = create_harness_with_claims(json!({ "hd": null }));
    external_domain.assert_sign_in_denied("google");
    external_domain.deploy(&[("DOORWARD_OIDC_ISSUER", GOOGLE_ISSUER)]);
    external_domain.assert_sign_in_denied("oidc");
    external_domain.deploy(&[]);
    external_domain.sign_in("oidc").assert_status(303);
}

#[test]
fn userinfo_address_requires_own_verification_and_same_subject() {
    let create_harness = |claims: Value, userinfo: Value| {
        SignInHarness::with_providers(|providers| {
            (providers.claims, providers.userinfo) = (claims, userinfo)
        })
    };
    let grace = json!({ "email": "grace@example.com", "email_verified": true });
    for partial_claims in [json!({ "email": null }), json!({ "email_verified": null })] {
        let user =
            create_harness(partial_claims.clone(), grace.clone()).sign_in_and_get_user("oidc");
        assert_eq!([&user["email"], &user["name"]], ["grace@example.com", "Ada"]);
        create_harness(partial_claims.clone(), json!({ "email": ADA_EMAIL }))
            .assert_sign_in_denied("oidc");
        create_harness(partial_claims.clone(), json!({ "email_verified": true }))
            .assert_sign_in_denied("oidc");
        create_harness(partial_claims, merge_json(grace.clone(), &json!({ "sub": "8" })))
            .assert_bad_gateway("oidc", "another subject");
    }
    let complete = create_harness(json!({}), grace);
    assert_eq!(
        (
            complete.sign_in_and_get_user("oidc")["email"].as_str(),
            complete.count_fetches("userinfo")
        ),
        (Some(ADA_EMAIL), 0)
    );
}

#[test]
fn discovery_requires_matching_issuer_and_secure_endpoints() {
    for (change, expected_log_text) in [
        (json!({ "issuer": "https://other.example" }), "issuer is https://other.example"),
        (json!({ "token_endpoint": "http://sso.example/token" }), "must use HTTPS"),
        (json!({ "authorization_endpoint": "javascript:alert(1)" }), "absolute URL"),
        (json!({ "userinfo_endpoint": "http://127.0.0.1:1/userinfo" }), "on loopback"),
        (json!({ "jwks_uri": null }), "jwks_uri"),
    ] {
        let harness = SignInHarness::with_providers(|providers| providers.discovery = change);
        harness.assert_sign_in_error(
            harness.post_sign_in_form("oidc", "/"),
            502,
            "cannot accept",
            expected_log_text,
        );
        assert!(harness.host.cache.borrow().is_empty());
    }
}

#[test]
fn accounts_are_keyed_on_normalized_issuer() {
    let issuer_with_slash = format!("{OIDC_ISSUER}/");
    let harness = SignInHarness::with_providers(|providers| {
        (providers.discovery, providers.claims) =
            (json!({ "issuer": issuer_with_slash }), json!({ "iss": issuer_with_slash }));
    });
    let get_user_id = |issuer: &str| {
        harness.deploy(&[("DOORWARD_OIDC_ISSUER", issuer)]);
        harness.sign_in_and_get_user("oidc")["id"].clone()
    };
    let id = get_user_id(OIDC_ISSUER);
    assert_eq!(get_user_id(&issuer_with_slash), id);
    assert_eq!(get_user_id("https://SSO.example:443/realm/.well-known/openid-configuration"), id);
    harness.providers.borrow_mut().discovery = json!({});
    harness.providers.borrow_mut().claims = json!({});
    assert_ne!(get_user_id("https://sso.example/other"), id);
}

#[test]
fn client_secret_uses_one_advertised_auth_method() {
    let basic = format!("Basic {}", STANDARD.encode("us:hunter2%3A+%2B%26"));
    for (methods, in_form) in [
        (Value::Null, false),
        (json!(["client_secret_post", "client_secret_basic"]), false),
        (json!(["private_key_jwt", "client_secret_post"]), true),
    ] {
        let discovery = json!({ "token_endpoint_auth_methods_supported": methods });
        let harness = SignInHarness::with_providers(|providers| providers.discovery = discovery);
        harness.sign_in("oidc").assert_status(303);
        let request = harness.providers.borrow_mut().token_requests.remove(0);
        let form = str::from_utf8(request.body()).unwrap();
        assert_eq!(form.contains("&client_id=us&client_secret=hunter2%3A+%2B%26"), in_form);
        let header = request.headers().get("authorization").map(|value| value.to_str().unwrap());
        assert_eq!(header, (!in_form).then_some(basic.as_str()));
    }
}

#[test]
fn repeated_sign_in_prompts_for_account_selection() {
    let account_selection = json!({ "prompt_values_supported": ["login", "select_account"] });
    for (discovery, expected_prompt) in
        [(json!({}), "login"), (account_selection, "select_account")]
    {
        let harness = SignInHarness::with_providers(|providers| providers.discovery = discovery);
        let get_prompt =
            |provider| harness.post_sign_in_form(provider, "/").get_redirect_parameter("prompt");
        assert_eq!(get_prompt("oidc"), None);
        harness.sign_in("oidc").assert_status(303);
        assert_eq!(
            ["github", "google", "oidc"].map(|provider| get_prompt(provider).unwrap()),
            ["select_account", "select_account", expected_prompt]
        );
    }
}

#[test]
fn xms_edov_verifies_address_only_for_entra() {
    const ENTRA: &str = "https://login.microsoftonline.com/a-tenant/v2.0";
    for (issuer, edov, status) in [
        (ENTRA, json!(true), 303),
        (ENTRA, json!(false), 403),
        (ENTRA, Value::Null, 403),
        (OIDC_ISSUER, json!(true), 403),
    ] {
        let harness =
            create_harness_with_claims(json!({ "email_verified": null, "xms_edov": edov }));
        harness.deploy(&[("DOORWARD_OIDC_ISSUER", issuer)]);
        harness.sign_in("oidc").assert_status(status);
    }
}

#[test]
fn xms_edov_is_read_in_every_encoding_at_every_entra_host() {
    let sign_in = |host: &str, xms_edov: Value| {
        let harness =
            create_harness_with_claims(json!({ "email_verified": null, "xms_edov": xms_edov }));
        harness.deploy(&[("DOORWARD_OIDC_ISSUER", &format!("https://{host}/a-tenant/v2.0"))]);
        harness.sign_in("oidc").status
    };
    let host = "login.microsoftonline.com";
    assert_eq!(
        [json!("1"), json!(1), json!("true"), json!("True")].map(|claim| sign_in(host, claim)),
        [303; 4]
    );
    assert_eq!(
        [json!("0"), json!(0), json!("False"), json!(""), json!(2)]
            .map(|claim| sign_in(host, claim)),
        [403; 5]
    );
    for (host, expected_status) in [
        ("login.microsoftonline.us", 303),
        ("login.partner.microsoftonline.cn", 303),
        ("sts.windows.net", 303),
        ("a-tenant.ciamlogin.com", 303),
        ("login.microsoftonline.com.example", 403),
        ("notciamlogin.com", 403),
    ] {
        assert_eq!(sign_in(host, json!("1")), expected_status, "{host}");
    }
}

#[test]
fn unverified_address_signs_in_only_at_a_trusted_domain_of_the_oidc_issuer() {
    for email_verified in [json!(false), Value::Null] {
        for (domains, provider, expected_status) in [
            ("", "oidc", 403),
            ("example.org, @Example.COM", "oidc", 303),
            ("com sub.example.com", "oidc", 403),
            ("example.com", "google", 403),
        ] {
            let harness = create_harness_with_claims(json!({ "email_verified": email_verified }));
            harness.deploy(&[("DOORWARD_OIDC_TRUSTED_DOMAINS", domains)]);
            assert_eq!(harness.sign_in(provider).status, expected_status, "{domains}");
        }
    }
    let harness = create_harness_with_claims(json!({ "email": null, "email_verified": null }));
    harness.providers.borrow_mut().userinfo =
        json!({ "email": ADA_EMAIL, "email_verified": false });
    harness.deploy(&[("DOORWARD_OIDC_TRUSTED_DOMAINS", "example.com")]);
    assert_eq!(harness.sign_in_and_get_user("oidc")["email"], ADA_EMAIL);
}

#[test]
fn es512_key_without_its_leading_zero_bytes_verifies() {
    // A P-521 coordinate has 521 bits in 66 bytes, so half of all start with a zero byte.
    let key = (1..)
        .map(TestSigningKey::p521)
        .find(|key| key.to_jwk()["x"].as_str().unwrap().starts_with("AA"))
        .unwrap();
    let coordinate = URL_SAFE_NO_PAD.decode(key.to_jwk()["x"].as_str().unwrap()).unwrap();
    let jwk = merge_json(key.to_jwk(), &json!({ "x": URL_SAFE_NO_PAD.encode(&coordinate[1..]) }));
    let harness = SignInHarness::with_providers(|providers| {
        (providers.published_keys, providers.signing_key) = (vec![jwk], key)
    });
    harness.sign_in("oidc").assert_status(303);
}

#[test]
fn token_without_kid_finds_its_key_after_eight_keys_of_another_type() {
    SignInHarness::with_providers(|providers| {
        providers.header = json!({ "kid": null });
        providers.published_keys.splice(0..0, vec![TestSigningKey::rsa_2048().to_jwk(); 8]);
    })
    .sign_in("oidc")
    .assert_status(303);
}
