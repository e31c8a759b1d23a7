//! Tests the identity assertion of `service_auth`.

use crate::property::check_property;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use doorward_policy::Timestamp;
use doorward_policy::assertion::{AssertionClaims, AssertionError, verify_assertion};
use doorward_policy::id::AuthorizationId;
use doorward_policy::jose::{PublicKey, SigningKey};
use p256::ecdsa::signature::{Signer, Verifier};
use p256::ecdsa::{self, Signature};
use proptest::prelude::*;
use serde_json::{Value, json};

const ISSUER: &str = "https://auth.example.com";
const NOW: Timestamp = Timestamp::from_seconds(1_000_000);

fn create_key(byte: u8) -> SigningKey {
    SigningKey::from_bytes(&[byte; 32]).unwrap()
}

fn create_claims(jti: &str) -> AssertionClaims {
    AssertionClaims::new(
        ISSUER,
        AuthorizationId::new("reg"),
        jti.into(),
        Timestamp::from_seconds(2_000_000),
        NOW,
    )
}

#[test]
fn assertion_expires_with_credential_or_after_thirty_minutes() {
    let key = create_key(1);
    check_property(60, (0..1u64 << 42, 0..3_600_000u64), |(now, remaining), outcomes| {
        let from_millis = Timestamp::from_millis;
        let claims = AssertionClaims::new(
            ISSUER,
            AuthorizationId::new("reg"),
            "id".into(),
            from_millis(now + remaining),
            from_millis(now),
        );
        let assertion = key.sign_assertion(&claims);
        let end = now + remaining.min(1_800_000);
        assert_eq!(
            verify_assertion(&assertion, [key.public_key()], ISSUER, from_millis(end)),
            Err(AssertionError::Expired)
        );
        // JWT times are whole seconds, so the lifetime can be up to one second shorter.
        assert_eq!(
            verify_assertion(&assertion, [key.public_key()], ISSUER, from_millis(end - 1000)),
            Ok(claims.clone())
        );
        assert_eq!(
            verify_assertion(&assertion, [key.public_key()], ISSUER, claims.expires_at()),
            Err(AssertionError::Expired)
        );
        outcomes.record_outcome(if remaining < 1_800_000 { "credential" } else { "lifetime" });
    })
    .assert_includes("credential lifetime");
}

#[test]
fn any_single_byte_edit_invalidates_assertion() {
    let key = create_key(1);
    check_property(1, ("[a-z]{1,9}", 0..128u8), |(jti, byte), outcomes| {
        let original = key.sign_assertion(&create_claims(&jti));
        let assert_rejected = |bytes: Vec<u8>| {
            let text = String::from_utf8(bytes).unwrap();
            let result = verify_assertion(&text, [key.public_key()], ISSUER, NOW);
            assert_eq!(result.is_ok(), text == original, "{text}");
            outcomes.record_outcome(result);
        };
        let bytes = original.as_bytes();
        for (index, old) in bytes.iter().enumerate() {
            let (head, tail) = (&bytes[..index], &bytes[index + 1..]);
            assert_rejected([head, tail].concat());
            assert_rejected([head, &[old ^ 1], tail].concat());
            assert_rejected([head, &[byte, *old], tail].concat());
        }
        // The last character has unused bits, and lenient decoders skip padding and whitespace.
        for last in 0..128 {
            assert_rejected([&bytes[..bytes.len() - 1], &[last]].concat());
            assert_rejected([bytes, &[last]].concat());
        }
        assert_rejected([bytes, b"=="].concat());
    })
    .assert_includes("Ok Malformed Signature");
}

#[test]
fn high_s_signature_is_rejected() {
    let key = create_key(1);
    let verifying_key = *ecdsa::SigningKey::from_slice(&[1; 32]).unwrap().verifying_key();
    check_property(16, any::<u32>(), |jti, _| {
        let original = key.sign_assertion(&create_claims(&jti.to_string()));
        let (message, signature) = original.rsplit_once('.').unwrap();
        let (r, s) =
            Signature::from_slice(&BASE64.decode(signature).unwrap()).unwrap().split_scalars();
        let high_s = Signature::from_scalars(r.to_bytes(), (-s).to_bytes()).unwrap();
        assert!(
            verifying_key.verify(message.as_bytes(), &high_s).is_ok(),
            "ECDSA itself should accept the high-S form"
        );
        let high_s = format!("{message}.{}", BASE64.encode(high_s.to_bytes()));
        assert!(verify_assertion(&original, [key.public_key()], ISSUER, NOW).is_ok());
        assert_eq!(
            verify_assertion(&high_s, [key.public_key()], ISSUER, NOW),
            Err(AssertionError::Signature)
        );
    });
}

#[test]
fn unknown_key_or_other_issuer_is_rejected() {
    let (old, new) = (create_key(1), create_key(2));
    let assertion = old.sign_assertion(&create_claims("id"));
    assert!(
        verify_assertion(&assertion, [new.public_key(), old.public_key()], ISSUER, NOW).is_ok()
    );
    assert_eq!(
        verify_assertion(&assertion, [new.public_key()], ISSUER, NOW),
        Err(AssertionError::Signature)
    );
    let other = String::from("https://other.example.com");
    for claims in [
        AssertionClaims { iss: other.clone(), ..create_claims("id") },
        AssertionClaims { aud: other, ..create_claims("id") },
    ] {
        assert_eq!(
            verify_assertion(&old.sign_assertion(&claims), [old.public_key()], ISSUER, NOW),
            Err(AssertionError::Issuer)
        );
    }
}

#[test]
fn modified_assertion_header_is_rejected() {
    let key = create_key(1);
    let original = key.sign_assertion(&create_claims("id"));
    let parts: Vec<&str> = original.split('.').collect();
    let header: Value = serde_json::from_slice(&BASE64.decode(parts[0]).unwrap()).unwrap();
    assert_eq!(
        (&header["alg"], &header["kid"]),
        (&json!("ES256"), &json!(key.public_key())["kid"])
    );
    let sign_message = |message: &str, byte| {
        let signature: Signature =
            ecdsa::SigningKey::from_slice(&[byte; 32]).unwrap().sign(message.as_bytes());
        format!("{message}.{}", BASE64.encode(signature.normalize_s().to_bytes()))
    };
    let mut forged = vec![sign_message(&parts[..2].join("."), 2)];
    for (field, value) in [("alg", "none"), ("alg", "HS256"), ("typ", "JWT"), ("kid", "other")] {
        let mut header = header.clone();
        header[field] = value.into();
        let message = format!("{}.{}", BASE64.encode(header.to_string()), parts[1]);
        forged.extend([format!("{message}."), sign_message(&message, 1)]);
    }
    for text in forged {
        assert_eq!(
            verify_assertion(&text, [key.public_key()], ISSUER, NOW),
            Err(AssertionError::Signature),
            "{text}"
        );
    }
}

#[test]
fn only_es256_jwk_is_accepted_as_assertion_key() {
    let key = create_key(1);
    let jwk = json!(key.public_key());
    let bare = json!({ "kty": "EC", "crv": "P-256", "x": jwk["x"], "y": jwk["y"] });
    for jwk in [&jwk, &bare] {
        let parsed: PublicKey = serde_json::from_value(jwk.clone()).unwrap();
        assert!(
            verify_assertion(&key.sign_assertion(&create_claims("id")), [&parsed], ISSUER, NOW)
                .is_ok()
        );
    }
    for (member, value) in [
        ("kty", "RSA"),
        ("crv", "P-384"),
        ("alg", "HS256"),
        ("use", "enc"),
        ("kid", "other"),
        ("x", "AA"),
        ("y", jwk["x"].as_str().unwrap()),
    ] {
        let mut invalid_jwk = jwk.clone();
        invalid_jwk[member] = value.into();
        assert!(serde_json::from_value::<PublicKey>(invalid_jwk).is_err(), "{member}");
    }
    assert_eq!(format!("{key:?}"), "SigningKey { .. }");
}

#[test]
fn assertion_over_4096_bytes_is_malformed() {
    let verify_with_length = |length: usize| {
        verify_assertion(&format!("a.b.{}", "c".repeat(length - 4)), [], ISSUER, NOW)
    };
    let expected = [AssertionError::Signature, AssertionError::Malformed];
    assert_eq!([4096, 4097].map(verify_with_length), expected.map(Err));
}
