//! The rules for a submitted consent form: a user grants only what the page offered.

use crate::credential::Grant;
use crate::email::Email;
use crate::id::{OrganizationId, ProjectId};
use crate::pending_authorization::PendingRequest;
use alloc::format;
use alloc::string::String;
use sha2::{Digest, Sha256};

/// The value of a form's `project` field that selects every project of the organization.
pub const ALL_PROJECTS: &str = "*";

/// The form selects a project that the organization does not have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("project is not one of the organization's projects")]
pub struct UnknownProjectError;

/// Resolves the form's `project` among the organization's `projects`. Returns `None` for
/// [`ALL_PROJECTS`].
pub fn select_project<'a>(
    selected: &str,
    mut projects: impl Iterator<Item = &'a ProjectId>,
) -> Result<Option<ProjectId>, UnknownProjectError> {
    if selected == ALL_PROJECTS {
        return Ok(None);
    }
    projects.find(|id| id.as_str() == selected).cloned().map(Some).ok_or(UnknownProjectError)
}

/// Returns the digest of the `scopes` that an approval in `organization` would grant: 128 bits of
/// SHA-256, in hexadecimal. The consent page embeds one for each organization that it offers.
pub fn digest_offer(organization: &OrganizationId, scopes: &[String]) -> String {
    let hash = Sha256::digest(format!("{organization} {}", scopes.join(" ")));
    hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// Returns whether `shown_digests`, the page's results of [`digest_offer`], include `grant`. A role
/// or the configuration can change while the page is open, and that must not widen the approval.
pub fn was_offered(grant: &Grant, shown_digests: &str) -> bool {
    shown_digests.contains(&digest_offer(&grant.organization, &grant.scopes))
}

/// Returns the address to record with an approval of `request`: its `login_hint`, and otherwise the
/// approver's `primary_email`. The JWT bearer grant requires that address to remain verified.
pub fn select_approver_email<'a>(
    request: &'a PendingRequest,
    primary_email: &'a Email,
) -> &'a Email {
    request.login_hint.as_ref().unwrap_or(primary_email)
}
