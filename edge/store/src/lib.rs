//! Doorward's storage: records, the commands that change them, and the back ends that hold them.
//!
//! Records are stored in partitions, which are named, strongly consistent key-value spaces. A
//! server instance passes a [`Command`] to [`send_command`]. The host carries it to the partition,
//! and calls [`execute_message`] there inside one transaction. No transaction spans partitions.
//! Each organization and each workspace has its own partition. All other records are spread over a
//! fixed number of shards, so anonymous input never creates a partition.
//!
//! # Compatibility during a deploy
//!
//! While a deploy rolls out, a sender and a partition can run different builds. A partition runs a
//! message only if it has the partition's own [`PROTOCOL_VERSION`], a known command, and arguments
//! that deserialize. Otherwise it returns an [`InternalError`] before it accesses any row, and the
//! server responds with 503 and `Retry-After`.
//!
//! The version covers the name, the arguments and the output of every command. So a partition never
//! takes an old name or field for a new one, and never commits a command whose output the sender
//! cannot read. Commands therefore need no aliases or default values. An output that is corrupted
//! in transit is also a 503, but like a lost output it can follow a commit.
//!
//! Stored records have a different rule: every later version reads what this one wrote.

#![warn(missing_docs)]

mod backends;
mod dispatch;
mod engine;
mod records;
#[cfg(feature = "reflection")]
pub mod reflection;
mod timestamp;

pub use backends::{memory, row_cache, sql};
pub use dispatch::{ExecutionResult, execute_message};
pub use engine::{
    Command, InternalError, NamedCommand, PROTOCOL_VERSION, Page, Row, RowStore, Transport,
    compute_digest, compute_shard, send_command,
};
pub use records::access::{authorization, credential_index, credentials};
pub use records::accounts::{email_index, sessions, suspension, users};
#[cfg(feature = "cell-contract")]
pub use records::contract;
pub use records::gateway::{request_aliases, task_index, tasks};
pub use records::limits::{budgets, counters, usage};
pub use records::oauth::{authorization_codes, clients, decisions, pending_authorizations};
pub use records::organizations::{
    audit, invitations, member_command, members, organization, projects, repository_links,
};
pub use records::{health, workspace};
pub use timestamp::Rfc3339Timestamp;
