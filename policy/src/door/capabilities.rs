//! Filters the capabilities that an MCP server announces to a caller.

use super::McpRules;
use crate::config::Policy;
use crate::scope::ScopeSet;

/// Each capability that a server can announce, with a method that requires it.
const CAPABILITIES: [(&str, &str); 4] = [
    ("resources", "resources/list"),
    ("prompts", "prompts/list"),
    ("completions", "completion/complete"),
    ("tasks", "tasks/get"),
];

impl Policy {
    /// Returns the capabilities to remove from a result, because a caller with the effective
    /// `scopes` cannot call their methods.
    pub fn list_hidden_capabilities(
        &self,
        door: &McpRules,
        scopes: &ScopeSet,
        in_handshake: bool,
    ) -> impl Iterator<Item = &'static str> {
        // `logging` implies a method only in a handshake. Revision 2026-07-28 has no such method.
        let capabilities =
            CAPABILITIES.into_iter().chain(in_handshake.then_some(("logging", "logging/setLevel")));
        capabilities
            .filter(|(_, method)| !self.is_method_visible(door, method, scopes))
            .map(|(name, _)| name)
    }
}
