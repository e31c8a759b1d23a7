//! Tests sign-in against mock providers with injectable failures.

mod harness;
mod keys;

mod access;
mod attempts;
mod client_auth;
mod costs;
mod github;
mod joins;
mod oidc;
mod sessions;
mod settings;
mod shared_address;
