//! The successful response of every grant.

use crate::token::AccessToken;
use doorward_policy::Timestamp;
use doorward_policy::credential::MAX_DAYS;
use doorward_policy::time::duration_from_days;
use doorward_store::Rfc3339Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

/// A successful token response (RFC 6749 section 5.1).
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TokenReply")]
pub struct TokenResponse {
    access_token: String,
    /// Always `Bearer`.
    token_type: &'static str,
    /// Seconds until the token expires. There is no refresh token.
    expires_in: u64,
    /// The granted scopes, which may differ from the requested ones.
    scope: String,
    /// Returned only by the claim grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_assertion: Option<String>,
    /// When `identity_assertion` expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    assertion_expires: Option<Rfc3339Timestamp>,
}

impl TokenResponse {
    /// Creates the response that reveals `token`, whose credential ends at `expires_at`.
    pub fn new(
        token: &AccessToken,
        scopes: &[String],
        expires_at: Timestamp,
        now: Timestamp,
    ) -> Self {
        // The store's clock may be ahead of this instance's.
        let lifetime = now.duration_until(expires_at).min(duration_from_days(MAX_DAYS));
        Self {
            access_token: token.expose_secret().into(),
            token_type: "Bearer",
            expires_in: lifetime.as_secs(),
            scope: scopes.join(" "),
            identity_assertion: None,
            assertion_expires: None,
        }
    }

    /// Adds the claim grant's identity assertion.
    pub fn with_assertion(self, assertion: String, expires_at: Timestamp) -> Self {
        let assertion_expires = Some(Rfc3339Timestamp(expires_at));
        Self { identity_assertion: Some(assertion), assertion_expires, ..self }
    }
}
