//! Copies the decision on a pending authorization to the organization's audit log.

use crate::audit::{self, AuditDetails, AuditEventType};
use crate::engine::{Command, InternalError, PartitionName, Transaction, commands};
use crate::organization::Member;
use crate::records::organizations::idempotency::check_and_insert_key;
use doorward_policy::id::{OrganizationId, UserId};
use serde::{Deserialize, Serialize};

commands!(RecordDecision);

/// Records a decision in the audit log, at most once.
///
/// The decision is made in the authorization's partition. That partition stores this command until
/// the authorization expires, so that the agent's poll can send it again if it was lost. Its field
/// names are therefore part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordDecision {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The idempotency key of the decision.
    pub id: String,
    /// The user who decided. Nothing is recorded for a user who is not a member.
    #[serde(rename = "person")]
    pub user: UserId,
    /// Whether the user approved or denied.
    #[serde(rename = "happening")]
    pub event_type: AuditEventType,
    /// The requested or approved access.
    pub details: AuditDetails,
}

impl Command for RecordDecision {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        match tx.get_record::<Member>(&self.user)? {
            Some(member) if !check_and_insert_key(&self.id, tx)? => {
                audit::record_event(self.event_type, &member, self.details, tx)
            }
            _ => Ok(()),
        }
    }
}
