//! The API that lists and revokes credentials. It requires the scope `admin:keys`.

use crate::accounts::summary::UserSummary;
use crate::api::guard::{RouteAccess, RouteRule};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Json, Query};
use doorward_policy::id::CredentialId;
use doorward_policy::membership::KEYS_SCOPE;
use doorward_store::Rfc3339Timestamp;
use doorward_store::credential_index::{
    ListCredentialsAsCaller, ListedCredential, RevokeCredentialAsCaller,
};
use doorward_store::member_command::DomainError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const PAGE_SIZE: u32 = 50;

/// Requires the scope `admin:keys`. The partition repeats the authorization in the same
/// transaction as the command. These routes charge no budget, so that a leaked key cannot prevent
/// its own revocation by exhausting one.
pub struct KeyAdminAccess;

impl RouteAccess for KeyAdminAccess {
    const RULE: RouteRule = RouteRule::new(Some(KEYS_SCOPE), None);
}

/// The query parameter that selects a page of credentials.
#[derive(Deserialize, JsonSchema)]
pub struct CredentialPageQuery {
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

/// One page of credentials.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Keys")]
pub struct CredentialListResponse {
    /// The active credentials, newest first. A caller that is restricted to one project gets only
    /// that project's.
    keys: Vec<CredentialResponse>,
    /// The cursor of the next page, or null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Key")]
struct CredentialResponse {
    id: String,
    /// `cli_session`, `oauth_client`, `api_key` or `service_auth`.
    kind: &'static str,
    name: Option<String>,
    /// The project's id, or null if the credential is valid for every project.
    project: Option<String>,
    approver: UserSummary,
    granted_scopes: Vec<String>,
    /// The granted scopes that the approver's current role still covers.
    scopes: Vec<String>,
    created_at: Rfc3339Timestamp,
    expires_at: Rfc3339Timestamp,
    /// The time of the last use, which can be up to a minute out of date.
    last_used_at: Option<Rfc3339Timestamp>,
}

fn build_credential_response(credential: ListedCredential) -> CredentialResponse {
    let ListedCredential { stored, approver, effective_scopes, .. } = credential;
    let grant = stored.credential.grant;
    CredentialResponse {
        id: stored.id.to_string(),
        kind: grant.kind.as_str(),
        name: stored.name.map(|name| name.to_string()),
        project: grant.project.map(|project| project.to_string()),
        approver: (&approver).into(),
        granted_scopes: grant.scopes,
        scopes: effective_scopes,
        created_at: Rfc3339Timestamp(stored.created_at),
        expires_at: Rfc3339Timestamp(stored.credential.expires_at),
        last_used_at: stored.last_used_at.map(Rfc3339Timestamp),
    }
}

/// Returns one page of the organization's active credentials.
pub async fn list_credentials(
    _: &RequestContext,
    permit: &Permit<'_>,
    Query(query): Query<CredentialPageQuery>,
) -> Result<Json<CredentialListResponse>, HttpError> {
    let cursor = query.cursor.unwrap_or_default();
    let create_command =
        |authorization| ListCredentialsAsCaller { authorization, cursor, page_size: PAGE_SIZE };
    let page = permit.execute_reauthorized(create_command).await?;
    Ok(Json(CredentialListResponse {
        keys: page.items.into_iter().map(build_credential_response).collect(),
        next_cursor: page.next_cursor,
    }))
}

/// Revokes the credential `{id}`. A repeated request also succeeds.
pub async fn revoke_credential(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    (): (),
) -> Result<(), HttpError> {
    let id = CredentialId::new(ctx.get_path_parameter("id"));
    let create_command = |authorization| RevokeCredentialAsCaller { authorization, id };
    let result = permit.execute_reauthorized(create_command).await?;
    result.map_err(|_: DomainError| HttpError::new(ErrorCode::NotFound, "no such credential"))
}
