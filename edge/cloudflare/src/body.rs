//! Converts between the runtime's JavaScript bodies and the server's `Body`.

use crate::cancellation::{Activity, Cancellable};
use crate::convert_js_error;
use crate::platform::{ChunkReader, HttpMessage};
use doorward_server::{Body, InternalError, MAX_CHUNK_BYTES};
use futures_util::{FutureExt, Stream, StreamExt};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use std::any::Any;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::Uint8Array;
use worker::wasm_bindgen_futures::JsFuture;
use worker::web_sys::{ReadableStream, ReadableWritablePair};
use worker::worker_sys::FixedLengthStream;

/// A JavaScript body. Until its first read, it can be forwarded without a copy into WASM memory.
enum PlatformBody {
    /// An unread body whose declared length is at most `MAX_CHUNK_BYTES`.
    Short(HttpMessage),
    /// An unread body of a greater or unknown length.
    Unread(ReadableStream),
    /// A short body that `arrayBuffer()` is reading, which costs far less than a stream reader.
    Collecting(JsFuture),
    /// A stream that is being read in chunks, and its pending read.
    Streaming(ReaderGuard, Option<JsFuture>),
    Done,
}

/// Cancels its stream when it is dropped, which closes the connection.
struct ReaderGuard(ChunkReader);

impl Drop for ReaderGuard {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Stream for PlatformBody {
    type Item = Result<Vec<u8>, InternalError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            *self = match &mut *self {
                Self::Short(message) => Self::Collecting(message.array_buffer().into()),
                Self::Unread(stream) => Self::Streaming(
                    ReaderGuard(
                        ChunkReader::new(stream, MAX_CHUNK_BYTES).map_err(convert_js_error)?,
                    ),
                    None,
                ),
                Self::Collecting(body_future) => {
                    let buffer = ready!(body_future.poll_unpin(context));
                    *self = Self::Done;
                    let bytes = Uint8Array::new(&buffer.map_err(convert_js_error)?);
                    // Over a service binding, the runtime does not enforce `Content-Length`.
                    return Poll::Ready(Some(match bytes.length() as usize {
                        0..=MAX_CHUNK_BYTES => Ok(bytes.to_vec()),
                        _ => Err(InternalError::new("the body is longer than its Content-Length")),
                    }));
                }
                Self::Streaming(ReaderGuard(reader), pending_read) => {
                    let chunk = ready!(
                        pending_read
                            .get_or_insert_with(|| reader.read().into())
                            .poll_unpin(context)
                    );
                    *pending_read = None;
                    let chunk = chunk.map_err(convert_js_error)?.dyn_into::<Uint8Array>();
                    return Poll::Ready(chunk.ok().map(|chunk| Ok(chunk.to_vec())));
                }
                Self::Done => return Poll::Ready(None),
            };
        }
    }
}

/// Returns `Content-Length`, or `None` if `Content-Encoding` is set: the runtime decodes a response
/// as it is read, so the encoded length does not apply.
pub fn get_declared_length(headers: &HeaderMap) -> Option<u64> {
    parse_content_length(headers).filter(|_| !headers.contains_key(CONTENT_ENCODING))
}

/// Returns `Content-Length`, or `None` if `Transfer-Encoding` overrides it. This is the length of a
/// request body, which the runtime does not decode.
pub fn parse_content_length(headers: &HeaderMap) -> Option<u64> {
    let length = headers.get(CONTENT_LENGTH).filter(|_| !headers.contains_key(TRANSFER_ENCODING));
    length?.to_str().ok()?.parse().ok()
}

/// Wraps the body of `message` without reading it.
pub fn read_body(message: HttpMessage, headers: &HeaderMap) -> Body {
    let platform_body = match get_declared_length(headers) {
        Some(length) if (1..=MAX_CHUNK_BYTES as u64).contains(&length) => {
            Some(PlatformBody::Short(message))
        }
        _ => message.body().map(PlatformBody::Unread),
    };
    platform_body.map_or_else(Body::default, |platform_body| Body::Stream(Box::new(platform_body)))
}

/// Registers a stream that the server created for the cancellation sweep. The runtime frees its own
/// streams.
pub fn make_cancellable(body: Body, activity: Rc<Activity>) -> Body {
    match body {
        Body::Stream(chunks) if !(&*chunks as &dyn Any).is::<PlatformBody>() => {
            Body::Stream(Box::new(Cancellable::new(chunks, activity)))
        }
        body => body,
    }
}

/// Converts `body` to a JavaScript `BodyInit`. `length` is the `Content-Length` to send with a
/// stream, if it is known.
pub fn write_body(body: Body, length: Option<u64>) -> Result<JsValue, JsValue> {
    let chunks = match body {
        Body::Buffered(bytes) if bytes.is_empty() => return Ok(JsValue::NULL),
        Body::Buffered(bytes) => return Ok(Uint8Array::from(bytes.as_slice()).into()),
        Body::Stream(chunks) => chunks,
    };
    match (&*chunks as &dyn Any).downcast_ref() {
        // A response to HEAD has a `Content-Length` and no body.
        Some(PlatformBody::Short(message)) => {
            return Ok(message.body().map_or(JsValue::NULL, JsValue::from));
        }
        Some(PlatformBody::Unread(stream)) => return Ok(stream.into()),
        _ => {}
    }
    let chunks = chunks.map(|chunk| {
        chunk
            .map(|bytes| Uint8Array::from(bytes.as_slice()).into())
            .map_err(|error| error.to_string().into())
    });
    let stream: ReadableStream =
        wasm_streams::ReadableStream::from_stream(chunks).into_raw().unchecked_into();
    // The runtime ignores a Content-Length header, and sends one only for this kind of stream.
    let Some(length) = length else { return Ok(stream.into()) };
    let fixed_length_stream = FixedLengthStream::new_big_int(length.into())?;
    Ok(stream.pipe_through(fixed_length_stream.unchecked_ref::<ReadableWritablePair>()).into())
}
