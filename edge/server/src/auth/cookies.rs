//! Reads and writes Doorward's cookies. All are `HttpOnly` and `SameSite=Lax`.
//!
//! Callers use a cookie's base name. This module adds and removes the issuer's prefix or suffix.

use crate::Response;
use crate::context::RequestContext;
use crate::http::response;
use cookie::{Cookie, SameSite};
use doorward_policy::origin::Origin;
use doorward_store::compute_digest;
use http::header::{COOKIE, SET_COOKIE};
use std::time::Duration;

/// The base names and values of this deployment's cookies in a request, in the request's order.
pub struct RequestCookies(Vec<(String, String)>);

impl RequestCookies {
    /// Parses every `Cookie` header. Another application on the same host may have set cookies that
    /// are malformed or not UTF-8, and those do not affect the others.
    pub fn parse(ctx: &RequestContext) -> Self {
        let (prefix, suffix) = get_name_affixes(&ctx.settings.issuer);
        let headers = ctx.request.headers.get_all(COOKIE).iter();
        let cookies = headers
            .flat_map(|header| Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())))
            .flatten()
            .filter_map(|cookie| {
                let base_name = cookie.name().strip_prefix(prefix)?.strip_suffix(&suffix)?;
                Some((base_name.into(), cookie.value().into()))
            });
        Self(cookies.collect())
    }

    /// Returns the value of the first cookie with this base name.
    pub fn get_value(&self, base_name: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == base_name).map(|(_, value)| value.as_str())
    }

    /// Returns each cookie's base name.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

/// Returns the value of a `Set-Cookie` header. A `lifetime` of zero deletes the cookie.
pub fn format_set_cookie(
    issuer: &Origin,
    base_name: &str,
    value: &str,
    lifetime: Duration,
) -> String {
    let (prefix, suffix) = get_name_affixes(issuer);
    Cookie::build((format!("{prefix}{base_name}{suffix}"), value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(issuer.is_https())
        .max_age(lifetime.try_into().unwrap_or_default())
        .to_string()
}

/// Appends a `Set-Cookie` header to `response` for each of `set_cookies`.
pub fn add_set_cookies(
    response: Response,
    set_cookies: impl IntoIterator<Item = String>,
) -> Response {
    let append = |response, value: String| response::with_header(response, SET_COOKIE, &value);
    set_cookies.into_iter().fold(response, append)
}

/// Returns the prefix and suffix of every cookie name. `__Host-` prevents a sibling domain from
/// setting the cookie. Cookies ignore ports, so on loopback each issuer needs its own suffix.
fn get_name_affixes(issuer: &Origin) -> (&'static str, String) {
    if issuer.is_https() {
        ("__Host-", String::new())
    } else {
        ("", format!("-{:.8}", compute_digest(issuer.as_str())))
    }
}
