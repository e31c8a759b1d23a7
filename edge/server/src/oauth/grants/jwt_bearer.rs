//! The JWT bearer grant (RFC 7523 section 2.1), for Doorward's own identity assertions only. It
//! returns the token of the approved credential, and never issues another.

use crate::InternalError;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::oauth::sealed_credential::unseal_token;
use crate::oauth::token_response::TokenResponse;
use doorward_policy::assertion::{self, AssertionError};
use doorward_policy::credential::Credential;
use doorward_policy::resource::Resource;
use doorward_store::credentials::{RevalidateCredential, SealedCredential};
use doorward_store::pending_authorizations::GetRegistration;
use doorward_store::users::GetAccount;
use std::fmt::Display;

/// The `grant_type` of this grant's token request.
pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// Exchanges `assertion` for its token, if the credential is still valid and the approver still has
/// the verified address that the registration named.
pub async fn exchange_assertion(
    ctx: &RequestContext,
    assertion: &str,
    resource: Option<Resource>,
) -> Result<TokenResponse, HttpError> {
    let sealed = resolve_assertion(ctx, assertion).await?.map_err(invalid_grant)?;
    let command = RevalidateCredential {
        organization: sealed.approval.grant.organization.clone(),
        credential: sealed.approval.credential.clone(),
    };
    let Credential { grant, expires_at, .. } =
        ctx.store.execute(command).await?.map_err(invalid_grant)?;
    let approver = ctx.store.execute(GetAccount(grant.approver.clone())).await?;
    let addresses = approver.map(|approver| approver.verified_emails).unwrap_or_default();
    assertion::check_email_verified(&sealed.approver_email, &addresses).map_err(invalid_grant)?;
    if let Some(resource) = &resource {
        grant.check_resource(resource)?;
    }
    let token = unseal_token(&ctx.settings.keys, &sealed)?;
    Ok(TokenResponse::new(&token, &grant.scopes, expires_at, ctx.now))
}

/// Verifies `assertion`, and loads the sealed credential of the registration that is its `sub`.
pub async fn resolve_assertion(
    ctx: &RequestContext,
    assertion: &str,
) -> Result<Result<SealedCredential, AssertionError>, InternalError> {
    let keys = ctx.settings.keys.list_signing_keys().map(|key| key.public_key());
    let issuer = ctx.settings.issuer.as_str();
    Ok(match assertion::verify_assertion(assertion.trim(), keys, issuer, ctx.now) {
        Ok(claims) => {
            ctx.store.execute(GetRegistration(claims.sub)).await?.ok_or(AssertionError::Expired)
        }
        Err(error) => Err(error),
    })
}

fn invalid_grant(error: impl Display) -> HttpError {
    HttpError::new(ErrorCode::InvalidGrant, error)
}
