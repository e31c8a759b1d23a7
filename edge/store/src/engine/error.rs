//! The error that a failure of the platform causes.

use std::fmt::Display;

/// A failure of the platform or of storage, which the request did not cause. Its text is logged, and
/// never sent to the client. It is boxed, because nearly every function can return one.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct InternalError(Box<ErrorDetails>);

#[derive(Debug)]
struct ErrorDetails {
    message: String,
    is_transient: bool,
}

impl InternalError {
    /// Creates an error that an immediate retry would repeat.
    pub fn new(detail: impl Display) -> Self {
        Self::from_detail(&detail, false)
    }

    /// Creates an error after which the platform expects an immediate retry to succeed.
    pub fn transient(detail: impl Display) -> Self {
        Self::from_detail(&detail, true)
    }

    /// Returns whether the error is from [`Self::transient`].
    pub fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    fn from_detail(detail: &dyn Display, is_transient: bool) -> Self {
        Self(Box::new(ErrorDetails { message: detail.to_string(), is_transient }))
    }
}
