//! The JSON handoff: the steps of the device grant (RFC 8628 sections 3.1 to 3.5) for clients with
//! no OAuth library. It issues an `api_key` credential.

use super::params;
use super::pending_authorization::{self, DeviceAuthorizationResponse};
use super::redemption::{IssuedToken, Redemption};
use crate::Response;
use crate::accounts::summary::NamedEntity;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::Json;
use crate::http::response::{self, IntoResponse, ResponseSpec};
use doorward_policy::pending_authorization::{Flow, PendingRequest, PollError};
use doorward_store::Rfc3339Timestamp;
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A request for an API key. An unknown field is rejected, because a misspelled `requested_scopes`
/// would otherwise request the default scopes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HandoffRequest {
    /// The agent's name, which the consent page shows as unverified.
    client_name: Option<String>,
    /// If omitted, the default scopes are requested.
    requested_scopes: Option<Vec<String>>,
    /// The URL of the protected resource that the credential is for (RFC 8707). If omitted, it is
    /// valid at every resource.
    resource: Option<String>,
}

/// A poll for the result of a handoff.
#[derive(Deserialize, JsonSchema)]
pub struct PollRequest {
    device_code: String,
    /// Restricts the key to this resource, which must be within the approved one.
    resource: Option<String>,
}

/// The issued API key.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ApiKey")]
pub struct ApiKeyResponse {
    /// The bearer token. It is returned only once.
    api_key: String,
    scopes: Vec<String>,
    expires_at: Rfc3339Timestamp,
    organization: NamedEntity,
    /// Null if the key is valid for every project of the organization.
    project: Option<NamedEntity>,
}

/// The response while no user has decided.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Pending")]
pub struct PendingResponse {
    /// Always `pending`.
    status: &'static str,
    /// Minimum seconds between polls.
    interval: u32,
}

/// A successful poll: status 200 with the key, or status 202 while it is pending.
pub enum PollResponse {
    Ready(ApiKeyResponse),
    Pending(PendingResponse),
}

impl IntoResponse for PollResponse {
    const RESPONSE_SPECS: &'static [ResponseSpec] = &[
        ResponseSpec::with_json::<ApiKeyResponse>(StatusCode::OK),
        ResponseSpec::with_json::<PendingResponse>(StatusCode::ACCEPTED),
    ];

    fn into_response(self) -> Response {
        match self {
            Self::Ready(key) => response::create_json(StatusCode::OK, &key),
            Self::Pending(pending) => response::create_json(StatusCode::ACCEPTED, &pending),
        }
    }
}

/// Creates a pending authorization for an API key.
pub async fn handle_start_request(
    ctx: &RequestContext,
    Json(request): Json<HandoffRequest>,
) -> Result<Json<DeviceAuthorizationResponse>, HttpError> {
    let (flow, scopes) = (Flow::Handoff, request.requested_scopes.iter().flatten());
    let access =
        params::parse_access_request(&ctx.settings, &flow, scopes, request.resource.as_deref())?;
    let client_name = params::parse_client_name(request.client_name.as_deref())?;
    let request = PendingRequest { flow, access, client_name, login_hint: None };
    pending_authorization::create_with_device_code(ctx, request).await.map(Json)
}

/// Returns the API key if an admin has approved it. Exactly one poll receives the key.
pub async fn handle_poll_request(
    ctx: &RequestContext,
    Json(request): Json<PollRequest>,
) -> Result<PollResponse, HttpError> {
    let redemption = Redemption::new(ctx, Flow::Handoff, &request.device_code)?;
    let resource = params::parse_resource(&ctx.settings, request.resource.as_deref())?;
    match redemption.redeem_token(resource).await? {
        Ok(issued_token) => Ok(PollResponse::Ready(issued_token.into())),
        Err(error) => convert_poll_error(error),
    }
}

impl From<IssuedToken> for ApiKeyResponse {
    fn from(IssuedToken { token, credential, .. }: IssuedToken) -> Self {
        Self {
            api_key: token.expose_secret().into(),
            scopes: credential.scopes,
            expires_at: Rfc3339Timestamp(credential.expires_at),
            organization: (&credential.organization).into(),
            project: credential.project.as_ref().map(NamedEntity::from),
        }
    }
}

/// Unlike the token endpoint, the handoff reports a pending request as a success.
fn convert_poll_error(error: PollError) -> Result<PollResponse, HttpError> {
    Err(match error {
        PollError::Pending { interval } => {
            return Ok(PollResponse::Pending(PendingResponse { status: "pending", interval }));
        }
        PollError::SlowDown { interval } => {
            HttpError::new(ErrorCode::RateLimited, error).with_poll_interval(interval)
        }
        PollError::Denied => HttpError::new(ErrorCode::Forbidden, error),
        PollError::Expired => HttpError::new(ErrorCode::Expired, error),
        PollError::Consumed => HttpError::new(ErrorCode::Consumed, error),
        PollError::WrongFlow => HttpError::new(ErrorCode::InvalidGrant, error),
    })
}
