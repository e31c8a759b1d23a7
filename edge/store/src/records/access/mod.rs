//! Credentials, and the authorization of the calls that present them.

pub mod authorization;
pub mod credential_index;
pub mod credentials;
