//! The origin checks that precede the handler of every page.

use crate::Response;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::response;
use http::Method;
use http::header::ORIGIN;

/// Rejects a POST whose `Origin` is not the issuer.
///
/// With local sign-in, it returns a redirect to the issuer for a GET on another loopback host name,
/// because the session cookie belongs to the issuer's host.
pub fn check_origin(ctx: &RequestContext) -> Result<Option<Response>, HttpError> {
    let issuer = &ctx.settings.issuer;
    if ctx.request.method == Method::POST
        && ctx.request.get_header(ORIGIN).is_some_and(|origin| origin != issuer.as_str())
    {
        return Err(HttpError::new(
            ErrorCode::Forbidden,
            format!("this form must be sent from a page of {issuer}"),
        ));
    }
    let is_other_loopback_host = ctx.request.method == Method::GET
        && ctx.settings.local_sign_in
        && ctx.get_loopback_origin().is_some_and(|host| host != *issuer);
    Ok(is_other_loopback_host.then(|| {
        response::create_redirect(&ctx.settings.build_url(ctx.request.get_path_and_query()))
    }))
}
