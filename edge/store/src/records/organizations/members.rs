//! An organization's members: joining, role changes and removal.

use crate::audit::{self, Actor, AuditDetails, AuditEventType};
use crate::credential_index::{self, CredentialIndex, ListedCredential};
use crate::engine::{Command, InternalError, Page, PartitionName, Record, Transaction, commands};
use crate::invitations::{self, Invitation};
use crate::member_command::{CommandError, DomainError, MemberCommand};
use crate::organization::{Member, Organization};
use crate::suspension::Suspension;
use crate::users::{Account, User};
use doorward_policy::credential::Membership;
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::membership::{AutoJoinState, MembershipChange};
use doorward_policy::role::OWNER;
use serde::{Deserialize, Serialize};
use std::time::Duration;

commands!(AutoJoin, RefreshMember; as_member: ListMembers, PreviewRemoval, ChangeMember);

/// An index of the members, ordered by email address.
#[derive(Serialize, Deserialize)]
struct MemberEmailEntry(UserId);

impl Record for MemberEmailEntry {
    const TABLE: &str = "roster";
}

/// An index of the members who have the role `owner`.
#[derive(Serialize, Deserialize)]
struct OwnerEntry(UserId);

impl Record for OwnerEntry {
    const TABLE: &str = "owner";
}

/// Marks an account or an address that has belonged to a member, so that `sign_in.join` undoes no
/// removal or demotion, even for an account with another provider. The record's id is the user id
/// or the address, alone or after one of the prefixes below.
#[derive(Serialize, Deserialize)]
struct MembershipMarker(UserId);

impl Record for MembershipMarker {
    const TABLE: &str = "admitted";
}

/// Marks an account or address that another member demoted or removed.
const RESTRICTED_PREFIX: &str = "restricted ";
/// Marks an account whose role `sign_in.join` changed. The record expires with the last earlier
/// lease.
const ROLE_CHANGED_PREFIX: &str = "role_changed ";

/// All verified addresses of a member. They are a separate record because a guarded call does not
/// need them.
#[derive(Default, Serialize, Deserialize)]
struct MemberEmails(Vec<Email>);

impl Record for MemberEmails {
    const TABLE: &str = "addresses";
}

impl Account {
    fn list_identifiers(&self) -> impl Iterator<Item = &str> {
        self.verified_emails.iter().map(Email::as_str).chain([self.user.id.as_str()])
    }

    /// Returns whether the account or any of its addresses has a [`MembershipMarker`] under
    /// `prefix`.
    fn has_marker(&self, prefix: &str, tx: &mut Transaction) -> Result<bool, InternalError> {
        for identifier in self.list_identifiers() {
            if tx.get_record::<MembershipMarker>(format_args!("{prefix}{identifier}"))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn record_emails(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        let id = &self.user.id;
        self.list_identifiers().try_for_each(|identifier| {
            tx.put_record(identifier, &MembershipMarker(id.clone()), None)
        })?;
        tx.put_record(id, &MemberEmails(self.verified_emails.clone()), None)
    }
}

impl Member {
    fn format_email_entry_id(&self) -> String {
        format!("{} {}", self.user.email, self.user.id)
    }

    fn save_with_indexes(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        let id = &self.user.id;
        if self.membership.role == OWNER {
            tx.put_record(id, &OwnerEntry(id.clone()), None)?;
        }
        tx.put_record(self.format_email_entry_id(), &MemberEmailEntry(id.clone()), None)?;
        tx.put_record(id, self, None)
    }

    fn delete_with_indexes(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.delete_record::<OwnerEntry>(&self.user.id)?;
        tx.delete_record::<MemberEmailEntry>(self.format_email_entry_id())?;
        tx.delete_record::<Self>(&self.user.id)
    }

    /// Returns the member's address and role, for an audit event.
    pub(crate) fn to_audit_details(&self) -> AuditDetails {
        AuditDetails::from_role(&self.user.email, &self.membership.role)
    }

    fn mark_restricted(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        let MemberEmails(verified_emails) = tx.get_record(&self.user.id)?.unwrap_or_default();
        let account = Account { user: self.user.clone(), verified_emails };
        let marker = MembershipMarker(self.user.id.clone());
        account.list_identifiers().try_for_each(|identifier| {
            tx.put_record(format_args!("{RESTRICTED_PREFIX}{identifier}"), &marker, None)
        })
    }

    fn change_role(
        mut self,
        role: String,
        actor: Actor,
        tx: &mut Transaction,
    ) -> Result<(), InternalError> {
        self.delete_with_indexes(tx)?;
        let previous_value = Some(std::mem::replace(&mut self.membership.role, role));
        self.save_with_indexes(tx)?;
        audit::record_event(
            AuditEventType::RoleChanged,
            actor.clone(),
            AuditDetails { previous_value, ..self.to_audit_details() },
            tx,
        )?;
        invitations::cancel_invalid_invitations(&self.membership.id, &actor, tx)
    }

    /// Removes the member, and returns the number of credentials that this revokes.
    pub(crate) fn remove_membership(
        &self,
        event_type: AuditEventType,
        actor: Actor,
        tx: &mut Transaction,
    ) -> Result<u32, InternalError> {
        self.delete_with_indexes(tx)?;
        let revoked_ids = credential_index::clear_index(
            &CredentialIndex::Membership(self.membership.id.clone()),
            tx,
        )?;
        audit::record_revoking_event(
            event_type,
            actor.clone(),
            self.to_audit_details(),
            &revoked_ids,
            tx,
        )?;
        invitations::cancel_invalid_invitations(&self.membership.id, &actor, tx)?;
        // A remaining invitation would let the user join again.
        for email in tx.get_record::<MemberEmails>(&self.user.id)?.unwrap_or_default().0 {
            invitations::cancel_invitation(&email, actor.clone(), tx)?;
        }
        tx.delete_record::<MemberEmails>(&self.user.id)?;
        Ok(revoked_ids.len() as u32)
    }
}

/// Inserts a member. Returns `None` if the user is suspended.
pub(crate) fn add_member(
    account: Account,
    membership: Membership,
    tx: &mut Transaction,
) -> Result<Option<Member>, InternalError> {
    if Suspension::find_active(&account.user.id, tx)?.is_some() {
        return Ok(None);
    }
    account.record_emails(tx)?;
    let member = Member { membership, user: account.user, joined_at: tx.now };
    member.save_with_indexes(tx)?;
    Ok(Some(member))
}

/// Returns whether `email` is a verified address of a current member.
pub(crate) fn has_member_with_email(
    email: &Email,
    tx: &mut Transaction,
) -> Result<bool, InternalError> {
    let Some(MembershipMarker(user)) = tx.get_record(email)? else { return Ok(false) };
    Ok(tx.get_record(user)?.is_some_and(|MemberEmails(emails)| emails.contains(email)))
}

/// Returns whether the organization has at least one owner.
pub(crate) fn has_owner(tx: &mut Transaction) -> Result<bool, InternalError> {
    Ok(!tx.scan_records::<OwnerEntry>("", 1)?.is_empty())
}

fn has_other_owner_than(user: &UserId, tx: &mut Transaction) -> Result<bool, InternalError> {
    Ok(tx.scan_records("", 2)?.iter().any(|OwnerEntry(owner)| owner != user))
}

/// Applies an entry of `sign_in.join`. Returns `None` if the organization does not exist, and
/// otherwise the time that the sender must wait for leases on a previous role to expire.
///
/// It does not set [`Command::REVOKES_ACCESS`], which would delay every sign-in that matches an
/// entry.
#[derive(Serialize, Deserialize)]
pub struct AutoJoin {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The user who is signing in.
    pub account: Account,
    /// The role of the entry, and the id to use if the membership is new.
    pub membership: Membership,
    /// Whether the entry also applies to a user whom an admin demoted or removed.
    pub overrides_restriction: bool,
}

impl Command for AutoJoin {
    type Output = Option<Duration>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        if tx.get_record::<Organization>(&self.organization)?.is_none() {
            return Ok(None);
        }
        let user = self.account.user.id.clone();
        let role_change_id = format!("{ROLE_CHANGED_PREFIX}{user}");
        if self.is_applicable(tx)? {
            if let Some(member) = tx.get_record::<Member>(&user)? {
                member.change_role(self.membership.role, Actor::Operator, tx)?;
                let leases_expire_at =
                    tx.now + crate::engine::sync_lease_settings(tx)?.get_revocation_delay(tx.now);
                tx.put_record(&role_change_id, &MembershipMarker(user), Some(leases_expire_at))?;
            } else if let Some(member) = add_member(self.account, self.membership, tx)? {
                audit::record_event(
                    AuditEventType::Joined,
                    Actor::Operator,
                    member.to_audit_details(),
                    tx,
                )?;
            }
        }
        // Reading the marker makes a retry wait too, although it finds the role already changed.
        let leases_expire_at =
            tx.get_row::<MembershipMarker>(&role_change_id)?.and_then(|row| row.expires_at);
        Ok(Some(leases_expire_at.map_or(Duration::ZERO, |expiry| tx.now.duration_until(expiry))))
    }
}

impl AutoJoin {
    fn is_applicable(&self, tx: &mut Transaction) -> Result<bool, InternalError> {
        let state = AutoJoinState {
            was_member: self.account.has_marker("", tx)?,
            is_invited: Invitation::find_valid_for_any(&self.account.verified_emails, tx)?
                .is_some(),
            has_owner: has_owner(tx)?,
        };
        Ok(state.should_auto_join(&self.membership.role)
            && (self.overrides_restriction || !self.account.has_marker(RESTRICTED_PREFIX, tx)?))
    }
}

/// Updates a member's name and addresses after a sign-in.
#[derive(Serialize, Deserialize)]
pub struct RefreshMember {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The account as the provider now describes it.
    pub account: Account,
}

impl Command for RefreshMember {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let Some(existing) = tx.get_record::<Member>(&self.account.user.id)? else { return Ok(()) };
        if tx
            .get_record(&existing.user.id)?
            .is_none_or(|MemberEmails(emails)| emails != self.account.verified_emails)
        {
            self.account.record_emails(tx)?;
        }
        let Account { user, verified_emails } = self.account;
        let email = verified_emails.into_iter().find(|email| *email == existing.user.email);
        let user = User { email: email.unwrap_or(user.email), ..user };
        if user == existing.user {
            return Ok(());
        }
        existing.delete_with_indexes(tx)?;
        Member { user, ..existing }.save_with_indexes(tx)
    }
}

/// Returns a page of the members, ordered by email address.
#[derive(Serialize, Deserialize)]
pub struct ListMembers {
    /// Selects the members whose address starts with it.
    pub email_prefix: String,
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl MemberCommand for ListMembers {
    type Output = Page<Member>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, _: &Member, tx: &mut Transaction) -> Result<Page<Member>, CommandError> {
        Ok(tx
            .scan_page(self.email_prefix, &self.cursor, self.page_size)?
            .load_items(|MemberEmailEntry(id)| tx.get_record(id))?)
    }
}

/// Returns the member `user`, if `actor` may give them `role` or, for `None`, remove them.
fn load_changeable_member(
    actor: &Member,
    user: &UserId,
    role: Option<&str>,
    tx: &mut Transaction,
) -> Result<Member, CommandError> {
    let subject: Member = tx.get_record(user)?.ok_or(DomainError::NotFound)?;
    let has_other_owner = has_other_owner_than(user, tx)?;
    let change = MembershipChange {
        actor: &actor.membership,
        subject: &subject.membership,
        role,
        has_other_owner,
    };
    tx.policy.check_membership_change(change)?;
    Ok(subject)
}

/// Returns a member, and a page of the credentials that removing them would revoke.
#[derive(Serialize, Deserialize)]
pub struct PreviewRemoval {
    /// The member, whom the actor must be allowed to remove.
    pub user: UserId,
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl MemberCommand for PreviewRemoval {
    type Output = (Member, Page<ListedCredential>);
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(
        self,
        actor: &Member,
        tx: &mut Transaction,
    ) -> Result<Self::Output, CommandError> {
        let subject = load_changeable_member(actor, &self.user, None, tx)?;
        let credentials = CredentialIndex::Membership(subject.membership.id.clone())
            .list_credentials(&self.cursor, self.page_size, tx)?;
        Ok((subject, credentials))
    }
}

/// Changes a member's role, or removes the member. Returns their email address.
#[derive(Serialize, Deserialize)]
pub struct ChangeMember {
    /// The member to change, who may be the actor.
    pub user: UserId,
    /// The new role, or `None` to remove the member.
    pub role: Option<String>,
}

impl MemberCommand for ChangeMember {
    type Output = Email;
    /// A second execution would not find a removed member, or would run with a changed role.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = true;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<Email, CommandError> {
        let subject = load_changeable_member(actor, &self.user, self.role.as_deref(), tx)?;
        let email = subject.user.email.clone();
        if self.user != actor.user.id
            && tx.policy.is_restriction(&subject.membership.role, self.role.as_deref())
        {
            subject.mark_restricted(tx)?;
        }
        match self.role {
            Some(role) if role == subject.membership.role => {}
            Some(role) => subject.change_role(role, actor.into(), tx)?,
            None => {
                let event_type = if self.user == actor.user.id {
                    AuditEventType::Left
                } else {
                    AuditEventType::Removed
                };
                subject.remove_membership(event_type, actor.into(), tx)?;
            }
        }
        Ok(email)
    }
}
