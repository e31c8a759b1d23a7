//! Scans the part names of a multipart body (RFC 2046 section 5.1, RFC 7578).
//!
//! Multipart parsers differ on bare line feeds, padding after a delimiter, folded headers and parts
//! after the close delimiter, and a library parser hides which reading it chose. This accepts only
//! the framing that all of them read alike.

use super::BodyError::{self, Multipart};
use crate::door::UpstreamQuery;
use crate::door::field::check_field_name;
use alloc::format;
use alloc::vec::Vec;
use memchr::memmem::{self, Finder};
use percent_encoding::percent_decode;

/// The size of one part's headers. PHP splits a line of 5,120 bytes into two headers.
pub(super) const MAX_HEADER_BYTES: usize = 4096;
const MAX_HEADER_COUNT: usize = 16;
/// RFC 2046 allows 70 characters, and some clients send more.
const MAX_BOUNDARY_LENGTH: usize = 200;
const CRLF: &[u8] = b"\r\n";

const INVALID_BOUNDARY: BodyError =
    Multipart("Content-Type must have one multipart type and one valid boundary parameter");
const INVALID_DELIMITER: BodyError = Multipart(
    "the boundary may occur only alone on a line that ends in CRLF, and not after the last part",
);
const INVALID_HEADERS: BodyError = Multipart(
    "each part needs 1 to 16 unfolded headers that end in CRLF, of at most 4096 bytes in all",
);
const ENCODED_NAME: BodyError =
    Multipart("a part's name must be plain text, without RFC 2047 or RFC 2231 encoding");

#[derive(Clone, Copy, PartialEq, Eq)]
enum MultipartState {
    Preamble,
    Headers,
    Content,
    Epilogue,
}

pub(super) struct MultipartScanner {
    /// Finds two dashes and the boundary.
    delimiter: Finder<'static>,
    state: MultipartState,
    /// The last two bytes that were scanned, and then those that need more input to be scanned.
    pending: Vec<u8>,
}

impl MultipartScanner {
    pub fn new(content_type: &str) -> Result<Self, BodyError> {
        let delimiter = format!("--{}", parse_boundary(content_type).ok_or(INVALID_BOUNDARY)?);
        let delimiter = Finder::new(&delimiter).into_owned();
        Ok(Self { delimiter, state: MultipartState::Preamble, pending: CRLF.into() })
    }

    pub fn scan_chunk(&mut self, chunk: &[u8], reserved: &UpstreamQuery) -> Result<(), BodyError> {
        let buffer = [&self.pending, chunk].concat();
        let mut window = buffer.as_slice();
        loop {
            let scanned_count = match self.state {
                MultipartState::Headers => self.scan_headers(window, reserved)?,
                _ => self.scan_content(window)?,
            };
            if scanned_count == 0 {
                self.pending = window.into();
                return Ok(());
            }
            window = window.get(scanned_count..).unwrap_or_default();
        }
    }

    pub fn finish_scan(&self) -> Result<(), BodyError> {
        if self.state == MultipartState::Headers { Err(INVALID_HEADERS) } else { Ok(()) }
    }

    /// Scans up to the end of the next delimiter, and returns the count of bytes scanned. `window`
    /// starts with two bytes that were scanned before.
    fn scan_content(&mut self, window: &[u8]) -> Result<usize, BodyError> {
        let (input, length) = (window.get(2..).unwrap_or_default(), self.delimiter.needle().len());
        let Some(start) = self.delimiter.find(input) else {
            return Ok(input.len().saturating_sub(length - 1));
        };
        let before = window.get(start..start + 2).unwrap_or_default();
        let Some(after) = input.get(start + length..start + length + 2) else { return Ok(start) };
        self.state = match (self.state, before, after) {
            (MultipartState::Preamble | MultipartState::Content, CRLF, CRLF) => {
                MultipartState::Headers
            }
            (MultipartState::Preamble | MultipartState::Content, CRLF, b"--") => {
                MultipartState::Epilogue
            }
            // Inside a line, and followed by other text, it is content to every parser.
            (MultipartState::Content, [_, previous], [next, _])
                if !CRLF.contains(previous) && *next > b' ' && *next != b'-' =>
            {
                return Ok(start + 1);
            }
            _ => return Err(INVALID_DELIMITER),
        };
        Ok(start + length + 2)
    }

    /// Checks a part's headers once `window` holds them all, and returns their length.
    fn scan_headers(
        &mut self,
        window: &[u8],
        reserved: &UpstreamQuery,
    ) -> Result<usize, BodyError> {
        let limited = window.get(..2 + MAX_HEADER_BYTES).unwrap_or(window);
        let Some(end) = memmem::find(limited, b"\r\n\r\n") else {
            return if limited.len() < window.len() { Err(INVALID_HEADERS) } else { Ok(0) };
        };
        let block = limited.get(2..end + 4).unwrap_or_default();
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let Ok(httparse::Status::Complete((_, headers))) =
            httparse::parse_headers(block, &mut headers)
        else {
            return Err(INVALID_HEADERS);
        };
        // httparse also accepts a bare line feed.
        if headers.is_empty() || memmem::find_iter(block, CRLF).count() != count_line_feeds(block) {
            return Err(INVALID_HEADERS);
        }
        let is_delimiter = |start: usize| {
            let next = block.get(start + self.delimiter.needle().len());
            window.get(start + 1) == Some(&b'\n')
                || next.is_none_or(|next| *next <= b' ' || *next == b'-')
        };
        if self.delimiter.find_iter(block).any(is_delimiter) {
            return Err(INVALID_DELIMITER);
        }
        block.split(|byte| *byte == b'\n').try_for_each(|line| check_part_names(line, reserved))?;
        self.state = MultipartState::Content;
        Ok(block.len())
    }
}

fn count_line_feeds(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// Returns the `boundary` parameter, unless a parser that searches `content_type` for that word
/// could find another value.
fn parse_boundary(content_type: &str) -> Option<&str> {
    let lowercase = content_type.to_ascii_lowercase();
    let (head, tail) = content_type.split_at_checked(lowercase.find("boundary")?)?;
    let (name, value) = tail.split_once('=')?;
    let (boundary, rest) = match value.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => value.split_at_checked(value.find([';', ' ', '\t']).unwrap_or(value.len()))?,
    };
    let is_parameter = lowercase.starts_with("multipart/")
        && head.trim_end().ends_with(';')
        && head.matches('"').count() % 2 == 0
        && !head.contains([',', '\\'])
        && name.eq_ignore_ascii_case("boundary")
        && matches!(rest.trim_start().bytes().next(), None | Some(b';'));
    let mut later_uses = lowercase.split("boundary").skip(2);
    // PHP looks for the word in lower case first, and Rack takes the last `boundary=`.
    let is_unique = (name == "boundary" || !value.contains("boundary"))
        && !later_uses.any(|after| after.trim_start().starts_with(['=', '*']));
    // The characters of RFC 2046 without the comma, at which Rack ends the value, and with `*`.
    let is_valid = (1..=MAX_BOUNDARY_LENGTH).contains(&boundary.len())
        && boundary.trim() == boundary
        && boundary
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"'()+_-./:=? *".contains(&byte));
    (is_parameter && is_unique && is_valid).then_some(boundary)
}

/// Checks every text in a header `line` that a parser could take for the part's name. Rack finds
/// `name=` with a regular expression, also inside a quoted string, and falls back to `Content-ID`.
fn check_part_names(line: &[u8], reserved: &UpstreamQuery) -> Result<(), BodyError> {
    let line = line.to_ascii_lowercase();
    let get_tail = |start: usize| line.get(start..).unwrap_or_default().trim_ascii();
    for start in memmem::find_iter(&line, b"content-id:") {
        check_part_name(get_tail(start + "content-id:".len()), reserved)?;
    }
    for start in memmem::find_iter(&line, b"name") {
        let head = line.get(..start).unwrap_or_default();
        let starts_word = head.last().is_none_or(|byte| !byte.is_ascii_alphanumeric());
        match get_tail(start + "name".len()) {
            [b'*', ..] if head.trim_ascii_end().ends_with(b";") => return Err(ENCODED_NAME),
            [b'=', value @ ..] if starts_word => check_part_name(value.trim_ascii(), reserved)?,
            _ => {}
        }
    }
    Ok(())
}

/// Checks the parameter value at the start of `text`, which is in lower case.
fn check_part_name(text: &[u8], reserved: &UpstreamQuery) -> Result<(), BodyError> {
    // PHP also accepts single quotes, and ends a value without quotes at white space.
    let (text, terminators): (&[u8], &[u8]) = match text {
        [b'"', quoted @ ..] => (quoted, b"\""),
        [b'\'', quoted @ ..] => (quoted, b"'"),
        _ => (text, b"; \t\"(),/:<=>?@"),
    };
    let value = text.split(|byte| terminators.contains(byte)).next().unwrap_or_default();
    if text.starts_with(b"=?") || memmem::find(value, b"=?").is_some() {
        return Err(ENCODED_NAME);
    }
    // Other parsers read on to the semicolon, and drop every quote on the way.
    for value in [value, text.split(|byte| *byte == b';').next().unwrap_or_default()] {
        let name: Vec<u8> = percent_decode(value).filter(|byte| !b"\\\"".contains(byte)).collect();
        check_field_name(&name, reserved)?;
    }
    Ok(())
}
