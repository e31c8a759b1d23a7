//! The body of a request or a response.

use crate::InternalError;
use futures_util::{Stream, StreamExt, stream};
use http::HeaderMap;
use http::header::CONTENT_LENGTH;
use std::any::Any;

/// The most bytes that a host reads from a connection at a time.
pub const MAX_CHUNK_BYTES: usize = 128 << 10;

/// A stream of byte chunks. A host may downcast one that it created, and forward it without
/// copying.
pub trait ChunkStream: Stream<Item = Result<Vec<u8>, InternalError>> + Unpin + Any {}

impl<T: Stream<Item = Result<Vec<u8>, InternalError>> + Unpin + Any> ChunkStream for T {}

/// The body of an HTTP message.
pub enum Body {
    /// A complete body in memory.
    Buffered(Vec<u8>),
    /// A body that is read on demand.
    Stream(Box<dyn ChunkStream>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Buffered(Vec::new())
    }
}

impl Body {
    /// Returns all the bytes or, as soon as they exceed `max_bytes`, the unchanged body.
    pub async fn read_to_end(
        self,
        max_bytes: usize,
    ) -> Result<Result<Vec<u8>, Self>, InternalError> {
        let mut chunks = match self {
            Self::Buffered(bytes) if bytes.len() <= max_bytes => return Ok(Ok(bytes)),
            Self::Buffered(_) => return Ok(Err(self)),
            Self::Stream(chunks) => chunks,
        };
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await.transpose()? {
            if bytes.is_empty() {
                bytes = chunk
            } else {
                bytes.extend(chunk)
            }
            if bytes.len() > max_bytes {
                return Ok(Err(Self::from_stream(stream::iter([Ok(bytes)]).chain(chunks))));
            }
        }
        Ok(Ok(bytes))
    }

    /// Creates a body that yields `chunks`.
    pub fn from_stream(
        chunks: impl Stream<Item = Result<Vec<u8>, InternalError>> + 'static,
    ) -> Self {
        Self::Stream(Box::new(chunks.boxed_local()))
    }

    /// Runs `cleanup` once the body has been produced: now if it is buffered, or else at the end of
    /// its stream.
    pub async fn run_at_end(self, cleanup: impl Future<Output = ()> + 'static) -> Self {
        match self {
            Self::Buffered(_) => {
                cleanup.await;
                self
            }
            Self::Stream(chunks) => {
                Self::from_stream(chunks.chain(stream::once(cleanup).filter_map(async |()| None)))
            }
        }
    }

    /// Returns the body as a stream.
    pub fn into_chunks(self) -> Box<dyn ChunkStream> {
        match self {
            Self::Buffered(bytes) => Box::new(stream::iter([Ok(bytes)])),
            Self::Stream(chunks) => chunks,
        }
    }
}

/// Returns the length of `body`, if it is known before the body is read.
pub fn get_body_length(headers: &HeaderMap, body: &Body) -> Option<usize> {
    match body {
        Body::Buffered(bytes) => Some(bytes.len()),
        Body::Stream(_) => {
            let length: u64 = headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()?;
            Some(length.try_into().unwrap_or(usize::MAX))
        }
    }
}
