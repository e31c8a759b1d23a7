//! Reports a failed sign-in: a message for the user, and the details in the log for the operator.

use crate::Response;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::return_to::ReturnTo;
use crate::oauth_client::OAuthClientError;
use crate::settings::providers::Provider;
use crate::sign_in::view;

/// Logs `error`, and renders the sign-in page with its message. An internal error is returned
/// unchanged.
pub fn render_error_page(
    ctx: &RequestContext,
    provider: &Provider,
    return_to: &ReturnTo,
    error: OAuthClientError,
) -> Result<Response, HttpError> {
    let name = &provider.name;
    let (code, message, detail) = match error {
        OAuthClientError::Internal(error) => return Err(error),
        OAuthClientError::UnknownState => (
            ErrorCode::InvalidRequest,
            "This sign-in is over, or was begun in another browser. Allow cookies for this site, and try again".into(),
            None,
        ),
        OAuthClientError::Expired => {
            (ErrorCode::InvalidRequest, "This sign-in took too long. Try again".into(), None)
        }
        OAuthClientError::AccessDenied(detail) => (
            ErrorCode::Forbidden,
            format!("The sign-in was cancelled, or {name} does not let your account use this service"),
            Some(detail),
        ),
        OAuthClientError::InvalidGrant(detail) => (
            ErrorCode::InvalidRequest,
            format!("{name} says that this sign-in has expired or was already used. Try again"),
            Some(detail),
        ),
        OAuthClientError::UnverifiedAddress => (
            ErrorCode::Forbidden,
            format!("{name} has not verified your primary address. Verify it there, and try again"),
            None,
        ),
        OAuthClientError::InvalidClient(detail) => (
            ErrorCode::BadGateway,
            format!("{name} refused this service's client id or secret. The operator must correct them"),
            Some(detail),
        ),
        OAuthClientError::Unavailable(detail) => (
            ErrorCode::Unavailable,
            format!("{name} is not answering. Try again in a moment"),
            Some(detail),
        ),
        OAuthClientError::InvalidResponse(detail) => (
            ErrorCode::BadGateway,
            format!("{name} gave an answer that this service cannot accept. If it happens again, tell the operator, whose log has the reason"),
            Some(detail),
        ),
    };
    let log_reason = detail.as_ref().unwrap_or(&message);
    ctx.log.set_field("provider", provider.slug());
    ctx.log.record_error(&HttpError::new(code, &message).with_log_reason(log_reason));
    Ok(view::render_sign_in_page(ctx, return_to, code.status(), Some(&message), ""))
}
