//! The `methods` rules of an MCP door, and the methods that the protocol gives a default.

use super::{NameRules, Requirement, Rule};
use crate::budget::LimitKind;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

/// The method that `tools` rules govern.
pub const CALL_TOOL: &str = "tools/call";
/// The notification that cancels a request.
pub const CANCELLED: &str = "notifications/cancelled";
/// The notification with which a client makes the server ask for its roots again.
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
/// The handshake and listing methods, which no `methods` rule can govern.
pub(super) const DISCOVERY_METHODS: [&str; 4] =
    ["initialize", "server/discover", "ping", "tools/list"];

pub(super) const INITIALIZED: &str = "notifications/initialized";
pub(super) const CANCEL_TASK: &str = "tasks/cancel";
/// The server sends this request, so a rule for it governs the client's response.
const LIST_ROOTS: &str = "roots/list";
const NOTIFICATION_PREFIX: &str = "notifications/";
const READ_REQUIREMENT: Requirement<'static> = Requirement::Credential(Some(LimitKind::Read));

/// Methods that continue a call which a rule has already allowed. They need only a credential,
/// unless a pattern other than `*` matches them.
const FOLLOW_UP_METHODS: [&str; 8] = [
    CANCELLED,
    "notifications/progress",
    "notifications/tasks/status",
    CANCEL_TASK,
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
];

/// The compiled `methods` table.
#[derive(Clone, Debug, Default)]
pub struct MethodRules {
    /// The configured rules, and a denial for each method that is decided elsewhere. The denials
    /// keep another spelling of such a method from matching a wildcard.
    all: NameRules,
    /// The configured rules other than `*`.
    specific: NameRules,
    /// The configured patterns, each with its rule, or `None` if it denies.
    configured: Vec<(String, Option<Rule>)>,
    /// Whether a configured pattern can match a notification.
    has_notification_rules: bool,
}

/// Why a pattern in `methods` could not be enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PatternError {
    /// No valid method name matches the pattern.
    Malformed,
    /// The pattern matches this method, which `tools` and `listing` decide.
    Reserved(&'static str),
}

impl MethodRules {
    /// Returns the rules of a door with no `methods` table.
    pub(crate) fn new() -> Self {
        let mut rules = Self::default();
        let decided_elsewhere = [CALL_TOOL, INITIALIZED, LIST_ROOTS, ROOTS_CHANGED];
        for method in
            DISCOVERY_METHODS.into_iter().chain(FOLLOW_UP_METHODS).chain(decided_elsewhere)
        {
            rules.all.insert(method, None);
        }
        rules
    }

    /// Adds a method name, or a prefix that ends in `*`. A `rule` of `None` denies.
    pub(crate) fn insert(&mut self, pattern: &str, rule: Option<Rule>) -> Result<(), PatternError> {
        let prefix = pattern.strip_suffix('*');
        if !is_valid_method(&prefix.map_or(pattern.into(), |prefix| [prefix, "x"].concat())) {
            return Err(PatternError::Malformed);
        }
        let matches_method =
            |method: &str| prefix.map_or(method == pattern, |prefix| method.starts_with(prefix));
        if pattern != "*" {
            let reserved = DISCOVERY_METHODS
                .into_iter()
                .chain([CALL_TOOL])
                .find(|method| matches_method(method));
            // A prefix such as `notifications/*` is valid, and leaves the handshake alone.
            if let Some(method) = reserved.or((pattern == INITIALIZED).then_some(INITIALIZED)) {
                return Err(PatternError::Reserved(method));
            }
            self.specific.insert(pattern, rule.clone());
        }
        self.has_notification_rules |=
            pattern.starts_with(NOTIFICATION_PREFIX) || matches_method(NOTIFICATION_PREFIX);
        self.all.insert(pattern, rule.clone());
        self.configured.push((pattern.into(), rule));
        Ok(())
    }

    /// Returns the requirement for a message with `method`. For `tools/call`, see
    /// [`super::McpRules::get_requirement`].
    pub fn get_requirement(&self, method: &str) -> Requirement<'_> {
        match method {
            // It completes a handshake, whose `initialize` was already charged.
            INITIALIZED => Requirement::Credential(None),
            _ if DISCOVERY_METHODS.contains(&method) => READ_REQUIREMENT,
            _ if method == LIST_ROOTS || !is_valid_method(method) => Requirement::Denied,
            ROOTS_CHANGED => {
                self.get_specific_requirement(method).unwrap_or(self.get_roots_requirement())
            }
            CANCELLED | CANCEL_TASK => {
                self.get_specific_requirement(method).unwrap_or(Requirement::Credential(None))
            }
            _ if FOLLOW_UP_METHODS.contains(&method) => {
                self.get_specific_requirement(method).unwrap_or(READ_REQUIREMENT)
            }
            _ if is_notification(method) && !self.has_notification_rules => READ_REQUIREMENT,
            _ => to_requirement(self.all.find_rule(method)),
        }
    }

    /// Returns what a client needs to send its roots. Roots tell a server which files to expose, so
    /// `*` does not allow them.
    pub fn get_roots_requirement(&self) -> Requirement<'_> {
        to_requirement(self.specific.find_rule(LIST_ROOTS))
    }

    /// Returns each configured pattern and each method with a default, sorted by name, with what
    /// it needs. As in the configuration, an exact name wins, and then the longest prefix.
    pub fn list_requirements(&self) -> Vec<(&str, Requirement<'_>)> {
        let patterns = self.configured.iter().map(|(pattern, _)| pattern.as_str());
        let names: BTreeSet<&str> = patterns
            .chain(DISCOVERY_METHODS)
            .chain(FOLLOW_UP_METHODS)
            .chain([INITIALIZED, LIST_ROOTS, ROOTS_CHANGED])
            .chain((!self.has_notification_rules).then_some("notifications/*"))
            .collect();
        let get_requirement =
            |name: &str| match self.configured.iter().find(|(pattern, _)| pattern == name) {
                Some((_, rule)) => to_requirement(rule.as_ref()),
                None if name == LIST_ROOTS => self.get_roots_requirement(),
                None if name.ends_with('*') => READ_REQUIREMENT,
                None => self.get_requirement(name),
            };
        names.into_iter().map(|name| (name, get_requirement(name))).collect()
    }

    pub(crate) fn list_rules(&self) -> impl Iterator<Item = &Rule> {
        self.configured.iter().filter_map(|(_, rule)| rule.as_ref())
    }

    /// Returns `None` if no pattern other than `*` matches `method`.
    fn get_specific_requirement(&self, method: &str) -> Option<Requirement<'_>> {
        self.specific.find_best_match(method).map(|rule| to_requirement(rule.as_ref()))
    }
}

fn to_requirement(rule: Option<&Rule>) -> Requirement<'_> {
    rule.map_or(Requirement::Denied, Requirement::Rule)
}

/// Returns whether `method` names a notification, which has no id and gets no response.
pub fn is_notification(method: &str) -> bool {
    method.starts_with(NOTIFICATION_PREFIX) && is_valid_method(method)
}

/// Returns whether `method` acts on tasks. Its caller must own each task, and still be allowed to
/// call the tool that started it.
pub fn is_task_method(method: &str) -> bool {
    method.starts_with("tasks/")
}

/// An upstream that resolves a method as a path could read any other name as `tools/call`.
fn is_valid_method(method: &str) -> bool {
    method.split('/').all(|segment| {
        segment.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !segment.ends_with('.')
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    })
}
