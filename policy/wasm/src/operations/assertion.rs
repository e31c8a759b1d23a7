//! The operations that sign and verify an identity assertion.

use super::OperationResult;
use crate::args::args;
use crate::response::{RequestError, Response};
use alloc::string::String;
use alloc::vec::Vec;
use base64ct::{Base64UrlUnpadded, Encoding};
use doorward_policy::Timestamp;
use doorward_policy::assertion::{self, AssertionClaims};
use doorward_policy::id::AuthorizationId;
use doorward_policy::jose::{PublicKey, SigningKey};
use doorward_policy::strict_de::StrictValue;

pub fn get_public_key(args: &StrictValue) -> OperationResult {
    args!(args => "key" as key: String);
    Ok(Response::new_success().with_field("jwk", parse_signing_key(&key)?.public_key()))
}

pub fn sign_assertion(args: &StrictValue) -> OperationResult {
    args!(args =>
        "key" as key: String,
        "issuer" as issuer: String,
        "sub" as sub: AuthorizationId,
        "jti" as jti: String,
        "credential_expires_at" as credential_expires_at: Timestamp,
        "now" as now: Timestamp,
    );
    let claims = AssertionClaims::new(&issuer, sub, jti, credential_expires_at, now);
    Ok(Response::new_success()
        .with_field("assertion", &parse_signing_key(&key)?.sign_assertion(&claims))
        .with_field("claims", &claims))
}

pub fn verify_assertion(args: &StrictValue) -> OperationResult {
    args!(args =>
        "assertion" as assertion: String,
        "keys" as keys: Vec<PublicKey>,
        "issuer" as issuer: String,
        "now" as now: Timestamp,
    );
    let verified = assertion::verify_assertion(&assertion, &keys, &issuer, now);
    Ok(Response::from_result(verified, |claims| {
        Response::new_success().with_field("claims", &claims)
    }))
}

/// Parses `text`, which is the `d` member of a private JWK (RFC 7518 section 6.2.2.1).
fn parse_signing_key(text: &str) -> Result<SigningKey, RequestError> {
    let scalar = Base64UrlUnpadded::decode_vec(text).ok().and_then(|bytes| bytes.try_into().ok());
    scalar.and_then(|scalar| SigningKey::from_bytes(&scalar)).ok_or_else(|| {
        RequestError::from_argument("key", &"must be a P-256 private key: 32 bytes in base64url")
    })
}
