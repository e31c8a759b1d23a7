//! Splits a request path into segments, and rejects a path that servers interpret in different
//! ways.

use alloc::borrow::Cow;
use alloc::vec::Vec;
use percent_encoding::percent_decode_str;

/// Why a request path is ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    /// It contains `//`.
    #[error("the path has an empty segment")]
    EmptySegment,
    /// A segment decodes to `.` or `..`.
    #[error("the path has a dot segment")]
    DotSegment,
    /// A segment decodes to text with a slash or a backslash.
    #[error("the path has an encoded slash or a backslash")]
    Slash,
    /// It contains an unencoded semicolon.
    #[error("the path has a semicolon; send it as %3B")]
    Semicolon,
    /// A segment has a control character, or leading or trailing whitespace.
    #[error("the path has a control character, or a segment that starts or ends with white space")]
    Invisible,
    /// It has an invalid or double percent-encoding, or an unencoded `?` or `#`.
    #[error("the path is not UTF-8, percent-encoded once")]
    Encoding,
}

pub(super) struct ParsedPath<'a> {
    pub segments: Vec<ParsedSegment<'a>>,
    pub trailing_slash: bool,
}

pub(super) struct ParsedSegment<'a> {
    pub raw: &'a str,
    pub decoded: Cow<'a, str>,
}

impl<'a> ParsedPath<'a> {
    /// Parses `path`, which must be empty or start with a slash.
    pub fn parse(path: &'a str) -> Result<Self, PathError> {
        let trimmed = path.strip_suffix('/');
        let segments = trimmed.unwrap_or(path).split('/').skip(1).map(ParsedSegment::parse);
        let segments = segments.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { trailing_slash: trimmed.is_some() && !segments.is_empty(), segments })
    }
}

impl<'a> ParsedSegment<'a> {
    fn parse(raw: &'a str) -> Result<Self, PathError> {
        let decoded = percent_decode_str(raw).decode_utf8().map_err(|_| PathError::Encoding)?;
        let starts_with_hex_pair = |after: &str| {
            after.get(..2).is_some_and(|hex| hex.chars().all(|c| c.is_ascii_hexdigit()))
        };
        if raw.is_empty() {
            Err(PathError::EmptySegment)
        } else if matches!(decoded.split(';').next(), Some("." | "..")) {
            Err(PathError::DotSegment)
        } else if decoded.contains(['/', '\\']) {
            Err(PathError::Slash)
        } else if raw.contains(';') {
            // Java servlet containers drop the semicolon and the rest of the segment.
            Err(PathError::Semicolon)
        } else if decoded.contains(char::is_control) || decoded.trim() != decoded {
            Err(PathError::Invisible)
        } else if raw.contains(['?', '#'])
            || !raw.split('%').skip(1).all(starts_with_hex_pair)
            || decoded.split('%').skip(1).any(starts_with_hex_pair)
        {
            Err(PathError::Encoding)
        } else {
            Ok(Self { raw, decoded })
        }
    }
}
