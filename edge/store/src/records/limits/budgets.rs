//! A project's read and write budgets with their usage history, and each credential's limits on
//! control messages.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::member_command::{CommandError, MemberCommand};
use crate::organization::Member;
use crate::usage::UsageHistory;
use doorward_policy::budget::{ControlMessage, LimitKind, RateLimitError, WindowCounter};
use doorward_policy::id::{CredentialId, OrganizationId, ProjectId};
use doorward_policy::lease::QuotaReservation;
use serde::{Deserialize, Serialize};

commands!(ReserveControlMessages; as_member: GetUsage);

const LIMIT_KINDS: [LimitKind; 2] = [LimitKind::Read, LimitKind::Write];

/// The history covers every window except the current one, which is in the counter.
impl Record for UsageHistory {
    const TABLE: &str = "usage";
}

fn format_budget_key(project: &ProjectId, cost: LimitKind) -> String {
    format!("{project}/{}", cost.as_str())
}

/// Reserves part of the budget `cost` of `project`, and moves a finished window into the history.
pub(crate) fn reserve_quota(
    project: &ProjectId,
    cost: LimitKind,
    previous_reservation_size: u32,
    tx: &mut Transaction,
) -> Result<Result<QuotaReservation, RateLimitError>, InternalError> {
    let key = format_budget_key(project, cost);
    let previous_counter: Option<WindowCounter> = tx.get_record(&key)?;
    let mut counter = previous_counter.unwrap_or_default();
    let reservation = counter.reserve_quota(
        tx.policy.limits.get_budget_rate(cost),
        previous_reservation_size,
        tx.now,
    );
    if reservation.is_err() {
        return Ok(reservation);
    }
    if let Some(finished_window) = previous_counter
        .filter(|previous_counter| previous_counter.resets_at() != counter.resets_at())
    {
        let mut history: UsageHistory = tx.get_record(&key)?.unwrap_or_default();
        history.record_minute(&finished_window);
        tx.put_record(&key, &history, None)?;
    }
    tx.put_record(key, &counter, None).map(|()| reservation)
}

/// Deletes the counters and the history of `project`.
pub(crate) fn delete_project_budgets(
    project: &ProjectId,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    for cost in LIMIT_KINDS {
        tx.delete_record::<WindowCounter>(format_budget_key(project, cost))?;
        tx.delete_record::<UsageHistory>(format_budget_key(project, cost))?;
    }
    Ok(())
}

/// Reserves part of a credential's limit on one kind of control message.
#[derive(Serialize, Deserialize)]
pub struct ReserveControlMessages {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The credential that sends the message.
    pub credential: CredentialId,
    /// The kind of message, which selects the limit.
    pub message: ControlMessage,
    /// The size of the sender's previous reservation.
    pub previous_reservation_size: u32,
}

impl Command for ReserveControlMessages {
    type Output = Result<QuotaReservation, RateLimitError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        // A project id contains no colon, so this key cannot collide with that of a budget.
        let key = format!("{}:{}", self.credential, self.message.as_str());
        let mut counter: WindowCounter = tx.get_record(&key)?.unwrap_or_default();
        let reservation = counter.reserve_quota(
            tx.policy.limits.get_control_rate(self.message),
            self.previous_reservation_size,
            tx.now,
        );
        if reservation.is_ok() {
            tx.put_record(key, &counter, Some(counter.resets_at()))?;
        }
        Ok(reservation)
    }
}

/// Returns the usage history of both budgets of a project, including the current window.
#[derive(Serialize, Deserialize)]
pub struct GetUsage(pub ProjectId);

impl MemberCommand for GetUsage {
    type Output = Vec<(LimitKind, UsageHistory)>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, _: &Member, tx: &mut Transaction) -> Result<Self::Output, CommandError> {
        let load_usage = |cost| {
            let mut history: UsageHistory =
                tx.get_record(format_budget_key(&self.0, cost))?.unwrap_or_default();
            if let Some(counter) = tx.get_record(format_budget_key(&self.0, cost))? {
                history.record_minute(&counter);
            }
            Ok((cost, history))
        };
        LIMIT_KINDS.into_iter().map(load_usage).collect()
    }
}
