//! The error of a rejected workspace request.

use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// A request that was rejected because of its input or the workspace's state.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkspaceError {
    /// The category, which determines the HTTP status.
    pub kind: WorkspaceErrorKind,
    /// States the cause, and how to fix it.
    pub message: String,
}

/// The category of a [`WorkspaceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkspaceErrorKind {
    /// The input is malformed or violates an asset type.
    Invalid,
    /// An asset, version, link, release or change request does not exist.
    NotFound,
    /// The request conflicts with the workspace's current state.
    Conflict,
    /// The request exceeds one of the [`limits`](crate::limits).
    TooLarge,
}

impl WorkspaceErrorKind {
    /// Creates an error of this kind, converted to the caller's error type.
    pub(crate) fn with_message<E: From<WorkspaceError>>(self, message: impl Into<String>) -> E {
        WorkspaceError { kind: self, message: message.into() }.into()
    }
}

impl WorkspaceError {
    /// Prefixes the message with `location`, the part of the request that caused the error.
    pub(crate) fn with_location(self, location: &dyn Display) -> Self {
        Self { message: format!("{location}: {}", self.message), ..self }
    }
}
