//! Indexes from an email address to its accounts and invitations.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::suspension::Suspension;
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::membership::INVITATION_LIFETIME;
use serde::{Deserialize, Serialize};

commands!(ListInvitingOrganizations, IndexUserEmail, IndexInvitation);

/// The maximum number of inviting organizations that are returned for one address.
const MAX_SCANNED_INVITATIONS: u32 = 100;

/// An account that has signed in with the address. The entry remains after the account drops the
/// address, so that dropping it does not evade a suspension.
#[derive(Serialize, Deserialize)]
struct EmailUserEntry(UserId);

impl Record for EmailUserEntry {
    const TABLE: &str = "address_holder";
}

/// An organization that has invited the address. Only the organization's partition knows whether
/// the invitation is still valid.
#[derive(Serialize, Deserialize)]
struct EmailInvitationEntry(OrganizationId);

impl Record for EmailInvitationEntry {
    const TABLE: &str = "invited";
}

/// Returns the users who have signed in with `email`.
pub(crate) fn list_users_by_email(
    email: &Email,
    tx: &mut Transaction,
) -> Result<Vec<UserId>, InternalError> {
    Ok(tx
        .scan_records(format_args!("{email} "), u32::MAX)?
        .into_iter()
        .map(|EmailUserEntry(id)| id)
        .collect())
}

/// Returns the organizations that may have a valid invitation for `email`.
pub(crate) fn list_inviting_organizations(
    email: &Email,
    tx: &mut Transaction,
) -> Result<Vec<OrganizationId>, InternalError> {
    let entries = tx.scan_records(format_args!("{email} "), MAX_SCANNED_INVITATIONS)?;
    Ok(entries.into_iter().map(|EmailInvitationEntry(id)| id).collect())
}

/// Returns the organizations that may have a valid invitation for the address.
#[derive(Serialize, Deserialize)]
pub struct ListInvitingOrganizations(pub Email);

impl Command for ListInvitingOrganizations {
    type Output = Vec<OrganizationId>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        list_inviting_organizations(&self.0, tx)
    }
}

/// Records that `user` has signed in with `email`. Returns the address's suspension instead, if it
/// has one.
#[derive(Serialize, Deserialize)]
pub struct IndexUserEmail {
    /// A verified address of the user.
    pub email: Email,
    /// The user who is signing in.
    pub user: UserId,
}

impl Command for IndexUserEmail {
    type Output = Result<(), Suspension>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.email.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        if let Some(suspension) = Suspension::find_active(&self.email, tx)? {
            return Ok(Err(suspension));
        }
        let id = format!("{} {}", self.email, self.user);
        if tx.get_record::<EmailUserEntry>(&id)?.is_none() {
            tx.put_record(id, &EmailUserEntry(self.user), None)?;
        }
        Ok(Ok(()))
    }
}

/// Records that `organization` has invited `email`, for the lifetime of an invitation.
#[derive(Serialize, Deserialize)]
pub struct IndexInvitation {
    /// The invited address.
    pub email: Email,
    /// The inviting organization.
    pub organization: OrganizationId,
}

impl Command for IndexInvitation {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.email.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let id = format!("{} {}", self.email, self.organization);
        tx.put_record(
            id,
            &EmailInvitationEntry(self.organization),
            Some(tx.now + INVITATION_LIFETIME),
        )
    }
}
