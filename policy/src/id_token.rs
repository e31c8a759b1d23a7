//! Validates an ID token (OpenID Connect Core 1.0, section 3.1.3.7).
//!
//! Each step returns the value that the next requires: [`IdToken::parse`], then
//! [`IdToken::verify_signature`], then [`VerifiedPayload::validate_claims`]. The caller fetches the
//! provider's keys.

use crate::jose::{Algorithm, Jws, JwsError, get_string, verify_with_key_set};
use crate::time::Timestamp;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value;

/// How far the provider's clock can differ from the caller's.
const CLOCK_SKEW_SECONDS: f64 = 60.0;
/// The maximum length of `sub`, in bytes (section 2).
const MAX_SUBJECT_LENGTH: usize = 255;

/// Why an ID token is rejected. Each message is a predicate that follows "the ID token".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdTokenError {
    /// It is not a compact JWS with a JSON header and payload.
    #[error("is not a signed JWT")]
    Malformed,
    /// Its header has `crit`, and no extension is supported (RFC 7515 section 4.1.11).
    #[error("has a critical header")]
    CriticalHeader,
    /// Its `alg` is absent, `none`, symmetric or unknown.
    #[error(
        "has an unsupported alg; expected RS256/384/512, PS256/384/512, ES256/384/512, EdDSA or Ed25519"
    )]
    UnsupportedAlgorithm,
    /// `iss` is not the provider's issuer.
    #[error("has the wrong iss")]
    WrongIssuer,
    /// `aud` does not include the client id.
    #[error("has the wrong aud")]
    WrongAudience,
    /// `azp` is not the client id, or is absent although there are several audiences.
    #[error("has the wrong azp")]
    WrongAuthorizedParty,
    /// `nonce` is not that of this sign-in attempt.
    #[error("has the wrong nonce")]
    WrongNonce,
    /// `exp` is absent or has passed.
    #[error("is past its exp")]
    Expired,
    /// `nbf` is in the future.
    #[error("is before its nbf")]
    NotYetValid,
    /// `sub` is absent, empty or longer than 255 bytes.
    #[error("has no usable sub")]
    InvalidSubject,
}

/// A well-formed ID token whose signature has not been verified.
pub struct IdToken<'a> {
    algorithm: Algorithm,
    key_id: Option<String>,
    signing_input: &'a str,
    signature: Vec<u8>,
    payload: Value,
}

/// The claims of a token whose signature is valid. They have not been validated.
pub struct VerifiedPayload(Value);

/// The values that an ID token's claims must match.
pub struct ExpectedClaims<'a> {
    /// The `issuer` of the provider's discovery document.
    pub issuer: &'a str,
    /// A second accepted `iss`, for a provider that uses two forms.
    pub alternate_issuer: Option<&'a str>,
    /// Doorward's client id at the provider.
    pub client_id: &'a str,
    /// The `nonce` of the authentication request.
    pub nonce: &'a str,
    /// The time with which `exp` and `nbf` are compared.
    pub now: Timestamp,
}

impl From<JwsError> for IdTokenError {
    fn from(_: JwsError) -> Self {
        Self::Malformed
    }
}

impl<'a> IdToken<'a> {
    /// Decodes `token` and checks its header. A key or a key URL in the header is ignored.
    pub fn parse(token: &'a str) -> Result<Self, IdTokenError> {
        let parse_json = |bytes: Vec<u8>| {
            serde_json::from_slice::<Value>(&bytes).map_err(|_| IdTokenError::Malformed)
        };
        let jws = Jws::parse(token)?;
        let (header, payload) =
            (parse_json(jws.decode_header()?)?, parse_json(jws.decode_payload()?)?);
        if header.get("crit").is_some() {
            return Err(IdTokenError::CriticalHeader);
        }
        let algorithm = get_string(&header, "alg").and_then(Algorithm::from_name);
        Ok(Self {
            algorithm: algorithm.ok_or(IdTokenError::UnsupportedAlgorithm)?,
            key_id: get_string(&header, "kid").map(Into::into),
            signing_input: jws.signing_input,
            signature: jws.decode_signature()?,
            payload,
        })
    }

    /// Returns the claims if a key of the JWK Set `key_set` signed the token. After `None`, the
    /// caller can retry with a newer key set (section 10.1.1).
    pub fn verify_signature(&self, key_set: &Value) -> Option<VerifiedPayload> {
        let (key_id, message) = (self.key_id.as_deref(), self.signing_input.as_bytes());
        verify_with_key_set(key_set, self.algorithm, key_id, message, &self.signature)
            .then(|| VerifiedPayload(self.payload.clone()))
    }
}

impl VerifiedPayload {
    /// Returns the claims if the token was issued for this client and this sign-in attempt, and is
    /// valid at `expected.now`.
    pub fn validate_claims(self, expected: &ExpectedClaims) -> Result<Value, IdTokenError> {
        let claims = self.0;
        let has_value = |name, value| get_string(&claims, name) == Some(value);
        let get_time = |name| claims.get(name).and_then(Value::as_f64);
        let now = expected.now.as_seconds() as f64;
        let audiences = match claims.get("aud") {
            Some(Value::Array(audiences)) => audiences.as_slice(),
            audience => audience.map(core::slice::from_ref).unwrap_or_default(),
        };
        let requires_azp = audiences.len() > 1 || claims.get("azp").is_some();
        let subject = get_string(&claims, "sub").unwrap_or_default();
        if !has_value("iss", expected.issuer)
            && !expected.alternate_issuer.is_some_and(|issuer| has_value("iss", issuer))
        {
            Err(IdTokenError::WrongIssuer)
        } else if !audiences.iter().any(|audience| audience == expected.client_id) {
            Err(IdTokenError::WrongAudience)
        } else if requires_azp && !has_value("azp", expected.client_id) {
            Err(IdTokenError::WrongAuthorizedParty)
        } else if !has_value("nonce", expected.nonce) {
            Err(IdTokenError::WrongNonce)
        } else if get_time("exp").is_none_or(|exp| now >= exp + CLOCK_SKEW_SECONDS) {
            Err(IdTokenError::Expired)
        } else if get_time("nbf").is_some_and(|nbf| now < nbf - CLOCK_SKEW_SECONDS) {
            Err(IdTokenError::NotYetValid)
        } else if !(1..=MAX_SUBJECT_LENGTH).contains(&subject.len()) {
            Err(IdTokenError::InvalidSubject)
        } else {
            Ok(claims)
        }
    }
}
