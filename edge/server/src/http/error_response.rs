//! The JSON formats of an error response.

use super::response;
use crate::Response;
use crate::error::{ErrorCode, HttpError};
use crate::log::RequestLog;
use schemars::JsonSchema;
use serde::Serialize;

/// The format of a route's error responses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorFormat {
    /// An [`OAuthError`].
    OAuth,
    /// An [`OAuthError`] with `message`.
    AgentAuth,
    /// An [`ApiError`].
    Api,
    /// An HTML page.
    Page,
}

impl ErrorFormat {
    /// Returns the name of `code` in this format.
    pub fn format_code(self, code: ErrorCode) -> String {
        if self == Self::Api { code.name().to_ascii_uppercase() } else { code.name().into() }
    }
}

/// An error of an OAuth endpoint (RFC 6749 section 5.2).
#[derive(Serialize, JsonSchema)]
pub struct OAuthError {
    error: &'static str,
    error_description: String,
    /// The description again, at `/oauth/identity` and `/oauth/claim`.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// With `slow_down`: the seconds to leave between polls from now on.
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<u32>,
}

/// An error of an API endpoint or a door.
#[derive(Serialize, JsonSchema)]
pub struct ApiError {
    error: ApiErrorDetail,
    /// After a poll that came too soon: the seconds to leave between polls from now on.
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ApiErrorDetail {
    code: String,
    message: String,
    request_id: String,
}

/// Records `error` in `log`, and returns it as JSON in `format`.
pub fn render_json_error(log: &RequestLog, error: HttpError, format: ErrorFormat) -> Response {
    log.record_error(&error);
    let (code, interval) = (error.code(), error.get_poll_interval());
    let response = if matches!(format, ErrorFormat::OAuth | ErrorFormat::AgentAuth) {
        let body = OAuthError {
            error: code.name(),
            error_description: error.format_oauth_description(),
            message: (format == ErrorFormat::AgentAuth).then(|| error.message().into()),
            interval,
        };
        response::create_json(code.status(), &body)
    } else {
        let detail = ApiErrorDetail {
            code: format.format_code(code),
            message: error.message().into(),
            request_id: log.get_request_id().into(),
        };
        response::create_json(code.status(), &ApiError { error: detail, interval })
    };
    error.append_headers(response)
}
