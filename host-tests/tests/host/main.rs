//! The black-box suite. It runs the built service with `./dev serve` on the host that
//! `DOORWARD_HOST` names, and depends on no other detail of that host.

mod deployment;
mod port;
mod upstream;

mod a2a_door;
mod audit;
mod bad_input;
mod budgets;
mod code_grant;
mod console_isolation;
mod discovery;
mod docs_door;
mod grant_flows;
mod http_door;
mod introspection;
mod keys;
mod limits;
mod log;
mod mcp_door;
mod mcp_upstream;
mod members;
mod pages;
mod partitions;
mod projects;
mod races;
mod registration;
mod roles;
mod service_auth;
mod startup;
mod stored;
mod suspension;
mod workspace;
