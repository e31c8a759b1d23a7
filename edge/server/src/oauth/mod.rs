//! The OAuth authorization server: the endpoints that issue, introspect and revoke credentials.
//!
//! Each public module is an endpoint or a page, and [`grants`] has one file for each `grant_type`.

pub mod authorize;
mod basic_auth;
mod client;
mod client_metadata;
mod consent;
pub mod grants;
pub mod handoff;
pub mod introspect;
pub mod metadata;
mod params;
mod pending_authorization;
pub mod prior_decision;
mod redemption;
pub mod register;
pub mod revoke;
mod sealed_credential;
pub mod service_auth;
pub mod token;
mod token_response;
pub mod verification;
