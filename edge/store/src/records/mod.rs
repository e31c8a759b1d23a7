//! The records and their commands, by domain.
//!
//! Table names, key formats and the serialized fields of records are the stored format, which
//! snapshot tests pin.

pub mod access;
pub mod accounts;
#[cfg(feature = "cell-contract")]
pub mod contract;
pub mod gateway;
pub mod health;
pub mod limits;
pub mod oauth;
pub mod organizations;
pub mod workspace;

use crate::engine::CommandEntry;

const COMMANDS: &[&[CommandEntry]] = &[
    crate::audit::COMMANDS,
    crate::authorization::COMMANDS,
    crate::authorization_codes::COMMANDS,
    crate::budgets::COMMANDS,
    crate::clients::COMMANDS,
    crate::counters::COMMANDS,
    crate::credential_index::COMMANDS,
    crate::credentials::COMMANDS,
    crate::decisions::COMMANDS,
    crate::email_index::COMMANDS,
    crate::health::COMMANDS,
    crate::invitations::COMMANDS,
    crate::members::COMMANDS,
    crate::organization::COMMANDS,
    crate::pending_authorizations::COMMANDS,
    crate::projects::COMMANDS,
    crate::repository_links::COMMANDS,
    crate::request_aliases::COMMANDS,
    crate::sessions::COMMANDS,
    crate::suspension::COMMANDS,
    crate::task_index::COMMANDS,
    crate::tasks::COMMANDS,
    crate::users::COMMANDS,
    crate::workspace::COMMANDS,
    #[cfg(feature = "cell-contract")]
    crate::contract::COMMANDS,
];

/// Returns every command that a partition can run.
pub fn list_commands() -> impl Iterator<Item = &'static CommandEntry> {
    COMMANDS.iter().copied().flatten()
}
