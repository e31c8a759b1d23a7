//! Sends Doorward's own requests to an authorization server, with a timeout and a size limit.

use super::OAuthClientError::{self, InvalidResponse, Unavailable};
use crate::http::extract::JSON;
use crate::{Body, Host, InternalError};
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::request::Builder;
use http::{HeaderMap, Request, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

const MAX_RESPONSE_SIZE: usize = 256 * 1024;
/// Covers the whole request, including the response body.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A response whose body has been read.
pub struct JsonResponse {
    pub(super) url: String,
    pub(super) status: StatusCode,
    pub headers: HeaderMap,
    /// Null if the body is not JSON.
    pub json: Value,
}

/// Sends `GET url`, with `access_token` as the bearer token. It requires status 200 and JSON.
pub async fn fetch_json(
    host: &dyn Host,
    url: &str,
    access_token: Option<&str>,
) -> Result<JsonResponse, OAuthClientError> {
    let mut request = Request::get(url);
    if let Some(token) = access_token {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }
    send_request(host, url, request, Body::default()).await?.require_success()
}

/// Sends `request` to `url`. A network error, a timeout, status 429 and status 5xx are
/// [`Unavailable`].
pub(super) async fn send_request(
    host: &dyn Host,
    url: &str,
    request: Builder,
    body: Body,
) -> Result<JsonResponse, OAuthClientError> {
    // GitHub returns JSON only if `Accept` requests it, and rejects a request with no `User-Agent`.
    let request = request.header(ACCEPT, JSON).header(USER_AGENT, "Doorward").body(body);
    let request = request.map_err(|error| InvalidResponse(format!("{url}: {error}")))?;
    let round_trip = async {
        let (head, body) = host.fetch(request, None).await?.into_parts();
        Ok::<_, InternalError>((head, body.read_to_end(MAX_RESPONSE_SIZE).await?))
    };
    let (head, body) = host
        .with_timeout(TIMEOUT, round_trip)
        .await
        .ok_or_else(|| Unavailable(format!("{url} timed out after {TIMEOUT:?}")))?
        .map_err(|error| Unavailable(format!("{url}: {error}")))?;
    let status = head.status;
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(Unavailable(format!("{url} returned {status}")));
    }
    let bytes = body.map_err(|_| {
        InvalidResponse(format!("{url} returned more than {MAX_RESPONSE_SIZE} bytes"))
    })?;
    let json = serde_json::from_slice(&bytes).unwrap_or_default();
    Ok(JsonResponse { url: url.into(), status, headers: head.headers, json })
}

impl JsonResponse {
    /// Converts the body to a `T`. The error names the URL.
    pub fn deserialize_body<'a, T: Deserialize<'a>>(&'a self) -> Result<T, OAuthClientError> {
        T::deserialize(&self.json)
            .map_err(|error| InvalidResponse(format!("{}: {error}", self.url)))
    }

    /// Returns an error unless the status is 200 and the body is JSON.
    pub(super) fn require_success(self) -> Result<Self, OAuthClientError> {
        if self.status != StatusCode::OK {
            Err(InvalidResponse(format!("{} returned {}", self.url, self.status)))
        } else if self.json.is_null() {
            Err(InvalidResponse(format!("{} returned a body that is not JSON", self.url)))
        } else {
            Ok(self)
        }
    }

    /// Returns the body's member `name`, if it is a string.
    pub(super) fn get_string(&self, name: &str) -> Option<&str> {
        self.json.get(name)?.as_str()
    }
}
