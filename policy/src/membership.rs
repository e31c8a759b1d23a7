//! Permissions to invite, promote, demote and remove members, and to manage their credentials.

use crate::config::Policy;
use crate::credential::{Grant, Membership};
use crate::id::MembershipId;
use crate::role::OWNER;
use crate::time::duration_from_days;
use core::iter;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// How long an invitation can be accepted.
pub const INVITATION_LIFETIME: Duration = duration_from_days(7);
/// The scope that lets a credential list and revoke other credentials.
pub const KEYS_SCOPE: &str = "admin:keys";

/// Why a member cannot perform an administrative action. The messages are shown to that member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum MembershipError {
    /// The actor's role is not an admin role.
    #[error("only an admin of the organization can do that")]
    NotAdmin,
    /// The old or new role is neither the actor's role nor one that it extends.
    #[error("you can give, change or remove only your own role, or one that it extends")]
    AboveOwnRole,
    /// The change would leave the organization without an owner.
    #[error("an organization must keep an owner; make someone else an owner first")]
    LastOwner,
}

/// A requested role change or removal.
#[derive(Clone, Copy, Debug)]
pub struct MembershipChange<'a> {
    /// The member who requests the change.
    pub actor: &'a Membership,
    /// The member to whom it applies.
    pub subject: &'a Membership,
    /// The new role, or `None` to end the membership.
    pub role: Option<&'a str>,
    /// Whether a member other than `subject` is an owner.
    pub has_other_owner: bool,
}

/// The membership state of a user who matches a `sign_in.join` entry.
#[derive(Clone, Copy, Debug)]
pub struct AutoJoinState {
    /// Whether this account, or any of its email addresses, is or has been a member.
    pub was_member: bool,
    /// Whether the user has a pending invitation to the organization.
    pub is_invited: bool,
    /// Whether the organization has an owner.
    pub has_owner: bool,
}

impl AutoJoinState {
    /// Returns whether the entry for `role` adds the user. An entry applies only once, so that it
    /// cannot undo a removal, and an invitation takes precedence. An `owner` entry also applies
    /// whenever the organization has no owner, as after the suspension of the last one.
    pub fn should_auto_join(self, role: &str) -> bool {
        !(self.was_member || self.is_invited) || (role == OWNER && !self.has_owner)
    }
}

impl Grant {
    /// Returns whether a credential with this grant and [`KEYS_SCOPE`] can revoke `other`. A
    /// credential that is restricted to a project can manage only that project's credentials.
    pub fn can_manage_grant(&self, other: &Self) -> bool {
        self.project.is_none() || self.project == other.project
    }
}

impl Policy {
    /// Checks that `role` is defined and is an admin role.
    pub fn check_admin(&self, role: &str) -> Result<(), MembershipError> {
        self.get_role(role).filter(|role| role.is_admin).map(drop).ok_or(MembershipError::NotAdmin)
    }

    /// Returns whether `role` has `scope`. It authorizes browser sessions, which have no
    /// credential.
    pub fn role_has_scope(&self, role: &str, scope: &str) -> bool {
        self.get_role(role).is_some_and(|role| self.scopes.contains_scope(&role.max_scopes, scope))
    }

    /// Returns the roles that a member with `role` can assign: for an admin role, itself and then
    /// each role that it extends. Other roles can assign none.
    pub fn list_grantable_roles<'a>(&'a self, role: &'a str) -> impl Iterator<Item = &'a str> {
        self.list_role_ancestors(role).take_while(move |_| self.check_admin(role).is_ok())
    }

    /// Returns whether a change from `old_role` to `new_role` is a removal (`None`), or a change to
    /// a role that does not extend `old_role`.
    pub fn is_restriction(&self, old_role: &str, new_role: Option<&str>) -> bool {
        new_role.is_none_or(|role| self.list_role_ancestors(role).all(|base| base != old_role))
    }

    /// Returns `role`, the role that it extends, and so on.
    fn list_role_ancestors<'a>(&'a self, role: &'a str) -> impl Iterator<Item = &'a str> {
        iter::successors(Some(role), |role| self.get_role(role)?.extends.as_deref())
    }

    /// Checks that `actor` can assign `role` to a member or in an invitation.
    pub fn check_role_assignment(
        &self,
        actor: &Membership,
        role: &str,
    ) -> Result<(), MembershipError> {
        self.check_admin(&actor.role)?;
        let is_grantable =
            self.list_grantable_roles(&actor.role).any(|grantable| grantable == role);
        is_grantable.then_some(()).ok_or(MembershipError::AboveOwnRole)
    }

    /// Returns whether an invitation for `role` is valid: `inviter`, the inviter's current
    /// membership, must still be able to create it. Otherwise an admin could invite a second
    /// account of their own, and regain access through it after a removal or a demotion.
    pub fn is_invitation_valid(
        &self,
        role: &str,
        inviter_membership_id: &MembershipId,
        inviter: Option<&Membership>,
    ) -> bool {
        inviter.is_some_and(|current| {
            current.id == *inviter_membership_id
                && self.check_role_assignment(current, role).is_ok()
        })
    }

    /// Lists the roles that `actor` can give to `subject`, assuming that another owner remains.
    pub fn list_assignable_roles<'a>(
        &'a self,
        actor: &'a Membership,
        subject: &'a Membership,
    ) -> impl Iterator<Item = &'a str> {
        self.list_grantable_roles(&actor.role).filter(move |role| {
            let change =
                MembershipChange { actor, subject, role: Some(role), has_other_owner: true };
            self.check_membership_change(change).is_ok()
        })
    }

    /// Returns whether `actor` can remove `subject`, assuming that another owner remains.
    pub fn can_remove_member(&self, actor: &Membership, subject: &Membership) -> bool {
        let change = MembershipChange { actor, subject, role: None, has_other_owner: true };
        self.check_membership_change(change).is_ok()
    }

    /// Checks that the actor can make `change`, and that an owner remains. Any member can leave.
    pub fn check_membership_change(&self, change: MembershipChange) -> Result<(), MembershipError> {
        let MembershipChange { actor, subject, role, has_other_owner } = change;
        let is_leaving = role.is_none() && actor.id == subject.id;
        if !is_leaving {
            self.check_admin(&actor.role)?;
            // An undefined role has no scopes, so any admin can replace it. An owner can also
            // replace a role on another branch of the hierarchy, which no other role may be able to
            // do.
            let is_above_owner = self.list_role_ancestors(&subject.role).any(|base| base == OWNER);
            let is_role_exempt =
                self.get_role(&subject.role).is_none() || (actor.role == OWNER && !is_above_owner);
            let current_role = (!is_role_exempt).then_some(subject.role.as_str());
            current_role
                .into_iter()
                .chain(role)
                .try_for_each(|role| self.check_role_assignment(actor, role))?;
        }
        if subject.role == OWNER && role != Some(OWNER) && !has_other_owner {
            return Err(MembershipError::LastOwner);
        }
        Ok(())
    }

    /// Returns whether `member` can view and revoke the credential of `grant`.
    pub fn can_manage_credential(&self, member: &Membership, grant: &Grant) -> bool {
        member.id == grant.membership || self.check_admin(&member.role).is_ok()
    }
}
