//! Directs a user to their first organization, through an invitation or by creating one.

use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::host::store::StoreClient;
use crate::html::return_to::ReturnTo;
use crate::{InternalError, Response, paths};
use doorward_policy::email::Email;
use doorward_policy::id::OrganizationId;
use doorward_store::email_index::ListInvitingOrganizations;
use doorward_store::invitations::{GetReceivedInvitation, ReceivedInvitation};
use futures_util::future::try_join_all;
use std::collections::BTreeSet;

/// Redirects a user who has no organization to their first invitation, or else to the form that
/// creates one. Either page then returns to `path`.
pub async fn redirect_to_onboarding(
    ctx: &RequestContext,
    session_user: &SessionUser,
    path: &str,
) -> Result<Response, HttpError> {
    let invitations = list_invitations(&ctx.store, &session_user.addresses).await?;
    let join_path = invitations.first().map(|first| build_join_path(&first.organization.id));
    Ok(ReturnTo::redirect_via(ctx, join_path.as_deref().unwrap_or(paths::NEW_ORGANIZATION), path))
}

/// Returns the path of the page where a user responds to an invitation from `organization`.
pub fn build_join_path(organization: &OrganizationId) -> String {
    format!("{}/{organization}/join", paths::CONSOLE)
}

/// Returns the open invitations to any of `addresses`, which must be verified.
pub async fn list_invitations(
    store: &StoreClient,
    addresses: &[Email],
) -> Result<Vec<ReceivedInvitation>, InternalError> {
    let organizations = list_inviting_organizations(store, addresses).await?;
    let lookups = organizations.into_iter().map(|organization| {
        store.execute(GetReceivedInvitation { organization, verified_emails: addresses.into() })
    });
    Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
}

/// Reads the email index, which can list an organization whose invitation has since ended.
async fn list_inviting_organizations(
    store: &StoreClient,
    addresses: &[Email],
) -> Result<BTreeSet<OrganizationId>, InternalError> {
    let lookups =
        addresses.iter().map(|email| store.execute(ListInvitingOrganizations(email.clone())));
    Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
}
