//! The flows in which a user approves a credential.

pub mod authorization_codes;
pub mod clients;
pub mod decisions;
pub mod pending_authorizations;
