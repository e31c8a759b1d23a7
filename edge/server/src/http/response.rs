//! Converts a handler's result to a response, and describes it for OpenAPI.

use super::extract::{JSON, Json, SchemaFn};
use crate::{Body, Response};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, StatusCode};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use std::marker::PhantomData;

/// One possible response of an operation, for OpenAPI.
pub struct ResponseSpec {
    pub status: StatusCode,
    /// The body's media type and schema.
    pub content: Option<(&'static str, SchemaFn)>,
}

impl ResponseSpec {
    /// Describes a response whose body is a `T` in JSON.
    pub const fn with_json<T: JsonSchema>(status: StatusCode) -> Self {
        Self { status, content: Some((JSON, SchemaGenerator::subschema_for::<T>)) }
    }

    /// Describes a response whose body is text.
    pub const fn with_text(status: StatusCode, media_type: &'static str) -> Self {
        Self { status, content: Some((media_type, String::json_schema)) }
    }
}

/// A type that a handler can return.
pub trait IntoResponse {
    /// The responses that [`Self::into_response`] can produce.
    const RESPONSE_SPECS: &'static [ResponseSpec];

    /// Converts the value.
    fn into_response(self) -> Response;
}

/// A JSON response with status 201.
pub struct Created<T>(pub T);

impl<T: Serialize + JsonSchema> IntoResponse for Json<T> {
    const RESPONSE_SPECS: &'static [ResponseSpec] = &[ResponseSpec::with_json::<T>(StatusCode::OK)];

    fn into_response(self) -> Response {
        create_json(StatusCode::OK, &self.0)
    }
}

impl<T: Serialize + JsonSchema> IntoResponse for Created<T> {
    const RESPONSE_SPECS: &'static [ResponseSpec] =
        &[ResponseSpec::with_json::<T>(StatusCode::CREATED)];

    fn into_response(self) -> Response {
        create_json(StatusCode::CREATED, &self.0)
    }
}

/// A response that an output of type `O` has already been converted to. OpenAPI describes it as `O`.
pub struct TypedResponse<O>(Response, PhantomData<O>);

impl<O> TypedResponse<O> {
    /// Wraps `response`, which must come from [`IntoResponse::into_response`] of an `O`.
    pub fn new(response: Response) -> Self {
        Self(response, PhantomData)
    }
}

impl<O: IntoResponse> IntoResponse for TypedResponse<O> {
    const RESPONSE_SPECS: &'static [ResponseSpec] = O::RESPONSE_SPECS;

    fn into_response(self) -> Response {
        self.0
    }
}

impl IntoResponse for () {
    const RESPONSE_SPECS: &'static [ResponseSpec] =
        &[ResponseSpec { status: StatusCode::OK, content: None }];

    fn into_response(self) -> Response {
        create_empty(StatusCode::OK)
    }
}

/// A handler for browsers returns a page or a redirect.
impl IntoResponse for Response {
    const RESPONSE_SPECS: &'static [ResponseSpec] = &[
        ResponseSpec::with_text(StatusCode::OK, "text/html"),
        ResponseSpec { status: StatusCode::SEE_OTHER, content: None },
    ];

    fn into_response(self) -> Response {
        self
    }
}

/// Creates a response with no body. It is not cacheable, because most of Doorward's responses
/// contain a secret or depend on one.
pub fn create_empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Creates a response whose body is `bytes`.
pub fn create_with_body(status: StatusCode, media_type: &'static str, bytes: Vec<u8>) -> Response {
    let mut response = create_empty(status);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    *response.body_mut() = Body::Buffered(bytes);
    response
}

/// Creates a response whose body is `value` in JSON.
pub fn create_json(status: StatusCode, value: &impl Serialize) -> Response {
    serde_json::to_vec(value).map_or_else(
        |_| create_empty(StatusCode::INTERNAL_SERVER_ERROR),
        |bytes| create_with_body(status, JSON, bytes),
    )
}

/// Creates a 303 redirect, so that a browser never resends a form's fields to `url` (RFC 9700
/// section 4.12).
pub fn create_redirect(url: &str) -> Response {
    with_header(create_empty(StatusCode::SEE_OTHER), LOCATION, url)
}

/// Appends a header. An invalid `value` is omitted, so it can never inject another header.
pub fn with_header(mut response: Response, name: HeaderName, value: &str) -> Response {
    if let Ok(value) = HeaderValue::from_str(value) {
        response.headers_mut().append(name, value);
    }
    response
}
