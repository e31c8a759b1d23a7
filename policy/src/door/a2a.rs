//! The methods of A2A's JSON-RPC binding, and the scope that each requires.

use super::Rule;
use crate::budget::{ControlMessage, LimitKind};

/// The path of the agent card, relative to the door.
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
const READ_SCOPE: &str = "agent:read";
const EXECUTE_SCOPE: &str = "agent:execute";
/// The scopes that a policy with an A2A door must define.
pub const SCOPES: [&str; 2] = [READ_SCOPE, EXECUTE_SCOPE];

/// A supported version of the A2A protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Version 0.3, whose methods have names like `message/send`.
    V0_3,
    /// Version 1.0, whose methods have names like `SendMessage`.
    V1_0,
}

/// An A2A operation, independent of the protocol version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Sends a message and returns one response.
    Send,
    /// Sends a message and streams the responses.
    Stream,
    /// Reads one task.
    Get,
    /// Lists tasks. Only version 1.0 has it.
    List,
    /// Cancels a task.
    Cancel,
    /// Streams the updates of an existing task.
    Subscribe,
    /// Any method on a task's push notification configuration.
    Push,
    /// Reads the extended agent card.
    ExtendedCard,
}

/// Each operation with its method name in version 1.0 and in version 0.3.
const METHODS: [(Operation, &str, Option<&str>); 11] = [
    (Operation::Send, "SendMessage", Some("message/send")),
    (Operation::Stream, "SendStreamingMessage", Some("message/stream")),
    (Operation::Get, "GetTask", Some("tasks/get")),
    (Operation::List, "ListTasks", None),
    (Operation::Cancel, "CancelTask", Some("tasks/cancel")),
    (Operation::Subscribe, "SubscribeToTask", Some("tasks/resubscribe")),
    (Operation::Push, "CreateTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/set")),
    (Operation::Push, "GetTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/get")),
    (Operation::Push, "ListTaskPushNotificationConfigs", Some("tasks/pushNotificationConfig/list")),
    (
        Operation::Push,
        "DeleteTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/delete"),
    ),
    (Operation::ExtendedCard, "GetExtendedAgentCard", Some("agent/getAuthenticatedExtendedCard")),
];

impl Version {
    /// Parses an `A2A-Version` value. An empty value means 0.3, and a patch number is ignored (A2A
    /// section 3.6).
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split('.');
        match (numbers.next()?, numbers.next()) {
            ("", None) | ("0", Some("3")) => Some(Self::V0_3),
            ("1", Some("0")) => Some(Self::V1_0),
            _ => None,
        }
    }

    /// Returns the major and minor version, as in `A2A-Version`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V0_3 => "0.3",
            Self::V1_0 => "1.0",
        }
    }
}

impl Operation {
    /// Returns the operation named `method`, and the version that uses that name.
    pub fn from_method(method: &str) -> Option<(Self, Version)> {
        METHODS.into_iter().find_map(|(operation, v1_name, v0_3_name)| match method {
            _ if method == v1_name => Some((operation, Version::V1_0)),
            _ => (Some(method) == v0_3_name).then_some((operation, Version::V0_3)),
        })
    }

    /// Returns the limit that the operation counts against in place of a budget, if any.
    pub fn get_control_message(self) -> Option<ControlMessage> {
        (self == Self::Cancel).then_some(ControlMessage::Cancellation)
    }

    /// Returns the scope that the operation requires and the budget that it is charged to.
    pub fn get_rule(self) -> Rule {
        match self {
            Self::Get | Self::List | Self::Subscribe | Self::ExtendedCard => {
                Rule { scope: READ_SCOPE.into(), cost: LimitKind::Read }
            }
            Self::Send | Self::Stream | Self::Cancel | Self::Push => {
                Rule { scope: EXECUTE_SCOPE.into(), cost: LimitKind::Write }
            }
        }
    }
}
