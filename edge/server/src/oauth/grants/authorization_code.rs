//! The authorization code grant (RFC 6749 section 4.1.3). It issues an `oauth_client` credential.

use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::oauth::params;
use crate::oauth::redemption::create_stale_approval_error;
use crate::oauth::token_response::TokenResponse;
use crate::token::{AccessToken, TokenType};
pub use doorward_policy::authorization_code::GRANT_TYPE;
use doorward_policy::authorization_code::{CodeRedemptionRequest, RedeemCodeError};
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::ClientId;
use doorward_policy::pkce::Challenge;
use doorward_policy::resource::Resource;
use doorward_store::audit::Actor;
use doorward_store::authorization_codes::{RedeemCode, RedemptionError};
use doorward_store::credentials::RevokeCredential;

/// Exchanges `code` for a token. A replayed code revokes the credential that it issued (RFC 6749
/// section 4.1.2).
pub async fn redeem_code(
    ctx: &RequestContext,
    code: &str,
    client: ClientId,
    redirect_uri: &str,
    code_verifier: &str,
    resource: Option<Resource>,
) -> Result<TokenResponse, HttpError> {
    let keys = &ctx.settings.keys;
    let challenge = Challenge::from_verifier(code_verifier)
        .map_err(|error| HttpError::new(ErrorCode::InvalidGrant, error))?;
    let code = params::verify_grant_token(keys, TokenType::AuthorizationCode, "code", code)?;
    let organization = code.get_organization_id();
    let token =
        AccessToken::generate(keys, &ctx.random, CredentialKind::OauthClient, &organization)?;
    let redirect_uri = redirect_uri.into();
    let command = RedeemCode {
        organization: organization.clone(),
        id: code.get_authorization_id(),
        request: CodeRedemptionRequest { client, redirect_uri, resource, challenge },
        credential: token.credential_id().clone(),
    };
    match ctx.store.execute(command).await? {
        Ok(issued) => Ok(TokenResponse::new(&token, &issued.scopes, issued.expires_at, ctx.now)),
        Err(RedemptionError::StaleApproval(error)) => {
            Err(create_stale_approval_error(ErrorCode::InvalidGrant, error))
        }
        Err(RedemptionError::Rejected(error, issued_credential)) => {
            if let Some(credential) = issued_credential {
                let command = RevokeCredential { organization, credential, actor: Actor::Replay };
                ctx.store.execute(command).await?;
            }
            Err(match error {
                RedeemCodeError::WrongResource => HttpError::new(ErrorCode::InvalidTarget, error),
                _ => HttpError::new(ErrorCode::InvalidGrant, error),
            })
        }
    }
}
