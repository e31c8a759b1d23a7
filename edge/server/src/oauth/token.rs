//! The token endpoint (RFC 6749 section 3.2). It parses the parameters of each grant type, and
//! passes them to that grant.

use super::grants::{authorization_code, claim, device, jwt_bearer};
use super::params;
use super::token_response::TokenResponse;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Form, Json, require_field};
use schemars::JsonSchema;
use serde::Deserialize;

/// The supported values of `grant_type`.
pub const GRANT_TYPES: [&str; 4] =
    [authorization_code::GRANT_TYPE, device::GRANT_TYPE, claim::GRANT_TYPE, jwt_bearer::GRANT_TYPE];

/// A token request. `grant_type` determines which other parameters are required.
#[derive(Deserialize, JsonSchema)]
pub struct TokenRequest {
    #[schemars(extend("enum" = GRANT_TYPES))]
    grant_type: String,
    /// Required by the authorization code and device grants.
    client_id: Option<String>,
    /// Required by the authorization code grant, with `redirect_uri` and `code_verifier`.
    code: Option<String>,
    redirect_uri: Option<String>,
    code_verifier: Option<String>,
    /// Required by the device grant.
    device_code: Option<String>,
    /// Required by the claim grant.
    claim_token: Option<String>,
    /// Required by the JWT bearer grant: the `identity_assertion` that the claim grant returned.
    assertion: Option<String>,
    /// Optional (RFC 8707). For the authorization code grant, it must be the authorized resource. For
    /// the other grants, it must be within the approved one. The device and claim grants restrict the
    /// token to it, and the JWT bearer grant returns the existing token unchanged.
    resource: Option<String>,
}

/// Exchanges a grant for an access token.
pub async fn handle_token_request(
    ctx: &RequestContext,
    Form(request): Form<TokenRequest>,
) -> Result<Json<TokenResponse>, HttpError> {
    let resource = params::parse_resource(&ctx.settings, request.resource.as_deref())?;
    let response = match request.grant_type.as_str() {
        authorization_code::GRANT_TYPE => {
            let code = require_field("code", &request.code)?;
            let client = params::parse_client_id(&ctx.request, &request.client_id)?;
            let redirect_uri = require_field("redirect_uri", &request.redirect_uri)?;
            let verifier = require_field("code_verifier", &request.code_verifier)?;
            authorization_code::redeem_code(ctx, code, client, redirect_uri, verifier, resource)
                .await
        }
        device::GRANT_TYPE => {
            let client = params::parse_client_id(&ctx.request, &request.client_id)?;
            let device_code = require_field("device_code", &request.device_code)?;
            device::redeem_device_code(ctx, client, device_code, resource).await
        }
        claim::GRANT_TYPE => {
            let claim_token = require_field("claim_token", &request.claim_token)?;
            claim::redeem_claim_token(ctx, claim_token, resource).await
        }
        jwt_bearer::GRANT_TYPE => {
            let assertion = require_field("assertion", &request.assertion)?;
            jwt_bearer::exchange_assertion(ctx, assertion, resource).await
        }
        _ => {
            let message = format!("grant_type must be one of {}", GRANT_TYPES.join(", "));
            Err(HttpError::new(ErrorCode::UnsupportedGrantType, message))
        }
    };
    response.map(Json)
}
