//! Builds the three kinds of response: success, rejection and request error. Only a success has
//! `"ok": true`, so a host that reads no other field fails closed.

use crate::MAX_REQUEST;
use crate::handles::MAX_TOTAL_WEIGHT;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt::Display;
use doorward_policy::ConfigError;
use doorward_policy::strict_de::DeserializeError;
use serde::Serialize;

/// A JSON object without its closing brace.
pub struct Response(String);

/// An invalid request from the host, as opposed to a rejection by a rule.
pub enum RequestError {
    InvalidInput(String),
    InvalidConfig(Box<ConfigError>),
    InvalidHandle,
    TooLarge,
    Full,
}

impl Response {
    pub fn new_success() -> Self {
        Self(r#"{"ok":true"#.into())
    }

    pub fn new_rejection(reason: &(impl Serialize + ?Sized), message: &dyn Display) -> Self {
        Self::new_failure().with_field("reason", reason).with_field("message", &message.to_string())
    }

    /// Returns `on_success` of the value, or a rejection whose `reason` is the serialized error.
    pub fn from_result<T>(
        result: Result<T, impl Serialize + Display>,
        on_success: impl FnOnce(T) -> Self,
    ) -> Self {
        result.map_or_else(|reason| Self::new_rejection(&reason, &reason), on_success)
    }

    pub fn with_field(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.with_json(key, serde_json::to_string(value))
    }

    pub fn into_json(self) -> String {
        self.0 + "}"
    }

    fn new_failure() -> Self {
        Self(r#"{"ok":false"#.into())
    }

    fn with_json(mut self, key: &str, value: serde_json::Result<String>) -> Self {
        // Only a map with non-string keys fails to serialize, and no response contains one.
        self.0.extend([",\"", key, "\":", value.as_deref().unwrap_or("null")]);
        self
    }
}

impl RequestError {
    pub fn from_argument(key: &str, problem: &dyn Display) -> Self {
        Self::InvalidInput(format!("{key}: {problem}"))
    }
}

impl From<DeserializeError> for RequestError {
    fn from(error: DeserializeError) -> Self {
        Self::InvalidInput(error.to_string())
    }
}

impl From<RequestError> for Response {
    fn from(error: RequestError) -> Self {
        let build_response = |code: &str, message: &dyn Display| {
            Self::new_failure()
                .with_field("error", code)
                .with_field("message", &message.to_string())
        };
        match error {
            RequestError::InvalidInput(message) => build_response("invalid_input", &message),
            RequestError::InvalidConfig(error) => build_response("invalid_config", &error)
                .with_field("key", &error.key)
                .with_field("line", &error.line),
            RequestError::InvalidHandle => build_response(
                "invalid_handle",
                &"the handle is missing, was freed, or is of another kind than the operation takes",
            ),
            RequestError::TooLarge => build_response(
                "too_large",
                &format_args!("the request is larger than {} MiB", MAX_REQUEST >> 20),
            ),
            RequestError::Full => build_response(
                "full",
                &format_args!(
                    "the instance holds {} MiB of policies and prepared credentials; free some",
                    MAX_TOTAL_WEIGHT >> 20
                ),
            ),
        }
    }
}
