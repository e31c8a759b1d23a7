//! The HTTP request that a handler reads.

use crate::host::body::get_body_length;
use crate::{Body, Request};
use http::header::{AUTHORIZATION, AsHeaderName};
use http::request::Parts;
use http::{HeaderMap, Method, Uri};
use std::cell::Cell;

/// A received request, whose body can be taken through a shared reference.
pub struct IncomingRequest {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    /// The length of the body in bytes, or `None` if the request does not declare it.
    pub body_length: Option<usize>,
    body: Cell<Body>,
}

impl From<Request> for IncomingRequest {
    fn from(request: Request) -> Self {
        let (Parts { method, uri, headers, .. }, body) = request.into_parts();
        Self {
            body_length: get_body_length(&headers, &body),
            body: body.into(),
            method,
            uri,
            headers,
        }
    }
}

impl IncomingRequest {
    /// Returns the first value of a header. One that is not ASCII reads as empty, which no check accepts.
    pub fn get_header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    /// Returns the credentials in the `Authorization` header, if it uses `scheme`.
    pub fn get_authorization(&self, scheme: &str) -> Option<&str> {
        let (actual_scheme, value) = self.get_header(AUTHORIZATION)?.split_once(' ')?;
        actual_scheme.eq_ignore_ascii_case(scheme).then(|| value.trim())
    }

    /// Returns the undecoded query, which is empty if the URL has none.
    pub fn get_query(&self) -> &str {
        self.uri.query().unwrap_or_default()
    }

    /// Returns the URL without its origin.
    pub fn get_path_and_query(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    /// Returns the body. A second call returns an empty one.
    pub fn take_body(&self) -> Body {
        self.body.take()
    }
}
