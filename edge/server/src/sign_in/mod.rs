//! Signs users in and out. Each sign-in method produces an identity, which `completion` turns into
//! a session.

mod completion;
pub mod local;
pub mod providers;
pub mod view;

use crate::auth::cookies;
use crate::auth::csrf::WithCsrfToken;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::return_to::ReturnTo;
use crate::http::extract::Form;
use crate::{Response, paths};

/// Redirects to the sign-in page, which redirects to `return_path` afterwards.
pub fn redirect_to_sign_in(ctx: &RequestContext, return_path: &str) -> Response {
    ReturnTo::redirect_via(ctx, paths::SIGN_IN, return_path)
}

/// Deletes the browser's sessions. It is idempotent: a request without a session also succeeds.
pub async fn sign_out(
    ctx: &RequestContext,
    Form(WithCsrfToken { form_token, fields: return_to }): Form<WithCsrfToken<ReturnTo>>,
) -> Result<Response, HttpError> {
    let Some(session_user) = SessionUser::load(ctx).await? else {
        return Ok(return_to.redirect(ctx));
    };
    let session_user =
        session_user.require_csrf_token(ctx, paths::SIGN_OUT, form_token.as_deref())?;
    let set_cookie = session_user.close_browser_sessions(ctx).await?;
    Ok(cookies::add_set_cookies(return_to.redirect(ctx), [set_cookie]))
}
