//! Scans a request body while it is forwarded, and leaves its bytes unchanged.
//!
//! The start of the body is read before the call is charged, so most rejected calls reach no
//! upstream and cost nothing. The rest is streamed. A rejection there aborts the upstream request,
//! which has then received neither the forbidden field nor the end of the body.

use super::decoder::{DECODER_BYTES, DecodingScanner};
use super::reject_input;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::memory::{Reservation, UNRESERVED_BYTES};
use crate::{Body, ChunkStream, InternalError, MAX_CHUNK_BYTES, Response};
use doorward_policy::door::{BodyError, BodyScanner, Upstream};
use futures_util::future::{AbortHandle, AbortRegistration, Abortable};
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use std::cell::Cell;
use std::mem;
use std::rc::Rc;

/// A body of at most this length is scanned completely before any of it is forwarded.
const BUFFERED_BYTES: usize = 64 * 1024;

/// A request body whose start has passed the scan.
#[derive(Default)]
pub struct CheckedBody {
    body: Body,
    /// The abort signal and the rejection reason of a body that is still being scanned.
    rejection: Option<(AbortRegistration, Rc<Cell<Option<BodyError>>>)>,
}

#[derive(thiserror::Error, Debug)]
enum ReadError {
    #[error(transparent)]
    Unsafe(#[from] BodyError),
    #[error("the request body could not be read")]
    Transport(#[from] InternalError),
}

struct BodyReader {
    chunks: Box<dyn ChunkStream>,
    scanner: DecodingScanner,
    /// Bytes that were scanned and not yet forwarded.
    buffer: Vec<u8>,
    has_declared_length: bool,
    /// Covers `buffer` until the body has been forwarded.
    _memory: Reservation,
}

impl CheckedBody {
    /// Reads and scans the start of the request's body. `headers` are those that `upstream` will
    /// receive, because they decide how it parses the body.
    pub async fn read_start(
        ctx: &RequestContext,
        upstream: &Upstream,
        headers: HeaderMap,
    ) -> Result<Self, HttpError> {
        let body = ctx.request.take_body();
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let scanner =
            BodyScanner::from_headers(ctx.request.method.as_str(), headers, &upstream.query);
        let Some(scanner) = scanner.map_err(reject_input)? else {
            return Ok(Self { body, rejection: None });
        };
        let mut memory = ctx.create_request_reservation();
        let length = ctx.request.body_length.unwrap_or(usize::MAX);
        let decoder_bytes = scanner.compression.map_or(0, |_| DECODER_BYTES);
        if length > UNRESERVED_BYTES || decoder_bytes > 0 {
            memory
                .reserve_exact(length.min(BUFFERED_BYTES + MAX_CHUNK_BYTES) + decoder_bytes)
                .await?;
        }
        let scanner = DecodingScanner::new(scanner);
        let mut reader = BodyReader {
            chunks: body.into_chunks(),
            scanner,
            buffer: Vec::new(),
            has_declared_length: ctx.request.body_length.is_some(),
            _memory: memory,
        };
        let timeout = upstream.timeout;
        let Some(fill_result) =
            ctx.host.with_timeout(timeout, reader.fill_buffer(BUFFERED_BYTES)).await
        else {
            let seconds = timeout.as_secs();
            return Err(reject_input(format!(
                "the request body did not arrive within {seconds} seconds"
            )));
        };
        Ok(match fill_result.map_err(reject_input)? {
            true => reader.stream_rest(),
            false => Self { body: Body::Buffered(reader.buffer), rejection: None },
        })
    }

    /// Passes the body to `send`, and cancels that with a 400 if the rest of the body is rejected.
    pub async fn send_with<F: Future<Output = Result<Response, HttpError>>>(
        self,
        send: impl FnOnce(Body) -> F,
    ) -> Result<Response, HttpError> {
        let Some((registration, reason)) = self.rejection else { return send(self.body).await };
        let result = Abortable::new(send(self.body), registration).await;
        match (reason.get(), result) {
            (Some(error), _) => Err(reject_input(error)),
            (None, result) => result.map_err(InternalError::new)?,
        }
    }
}

impl BodyReader {
    /// Reads until the buffer has more than `length` bytes, and returns true, or until the body has
    /// ended and passed the scan, and returns false.
    async fn fill_buffer(&mut self, length: usize) -> Result<bool, ReadError> {
        while self.buffer.len() <= self.get_held_bytes(length) {
            let Some(chunk) = self.chunks.next().await.transpose()? else {
                self.scanner.finish_scan()?;
                return Ok(false);
            };
            self.scanner.scan_chunk(&chunk)?;
            if self.buffer.is_empty() {
                self.buffer = chunk;
            } else {
                self.buffer.extend(chunk);
            }
        }
        Ok(true)
    }

    /// Returns `bytes`, or 0 once the scan of a body of unknown length is finished. Its sender may
    /// wait for a response before it sends more.
    fn get_held_bytes(&self, bytes: usize) -> usize {
        let is_finished =
            matches!(&self.scanner, DecodingScanner::Identity(scanner) if scanner.is_finished());
        if is_finished && !self.has_declared_length { 0 } else { bytes }
    }

    /// Returns the next bytes that may be forwarded, and the reader unless they are the last.
    async fn read_next(mut self) -> Result<(Vec<u8>, Option<Self>), ReadError> {
        if !self.fill_buffer(BodyScanner::WITHHELD_BYTES).await? {
            return Ok((self.buffer, None));
        }
        let withheld = self
            .buffer
            .split_off(self.buffer.len() - self.get_held_bytes(BodyScanner::WITHHELD_BYTES));
        Ok((mem::replace(&mut self.buffer, withheld), Some(self)))
    }

    fn stream_rest(self) -> CheckedBody {
        let (abort_handle, registration) = AbortHandle::new_pair();
        let reason = Rc::new(Cell::new(None));
        let rejection = Some((registration, reason.clone()));
        let chunks = stream::try_unfold(Some(self), async |reader| match reader {
            Some(reader) => reader.read_next().await.map(Some),
            None => Ok(None),
        });
        let to_internal_error = move |error| match error {
            ReadError::Transport(error) => error,
            ReadError::Unsafe(error) => {
                reason.set(Some(error));
                abort_handle.abort();
                InternalError::new(error)
            }
        };
        CheckedBody {
            body: Body::from_stream(chunks.map(move |chunk| chunk.map_err(&to_internal_error))),
            rejection,
        }
    }
}
