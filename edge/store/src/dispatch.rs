//! The receiving side of a command.

use crate::engine::{InternalError, RowStore, Transaction, decode_message};
use crate::records::list_commands;
use doorward_policy::{Policy, Timestamp};

/// The maximum number of expired rows that one command deletes. No command adds as many expiring
/// rows, so they cannot accumulate.
const MAX_SWEPT_ROWS_PER_COMMAND: u32 = 32;

/// The result of a command that the host must now commit.
pub struct ExecutionResult {
    /// The encoded output, which the host returns to the sender.
    pub output: String,
    /// The earliest expiry of the rows that the command wrote, for a host that deletes expired rows
    /// on a timer.
    pub first_expiry: Option<Timestamp>,
}

/// Runs the command in `message` on `rows`. The host must call this inside a transaction, and roll
/// back if it returns an error.
pub fn execute_message(
    rows: &mut dyn RowStore,
    policy: &Policy,
    now: Timestamp,
    message: &str,
) -> Result<ExecutionResult, InternalError> {
    let (name, arguments) = decode_message(message)?;
    let command = list_commands()
        .find(|command| command.name == name)
        .ok_or_else(|| InternalError::new(format!("the partition has no command {name:.64}")))?;
    let mut tx = Transaction::new(rows, policy, now);
    let output = (command.handler)(arguments, &mut tx)?;
    let first_expiry = tx.first_expiry();
    if first_expiry.is_some() {
        rows.delete_expired_rows(now, MAX_SWEPT_ROWS_PER_COMMAND)?;
    }
    Ok(ExecutionResult { output, first_expiry })
}
