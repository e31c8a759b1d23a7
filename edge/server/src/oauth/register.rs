//! Dynamic client registration (RFC 7591). Every client is public, and uses the authorization code
//! grant. Other requested values are replaced, and the response states those (section 3.2.1).

use crate::auth::throttle;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{FromRequest, Json, RequestSpec};
use crate::http::response::Created;
use doorward_policy::authorization_code::{GRANT_TYPE, RESPONSE_TYPE};
use doorward_policy::client::{
    AUTH_METHOD, ClientProfile, ClientRegistrationError, ClientRegistrationRequest,
};
use doorward_policy::id::ClientId;
use doorward_store::clients::{RegisterClient, RegisteredClient, format_client_id_prefix};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The client registration request (RFC 7591 section 3.1).
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ClientMetadata")]
pub struct RegistrationRequest {
    /// HTTPS or loopback URIs, without credentials or fragments.
    #[schemars(required)]
    redirect_uris: Option<Vec<String>>,
    /// The client's name, which the consent page shows as unverified.
    client_name: Option<String>,
    /// If given, must include `authorization_code`.
    grant_types: Option<Vec<String>>,
    /// If given, must include `code`.
    response_types: Option<Vec<String>>,
}

/// The client information response (RFC 7591 section 3.2.1).
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RegisteredClient")]
pub struct RegistrationResponse {
    client_id: String,
    client_id_issued_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_name: Option<String>,
    /// The requested URIs that are permitted. The others are omitted.
    redirect_uris: Vec<String>,
    grant_types: [&'static str; 1],
    response_types: [&'static str; 1],
    /// Always `none`.
    token_endpoint_auth_method: &'static str,
}

/// A malformed body returns `invalid_client_metadata`, not `invalid_request` (section 3.2.2).
impl FromRequest for RegistrationRequest {
    const REQUEST_SPEC: RequestSpec = Json::<Self>::REQUEST_SPEC;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let result = Json::from_request(ctx).await.map(|Json(metadata)| metadata);
        result.map_err(|error| {
            error.replace_code(ErrorCode::InvalidRequest, ErrorCode::InvalidClientMetadata)
        })
    }
}

/// Registers a client. The request counts against `limits.starts_per_minute`.
pub async fn handle_registration_request(
    ctx: &RequestContext,
    request: RegistrationRequest,
) -> Result<Created<RegistrationResponse>, HttpError> {
    let ClientProfile { name, redirect_uris } =
        ctx.policy().register_client(&ClientRegistrationRequest {
            name: request.client_name,
            redirect_uris: request.redirect_uris.unwrap_or_default(),
            grant_types: request.grant_types.unwrap_or_default(),
            response_types: request.response_types.unwrap_or_default(),
        })?;
    let rate_counter = throttle::create_flow_start_increment(ctx);
    let id = ClientId::new(ctx.random.generate_id(&format_client_id_prefix(&rate_counter))?);
    let client = RegisteredClient { id, name, redirect_uris, is_approved: false };
    ctx.store
        .execute(RegisterClient(client.clone(), rate_counter))
        .await?
        .map_err(throttle::create_flow_start_error)?;
    Ok(Created(RegistrationResponse {
        client_id: client.id.to_string(),
        client_id_issued_at: ctx.now.as_seconds(),
        client_name: client.name.map(|name| name.to_string()),
        redirect_uris: client.redirect_uris,
        grant_types: [GRANT_TYPE],
        response_types: [RESPONSE_TYPE],
        token_endpoint_auth_method: AUTH_METHOD,
    }))
}

impl From<ClientRegistrationError> for HttpError {
    fn from(error: ClientRegistrationError) -> Self {
        match error {
            ClientRegistrationError::Redirect(_) => Self::new(ErrorCode::InvalidRedirectUri, error),
            _ => Self::new(ErrorCode::InvalidClientMetadata, error),
        }
    }
}
