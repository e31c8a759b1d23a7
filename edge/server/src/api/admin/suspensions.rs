//! The operator's API that suspends an email address in every organization.

use crate::InternalError;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::host::store::StoreClient;
use crate::http::extract::{FromRequest, Json, RequestSpec, SecurityRequirement, invalid_request};
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_store::compute_digest;
use doorward_store::invitations::CancelInvitation;
use doorward_store::suspension::{RemoveSuspendedMember, SuspendAccount, SuspendEmail, Suspension};
use futures_util::future::try_join_all;
use http::header::WWW_AUTHENTICATE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A caller whose bearer token is `DOORWARD_OPERATOR_SECRET`.
pub struct Operator;

impl FromRequest for Operator {
    const REQUEST_SPEC: RequestSpec =
        RequestSpec::with_security(SecurityRequirement::OperatorSecret);

    /// Compares digests, so that the comparison's timing reveals nothing about the secret.
    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let Some(expected) = &ctx.settings.operator_secret_digest else {
            let message = "this route is disabled because DOORWARD_OPERATOR_SECRET is not set";
            return Err(HttpError::new(ErrorCode::NotFound, message).with_log_reason(message));
        };
        if ctx.request.get_authorization("bearer").map(compute_digest).as_ref() == Some(expected) {
            return Ok(Self);
        }
        Err(HttpError::new(
            ErrorCode::Unauthorized,
            "the bearer token must be DOORWARD_OPERATOR_SECRET",
        )
        .with_header(WWW_AUTHENTICATE, r#"Bearer realm="operator""#))
    }
}

/// The email address to suspend.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuspensionRequest {
    email: String,
}

/// The counts of what this request ended. Repeating the request is safe, and completes a suspension
/// that an error interrupted.
#[derive(Default, Serialize, JsonSchema)]
pub struct SuspensionReport {
    /// The id to add to `sign_in.lifted` to cancel the suspension.
    id: String,
    email: String,
    /// The number of accounts that have ever signed in with the address.
    accounts: usize,
    sessions: usize,
    memberships: usize,
    credentials: u32,
    invitations: usize,
    /// The ids of the user's former organizations that now have no owner.
    ownerless: Vec<String>,
}

/// Blocks sign-in for an email address, and ends its sessions, memberships, credentials and
/// invitations.
pub async fn suspend_address(
    ctx: &RequestContext,
    (Operator, Json(request)): (Operator, Json<SuspensionRequest>),
) -> Result<Json<SuspensionReport>, HttpError> {
    let email =
        Email::parse(&request.email).map_err(|error| invalid_request(format!("email {error}")))?;
    let suspension = Suspension { id: ctx.random.generate_id("sus_")? };
    // If the address is already suspended, this returns the existing suspension.
    let address = ctx.store.execute(SuspendEmail(email.clone(), suspension)).await?;
    let mut report = SuspensionReport {
        id: address.suspension.id.clone(),
        email: email.to_string(),
        accounts: address.users.len(),
        ..SuspensionReport::default()
    };
    for user in &address.users {
        suspend_account(&ctx.store, user, &address.suspension, &mut report).await?;
    }
    for organization in address.inviting_organizations {
        let command = CancelInvitation { organization, email: email.clone() };
        report.invitations += usize::from(ctx.store.execute(command).await?);
    }
    Ok(Json(report))
}

/// Ends the sessions and memberships of `user`, and adds their counts to `report`.
async fn suspend_account(
    store: &StoreClient,
    user: &UserId,
    suspension: &Suspension,
    report: &mut SuspensionReport,
) -> Result<(), InternalError> {
    let (session_count, organizations) =
        store.execute(SuspendAccount(user.clone(), suspension.clone())).await?;
    report.sessions += session_count;
    let remove_membership = |organization: &OrganizationId| {
        store.execute(RemoveSuspendedMember {
            organization: organization.clone(),
            user: user.clone(),
            suspension: suspension.clone(),
        })
    };
    // The removals run concurrently, because each waits for its organization's leases to expire.
    let removals = try_join_all(organizations.iter().map(remove_membership)).await?;
    for (organization, removal) in organizations.iter().zip(removals) {
        report.memberships += usize::from(removal.revoked_count.is_some());
        report.credentials += removal.revoked_count.unwrap_or(0);
        report.ownerless.extend(removal.is_ownerless.then(|| organization.to_string()));
    }
    Ok(())
}
