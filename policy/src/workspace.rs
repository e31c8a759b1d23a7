//! Which organizations have a workspace, and who may use it other than through its MCP door.

use crate::config::Policy;
use crate::door::{Builtin, Door, Protocol, Rule, Target};
use crate::id::OrganizationId;
use alloc::string::String;
use alloc::vec::Vec;

/// What a member does in a workspace with a browser session, where there is no credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkspaceAction {
    /// Reading assets and change requests.
    Browse,
    /// Merging or closing a change request.
    Review,
}

impl WorkspaceAction {
    /// Every action. A configuration with a workspace door must define the scope of each.
    pub const ALL: [Self; 2] = [Self::Browse, Self::Review];

    /// Returns the scope that the member's role must have.
    pub const fn required_scope(self) -> &'static str {
        match self {
            Self::Browse => "context:read",
            Self::Review => "context:assets",
        }
    }
}

/// A member's role lacks the scope of a [`WorkspaceAction`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this requires a role with the scope {scope}, and your role is {role}")]
pub struct WorkspaceAccessError {
    scope: &'static str,
    role: String,
}

impl Door {
    /// Returns whether the door serves the built-in workspace.
    pub fn is_workspace(&self) -> bool {
        matches!(self.target, Target::Builtin(Builtin::Workspace))
    }
}

impl Policy {
    /// Returns the first workspace door that serves `organization`, or `None` if it has no workspace.
    pub fn find_workspace_door(&self, organization: &OrganizationId) -> Option<&Door> {
        let mut doors = self.doors().iter();
        doors.find(|door| door.is_workspace() && door.serves_organization(organization))
    }

    /// Returns the door that authorizes the workspace's REST routes, and its rule for each of `tools`.
    /// Returns `None` if there is no workspace door, or if that door denies one of `tools`.
    pub fn find_workspace_rules(&self, tools: &[&str]) -> Option<(&Door, Vec<&Rule>)> {
        let door = self.doors().iter().find(|door| door.is_workspace())?;
        let Protocol::Mcp(mcp) = &door.protocol else { return None };
        Some((door, tools.iter().map(|tool| mcp.tools.find_rule(tool)).collect::<Option<_>>()?))
    }

    /// Checks that a member with `role` may perform `action`. An undefined role may do nothing.
    pub fn check_workspace_action(
        &self,
        role: &str,
        action: WorkspaceAction,
    ) -> Result<(), WorkspaceAccessError> {
        let scope = action.required_scope();
        let is_allowed = self.role_has_scope(role, scope);
        is_allowed.then_some(()).ok_or_else(|| WorkspaceAccessError { scope, role: role.into() })
    }
}
