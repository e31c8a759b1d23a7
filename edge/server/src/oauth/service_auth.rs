//! The `service_auth` registration, in which an agent names the only admin who may approve it.
//! [`super::grants::claim`] redeems it.

use super::params;
use super::pending_authorization::{VerificationPrompt, assign_user_code, create_authorization};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Json, invalid_request, require_field};
use crate::paths;
use crate::settings::Settings;
use crate::token::{Token, TokenType};
use doorward_policy::email::Email;
use doorward_policy::pending_authorization::{Flow, PendingRequest};
use doorward_store::Rfc3339Timestamp;
use doorward_store::pending_authorizations::RenewAuthorization;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// The only registration `type` that is supported.
pub const IDENTITY_TYPE: &str = "service_auth";

/// A request for a credential that one named admin must approve.
#[derive(Deserialize, JsonSchema)]
pub struct IdentityRequest {
    /// Must be `service_auth`.
    r#type: String,
    /// The email address of the admin who may approve. It does not authenticate the agent.
    #[schemars(required)]
    login_hint: Option<String>,
    /// The agent's name, which the consent page shows as unverified.
    client_name: Option<String>,
    /// If omitted, the default scopes are requested.
    requested_scopes: Option<Vec<String>>,
    /// The URL of the protected resource that the credential is for (RFC 8707). If omitted, it is
    /// valid at every resource.
    resource: Option<String>,
    /// Common misspellings of `requested_scopes`. Ignoring one would request the default scopes.
    #[serde(
        rename = "scope",
        alias = "scopes",
        alias = "requestedScopes",
        alias = "requested_scope"
    )]
    #[schemars(skip)]
    misnamed_scopes: Option<IgnoredAny>,
}

/// A new pending registration.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Registered")]
pub struct IdentityResponse {
    registration_id: String,
    registration_type: &'static str,
    /// The endpoint that replaces the user code and the link.
    claim_url: String,
    /// The secret that the agent polls with. It should be kept in memory only.
    claim_token: String,
    claim_token_expires: Rfc3339Timestamp,
    post_claim_scopes: Vec<String>,
    claim: VerificationPrompt,
}

/// A request for a new user code and link.
#[derive(Deserialize, JsonSchema)]
pub struct RenewalRequest {
    claim_token: String,
    /// The `login_hint` of the registration.
    email: String,
}

/// The new user code and link. The previous ones are invalid.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Renewed")]
pub struct RenewalResponse {
    registration_id: String,
    claim_attempt_id: String,
    /// Always `initiated`.
    status: &'static str,
    /// When the registration expires. A renewal does not extend it.
    expires_at: Rfc3339Timestamp,
    claim_attempt: VerificationPrompt,
}

/// Creates a pending authorization that only the user with the address `login_hint` can decide.
pub async fn handle_identity_request(
    ctx: &RequestContext,
    Json(request): Json<IdentityRequest>,
) -> Result<Json<IdentityResponse>, HttpError> {
    let pending_request = request.into_pending_request(&ctx.settings)?;
    let post_claim_scopes = pending_request.access.scopes.clone();
    let token = Token::generate(&ctx.settings.keys, &ctx.random, TokenType::ClaimToken, "")?;
    let link_token = Token::generate(&ctx.settings.keys, &ctx.random, TokenType::ClaimLink, "")?;
    let id = token.get_authorization_id();
    let prompt = create_authorization(ctx, id.clone(), pending_request, Some(&link_token)).await?;
    Ok(Json(IdentityResponse {
        registration_id: id.to_string(),
        registration_type: IDENTITY_TYPE,
        claim_url: ctx.settings.build_url(paths::SERVICE_AUTH_CLAIM),
        claim_token: token.expose_secret().into(),
        claim_token_expires: Rfc3339Timestamp(prompt.expires_at),
        post_claim_scopes,
        claim: prompt,
    }))
}

/// Replaces the user code and the link of a pending registration.
pub async fn handle_renewal_request(
    ctx: &RequestContext,
    Json(request): Json<RenewalRequest>,
) -> Result<Json<RenewalResponse>, HttpError> {
    let (keys, claim_token) = (&ctx.settings.keys, &request.claim_token);
    let id = params::verify_grant_token(keys, TokenType::ClaimToken, "claim_token", claim_token)
        .map_err(|error| error.replace_code(ErrorCode::InvalidGrant, ErrorCode::InvalidClaimToken))?
        .get_authorization_id();
    let login_hint =
        Email::parse(&request.email).map_err(|error| invalid_request(format!("email {error}")))?;
    let link_token = Token::generate(keys, &ctx.random, TokenType::ClaimLink, "")?;
    let claim_attempt_id = ctx.random.generate_id("cla_")?;
    let build_command = |code_hashes| RenewAuthorization {
        id: id.clone(),
        login_hint: login_hint.clone(),
        code_hashes,
    };
    let claim_attempt = assign_user_code(ctx, &id, Some(&link_token), build_command).await?;
    let expires_at = Rfc3339Timestamp(claim_attempt.expires_at);
    Ok(Json(RenewalResponse {
        registration_id: id.to_string(),
        claim_attempt_id,
        status: "initiated",
        expires_at,
        claim_attempt,
    }))
}

impl IdentityRequest {
    fn into_pending_request(self, settings: &Settings) -> Result<PendingRequest, HttpError> {
        if self.r#type != IDENTITY_TYPE {
            let code = match self.r#type.as_str() {
                "anonymous" => ErrorCode::AnonymousNotEnabled,
                "identity_assertion" => ErrorCode::IssuerNotEnabled,
                _ => ErrorCode::InvalidRequest,
            };
            let message = format!("type must be {IDENTITY_TYPE}; no other type is supported");
            return Err(HttpError::new(code, message));
        }
        if self.misnamed_scopes.is_some() {
            return Err(invalid_request("scopes must be in requested_scopes, as an array"));
        }
        let login_hint =
            Email::parse(require_field("login_hint", &self.login_hint)?).map_err(|error| {
                HttpError::new(ErrorCode::InvalidLoginHint, format!("login_hint {error}"))
            })?;
        let (flow, scopes) = (Flow::ServiceAuth, self.requested_scopes.iter().flatten());
        let access =
            params::parse_access_request(settings, &flow, scopes, self.resource.as_deref())?;
        let client_name = params::parse_client_name(self.client_name.as_deref())?;
        Ok(PendingRequest { flow, access, client_name, login_hint: Some(login_hint) })
    }
}
