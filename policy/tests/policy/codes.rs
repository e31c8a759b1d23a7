//! Tests authorization codes and PKCE.

use crate::property::check_property;
use doorward_policy::Timestamp;
use doorward_policy::authorization_code::{
    AuthorizationCode, CodeBinding, CodeRedemptionRequest, RedeemCodeError,
};
use doorward_policy::id::{AttemptId, ClientId};
use doorward_policy::pkce::{Challenge, PkceError};
use doorward_policy::resource::Resource;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

// RFC 7636 appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const EXPIRY_MILLIS: u64 = 300_000;

#[test]
fn code_is_single_use_and_survives_invalid_requests() {
    let mismatches = prop::array::uniform4(prop::bool::weighted(0.2));
    let wait = select(&[0, 0, 0, 0, 1, EXPIRY_MILLIS / 2, EXPIRY_MILLIS - 1][..]);
    check_property(
        600,
        vec((mismatches, any::<bool>(), 0..6u8, wait), 1..10),
        |requests, outcomes| {
            let binding = CodeBinding {
                client: ClientId::new("one"),
                redirect_uri: "http://127.0.0.1:1/".into(),
                resource: Resource::Api,
                challenge: Challenge::parse(Some(CHALLENGE), Some("S256")).unwrap(),
            };
            // A replay revokes a token, so only a request with the correct verifier may report one.
            let mut code = AuthorizationCode::new(binding, "payload", Timestamp::default());
            assert_eq!(code.expires_at().as_millis(), EXPIRY_MILLIS);
            let (mut millis, mut redeemed_by) = (0, None);
            for ([client, verifier, redirect, resource], names_resource, attempt, wait) in requests
            {
                millis += wait;
                let request = CodeRedemptionRequest {
                    client: ClientId::new(if client { "two" } else { "one" }),
                    redirect_uri: format!("http://127.0.0.1:{}/", if redirect { 2 } else { 1 }),
                    resource: if resource {
                        Some(Resource::Origin)
                    } else {
                        names_resource.then_some(Resource::Api)
                    },
                    challenge: Challenge::from_verifier(if verifier {
                        CHALLENGE
                    } else {
                        VERIFIER
                    })
                    .unwrap(),
                };
                let error_conditions = [
                    (client, RedeemCodeError::WrongClient),
                    (verifier, RedeemCodeError::WrongVerifier),
                    (redeemed_by.is_some(), RedeemCodeError::Replayed),
                    (millis >= EXPIRY_MILLIS, RedeemCodeError::Expired),
                    (redirect, RedeemCodeError::WrongRedirect),
                    (resource, RedeemCodeError::WrongResource),
                ];
                let expected_error = error_conditions
                    .into_iter()
                    .find_map(|(applies, error)| applies.then_some(error));
                let (now, before) = (Timestamp::from_millis(millis), code.clone());
                assert_eq!(
                    code.check_redemption(&request, now),
                    expected_error.map_or(Ok(&"payload"), Err)
                );
                let result =
                    code.mark_redeemed(&request, &AttemptId::new(attempt.to_string()), now);
                let retried = redeemed_by == Some(attempt);
                assert_eq!(result.err(), expected_error.filter(|_| !retried));
                outcomes.record_outcome((result, retried.then_some("retried")));
                match expected_error {
                    Some(_) => assert_eq!(code, before),
                    None => redeemed_by = Some(attempt),
                }
                assert_eq!(
                    serde_json::to_string(&code).unwrap().contains("payload"),
                    redeemed_by.is_none()
                );
            }
        },
    )
    .assert_includes(
        "Ok retried WrongClient WrongVerifier Replayed Expired WrongRedirect WrongResource",
    );
}

#[test]
fn rfc_7636_verifier_matches_its_challenge() {
    let challenge = Challenge::parse(Some(CHALLENGE), Some("S256")).unwrap();
    assert_eq!(Challenge::from_verifier(VERIFIER), Ok(challenge));
}

#[test]
fn challenge_must_be_s256_digest() {
    assert_eq!(Challenge::parse(None, Some("S256")), Err(PkceError::Missing));
    for method in [None, Some("plain"), Some("s256"), Some("")] {
        assert_eq!(Challenge::parse(Some(CHALLENGE), method), Err(PkceError::Method));
    }
    for text in
        [String::new(), format!("{CHALLENGE}="), CHALLENGE.replace('-', "+"), "ab".repeat(32)]
    {
        assert_eq!(
            Challenge::parse(Some(&text), Some("S256")),
            Err(PkceError::Challenge),
            "{text}"
        );
    }
}

/// RFC 7636 section 4.1.
#[test]
fn verifier_must_be_43_to_128_unreserved_characters() {
    for (unit, count, valid) in [
        ("a", 42, false),
        ("a", 43, true),
        ("-._~", 32, true),
        ("a", 129, false),
        ("+", 43, false),
        (" ", 43, false),
        ("é", 43, false),
    ] {
        assert_eq!(
            Challenge::from_verifier(&unit.repeat(count)).is_ok(),
            valid,
            "{count} of {unit}"
        );
    }
}
