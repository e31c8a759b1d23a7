//! Commands that a signed-in member runs in an organization's partition.
//!
//! The member is loaded in the same transaction as the command, so a role that has just been
//! removed cannot be used.

use crate::engine::{Command, InternalError, NamedCommand, PartitionName, Transaction};
use crate::organization::Member;
use doorward_policy::Policy;
use doorward_policy::approval::ApprovalError;
use doorward_policy::config::UndefinedNames;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::membership::MembershipError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// An operation that needs the acting member. [`AsMember`] turns it into a [`Command`].
pub trait MemberCommand: NamedCommand + Serialize + DeserializeOwned {
    /// The value that the sender receives on success.
    type Output: Serialize + DeserializeOwned;

    /// See [`Command::IDEMPOTENT`].
    const IDEMPOTENT: bool;

    /// See [`Command::REVOKES_ACCESS`].
    const REVOKES_ACCESS: bool;

    /// Runs the command for `actor`. It must return a domain error before its first write, because
    /// only an internal error rolls back.
    fn execute_as(self, actor: &Member, tx: &mut Transaction)
    -> Result<Self::Output, CommandError>;
}

/// The reason why a member's command was rejected.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum DomainError {
    /// The resource does not exist, or the actor may not see it. One variant covers both, so that
    /// the error reveals nothing about another user's resources.
    #[error("the resource does not exist, or you do not have access to it")]
    NotFound,
    /// The actor's role does not permit the change.
    #[error(transparent)]
    Membership(#[from] MembershipError),
    /// The actor's role does not cover the requested scopes.
    #[error(transparent)]
    Approval(#[from] ApprovalError),
    /// The configuration no longer defines the actor's role, so it permits nothing.
    #[error("{0}, which you hold; an admin can give you another role")]
    UndefinedRole(UndefinedNames),
    /// The command conflicts with the organization's current state. The string says how.
    #[error("{0}")]
    Conflict(String),
}

impl DomainError {
    /// Replaces an error that is caused by the actor's `role` with [`Self::UndefinedRole`], if
    /// `policy` does not define that role.
    pub fn explain_undefined_role(self, policy: &Policy, role: &str) -> Self {
        match (policy.find_undefined_names(role, &[]), &self) {
            (Some(names), Self::Membership(_) | Self::Approval(_)) => Self::UndefinedRole(names),
            _ => self,
        }
    }
}

/// The two ways in which a member's command can fail.
pub enum CommandError {
    /// Storage failed, and the transaction rolls back.
    Internal(InternalError),
    /// The command was rejected, and the sender receives the reason.
    Domain(DomainError),
}

impl From<InternalError> for CommandError {
    fn from(error: InternalError) -> Self {
        Self::Internal(error)
    }
}

impl<D: Into<DomainError>> From<D> for CommandError {
    fn from(error: D) -> Self {
        Self::Domain(error.into())
    }
}

/// Returns a [`DomainError::Conflict`] with `message`.
pub(crate) fn reject_conflict<T>(message: impl ToString) -> Result<T, CommandError> {
    Err(DomainError::Conflict(message.to_string()).into())
}

/// Moves a domain error into the command's output, and leaves an internal error outside it.
pub(crate) fn split_error<T>(
    result: Result<T, CommandError>,
) -> Result<Result<T, DomainError>, InternalError> {
    match result {
        Ok(output) => Ok(Ok(output)),
        Err(CommandError::Domain(error)) => Ok(Err(error)),
        Err(CommandError::Internal(error)) => Err(error),
    }
}

/// Runs `command` as the member `user` of `organization`.
#[derive(Serialize, Deserialize)]
pub struct AsMember<C> {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The signed-in user. A user who is not a member gets [`DomainError::NotFound`].
    pub user: UserId,
    /// The operation to run.
    pub command: C,
}

impl<C: NamedCommand> NamedCommand for AsMember<C> {
    const NAME: &str = C::NAME;
}

impl<C: MemberCommand> Command for AsMember<C> {
    type Output = Result<C::Output, DomainError>;
    const IDEMPOTENT: bool = C::IDEMPOTENT;
    const REVOKES_ACCESS: bool = C::REVOKES_ACCESS;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(actor) = tx.get_record(&self.user)? else { return Ok(Err(DomainError::NotFound)) };
        let result = split_error(self.command.execute_as(&actor, tx))?;
        Ok(result.map_err(|error| error.explain_undefined_role(tx.policy, &actor.membership.role)))
    }
}
