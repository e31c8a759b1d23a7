//! Inspects or edits the JSON-RPC results in an upstream's response.

use super::error::INTERNAL_ERROR;
use super::events::{EventError, EventStream, SseEvent};
use super::relay::{MAX_INSPECTED_BYTES, ResponseBody, UpstreamResponse};
use super::{GatewayError, RawObject, RpcError, RpcResponse, alias};
use crate::error::{ErrorCode, HttpError};
use crate::gateway::upstream::UpstreamClient;
use crate::{Body, InternalError, Response};
use futures_util::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use serde_json::value::RawValue;

/// The error code and the reason that are logged for an aborted stream.
type AbortCause = (ErrorCode, String);

impl UpstreamClient<'_> {
    /// Applies `edit` to each result in the response to the request `id`, and restores an aliased
    /// id. A message that cannot be parsed never reaches the caller.
    pub async fn edit_results(
        self,
        mut response: UpstreamResponse,
        id: Option<&RawValue>,
        edit: impl AsyncFn(&mut RawObject<'_>) -> Result<(), GatewayError> + 'static,
    ) -> Result<Response, HttpError> {
        response.head.headers.remove(CONTENT_LENGTH);
        response.body = match response.body {
            ResponseBody::Empty => ResponseBody::Empty,
            ResponseBody::Unbuffered(_) => return Err(self.create_too_large_error()),
            ResponseBody::Events(body) => ResponseBody::Events(self.edit_events(body, id, edit)),
            ResponseBody::Message(mut buffer) => {
                let edited = edit_message(&buffer.bytes, id, &edit).await;
                buffer.bytes = edited.map_err(|error| self.to_response_error(error))?;
                ResponseBody::Message(buffer)
            }
        };
        Ok(response.into_response())
    }

    /// Passes the result in the response to the request `id` to `inspect`, before the caller
    /// receives it. The bytes are unchanged, and a result over [`MAX_INSPECTED_BYTES`] is not
    /// inspected.
    pub async fn inspect_results(
        self,
        mut response: UpstreamResponse,
        id: Option<&RawValue>,
        inspect: impl AsyncFn(&RawObject<'_>) -> Result<(), GatewayError> + 'static,
    ) -> Result<Response, HttpError> {
        response.body = match response.body {
            ResponseBody::Events(body) => {
                response.head.headers.remove(CONTENT_LENGTH);
                ResponseBody::Events(self.inspect_events(body, id, inspect))
            }
            ResponseBody::Message(buffer) => {
                let inspected = inspect_message(&buffer.bytes, &inspect).await;
                inspected.map_err(|error| self.to_response_error(error))?;
                ResponseBody::Message(buffer)
            }
            body => body,
        };
        Ok(response.into_response())
    }

    fn edit_events(
        self,
        body: Body,
        id: Option<&RawValue>,
        edit: impl AsyncFn(&mut RawObject<'_>) -> Result<(), GatewayError> + 'static,
    ) -> Body {
        let events = EventStream::new(body, self.ctx().create_response_reservation());
        let state = (events, id.map(ToOwned::to_owned), edit);
        let edited = stream::try_unfold(state, async |(mut events, id, edit)| {
            let Some(mut event) = events.read_event().await.map_err(from_event_error)? else {
                return Ok(None);
            };
            if event.is_message() {
                event.data = edit_message(&event.data, id.as_deref(), &edit)
                    .await
                    .map_err(from_gateway_error)?;
            }
            Ok(Some((event.into_bytes(), (events, id, edit))))
        });
        self.end_with_error_event(edited, id, b"")
    }

    fn inspect_events(
        self,
        body: Body,
        id: Option<&RawValue>,
        inspect: impl AsyncFn(&RawObject<'_>) -> Result<(), GatewayError> + 'static,
    ) -> Body {
        let events = EventStream::new(body, self.ctx().create_response_reservation())
            .with_max_event_bytes(MAX_INSPECTED_BYTES);
        let inspected = stream::try_unfold((events, inspect), async |(mut events, inspect)| {
            let Some(chunk) = events.read_chunk().await.map_err(from_event_error)? else {
                return Ok(None);
            };
            for event in events.take_events().filter(SseEvent::is_response) {
                inspect_message(&event.data, &inspect).await.map_err(from_gateway_error)?;
            }
            Ok(Some((chunk, (events, inspect))))
        });
        // The caller may have received the start of an event. This line feed and event type make it
        // ignore that event.
        self.end_with_error_event(inspected, id, b"\nevent: aborted\n\n")
    }

    /// Ends `chunks` with `prefix` and a JSON-RPC error event if it fails, because the HTTP status
    /// has been sent by then.
    fn end_with_error_event(
        self,
        chunks: impl futures_util::Stream<Item = Result<Vec<u8>, AbortCause>> + 'static,
        id: Option<&RawValue>,
        prefix: &'static [u8],
    ) -> Body {
        let (log, path, id) =
            (self.ctx().log.clone(), self.door().path.clone(), id.map(ToOwned::to_owned));
        let create_error_event = move |(code, reason): AbortCause| {
            log.log_stream_abort(code, &reason);
            let message = match code {
                ErrorCode::Unavailable => {
                    "Doorward is temporarily unable to process the response".into()
                }
                _ => format!("the upstream of {path} returned an invalid response"),
            };
            let error = Some(RpcError::new(INTERNAL_ERROR, message).body);
            let envelope =
                RpcResponse::<()> { jsonrpc: "2.0", id: id.as_deref(), result: None, error };
            let data = serde_json::to_string(&envelope).unwrap_or_default() + "\n";
            [prefix, &SseEvent::from_data(data.into()).into_bytes()].concat()
        };
        Body::from_stream(chunks.map(move |chunk| Ok(chunk.unwrap_or_else(&create_error_event))))
    }

    fn to_response_error(self, error: GatewayError) -> HttpError {
        match error {
            GatewayError::Http(error) => error,
            GatewayError::Rpc(error) => self.create_invalid_response_error(error.reason),
        }
    }
}

fn from_event_error(error: EventError) -> AbortCause {
    let is_internal = matches!(error, EventError::Memory(_));
    (if is_internal { ErrorCode::Unavailable } else { ErrorCode::BadGateway }, error.to_string())
}

fn from_gateway_error(error: GatewayError) -> AbortCause {
    match error {
        GatewayError::Rpc(error) => (ErrorCode::BadGateway, error.reason.into()),
        GatewayError::Http(error) => (error.code(), error.get_log_reason().into()),
    }
}

/// Returns the message in `bytes`, and its result if that is an object. Some methods return null or
/// an array, which need no inspection.
fn parse_message(bytes: &[u8]) -> Result<(RawObject<'_>, Option<RawObject<'_>>), GatewayError> {
    let message = RawObject::parse(bytes).map_err(|error| {
        RpcError::invalid_request(error).with_log_reason("a message is not a JSON object")
    })?;
    let has_object = message.get_raw("result")?.is_some_and(|result| result.get().starts_with('{'));
    let result = has_object.then(|| message.get_object_or_empty("result")).transpose()?;
    Ok((message, result))
}

async fn inspect_message(
    bytes: &[u8],
    inspect: &impl AsyncFn(&RawObject<'_>) -> Result<(), GatewayError>,
) -> Result<(), GatewayError> {
    match parse_message(bytes)? {
        (_, Some(result)) => inspect(&result).await,
        (_, None) => Ok(()),
    }
}

async fn edit_message(
    bytes: &[u8],
    id: Option<&RawValue>,
    edit: &impl AsyncFn(&mut RawObject<'_>) -> Result<(), GatewayError>,
) -> Result<Vec<u8>, GatewayError> {
    let (mut message, result) = parse_message(bytes)?;
    alias::restore_id(&mut message, id);
    if let Some(mut result) = result {
        edit(&mut result).await?;
        message.set("result", &result);
    }
    let mut bytes = message.to_bytes().map_err(InternalError::new)?;
    bytes.push(b'\n');
    Ok(bytes)
}
