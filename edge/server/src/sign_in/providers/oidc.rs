//! Sign-in with OpenID Connect's authorization code flow (Core 1.0 section 3.1).

use crate::context::RequestContext;
use crate::oauth_client::{IssuedTokens, OAuthClient, OAuthClientError, fetch_json};
use crate::settings::providers::{Provider, ProviderKind};
use doorward_policy::id_token::{ExpectedClaims, IdToken};
use doorward_policy::identity::{Identity, IssuerRules};
use doorward_policy::oauth_client::ServerMetadata;
use serde_json::Value;
use std::fmt::Display;

/// Returns the `scope` of the authorization request.
pub fn select_scope(metadata: &ServerMetadata) -> &'static str {
    if metadata.allows_scope("profile") { "openid email profile" } else { "openid email" }
}

/// Returns a `prompt` that lets the user select another account. Some providers reject
/// `select_account`, and all must support `login` (section 15.1).
pub fn select_account_prompt(metadata: &ServerMetadata) -> &'static str {
    if metadata.supports_prompt("select_account") { "select_account" } else { "login" }
}

/// Returns the identity in the ID token. If that lacks a verified address, it also queries the
/// UserInfo endpoint.
pub async fn fetch_identity(
    ctx: &RequestContext,
    provider: &Provider,
    client: &OAuthClient<'_>,
    metadata: &ServerMetadata,
    nonce: &str,
    tokens: &IssuedTokens,
) -> Result<Identity, OAuthClientError> {
    let rules = IssuerRules {
        issuer: &provider.url,
        is_google_provider: provider.kind == ProviderKind::Google,
        trusted_domains: &provider.trusted_domains,
    };
    let expected = ExpectedClaims {
        issuer: &metadata.issuer,
        alternate_issuer: rules.get_alternate_issuer(),
        client_id: client.client_id,
        nonce,
        now: ctx.now,
    };
    let id_token = tokens.id_token.as_deref().ok_or_else(|| invalid_id_token("is missing"))?;
    let payload = validate_id_token(ctx, client, metadata, id_token, &expected).await?;
    let mut claims = rules.parse_user_claims(&payload).map_err(invalid_id_token)?;
    if let Some(url) = &metadata.userinfo_endpoint
        && rules.needs_userinfo(&claims)
    {
        let userinfo = fetch_json(&*ctx.host, url, Some(&tokens.access_token)).await?;
        claims = claims.replace_with_userinfo(userinfo.deserialize_body()?).ok_or_else(|| {
            OAuthClientError::InvalidResponse(format!("{url} describes another subject"))
        })?;
    }
    Ok(rules.build_identity(claims))
}

/// Checks the ID token's signature and claims (section 3.1.3.7), and returns its payload.
async fn validate_id_token(
    ctx: &RequestContext,
    client: &OAuthClient<'_>,
    metadata: &ServerMetadata,
    id_token: &str,
    expected: &ExpectedClaims<'_>,
) -> Result<Value, OAuthClientError> {
    let id_token = IdToken::parse(id_token).map_err(invalid_id_token)?;
    let payload = client
        .verify_with_key_set(ctx, metadata, |key_set| id_token.verify_signature(key_set))
        .await?
        .ok_or_else(|| {
            invalid_id_token(format!("has no signature by a key at {}", metadata.jwks_uri))
        })?;
    payload.validate_claims(expected).map_err(invalid_id_token)
}

fn invalid_id_token(reason: impl Display) -> OAuthClientError {
    OAuthClientError::InvalidResponse(format!("the ID token {reason}"))
}
