//! Suspension of an email address, then of each account that has used it, and then of each of their
//! memberships.
//!
//! Each step writes a marker that blocks new work in its partition, and returns the partitions for
//! the next step. Sign-in and joining write their index entries in the same order, so whichever
//! runs second sees the other.

use crate::audit::{Actor, AuditEventType};
use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::organization::{Member, Organization};
use crate::users::UserOrganizationEntry;
use crate::{email_index, members, sessions};
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use serde::{Deserialize, Serialize};
use std::fmt::Display;

commands!(SuspendEmail, SuspendAccount, RemoveSuspendedMember);

/// The marker of a suspended address or user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Suspension {
    /// The id that the operator lists in `sign_in.lifted` to cancel the suspension.
    pub id: String,
}

impl Record for Suspension {
    const TABLE: &str = "suspension";
}

impl Suspension {
    /// Returns a suspension of `subject`, an address or a user id, that has not been cancelled.
    pub(crate) fn find_active(
        subject: impl Display,
        tx: &mut Transaction,
    ) -> Result<Option<Self>, InternalError> {
        let suspensions: Vec<Self> = tx.scan_records(format_args!("{subject} "), u32::MAX)?;
        Ok(suspensions.into_iter().find(|suspension| {
            !tx.policy.sign_in.cancelled_suspension_ids.contains(&suspension.id)
        }))
    }

    fn save_for_subject(
        &self,
        subject: impl Display,
        tx: &mut Transaction,
    ) -> Result<(), InternalError> {
        tx.put_record(format!("{subject} {}", self.id), self, None)
    }
}

/// The output of [`SuspendEmail`].
#[derive(Serialize, Deserialize)]
pub struct SuspendedEmail {
    /// The suspension that is now in effect.
    pub suspension: Suspension,
    /// The users who have signed in with the address.
    pub users: Vec<UserId>,
    /// The organizations that may have invited the address.
    pub inviting_organizations: Vec<OrganizationId>,
}

/// Suspends an address. An address that is already suspended keeps its existing suspension.
#[derive(Serialize, Deserialize)]
pub struct SuspendEmail(pub Email, pub Suspension);

impl Command for SuspendEmail {
    type Output = SuspendedEmail;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<SuspendedEmail, InternalError> {
        let Self(email, new_suspension) = self;
        let suspension = Suspension::find_active(&email, tx)?.unwrap_or(new_suspension);
        suspension.save_for_subject(&email, tx)?;
        let (users, inviting_organizations) = (
            email_index::list_users_by_email(&email, tx)?,
            email_index::list_inviting_organizations(&email, tx)?,
        );
        Ok(SuspendedEmail { suspension, users, inviting_organizations })
    }
}

/// Suspends a user. Returns the number of deleted sessions, and the organizations in which the user
/// may be a member.
#[derive(Serialize, Deserialize)]
pub struct SuspendAccount(pub UserId, pub Suspension);

impl Command for SuspendAccount {
    type Output = (usize, Vec<OrganizationId>);
    /// A second execution would report that it deleted no session.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        self.1.save_for_subject(&self.0, tx)?;
        Ok((
            sessions::delete_all_sessions(&self.0, tx)?,
            UserOrganizationEntry::list_organization_ids(&self.0, tx)?,
        ))
    }
}

/// The output of [`RemoveSuspendedMember`].
#[derive(Serialize, Deserialize)]
pub struct SuspendedMemberRemoval {
    /// The number of revoked credentials, or `None` if the user was not a member.
    pub revoked_count: Option<u32>,
    /// Whether the organization now has no owner. A second execution reports this too.
    pub is_ownerless: bool,
}

/// Removes a suspended user from an organization, even if they are its last owner, because an
/// offboarded user must keep no access.
#[derive(Serialize, Deserialize)]
pub struct RemoveSuspendedMember {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The suspended user.
    pub user: UserId,
    /// The marker that keeps the user from joining again.
    pub suspension: Suspension,
}

impl Command for RemoveSuspendedMember {
    type Output = SuspendedMemberRemoval;
    /// A second execution would report that it revoked nothing.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = true;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        self.suspension.save_for_subject(&self.user, tx)?;
        let member = tx.get_record::<Member>(&self.user)?;
        let revoked_count = member
            .map(|member| member.remove_membership(AuditEventType::Suspended, Actor::Operator, tx))
            .transpose()?;
        let exists = tx.get_record::<Organization>(&self.organization)?.is_some();
        Ok(SuspendedMemberRemoval {
            revoked_count,
            is_ownerless: exists && !members::has_owner(tx)?,
        })
    }
}
