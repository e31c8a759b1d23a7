//! Reads user-written text files, with a size limit and encoding checks.

use crate::error::{CliResult, ExitKind};
use doorward_policy::config::MAX_SIZE;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The decoded contents of a file.
pub struct TextFile {
    /// The name to use in messages.
    pub name: String,
    /// The text, without a byte order mark.
    pub text: String,
    line_ends: Vec<usize>,
}

impl TextFile {
    /// Reads the file at `path`, with the size limit of a configuration.
    pub fn open(path: &Path) -> CliResult<Self> {
        Self::open_with_limit(path, MAX_SIZE)
    }

    /// Reads at most `limit` bytes from `path`. The path `-` means standard input.
    pub fn open_with_limit(path: &Path, limit: usize) -> CliResult<Self> {
        if path == Path::new("-") {
            return Self::from_reader("standard input", io::stdin(), limit);
        }
        let file = File::open(path).map_err(|error| {
            ExitKind::Invalid.with_message(format!("cannot read {}: {error}", path.display()))
        })?;
        Self::from_reader(path.display(), file, limit)
    }

    /// Reads `source`, and fails if it exceeds `limit` bytes or is not UTF-8.
    pub fn from_reader(name: impl Display, source: impl Read, limit: usize) -> CliResult<Self> {
        let mut bytes = Vec::new();
        (source.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
            ExitKind::Invalid.with_message(format!("cannot read {name}: {error}"))
        })?;
        if bytes.len() > limit {
            let message = format!("{name} is larger than {} MiB", limit >> 20);
            return Err(ExitKind::Invalid.with_message(message));
        }
        // ASCII text in UTF-16 without a byte order mark is valid UTF-8, so NUL bytes are rejected
        // too.
        let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')) else {
            let valid_prefix = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let line =
                valid_prefix.split('\0').next().unwrap_or_default().matches('\n').count() + 1;
            let message =
                format!("{name}, line {line}: the text is not UTF-8. Save the file as UTF-8.");
            return Err(ExitKind::Invalid.with_message(message));
        };
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Ok(Self { name: name.to_string(), text: text.into(), line_ends })
    }

    /// Returns the 1-based number of the line that contains the byte at `offset`.
    pub fn find_line_number(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }
}
