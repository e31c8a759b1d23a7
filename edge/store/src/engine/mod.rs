//! Commands, transactions and their encoding. Nothing here depends on a domain's records.

mod codec;
mod command;
mod error;
mod leases;
mod partition;
mod protocol;
mod rows;
mod sender;
mod transaction;

pub(crate) use command::commands;
pub use command::{Command, CommandEntry, NamedCommand};
pub use error::InternalError;
pub use leases::sync_lease_settings;
pub use partition::{PartitionName, compute_digest, compute_shard};
pub use protocol::{PROTOCOL_VERSION, decode_message};
pub use rows::{Row, RowStore};
pub use sender::{Transport, send_command};
pub use transaction::{
    FORMAT_VERSION, Page, Record, Transaction, create_format_error, encode_descending,
};
