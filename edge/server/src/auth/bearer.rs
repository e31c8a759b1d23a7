//! Verifies bearer tokens, and builds the `WWW-Authenticate` challenges of RFC 6750.
//!
//! A verified token proves only that this deployment issued it. The [pipeline](super::pipeline)
//! decides whether its credential may make a call.

use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::paths;
use crate::token::AccessToken;
use doorward_policy::door::Door;
use doorward_policy::resource::Resource;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use std::fmt::Display;

/// Returns whether the request has a non-empty `Authorization` header, valid or not.
pub fn has_authorization_header(ctx: &RequestContext) -> bool {
    ctx.request.get_header(AUTHORIZATION).is_some_and(|value| !value.is_empty())
}

/// Returns the request's bearer token, or a 401 with the challenge of `door`, which is `None` for
/// Doorward's own API. A forged token is rejected without a storage trip.
pub fn authenticate(ctx: &RequestContext, door: Option<&Door>) -> Result<AccessToken, HttpError> {
    let Some(text) = ctx.request.get_authorization("bearer") else {
        if !has_authorization_header(ctx) {
            return Err(create_missing_token_error(ctx, door));
        }
        let message = "the Authorization header must be 'Bearer <token>'";
        return Err(create_unauthorized_error(ctx, door, message, None));
    };
    verify_token(ctx, text).ok_or_else(|| {
        create_invalid_token_error(ctx, door, "this service did not issue the bearer token")
    })
}

/// Returns the token in `text` if its MAC is valid, and adds its credential to the log entry.
pub fn verify_token(ctx: &RequestContext, text: &str) -> Option<AccessToken> {
    AccessToken::verify(&ctx.settings.keys, text).inspect(|token| ctx.log.record_token(token))
}

/// Returns the 401 for a request without a token, which has no error code (RFC 6750 section 3.1).
pub fn create_missing_token_error(ctx: &RequestContext, door: Option<&Door>) -> HttpError {
    let guide_url = ctx.settings.build_url(paths::AUTH_MD);
    let message = format!("this needs a bearer token; {guide_url} says how to get one");
    create_unauthorized_error(ctx, door, message, None)
}

/// Returns the 401 for a token that is forged, or whose credential is not valid at `door`.
pub(super) fn create_invalid_token_error(
    ctx: &RequestContext,
    door: Option<&Door>,
    message: impl Display,
) -> HttpError {
    create_unauthorized_error(ctx, door, message, Some("invalid_token"))
}

/// Returns the 403 for a credential that lacks `scope`. A client that steps up requests exactly the
/// scopes in the challenge, so that also lists the other scopes of `door`.
pub(super) fn create_insufficient_scope_error(
    ctx: &RequestContext,
    door: Option<&Door>,
    scope: &str,
    reason: impl Display,
) -> HttpError {
    let challenge = format_challenge(ctx, door, Some(scope), Some("insufficient_scope"));
    let message = ctx.explain_denial(format_args!("this needs the scope {scope}, but {reason}"));
    HttpError::new(ErrorCode::Forbidden, message).with_header(WWW_AUTHENTICATE, challenge)
}

fn create_unauthorized_error(
    ctx: &RequestContext,
    door: Option<&Door>,
    message: impl Display,
    error_code: Option<&str>,
) -> HttpError {
    let challenge = format_challenge(ctx, door, None, error_code);
    HttpError::new(ErrorCode::Unauthorized, message).with_header(WWW_AUTHENTICATE, challenge)
}

fn format_challenge(
    ctx: &RequestContext,
    door: Option<&Door>,
    missing_scope: Option<&str>,
    error_code: Option<&str>,
) -> String {
    let resource = door.map_or(Resource::Api, Resource::from_door);
    let mut scopes = ctx.policy().list_offered_scopes(&resource);
    if let Some(missing_scope) = missing_scope {
        scopes.retain(|scope| scope != missing_scope);
        scopes.insert(0, missing_scope.into());
    }
    let metadata_url = ctx.settings.build_url(paths::ORIGIN_METADATA);
    let path = resource.get_path().unwrap_or_default();
    let mut challenge = format!(r#"Bearer resource_metadata="{metadata_url}{path}""#);
    if !scopes.is_empty() {
        challenge += &format!(r#", scope="{}""#, scopes.join(" "));
    }
    challenge.extend(error_code.map(|code| format!(r#", error="{code}""#)));
    challenge
}
