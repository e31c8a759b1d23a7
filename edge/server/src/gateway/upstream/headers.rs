//! Filters the headers of requests to an upstream and of its responses.

use crate::context::RequestContext;
use crate::token::AccessToken;
use doorward_policy::door::{Door, HeaderFilter, Upstream};
use doorward_store::authorization::Caller;
use http::Method;
use http::header::*;

/// Returns the caller's headers as `upstream` receives them. A header is removed if `filter`
/// excludes it, if it has the name of one of the door's secrets, or if its value contains `token`.
pub fn select_request_headers(
    ctx: &RequestContext,
    door: &Door,
    upstream: &Upstream,
    token: &AccessToken,
    filter: HeaderFilter,
) -> HeaderMap {
    let (received, secrets) =
        (&ctx.request.headers, ctx.settings.upstream_secrets.get_headers(door));
    let excluded_names =
        secrets.into_iter().flat_map(HeaderMap::keys).map(HeaderName::as_str).collect();
    let token_text = token.expose_secret();
    let contains_token = |value: &HeaderValue| {
        value.len() >= token_text.len()
            && String::from_utf8_lossy(value.as_bytes()).contains(token_text)
    };
    let mut headers = HeaderMap::with_capacity(received.len() + 12);
    headers.extend(
        filter_headers(received, filter, excluded_names)
            .filter(|(_, value)| !contains_token(value)),
    );
    // Rack parses a POST without `Content-Type` as a form, whose fields could override the door's
    // query. Any binary body is likely to contain such a field, so it gets the default type of RFC
    // 9110 section 8.3.
    let has_post_body = ctx.request.method == Method::POST && ctx.request.body_length != Some(0);
    if filter == HeaderFilter::HttpRequest && has_post_body && !upstream.query.is_empty() {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/octet-stream"));
    }
    headers
}

/// Adds the `Doorward-*` headers that identify `caller`, and requests an uncompressed response.
pub fn add_identity_headers(mut headers: HeaderMap, caller: &Caller) -> HeaderMap {
    for (name, value) in [
        ("doorward-organization", caller.organization.id.as_str()),
        ("doorward-project", caller.project.id.as_str()),
        ("doorward-subject", caller.approver.user.id.as_str()),
        ("doorward-email", caller.approver.user.email.as_str()),
        ("doorward-credential", caller.credential_id.as_str()),
        ("doorward-scopes", &caller.scopes.join(" ")),
        ("accept-encoding", "identity"),
    ] {
        headers.extend(
            HeaderValue::from_str(value).map(|value| (HeaderName::from_static(name), value)),
        );
    }
    headers
}

/// Returns the upstream's response headers that may reach the caller, with the security headers
/// added.
pub fn filter_response_headers(received: &HeaderMap) -> HeaderMap {
    let mut headers: HeaderMap = HeaderMap::with_capacity(received.len() + 6);
    headers.extend(filter_headers(received, HeaderFilter::Response, Vec::new()));
    // Doorward's origin has the session cookie, so an upstream's response must never run as one of
    // its pages.
    headers
        .insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // One URL serves every organization, and the upstream never sees the header that distinguishes
    // callers.
    headers.append(VARY, HeaderValue::from_static("Authorization"));
    headers
}

fn filter_headers<'a>(
    headers: &'a HeaderMap,
    filter: HeaderFilter,
    mut excluded_names: Vec<&'a str>,
) -> impl Iterator<Item = (HeaderName, HeaderValue)> + 'a {
    let connection_values =
        headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    excluded_names.extend(connection_values.flat_map(|names| names.split(',')).map(str::trim));
    headers
        .iter()
        .filter(move |(name, _)| filter.allows_header(name.as_str(), &excluded_names))
        .map(|(name, value)| (name.clone(), value.clone()))
}
