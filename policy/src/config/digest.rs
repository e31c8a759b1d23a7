//! Identifies a configuration by its text.

use alloc::format;
use alloc::string::String;
use sha2::{Digest, Sha256};

/// Returns the SHA-256 digest of `text` in lower-case hexadecimal. A leading byte order mark is
/// ignored and CRLF counts as LF, so every checkout of one commit has the same digest.
pub fn compute_digest(text: &str) -> String {
    let mut hasher = Sha256::new();
    for (index, line) in text.strip_prefix('\u{FEFF}').unwrap_or(text).split("\r\n").enumerate() {
        hasher.update(if index == 0 { "" } else { "\n" });
        hasher.update(line);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
