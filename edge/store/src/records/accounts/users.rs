//! User accounts, and the index from a user to their organizations.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::sessions;
use crate::suspension::Suspension;
use doorward_policy::Timestamp;
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::label::Label;
use doorward_policy::sign_in::{MAX_ORGANIZATIONS, MembershipCounts, MembershipLimitError};
use serde::{Deserialize, Serialize};
use std::time::Duration;

commands!(GetAccount, RefreshAccount, ReserveOrganization, IndexMembership, UnindexMembership);

/// An upper bound on the time between writing a [`UserOrganizationEntry`] and creating its
/// membership.
const JOIN_GRACE_PERIOD: Duration = Duration::from_mins(10);

/// A user's identity at one sign-in provider.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// The id, which derives from the provider and its subject.
    pub id: UserId,
    /// The provider that verified `email`.
    pub provider: String,
    /// The address that pages and the audit log show.
    pub email: Email,
    /// The display name.
    pub name: Label,
}

/// A user with all of their verified addresses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    /// The user as of the latest sign-in.
    #[serde(rename = "person")]
    pub user: User,
    /// The addresses that the provider verified at the latest sign-in.
    #[serde(rename = "addresses")]
    pub verified_emails: Vec<Email>,
}

impl Record for Account {
    const TABLE: &str = "account";
}

/// An organization in which the user may be a member. It is written before the membership, so that
/// a suspension finds every membership. Only the organization's partition knows whether the user is
/// a member.
#[derive(Serialize, Deserialize)]
pub(crate) struct UserOrganizationEntry {
    organization: OrganizationId,
    /// The id of the form with which the user created the organization, if they did.
    #[serde(rename = "founded_by")]
    creation_form_id: Option<String>,
    /// The time of the latest attempt to join.
    #[serde(rename = "at")]
    updated_at: Timestamp,
}

impl Record for UserOrganizationEntry {
    const TABLE: &str = "affiliation";
}

impl UserOrganizationEntry {
    fn list_for_user(user: &UserId, tx: &mut Transaction) -> Result<Vec<Self>, InternalError> {
        tx.scan_records(format_args!("{user}/"), MAX_ORGANIZATIONS as u32)
    }

    /// Returns the organizations in which `user` may be a member.
    pub fn list_organization_ids(
        user: &UserId,
        tx: &mut Transaction,
    ) -> Result<Vec<OrganizationId>, InternalError> {
        Ok(Self::list_for_user(user, tx)?.into_iter().map(|entry| entry.organization).collect())
    }

    fn save_within_limits(
        self,
        user: &UserId,
        tx: &mut Transaction,
    ) -> Result<Result<(), MembershipLimitError>, InternalError> {
        let mut others = Self::list_for_user(user, tx)?;
        let existing =
            others.extract_if(.., |other| other.organization == self.organization).last();
        let counts = MembershipCounts {
            is_suspended: Suspension::find_active(user, tx)?.is_some(),
            created_count: others.iter().filter(|other| other.creation_form_id.is_some()).count(),
            joined_count: others.len(),
        };
        if let Err(error) = counts.check_limits(self.creation_form_id.is_some()) {
            return Ok(Err(error));
        }
        let creation_form_id =
            existing.and_then(|existing| existing.creation_form_id).or(self.creation_form_id);
        tx.put_record(
            format!("{user}/{}", self.organization),
            &Self { creation_form_id, ..self },
            None,
        )
        .map(Ok)
    }
}

/// Returns a user's account, if they have ever signed in.
#[derive(Serialize, Deserialize)]
pub struct GetAccount(pub UserId);

impl Command for GetAccount {
    type Output = Option<Account>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        tx.get_record(&self.0)
    }
}

/// Removes the addresses that the provider no longer verifies, whether or not the sign-in then
/// succeeds. New addresses are stored only with a session, after each has been checked for a
/// suspension. Returns the organizations in which the user may be a member.
#[derive(Serialize, Deserialize)]
pub struct RefreshAccount {
    /// The user who is signing in.
    pub user: UserId,
    /// The email addresses that the user's sign-in provider has verified.
    pub verified_emails: Vec<Email>,
}

impl Command for RefreshAccount {
    type Output = Result<Vec<OrganizationId>, Suspension>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.user.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        if let Some(mut account) = tx.get_record::<Account>(&self.user)?
            && account
                .verified_emails
                .extract_if(.., |email| !self.verified_emails.contains(email))
                .count()
                > 0
        {
            if !account.verified_emails.contains(&account.user.email) {
                sessions::delete_all_sessions(&self.user, tx)?;
            }
            tx.put_record(&self.user, &account, None)?;
        }
        match Suspension::find_active(&self.user, tx)? {
            Some(suspension) => Ok(Err(suspension)),
            None => UserOrganizationEntry::list_organization_ids(&self.user, tx).map(Ok),
        }
    }
}

/// The first step of creating an organization. Returns the id to use. The same `form_id` gives the
/// same id, so a repeated submission creates one organization.
#[derive(Serialize, Deserialize)]
pub struct ReserveOrganization {
    /// The user who creates the organization.
    pub user: UserId,
    /// The idempotency key of the form.
    pub form_id: String,
    /// The id to use if `form_id` is new.
    pub new_id: OrganizationId,
}

impl Command for ReserveOrganization {
    type Output = Result<OrganizationId, MembershipLimitError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.user.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let creation_form_id = Some(self.form_id);
        let existing = UserOrganizationEntry::list_for_user(&self.user, tx)?
            .into_iter()
            .find(|other| other.creation_form_id == creation_form_id);
        let id = existing.map_or(self.new_id, |existing| existing.organization);
        let entry = UserOrganizationEntry {
            organization: id.clone(),
            creation_form_id,
            updated_at: tx.now,
        };
        Ok(entry.save_within_limits(&self.user, tx)?.map(|()| id))
    }
}

/// The first step of joining an organization. It checks the user's limits, and writes the index
/// entry.
#[derive(Serialize, Deserialize)]
pub struct IndexMembership {
    /// The joining user.
    pub user: UserId,
    /// The organization to join.
    pub organization: OrganizationId,
}

impl Command for IndexMembership {
    type Output = Result<(), MembershipLimitError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.user.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        UserOrganizationEntry {
            organization: self.organization,
            creation_form_id: None,
            updated_at: tx.now,
        }
        .save_within_limits(&self.user, tx)
    }
}

/// Deletes the index entry of an organization that reported that the user is not a member, unless a
/// join may be in progress.
#[derive(Serialize, Deserialize)]
pub struct UnindexMembership {
    /// The user whose index is changed.
    pub user: UserId,
    /// The organization to remove from the index.
    pub organization: OrganizationId,
}

impl Command for UnindexMembership {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.user.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let id = format!("{}/{}", self.user, self.organization);
        match tx.get_record::<UserOrganizationEntry>(&id)? {
            Some(entry) if entry.updated_at + JOIN_GRACE_PERIOD <= tx.now => {
                tx.delete_record::<UserOrganizationEntry>(id)
            }
            _ => Ok(()),
        }
    }
}
