//! `GET /api/me`: the user, organization, project and scopes of the request's credential.

use super::guard::{RouteAccess, RouteRule};
use crate::accounts::summary::{NamedEntity, UserSummary};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Json;
use doorward_policy::budget::LimitKind;
use doorward_store::Rfc3339Timestamp;
use doorward_store::authorization::Caller;
use schemars::JsonSchema;
use serde::Serialize;

/// The user, organization, project and scopes of a credential.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Me")]
pub struct MeResponse {
    /// The user who approved the credential.
    user: UserSummary,
    organization: OrganizationMembership,
    /// The credential's project, or null for an organization-wide credential.
    project: Option<NamedEntity>,
    credential: CredentialSummary,
    /// Lists the approver's role and the granted scopes that the configuration no longer defines.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Seat")]
struct OrganizationMembership {
    #[serde(flatten)]
    organization: NamedEntity,
    /// The approver's current role.
    role: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Credential")]
struct CredentialSummary {
    id: String,
    /// `cli_session`, `oauth_client`, `api_key` or `service_auth`.
    kind: &'static str,
    /// The effective scopes: those that were granted and are within the approver's current role.
    scopes: Vec<String>,
    expires_at: Rfc3339Timestamp,
}

/// Any valid credential may read its own description.
pub struct MeAccess;

impl RouteAccess for MeAccess {
    const RULE: RouteRule = RouteRule::new(None, Some(LimitKind::Read));
}

/// Describes the credential of the call.
pub async fn get_me(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    (): (),
) -> Result<Json<MeResponse>, HttpError> {
    let caller = permit.caller();
    let warning = caller.find_undefined_names(ctx.policy()).map(|names| names.to_string());
    Ok(Json(MeResponse { warning, ..caller.into() }))
}

impl From<&Caller> for MeResponse {
    fn from(caller: &Caller) -> Self {
        let grant = &caller.credential.grant;
        Self {
            user: (&caller.approver.user).into(),
            organization: OrganizationMembership {
                organization: (&caller.organization).into(),
                role: caller.approver.membership.role.clone(),
            },
            project: grant.project.as_ref().map(|_| (&caller.project).into()),
            credential: CredentialSummary {
                id: caller.credential_id.as_str().into(),
                kind: grant.kind.as_str(),
                scopes: caller.scopes.clone(),
                expires_at: Rfc3339Timestamp(caller.credential.expires_at),
            },
            warning: None,
        }
    }
}
