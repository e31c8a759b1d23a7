//! Decides what each message to an MCP door requires, and which tools a caller can list.

use super::methods::{CANCEL_TASK, DISCOVERY_METHODS, INITIALIZED};
use super::{CALL_TOOL, CANCELLED, MethodRules, NameRules, Rule, is_notification};
use crate::access::AccessError;
use crate::budget::{ControlMessage, LimitKind};
use crate::config::Policy;
use crate::scope::ScopeSet;
use alloc::vec::Vec;
use serde::Deserialize;

/// A client that may not use this method could not get the result of a task.
const GET_TASK: &str = "tasks/get";

/// The rules of an MCP door.
#[derive(Clone, Debug)]
pub struct McpRules {
    /// Who can list the door's tools.
    pub listing: Listing,
    /// Whether every message is allowed without a credential.
    pub is_anonymous: bool,
    /// The rules for `tools/call`, by tool name.
    pub tools: NameRules,
    /// The rules for the other methods.
    pub methods: MethodRules,
}

/// The `listing` setting of an MCP door.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    /// A caller can list only the tools that it can call.
    #[default]
    Private,
    /// Anyone can list the tools, so that a client can request a scope that it lacks.
    Public,
}

/// What a caller needs in order to send an MCP message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement<'a> {
    /// Any credential that is valid at the door, or none at an anonymous door. The value is the
    /// budget to charge, if any.
    Credential(Option<LimitKind>),
    /// A credential with the rule's scope.
    Rule(&'a Rule),
    /// No rule allows it.
    Denied,
}

impl McpRules {
    /// The requirement for a client's response to a request from the server.
    pub const RESPONSE: Requirement<'static> = Requirement::Credential(Some(LimitKind::Read));

    /// Returns the requirement for `method`. `tool` is the tool name of a `tools/call`.
    pub fn get_requirement(&self, method: &str, tool: Option<&str>) -> Requirement<'_> {
        match method {
            _ if self.is_anonymous => Requirement::Credential(None),
            CALL_TOOL => tool
                .and_then(|tool| self.tools.find_rule(tool))
                .map_or(Requirement::Denied, Requirement::Rule),
            _ => self.methods.get_requirement(method),
        }
    }

    /// Returns each method name or prefix of the compiled `methods` table, with its requirement.
    pub fn list_methods(&self) -> Vec<(&str, Requirement<'_>)> {
        self.methods.list_requirements()
    }

    /// Returns whether a message with `method` is allowed without a credential.
    pub fn allows_anonymous_method(&self, method: &str) -> bool {
        let is_discovery_or_notification =
            DISCOVERY_METHODS.contains(&method) || is_notification(method);
        self.is_anonymous || (self.listing == Listing::Public && is_discovery_or_notification)
    }

    /// Returns whether the response to `error` must be that for an unknown tool, so that it does
    /// not reveal that the tool exists.
    pub fn masks_denial(&self, error: AccessError) -> bool {
        self.listing == Listing::Private
            && matches!(
                error,
                AccessError::ScopeNotGranted | AccessError::AboveRole | AccessError::AboveKind
            )
    }
}

impl ControlMessage {
    /// Returns the kind of control message that `method` is, if any.
    pub fn from_mcp_method(method: &str) -> Option<Self> {
        match method {
            INITIALIZED => Some(Self::SessionStart),
            CANCELLED | CANCEL_TASK => Some(Self::Cancellation),
            _ => None,
        }
    }
}

impl Policy {
    /// Returns whether `tools/list` shows `tool` to a caller with the effective `scopes`.
    pub fn is_tool_visible(&self, door: &McpRules, tool: &str, scopes: &ScopeSet) -> bool {
        self.is_visible(door, door.get_requirement(CALL_TOOL, Some(tool)), scopes)
    }

    /// Returns whether a handshake can announce `method` to a caller with the effective `scopes`.
    pub fn is_method_visible(&self, door: &McpRules, method: &str, scopes: &ScopeSet) -> bool {
        self.is_visible(door, door.get_requirement(method, None), scopes)
    }

    /// Returns whether a caller with the effective `scopes` meets `requirement`.
    pub fn meets_requirement(&self, requirement: Requirement, scopes: &ScopeSet) -> bool {
        match requirement {
            Requirement::Credential(_) => true,
            Requirement::Rule(rule) => self.scopes.contains_scope(scopes, &rule.scope),
            Requirement::Denied => false,
        }
    }

    /// Returns whether a caller with the effective `scopes` can send its roots to the server.
    pub fn can_send_roots(&self, door: &McpRules, scopes: &ScopeSet) -> bool {
        self.meets_requirement(door.methods.get_roots_requirement(), scopes)
    }

    /// Returns whether a caller with the effective `scopes` can run a tool call as a task.
    pub fn can_start_task(&self, door: &McpRules, scopes: &ScopeSet) -> bool {
        self.meets_requirement(door.get_requirement(GET_TASK, None), scopes)
    }

    /// Returns whether a handshake can announce tasks to a caller with the effective `scopes`.
    pub fn are_tasks_visible(&self, door: &McpRules, scopes: &ScopeSet) -> bool {
        self.is_method_visible(door, GET_TASK, scopes)
    }

    /// Returns the rule of `tool` if the effective `scopes` meet it. A task is accessible only while
    /// that holds for the tool that started it.
    pub fn find_task_rule<'a>(
        &self,
        door: &'a McpRules,
        tool: Option<&str>,
        scopes: &ScopeSet,
    ) -> Option<&'a Rule> {
        match door.get_requirement(CALL_TOOL, tool) {
            Requirement::Rule(rule) if self.scopes.contains_scope(scopes, &rule.scope) => {
                Some(rule)
            }
            _ => None,
        }
    }

    fn is_visible(&self, door: &McpRules, requirement: Requirement, scopes: &ScopeSet) -> bool {
        (door.listing == Listing::Public && requirement != Requirement::Denied)
            || self.meets_requirement(requirement, scopes)
    }
}
