//! The identity assertion of `service_auth`: a JWT that Doorward signs with ES256, and that the
//! agent exchanges for its token in the jwt-bearer grant (RFC 7523).

use crate::email::Email;
use crate::id::AuthorizationId;
use crate::jose::{Jws, JwsError, PublicKey, SigningKey};
use crate::strict_de::StrictValue;
use crate::time::Timestamp;
use alloc::string::String;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// The maximum lifetime of an assertion.
pub const LIFETIME: Duration = Duration::from_mins(30);
/// The maximum length of an assertion, in bytes.
const MAX_LENGTH: usize = 4096;
/// The `typ` header, which keeps any other JWT under the same key from being used as an assertion.
const TOKEN_TYPE: &str = "oauth-id-jag+jwt";

/// The claims of an assertion (RFC 7519 section 4.1).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssertionClaims {
    /// The deployment's issuer.
    #[serde(rename = "iss")]
    pub iss: String,
    /// Also the deployment's issuer, because only it accepts the assertion.
    #[serde(rename = "aud")]
    pub aud: String,
    /// The registration id.
    #[serde(rename = "sub")]
    pub sub: AuthorizationId,
    /// A unique id that the caller supplies.
    #[serde(rename = "jti")]
    pub jti: String,
    /// The time of issue, in seconds since the Unix epoch.
    #[serde(rename = "iat")]
    pub iat: u64,
    /// The expiry, in seconds since the Unix epoch.
    #[serde(rename = "exp")]
    pub exp: u64,
}

impl AssertionClaims {
    /// Creates claims that expire after [`LIFETIME`], or at `credential_expires_at` if that is
    /// sooner.
    pub fn new(
        issuer: &str,
        sub: AuthorizationId,
        jti: String,
        credential_expires_at: Timestamp,
        now: Timestamp,
    ) -> Self {
        let exp = (now + LIFETIME).min(credential_expires_at).as_seconds();
        Self { iss: issuer.into(), aud: issuer.into(), sub, jti, iat: now.as_seconds(), exp }
    }

    /// Returns `exp`, the first instant at which the assertion is invalid.
    pub fn expires_at(&self) -> Timestamp {
        Timestamp::from_seconds(self.exp)
    }
}

/// Why an assertion is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub enum AssertionError {
    /// It is too long, is not a compact JWS, or does not have exactly the expected claims.
    #[error("the assertion is not a JWT")]
    #[serde(rename = "malformed")]
    Malformed,
    /// Its header or signature is not that of one of the keys.
    #[error("the assertion was not signed by this service")]
    #[serde(rename = "signature")]
    Signature,
    /// `iss` or `aud` is not the expected issuer.
    #[error("the assertion is for another issuer")]
    #[serde(rename = "issuer")]
    Issuer,
    /// `exp` has passed.
    #[error("the assertion has expired")]
    #[serde(rename = "expired")]
    Expired,
}

impl From<JwsError> for AssertionError {
    fn from(error: JwsError) -> Self {
        match error {
            JwsError::Malformed => Self::Malformed,
            JwsError::InvalidSignature => Self::Signature,
        }
    }
}

impl SigningKey {
    /// Returns `claims` as a signed JWT.
    pub fn sign_assertion(&self, claims: &AssertionClaims) -> String {
        // Strings and integers always serialize.
        self.sign_jws(TOKEN_TYPE, &serde_json::to_vec(claims).unwrap_or_default())
    }
}

/// Returns the claims of `assertion` if it is exactly what [`SigningKey::sign_assertion`] returned
/// for one of `keys`, and is valid for `issuer` at `now`.
pub fn verify_assertion<'a>(
    assertion: &str,
    keys: impl IntoIterator<Item = &'a PublicKey>,
    issuer: &str,
    now: Timestamp,
) -> Result<AssertionClaims, AssertionError> {
    use AssertionError::Malformed;
    if assertion.len() > MAX_LENGTH {
        return Err(Malformed);
    }
    let payload = Jws::parse(assertion)?.verify_own(TOKEN_TYPE, keys)?;
    let payload = StrictValue::from_json(&payload).map_err(|_| Malformed)?;
    let claims: AssertionClaims = payload.deserialize_into(|_, _| false).map_err(|_| Malformed)?;
    if claims.iss != issuer || claims.aud != issuer {
        Err(AssertionError::Issuer)
    } else if now >= claims.expires_at() {
        Err(AssertionError::Expired)
    } else {
        Ok(claims)
    }
}

/// The address that a registration named is no longer one of its approver's verified addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the approver's verified email address has changed")]
pub struct EmailNotVerifiedError;

/// Checks that the registration's `login_hint` is still one of the approver's `verified` addresses,
/// which the jwt-bearer grant requires.
pub fn check_email_verified(
    login_hint: &Email,
    verified: &[Email],
) -> Result<(), EmailNotVerifiedError> {
    verified.contains(login_hint).then_some(()).ok_or(EmailNotVerifiedError)
}
