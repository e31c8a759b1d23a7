//! Decompresses a request body for its scan, as Express does before it parses JSON. The upstream
//! still receives the compressed bytes.

use doorward_policy::door::{BodyError, BodyScanner, Compression};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use std::io::{self, Write};

/// A body may expand to [`MIN_DECODED_LIMIT`] plus this multiple of its size, which bounds the CPU
/// time.
const MAX_COMPRESSION_RATIO: u64 = 100;
const MIN_DECODED_LIMIT: u64 = 16 << 20;

/// An upper estimate of one decoder's memory: its window, its tables and its output buffer.
pub const DECODER_BYTES: usize = 96 << 10;

/// A [`BodyScanner`] with the decoder that the body's `Content-Encoding` requires.
pub enum DecodingScanner {
    Identity(Box<BodyScanner>),
    Gzip(Box<MultiGzDecoder<ScanWriter>>),
    Deflate(Box<ZlibDecoder<ScanWriter>>),
}

/// Scans the bytes that a decoder writes.
pub struct ScanWriter {
    scanner: BodyScanner,
    /// The number of further decoded bytes that the input so far allows.
    remaining_bytes: u64,
}

impl DecodingScanner {
    /// Selects the decoder for the compression that `scanner` found in the request headers.
    pub fn new(scanner: BodyScanner) -> Self {
        let to_writer = |scanner| ScanWriter { scanner, remaining_bytes: MIN_DECODED_LIMIT };
        match scanner.compression {
            None => Self::Identity(scanner.into()),
            Some(Compression::Gzip) => Self::Gzip(MultiGzDecoder::new(to_writer(scanner)).into()),
            Some(Compression::Deflate) => {
                Self::Deflate(ZlibDecoder::new(to_writer(scanner)).into())
            }
        }
    }

    /// Scans the next `chunk` of the body as it was sent.
    pub fn scan_chunk(&mut self, chunk: &[u8]) -> Result<(), BodyError> {
        let allowance = chunk.len() as u64 * MAX_COMPRESSION_RATIO;
        let decoder: &mut dyn Write = match self {
            Self::Identity(scanner) => return scanner.scan_chunk(chunk),
            Self::Gzip(decoder) => {
                decoder.get_mut().remaining_bytes += allowance;
                decoder
            }
            Self::Deflate(decoder) => {
                decoder.get_mut().remaining_bytes += allowance;
                decoder
            }
        };
        decoder.write_all(chunk).and_then(|()| decoder.flush()).map_err(to_unsafe_body)
    }

    /// Completes the scan at the end of the body.
    pub fn finish_scan(&mut self) -> Result<(), BodyError> {
        match self {
            Self::Identity(scanner) => scanner.finish_scan(),
            Self::Gzip(decoder) => decoder.try_finish().map_err(to_unsafe_body),
            Self::Deflate(decoder) => decoder.try_finish().map_err(to_unsafe_body),
        }
    }
}

fn to_unsafe_body(error: io::Error) -> BodyError {
    error.downcast().unwrap_or(BodyError::Compression)
}

impl Write for ScanWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let remaining_bytes = self.remaining_bytes.checked_sub(bytes.len() as u64);
        self.remaining_bytes =
            remaining_bytes.ok_or_else(|| io::Error::other(BodyError::Compression))?;
        self.scanner.scan_chunk(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
