//! Converts requests and responses between the runtime's types and the `http` crate's.
//! `bindgen/platform.js` defines the text format of a message head.

use crate::body;
use crate::platform::{self, HttpMessage};
use doorward_server::{Request, Response};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::str::Split;
use wasm_bindgen::JsValue;
use worker::js_sys::Promise;
use worker::web_sys;

/// Builds a request from its serialized `head` and the body of `message`.
pub fn read_request(head: &str, message: HttpMessage) -> Result<Request, http::Error> {
    let mut lines = head.split('\n');
    let builder = http::Request::builder()
        .method(lines.next().unwrap_or_default())
        .uri(lines.next().unwrap_or_default());
    let headers = read_headers(lines)?;
    let mut request = builder.body(body::read_body(message, &headers))?;
    *request.headers_mut() = headers;
    Ok(request)
}

/// Converts the result of a `fetch` call, without reading its body.
pub fn read_response(message: HttpMessage) -> Result<Response, http::Error> {
    let head = platform::serialize_response_head(&message);
    let mut lines = head.split('\n');
    let builder = http::Response::builder().status(lines.next().unwrap_or_default());
    let mut headers = read_headers(lines)?;
    let mut response = builder.body(body::read_body(message, &headers))?;
    // The runtime decodes a body with exactly one of these values as it is read.
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip" || encoding == "br")
    {
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
    }
    *response.headers_mut() = headers;
    Ok(response)
}

/// Sends `request` through the service `binding`, or to the public internet if that is undefined.
pub fn send_request(request: Request, binding: &JsValue) -> Result<Promise, JsValue> {
    let (parts, body) = request.into_parts();
    let head = write_head(&format!("{}\n{}", parts.method, parts.uri), &parts.headers);
    platform::send_request(
        &head,
        &body::write_body(body, body::parse_content_length(&parts.headers))?,
        binding,
    )
}

/// Converts `response` to a JavaScript `Response`.
pub fn write_response(response: Response) -> Result<web_sys::Response, JsValue> {
    let (parts, body) = response.into_parts();
    let head = write_head(parts.status.as_str(), &parts.headers);
    platform::create_response(
        &head,
        &body::write_body(body, body::get_declared_length(&parts.headers))?,
    )
}

fn read_headers(mut lines: Split<char>) -> Result<HeaderMap, http::Error> {
    let mut headers = HeaderMap::with_capacity(12);
    while let Some((name, value)) = lines.next().zip(lines.next()) {
        headers
            .try_append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value.as_bytes())?)?;
    }
    Ok(headers)
}

fn write_head(start_lines: &str, headers: &HeaderMap) -> String {
    let mut head = String::with_capacity(1024) + start_lines;
    for (name, value) in headers {
        head.extend(["\n", name.as_str(), "\n", &String::from_utf8_lossy(value.as_bytes())]);
    }
    head
}
