//! Token revocation (RFC 7009). Possession of the token authorizes the request.

use super::grants::jwt_bearer;
use crate::InternalError;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Form;
use crate::token::AccessToken;
use doorward_policy::id::{CredentialId, OrganizationId};
use doorward_policy::lease::LeaseSettings;
use doorward_store::audit::Actor;
use doorward_store::credentials::RevokeCredential;
use schemars::JsonSchema;
use serde::Deserialize;

/// The revocation request (RFC 7009 section 2.1).
#[derive(Deserialize, JsonSchema)]
pub struct RevocationRequest {
    /// A bearer token of any kind, or a valid identity assertion. Revoking either invalidates both.
    token: String,
}

/// Revokes the token's credential. An invalid token gets the same response (RFC 7009 section 2.2).
pub async fn handle_revocation_request(
    ctx: &RequestContext,
    Form(request): Form<RevocationRequest>,
) -> Result<(), HttpError> {
    if let Some((organization, credential)) = resolve_credential(ctx, &request.token).await? {
        let command = RevokeCredential { organization, credential, actor: Actor::Agent };
        ctx.store.execute(command).await?;
    } else {
        // Wait as long as a revocation does, so that the duration does not reveal validity.
        let leases = LeaseSettings::default().with_duration(ctx.policy().limits.lease_ms, ctx.now);
        ctx.host.sleep(leases.get_revocation_delay(ctx.now)).await;
    }
    Ok(())
}

/// Returns the credential of an access token or an identity assertion.
async fn resolve_credential(
    ctx: &RequestContext,
    text: &str,
) -> Result<Option<(OrganizationId, CredentialId)>, InternalError> {
    if let Some(token) = AccessToken::verify(&ctx.settings.keys, text) {
        return Ok(Some((token.organization_id().clone(), token.credential_id().clone())));
    }
    let sealed = jwt_bearer::resolve_assertion(ctx, text).await?.ok();
    Ok(sealed.map(|sealed| (sealed.approval.grant.organization, sealed.approval.credential)))
}
