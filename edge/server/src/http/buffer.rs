//! Reads a body into memory under a reservation.

use super::response::{IntoResponse, ResponseSpec};
use crate::host::body::MAX_CHUNK_BYTES;
use crate::memory::{MemoryExhausted, Reservation, UNRESERVED_BYTES};
use crate::{Body, InternalError, Response};
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use http::header::CONTENT_LENGTH;

/// A body of unknown length needs a reservation once this many bytes are buffered. It is the size of
/// a first read, so a request that waits for memory holds little.
const UNRESERVED_PREFIX_BYTES: usize = 2 << 10;
/// The size of the chunks in which a large buffer is sent.
const SEND_CHUNK_BYTES: usize = 64 << 10;

/// A complete body, and the reservation that covers it.
pub struct Buffer {
    pub bytes: Vec<u8>,
    pub memory: Reservation,
}

/// Why a body was not buffered. The first two variants return it, unchanged.
pub enum BufferError {
    TooLarge(Body),
    MemoryExhausted(Body),
    Read(InternalError),
}

/// Reserves room for the next chunk of a body of unknown length, of which `buffered_bytes` are held.
pub async fn reserve_next_chunk(
    memory: &mut Reservation,
    buffered_bytes: usize,
) -> Result<(), MemoryExhausted> {
    if buffered_bytes < UNRESERVED_PREFIX_BYTES {
        memory.shrink_to(0);
        return Ok(());
    }
    memory.reserve_partial(buffered_bytes + MAX_CHUNK_BYTES).await
}

impl Buffer {
    /// Reads `body`, whose declared length is `length`, if it has at most `max_bytes`.
    pub async fn read_body(
        body: Body,
        length: Option<usize>,
        max_bytes: usize,
        mut memory: Reservation,
    ) -> Result<Self, BufferError> {
        if let Some(length) = length {
            if length > max_bytes {
                return Err(BufferError::TooLarge(body));
            }
            if length > UNRESERVED_BYTES && memory.reserve_exact(length).await.is_err() {
                return Err(BufferError::MemoryExhausted(body));
            }
        }
        let mut chunks = match body {
            Body::Buffered(bytes) => return Ok(Self { bytes, memory }),
            Body::Stream(chunks) => chunks,
        };
        let restore_body =
            |bytes, chunks| Body::from_stream(stream::iter([Ok(bytes)]).chain(chunks));
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await.transpose().map_err(BufferError::Read)? {
            append_chunk(&mut bytes, chunk, length, max_bytes);
            if bytes.len() > max_bytes {
                return Err(BufferError::TooLarge(restore_body(bytes, chunks)));
            }
            // Over a service binding, nothing limits a body to its declared length.
            if length.is_none_or(|length| bytes.len() > length)
                && reserve_next_chunk(&mut memory, bytes.capacity()).await.is_err()
            {
                return Err(BufferError::MemoryExhausted(restore_body(bytes, chunks)));
            }
        }
        memory.shrink_to(bytes.capacity());
        Ok(Self { bytes, memory })
    }

    /// Returns the bytes as a response body, and sets its length in `headers`. A large body is sent
    /// in chunks, and keeps its reservation until the caller has read it.
    pub fn into_body(self, headers: &mut HeaderMap) -> Body {
        let length = self.bytes.len();
        if length <= SEND_CHUNK_BYTES {
            headers.remove(CONTENT_LENGTH);
            return Body::Buffered(self.bytes);
        }
        headers.insert(CONTENT_LENGTH, length.into());
        Body::from_stream(stream::unfold((self, 0), async |(buffer, offset): (Self, usize)| {
            let chunk = buffer.bytes.get(offset..)?.chunks(SEND_CHUNK_BYTES).next()?.to_vec();
            Some((Ok(chunk), (buffer, offset + SEND_CHUNK_BYTES)))
        }))
    }
}

/// Returns `response` with a body that keeps `memory` until the caller has read it.
pub fn attach_reservation(response: Response, mut memory: Reservation) -> Response {
    match response.into_parts() {
        (mut head, Body::Buffered(mut bytes)) => {
            bytes.shrink_to_fit();
            memory.shrink_to(bytes.len());
            let body = Buffer { bytes, memory }.into_body(&mut head.headers);
            Response::from_parts(head, body)
        }
        (head, body) => Response::from_parts(head, body),
    }
}

/// A handler's large output, and the reservation that covers it.
pub struct Reserved<T>(pub T, pub Reservation);

impl<T: IntoResponse> IntoResponse for Reserved<T> {
    const RESPONSE_SPECS: &'static [ResponseSpec] = T::RESPONSE_SPECS;

    fn into_response(self) -> Response {
        attach_reservation(self.0.into_response(), self.1)
    }
}

/// Allocates a declared length once. Otherwise the capacity doubles, but never past `max_bytes`.
fn append_chunk(bytes: &mut Vec<u8>, chunk: Vec<u8>, length: Option<usize>, max_bytes: usize) {
    let required = bytes.len() + chunk.len();
    if bytes.is_empty() && length.is_none_or(|length| length <= required) {
        *bytes = chunk;
        return;
    }
    if required > bytes.capacity() {
        let declared = length.filter(|length| *length >= required);
        let capacity = declared.unwrap_or((bytes.capacity() * 2).min(max_bytes).max(required));
        bytes.reserve_exact(capacity - bytes.len());
    }
    bytes.extend(chunk);
}
