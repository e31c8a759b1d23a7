//! Organizations with their members, projects and audit log.

pub mod audit;
pub mod idempotency;
pub mod invitations;
pub mod member_command;
pub mod members;
pub mod organization;
pub mod projects;
pub mod repository_links;
