//! Sends a JSON-RPC message to an upstream, whose response is one JSON message or an event stream.

use super::{GatewayError, MAX_MESSAGE_BYTES, RawObject, RpcError, events};
use crate::auth::pipeline::Permit;
use crate::error::HttpError;
use crate::gateway::upstream::UpstreamClient;
use crate::host::body::get_body_length;
use crate::http::buffer::{Buffer, BufferError};
use crate::http::extract::{JSON, has_media_type};
use crate::memory::MemoryExhausted;
use crate::{Body, Request, Response};
use doorward_policy::door::HeaderFilter;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_LOCATION, CONTENT_TYPE, ETAG, LINK, LOCATION};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value, json};

/// The maximum size of a buffered response that the door does not have to read completely.
pub const MAX_INSPECTED_BYTES: usize = 64 << 10;

/// How much of an upstream's response the door reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResponseMode {
    /// The message is a notification or a response, so a successful response has no body.
    Discard,
    /// The response is validated if it is small and memory is available, and is otherwise streamed.
    Forward,
    /// The response is buffered if it is small, and is otherwise streamed.
    Inspect,
    /// The response is buffered, up to [`MAX_MESSAGE_BYTES`].
    Read,
}

/// An upstream's response whose status may be forwarded to the caller.
pub struct UpstreamResponse {
    pub head: Parts,
    pub body: ResponseBody,
}

/// The body of an [`UpstreamResponse`].
pub enum ResponseBody {
    Empty,
    /// One JSON-RPC response.
    Message(Buffer),
    /// JSON that was not buffered, and so was not validated.
    Unbuffered(Body),
    /// An event stream.
    Events(Body),
}

/// An upstream's response that consists of one JSON-RPC response.
pub struct BufferedResponse {
    pub head: Parts,
    pub buffer: Buffer,
}

impl UpstreamResponse {
    /// Converts this into the response to the caller.
    pub fn into_response(self) -> Response {
        let Self { mut head, body } = self;
        let body = match body {
            ResponseBody::Empty => {
                head.headers.remove(CONTENT_LENGTH);
                Body::default()
            }
            ResponseBody::Message(buffer) => buffer.into_body(&mut head.headers),
            ResponseBody::Unbuffered(body) | ResponseBody::Events(body) => body,
        };
        Response::from_parts(head, body)
    }
}

impl From<BufferedResponse> for UpstreamResponse {
    fn from(BufferedResponse { head, buffer }: BufferedResponse) -> Self {
        Self { head, body: ResponseBody::Message(buffer) }
    }
}

impl UpstreamClient<'_> {
    /// Returns the headers of a JSON-RPC request on behalf of the caller in `permit`.
    pub fn build_rpc_headers(self, permit: &Permit) -> HeaderMap {
        self.build_headers(permit, HeaderFilter::RpcRequest)
    }

    /// Builds a request to the upstream's endpoint. The caller's query is not forwarded, because it
    /// was not checked.
    pub fn build_rpc_request(
        self,
        method: &Method,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Result<Request, HttpError> {
        let accept = if method == Method::GET {
            events::MEDIA_TYPE
        } else {
            "application/json, text/event-stream"
        };
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        self.build_request(
            method,
            self.get_endpoint().as_str(),
            headers,
            Body::Buffered(body.into()),
        )
    }

    /// Sends `body`, and validates the response. One timeout covers its head and any buffered body.
    pub async fn send_rpc(
        self,
        method: &Method,
        headers: &HeaderMap,
        body: &[u8],
        response_mode: ResponseMode,
    ) -> Result<UpstreamResponse, GatewayError> {
        let send_request = || async {
            self.send_request(self.build_rpc_request(method, headers.clone(), body)?).await
        };
        let receive_response = async {
            let mut response = send_request().await?;
            if self.follow_slash_redirect(&response) {
                response = send_request().await?;
            }
            let (head, body) = response.into_parts();
            let body = self.read_response_body(&head, body, response_mode).await?;
            Ok(UpstreamResponse { head, body })
        };
        let mut response = self.with_timeout(receive_response).await?;
        self.check_response(&response, method, headers, response_mode)?;
        for name in [LOCATION, CONTENT_LOCATION, LINK, ETAG] {
            response.head.headers.remove(name);
        }
        Ok(response)
    }

    async fn read_response_body(
        self,
        head: &Parts,
        body: Body,
        response_mode: ResponseMode,
    ) -> Result<ResponseBody, HttpError> {
        let is_success = head.status.is_success();
        if is_success && has_media_type(&head.headers, events::MEDIA_TYPE) {
            return Ok(ResponseBody::Events(body));
        }
        let (memory, length) =
            (self.ctx().create_response_reservation(), get_body_length(&head.headers, &body));
        let is_optional =
            is_success && matches!(response_mode, ResponseMode::Discard | ResponseMode::Forward);
        let memory = if is_optional { memory.without_waiting() } else { memory };
        let needs_whole_body = response_mode == ResponseMode::Read || head.status.is_client_error();
        let max_bytes = if needs_whole_body { MAX_MESSAGE_BYTES } else { MAX_INSPECTED_BYTES };
        match Buffer::read_body(body, length, max_bytes, memory).await {
            Err(BufferError::Read(error)) => Err(self.create_invalid_response_error(error)),
            _ if is_success && response_mode == ResponseMode::Discard => Ok(ResponseBody::Empty),
            Ok(buffer) => Ok(ResponseBody::Message(buffer)),
            Err(BufferError::MemoryExhausted(_)) if !is_optional => Err(MemoryExhausted.into()),
            Err(BufferError::TooLarge(body) | BufferError::MemoryExhausted(body)) => {
                Ok(ResponseBody::Unbuffered(body))
            }
        }
    }

    /// Converts `response` to one JSON message. For an event stream, that is its first JSON-RPC
    /// response.
    pub async fn buffer_response(
        self,
        response: UpstreamResponse,
    ) -> Result<BufferedResponse, HttpError> {
        let UpstreamResponse { mut head, body } = response;
        let buffer = match body {
            ResponseBody::Message(buffer) => buffer,
            ResponseBody::Events(body) => self.with_timeout(self.read_response_event(body)).await?,
            ResponseBody::Unbuffered(_) => return Err(self.create_too_large_error()),
            ResponseBody::Empty => {
                return Err(self.create_invalid_response_error("the response has no body"));
            }
        };
        head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        Ok(BufferedResponse { head, buffer })
    }

    async fn read_response_event(self, body: Body) -> Result<Buffer, HttpError> {
        let mut reader = events::EventStream::new(body, self.ctx().create_response_reservation());
        while let Some(event) =
            reader.read_event().await.map_err(|error| self.to_http_error(error))?
        {
            if event.is_response() {
                return Ok(reader.into_buffer(event));
            }
        }
        Err(self.create_invalid_response_error("the stream ended with no response"))
    }

    /// Sends a request that the door itself originates. [`Self::read_result`] extracts the result.
    pub async fn call_method(
        self,
        headers: &HeaderMap,
        method: &str,
        params: Value,
    ) -> Result<BufferedResponse, GatewayError> {
        let body = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params });
        let response = self
            .send_rpc(&Method::POST, headers, body.to_string().as_bytes(), ResponseMode::Read)
            .await?;
        Ok(self.buffer_response(response).await?)
    }

    /// Returns the result in `response`, or its JSON-RPC error.
    pub fn read_result(self, response: &BufferedResponse) -> Result<RawObject<'_>, GatewayError> {
        let message = RawObject::parse(&response.buffer.bytes)
            .map_err(|error| self.create_invalid_response_error(error))?;
        match (message.get_object("result"), message.get("error")) {
            (Ok(Some(result)), _) => Ok(result),
            (_, Ok(Some(body))) => Err(RpcError::from_upstream(response.head.status, body).into()),
            _ => Err(self.create_invalid_response_error("the response has no result").into()),
        }
    }
}
