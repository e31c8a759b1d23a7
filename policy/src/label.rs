//! Display names that a client or a user chooses and that pages show to others.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use serde::{Deserialize, Serialize};

/// One line of visible text, with normalized whitespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Label(String);

/// Why text is not a valid [`Label`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LabelError {
    /// It has no visible character.
    #[error("must not be empty")]
    Empty,
    /// It is longer than [`Label::MAX_CHARS`].
    #[error("must be at most {} characters", Label::MAX_CHARS)]
    TooLong,
    /// It contains a control character or a bidirectional override.
    #[error("must not contain control characters")]
    Control,
}

impl Label {
    /// The maximum length, in Unicode scalar values.
    pub const MAX_CHARS: usize = 120;

    /// Trims `text`, collapses each run of whitespace into one space, and validates the result.
    pub fn parse(text: &str) -> Result<Self, LabelError> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        // Bidirectional overrides could make one name display as another.
        let is_bidi_control = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if text.chars().all(is_invisible) {
            Err(LabelError::Empty)
        } else if text.chars().count() > Self::MAX_CHARS {
            Err(LabelError::TooLong)
        } else if text.chars().any(|c| c.is_control() || is_bidi_control(c)) {
            Err(LabelError::Control)
        } else {
            Ok(Self(text))
        }
    }

    /// Returns the normalized text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Matches spaces, joiners, marks and fillers that have no glyph. They are valid between visible
/// characters, where some scripts need them.
fn is_invisible(c: char) -> bool {
    matches!(c,
        ' ' | '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{180B}'..='\u{180F}'
        | '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{2800}' | '\u{3164}'
        | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}' | '\u{E0000}'..='\u{E0FFF}')
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
