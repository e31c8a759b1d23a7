//! The device authorization grant (RFC 8628). It issues a `cli_session` credential.

use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Form, Json};
use crate::oauth::params;
use crate::oauth::pending_authorization::{self, DeviceAuthorizationResponse};
use crate::oauth::redemption::Redemption;
use crate::oauth::token_response::TokenResponse;
use doorward_policy::id::ClientId;
use doorward_policy::label::Label;
use doorward_policy::pending_authorization::{Flow, PendingRequest};
use doorward_policy::resource::Resource;
use schemars::JsonSchema;
use serde::Deserialize;

/// The `grant_type` of this grant's token request (RFC 8628 section 3.4).
pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// The device authorization request (RFC 8628 section 3.1).
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "DeviceRequest")]
pub struct DeviceAuthorizationRequest {
    /// One of the shared client ids that `/auth.md` lists.
    #[schemars(required)]
    client_id: Option<String>,
    /// Space-separated scopes. If omitted, the default scopes are requested.
    scope: Option<String>,
    /// The URL of the protected resource that the credential is for (RFC 8707). If omitted, it is
    /// valid at every resource.
    resource: Option<String>,
}

/// Creates a pending authorization for a client that `agents.client_ids` lists.
pub async fn handle_authorization_request(
    ctx: &RequestContext,
    Form(request): Form<DeviceAuthorizationRequest>,
) -> Result<Json<DeviceAuthorizationResponse>, HttpError> {
    let DeviceAuthorizationRequest { client_id, scope, resource } = request;
    let client = params::parse_client_id(&ctx.request, &client_id)?;
    let client_name = Label::parse(client.as_str()).ok();
    let flow = ctx
        .policy()
        .create_device_flow(client)
        .map_err(|error| HttpError::new(ErrorCode::InvalidClient, error))?;
    let access = params::parse_access_request(&ctx.settings, &flow, &scope, resource.as_deref())?;
    let request = PendingRequest { flow, access, client_name, login_hint: None };
    pending_authorization::create_with_device_code(ctx, request).await.map(Json)
}

/// Returns the token if the user has approved (RFC 8628 section 3.5). Exactly one poll receives it.
pub async fn redeem_device_code(
    ctx: &RequestContext,
    client: ClientId,
    device_code: &str,
    resource: Option<Resource>,
) -> Result<TokenResponse, HttpError> {
    let redemption = Redemption::new(ctx, Flow::Device { client }, device_code)?;
    Ok(redemption.redeem_token(resource).await??.to_response(ctx.now))
}
