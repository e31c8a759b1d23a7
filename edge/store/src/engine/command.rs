//! The trait of a command, and its registration.

use super::{InternalError, PartitionName, Transaction, codec, protocol, sync_lease_settings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// Gives a command the name under which it is sent. The `commands!` macro implements it.
pub trait NamedCommand {
    /// The name in a message, which is unique among all commands.
    const NAME: &str;
}

/// An operation that runs as one transaction in one partition.
pub trait Command: NamedCommand + Serialize + DeserializeOwned {
    /// The value that the sender receives.
    type Output: Serialize + DeserializeOwned;

    /// Whether a second execution leaves the same records and returns an equivalent output. If so,
    /// the sender retries once after a transient failure, when the first may have committed.
    ///
    /// Rate limit counters are exempt: a retry may be counted twice, which cannot exceed a limit.
    const IDEMPOTENT: bool;

    /// Whether the command can remove access that an instance has cached under a lease. If so,
    /// sending it completes only after every earlier lease has expired, whether or not the command
    /// changed anything.
    const REVOKES_ACCESS: bool;

    /// Returns the partition in which the command runs.
    fn get_partition(&self) -> PartitionName;

    /// Runs the command. An `Err` rolls back every write. A rejection is part of the output, and
    /// commits them.
    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError>;
}

/// A command with its type erased, so that a partition can look it up by name.
pub struct CommandEntry {
    pub name: &'static str,
    /// Decodes the arguments, runs the command, and encodes its output.
    pub handler: fn(&str, &mut Transaction) -> Result<String, InternalError>,
    #[cfg(feature = "reflection")]
    pub trace_schema: crate::reflection::TraceFn,
}

impl CommandEntry {
    /// Creates the entry of the command type `C`.
    pub const fn new<C: Command>() -> Self {
        Self {
            name: C::NAME,
            handler: handle_command::<C>,
            #[cfg(feature = "reflection")]
            trace_schema: crate::reflection::trace_command::<C>,
        }
    }
}

fn handle_command<C: Command>(
    arguments: &str,
    tx: &mut Transaction,
) -> Result<String, InternalError> {
    let output = codec::decode_json::<C>(C::NAME, arguments)?.execute_in(tx)?;
    let revocation_delay = if C::REVOKES_ACCESS {
        sync_lease_settings(tx)?.get_revocation_delay(tx.now)
    } else {
        Duration::ZERO
    };
    protocol::encode_output(revocation_delay, &output)
}

/// Names the listed types, and defines the module's `COMMANDS`. The types after `as_member:`
/// implement `MemberCommand`.
macro_rules! commands {
    ($($command:ident),* $(,)? $(; as_member: $($member_command:ident),*)?) => {
        /// The commands that this module defines.
        pub(crate) const COMMANDS: &[$crate::engine::CommandEntry] = &[
            $($crate::engine::CommandEntry::new::<$command>(),)*
            $($($crate::engine::CommandEntry::new::<
                $crate::member_command::AsMember<$member_command>,
            >(),)*)?
        ];

        $(impl $crate::NamedCommand for $command {
            const NAME: &str = stringify!($command);
        })*
        $($(impl $crate::NamedCommand for $member_command {
            const NAME: &str = stringify!($member_command);
        })*)?
    };
}

pub(crate) use commands;
