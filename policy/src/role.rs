//! Roles, which limit the scopes of every credential that a member approves.

use crate::scope::ScopeSet;
use alloc::string::String;

/// The role of the user who creates an organization. Every policy defines it.
pub const OWNER: &str = "owner";

/// A compiled role, including everything that it inherits.
#[derive(Clone, Debug, Default)]
pub struct Role {
    /// The scopes that a credential approved by a member with this role can use.
    pub max_scopes: ScopeSet,
    /// Whether the role can approve API keys and `service_auth` registrations, and manage the
    /// organization.
    pub is_admin: bool,
    pub(crate) extends: Option<String>,
}
