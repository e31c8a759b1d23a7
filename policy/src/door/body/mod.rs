//! Finds a forbidden field in the body of a request to an HTTP door, one chunk at a time and in
//! constant memory. The body itself is forwarded unchanged.
//!
//! Frameworks choose a parser by loose matches on `Content-Type`, so every parser that one of them
//! could choose scans the body.

mod json;
mod multipart;
mod urlencoded;

use super::{FieldNameError, UpstreamQuery};
use alloc::string::String;
use json::JsonScanner;
use multipart::MultipartScanner;
use urlencoded::UrlencodedScanner;

/// Prefixes of the charsets in which ASCII text has its ASCII bytes. In any other, such as UTF-16
/// or EBCDIC, a server that honours the charset reads other names than the scanners do.
const ASCII_CHARSETS: [&str; 17] = [
    "utf-8", "utf8", "us-ascii", "ascii", "iso-8859", "iso8859", "iso_8859", "latin", "windows-",
    "cp125", "shift", "sjis", "euc-", "gb", "big5", "koi8", "tis-620",
];

/// Why a request body is rejected. No message quotes the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    /// It has a field with a forbidden name.
    #[error("the body {0}")]
    Field(#[from] FieldNameError),
    /// Parsers could disagree on its parts or their names.
    #[error("the multipart body is ambiguous: {0}")]
    Multipart(&'static str),
    /// Its field names are not in ASCII.
    #[error("the charset of a form or JSON body must be UTF-8 or another superset of ASCII")]
    Charset,
    /// It has a content coding that cannot be scanned.
    #[error("a form body cannot have a Content-Encoding, and a JSON body only gzip or deflate")]
    Encoding,
    /// It does not decompress, or it expands too much.
    #[error("the body is not valid for its Content-Encoding, or its compression ratio is too high")]
    Compression,
}

/// The content coding that the caller of [`BodyScanner::scan_chunk`] must decode first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// RFC 1952.
    Gzip,
    /// RFC 1950.
    Deflate,
}

/// The state of a scan of one request body.
pub struct BodyScanner {
    urlencoded: Option<UrlencodedScanner>,
    multipart: Option<MultipartScanner>,
    json: Option<JsonScanner>,
    reserved: UpstreamQuery,
    /// The body's content coding, if it must be decoded.
    pub compression: Option<Compression>,
}

impl BodyScanner {
    /// The count of scanned bytes to withhold from the upstream until more have passed, or
    /// [`Self::finish_scan`] has. A field is rejected within this distance of the start of its
    /// name.
    pub const WITHHELD_BYTES: usize = multipart::MAX_HEADER_BYTES + 512;

    /// Returns the scanner for a request, or `None` if no framework reads fields from its body.
    /// `headers` are those that the upstream will receive, with names in lower case.
    pub fn from_headers<'a>(
        method: &str,
        headers: impl Iterator<Item = (&'a str, &'a [u8])>,
        reserved: &UpstreamQuery,
    ) -> Result<Option<Self>, BodyError> {
        let (mut content_type, mut encoding, mut is_typed) = (String::new(), String::new(), false);
        for (name, value) in headers {
            let joined = match name {
                // CGI gives these spellings one name.
                "content-type" | "content_type" | "content.type" => &mut content_type,
                "content-encoding" => &mut encoding,
                _ => continue,
            };
            is_typed |=
                name == "content-type" && value.first().is_some_and(u8::is_ascii_alphabetic);
            let separator = if joined.is_empty() { "" } else { ", " };
            joined.extend([separator, &String::from_utf8_lossy(value)]);
        }
        let (lowercase_type, is_post) = (content_type.to_ascii_lowercase(), method == "POST");
        let has_type = |text: &str| lowercase_type.contains(text);
        let is_multipart = has_type("multipart/");
        let is_urlencoded = has_type("x-www-form-urlencoded");
        // Rack reads a POST without a type as a form, and Laravel reads `_method` from a JSON POST.
        let is_untyped = is_post && !is_typed;
        let is_json = is_post && (has_type("/json") || has_type("+json"));
        if !(is_multipart || is_urlencoded || is_untyped || is_json) {
            return Ok(None);
        }
        check_charset(&lowercase_type)?;
        let compression = match encoding.trim().to_ascii_lowercase().as_str() {
            "" | "identity" => None,
            // Some servers would decode the form, and others would parse its compressed bytes.
            _ if is_multipart || is_urlencoded || (is_untyped && is_json) => {
                return Err(BodyError::Encoding);
            }
            _ if is_untyped => None,
            "gzip" | "x-gzip" => Some(Compression::Gzip),
            "deflate" => Some(Compression::Deflate),
            _ => return Err(BodyError::Encoding),
        };
        Ok(Some(Self {
            urlencoded: (is_urlencoded || is_untyped).then(UrlencodedScanner::default),
            multipart: is_multipart.then(|| MultipartScanner::new(&content_type)).transpose()?,
            json: is_json.then(JsonScanner::default),
            reserved: reserved.clone(),
            compression,
        }))
    }

    /// Scans the next `chunk` of the decoded body.
    pub fn scan_chunk(&mut self, chunk: &[u8]) -> Result<(), BodyError> {
        if let Some(scanner) = &mut self.urlencoded {
            scanner.scan_chunk(chunk, &self.reserved)?;
        }
        if let Some(scanner) = &mut self.multipart {
            scanner.scan_chunk(chunk, &self.reserved)?;
        }
        if let Some(scanner) = &mut self.json {
            scanner.scan_chunk(chunk)?;
        }
        Ok(())
    }

    /// Returns whether no later chunk can make the scan fail.
    pub fn is_finished(&self) -> bool {
        self.urlencoded.is_none()
            && self.multipart.is_none()
            && self.json.as_ref().is_none_or(JsonScanner::is_finished)
    }

    /// Checks what the end of the body leaves incomplete.
    pub fn finish_scan(&mut self) -> Result<(), BodyError> {
        if let Some(scanner) = &mut self.urlencoded {
            scanner.scan_chunk(b"&", &self.reserved)?;
        }
        self.multipart.as_ref().map_or(Ok(()), MultipartScanner::finish_scan)
    }
}

/// Checks that every `charset` in the lower-case `content_type` is a superset of ASCII.
fn check_charset(content_type: &str) -> Result<(), BodyError> {
    let is_ascii_superset = |after_name: &str| match after_name.trim_start().strip_prefix('=') {
        Some(value) => {
            let value = value.trim_start_matches([' ', '\t', '"', '\'']);
            ASCII_CHARSETS.iter().any(|prefix| value.starts_with(prefix))
        }
        // RFC 2231 would encode the value of `charset*`.
        None => !after_name.starts_with('*'),
    };
    let is_safe = content_type.split("charset").skip(1).all(is_ascii_superset);
    is_safe.then_some(()).ok_or(BodyError::Charset)
}
