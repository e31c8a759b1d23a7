//! Redeems an approved pending authorization: returns its token to the agent at most once.
//!
//! No transaction spans partitions, so redemption has three steps. A failure between any two leaves
//! no usable token.
//!
//! 1. The authorization's partition has recorded the decision, with the token encrypted.
//! 2. The organization's partition rechecks the approver, and inserts the credential if absent.
//! 3. The authorization's partition marks it as consumed. Only the request that commits this step
//!    receives the token.

use super::params;
use super::sealed_credential::unseal_token;
use super::token_response::TokenResponse;
use crate::InternalError;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::token::{AccessToken, TokenType};
use doorward_policy::Timestamp;
use doorward_policy::approval::check_issued_audience;
use doorward_policy::id::{AttemptId, AuthorizationId};
use doorward_policy::pending_authorization::{Flow, PollError};
use doorward_policy::resource::Resource;
use doorward_store::credentials::{IssueCredential, IssuedCredential, StaleApprovalError};
use doorward_store::pending_authorizations::{ConsumeAuthorization, PollAuthorization};

/// One poll of a pending authorization, by the agent that holds its device code or claim token.
pub struct Redemption<'a> {
    ctx: &'a RequestContext,
    /// The pending authorization that the secret identifies.
    pub id: AuthorizationId,
    flow: Flow,
}

/// The token of a stored credential. It may be returned to the agent only after step 3.
pub struct IssuedToken {
    pub token: AccessToken,
    pub credential: IssuedCredential,
    /// Makes step 3 idempotent: a retry recognizes its own write.
    attempt: AttemptId,
}

impl<'a> Redemption<'a> {
    /// Verifies that `secret` is a token of the type that `flow` issues.
    pub fn new(ctx: &'a RequestContext, flow: Flow, secret: &str) -> Result<Self, HttpError> {
        let (token_type, field_name) = match flow {
            Flow::ServiceAuth => (TokenType::ClaimToken, "claim_token"),
            Flow::Device { .. } | Flow::Handoff => (TokenType::DeviceCode, "device_code"),
        };
        let token = params::verify_grant_token(&ctx.settings.keys, token_type, field_name, secret)?;
        Ok(Self { ctx, id: token.get_authorization_id(), flow })
    }

    /// Performs steps 2 and 3, for a flow that issues no assertion.
    pub async fn redeem_token(
        self,
        resource: Option<Resource>,
    ) -> Result<Result<IssuedToken, PollError>, HttpError> {
        Ok(match self.issue_credential(resource).await? {
            Ok(token) => self.consume_authorization(&token, None).await?.map(|()| token),
            Err(error) => Err(error),
        })
    }

    /// Polls the authorization and, if it is approved, performs step 2. The credential is
    /// restricted to `resource`, if there is one.
    pub async fn issue_credential(
        &self,
        resource: Option<Resource>,
    ) -> Result<Result<IssuedToken, PollError>, HttpError> {
        let ctx = self.ctx;
        let poll = PollAuthorization { id: self.id.clone(), flow: self.flow.clone() };
        let sealed = match ctx.store.execute(poll).await? {
            Ok(sealed) => sealed,
            Err((error, denial)) => {
                // The request that recorded the denial may have failed before it wrote the audit
                // event.
                if let Some(denial) = denial {
                    ctx.store.execute(denial).await?;
                }
                return Ok(Err(error));
            }
        };
        let token = unseal_token(&ctx.settings.keys, &sealed)?;
        let mut approval = sealed.approval;
        if let Some(resource) = &resource {
            approval.grant = ctx.policy().restrict_grant(approval.grant, resource)?;
        }
        let denial_code = match self.flow {
            Flow::Handoff => ErrorCode::Forbidden,
            Flow::Device { .. } | Flow::ServiceAuth => ErrorCode::AccessDenied,
        };
        let result = ctx.store.execute(IssueCredential(approval)).await?;
        let credential = result.map_err(|error| create_stale_approval_error(denial_code, error))?;
        check_issued_audience(credential.audience.as_ref(), resource.as_ref())
            .map_err(|error| HttpError::new(ErrorCode::InvalidTarget, error))?;
        let attempt = AttemptId::new(ctx.random.generate_id("")?);
        Ok(Ok(IssuedToken { token, credential, attempt }))
    }

    /// Performs step 3. The sealed token is retained until `assertion_expires_at`, if there is one,
    /// for the JWT bearer grant.
    pub async fn consume_authorization(
        self,
        issued_token: &IssuedToken,
        assertion_expires_at: Option<Timestamp>,
    ) -> Result<Result<(), PollError>, InternalError> {
        let (Self { ctx, id, flow }, attempt) = (self, issued_token.attempt.clone());
        ctx.store.execute(ConsumeAuthorization { id, flow, attempt, assertion_expires_at }).await
    }
}

impl IssuedToken {
    /// Returns the token endpoint's response, whose `expires_in` counts from `now`.
    pub fn to_response(&self, now: Timestamp) -> TokenResponse {
        TokenResponse::new(&self.token, &self.credential.scopes, self.credential.expires_at, now)
    }
}

/// Reports an approval that its approver could no longer give, with the flow's error `code`.
pub fn create_stale_approval_error(code: ErrorCode, error: StaleApprovalError) -> HttpError {
    HttpError::new(code, format!("the approval is no longer valid: {error}"))
}

/// Maps a poll's result to the token endpoint's error (RFC 8628 section 3.5).
impl From<PollError> for HttpError {
    fn from(error: PollError) -> Self {
        match error {
            PollError::Pending { .. } => Self::new(ErrorCode::AuthorizationPending, error),
            PollError::SlowDown { interval } => {
                Self::new(ErrorCode::SlowDown, error).with_poll_interval(interval)
            }
            PollError::Denied => Self::new(ErrorCode::AccessDenied, error),
            PollError::Expired => Self::new(ErrorCode::ExpiredToken, error),
            PollError::Consumed | PollError::WrongFlow => Self::new(ErrorCode::InvalidGrant, error),
        }
    }
}
