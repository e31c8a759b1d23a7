//! CORS for the API and the doors. They read no cookie, so any origin may call them. HTML pages get
//! no CORS headers.

use super::response;
use crate::Response;
use crate::context::IncomingRequest;
use http::header::*;
use http::{HeaderValue, StatusCode};

/// Returns a response that allows every method, and the headers that `request` lists.
pub fn create_preflight_response(request: &IncomingRequest) -> Response {
    let mut response = response::create_empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(
        ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, HEAD, POST, PUT, PATCH, DELETE"),
    );
    headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("86400"));
    // A wildcard would not cover Authorization.
    if let Some(requested_headers) = request.headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, requested_headers.clone());
    }
    response
}

/// Lets a script on any origin read `response` and its headers.
pub fn allow_any_origin(response: &mut Response) {
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("WWW-Authenticate, Retry-After, *"),
    );
}
