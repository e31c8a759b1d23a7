//! The `project` argument of the workspace's tools, which the door reads to authorize a call.

use super::McpRequest;
use crate::workspace::tools::NOTICE;
use doorward_policy::door::CALL_TOOL;

/// The argument that names the project for which a call is authorized.
pub const PROJECT_ARGUMENT: &str = "project";

/// Returns the text of a workspace tool's error, with the notice that ends every workspace result.
pub fn format_error_text(message: &str) -> String {
    format!("{message}.\n{NOTICE}")
}

impl McpRequest<'_> {
    /// Returns the project that a call of a workspace tool names. The tool rejects an invalid one.
    pub(super) fn read_project_argument(&self) -> Option<String> {
        if !self.door.is_workspace() || self.message.get_method() != CALL_TOOL {
            return None;
        }
        let arguments = self.message.params.get_object_or_empty("arguments").ok()?;
        arguments.get_string(PROJECT_ARGUMENT).ok()?
    }
}
