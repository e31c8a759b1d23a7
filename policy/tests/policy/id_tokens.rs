//! Tests the signature verification and claim validation of ID tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use doorward_policy::Timestamp;
use doorward_policy::assertion::{AssertionError, verify_assertion};
use doorward_policy::id_token::{ExpectedClaims, IdToken, IdTokenError};
use doorward_policy::jose::{PublicKey, SigningKey};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{self, Signature};
use serde_json::{Value, json};

const EXPECTED: ExpectedClaims = ExpectedClaims {
    issuer: "https://sso.example",
    alternate_issuer: Some("sso.example"),
    client_id: "client",
    nonce: "nonce",
    now: Timestamp::from_seconds(1000),
};

/// Returns the fixture, which is also a JWK Set.
fn load_fixture() -> Value {
    serde_json::from_str(include_str!("id_tokens.json")).unwrap()
}

fn get_fixture_key(key_id: &str) -> Value {
    let keys = load_fixture()["keys"].take();
    keys.as_array().unwrap().iter().find(|key| key["kid"] == key_id).unwrap().clone()
}

fn get_fixture_token(algorithm: &str) -> String {
    load_fixture()["tokens"][algorithm].as_str().unwrap().into()
}

fn merge_members(mut object: Value, changes: &Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

fn create_jwk(seed: u8) -> Value {
    json!(SigningKey::from_bytes(&[seed; 32]).unwrap().public_key())
}

/// Signs with the key of `create_jwk(1)`.
fn sign_token(header: &Value, claims: &Value) -> String {
    let message = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature: Signature =
        ecdsa::SigningKey::from_slice(&[1; 32]).unwrap().sign(message.as_bytes());
    format!("{message}.{}", BASE64.encode(signature.to_bytes()))
}

fn is_verified(token: &str, key_set: &Value) -> bool {
    IdToken::parse(token).unwrap().verify_signature(key_set).is_some()
}

#[test]
fn each_algorithm_verifies_only_its_own_signature() {
    let fixture = load_fixture();
    let tokens = fixture["tokens"].as_object().unwrap();
    assert_eq!(tokens.len(), 11);
    for (algorithm, token) in tokens {
        let token = token.as_str().unwrap();
        assert!(is_verified(token, &fixture), "{algorithm}");
        let modified_payload = format!(".{}.", BASE64.encode("[]"));
        assert!(!is_verified(&token.replace(".e30.", &modified_payload), &fixture), "{algorithm}");
    }
}

#[test]
fn rsa_key_below_2048_bits_is_ignored() {
    let fixture = load_fixture();
    assert!(!is_verified(fixture["rsa_1024_token"].as_str().unwrap(), &fixture));
}

#[test]
fn key_must_match_id_type_curve_use_and_algorithm() {
    for (algorithm, key_id) in [
        ("RS256", "rsa"),
        ("ES256", "p256"),
        ("ES384", "p384"),
        ("ES512", "p521"),
        ("EdDSA", "ed25519"),
    ] {
        for (changes, expected) in [
            (json!({ "use": "sig", "alg": algorithm, "x5c": [] }), true),
            (json!({ "kid": "other" }), false),
            (json!({ "kid": null }), false),
            (json!({ "kty": "oct" }), false),
            (json!({ "use": "enc" }), false),
            (json!({ "alg": "PS256" }), false),
            (json!({ "crv": "secp256k1" }), key_id == "rsa"),
            (json!({ "n": "AAAA", "x": "AAAA" }), false),
            (json!({ "n": null, "x": null }), false),
        ] {
            let key_set = json!({ "keys": [merge_members(get_fixture_key(key_id), &changes)] });
            let actual = is_verified(&get_fixture_token(algorithm), &key_set);
            assert_eq!(actual, expected, "{algorithm} with {changes}");
        }
    }
}

#[test]
fn padding_and_leading_zeros_are_tolerated_in_provider_keys() {
    for (algorithm, key_id, member) in
        [("RS256", "rsa", "n"), ("ES256", "p256", "y"), ("ES512", "p521", "x")]
    {
        let mut key = get_fixture_key(key_id);
        let bytes = BASE64.decode(key[member].as_str().unwrap()).unwrap();
        // The fixture's P-521 `x` starts with a zero byte.
        let trimmed = bytes.strip_prefix(&[0]).unwrap_or(&bytes);
        for text in [
            BASE64.encode(&bytes) + "=",
            BASE64.encode([&[0], &bytes[..]].concat()),
            BASE64.encode(trimmed),
        ] {
            key[member] = text.into();
            assert!(is_verified(&get_fixture_token(algorithm), &json!({ "keys": [key] })), "{key}");
        }
    }
}

#[test]
fn token_without_kid_is_tried_against_eight_usable_keys() {
    let token = sign_token(&json!({ "alg": "ES256" }), &json!({}));
    for (other_key_count, expected) in [(7, true), (8, false)] {
        let mut keys = vec![json!("not a key"), get_fixture_key("rsa")];
        keys.extend(vec![create_jwk(2); other_key_count]);
        keys.push(create_jwk(1));
        assert_eq!(is_verified(&token, &json!({ "keys": keys })), expected, "{other_key_count}");
    }
}

/// Providers do not normalize `s`, so half of their signatures have a high one.
#[test]
fn both_signs_of_s_are_accepted_in_id_tokens() {
    let token = get_fixture_token("ES256");
    let (message, signature) = token.rsplit_once('.').unwrap();
    let (r, s) = Signature::from_slice(&BASE64.decode(signature).unwrap()).unwrap().split_scalars();
    let negated = Signature::from_scalars(r.to_bytes(), (-s).to_bytes()).unwrap();
    for token in [format!("{message}.{}", BASE64.encode(negated.to_bytes())), token.clone()] {
        assert!(is_verified(&token, &load_fixture()), "{token}");
    }
}

#[test]
fn malformed_token_or_unsupported_header_is_rejected() {
    let sign_header = |header| sign_token(&header, &json!({}));
    let valid = sign_header(json!({ "alg": "ES256" }));
    for (token, expected) in [
        (String::new(), IdTokenError::Malformed),
        ("e30.e30".into(), IdTokenError::Malformed),
        (format!("{valid}=="), IdTokenError::Malformed),
        (format!("{valid}.e30"), IdTokenError::Malformed),
        (valid.replace(".e30.", ".AAAA."), IdTokenError::Malformed),
        (sign_header(json!({ "alg": "ES256", "crit": ["b64"] })), IdTokenError::CriticalHeader),
        (sign_header(json!({})), IdTokenError::UnsupportedAlgorithm),
        (sign_header(json!({ "alg": "none" })), IdTokenError::UnsupportedAlgorithm),
        (sign_header(json!({ "alg": "HS256" })), IdTokenError::UnsupportedAlgorithm),
    ] {
        assert_eq!(IdToken::parse(&token).err(), Some(expected), "{token}");
    }
}

#[test]
fn claims_must_match_issuer_client_nonce_and_time() {
    use IdTokenError::*;
    let valid = json!({
        "iss": EXPECTED.issuer, "aud": "client", "nonce": "nonce", "exp": 2000, "sub": "7",
    });
    for (changes, expected) in [
        (json!({}), None),
        (json!({ "iss": "sso.example" }), None),
        (json!({ "iss": "https://sso.example/" }), Some(WrongIssuer)),
        (json!({ "iss": null }), Some(WrongIssuer)),
        (json!({ "aud": ["client"] }), None),
        (json!({ "aud": "other" }), Some(WrongAudience)),
        (json!({ "aud": null }), Some(WrongAudience)),
        (json!({ "aud": ["other", "client"], "azp": "client" }), None),
        (json!({ "aud": ["other", "client"] }), Some(WrongAuthorizedParty)),
        (json!({ "azp": "other" }), Some(WrongAuthorizedParty)),
        (json!({ "nonce": "other" }), Some(WrongNonce)),
        (json!({ "nonce": null }), Some(WrongNonce)),
        (json!({ "exp": 940.5 }), None),
        (json!({ "exp": 940 }), Some(Expired)),
        (json!({ "exp": "2000" }), Some(Expired)),
        (json!({ "nbf": 1060 }), None),
        (json!({ "nbf": 1061 }), Some(NotYetValid)),
        (json!({ "sub": "a".repeat(255) }), None),
        (json!({ "sub": "a".repeat(256) }), Some(InvalidSubject)),
        (json!({ "sub": "" }), Some(InvalidSubject)),
        (json!({ "sub": 7 }), Some(InvalidSubject)),
    ] {
        let claims = merge_members(valid.clone(), &changes);
        let token = sign_token(&json!({ "alg": "ES256" }), &claims);
        let key_set = json!({ "keys": [create_jwk(1)] });
        let signed = IdToken::parse(&token).unwrap().verify_signature(&key_set).unwrap();
        assert_eq!(
            signed.validate_claims(&EXPECTED),
            expected.map_or(Ok(claims), Err),
            "{changes}"
        );
    }
}

#[test]
fn id_token_algorithms_and_encodings_do_not_apply_to_assertions() {
    let parse_key = |jwk: Value, changes: Value| {
        let jwk = merge_members(merge_members(jwk, &json!({ "kid": null })), &changes);
        serde_json::from_value::<PublicKey>(jwk)
    };
    for key_id in ["rsa", "p384", "p521", "ed25519"] {
        assert!(parse_key(get_fixture_key(key_id), json!({})).is_err(), "{key_id}");
    }
    let jwk = get_fixture_key("p256");
    for member in ["x", "y"] {
        let bytes = BASE64.decode(jwk[member].as_str().unwrap()).unwrap();
        for text in [BASE64.encode(&bytes) + "=", BASE64.encode([&[0], &bytes[..]].concat())] {
            assert!(parse_key(jwk.clone(), json!({ member: text })).is_err(), "{member} = {text}");
        }
    }
    let key = parse_key(jwk, json!({})).unwrap();
    for (algorithm, token) in load_fixture()["tokens"].as_object().unwrap() {
        let result = verify_assertion(token.as_str().unwrap(), [&key], "", EXPECTED.now);
        assert_eq!(result, Err(AssertionError::Signature), "{algorithm}");
    }
}
