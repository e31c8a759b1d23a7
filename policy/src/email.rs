//! Email addresses, normalized for comparison.

use alloc::string::String;
use core::fmt;
use serde::{Deserialize, Serialize};

/// The maximum length of an address (RFC 5321 section 4.5.3.1.3).
const MAX_LENGTH: usize = 254;

/// A trimmed, lower-case ASCII address. Other characters are rejected, because Unicode case folding
/// could make two mailboxes compare equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Email(String);

/// The text is not a valid [`Email`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an email address such as name@example.com, in ASCII and at most 254 characters")]
pub struct EmailError;

impl Email {
    /// Validates `text`, trims it and converts it to lower case.
    pub fn parse(text: &str) -> Result<Self, EmailError> {
        let text = text.trim();
        let (local_part, domain) = text.split_once('@').ok_or(EmailError)?;
        let is_atom_character =
            |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-./=?^_`{|}~".contains(c);
        let is_valid = text.len() <= MAX_LENGTH
            && !local_part.is_empty()
            && local_part.chars().all(is_atom_character)
            && is_domain(domain);
        is_valid.then(|| Self(text.to_ascii_lowercase())).ok_or(EmailError)
    }

    /// Returns the normalized address.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the part after the `@`.
    pub fn domain(&self) -> &str {
        self.0.split_once('@').map_or("", |(_, domain)| domain)
    }
}

/// Returns whether `text` consists of non-empty ASCII labels separated by dots.
pub(crate) fn is_domain(text: &str) -> bool {
    text.split('.').all(|label| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}

impl fmt::Display for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
