//! The state machine of an authorization code (RFC 6749 section 4.1): issued → redeemed, or
//! expired.

use crate::id::{AttemptId, ClientId};
use crate::pkce::Challenge;
use crate::resource::Resource;
use crate::time::Timestamp;
use alloc::string::String;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// The `grant_type` of the token request.
pub const GRANT_TYPE: &str = "authorization_code";
/// The `response_type` of the authorization request.
pub const RESPONSE_TYPE: &str = "code";
/// How long a code can be redeemed.
pub const LIFETIME: Duration = Duration::from_mins(5);
/// A `state` is percent-encoded twice during the redirect through sign-in, and must then still fit
/// in a URL.
const MAX_STATE_LENGTH: usize = 2048;

/// The `state` of an authorization request is too long.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("state is longer than {MAX_STATE_LENGTH} bytes")]
pub struct StateLengthError;

/// Checks that an authorization request's `state` can be returned to the client.
pub fn check_state_length(state: &str) -> Result<(), StateLengthError> {
    (state.len() <= MAX_STATE_LENGTH).then_some(()).ok_or(StateLengthError)
}

/// The parameters of the authorization request that the token request must match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeBinding {
    /// The client to which the code was issued.
    #[serde(rename = "client")]
    pub client: ClientId,
    /// The exact `redirect_uri` of the authorization request.
    #[serde(rename = "redirect_uri")]
    pub redirect_uri: String,
    /// The resource that was authorized (RFC 8707).
    #[serde(rename = "resource")]
    pub resource: Resource,
    /// The PKCE `code_challenge`.
    #[serde(rename = "challenge")]
    pub challenge: Challenge,
}

/// A token request. It holds the challenge derived from `code_verifier`, so that the verifier
/// itself is never sent to storage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeRedemptionRequest {
    /// The `client_id` parameter.
    pub client: ClientId,
    /// The `redirect_uri` parameter.
    pub redirect_uri: String,
    /// The `resource` parameter. `None` selects the resource that was authorized.
    pub resource: Option<Resource>,
    /// The challenge derived from the `code_verifier` parameter.
    pub challenge: Challenge,
}

/// A single-use authorization code that holds a payload of type `P` until it is redeemed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuthorizationCode<P> {
    #[serde(rename = "binding")]
    binding: CodeBinding,
    #[serde(rename = "expires_at")]
    expires_at: Timestamp,
    #[serde(rename = "state")]
    state: CodeState<P>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum CodeState<P> {
    #[serde(rename = "issued")]
    Issued(P),
    #[serde(rename = "redeemed")]
    Redeemed(AttemptId),
}

/// Why a token request cannot redeem a code. The first variant that applies is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum RedeemCodeError {
    /// `client_id` differs from that of the authorization request.
    #[error("the code was issued to another client_id")]
    WrongClient,
    /// `code_verifier` does not hash to the `code_challenge`.
    #[error("code_verifier does not match the code_challenge")]
    WrongVerifier,
    /// The code was already redeemed. The caller must revoke the credential that it issued (RFC
    /// 6749 section 4.1.2).
    #[error("the code was already used, so the token issued for it is now revoked")]
    Replayed,
    /// The code is older than [`LIFETIME`].
    #[error("the code has expired; authorize again")]
    Expired,
    /// `redirect_uri` differs from that of the authorization request.
    #[error("redirect_uri is not the one that the authorization request used")]
    WrongRedirect,
    /// `resource` differs from that of the authorization request.
    #[error("resource is not the one that was authorized")]
    WrongResource,
}

impl<P> AuthorizationCode<P> {
    /// Creates a code that expires [`LIFETIME`] after `now`.
    pub fn new(binding: CodeBinding, payload: P, now: Timestamp) -> Self {
        Self { binding, expires_at: now + LIFETIME, state: CodeState::Issued(payload) }
    }

    /// Returns the time from which the code cannot be redeemed.
    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    /// Returns the payload if `request` matches the binding. An invalid request does not consume
    /// the code.
    pub fn check_redemption(
        &self,
        request: &CodeRedemptionRequest,
        now: Timestamp,
    ) -> Result<&P, RedeemCodeError> {
        // The verifier is checked before replay, so that someone who only saw the code in a URL
        // cannot cause its token to be revoked.
        if request.client != self.binding.client {
            return Err(RedeemCodeError::WrongClient);
        }
        if request.challenge != self.binding.challenge {
            return Err(RedeemCodeError::WrongVerifier);
        }
        let CodeState::Issued(payload) = &self.state else { return Err(RedeemCodeError::Replayed) };
        if now >= self.expires_at {
            Err(RedeemCodeError::Expired)
        } else if request.redirect_uri != self.binding.redirect_uri {
            Err(RedeemCodeError::WrongRedirect)
        } else if request
            .resource
            .as_ref()
            .is_some_and(|requested| *requested != self.binding.resource)
        {
            Err(RedeemCodeError::WrongResource)
        } else {
            Ok(payload)
        }
    }

    /// Marks the code as redeemed and erases the payload. Only one `attempt` succeeds, and it can
    /// be retried.
    pub fn mark_redeemed(
        &mut self,
        request: &CodeRedemptionRequest,
        attempt: &AttemptId,
        now: Timestamp,
    ) -> Result<(), RedeemCodeError> {
        if !matches!(&self.state, CodeState::Redeemed(redeemed_by) if redeemed_by == attempt) {
            self.check_redemption(request, now)?;
            self.state = CodeState::Redeemed(attempt.clone());
        }
        Ok(())
    }
}
