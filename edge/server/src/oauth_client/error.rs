//! The ways in which an authorization at another server fails.

use crate::error::HttpError;

/// A failed authorization. Each `String` is a detail for the log only, and never contains a secret,
/// a code or a token.
pub enum OAuthClientError {
    /// The browser has no attempt for the callback's `state`.
    UnknownState,
    /// The callback arrived after the attempt expired.
    Expired,
    /// The user or the server denied the request.
    AccessDenied(String),
    /// The code has expired or was already used.
    InvalidGrant(String),
    /// The server issues no token until the user verifies their email address.
    UnverifiedAddress,
    /// The server rejected the client id or secret.
    InvalidClient(String),
    /// The server is unreachable, timed out, or reported a temporary error.
    Unavailable(String),
    /// The server returned any other error, or a response that failed validation.
    InvalidResponse(String),
    /// The error is Doorward's own, such as a rate limit or a storage failure.
    Internal(HttpError),
}

impl OAuthClientError {
    /// Classifies an `error` of RFC 6749 sections 4.1.2.1 and 5.2, or one that GitHub defines.
    pub(super) fn from_error_code(error_code: &str, detail: String) -> Self {
        match error_code {
            "access_denied" => Self::AccessDenied(detail),
            "invalid_grant" | "bad_verification_code" => Self::InvalidGrant(detail),
            "unverified_user_email" => Self::UnverifiedAddress,
            "invalid_client" | "unauthorized_client" | "incorrect_client_credentials" => {
                Self::InvalidClient(detail)
            }
            "server_error" | "temporarily_unavailable" => Self::Unavailable(detail),
            _ => Self::InvalidResponse(detail),
        }
    }
}

impl From<HttpError> for OAuthClientError {
    fn from(error: HttpError) -> Self {
        Self::Internal(error)
    }
}
