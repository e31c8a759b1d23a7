//! The claim grant, an extension grant (RFC 6749 section 4.5) that redeems a `service_auth`
//! registration. It issues a `service_auth` credential, and a short-lived assertion that the JWT
//! bearer grant exchanges for the same token.

use crate::context::RequestContext;
use crate::error::HttpError;
use crate::oauth::redemption::Redemption;
use crate::oauth::token_response::TokenResponse;
use doorward_policy::assertion::AssertionClaims;
use doorward_policy::pending_authorization::Flow;
use doorward_policy::resource::Resource;

/// The `grant_type` of this grant's token request.
pub const GRANT_TYPE: &str = "urn:workos:agent-auth:grant-type:claim";

/// Returns the token and an identity assertion if the admin has approved. Exactly one poll receives
/// them.
pub async fn redeem_claim_token(
    ctx: &RequestContext,
    claim_token: &str,
    resource: Option<Resource>,
) -> Result<TokenResponse, HttpError> {
    let redemption = Redemption::new(ctx, Flow::ServiceAuth, claim_token)?;
    let issued_token = redemption.issue_credential(resource).await??;
    // Everything that can fail precedes the consumption, after which a poll cannot be repeated.
    let key = ctx.settings.keys.get_signing_key()?;
    let claims = AssertionClaims::new(
        ctx.settings.issuer.as_str(),
        redemption.id.clone(),
        ctx.random.generate_id("")?,
        issued_token.credential.expires_at,
        ctx.now,
    );
    redemption.consume_authorization(&issued_token, Some(claims.expires_at())).await??;
    let response = issued_token.to_response(ctx.now);
    Ok(response.with_assertion(key.sign_assertion(&claims), claims.expires_at()))
}
