//! An incremental parser of server-sent events (HTML section 9.2). It preserves comments, ids and
//! retry hints.

use super::{MAX_MESSAGE_BYTES, RawObject};
use crate::http::buffer::{Buffer, reserve_next_chunk};
use crate::memory::{MemoryExhausted, Reservation};
use crate::{Body, ChunkStream, InternalError};
use futures_util::StreamExt;
use std::collections::VecDeque;
use std::mem;

/// The media type of an event stream.
pub const MEDIA_TYPE: &str = "text/event-stream";
/// The advice that is logged for an upstream that does not support Streamable HTTP.
pub const LEGACY_TRANSPORT_HINT: &str = "The HTTP+SSE transport of MCP 2024-11-05 is not supported: \
    set upstream to the server's Streamable HTTP endpoint, which is often /mcp";

/// An error that ends an event stream.
#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error(transparent)]
    Read(#[from] InternalError),
    #[error(transparent)]
    Memory(#[from] MemoryExhausted),
    #[error("an event is larger than {MAX_MESSAGE_BYTES} bytes")]
    TooLarge,
    #[error("the stream has an endpoint event. {LEGACY_TRANSPORT_HINT}")]
    LegacyTransport,
}

/// One server-sent event.
#[derive(Default)]
pub struct SseEvent {
    /// The comment, `event`, `id` and `retry` lines, each with its line feed.
    other_lines: Vec<u8>,
    /// The values of the `data` lines, each with its line feed.
    pub data: Vec<u8>,
    has_other_type: bool,
    is_endpoint: bool,
}

impl SseEvent {
    /// Returns whether the event has data and the default type, `message`.
    pub fn is_message(&self) -> bool {
        !self.data.trim_ascii().is_empty() && !self.has_other_type
    }

    /// Returns whether the event's data is a JSON-RPC response.
    pub fn is_response(&self) -> bool {
        self.is_message() && RawObject::parse(&self.data).is_ok_and(|message| message.is_response())
    }

    /// Returns an event of the default type. Each line of `data` must end in a line feed.
    pub fn from_data(data: Vec<u8>) -> Self {
        Self { data, ..Self::default() }
    }

    /// Serializes the event, including the blank line that ends it.
    pub fn into_bytes(self) -> Vec<u8> {
        let data =
            self.data.split_inclusive(|byte| *byte == b'\n').flat_map(|line| [b"data: ", line]);
        [self.other_lines.as_slice()]
            .into_iter()
            .chain(data)
            .chain([b"\n".as_slice()])
            .collect::<Vec<_>>()
            .concat()
    }
}

/// Reads events from a body, under a reservation that covers the event in progress.
pub struct EventStream {
    chunks: Box<dyn ChunkStream>,
    memory: Reservation,
    parser: SseParser,
    max_event_bytes: usize,
    /// Complete events that have not been taken.
    events: VecDeque<SseEvent>,
    /// An event exceeded `max_event_bytes`, so the rest of the stream is not parsed.
    has_overflowed: bool,
    /// The last chunk completed an event, whose reservation ends when the next chunk is read.
    has_completed_event: bool,
}

impl EventStream {
    /// Returns a reader of events of up to [`MAX_MESSAGE_BYTES`] bytes.
    pub fn new(body: Body, memory: Reservation) -> Self {
        let (chunks, parser, events) = (body.into_chunks(), SseParser::default(), VecDeque::new());
        Self {
            chunks,
            memory,
            parser,
            max_event_bytes: MAX_MESSAGE_BYTES,
            events,
            has_overflowed: false,
            has_completed_event: false,
        }
    }

    /// Lowers the size at which parsing stops.
    pub fn with_max_event_bytes(self, max_event_bytes: usize) -> Self {
        Self { max_event_bytes, ..self }
    }

    /// Returns the next event. An incomplete event at the end of the stream is dropped, as a client
    /// would drop it.
    pub async fn read_event(&mut self) -> Result<Option<SseEvent>, EventError> {
        loop {
            match self.events.pop_front() {
                Some(event) if event.is_endpoint => return Err(EventError::LegacyTransport),
                Some(event) => return Ok(Some(event)),
                None if self.has_overflowed => return Err(EventError::TooLarge),
                None if self.read_chunk().await?.is_none() => return Ok(None),
                None => {}
            }
        }
    }

    /// Returns the next chunk as it was sent. [`Self::take_events`] has the events that it completes.
    pub async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>, EventError> {
        if mem::take(&mut self.has_completed_event) {
            self.memory.shrink_to(0);
            self.events.shrink_to_fit();
        }
        reserve_next_chunk(&mut self.memory, self.parser.get_buffered_bytes()).await?;
        let chunk = self.chunks.next().await.transpose()?;
        if let Some(chunk) = chunk.as_ref().filter(|_| !self.has_overflowed) {
            self.parse_chunk(chunk);
        }
        Ok(chunk)
    }

    /// Removes and returns the complete events.
    pub fn take_events(&mut self) -> impl Iterator<Item = SseEvent> + use<> {
        mem::take(&mut self.events).into_iter()
    }

    /// Ends the stream, and returns the data of `event` with the reservation that it was read under.
    pub fn into_buffer(mut self, event: SseEvent) -> Buffer {
        self.memory.shrink_to(event.data.capacity());
        Buffer { bytes: event.data, memory: self.memory }
    }

    fn parse_chunk(&mut self, chunk: &[u8]) {
        let parser = &mut self.parser;
        for segment in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let (text, ends_line) =
                match (mem::replace(&mut parser.is_after_cr, segment.ends_with(b"\r")), segment) {
                    (true, b"\n") => continue,
                    (_, [text @ .., b'\r' | b'\n']) => (text, true),
                    _ => (segment, false),
                };
            if parser.get_buffered_bytes() + text.len() > self.max_event_bytes {
                (*parser, self.has_overflowed) = (SseParser::default(), true);
                return;
            }
            parser.line.extend(text);
            if ends_line && parser.end_line() {
                self.events.push_back(mem::take(&mut parser.event));
                self.has_completed_event = true;
            }
        }
    }
}

#[derive(Default)]
struct SseParser {
    event: SseEvent,
    line: Vec<u8>,
    /// A line ends in CR, LF or both, and a chunk may end between the two.
    is_after_cr: bool,
    is_past_first_line: bool,
}

impl SseParser {
    fn get_buffered_bytes(&self) -> usize {
        self.line.len() + self.event.data.len() + self.event.other_lines.len()
    }

    /// Adds the buffered line to the event, and returns whether that completes the event.
    fn end_line(&mut self) -> bool {
        let (line, event) = (mem::take(&mut self.line), &mut self.event);
        let is_first = !mem::replace(&mut self.is_past_first_line, true);
        let line = line.strip_prefix("\u{FEFF}".as_bytes()).filter(|_| is_first).unwrap_or(&line);
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        // A comment keeps a connection alive, and need not have a blank line after it.
        let is_lone_comment =
            field.is_empty() && event.data.is_empty() && event.other_lines.is_empty();
        if field == b"event" {
            event.has_other_type = !matches!(value.trim_ascii(), b"" | b"message");
            event.is_endpoint = value.trim_ascii() == b"endpoint";
        }
        match field {
            _ if line.is_empty() => return true,
            b"data" => {
                event.data.extend(value.strip_prefix(b" ").unwrap_or(value).iter().chain(b"\n"))
            }
            b"" | b"event" | b"id" | b"retry" => event.other_lines.extend(line.iter().chain(b"\n")),
            // A client either ignores any other line, or parses unchecked data from it.
            _ => {}
        }
        is_lone_comment
    }
}
