//! Decodes a response that was compressed although the request accepted only `identity`.

use crate::{Body, InternalError, Response};
use async_compression::futures::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder};
use futures_util::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, Stream, TryStreamExt, stream,
};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderValue, StatusCode};
use mzstd::{DecodeOperation, DecoderStatus, Decompressor};
use std::io;
use std::pin::Pin;

const MIN_READ_BYTES: usize = 2 << 10;
const MAX_READ_BYTES: usize = 16 << 10;

type Reader = Pin<Box<dyn AsyncRead>>;

/// Returns `response` with its body decoded. A byte range cannot be decoded, so it keeps its
/// `Content-Encoding`, as does a body with an unknown coding.
pub fn decode_response(response: Response) -> Response {
    let coding = response.headers().get(CONTENT_ENCODING).map(HeaderValue::as_bytes);
    let create_decoder: fn(_) -> Reader = match coding.map(<[u8]>::to_ascii_lowercase).as_deref() {
        _ if response.status() == StatusCode::PARTIAL_CONTENT => return response,
        Some(b"gzip" | b"x-gzip") => |input| {
            let mut decoder = GzipDecoder::new(input);
            decoder.multiple_members(true);
            Box::pin(decoder)
        },
        Some(b"deflate") => |input| Box::pin(ZlibDecoder::new(input)),
        Some(b"br") => |input| Box::pin(BrotliDecoder::new(input)),
        Some(b"zstd") => |input| Box::pin(Box::pin(decode_zstd(input)).into_async_read()),
        _ => return response,
    };
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    if matches!(&body, Body::Buffered(bytes) if bytes.is_empty()) {
        return Response::from_parts(head, body);
    }
    let mut input = body.into_chunks().map_err(io::Error::other).into_async_read();
    let decoded = stream::once(async move {
        // The response to a HEAD request has the header and no body.
        let is_empty = input.fill_buf().await?.is_empty();
        let decoder = if is_empty { Box::pin(input) } else { create_decoder(input) };
        Ok::<_, io::Error>(stream::try_unfold((decoder, MIN_READ_BYTES), read_chunk))
    });
    Response::from_parts(head, Body::from_stream(decoded.try_flatten().map_err(InternalError::new)))
}

/// Reads are small until one fills its buffer, so that an idle stream holds little.
async fn read_chunk(
    (mut reader, size): (Reader, usize),
) -> io::Result<Option<(Vec<u8>, (Reader, usize))>> {
    let mut chunk = vec![0; size];
    let length = reader.read(&mut chunk).await?;
    chunk.truncate(length);
    let next_size = if length == size { MAX_READ_BYTES } else { MIN_READ_BYTES };
    Ok((length > 0).then_some((chunk, (reader, next_size))))
}

/// `async-compression` has a stable decoder for this coding only in C, which WASM targets cannot link.
fn decode_zstd(input: impl AsyncBufRead + Unpin) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let state = (
        input,
        Decompressor::default().into_session(),
        DecoderStatus::NeedsInput,
        DecodeOperation::Process,
    );
    stream::try_unfold(state, async |(mut input, mut session, status, mut operation)| {
        let compressed = match status {
            DecoderStatus::Finished => return Ok(None),
            DecoderStatus::NeedsOutput => &[],
            DecoderStatus::NeedsInput => input.fill_buf().await?,
        };
        if status == DecoderStatus::NeedsInput && compressed.is_empty() {
            operation = DecodeOperation::Finish;
        }
        let mut chunk = vec![0; MAX_READ_BYTES];
        let progress = session.process(compressed, &mut chunk, operation);
        let progress = progress.map_err(|failure| io::Error::from(failure.into_error()))?;
        input.consume_unpin(progress.consumed);
        chunk.truncate(progress.produced);
        Ok(Some((chunk, (input, session, progress.status, operation))))
    })
}
