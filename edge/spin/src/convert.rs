//! Converts requests, responses and bodies between the Spin SDK's types and the server's.

use doorward_server::{Body, InternalError, Request, Response};
use futures_util::future::{Either, select};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use spin_sdk::time::sleep;
use spin_sdk::wasip3::http::types::{ErrorCode, Fields, Response as WasiResponse};
use spin_sdk::wasip3::http_compat::{BodyWriter, IncomingBody, IncomingMessage};
use spin_sdk::wasip3::spawn;
use spin_sdk::wasip3::wit_bindgen::StreamResult;
use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::time::Duration;

/// The interval at which an idle response stream checks that its client is still connected.
const DISCONNECT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

type OutgoingBody =
    StreamBody<Pin<Box<dyn Stream<Item = Result<Frame<VecDeque<u8>>, InternalError>>>>>;

/// Wraps an incoming `body` without reading it.
pub fn read_body(body: IncomingBody<impl IncomingMessage + 'static>) -> Body {
    Body::Stream(Box::new(body.into_data_stream().map_ok(Vec::from).map_err(InternalError::new)))
}

/// Converts an outbound `request`. WASI does not report whether an incoming request has a body, so
/// an empty body gets `Content-Length: 0`: many servers reject a chunked DELETE.
pub async fn write_request(request: Request) -> http::Request<OutgoingBody> {
    let (mut parts, body) = request.into_parts();
    let mut chunks = Box::pin(
        body.into_chunks().try_filter(|chunk| std::future::ready(!chunk.is_empty())).peekable(),
    );
    if chunks.as_mut().peek().await.is_none() && !parts.method.is_safe() {
        parts.headers.insert(CONTENT_LENGTH, 0.into());
    }
    http::Request::from_parts(parts, create_outgoing_body(chunks))
}

/// Converts `response`, and spawns a task that writes its body.
pub fn write_response(response: Response) -> Result<WasiResponse, ErrorCode> {
    let (mut parts, body) = response.into_parts();
    if let Body::Buffered(bytes) = &body
        && parts.status != StatusCode::NO_CONTENT
    {
        parts.headers.insert(CONTENT_LENGTH, bytes.len().into());
    }
    let headers = Fields::try_from(parts.headers)
        .map_err(|error| ErrorCode::InternalError(Some(error.to_string())))?;
    let (writer, contents, trailers) = BodyWriter::new();
    let (response, _) = WasiResponse::new(headers, Some(contents), trailers);
    response.set_status_code(parts.status.as_u16()).map_err(|()| ErrorCode::HttpProtocolError)?;
    match body {
        Body::Buffered(bytes) => spawn(send_buffered_body(writer, bytes)),
        Body::Stream(chunks) => spawn(send_body_stream(writer, chunks)),
    }
    Ok(response)
}

/// Writes `bytes` in one frame. The only possible error is a client disconnect, which is ignored.
async fn send_buffered_body(writer: BodyWriter, bytes: Vec<u8>) {
    writer.send_http_body(&mut Full::new(VecDeque::from(bytes))).await.ok();
}

/// Writes `chunks`, and drops the stream if the client disconnects. Spin reports a disconnect only
/// to a write, so an idle stream makes zero-length writes, which send nothing.
async fn send_body_stream(
    mut writer: BodyWriter,
    mut chunks: impl Stream<Item = Result<Vec<u8>, InternalError>> + Unpin,
) {
    let final_error = loop {
        let contents = &mut writer.stream_writer;
        let is_connected = match select(chunks.next(), pin!(sleep(DISCONNECT_CHECK_INTERVAL))).await
        {
            Either::Left((Some(Ok(chunk)), _)) => contents.write_all(chunk).await.is_empty(),
            Either::Left((error_or_end, _)) => break error_or_end,
            Either::Right(_) => contents.write(Vec::new()).await.0 != StreamResult::Dropped,
        };
        if !is_connected {
            return;
        }
    };
    writer.send_http_body(&mut create_outgoing_body(stream::iter(final_error))).await.ok();
}

fn create_outgoing_body(
    chunks: impl Stream<Item = Result<Vec<u8>, InternalError>> + 'static,
) -> OutgoingBody {
    StreamBody::new(Box::pin(chunks.map_ok(|chunk| Frame::data(chunk.into()))))
}
