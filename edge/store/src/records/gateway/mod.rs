//! The state that MCP and A2A doors keep for a credential.

pub mod request_aliases;
pub mod task_index;
pub mod tasks;
