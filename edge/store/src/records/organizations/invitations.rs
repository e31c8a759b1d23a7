//! Invitations. An invitation is bound to an email address and contains no secret: only an account
//! whose provider has verified that address can accept it.

use crate::audit::{self, Actor, AuditDetails, AuditEventType};
use crate::engine::{Command, InternalError, Page, PartitionName, Record, Transaction, commands};
use crate::member_command::{self, CommandError, DomainError, MemberCommand, reject_conflict};
use crate::members;
use crate::organization::{Member, Organization};
use crate::users::{Account, User};
use doorward_policy::Timestamp;
use doorward_policy::credential::Membership;
use doorward_policy::email::Email;
use doorward_policy::id::{MembershipId, OrganizationId, UserId};
use doorward_policy::membership::INVITATION_LIFETIME;
use serde::{Deserialize, Serialize};

commands!(GetReceivedInvitation, RespondToInvitation, CancelInvitation; as_member: CreateInvitation, WithdrawInvitation, ListInvitations);

/// An offer of membership. It is valid only while its inviter could still make it.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    /// The invited address.
    pub email: Email,
    /// The role that the new member gets.
    pub role: String,
    /// The time after which the invitation cannot be accepted.
    pub expires_at: Timestamp,
    /// The address of the member who made the invitation.
    pub inviter_email: Email,
    inviter: (UserId, MembershipId),
}

impl Record for Invitation {
    const TABLE: &str = "invitation";
}

/// Maps a membership to the invitations that were made under it.
#[derive(Serialize, Deserialize)]
struct InviterIndexEntry(Email);

impl Record for InviterIndexEntry {
    const TABLE: &str = "sent";
}

/// Cancels the invitations that the membership `inviter` can no longer make, so that a later
/// promotion does not make them valid again.
pub(crate) fn cancel_invalid_invitations(
    inviter: &MembershipId,
    actor: &Actor,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    for InviterIndexEntry(email) in tx.scan_records(format_args!("{inviter} "), u32::MAX)? {
        if Invitation::find_valid(&email, tx)?.is_none() {
            cancel_invitation(&email, actor.clone(), tx)?;
        }
    }
    Ok(())
}

/// Deletes the invitation to `email`, and returns whether there was one.
pub(crate) fn cancel_invitation(
    email: &Email,
    actor: Actor,
    tx: &mut Transaction,
) -> Result<bool, InternalError> {
    let Some(invitation) = tx.get_record::<Invitation>(email)? else { return Ok(false) };
    invitation.delete_with_event(AuditEventType::Withdrawn, actor, tx).map(|()| true)
}

impl Invitation {
    /// Returns the invitation if its inviter could still make it.
    fn filter_valid(self, tx: &mut Transaction) -> Result<Option<Self>, InternalError> {
        let (inviter_id, membership_id) = &self.inviter;
        let inviter = tx.get_record::<Member>(inviter_id)?.map(|inviter| inviter.membership);
        let is_valid = tx.policy.is_invitation_valid(&self.role, membership_id, inviter.as_ref());
        Ok(is_valid.then_some(self))
    }

    fn find_valid(email: &Email, tx: &mut Transaction) -> Result<Option<Self>, InternalError> {
        tx.get_record::<Self>(email)?.map_or(Ok(None), |invitation| invitation.filter_valid(tx))
    }

    /// Returns the valid invitation of the first of `verified_emails` that has one.
    pub(crate) fn find_valid_for_any(
        verified_emails: &[Email],
        tx: &mut Transaction,
    ) -> Result<Option<Self>, InternalError> {
        verified_emails.iter().find_map(|email| Self::find_valid(email, tx).transpose()).transpose()
    }

    fn delete_with_event(
        &self,
        event_type: AuditEventType,
        actor: Actor,
        tx: &mut Transaction,
    ) -> Result<(), InternalError> {
        tx.delete_record::<Self>(&self.email)?;
        audit::record_event(event_type, actor, AuditDetails::from_role(&self.email, &self.role), tx)
    }
}

/// Invites an address, and replaces any earlier invitation to it.
#[derive(Serialize, Deserialize)]
pub struct CreateInvitation {
    /// The address to invite, which must not be that of a member.
    pub email: Email,
    /// The role to offer, which the actor must be able to grant.
    pub role: String,
}

impl MemberCommand for CreateInvitation {
    type Output = ();
    /// A second execution would record the invitation again.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        let Self { email, role } = self;
        tx.policy.check_role_assignment(&actor.membership, &role)?;
        if let Some(existing) = Invitation::find_valid(&email, tx)? {
            tx.policy.check_role_assignment(&actor.membership, &existing.role)?;
        }
        if members::has_member_with_email(&email, tx)? {
            return reject_conflict(format!("there is already a member with the address {email}"));
        }
        audit::record_event(
            AuditEventType::Invited,
            actor,
            AuditDetails::from_role(&email, &role),
            tx,
        )?;
        let invitation = Invitation {
            email,
            role,
            expires_at: tx.now + INVITATION_LIFETIME,
            inviter_email: actor.user.email.clone(),
            inviter: (actor.user.id.clone(), actor.membership.id.clone()),
        };
        let (email, expires_at) = (&invitation.email, Some(invitation.expires_at));
        tx.put_record(
            format!("{} {email}", actor.membership.id),
            &InviterIndexEntry(email.clone()),
            expires_at,
        )?;
        Ok(tx.put_record(email, &invitation, expires_at)?)
    }
}

/// Deletes the invitation to an address. The actor must be able to grant its role.
#[derive(Serialize, Deserialize)]
pub struct WithdrawInvitation(pub Email);

impl MemberCommand for WithdrawInvitation {
    type Output = ();
    /// A second execution would find no invitation.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let Some(invitation) = Invitation::find_valid(&self.0, tx)? else {
            return reject_conflict(format!("there is no open invitation to {}", self.0));
        };
        tx.policy.check_role_assignment(&actor.membership, &invitation.role)?;
        Ok(invitation.delete_with_event(AuditEventType::Withdrawn, actor.into(), tx)?)
    }
}

/// Returns a page of the valid invitations, ordered by address. It requires an admin.
#[derive(Serialize, Deserialize)]
pub struct ListInvitations {
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl MemberCommand for ListInvitations {
    type Output = Page<Invitation>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(
        self,
        actor: &Member,
        tx: &mut Transaction,
    ) -> Result<Self::Output, CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let page = tx.scan_page::<Invitation>("", &self.cursor, self.page_size)?;
        // An invitation for an undefined role is invalid, but is listed so that an admin can see
        // why.
        Ok(page.load_items(|invitation| match tx.policy.get_role(&invitation.role) {
            Some(_) => invitation.filter_valid(tx),
            None => Ok(Some(invitation)),
        })?)
    }
}

/// An invitation as the invited user sees it.
#[derive(Serialize, Deserialize)]
pub struct ReceivedInvitation {
    /// The inviting organization.
    pub organization: Organization,
    /// The role and the inviter.
    pub invitation: Invitation,
}

/// Returns the organization's valid invitation to any of `verified_emails`.
#[derive(Serialize, Deserialize)]
pub struct GetReceivedInvitation {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The email addresses that the user's sign-in provider has verified.
    pub verified_emails: Vec<Email>,
}

impl Command for GetReceivedInvitation {
    type Output = Option<ReceivedInvitation>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let pair = tx
            .get_record(&self.organization)?
            .zip(Invitation::find_valid_for_any(&self.verified_emails, tx)?);
        Ok(pair.map(|(organization, invitation)| ReceivedInvitation { organization, invitation }))
    }
}

/// Accepts or declines the organization's invitation to one of the account's addresses.
#[derive(Serialize, Deserialize)]
pub struct RespondToInvitation {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The invited user.
    pub account: Account,
    /// The id of the new membership to accept, or `None` to decline.
    pub membership: Option<MembershipId>,
}

impl Command for RespondToInvitation {
    type Output = Result<(), DomainError>;
    /// A second execution of a decline would find no invitation.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        member_command::split_error(self.apply_response(tx))
    }
}

impl RespondToInvitation {
    fn apply_response(self, tx: &mut Transaction) -> Result<(), CommandError> {
        let Account { user, verified_emails } = self.account;
        let is_member = tx.get_record::<Member>(&user.id)?.is_some();
        // Accepting never changes an existing member's role, and a repeated submission is not an
        // error.
        if is_member && self.membership.is_some() {
            return Ok(());
        }
        let invitation =
            Invitation::find_valid_for_any(&verified_emails, tx)?.ok_or(DomainError::NotFound)?;
        let user = User { email: invitation.email.clone(), ..user };
        let actor = Actor::User { id: user.id.clone(), email: user.email.clone() };
        let Some(id) = self.membership else {
            return Ok(invitation.delete_with_event(AuditEventType::Declined, actor, tx)?);
        };
        let membership = Membership { id, role: invitation.role.clone() };
        let account = Account { user, verified_emails };
        members::add_member(account, membership, tx)?.ok_or(DomainError::NotFound)?;
        Ok(invitation.delete_with_event(AuditEventType::Joined, actor, tx)?)
    }
}

/// Deletes an invitation on behalf of the operator. Returns whether there was one.
#[derive(Serialize, Deserialize)]
pub struct CancelInvitation {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The invited address.
    pub email: Email,
}

impl Command for CancelInvitation {
    type Output = bool;
    /// A second execution would report that there was no invitation.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<bool, InternalError> {
        cancel_invitation(&self.email, Actor::Operator, tx)
    }
}
