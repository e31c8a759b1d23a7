//! Keeps a deployment with an HTTPS issuer off plain HTTP.

use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::{Response, paths};
use http::HeaderValue;
use http::header::{FORWARDED, STRICT_TRANSPORT_SECURITY};
use http::uri::Scheme;

/// One year. It omits `includeSubDomains`, because Doorward serves only the issuer's host.
const HSTS_VALUE: HeaderValue = HeaderValue::from_static("max-age=31536000");

/// Rejects a request that is known to have used plain HTTP, except a health probe.
///
/// A redirect would let a client keep sending its credential in clear text without noticing.
pub fn check_scheme(ctx: &RequestContext) -> Result<(), HttpError> {
    let issuer = &ctx.settings.issuer;
    if issuer.is_https() && is_plain_http(ctx) && ctx.request.uri.path() != paths::HEALTH {
        let message = format!("the request used plain HTTP; send it to {issuer}");
        return Err(HttpError::new(ErrorCode::Forbidden, message));
    }
    Ok(())
}

/// Sets HSTS, replacing any value of an upstream's. RFC 6797 section 7.2 forbids it on plain HTTP.
pub fn set_hsts(ctx: &RequestContext, response: &mut Response) {
    if ctx.settings.issuer.is_https() && !is_plain_http(ctx) {
        response.headers_mut().insert(STRICT_TRANSPORT_SECURITY, HSTS_VALUE);
    }
}

/// The proxy headers need no authentication: a client that forges one affects only its own request.
fn is_plain_http(ctx: &RequestContext) -> bool {
    match get_forwarded_scheme(ctx) {
        Some(scheme) => scheme.eq_ignore_ascii_case("http"),
        None => {
            ctx.host.is_direct_request()
                && ctx.request.uri.scheme() == Some(&Scheme::HTTP)
                && ctx.get_loopback_origin().is_none()
        }
    }
}

/// Returns the scheme that the client used, as the first proxy reports it in `X-Forwarded-Proto`
/// or in `Forwarded` (RFC 7239).
fn get_forwarded_scheme(ctx: &RequestContext) -> Option<&str> {
    let scheme = match ctx.request.get_header("x-forwarded-proto") {
        Some(schemes) => schemes.split(',').next()?,
        None => {
            let pairs = ctx.request.get_header(FORWARDED)?.split(',').next()?.split(';');
            let mut pairs = pairs.filter_map(|pair| pair.trim().split_once('='));
            pairs.find(|(name, _)| name.eq_ignore_ascii_case("proto"))?.1
        }
    };
    Some(scheme.trim().trim_matches('"'))
}
