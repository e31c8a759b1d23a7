//! Maps the status and the body of an upstream's response to what the caller receives.

use super::events::{EventError, LEGACY_TRANSPORT_HINT};
use super::relay::{ResponseBody, ResponseMode, UpstreamResponse};
use super::{GatewayError, MAX_MESSAGE_BYTES, RawObject, RpcError};
use crate::error::{ErrorCode, HttpError, method_not_allowed};
use crate::gateway::upstream::UpstreamClient;
use crate::http::extract::{JSON, has_media_type};
use doorward_policy::door::Protocol;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

/// The maximum size of a JSON-RPC error that is parsed in order to return it with the caller's id.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The statuses that are meaningful to a client even without a JSON-RPC error.
const FORWARDED_STATUSES: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::CONFLICT, StatusCode::PAYLOAD_TOO_LARGE];

impl UpstreamClient<'_> {
    /// Returns `Ok` if `response` may be forwarded. `method` and `headers` are those of the
    /// request.
    pub(super) fn check_response(
        self,
        response: &UpstreamResponse,
        method: &Method,
        headers: &HeaderMap,
        response_mode: ResponseMode,
    ) -> Result<(), GatewayError> {
        let (status, is_json) =
            (response.head.status, has_media_type(&response.head.headers, JSON));
        let rpc_response = match &response.body {
            _ if status == StatusCode::FORBIDDEN => {
                return Err(self.create_secret_rejected_error(status).into());
            }
            ResponseBody::Empty | ResponseBody::Events(_) => return Ok(()),
            ResponseBody::Unbuffered(_) if status.is_success() && is_json => return Ok(()),
            ResponseBody::Message(buffer) if is_json => {
                RawObject::parse(&buffer.bytes).ok().filter(RawObject::is_response)
            }
            _ => None,
        };
        match rpc_response {
            Some(_) if status.is_success() || status.is_client_error() => Ok(()),
            Some(rpc_response)
                if status.is_server_error() && response_mode != ResponseMode::Discard =>
            {
                let http_error = self.create_status_error(status);
                let Some(error) = read_error(&rpc_response) else { return Err(http_error.into()) };
                self.ctx().log.record_error(&http_error);
                // With a 5xx status, the SDKs report a transport failure and drop the error.
                Err(RpcError::from_upstream(StatusCode::OK, error).into())
            }
            _ => Err(self.create_response_error(response, method, headers)),
        }
    }

    /// Returns the error for an HTTP response that contains no JSON-RPC response.
    fn create_response_error(
        self,
        response: &UpstreamResponse,
        method: &Method,
        headers: &HeaderMap,
    ) -> GatewayError {
        let (status, has_session) = (response.head.status, headers.contains_key("mcp-session-id"));
        let http_error = match status {
            StatusCode::METHOD_NOT_ALLOWED if method != Method::POST => method_not_allowed("POST"),
            StatusCode::TOO_MANY_REQUESTS => {
                let retry_after = response.head.headers.get(RETRY_AFTER);
                self.create_error(
                    ErrorCode::RateLimited,
                    "returned 429 for its own rate limit",
                    status,
                )
                .with_header(
                    RETRY_AFTER,
                    retry_after.and_then(|value| value.to_str().ok()).unwrap_or("1"),
                )
            }
            _ if FORWARDED_STATUSES.contains(&status)
                || (status == StatusCode::NOT_FOUND && has_session) =>
            {
                let error = RpcError::invalid_request(format!("the upstream returned {status}"));
                return RpcError::from_upstream(status, error.body).into();
            }
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED
                if matches!(self.door().protocol, Protocol::Mcp(_)) =>
            {
                let detail =
                    format!("returned {status} to a POST; check the path. {LEGACY_TRANSPORT_HINT}");
                self.create_error(ErrorCode::BadGateway, &format!("returned {status}"), detail)
            }
            _ if status.is_redirection() => self.create_redirect_error(&response.head),
            _ if status.is_success() => {
                self.create_invalid_response_error("the response is not JSON-RPC")
            }
            _ => self.create_status_error(status),
        };
        http_error.into()
    }

    fn create_status_error(self, status: StatusCode) -> HttpError {
        self.create_error(ErrorCode::BadGateway, &format!("returned {status}"), status)
    }

    /// Converts an `error` from reading the upstream's event stream.
    pub(super) fn to_http_error(self, error: EventError) -> HttpError {
        match error {
            EventError::Memory(error) => error.into(),
            error => self.create_invalid_response_error(error),
        }
    }

    /// Returns the error for a response that must be buffered but exceeds [`MAX_MESSAGE_BYTES`].
    pub(super) fn create_too_large_error(self) -> HttpError {
        let summary = format!(
            "returned a response that must be buffered, but exceeds {MAX_MESSAGE_BYTES} bytes"
        );
        self.create_error(ErrorCode::BadGateway, &summary, &summary)
    }
}

/// Returns the error object of `response`, if it has the code and the message that JSON-RPC requires.
fn read_error(response: &RawObject) -> Option<Value> {
    let raw = response.get_raw("error").ok()?.filter(|raw| raw.get().len() <= MAX_ERROR_BYTES)?;
    let error: Value = serde_json::from_str(raw.get()).ok()?;
    (error.get("code")?.is_i64() && error.get("message")?.is_string()).then_some(error)
}
