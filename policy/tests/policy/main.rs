//! Integration tests of the policy crate, with one module for each topic.

#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test reports a failure by panicking"
)]

mod a2a;
mod assertions;
mod audience;
mod bodies;
mod budgets;
mod client_cache;
mod clients;
mod codes;
mod config;
mod config_errors;
mod consent;
mod console;
mod endpoints;
mod filters;
mod id_tokens;
mod identity;
mod mcp_methods;
mod membership;
mod networks;
mod oauth_client;
mod oauth_rules;
mod pending_authorizations;
mod projects;
mod property;
mod queries;
mod redirects;
mod routes;
mod scopes;
mod server_rules;
mod sign_in;
mod strict_de;
mod test_cases;
mod tools;
mod user_codes;
mod users;

use doorward_policy::Policy;

const EVERY_KEY: &str = include_str!("every_key.toml");

fn load_sample_policy() -> Policy {
    Policy::from_toml(EVERY_KEY).unwrap()
}
